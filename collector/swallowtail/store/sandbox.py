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
from typing import Any, NamedTuple

import duckdb

from swallowtail.model.marker_tags import KEY_PREFIX, MARKER_KEY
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
    "disabled_optimizers": "projection_pullup",  # it can lose rows, as `database.SETTINGS` says
}
# Without external access, DuckDB still lets a query open the database's own files by name.
_LOCKS = (
    "enable_external_access = false",
    "disabled_filesystems = 'LocalFileSystem'",
    "lock_configuration = true",
)
_READING_STATEMENTS = ("SELECT", "EXPLAIN", "MULTI")  # the last is PIVOT
_TABLES_WITH_DOMAIN = ("events", "hourly", "damage")
_TABLES_WITH_ISSUE = ("events", "hourly", "issue_timeline")
_MERGED = """
SELECT id, merged_into, title, count, first_seen, last_seen, fingerprints, services, environments
FROM stored.issues WHERE merged_into IS NOT NULL
"""
# As the command `issues` shows them: each survivor, with its members' failures.
_WHOLE_ISSUES = """
SELECT id, title, if((mute ->> 'until')::TIMESTAMPTZ <= now(), 'open', state) AS state,
    regressed_at IS NOT NULL AS regressed, whole.* EXCLUDE (survivor), tag, error_type, origin,
    site, assignee, link, seen_at
FROM stored.issues JOIN (
    SELECT coalesce(merged_into, id) AS survivor, sum(count)::BIGINT AS count,
        min(first_seen) AS first_seen, max(last_seen) AS last_seen,
        list_sort(flatten(list(fingerprints))) AS fingerprints,
        list_sort(list_distinct(flatten(list(services)))) AS services,
        list_sort(list_distinct(flatten(list(environments)))) AS environments
    FROM stored.issues GROUP BY survivor
) whole ON survivor = id
"""
_REGISTRY = '[{"tag": "VARCHAR", "domain": "VARCHAR", "owner": "VARCHAR"}]'
# A marker's key gives way to the stored tags that it stands for.
_CREATE_REGISTRY = f"""
CREATE TABLE registry AS
WITH given AS (SELECT unnest(from_json(?, '{_REGISTRY}'), max_depth := 2))
FROM given WHERE NOT starts_with(tag, '{KEY_PREFIX}')
UNION ALL
SELECT seen.tag, domain, owner
FROM (SELECT DISTINCT tag, {MARKER_KEY} AS key FROM stored.hourly WHERE contains(tag, '#')) seen
JOIN given ON given.tag = key
WHERE seen.tag NOT IN (SELECT tag FROM given)
"""
_NO_OTHER_FILE = "`sql` reads only the store's tables, and no other file. SHOW TABLES lists them."
_TOO_LARGE = "The query needs too much memory. Narrow it, or use `swallowtail export`."


class QueryRefusedError(Exception):
    """The query itself is at fault."""


class _Exit(NamedTuple):
    """How the process ends: 1 if the query could not be answered, and 2 if it is at fault."""

    status: int
    complaint: str = ""


def connect(path: str, registry: str) -> duckdb.DuckDBPyConnection:
    """Return a connection that sees the store and the registry, given as JSON, and nothing else."""
    connection = duckdb.connect(config=_SETTINGS)
    literal = path.replace("'", "''")
    connection.execute(f"ATTACH '{literal}' AS stored (READ_ONLY); SET GLOBAL TimeZone = 'UTC'")
    connection.execute(_CREATE_REGISTRY, [registry]).fetchall()
    tables = "SELECT table_name FROM duckdb_tables() WHERE database_name = 'stored'"
    for (table,) in connection.execute(tables).fetchall():
        query = f"FROM stored.{quoted(table)}"
        if table in _TABLES_WITH_ISSUE:
            query = (
                "SELECT t.* REPLACE (coalesce(m.merged_into, t.issue) AS issue) "
                f"{query} t LEFT JOIN ({_MERGED}) m ON t.issue = m.id"
            )
        if table in _TABLES_WITH_DOMAIN:
            query = (
                "SELECT t.*, r.domain, coalesce(r.owner, 'default') AS owner "
                f"FROM ({query}) t LEFT JOIN registry r ON t.tag = r.tag"
            )
        if table == "issues":
            connection.execute(f"CREATE VIEW merged_issues AS {_MERGED}")
            query = _WHOLE_ISSUES
        connection.execute(f"CREATE VIEW {quoted(table)} AS {query}")
    for lock in _LOCKS:
        connection.execute(f"SET {lock}")
    return connection


def answer(connection: duckdb.DuckDBPyConnection, query: str, limit: int) -> Iterator[str]:
    """Yield the names of the columns, and then each row, all as JSON arrays."""
    statements = connection.extract_statements(query)
    if len(statements) != 1:
        raise QueryRefusedError(f"Give one query; this is {len(statements)}.")
    relation = None
    if statements[0].type.name in _READING_STATEMENTS:
        relation = connection.sql(query)
    if relation is None:
        raise QueryRefusedError(
            "`sql` only reads. Start the query with SELECT, FROM, WITH or DESCRIBE."
        )
    yield json.dumps(relation.columns)
    yield from _lines(relation.limit(limit))


def answer_lines(table: Any) -> Iterator[str]:
    """Yield each row of an Arrow table as `answer` would."""
    with duckdb.connect(config=_SETTINGS) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        yield from _lines(connection.from_arrow(table))


def _lines(relation: duckdb.DuckDBPyRelation) -> Iterator[str]:
    cells = [_cell(number, str(sql_type)) for number, sql_type in enumerate(relation.types, 1)]
    for (row,) in relation.project(f"json_array({', '.join(cells)})").fetchall():
        yield row.replace("\n", " ")  # a JSON value keeps the layout it was written with


def _cell(number: int, sql_type: str) -> str:
    """Return the expression for a column, which gives a time as RFC 3339."""
    column = f"#{number}"
    if sql_type.startswith("TIMESTAMP") and not sql_type.endswith("]"):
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


def _run(request: dict[str, Any]) -> _Exit:
    """Write the answer to a request on stdout."""
    try:
        connection = connect(request["store"], json.dumps(request["registry"]))
    except duckdb.Error as error:  # domain: info - the parent reports it
        return _Exit(1, f"The store cannot be opened: {error}")
    _bound_this_process(request["seconds"])
    size = 0
    try:
        for line in answer(connection, request["query"], request["limit"]):
            size += len(line)
            if size > _MAX_ANSWER:
                return _Exit(1, _TOO_LARGE)
            sys.stdout.buffer.write(line.encode() + b"\n")
    except (duckdb.OutOfMemoryException, MemoryError):  # domain: info - the parent reports it
        return _Exit(1, _TOO_LARGE)
    except duckdb.PermissionException:  # domain: info - the parent reports it
        return _Exit(2, _NO_OTHER_FILE)
    except (duckdb.Error, QueryRefusedError) as error:  # domain: info - the parent reports it
        if "bad_alloc" in str(error):
            return _Exit(1, _TOO_LARGE)
        return _Exit(2, str(error))
    return _Exit(0)


if __name__ == "__main__":
    ending = _run(json.load(sys.stdin))
    sys.stderr.write(ending.complaint)
    sys.exit(ending.status)
