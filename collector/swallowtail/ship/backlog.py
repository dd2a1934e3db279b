"""What one collector has yet to get from the spool, and what is remembered about that collector.

Its own sections of the spool's state are:

- `acknowledged`: the last event of each stream that the spool no longer keeps for it.
- `loss`, `told`: losses that are to be announced to it, and those that have been.
- `briefing`: its settings. `has`: see `ship.head_start`.
- `mark`: its requests' numbers, whether it was ever reached, the forgotten events, any `Lag`.
"""

import secrets
from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from swallowtail.common.logs import log
from swallowtail.otlp.progress import CURSOR_KEY
from swallowtail.ship import old_ids
from swallowtail.ship.read_state import FORGOTTEN_KEY, LastAcknowledged
from swallowtail.ship.recovery import Acknowledged
from swallowtail.ship.spool import Changes, Spool, SpoolSegment, Statement, own_section

T = TypeVar("T")
# - lost: its store has gone back in time, or its address has changed and may be another's.
# - overflow: the spool was full, and dropped what only this collector lacked.
# - added: it was named for the first time. inherited: the spool is new, and there are several.
Cause = Literal["lost", "overflow", "added", "inherited"]


class Lag(Struct):
    """A reason to think that a collector lacks events which the spool no longer has."""

    cause: Cause
    id: str  # a later lag may come while this one is being made good
    is_first_contact: bool = False  # its positions have never been compared with this spool's
    is_newcomer: bool = False  # it had nothing of this host, so what is gone was never its own

    @classmethod
    def because(cls, cause: Cause, earlier: "Lag | None" = None) -> "Lag":
        is_first = cause in ("added", "inherited") or bool(earlier and earlier.is_first_contact)
        return cls(cause, secrets.token_hex(8), is_first_contact=is_first)


class Backlog:
    """One collector's part of the spool."""

    def __init__(self, spool: Spool, slot: int) -> None:
        self.spool = spool
        self._slot = slot

    @property
    def size(self) -> int:
        """Return how many of the spool's bytes the collector lacks."""
        return self.spool.waiting[self._slot]

    @property
    def lag(self) -> Lag | None:
        return self.get("mark", "lag", Lag)

    def load(self, section: str, shape: type[T]) -> dict[str, T]:
        return self.spool.load(own_section(section, self._slot), shape)

    def get(self, section: str, id: str, shape: type[T]) -> T | None:
        return self.spool.get(own_section(section, self._slot), id, shape)

    def as_own(self, changes: Changes) -> Changes:
        """Return changes to this collector's sections as changes to the spool."""
        return {own_section(section, self._slot): each for section, each in changes.items()}

    def save(self, changes: Changes) -> None:
        self.spool.save(self.as_own(changes))

    def remove_unchanged(
        self, section: str, values: Mapping[str, object], changes: Changes
    ) -> None:
        """Remove those values that have not changed since they were loaded, and apply changes."""
        self.spool.remove_unchanged(own_section(section, self._slot), values, self.as_own(changes))

    def oldest(self, most_events: int) -> tuple[SpoolSegment | None, Lag | None]:
        """Return the next request's worth, and why something before it may be missing."""
        with self.spool.lock:
            return self.spool.oldest(self._slot, most_events), self.lag

    def count_events(self) -> int:
        """Return how many events in the spool the collector lacks."""
        segments = self.spool.all_after(self._slot)
        return len({parcel.uid for segment in segments for parcel in segment.parcels})

    def acknowledged(self) -> Acknowledged:
        with self.spool.lock:
            forgotten = self.get("mark", "forgotten", int) or 0
            return Acknowledged(self.load("acknowledged", LastAcknowledged), forgotten)

    def acknowledge(self, segment: SpoolSegment, changes: Changes) -> None:
        """Move past a segment of the spool, and apply changes."""
        with self.spool.lock:
            if not self.spool.has_passed(self._slot, segment.id):  # an overflow may have come first
                changes = self._with_events(segment, self._with_forgotten(segment, changes))
            self.spool.advance(self._slot, segment.id, self.as_own(changes))

    def acknowledge_reread(self, segment: SpoolSegment, changes: Changes) -> None:
        """Note a segment that was not from the spool, and apply changes."""
        with self.spool.lock:
            self.save(self._with_forgotten(segment, changes))

    def skip(self, most_events: int) -> None:
        """Give up the oldest request's worth. It is read again when the collector returns."""
        with self.spool.lock:
            segment, lag = self.oldest(most_events)
            if segment:
                self.acknowledge(segment, {"mark": {"lag": Lag.because("overflow", lag)}})

    def note_lost(self) -> None:
        """Note that the collector lacks a request which it had acknowledged."""
        with self.spool.lock:
            self.save({"mark": {"lag": Lag.because("lost", self.lag)}})

    def note_newcomer(self, lag: Lag) -> Lag:
        """Remember that the collector had nothing of this host, and return the lag with that."""
        noted = replace(lag, is_newcomer=True)
        self._replace_lag(lag, noted)
        return noted

    def end_lag(self, lag: Lag) -> None:
        self._replace_lag(lag, None)

    def _replace_lag(self, old: Lag, new: Lag | None) -> None:
        with self.spool.lock:
            if self.lag == old:
                self.save({"mark": {"lag": new}})

    def _with_events(self, segment: SpoolSegment, changes: Changes) -> Changes:
        """Add to the changes how far each stream is acknowledged once the segment is."""
        by_stream: dict[str, LastAcknowledged] = {}
        for parcel in segment.parcels:
            if parcel.place and parcel.event:
                stream, number = parcel.place
                if stream not in by_stream:
                    saved = self.get("acknowledged", stream, LastAcknowledged)
                    by_stream[stream] = saved or LastAcknowledged()
                last = by_stream[stream]
                last.number = max(last.number, number)
                last.time = max(last.time or parcel.event.time, parcel.event.time)
                last.line = max(last.line, parcel.event.line)
        return changes | {"acknowledged": {**by_stream, **changes["acknowledged"]}}

    def _with_forgotten(self, segment: SpoolSegment, changes: Changes) -> Changes:
        """Add to the changes that the files which the segment forgets count only in the total."""
        removed = [key for key, position in segment.positions.items() if position is None]
        streams = [key.removeprefix(CURSOR_KEY) for key in removed if key.startswith(CURSOR_KEY)]
        marks = dict(changes.get("mark", {}))
        total = segment.positions.get(FORGOTTEN_KEY)
        if total:
            saved = self.get("mark", "forgotten", int) or 0
            marks["forgotten"] = max(saved, msgspec.json.decode(total.value, type=int))
        dropped = dict.fromkeys(streams)
        return changes | {"mark": marks, "acknowledged": dropped, "has": dropped}


