"""Whole tables, whichever there are: out to a backup, back in, and checked against each other."""

from collections.abc import Iterator
from typing import Any

from swallowtail.store.quoting import quoted
from swallowtail.store.rows import Rows
from swallowtail.store.streams import batches
from swallowtail.store.transaction import registered

EXPIRED = "expired"  # the mark that holds the total weight of the events that retention deleted

# Retention deletes events and keeps rollups, so a rollup may count more than there is, never less.
_UNCOUNTED_HOURS = """
WITH stored AS (
    SELECT date_trunc('hour', time) AS hour, tag, if(tag IS NULL, fingerprint, NULL) AS fingerprint,
        host, service, version, feed, -weight AS events, -if(failure, weight, 0) AS failures
    FROM events
    UNION ALL SELECT hour, tag, fingerprint, host, service, version, feed, events, failures
    FROM hourly
)
SELECT count(*) FROM (
    SELECT 1 FROM stored GROUP BY hour, tag, fingerprint, host, service, version, feed
    HAVING sum(events) < 0 OR sum(failures) < 0
)
"""
_UNCOUNTED_DAMAGE = """
WITH stored AS (
    SELECT date_trunc('minute', time) AS minute, host, corruption AS engine, -weight AS events
    FROM events WHERE corruption IS NOT NULL
    UNION ALL SELECT minute, host, engine, events FROM damage
)
SELECT count(*) FROM (SELECT 1 FROM stored GROUP BY minute, host, engine HAVING sum(events) < 0)
"""
_MARK = "(SELECT coalesce(max(value::BIGINT), 0) FROM marks WHERE id = '{}')"
_CHECKS = {
    "hourly rollups that count too few events": _UNCOUNTED_HOURS,
    "damage rollups that count too few events": _UNCOUNTED_DAMAGE,
    "events counted in the rollups, but neither stored nor expired": (
        "SELECT (SELECT coalesce(sum(events), 0) FROM hourly) "
        f"- (SELECT coalesce(sum(weight), 0) FROM events) - {_MARK.format(EXPIRED)}"
    ),
    "repeated event ids": "SELECT count(*) - count(DISTINCT id) FROM events",
    "event ids that would be given out again": (
        f"SELECT count(*) FROM events WHERE id > {_MARK.format('event')}"
    ),
}


def columns(rows: Rows) -> dict[str, dict[str, str]]:
    """Each table's columns, with their types."""
    found: dict[str, dict[str, str]] = {}
    for table, column, kind in rows.tuples(
        "SELECT table_name, column_name, data_type FROM duckdb_columns() SEMI JOIN duckdb_tables() "
        "USING (table_oid, database_oid) WHERE database_name = current_database() "
        "ORDER BY table_name, column_index"
    ):
        found.setdefault(table, {})[column] = kind
    return found


def format_of(rows: Rows) -> int:
    return int(rows.value("SELECT max(version) FROM format"))


def count(rows: Rows, table: str) -> int:
    return int(rows.value(f"SELECT count(*) FROM {quoted(table)}"))


def read(rows: Rows, table: str) -> Iterator[Any]:
    return batches(rows, f"FROM {quoted(table)}")


def prepare(rows: Rows, table: str, kinds: dict[str, str]) -> None:
    """Leave the table empty, creating it if the format has none of that name."""
    # Parsing a type keeps anything but a type out of the statement.
    typed = (f"{quoted(name)} {rows.connection.sqltype(kind)}" for name, kind in kinds.items())
    rows.tuples(f"CREATE TABLE IF NOT EXISTS {quoted(table)} ({', '.join(typed)})")
    rows.tuples(f"DELETE FROM {quoted(table)}")


def append(rows: Rows, table: str, arrow: Any) -> None:
    with registered(rows, "restoring", arrow):
        rows.tuples(f"INSERT INTO {quoted(table)} BY NAME FROM restoring")


def inconsistencies(rows: Rows) -> list[str]:
    found = ((what, rows.value(sql)) for what, sql in _CHECKS.items())
    return [f"{what}: {number:,}" for what, number in found if number > 0]


def end_of(rows: Rows, table: str) -> int:
    """Return a number above every row id in the table."""
    return int(rows.value(f"SELECT coalesce(max(rowid) + 1, 0) FROM {quoted(table)}"))


def part_of(table: str, rowids: range) -> str:
    return f"FROM {quoted(table)} WHERE rowid >= {rowids.start} AND rowid < {rowids.stop}"


def scan(rows: Rows, table: str, rowids: range = range(1 << 62)) -> None:
    """Read every value, so that DuckDB checks each block's checksum."""
    rows.tuples(f"SELECT max(hash(*COLUMNS(*))) {part_of(table, rowids)}")
