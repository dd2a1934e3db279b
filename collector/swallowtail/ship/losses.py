"""Works out what a shipper must announce as lost."""

import os
from collections.abc import Iterator, Mapping
from datetime import datetime

from msgspec import Struct

from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor
from swallowtail.otlp.heartbeats import Loss
from swallowtail.otlp.progress import Kept
from swallowtail.ship.places import Places
from swallowtail.ship.plan import Plan
from swallowtail.sources.birth import born_ns
from swallowtail.sources.shipper import Shipper

_LOST_BY_STORE = "the collector's store lost them, and the shipper's log no longer has them"
_REMOVED = "the file was removed or overwritten"
_WIPED = "the shipper's state was lost, and the file went before it could be read again"


class Debt(Struct, kw_only=True):
    """Events of a file or a journal that the collector has lost, and that are being read again."""

    family: str
    events: int  # still to be found
    offset: int  # in a file, they all lie before this
    lines: int  # and within so many lines
    unread: int  # bytes after `offset` that had been seen and not yet read
    until: datetime | None  # in the journal, none is later than this
    since: datetime | None  # they had arrived after this


class Losses:
    def __init__(self, plan: Plan, debts: dict[str, Debt]) -> None:
        self.plan = plan
        self.debts = debts  # by counter
        self._changed: set[str] = set()
        self._inherited: dict[str, Kept] = {}  # by family, until its files have been looked for
        self._was_latest: set[str] = set()  # inherited cursors after which more may have come
        self._begun_afresh: set[str] = set()  # families whose old folder went with its container

    def inherit(self, places: Places, owners: Mapping[str, Kept]) -> None:
        """Note whose the cursors were, since a newcomer may be on another machine."""
        present = [places.cursors[id] for id in owners if not places.cursors[id].gone_at]
        by_age = sorted(present, key=lambda cursor: (cursor.path == cursor.family, cursor.mtime_ns))
        for family, latest in {cursor.family: cursor for cursor in by_age}.items():
            owner = self._inherited[family] = owners[latest.id]
            if not owner.has_stopped:
                self._was_latest.add(latest.id)
            elif _folder_born_ns(family) > latest.mtime_ns:
                self._begun_afresh.add(family)

    def owe(self, counter: str, debt: Debt | None) -> None:
        self._changed.add(counter)
        self.debts.pop(counter, None)
        if debt:
            self.debts[counter] = debt

    def repay(self, counter: str, event: Event) -> bool:
        """Note that an event was read. Returns whether it had been read before the shortfall."""
        debt = self.debts.get(counter)
        if debt is None:
            return False
        is_later = event.time > debt.until if debt.until else event.line > debt.lines
        if is_later:
            return False
        debt.events = max(debt.events - 1, 0)
        self._changed.add(counter)
        return True

    def after(self, batch: Batch, places: Places, shipper: Shipper) -> list[Loss]:
        """Return the losses that a step has shown, and those that it has made good."""
        losses = {id: Loss(id, "", None, "", closed=True) for id in batch.closed_gaps}
        for gap in batch.gaps:
            # Most of a debtor's unread bytes were read once, and are measured in events.
            if gap.id in self.debts:
                continue
            # A container that was stopped with everything sent is expected to take its logs along.
            if gap.bytes is None and gap.family in self._begun_afresh:
                continue
            losses[gap.id] = Loss(gap.id, gap.family, gap.bytes, gap.reason, events=gap.events)
        for id in self._was_latest.intersection(batch.cursors):
            if batch.cursors[id].gone_at:  # the lost spool may have held its last lines
                losses.setdefault(id, Loss(id, batch.cursors[id].family, None, _WIPED))
        for loss in losses.values():
            if owner := self._inherited.get(loss.path):
                loss.presumes_dead = owner.spool
        if not shipper.has_more:
            self._inherited, self._was_latest, self._begun_afresh = {}, set(), set()
        return [*losses.values(), *self._settle(places, shipper)]

    def changes(self, losses: list[Loss]) -> dict[str, dict[str, object]]:
        """Return these losses, and the debts that have changed, as changes to the spool."""
        changed, self._changed = self._changed, set()
        return {
            "loss": {loss.id: loss for loss in losses},
            "debt": {counter: self.debts.get(counter) for counter in changed},
        }

    def _settle(self, places: Places, shipper: Shipper) -> Iterator[Loss]:
        """End each debt that is paid, or that cannot be."""
        is_at_rest = not (shipper.has_more or shipper.is_catching_up)
        for counter, debt in list(self.debts.items()):
            cursor = places.cursors.get(counter)
            file = cursor if cursor and cursor.bookmark is None else None
            # Fewer events in the same bytes mean only that the registry has changed.
            is_paid = file.offset >= debt.offset if file else not debt.events
            if is_paid:
                self.owe(counter, None)
            elif self._is_hopeless(file, debt, places, is_at_rest=is_at_rest):
                self.owe(counter, None)
                found = places.counts.get(counter, 0)
                places.counts[counter] = found + debt.events
                if debt.events:
                    yield shortfall(f"{counter}-{found}", debt.family, debt.events, debt.since)
                if file and file.gone_at and debt.unread:
                    yield Loss(file.id, debt.family, debt.unread, _REMOVED)

    def _is_hopeless(
        self, file: Cursor | None, debt: Debt, places: Places, *, is_at_rest: bool
    ) -> bool:
        if file and file.gone_at:
            return True
        ledger = places.ledgers.get(debt.family)
        return is_at_rest and not (ledger and ledger.error)  # what is unreadable may become so


def shortfall(id: str, path: str, events: int, since: datetime | None) -> Loss:
    """Make the loss of events that were acknowledged, and cannot be sent again."""
    return Loss(
        f"{id}-{events}", path, None, _LOST_BY_STORE, events=events, since=since, is_shortfall=True
    )


def _folder_born_ns(path: str) -> int:
    """Return when a file's folder was made, or 0 if that cannot be known."""
    try:
        folder = os.open(os.path.dirname(path), os.O_RDONLY)
    except OSError:  # domain: info - a log that has gone is then a gap
        return 0
    try:
        return born_ns(folder)
    finally:
        os.close(folder)
