"""What the archive needs of an engine."""

from collections.abc import Sequence
from typing import Any, Protocol

import pyarrow

from swallowtail.common.errors import SwallowtailError

TIME = pyarrow.timestamp("us", "UTC")
MAX_ANSWER = 256 << 20  # bytes
TOO_LARGE = "The question needs too much memory. Narrow it."
# Both engines know these names.
SQL_TYPES = {
    pyarrow.string(): "STRING",
    pyarrow.int32(): "INT",
    pyarrow.int64(): "BIGINT",
    pyarrow.bool_(): "BOOLEAN",
    pyarrow.date32(): "DATE",
    TIME: "TIMESTAMP",
}


class ScanError(SwallowtailError):
    """A query failed in a way that a missing or a damaged file could explain."""


class Engine(Protocol):
    """Runs SQL over Parquet files. Times are in UTC.

    A method raises `QueryError` if the SQL is at fault, `ScanError` if a file may be, and
    `ArchiveError` otherwise.
    """

    name: str

    def scan(self, files: Sequence[str], schema: Any) -> str:
        """Return a table's name for files of the archive. A column that one lacks is null."""

    def define(self, name: str, sql: str) -> None:
        """Create or replace a view."""

    def load(self, name: str, table: Any) -> None:
        """Make an Arrow table known by a name."""

    def run(self, sql: str, values: Sequence[object], limit: int | None) -> Any:
        """Return a query's rows as an Arrow table. Each `?` takes one of the values."""

    def close(self) -> None:
        """End whatever is still running."""


def empty_batch(schema: Any) -> Any:
    nothing = [pyarrow.nulls(0, column.type) for column in schema]
    return pyarrow.RecordBatch.from_arrays(nothing, schema=schema)


def in_common_types(table: Any) -> Any:
    """Return an answer in types that do not depend on the engine that gave it."""
    columns = [_in_common_type(column) for column in table.columns]
    return pyarrow.Table.from_arrays(columns, names=table.schema.names)


def _in_common_type(column: Any) -> Any:
    if pyarrow.types.is_timestamp(column.type):
        return column.cast(TIME, safe=False)
    if pyarrow.types.is_large_string(column.type):
        return column.cast(pyarrow.string())
    if pyarrow.types.is_decimal(column.type) and column.type.scale == 0:  # as DuckDB gives a sum
        try:
            return column.cast(pyarrow.int64())
        except pyarrow.ArrowInvalid:  # domain: info - a number too large for 64 bits stays whole
            return column
    return column
