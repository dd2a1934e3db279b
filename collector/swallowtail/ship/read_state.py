"""How far a shipper has read, in the form that its spool keeps and in the one that it sends."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from swallowtail.model.reading import Cursor, Ledger, SourceState
from swallowtail.otlp.progress import CURSOR_KEY, Checkpoint, PositionValue
from swallowtail.ship.spool import Changes, Spool
from swallowtail.sources.reader import SavedPositions

# The collector keeps each position under a key: one of these prefixes and an id, or the last alone.
LEDGER_KEY = "ledger "
_SOURCE_KEY = "source "
FORGOTTEN_KEY = "mark forgotten"


class CountedCursor(Struct):
    """A cursor, and how many events its stream has had up to there."""

    cursor: Cursor
    events: int

    def at_start(self) -> "CountedCursor":
        """Return the start of the same bytes, as a cursor that knows how many are to be read."""
        cursor = self.cursor
        return CountedCursor(replace(cursor.rewound(), unread=cursor.offset + cursor.unread), 0)

    def as_position(self, host: str) -> PositionValue:
        open_uids = [uid_of(host, each.id) for each in self.cursor.open_events]
        return PositionValue(msgspec.json.encode(self).decode(), open_uids)


class LastAcknowledged(Struct):
    """The last of a stream's events that the collector has acknowledged."""

    number: int = 0
    time: datetime | None = None
    line: int = 0  # 0 if it is not known


@dataclass
class ReadState:
    """All the positions of one shipper."""

    cursors: dict[str, Cursor] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # of the events read, by stream
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    sources: dict[str, SourceState] = field(default_factory=dict)
    forgotten: int = 0  # events of cursors that are gone and forgotten

    @classmethod
    def load(cls, spool: Spool) -> "ReadState":
        with spool.lock:
            return cls(
                cursors=spool.load("cursor", Cursor),
                counts=spool.load("count", int),
                ledgers=spool.load("ledger", Ledger),
                sources=spool.load("source", SourceState),
                forgotten=spool.get("mark", "forgotten", int) or 0,
            )

    @classmethod
    def from_collector(cls, values: dict[str, str]) -> "ReadState":
        """Decode the positions that the collector has kept, by key."""
        state = cls(forgotten=msgspec.json.decode(values.get(FORGOTTEN_KEY, "0"), type=int))
        for key, value in values.items():
            id = key.partition(" ")[2]
            if key.startswith(CURSOR_KEY):
                state.put(msgspec.json.decode(value, type=CountedCursor))
            elif key.startswith(LEDGER_KEY):
                state.ledgers[id] = msgspec.json.decode(value, type=Ledger)
            elif key.startswith(_SOURCE_KEY):
                state.sources[id] = msgspec.json.decode(value, type=SourceState)
        return state

    def counted(self, cursor_id: str) -> CountedCursor | None:
        cursor = self.cursors.get(cursor_id)
        if cursor is None:
            return None
        return CountedCursor(cursor, self.counts.get(stream_of(cursor), 0))

    def put(self, counted: CountedCursor) -> None:
        stream = stream_of(counted.cursor)
        self.cursors[counted.cursor.id] = counted.cursor
        self.counts[stream] = max(counted.events, self.counts.get(stream, 0))

    def forget(self, cursor_id: str) -> None:
        """Drop a cursor, and a file's count with it."""
        cursor = self.cursors.pop(cursor_id, None)
        if cursor and is_file(cursor):
            self.forgotten += self.counts.pop(cursor_id, 0)

    def as_acknowledged(self) -> dict[str, LastAcknowledged]:
        """Return the last event of each stream, for positions that came from the collector."""
        acknowledged = {}
        for stream, count in self.counts.items():
            acknowledged[stream] = LastAcknowledged(count)
            if stream in self.ledgers:  # only a journal has a ledger under its stream's name
                acknowledged[stream].time = self.ledgers[stream].last_write
        return acknowledged

    def as_saved_positions(self) -> SavedPositions:
        return SavedPositions(
            cursors=list(self.cursors.values()),
            ledgers=list(self.ledgers.values()),
            sources=list(self.sources.values()),
        )

    def as_changes(self) -> Changes:
        """Return the changes that put all of this into a spool."""
        return {
            "cursor": dict(self.cursors),
            "count": dict(self.counts),
            "ledger": dict(self.ledgers),
            "source": dict(self.sources),
            "mark": {"forgotten": self.forgotten},
        }

    def all_keys(self) -> list[str]:
        return [*keys_of(self.cursors, self.ledgers, self.sources), FORGOTTEN_KEY]

    def checkpoint(self, keys: Iterable[str], host: str) -> Checkpoint:
        """Return these positions for the collector. One that is forgotten gets None."""
        return {key: self._position(key, host) for key in keys}

    def _position(self, key: str, host: str) -> PositionValue | None:
        id = key.partition(" ")[2]
        if key.startswith(CURSOR_KEY):
            counted = self.counted(id)
            return counted.as_position(host) if counted else None
        value: object = self.forgotten
        if key.startswith(LEDGER_KEY):
            if id not in self.ledgers:
                return None
            value = self.ledgers[id]
        elif key.startswith(_SOURCE_KEY):
            value = self.sources[id]
        return PositionValue(msgspec.json.encode(value).decode())


def uid_of(host: str, event_id: int) -> str:
    """Return the `log.record.uid` under which an event is sent."""
    return f"{host}-{event_id:016x}"


def is_file(cursor: Cursor) -> bool:
    """Return whether a cursor is in a file, and not in a journal."""
    return cursor.bookmark is None


def stream_of(cursor: Cursor) -> str:
    """Return the stream that a cursor's events are numbered in. A journal's cursors share one."""
    return cursor.id if is_file(cursor) else cursor.family


def keys_of(cursors: Iterable[str], ledgers: Iterable[str], sources: Iterable[str]) -> list[str]:
    """Return the keys under which the collector keeps the positions with these ids."""
    by_prefix = {CURSOR_KEY: cursors, LEDGER_KEY: ledgers, _SOURCE_KEY: sources}
    return [prefix + id for prefix, ids in by_prefix.items() for id in ids]
