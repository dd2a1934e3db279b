"""Runs SQL, and saves and loads structs in tables whose columns are their fields."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from duckdb import DuckDBPyConnection

from swallowtail.store.archive_tables import ArchiveTables

T = TypeVar("T", bound=msgspec.Struct)
_ROWS_PER_STATEMENT = 4000


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def bound(value: object) -> object:
    """Return a value as DuckDB can take it: times in UTC with no zone, and well-formed text."""
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, Collection):
        return list(map(bound, value))
    return value


def aware(value: Any) -> Any:
    """Return a value from DuckDB. A time gets back the zone, UTC, that the store leaves off."""
    if type(value) is datetime and not value.tzinfo:
        return value.replace(tzinfo=UTC)
    return value


class Rows:
    """Runs SQL on one connection. Each `?` in it takes the next value.

    With `archive`, the connection is a scratch store's, and the events are in the archive.
    """

    def __init__(
        self, connection: DuckDBPyConnection, archive: ArchiveTables | None = None
    ) -> None:
        self.connection = connection
        self.archive = archive
        self._structures: dict[str, str] = {}

    def run(self, sql: str, *values: object) -> DuckDBPyConnection:
        return self.connection.execute(sql, list(map(bound, values)))

    def tuples(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        return self.run(sql, *values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        """Return the first column of the first row."""
        return aware(self.tuples(sql, *values)[0][0])

    def load(self, struct: type[T], sql: str, *values: object) -> list[T]:
        """Return a struct for each row. Columns are matched to fields by name.

        A query may have columns to spare, or leave fields to their defaults. Both at once is what
        a rename on one side looks like, so it is an error.
        """
        result = self.run(sql, *values)
        columns = {name for name, *_ in result.description}
        fields = set(struct.__struct_encode_fields__)
        if columns - fields and fields - columns:
            raise TypeError(
                f"{struct.__name__} has no field for the columns {sorted(columns - fields)}, "
                f"and no column for the fields {sorted(fields - columns)}."
            )
        return [msgspec.convert(row, struct) for row in _as_dicts(result)]

    def describe_issues(self, ids: Collection[str] | None = None) -> None:
        """Make ready to read the titles, errors and places of these issues, or of all.

        The archive works them out from events, so only for the issues that an answer names.
        """
        if self.archive:
            self.archive.describe_issues(ids)

    def insert(self, table: str, rows: Sequence[object]) -> None:
        self._write(f"INSERT INTO {table} {self._unpacked(table)}", rows)

    def upsert(self, table: str, rows: Sequence[object]) -> None:
        """Replace the rows that have these ids, and add the others."""
        self._write(
            f"MERGE INTO {table} USING ({self._unpacked(table)}) USING (id) "
            "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
            rows,
        )

    def update(self, table: str, parts: Sequence[msgspec.Struct]) -> None:
        """In the rows that have these ids, set the columns for which the structs have fields.

        This writes in place. An `upsert` deletes and adds each row of a table that has lists.
        """
        names = parts[0].__struct_fields__
        assignments = ", ".join(f"{name} = new.{name}" for name in names if name != "id")
        self._write(
            f"UPDATE {table} SET {assignments} FROM ({self._unpacked(table, names)}) new "
            f"WHERE {table}.id = new.id",
            parts,
        )

    def delete(self, table: str, ids: Collection[object]) -> None:
        self.run(f"DELETE FROM {table} WHERE id IN (SELECT unnest(?))", ids)

    def _write(self, sql: str, rows: Sequence[object]) -> None:
        """Run a statement on the rows as JSON, a few thousand at a time.

        DuckDB parses the text whole, so one large statement would pass its memory limit, and
        would do so again at every retry.
        """
        for start in range(0, len(rows), _ROWS_PER_STATEMENT):
            self.run(sql, as_json(rows[start : start + _ROWS_PER_STATEMENT]))

    def _unpacked(self, table: str, only: tuple[str, ...] = ()) -> str:
        """Return a query that turns one JSON array of objects into rows of this table."""
        query = f"SELECT {', '.join(only) or '*'} FROM {table} LIMIT 0"
        if query not in self._structures:
            columns = self.connection.execute(query).description
            self._structures[query] = as_json([{name: str(type) for name, type, *_ in columns}])
        # In a subquery, the text is parsed as the statement runs, which is the quicker way.
        parsed = f"from_json_strict(text, '{self._structures[query]}')"
        return f"SELECT unnest({parsed}, max_depth := 2) FROM (SELECT ? AS text)"


def _as_dicts(result: DuckDBPyConnection) -> list[dict[str, Any]]:
    names = [name for name, *_ in result.description]
    json_columns = [name for name, type, *_ in result.description if str(type) == "JSON"]
    rows = [dict(zip(names, map(aware, cells), strict=True)) for cells in result.fetchall()]
    for name in json_columns:
        for row in rows:
            if row[name] is not None:
                row[name] = msgspec.json.decode(row[name])
    return rows
