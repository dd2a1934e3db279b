"""Hold what one step read, on its way to the store."""

import pickle
from datetime import datetime
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct, field

from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor, Gap, Ledger, SourceState
from swallowtail.model.shipping import ShipperChanges

if TYPE_CHECKING:  # Arrow is slow to import
    from swallowtail.model.blocks import EventBlock


class Receipt(Struct, gc=False):
    """Proof that a record sent over the network is stored, so that a retry adds nothing."""

    id: str  # a UUID made from the record's own id
    received: datetime
    event: int
    revision: int  # a later one replaces the event
    failed_as: str | None  # its tag, or "" for none, if the rules counted it as a failure
    mention: str | None = None  # under a trace's id: what one of its records said of an exception


class Growth(Struct, gc=False):
    """What gives an exception the issue that it will have once all of its trace has come."""

    head: str  # it goes to the issue that others with this head have grown into
    earlier_heads: list[str]  # those that it would have had, had its trace come in parts


class Batch(Struct):
    """Everything that one step read. It is stored whole or not at all."""

    events: list[Event] = field(default_factory=list)
    blocks: list["EventBlock"] = field(default_factory=list)  # more events, by column
    # Stored events whose record has grown since. A new version with the same id is in `events`.
    superseded: list[int] = field(default_factory=list)
    # Of those, the ones whose failure the rules have counted already.
    counted: set[int] = field(default_factory=set)
    growing: dict[int, Growth] = field(default_factory=dict)  # events that a trace may add to
    resent: set[int] = field(default_factory=set)  # sent again, to a store that lost them
    alive: set[tuple[str, datetime]] = field(default_factory=set)  # feeds that wrote, and when
    # Ledgers that only exceptions on spans have written to. That those stop is no silence.
    sporadic: set[str] = field(default_factory=set)
    receipts: list[Receipt] = field(default_factory=list)
    cursors: dict[str, Cursor] = field(default_factory=dict)
    forgotten_cursors: list[str] = field(default_factory=list)
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    forgotten_ledgers: list[str] = field(default_factory=list)  # of removed containers
    sources: dict[str, SourceState] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    closed_gaps: list[str] = field(default_factory=list)
    shippers: ShipperChanges = field(default_factory=ShipperChanges)

    @property
    def size(self) -> int:
        """Return the number of events, with those in blocks."""
        return len(self.events) + sum(map(len, self.blocks))

    @property
    def holds_catch_up(self) -> bool:
        """Return whether any event is from a backlog."""
        if any(event.catch_up for event in self.events):
            return True
        return any(block.numbers("catch_up").any() for block in self.blocks)

    def event_ids(self) -> list[int]:
        """Return the ids of the events, with those in blocks."""
        ids = [event.id for event in self.events]
        for block in self.blocks:
            ids += block.numbers("id").tolist()
        return ids

    def open_event_ids(self) -> set[int]:
        """Return the ids of the events whose record may still grow, here or where it comes from."""
        ids = {each.id for cursor in self.cursors.values() for each in cursor.open_events}
        ids.update(self.growing)
        positions = filter(None, self.shippers.positions.values())
        open_receipts = {id for position in positions for id in position.open_receipts}
        if open_receipts:
            ids.update(each.event for each in self.receipts if each.id in open_receipts)
        return ids

    def detach(self) -> None:
        """Copy the positions, so that reading can go on without changing this batch."""
        # Pickling makes a deep copy many times as quickly as `copy.deepcopy` does.
        positions = pickle.dumps((self.cursors, self.ledgers, self.sources))
        self.cursors, self.ledgers, self.sources = pickle.loads(positions)

    def __bool__(self) -> bool:
        """Return whether it holds anything to store."""
        return any(msgspec.structs.astuple(self))
