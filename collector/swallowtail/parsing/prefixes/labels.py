"""What a prefix or an envelope says about the lines inside it."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from swallowtail.model.containers import Container
from swallowtail.model.reading import Flaw


class Label(Struct, frozen=True, gc=False):
    """All that is said about a line but its time, so that many lines can share one label."""

    name: str  # of the sort of prefix
    stream: str | None = None  # lines continue only lines of the same stream
    partial: bool = False  # the line was split, and the stream's next has more of it
    level: str | None = None
    is_level_assumed: bool = False  # it is only the default for all of a program's output
    host: str | None = None
    service: str | None = None
    container: Container | None = None


UNLABELLED = Label("")


class Unwrapped(NamedTuple):
    """One line, without its outermost prefix."""

    label: Label
    stamp: object
    text: bytes  # it has no final newline, but may hold several lines
    flaw: Flaw | None = None


class Stretch(Struct, gc=False):
    """Lines that follow each other in one stream and have the same label, less their prefixes."""

    label: Label
    numbers: Sequence[int]  # for each line of `text`, the chunk's line that holds it
    stamps: Sequence[object]  # for each line of `text`
    text: bytes  # it ends with a newline, unless the label says that it is partial
    is_one_message: bool = False  # only its first line has the prefix
    flaw: Flaw | None = None


def stretch_of(line: Unwrapped, number: int) -> Stretch:
    """Return a stretch of the chunk's one line with this number."""
    numbers = [number] * (line.text.count(b"\n") + 1)
    text = line.text if line.label.partial else line.text + b"\n"
    return Stretch(line.label, numbers, [line.stamp] * len(numbers), text, flaw=line.flaw)


def count_lines(stretches: Sequence[Stretch]) -> int:
    """Return how many lines these stretches cover. They are in the order in which they end."""
    return stretches[-1].numbers[-1] + 1 if stretches else 0
