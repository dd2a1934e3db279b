"""Events as Arrow tables. They go through JSON, which is quicker than pyarrow's own conversion
from Python and does not import pandas.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import pyarrow
from pyarrow import json

from swallowtail.model.blocks import COLUMNS, Block
from swallowtail.model.events import Event

_encoder = msgspec.json.Encoder()
_KINDS = {
    "id": "int64",
    "line": "int64",
    "weight": "int32",
    "code": "int32",
    **dict.fromkeys(("time", "received"), "timestamp[us]"),
    **dict.fromkeys(("failure", "contention", "cut", "catch_up"), "bool"),
}


def _kind(name: str) -> Any:
    return pyarrow.type_for_alias(_KINDS.get(name, "string"))


_EVENTS = pyarrow.schema([(name, _kind(name)) for name in Event.__struct_fields__])
_ROWS = pyarrow.schema([(name, pyarrow.list_(_kind(name))) for name in ("code", *COLUMNS)])


def _read(lines: bytes, schema: Any) -> Any:
    reading = json.ReadOptions(use_threads=False, block_size=len(lines) + 1)
    parsing = json.ParseOptions(explicit_schema=schema)
    return json.read_json(pyarrow.BufferReader(lines), reading, parsing)


def event_table(events: list[Event]) -> Any:
    return _read(_encoder.encode_lines(events), _EVENTS)


def block_tables(blocks: Sequence[Block]) -> tuple[Any, Any]:
    """The templates in use, whose `id` is their code, and the rows."""
    templates: dict[tuple[int, str, str, int], Event] = {}
    rows = []
    for block in blocks:
        codes = {}
        for code in set(block.codes):
            key = (id(block.templates), block.source, block.feed, code)
            if key not in templates:
                templates[key] = msgspec.structs.replace(
                    block.templates[code],
                    id=len(templates),
                    received=block.received,
                    source=block.source,
                    feed=block.feed,
                )
            codes[code] = templates[key].id
        rows.append(block.columns | {"code": list(map(codes.__getitem__, block.codes))})
    lists = _read(_encoder.encode_lines(rows), _ROWS)
    columns = [
        pyarrow.chunked_array([each.values for each in column.chunks]) for column in lists.columns
    ]
    return event_table(list(templates.values())), pyarrow.Table.from_arrays(columns, _ROWS.names)
