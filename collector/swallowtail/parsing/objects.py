"""A chunk in which every line is one JSON object, decoded in bulk and read a key at a time."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET
from msgspec.structs import astuple

from swallowtail.parsing.abridge import CUT
from swallowtail.parsing.jsonlines import count_json_lines
from swallowtail.parsing.lines import Lines
from swallowtail.parsing.sieve import Sieve, is_utf8, long_lines

Keys = tuple[str, ...]
Column = list[Any]

_MAX_KEYS = 300  # each costs every object a little
_decode_dicts = msgspec.json.Decoder(dict[str, Any]).decode_lines
_encode_lines = msgspec.json.Encoder().encode_lines


class Objects:
    """A key that an object lacks has the value `UNSET`."""

    def __init__(self, rows: list[Any], keys: Keys, numbers: Sequence[int]) -> None:
        self.numbers = numbers  # of their lines, from 0
        self.keys = keys
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def pick(self, indexes: Sequence[int]) -> "Objects":
        rows = list(map(self._rows.__getitem__, indexes))
        return Objects(rows, self.keys, list(map(self.numbers.__getitem__, indexes)))

    def columns(self) -> dict[str, Column]:
        cells = list(chain.from_iterable(map(astuple, self._rows)))
        return {key: cells[place :: len(self.keys)] for place, key in enumerate(self.keys)}


def as_lines(columns: dict[str, Column], count: int) -> bytes:
    """The objects that have these values, as JSON lines."""
    if not columns:
        return b"{}\n" * count
    return _encode_lines(map(_row_type(tuple(columns)), *columns.values()))


@lru_cache(maxsize=256)
def _row_type(keys: Keys) -> type[msgspec.Struct]:
    """Raises `ValueError` for a key with a quote or a backslash in it."""
    fields = [(f"k{n}", Any, msgspec.field(default=UNSET, name=key)) for n, key in enumerate(keys)]
    return msgspec.defstruct("Row", fields, forbid_unknown_fields=True, gc=False)


class Bulk(NamedTuple):
    objects: Objects  # those that may be events, less the last line's
    text: bytes  # their lines, and then the last line
    lines: int  # in the whole chunk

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
        self._learn(())

    def read(self, data: bytes) -> Bulk | None:
        """None for any other chunk, and for one with a flaw to count."""
        if data[:2] != b'{"' or data[-1:] != b"\n" or any(True for _ in long_lines(data)):
            return None
        if not data.isascii() and (CUT.encode() in data or not is_utf8(data)):
            return None
        # Then no object spans two lines, and so as many objects as lines means one on each.
        if not (lines := Lines(data)).are_braced():
            return None
        numbers: Sequence[int]
        if (hits := self._sieve.hits(data) if self._sieve else None) is None:
            text, numbers = data, range(len(lines))
        elif count_json_lines(data) == len(lines):
            text, numbers = _lines_at(data, lines, [*hits, len(data) - 1])
        else:
            return None
        try:
            rows = self._rows(text)
        except (ValueError, RecursionError):  # domain: info - the general path reads it
            return None
        if len(rows) != len(numbers):
            return None
        rows.pop()
        return Bulk(Objects(rows, self._keys, numbers[:-1]), text, numbers[-1] + 1)

    def _rows(self, text: bytes) -> list[Any]:
        try:
            return self._decode(text)
        except msgspec.ValidationError:  # domain: info - most likely a new key, which is learnt
            found = dict.fromkeys(chain.from_iterable(_decode_dicts(text)))
        if len(found) > _MAX_KEYS:
            raise ValueError("too many keys")
        together = tuple(dict.fromkeys([*self._keys, *found]))
        self._learn(together if len(together) <= _MAX_KEYS else tuple(found))
        return self._decode(text)

    def _learn(self, keys: Keys) -> None:
        self._keys, self._decode = keys, msgspec.json.Decoder(_row_type(keys)).decode_lines


def _lines_at(data: bytes, lines: Lines, hits: list[int]) -> tuple[bytes, list[int]]:
    found = dict(zip(lines.numbers(hits), hits, strict=True))
    text = (data[data.rfind(b"\n", 0, at) + 1 : data.find(b"\n", at) + 1] for at in found.values())
    return b"".join(text), list(found)
