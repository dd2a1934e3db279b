"""Keeps from a collector the events that an earlier shipper of this host has given it already.

A new spool goes on from the positions of the collectors that answer. One that is down at the time
may be further on, or may know a file that the others do not, which then has other uids here. The
collector could not tell those events for repeats, so they are not sent to it.
"""

from collections.abc import Mapping
from contextlib import closing

from swallowtail.model.reading import Cursor
from swallowtail.otlp.event_codec import Parcel
from swallowtail.otlp.progress import StoredProgress
from swallowtail.ship.backlog import Backlog
from swallowtail.ship.read_state import ReadState, is_file
from swallowtail.ship.recovery import stored_state
from swallowtail.sources.files.open_files import FileMovedError, OpenFile
from swallowtail.sources.files.rotation import identity


def measure(backlog: Backlog, stored: StoredProgress, *, is_first: bool) -> dict[str, int]:
    """Save and return how many lines of each stream the collector has from earlier shippers.

    After the first time, only the streams that had any are looked at: a store can only lose them.
    """
    before = backlog.load("has", int)
    if not (is_first or before):
        return {}
    earlier = StoredProgress(spools=[each for each in stored.spools if not each.is_own])
    by_log: dict[str, list[Cursor]] = {}
    for cursor in stored_state(earlier).cursors.values():
        if is_file(cursor) and cursor.offset:
            by_log.setdefault(cursor.family, []).append(cursor)

    mine = ReadState.load(backlog.spool).cursors
    lines: dict[str, int] = {}
    for id, cursor in mine.items():
        if cursor.gone_at or not (is_first or id in before):
            continue
        for theirs in by_log.get(cursor.family, ()):
            if theirs.id == id and _holds(cursor.path, theirs):
                # Its last record has the same uid here, and is replaced if it has grown.
                lines[id] = max(theirs.line, lines.get(id, 0))
            elif theirs.id not in mine and not theirs.gone_at and _holds(cursor.path, theirs):
                lines[id] = max(theirs.line + theirs.open_lines, lines.get(id, 0))
    backlog.save({"has": {**dict.fromkeys(before), **lines}})
    return lines


def without_stored(parcels: list[Parcel], lines: Mapping[str, int]) -> list[Parcel]:
    """Return the parcels that lie past the collector's head start."""
    if not lines:
        return parcels
    return [
        each
        for each in parcels
        if not (each.place and each.event and each.event.line <= lines.get(each.place[0], 0))
    ]


def _holds(path: str, cursor: Cursor) -> bool:
    """Return whether a file has the bytes that a cursor has passed."""
    try:
        with closing(OpenFile(path)) as file:
            return identity.holds(file, cursor)
    except (OSError, FileMovedError):  # domain: info - in doubt, the events are sent
        return False
