"""Keeps the ids of events that a spool of the first format held, for when they are read again.

That format numbered events as they came, so a second reading cannot work their ids out. A collector
that is added at the upgrade gets these events both from the spool and from the logs.
"""

import hashlib
from collections.abc import Iterable

from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor
from swallowtail.ship.spool import Spool, Statement


def remembering(spool: Spool, slot: int) -> Statement:
    """Return the statement that saves the ids of a collector's backlog, and of open records."""
    rows = []
    for segment in spool.all_after(slot):
        for parcel in segment.parcels:
            if parcel.event and not parcel.place:
                rows.append([_key_of(parcel.event), int(parcel.uid.rpartition("-")[2], 16)])
    for cursor in spool.load("cursor", Cursor).values():
        rows += [[_key(cursor.id, each.line), each.id] for each in cursor.open_events]
    return "INSERT OR IGNORE INTO old_ids VALUES (?, ?)", rows


class OldIds:
    """Gives the ids back, in one reading."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._has_any = bool(spool.query("SELECT 1 FROM old_ids LIMIT 1"))
        self._given: dict[int, tuple[str, int]] = {}  # to which cursor and line, by id

    def of(self, cursor: Cursor, events: Iterable[Event], ids: list[int]) -> list[int]:
        """Return the ids, with the old one for each event that has one."""
        if not self._has_any:
            return ids
        chosen = []
        taken = set()
        sql = "SELECT id FROM old_ids WHERE key IN (?1, ?2) ORDER BY key != ?1"
        for event, id in zip(events, ids, strict=True):
            place = (cursor.id, event.line)
            found = self._spool.query(sql, _key(*place), _key_of(event))
            # Equal records in two files are two events, so an id goes to one place only.
            free = [old for (old,) in found if self._given.get(old, place) == place]
            old = next((each for each in free if each not in taken), None)
            if old:
                self._given[old] = place
                taken.add(old)
            chosen.append(old or id)
        return chosen


def _key_of(event: Event) -> int:
    # A journal's lines are not counted from a fixed start.
    place = event.line if event.source.startswith("/") else event.time.timestamp()
    return _key(place, event.tag, event.message, event.fields)


def _key(*parts: object) -> int:
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
