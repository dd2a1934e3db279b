"""Reads in bulk, as Arrow batches, so that memory stays flat whatever the size of the store."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import duckdb

from swallowtail.store.queries import EventFilter
from swallowtail.store.rows import Rows, bound

_BATCH = 2048  # rows; one event can be a megabyte


def batches(rows: Rows, sql: str, *values: object) -> Iterator[Any]:
    """The first batch is empty, so that there is always one to give the schema."""
    import pyarrow

    relation = rows.connection.sql(sql, params=list(map(bound, values)))
    try:
        with closing(relation.to_arrow_reader(_BATCH)) as reader:
            nothing = [pyarrow.nulls(0, field.type) for field in reader.schema]
            yield pyarrow.RecordBatch.from_arrays(nothing, schema=reader.schema)
            yield from reader
    except (OSError, pyarrow.ArrowException) as error:  # DuckDB's, as Arrow passes them on
        raise duckdb.Error(str(error)) from error


def events(rows: Rows, filter: EventFilter, limit: int) -> Iterator[Any]:
    """In the order stored, which needs no sort. A limit keeps the newest; 0 is all."""
    where, values = filter.where()
    if limit:
        newest = f"SELECT id FROM events WHERE {where} ORDER BY time DESC, id DESC LIMIT {limit:d}"
        return batches(rows, f"FROM events WHERE id IN ({newest}) ORDER BY id", *values)
    return batches(rows, f"FROM events WHERE {where}", *values)
