"""An event's columns outside the store: in an export, and in the archive.

Turning a Python value into an Arrow one imports pandas, so constants enter as JSON instead.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import msgspec
import pyarrow
from pyarrow import compute, json

from swallowtail.config.registry import Registry
from swallowtail.model.outputs import EventOut

_TIME = pyarrow.timestamp("us", "UTC")
_KINDS = {"id": "int64", "time": _TIME, "received": _TIME, "weight": "int32", "line": "int64"}
_KINDS |= {"failure": "bool", "cut": "bool"}
_REGISTRY = pyarrow.schema([(name, "string") for name in ("tag", "domain", "owner", "store")])


@cache
def schema(*, archived: bool) -> Any:
    names = [*EventOut.__struct_fields__, "owner", *(["store"] if archived else [])]
    return pyarrow.schema([(name, _KINDS.get(name, "string")) for name in names])


def published(
    batches: Iterable[Any], registry: Registry, store: str | None = None
) -> Iterator[Any]:
    """Stored events with the domain and owner that they have now. `store` is for the archive."""
    entries, shape = _entries(registry, store), schema(archived=store is not None)
    for batch in batches:
        place = compute.index_in(batch["tag"], value_set=entries["tag"])
        added = {
            "domain": entries["domain"].take(place),
            "owner": compute.coalesce(entries["owner"].take(place), entries["owner"][0]),
            "store": pyarrow.repeat(entries["store"][0], batch.num_rows),
        }
        arrays = [added[name] if name in added else batch[name] for name in shape.names]
        yield pyarrow.RecordBatch.from_arrays(arrays, names=shape.names).cast(shape)


def without_zones(batch: Any) -> Any:
    """A batch or a table with its times as the store holds them."""
    plain = pyarrow.timestamp("us")
    fields = [each.with_type(plain) if each.type == _TIME else each for each in batch.schema]
    return batch.cast(pyarrow.schema(fields))


def _entries(registry: Registry, store: str | None) -> Any:
    """The registry as a batch. Its first row is for events with no tag."""
    lines = msgspec.json.Encoder().encode_lines(
        {"tag": t, "domain": registry.domain_of(t), "owner": registry.owner_of(t), "store": store}
        for t in (None, *registry.tags)
    )
    table = json.read_json(
        pyarrow.BufferReader(lines),
        json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
        json.ParseOptions(explicit_schema=_REGISTRY),
    )
    return table.combine_chunks().to_batches()[0]
