"""Shortens an over-long line in bounded memory, keeping the parts that say what it is."""

from functools import cache
from typing import Any

import re2

MAX_RECORD = 1 << 20
CUT = " …[cut]… "
_HEAD, _TAIL = MAX_RECORD // 2, MAX_RECORD // 4
_OVERLAP = 400  # longer than any match of the pattern below
_MAX_SNIPPETS = 16


@cache
def _telling() -> Any:
    """A structured record may hold its tag and level anywhere, even between two huge values."""
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    keys = rb"(?:tag|event|event_name|msg|message|level|error|time|timestamp|ts)"
    json_pair = rb'"' + keys + rb'": ?(?:"[^"\\]{0,250}"?|\d{1,20})'
    return re2.compile(json_pair + rb"| (?:tag|event|level)=[\w.:-]{1,250}", options)


class Abridger:
    """Takes one line in pieces. NULs, which a truncation under a writer leaves, are dropped."""

    def __init__(self) -> None:
        self._head = b""
        self._rest = b""
        self._snippets: list[bytes] = []
        self._cut = False

    def feed(self, piece: bytes) -> None:
        if b"\0" in piece:
            piece = b"" if piece.count(0) == len(piece) else piece.replace(b"\0", b"")
        room = _HEAD - len(self._head)
        self._head += piece[:room]
        self._rest += piece[room:]
        if len(self._rest) > (_TAIL if self._cut else MAX_RECORD - _HEAD):
            dropped = len(self._rest) - _TAIL
            self._keep_snippets(self._rest[: dropped + _OVERLAP])
            self._rest, self._cut = self._rest[dropped:], True

    def _keep_snippets(self, middle: bytes) -> None:
        if b'"' in middle or b"=" in middle:
            for found in _telling().finditer(middle):
                if len(self._snippets) >= _MAX_SNIPPETS:
                    break
                self._snippets.append(found.group())

    def line(self) -> bytes:
        if not self._cut:
            return self._head + self._rest
        head = _whole_characters(self._head)
        return CUT.encode().join([head, *self._snippets, _whole_characters(self._rest)])


def abridge(line: bytes) -> bytes:
    abridger = Abridger()
    abridger.feed(line)
    return abridger.line()


def _whole_characters(data: bytes) -> bytes:
    return data.decode("utf-8", "ignore").encode()
