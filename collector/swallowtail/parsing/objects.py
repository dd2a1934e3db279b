"""A chunk in which every line is one JSON object, decoded in bulk and read a key at a time."""

import sys
from bisect import bisect_left
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from swallowtail.parsing.abridge import CUT
from swallowtail.parsing.jsonlines import count_json_lines
from swallowtail.parsing.sieve import Sieve, is_utf8, long_lines

_MAX_KEYS = 500  # each costs every object a little
_decode_dicts = msgspec.json.Decoder(dict[str, Any]).decode_lines
_encode_lines = msgspec.json.Encoder().encode_lines


class Objects:
    """A key that an object lacks has the value `UNSET`."""

    def __init__(self, rows: list[Any], slots: dict[str, str], numbers: Sequence[int]) -> None:
        self.numbers = numbers  # of their lines, from 0
        self.keys = slots.keys()
        self._rows = rows
        self._slots = slots

    def __len__(self) -> int:
        return len(self._rows)

    def pick(self, indexes: Sequence[int]) -> "Objects":
        rows, numbers = (
            list(map(each.__getitem__, indexes)) for each in (self._rows, self.numbers)
        )
        return Objects(rows, self._slots, numbers)

    def get(self, key: str) -> list[Any]:
        return list(map(attrgetter(self._slots[key]), self._rows))

    def set(self, key: str, values: Iterable[Any]) -> None:
        deque(map(setattr, self._rows, repeat(self._slots[key]), values), maxlen=0)

    def remove(self, key: str) -> None:
        self.set(key, repeat(UNSET))

    def as_lines(self) -> bytes:
        return _encode_lines(self._rows)


class Bulk(NamedTuple):
    objects: Objects  # those that may be events, less the last line's
    text: bytes  # their lines, and then the last line
    lines: int  # in the whole chunk

    @property
    def last_keys(self) -> Collection[str]:
        return _decode_dicts(self.text_of([self.lines - 1]))[0].keys()

    def text_of(self, numbers: list[int]) -> bytes:
        """`numbers` rise, and end with the last line's."""
        if len(numbers) == 1:
            return self.text[self.text.rfind(b"\n", 0, -1) + 1 :]
        lines = self.text.split(b"\n")
        found = (lines[bisect_left(self.objects.numbers, number)] for number in numbers)
        return b"\n".join([*found, b""])


class BulkReader:
    """Decodes into structs with a slot for each key seen so far: twice as quick as dicts."""

    def __init__(self, sieve: Sieve | None) -> None:
        self._sieve = sieve
        self._learn([])

    def read(self, data: bytes) -> Bulk | None:
        """None for any other chunk, and for one with a flaw to count."""
        if data[:2] != b'{"' or data[-1:] != b"\n" or any(True for _ in long_lines(data)):
            return None
        if not data.isascii() and (CUT.encode() in data or not is_utf8(data)):
            return None
        numbers: Sequence[int]
        if (hits := self._sieve.hits(data) if self._sieve else None) is None:
            text, numbers = data, range(data.count(b"\n"))
        else:
            text, numbers = _lines_at(data, [*hits, len(data) - 1])
            if count_json_lines(data) != numbers[-1] + 1:
                return None
        try:
            rows = self._rows(text)
        except (ValueError, RecursionError):  # domain: info - the general path reads it
            return None
        if len(rows) != len(numbers):
            return None
        rows.pop()
        return Bulk(Objects(rows, self._slots, numbers[:-1]), text, numbers[-1] + 1)

    def _rows(self, text: bytes) -> list[Any]:
        try:
            return self._decode(text)
        except msgspec.ValidationError:  # domain: info - most likely a new key, which is learnt
            found = dict.fromkeys(chain.from_iterable(_decode_dicts(text)))
        if len(found) > _MAX_KEYS:
            raise ValueError("too many keys")
        together = [*self._slots, *(key for key in found if key not in self._slots)]
        self._learn(together if len(together) <= _MAX_KEYS else list(found))
        return self._decode(text)

    def _learn(self, keys: list[str]) -> None:
        """Raises `ValueError` for a key with a quote or a backslash in it."""
        slots = {key: sys.intern(f"k{number}") for number, key in enumerate(keys)}
        fields = [
            (slot, Any, msgspec.field(default=UNSET, name=key)) for key, slot in slots.items()
        ]
        row = msgspec.defstruct("Row", fields, forbid_unknown_fields=True, gc=False)
        self._slots, self._decode = slots, msgspec.json.Decoder(row).decode_lines


def _lines_at(data: bytes, hits: list[int]) -> tuple[bytes, list[int]]:
    lines, numbers = [], []
    number, end = -1, 0
    for hit in hits:
        if hit >= end:
            start = data.rfind(b"\n", end, hit) + 1 or end
            number += data.count(b"\n", end, start) + 1
            end = data.find(b"\n", hit) + 1
            lines.append(data[start:end])
            numbers.append(number)
    return b"".join(lines), numbers
