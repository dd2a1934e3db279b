"""Finds long runs of lines that say nothing, so that they need not be parsed one by one.

Parsing costs by the line, and a few hundred megabytes can hold as many million lines.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

_BLOCK, _SAMPLE = 1 << 12, 1 << 6
# Every byte of a word becomes "w", and the rest become spaces.
_SHAPE = bytes(ord("w" if re.match(rb"\w", bytes([byte])) else " ") for byte in range(256))
_MANY_BLANK_LINES = b"\n" * 64
_BLANK_LINES = re.compile(rb"\n*")
_TINY_LINE = 8  # bytes, on average
_LONG_RUN = 1 << 16  # bytes
# What is parsed at each end of a run, since those lines may belong to a record beside it.
MARGIN_LINES = 500


class FillerKind(Enum):
    BLANK = auto()
    WORDLESS = auto()  # tiny lines without three letters or digits in a row
    QUIET = auto()  # the sieve found nothing in them


class Filler(NamedTuple):
    """Whole lines that may be passed over."""

    start: int
    end: int
    kind: FillerKind
    is_tiny: bool


def wordless_runs(data: bytes) -> list[Filler]:
    """Return the runs that are blank or hold no word, in order."""
    found, start = [], 0
    for at in range(0, len(data) + _BLOCK, _BLOCK):
        if _is_wordless(data, at):
            continue
        if middle := _middle(data, start, min(at, len(data))):
            is_blank = data[middle[0] : middle[1]].isspace()
            kind = FillerKind.BLANK if is_blank else FillerKind.WORDLESS
            found.append(Filler(*middle, kind, is_tiny=True))
        start = at + _BLOCK
    return found


def quiet_run(data: bytes, start: int, end: int) -> list[Filler]:
    """Return the filler between two offsets that have no hit of the sieve between them."""
    middle = _middle(data, start, end)
    if middle is None:
        return []
    is_tiny = _has_tiny_lines(data[middle[0] : middle[0] + _BLOCK])
    return [Filler(*middle, FillerKind.QUIET, is_tiny)]


def around_blank_lines(data: bytes) -> Iterator[tuple[bytes, int]]:
    """Yield the pieces between short runs of blank lines, each with how many follow it."""
    start = 0
    while (found := data.find(_MANY_BLANK_LINES, start)) >= 0:
        end = found + len(_MANY_BLANK_LINES)
        blanks = _BLANK_LINES.match(data, end)
        assert blanks is not None
        yield data[start:end], blanks.end() - end
        start = blanks.end()
    yield data[start:], 0


def _is_wordless(data: bytes, at: int) -> bool:
    if at >= len(data) or _has_word(data[at : at + _SAMPLE]):
        return False
    block = data[at : at + _BLOCK]
    return block.isspace() or (_has_tiny_lines(block) and not _has_word(block))


def _has_word(text: bytes) -> bool:
    return b"www" in text.translate(_SHAPE)


def _has_tiny_lines(text: bytes) -> bool:
    return text.count(b"\n") * _TINY_LINE > len(text)


def _middle(data: bytes, start: int, end: int) -> tuple[int, int] | None:
    """Return the whole lines between two offsets, less a margin at each end."""
    if end - start < _LONG_RUN:
        return None
    for _ in range(MARGIN_LINES):
        start = data.find(b"\n", start, end) + 1
        end = data.rfind(b"\n", start, end)
        if not 0 < start < end:
            return None
    return start, end + 1
