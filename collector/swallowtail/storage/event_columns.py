"""Give events the columns that they have outside the store: in an export, and in the archive."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import pyarrow

from swallowtail.model import arrays
from swallowtail.model.blocks import SCHEMA, table_of
from swallowtail.model.events import EVENT_FIELDS

if TYPE_CHECKING:  # the archive's own processes need only the schema, and start sooner this way
    from swallowtail.config.registry import Registry

# Not public, but history needs them: for coverage, for collateral, and to count a pair once.
_ARCHIVED_TOO = ("feed", "contention", "unstamped")
_ZONED_TIME = pyarrow.timestamp("us", "UTC")
_REGISTRY = pyarrow.schema([(name, "string") for name in ("tag", "domain", "owner", "store")])


@cache
def schema(*, archived: bool) -> Any:
    """Return the columns: the event's public fields, its domain and owner, and its store's id.

    A new field of the event follows the older ones. The archive's are read by name.
    """
    columns = []
    for column in SCHEMA:
        if not EVENT_FIELDS[column.name].is_public:
            continue
        columns.append(_retyped(column, old=arrays.TIME, new=_ZONED_TIME))
        if column.name == "tag":
            columns.append(_REGISTRY.field("domain"))
        if column.name == "cut":
            columns.append(_REGISTRY.field("owner"))
            if archived:
                columns.append(_REGISTRY.field("store"))
    if archived:
        columns += map(SCHEMA.field, _ARCHIVED_TOO)
    return pyarrow.schema(columns)


def published(
    batches: Iterable[Any], registry: "Registry", store: str | None = None
) -> Iterator[Any]:
    """Yield batches of stored events with the domain and owner that the registry gives them.

    The archive passes `store`, the id of the store that they come from.
    """
    from pyarrow import compute

    shape = schema(archived=store is not None)
    for batch in batches:
        tags = batch["tag"].unique().drop_null().to_pylist()
        entries = _registry_entries(tags, registry, store)
        default_owner = entries["owner"][0]
        entry_rows = compute.index_in(batch["tag"], value_set=entries["tag"])
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns["domain"] = entries["domain"].take(entry_rows)
        columns["owner"] = compute.coalesce(entries["owner"].take(entry_rows), default_owner)
        columns["store"] = pyarrow.repeat(entries["store"][0], batch.num_rows)
        chosen = [columns[name] for name in shape.names]
        yield pyarrow.RecordBatch.from_arrays(chosen, names=shape.names).cast(shape)


def without_zones(batch: Any) -> Any:
    """Return a batch or a table with its times as the store holds them, with no zone."""
    columns = [_retyped(column, old=_ZONED_TIME, new=arrays.TIME) for column in batch.schema]
    return batch.cast(pyarrow.schema(columns))


def _retyped(column: Any, *, old: Any, new: Any) -> Any:
    return column.with_type(new) if column.type == old else column


def _registry_entries(tags: list[str], registry: "Registry", store: str | None) -> Any:
    """Return the tags' entries as an Arrow batch. Its first row is for events with no tag.

    `store` is a column here because turning a Python value into an Arrow one imports pandas.
    """
    rows = (
        {
            "tag": tag,
            "domain": registry.domain_of(tag),
            "owner": registry.owner_of(tag),
            "store": store,
        }
        for tag in (None, *tags)
    )
    return table_of(rows, _REGISTRY).combine_chunks().to_batches()[0]