def open_backlogs(spool: Spool, addresses: Sequence[str]) -> list[Backlog]:
    """Return the backlog of each address, having added and removed collectors to match.

    One that is new begins as a copy: of a removed one, whose new address it may be, or else of the
    one that is furthest behind. Its own store then says what it really lacks.
    """
    known = spool.query("SELECT address, slot FROM collectors ORDER BY position, slot")
    slots: dict[str, int] = dict(known)
    added = [address for address in addresses if address not in slots]
    removed = [slot for address, slot in known if address not in addresses]
    has_read = bool(spool.load("joined", bool))
    is_plain_move = len(known) == len(addresses) == 1  # a 409 shows if it is another store
    statements: list[Statement] = []
    changes: Changes = {}
    if "" in slots:  # the spool is new, or has just been migrated
        statements.append(old_ids.remembering(spool, slots[""]))
    first_free = max(slots.values()) + 1
    for index, address in enumerate(added):
        slot = slots[address] = first_free + index
        model = removed[index % len(removed)] if removed else known[0][1]
        statements += _copying(model, slot, address, with_briefing=bool(removed))
        if has_read and not is_plain_move:
            cause: Cause = "added" if len(added) > len(removed) else "lost"
            lag = Lag.because(cause, Backlog(spool, model).lag)
            changes |= Backlog(spool, slot).as_own({"mark": {"lag": lag, "reached": None}})
    for slot in removed[len(added) :]:
        log.warning("collector_removed", unsent_bytes=spool.waiting[slot])
    if added or removed:
        gone = [[slot] for slot in removed]
        statements.append(("DELETE FROM collectors WHERE slot = ?", gone))
        statements.append(("DELETE FROM state WHERE kind LIKE '%@' || ?", gone))
        spool.save(changes, statements=statements)
        spool.measure()
    return [Backlog(spool, slots[address]) for address in addresses]


def _copying(model: int, slot: int, address: str, *, with_briefing: bool) -> list[Statement]:
    """Return the statements that make a collector's position and sections from another's."""
    sections = ["acknowledged", "loss", "told", "mark"]
    if with_briefing:  # so that it can start during an outage
        sections.append("briefing")
    return [
        (
            "INSERT INTO collectors SELECT ?, ?, position FROM collectors WHERE slot = ?",
            [[slot, address, model]],
        ),
        (
            "INSERT INTO state SELECT ?, id, value FROM state WHERE kind = ?",
            [[own_section(each, slot), own_section(each, model)] for each in sections],
        ),
    ]
