"""Remembers what a second reading of a file would give otherwise: its name, and the time.

An event without a stamp gets the time at which it was read, and every event names the file that it
was in then. One that is read again for a collector must equal the one that the others have.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from swallowtail.model.events import Event
from swallowtail.otlp.event_codec import Parcel, microseconds
from swallowtail.ship.spool import Spool, Statement

_REMEMBERED = 100_000  # rows, each of which holds from its line until the next row's
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class FirstReadings:
    """Write a row whenever a file's name, or the time of its unstamped events, changes."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[str, datetime]] = {}  # by stream

    def note(self, parcels: Iterable[Parcel], forgotten: Sequence[str]) -> list[Statement]:
        """Return the statements that remember these parcels, and forget those streams."""
        rows = []
        for stream, event in _events_of_files(parcels):
            path, time = self._latest.get(stream, (None, None))
            if event.source != path or (event.unstamped and event.time != time):
                self._latest[stream] = (event.source, event.time)
                rows.append([stream, event.line, event.source, microseconds(event.time)])
        for stream in forgotten:
            self._latest.pop(stream, None)
        oldest = "DELETE FROM readings WHERE rowid <= (SELECT max(rowid) FROM readings) - ?"
        return [
            ("INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?)", rows),
            ("DELETE FROM readings WHERE stream = ?", [[stream] for stream in forgotten]),
            (oldest, [[_REMEMBERED]] if rows else []),
        ]


def restore(spool: Spool, parcels: Iterable[Parcel]) -> None:
    """Give events that were read again the file's name and the time of their first reading."""
    by_stream = defaultdict(list)
    for stream, event in _events_of_files(parcels):
        by_stream[stream].append(event)
    sql = """
        SELECT line, path, time FROM readings WHERE stream = ?1 AND line <= ?3 AND line >=
        (SELECT coalesce(max(line), 0) FROM readings WHERE stream = ?1 AND line <= ?2) ORDER BY line
    """
    for stream, events in by_stream.items():
        lines = [event.line for event in events]
        rows = spool.query(sql, stream, min(lines), max(lines))
        for event in events:
            index = bisect_right(rows, event.line, key=lambda row: row[0])
            if index:
                _, event.source, time = rows[index - 1]
                if event.unstamped:
                    event.time = _EPOCH + timedelta(microseconds=time)


def _events_of_files(parcels: Iterable[Parcel]) -> Iterable[tuple[str, Event]]:
    for parcel in parcels:
        if parcel.place and parcel.event and parcel.event.source.startswith("/"):
            yield parcel.place[0], parcel.event
