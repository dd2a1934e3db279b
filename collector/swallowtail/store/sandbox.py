"""Runs one user's query, as a process of its own: a request on stdin, JSON Lines on stdout.

A query can exhaust memory that DuckDB does not count, and can spend hours inside one function,
where no interrupt reaches it. Only a process can be bounded in both.
"""

import json
import os
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import duckdb

from swallowtail.store.quoting import quoted

_MAX_PROCESS = 3 << 30  # bytes; above DuckDB's own limit, which gives the better message
_MAX_ANSWER = 256 << 20
_SETTINGS: dict[str, Any] = {
    "memory_limit": "1GB",
    "threads": max(1, min((os.cpu_count() or 1) - 1, 4)),
    "temp_directory": "",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
# Without external access, DuckDB still lets a query open the database's own files by name.
_LOCKS = (
    "enable_external_access = false",
    "disabled_filesystems = 'LocalFileSystem'",
    "lock_configuration = true",
)
_READING = ("SELECT", "EXPLAIN", "MULTI")  # the last is PIVOT
_CLASSIFIED = ("events", "hourly", "damage")
_REGISTRY = '[{"tag": "VARCHAR", "domain": "VARCHAR", "owner": "VARCHAR"}]'
_TOO_LARGE = "The query needs too much memory. Narrow it, or use `swallowtail export`."


class _Refused(Exception):
    """The query itself is at fault."""


def _connect(path: str, registry: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=_SETTINGS)
    literal = path.replace("'", "''")
    connection.execute(f"ATTACH '{literal}' AS stored (READ_ONLY); SET GLOBAL TimeZone = 'UTC'")
    connection.execute(
        f"CREATE TABLE registry AS SELECT unnest(from_json(?, '{_REGISTRY}'), max_depth := 2)",
        [registry],
    ).fetchall()
    tables = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'stored'"
    for (table,) in connection.execute(tables).fetchall():
        query = f"FROM stored.{quoted(table)}"
        if table in _CLASSIFIED:
            query = (
                "SELECT t.*, r.domain, coalesce(r.owner, 'default') AS owner "
                f"{query} t LEFT JOIN registry r ON t.tag = r.tag"
            )
        connection.execute(f"CREATE VIEW {quoted(table)} AS {query}")
    for lock in _LOCKS:
        connection.execute(f"SET {lock}")
    return connection


def _answer(connection: duckdb.DuckDBPyConnection, query: str, limit: int) -> Iterator[str]:
    """The names of the columns, then each row."""
    statements = connection.extract_statements(query)
    if len(statements) != 1:
        raise _Refused(f"Give one query; this is {len(statements)}.")
    relation = connection.sql(query) if statements[0].type.name in _READING else None
    if relation is None:
        raise _Refused("`sql` only reads. Start the query with SELECT, FROM, WITH or DESCRIBE.")
    yield json.dumps(relation.columns)
    cells = (_cell(f"#{place}", str(kind)) for place, kind in enumerate(relation.types, 1))
    for (row,) in relation.limit(limit).project(f"json_array({', '.join(cells)})").fetchall():
        yield row.replace("\n", " ")  # a JSON value keeps the layout it was written with


def _cell(column: str, kind: str) -> str:
    if kind.startswith("TIMESTAMP") and not kind.endswith("]"):
        text = f"strftime({column}::TIMESTAMP, '%Y-%m-%dT%H:%M:%S.%fZ')"
        return f"replace({text}, '.000000Z', 'Z')"
    return column


def _bound_this_process(seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)  # it ends this process even if the parent dies
    os.nice(10)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # domain: info - the limit is lower already
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_PROCESS, _MAX_PROCESS))


def _run(request: dict[str, Any]) -> tuple[int, str]:
    """The exit status and the complaint."""
    try:
        connection = _connect(request["store"], json.dumps(request["registry"]))
    except duckdb.Error as error:  # domain: info - the parent reports it
        return 1, f"The store cannot be opened: {error}"
    _bound_this_process(request["seconds"])
    size = 0
    try:
        for line in _answer(connection, request["query"], request["limit"]):
            if (size := size + len(line)) > _MAX_ANSWER:
                return 1, _TOO_LARGE
            sys.stdout.buffer.write(line.encode() + b"\n")
    except (duckdb.OutOfMemoryException, MemoryError):  # domain: info - the parent reports it
        return 1, _TOO_LARGE
    except duckdb.PermissionException:  # domain: info - the parent reports it
        return 2, "`sql` reads only the store's tables, and no other file. SHOW TABLES lists them."
    except (duckdb.Error, _Refused) as error:  # domain: info - the parent reports it
        return (1, _TOO_LARGE) if "bad_alloc" in str(error) else (2, str(error))
    return 0, ""


if __name__ == "__main__":
    status, complaint = _run(json.load(sys.stdin))
    sys.stderr.write(complaint)
    sys.exit(status)
