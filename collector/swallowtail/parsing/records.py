"""A record as any format gives it, before anything is decided about it."""

from typing import Any, Protocol

from msgspec import Struct


class Error(Struct, gc=False):
    """What a record's error fields and traceback say. Locals and source lines are not evidence."""

    type: str | None = None
    text: str | None = None
    traceback: str | None = None
    evidence: str = ""


class Record(Struct, gc=False):
    message: str
    names: dict[str, str]  # the tag fields, in the order in which they are tried
    fields: dict[str, Any]
    level: str | None = None
    stamp: object = None  # as written; only kept records pay for reading it
    error: Error | None = None
    host: str | None = None
    service: str | None = None
    version: str | None = None
    line: int = 0
    cut: bool = False
    nameless: bool = False  # it begins with a traceback, so its first word is no tag
    outer_stamp: object = None  # its container's


class Vocabulary(Protocol):
    """What text formats need to know, because they do not mark where a message begins or ends."""

    def is_tag(self, word: str) -> bool:
        """Whether the word is registered or ends in a failure noun."""

    def is_registered(self, word: str) -> bool: ...

    def is_claimed(self, line: str) -> bool:
        """Whether a registry entry's `match` claims the line."""

    def shows_corruption(self, line: str) -> bool: ...


def first_word(text: str) -> str:
    words = text[:400].split(None, 1)
    if not words:
        return ""
    word = words[0]
    return word[:-1] if word[-1] in ":,." else word
