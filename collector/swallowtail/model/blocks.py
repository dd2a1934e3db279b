"""Many events, held by column so that no object is built for each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow
from pyarrow import json

from swallowtail.model import arrays
from swallowtail.model.events import Event

_KINDS = {
    **dict.fromkeys(("id", "line"), pyarrow.int64()),
    **dict.fromkeys(("time", "received"), arrays.TIME),
    **dict.fromkeys(("failure", "contention", "cut", "catch_up"), pyarrow.bool_()),
    "weight": pyarrow.int32(),
}
SCHEMA = pyarrow.schema(
    [(name, _KINDS.get(name, pyarrow.string())) for name in Event.__struct_fields__]
)
_encode_lines = msgspec.json.Encoder().encode_lines

Concern = Callable[[str | None, bool, bool], bool]
"""Whether events with this tag, `failure` and `contention` are wanted."""


@dataclass(eq=False)
class Block:
    table: Any  # Arrow's, with at least one row

    @classmethod
    def of(cls, events: Sequence[Event]) -> "Block":
        """Through JSON, which is quicker than building each column."""
        lines = _encode_lines(events)
        reading = json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
        parsing = json.ParseOptions(explicit_schema=SCHEMA)
        return cls(json.read_json(pyarrow.BufferReader(lines), reading, parsing))

    @classmethod
    def join(cls, blocks: Iterable["Block"]) -> "Block":
        return cls(pyarrow.concat_tables(block.table for block in blocks))

    def __len__(self) -> int:
        return len(self.table)

    def values(self, name: str) -> list[Any]:
        return arrays.to_python(self.table[name])

    def numbers(self, name: str) -> arrays.Integers:
        return arrays.to_numpy(self.table[name])

    def set_numbers(self, name: str, values: arrays.Integers | Sequence[int]) -> None:
        self._set(name, arrays.to_arrow(np.asarray(values, np.int64)))

    def set_texts(self, name: str, values: Sequence[str]) -> None:
        self._set(name, arrays.texts(values))

    def _set(self, name: str, column: arrays.Array) -> None:
        self.table = self.table.set_column(SCHEMA.get_field_index(name), name, column)

    def events(self, wanted: Concern | None = None) -> list[Event]:
        table = self.table.filter(arrays.to_arrow(self._where(wanted))) if wanted else self.table
        return list(map(Event, *map(arrays.to_python, table.columns)))

    def _where(self, wanted: Concern) -> arrays.Flags:
        """`wanted` is asked once for each tag, not for each event."""
        tags = self.table["tag"].combine_chunks().dictionary_encode(null_encoding="encode")
        both = (False, True)
        answers = np.array(
            [
                [[wanted(tag, failure, contention) for contention in both] for failure in both]
                for tag in tags.dictionary.to_pylist()
            ]
        )
        flags = map(self.numbers, ("failure", "contention"))
        return np.asarray(answers[arrays.to_numpy(tags.indices), *flags])


def number_by_line(events: list[Event], blocks: list[Block], ids: Iterator[int]) -> None:
    """Give out ids that rise with the lines."""
    singles = arrays.integers(event.line for event in events)
    parts = [singles, *(block.numbers("line") for block in blocks)]
    lines = np.concatenate(parts)
    given = np.empty_like(lines)
    given[np.argsort(lines, kind="stable")] = np.fromiter(ids, np.int64, len(lines))
    for_singles, *for_blocks = np.split(given, np.cumsum([len(part) for part in parts[:-1]]))
    for event, id in zip(events, for_singles.tolist(), strict=True):
        event.id = id
    for block, numbers in zip(blocks, for_blocks, strict=True):
        block.set_numbers("id", numbers)
