"""Saves and loads what the collector remembers of its shippers."""

from collections.abc import Mapping

from swallowtail.model.shipping import Position, ShipperChanges, ShipperProcess
from swallowtail.store.rows import Rows


def save(rows: Rows, changes: ShipperChanges) -> None:
    """Write a batch's changes, inside the transaction that holds its events."""
    _apply(rows, "shippers", changes.processes)
    _apply(rows, "shipper_positions", changes.positions)
    if None in changes.processes.values():
        rows.run("DELETE FROM shipper_positions WHERE spool NOT IN (SELECT spool FROM shippers)")


def _apply(rows: Rows, table: str, changes: Mapping[str, object]) -> None:
    kept = [row for row in changes.values() if row is not None]
    removed = [id for id, row in changes.items() if row is None]
    if kept:
        rows.upsert(table, kept)
    if removed:
        rows.delete(table, removed)


def processes(rows: Rows, host: str | None = None) -> list[ShipperProcess]:
    """Return every remembered process, or those of one host, the longest unheard first."""
    sql = "FROM shippers WHERE host = coalesce(?, host) ORDER BY heard, id"
    return rows.load(ShipperProcess, sql, host)


def positions(rows: Rows, host: str) -> list[Position]:
    """Return the positions of every spool that has reported under a host's name."""
    sql = "FROM shipper_positions WHERE spool IN (SELECT spool FROM shippers WHERE host = ?)"
    return rows.load(Position, sql, host)
