"""Reading for other systems: the events still to forward, and the totals behind the metrics."""

from datetime import datetime
from typing import NamedTuple

from swallowtail.model.events import Event
from swallowtail.store.ageing import first_after, mark
from swallowtail.store.rows import Rows

FORWARDED = "forwarded"  # the mark that holds the highest id that was sent
_SIZE = "strlen(message) + strlen(fields) + strlen(concat(error, traceback))"


class Position(NamedTuple):
    """An event that grows keeps its id and gets a new arrival time, so both are followed."""

    id: int  # the highest that was sent
    received: datetime  # every version that had arrived by then, up to that id, was sent


def unsent(rows: Rows, sent: Position, count: int, size: int) -> tuple[list[Event], Position]:
    """What has grown since it was sent, and then the next new events, within both limits."""
    newest = rows.value("SELECT max(received) FROM events WHERE received > ?", sent.received)
    grown = "FROM events WHERE id <= ? AND received > ? ORDER BY id"
    events = rows.load(Event, grown, *sent) if newest else []
    last, sizes = sent.id, f"SELECT id, {_SIZE} FROM events WHERE id > ? AND id < ? ORDER BY id"
    if first := first_after(rows, sent.id):
        for id, length in rows.tuples(sizes, sent.id, first + count):
            last, size = id, size - length
            if size <= 0:
                break
        new = "FROM events WHERE id > ? AND id <= ? ORDER BY id"
        events += rows.load(Event, new, sent.id, last)
    return events, Position(last, newest or sent.received)


def forwarded_through(rows: Rows) -> int:
    return int(mark(rows, FORWARDED) or 0)


def unsent_count(rows: Rows) -> int:
    return int(rows.value("SELECT count(*) FROM events WHERE id > ?", forwarded_through(rows)))


def event_totals(rows: Rows) -> list[tuple[str | None, str, int, int]]:
    """Each tag and service with its events and failures, in the order of their first sighting."""
    return rows.tuples(
        "SELECT tag, service, sum(events)::BIGINT, sum(failures)::BIGINT FROM hourly "
        "GROUP BY tag, service ORDER BY min(first_seen), tag, service"
    )


def open_alert_totals(rows: Rows) -> dict[tuple[str, str], int]:
    sql = "SELECT severity, state, count(*) FROM alerts WHERE state <> 'resolved' GROUP BY ALL"
    return {(severity, state): count for severity, state, count in rows.tuples(sql)}
