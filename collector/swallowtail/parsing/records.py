"""A record as any format gives it, before anything is decided about it."""

from typing import Any, Protocol

from msgspec import Struct, field

from swallowtail.config.formats import Format
from swallowtail.model.containers import Container


class ErrorDetails(Struct, gc=False):
    """What a record's error fields and traceback say."""

    type: str | None = None
    text: str | None = None
    traceback: str | None = None
    evidence: str = ""  # the text to search for corruption, which omits locals and source lines


class Record(Struct, gc=False):
    """One thing that a program logged, however many lines it took."""

    message: str
    names: dict[str, str]  # the tag fields, in the order in which they are tried
    fields: dict[str, Any]
    level: str | None = None
    stamp: object = None  # as written; only kept records pay for reading it
    error: ErrorDetails | None = None
    host: str | None = None
    service: str | None = None
    version: str | None = None
    container: Container | None = None  # as its prefix says
    line: int = 0
    cut: bool = False
    nameless: bool = False  # it begins with a traceback, so its first word is no tag
    outer_stamp: object = None  # its container's
    prefixes: tuple[str, ...] = ()  # the names of those on its first line, outermost first
    is_level_assumed: bool = False  # it is only the journal's default for a unit's output
    format: Format | None = None  # the declaration that read it, if one did
    written: str = ""  # a text record's first line, which shows what its parts stood beside


class Head(Struct, gc=False):
    """What the first line of a text record says."""

    message: str
    stamp: str | None = None
    level: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    trailing_pairs: bool = False  # structlog's console puts fields after a message of any length
    format: Format | None = None  # None if the general reader read it
    is_continued: bool = False  # its format's `continues` has taken a line


class Vocabulary(Protocol):
    """What text formats need to know, because they do not mark where a message begins or ends."""

    def is_tag(self, word: str) -> bool:
        """Return whether the word is registered or ends in a failure noun."""

    def is_registered(self, word: str) -> bool: ...

    def is_claimed(self, line: str) -> bool:
        """Return whether a registry entry's `match` claims the line."""

    def shows_corruption(self, line: str) -> bool: ...

    def is_harmless(self, record: Record) -> bool:
        """Return whether the record is no failure, and has no registered tag outside `info`."""


def first_word(text: str) -> str:
    """Return the word that may be a message's tag: the first, less one `:`, `,` or `.` after it."""
    words = text[:400].split(None, 1)
    if not words:
        return ""
    word = words[0]
    if word[-1] in ":,.":
        return word[:-1]
    return word
