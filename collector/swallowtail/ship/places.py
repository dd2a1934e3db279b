"""How far a shipper has read: as its spool keeps that, and as the collector does."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from swallowtail.model.reading import Cursor, Ledger, SourceState
from swallowtail.otlp.progress import Checkpoint, Shared
from swallowtail.ship.spool import Spool
from swallowtail.sources.shipper import Positions

FORGOTTEN = "mark forgotten"


class Place(Struct):
    """A cursor, and the count of its counter."""

    cursor: Cursor
    events: int

    def at_start(self) -> "Place":
        """Return the place at the start of the same bytes, which knows how many are to be read."""
        cursor = self.cursor
        return Place(replace(cursor.rewound(), unread=cursor.offset + cursor.unread), 0)


class Reach(Struct):
    """The last of a counter's events that the collector has acknowledged."""

    number: int
    time: datetime | None


@dataclass
class Places:
    """One shipper's positions. Each is shared under a key: its kind, a space, and its id."""

    cursors: dict[str, Cursor] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # of the events read, by counter
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    sources: dict[str, SourceState] = field(default_factory=dict)
    forgotten: int = 0  # events of cursors that are gone and forgotten

    @classmethod
    def load(cls, spool: Spool) -> "Places":
        return cls(
            spool.load("cursor", Cursor),
            spool.load("count", int),
            spool.load("ledger", Ledger),
            spool.load("source", SourceState),
            spool.load("mark", int).get("forgotten", 0),
        )

    @classmethod
    def from_shared(cls, values: dict[str, str]) -> "Places":
        """Read positions that the collector has kept. Raises `msgspec.DecodeError`."""
        places = cls(forgotten=msgspec.json.decode(values.get(FORGOTTEN, "0"), type=int))
        for key, value in values.items():
            kind, _, id = key.partition(" ")
            if kind == "cursor":
                places.put(msgspec.json.decode(value, type=Place))
            elif kind == "ledger":
                places.ledgers[id] = msgspec.json.decode(value, type=Ledger)
            elif kind == "source":
                places.sources[id] = msgspec.json.decode(value, type=SourceState)
        return places

    def place(self, id: str) -> Place | None:
        cursor = self.cursors.get(id)
        return Place(cursor, self.counts.get(counter_of(cursor), 0)) if cursor else None

    def put(self, place: Place) -> None:
        counter = counter_of(place.cursor)
        self.cursors[place.cursor.id] = place.cursor
        self.counts[counter] = max(place.events, self.counts.get(counter, 0))

    def forget(self, id: str) -> None:
        """Drop a cursor, and a file's count with it."""
        cursor = self.cursors.pop(id, None)
        if cursor and cursor.bookmark is None:
            self.forgotten += self.counts.pop(id, 0)

    def reaches(self) -> Iterator[tuple[str, Reach]]:
        """Yield how far each counter is acknowledged, for positions that the collector gave."""
        for counter, count in self.counts.items():
            journal = self.ledgers.get(counter)
            yield counter, Reach(count, journal.last_write if journal else None)

    def positions(self) -> Positions:
        return Positions(
            [*self.cursors.values()], [*self.ledgers.values()], [*self.sources.values()]
        )

    def changes(self) -> dict[str, dict[str, object]]:
        """Return the changes that put all of this into a spool."""
        return {
            "cursor": dict(self.cursors),
            "count": dict(self.counts),
            "ledger": dict(self.ledgers),
            "source": dict(self.sources),
            "mark": {"forgotten": self.forgotten},
        }

    def all_keys(self) -> list[str]:
        return [*keys_of(self.cursors, self.ledgers, self.sources), FORGOTTEN]

    def share(self, keys: Iterable[str], host: str) -> Checkpoint:
        return {key: self._shared(key, host) for key in keys}

    def _shared(self, key: str, host: str) -> Shared | None:
        kind, _, id = key.partition(" ")
        if kind == "cursor":
            place = self.place(id)
            return shared_place(place, host) if place else None
        value = {"ledger": self.ledgers.get(id), "source": self.sources.get(id)}.get(kind)
        return Shared(msgspec.json.encode(self.forgotten if value is None else value).decode())


def counter_of(cursor: Cursor) -> str:
    """Return what a cursor's events are counted under. A journal's cursors share one counter."""
    return cursor.id if cursor.bookmark is None else cursor.family


def keys_of(cursors: Iterable[str], ledgers: Iterable[str], sources: Iterable[str]) -> list[str]:
    by_kind = {"cursor": cursors, "ledger": ledgers, "source": sources}
    return [f"{kind} {id}" for kind, ids in by_kind.items() for id in ids]


def shared_place(place: Place, host: str) -> Shared:
    open_uids = [uid_of(host, each.id) for each in place.cursor.open_events]
    return Shared(msgspec.json.encode(place).decode(), open_uids)


def uid_of(host: str, event_id: int) -> str:
    return f"{host}-{event_id:016x}"
