"""Saves and loads what the collector remembers of its shippers."""

from collections.abc import Mapping, Sequence

from swallowtail.model.events import Event
from swallowtail.model.shipping import Position, ShipperChanges, ShipperProcess
from swallowtail.store.rows import Rows, as_json


def save(rows: Rows, changes: ShipperChanges) -> None:
    """Write a batch's changes, inside the transaction that holds its events."""
    _apply(rows, "shippers", changes.processes)
    _apply(rows, "shipper_positions", changes.positions)
    if None in changes.processes.values():
        rows.run(
            "DELETE FROM shipper_positions AS kept WHERE NOT EXISTS "
            "(FROM shippers WHERE host = kept.host AND spool = kept.spool)"
        )


def _apply(rows: Rows, table: str, changes: Mapping[str, object]) -> None:
    kept = [row for row in changes.values() if row is not None]
    removed = [id for id, row in changes.items() if row is None]
    if kept:
        rows.upsert(table, kept)
    if removed:
        rows.delete(table, removed)


def processes(rows: Rows) -> list[ShipperProcess]:
    return rows.load(ShipperProcess, "FROM shippers")


def related(rows: Rows, host: str, spool: str) -> tuple[list[ShipperProcess], list[Position]]:
    """Return the processes and positions that have a shipper's host name, or its spool."""
    sql = "FROM {} WHERE host = ? OR spool = ?"
    return (
        rows.load(ShipperProcess, sql.format("shippers"), host, spool),
        rows.load(Position, sql.format("shipper_positions"), host, spool),
    )


def events_like(
    rows: Rows, feed: str, through: int, stamped: Sequence[Event], unstamped: Sequence[Event]
) -> list[Event]:
    """Return the feed's events up to an id that have the time, or the line, of a given one."""
    select = "FROM events WHERE split_part(feed, '#', 1) = ? AND id <= ?"
    found = []
    if stamped:
        times = [event.time for event in stamped]
        sql = f"{select} AND time BETWEEN ? AND ? AND time IN (SELECT unnest(?))"
        found += rows.load(Event, sql, feed, through, min(times), max(times), times)
    if unstamped:
        lines = as_json([event.line for event in unstamped])
        sql = f"{select} AND line IN (SELECT unnest(from_json(?, '[\"BIGINT\"]')))"
        found += rows.load(Event, sql, feed, through, lines)
    return found
