"""Saves and loads the model's structs, in tables whose columns are their fields."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from duckdb import DuckDBPyConnection

T = TypeVar("T")
Row = dict[str, Any]


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def bound(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None)
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    return list(map(bound, value)) if isinstance(value, Collection) else value


class Rows:
    """Runs SQL on one connection. Each `?` in it takes the next value."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self.connection = connection
        self._structures: dict[str, str] = {}

    def run(self, sql: str, *values: object) -> DuckDBPyConnection:
        return self.connection.execute(sql, list(map(bound, values)))

    def tuples(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        return self.run(sql, *values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        return aware(self.tuples(sql, *values)[0][0])

    def dicts(self, sql: str, *values: object) -> list[Row]:
        result = self.run(sql, *values)
        names = [column[0] for column in result.description]
        is_json = [str(column[1]) == "JSON" for column in result.description]
        return [
            {
                name: msgspec.json.decode(cell) if json and cell is not None else aware(cell)
                for name, json, cell in zip(names, is_json, row, strict=True)
            }
            for row in result.fetchall()
        ]

    def load(self, kind: type[T], sql: str, *values: object) -> list[T]:
        return [msgspec.convert(row, kind) for row in self.dicts(sql, *values)]

    def insert(self, table: str, rows: Sequence[object]) -> None:
        self.run(f"INSERT INTO {table} {self._unpacked(table)}", as_json(rows))

    def upsert(self, table: str, rows: Sequence[object]) -> None:
        self.run(
            f"MERGE INTO {table} USING ({self._unpacked(table)}) USING (id) "
            "WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT",
            as_json(rows),
        )

    def delete(self, table: str, ids: Collection[object]) -> None:
        self.run(f"DELETE FROM {table} WHERE id IN (SELECT unnest(?))", ids)

    def _unpacked(self, table: str) -> str:
        if table not in self._structures:
            columns = self.connection.execute(f"FROM {table} LIMIT 0").description
            self._structures[table] = as_json([{name: str(kind) for name, kind, *_ in columns}])
        # In a subquery, the text is parsed as the statement runs, which is the quicker way.
        parsed = f"from_json_strict(text, '{self._structures[table]}')"
        return f"SELECT unnest({parsed}, max_depth := 2) FROM (SELECT ? AS text)"


def aware(value: Any) -> Any:
    return value.replace(tzinfo=UTC) if type(value) is datetime and not value.tzinfo else value
