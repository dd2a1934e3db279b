"""The queue between the OTLP route and the collector's loop. A request ends with its commit."""

import threading
from concurrent.futures import Future
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from swallowtail.classify.remasking import Remasker
from swallowtail.errors import SwallowtailError
from swallowtail.health.findings import LOSS_LASTS
from swallowtail.model.batch import Batch, Receipt
from swallowtail.otlp import progress, twins
from swallowtail.otlp.admission import MAX_FEEDS, OVERFLOW, Admission
from swallowtail.otlp.requests import Arrival, Export
from swallowtail.otlp.roster import Roster
from swallowtail.otlp.whole import Parcel
from swallowtail.runtime.collector import Collector
from swallowtail.store import shipping
from swallowtail.store.receipts import Receipts

RECEIPTS_LAST = timedelta(days=7)
_SENDERS_LAST = timedelta(days=7)  # once there are too many
QUEUE_BYTES = 16 << 20  # for small requests, and as much again for large ones
_BATCH_BYTES = 4 << 20  # keeps a step short, whatever is waiting
_EXPIRE_EVERY = timedelta(hours=1)
_CATCH_UP_PATIENCE = timedelta(seconds=30)  # for a shipper that dies in the middle of one


@dataclass(eq=False)
class _Ticket:
    export: Export
    done: Future[None] = field(default_factory=Future)
    taken: int = 0  # arrivals that are in a batch
    claimed: bool = False


class OtlpIntake:
    def __init__(self, collector: Collector) -> None:
        self.duplicates = 0  # since the start
        self._collector = collector
        self._receipts = Receipts(collector.store)
        self._lock = threading.Lock()
        self._tickets: list[_Ticket] = []
        self._closed = False
        self._catching_up: dict[str, datetime] = {}
        # Not at the start, so that after a long stop the senders' retries come first.
        self._expired_at = collector.clock()
        with collector.store.reader(deadline=None) as rows:
            self._roster = Roster(shipping.processes(rows))
        for host in self._roster.by_host:
            self._note_clash(host)

    @property
    def queued(self) -> int:
        with self._lock:
            return sum(len(each.export.arrivals) - each.taken for each in self._tickets)

    @property
    def has_more(self) -> bool:
        return bool(self._tickets)

    @property
    def is_catching_up(self) -> bool:
        return bool(self._catching_up)

    @property
    def obstacle(self) -> str | None:
        """Why nothing can be accepted for now."""
        if self._closed:
            return "The collector is stopping."
        return "The collector cannot store events for now." if self._collector.alarm.cause else None

    def submit(self, export: Export) -> Future[None]:
        """The future ends once all of it is durable."""
        ticket = _Ticket(export)
        with self._lock:
            alike = (t.export for t in self._tickets if t.export.is_large == export.is_large)
            if sum(each.size for each in alike) >= QUEUE_BYTES:
                raise SwallowtailError("The collector's queue is full.")
            self._tickets.append(ticket)
        self._collector.wake()
        return ticket.done

    def withdraw(self, done: Future[None]) -> bool:
        """Take a request back, unless some of it is being stored."""
        with self._lock:
            before = len(self._tickets)
            self._tickets = [t for t in self._tickets if t.done is not done or t.claimed]
            return len(self._tickets) < before

    def standing(self, host: str, spool: str) -> progress.Standing:
        """Return how far a shipper's events are stored. Any thread may ask."""
        with self._collector.store.reader() as rows:
            return progress.standing(*shipping.related(rows, host, spool), host, spool)

    def close(self) -> None:
        self._closed = True

    def fill(self, batch: Batch, now: datetime) -> None:
        """Whatever can fail comes before the first change, so that a retry starts clean."""
        self._expire(now)
        if not (shares := self._claim()):
            return
        collector = self._collector
        receipts = [each.receipt for _, share in shares for each in share if each.receipt]
        known, state = self._receipts.latest(receipts), collector.store.state()
        recognised = self._recognise(shares, known, now)
        known |= recognised
        batch.receipts += recognised.values()
        admission = Admission(
            collector.classifier, collector.ids, state, self._roster, known, batch, now
        )
        for ticket, share in shares:
            ticket.taken += len(share)
            is_last = ticket.taken == len(ticket.export.arrivals)
            admission.add(ticket.export, share, is_last=is_last)
            self._note_catch_up(ticket.export, now)
        admission.finish()
        for host in {each.host for each in batch.shippers.processes.values() if each}:
            self._note_clash(host)
        if OVERFLOW in batch.ledgers:
            summary = (
                f"There are over {MAX_FEEDS:,} sources. The events of further OTLP hosts are "
                f"stored, but those hosts are counted and watched only together, as {OVERFLOW}."
            )
            collector.note_trouble(OVERFLOW, summary)
        self._receipts.note(batch.receipts)
        self.duplicates += admission.duplicates

    def committed(self) -> None:
        with self._lock:
            ended = [t for t in self._tickets if t.claimed and t.taken == len(t.export.arrivals)]
            self._tickets = [each for each in self._tickets if each not in ended]
        for ticket in ended:
            ticket.done.set_result(None)

    def _claim(self) -> list[tuple[_Ticket, list[Arrival]]]:
        """Small requests are taken whole. Large ones have a share of their own, in pieces."""
        shares, small_room, large_room = [], _BATCH_BYTES, _BATCH_BYTES // 2
        with self._lock:
            for ticket in self._tickets:
                export, end = ticket.export, ticket.taken
                if export.is_large and large_room > 0:
                    while end < len(export.arrivals) and large_room > 0:
                        large_room -= export.arrivals[end].size
                        end += 1
                elif not export.is_large and small_room > 0:
                    small_room -= export.size
                    end = len(export.arrivals)
                else:
                    continue
                ticket.claimed = True
                shares.append((ticket, export.arrivals[ticket.taken : end]))
        return shares

    def _recognise(
        self, shares: list[tuple[_Ticket, list[Arrival]]], known: dict[str, Receipt], now: datetime
    ) -> dict[str, Receipt]:
        """Return receipts for shipped events that have none, but are stored all the same."""
        recognised: dict[str, Receipt] = {}
        state = self._collector.store.state()
        for ticket, share in shares:
            export = ticket.export
            if export.shipper is None:
                continue
            process = self._roster.identify(export.shipper, export.progress, state, now)
            new = [each.content for each in share if each.receipt not in known]
            doubtful = [p for p in new if isinstance(p, Parcel) and twins.may_have_twin(process, p)]
            if doubtful:
                mask = Remasker(self._collector.config).event
                with self._collector.store.reader(deadline=None) as rows:
                    recognised |= twins.find(rows, process, doubtful, mask, now)
        return recognised

    def _note_clash(self, host: str) -> None:
        feeds = self._roster.watched(host)
        summary = None
        if len(feeds) > 1:
            summary = (
                f'{len(feeds)} shippers share the host name "{host}", and are watched as '
                f"{', '.join(feeds)}. Give each its own --host. If one is gone for good, run "
                f"`swallowtail ship --retire --host {host}`."
            )
        self._collector.note_trouble(f"clash {host}", summary)

    def _note_catch_up(self, export: Export, now: datetime) -> None:
        for feed, going_on in export.catching_up.items():
            if going_on:
                self._catching_up[feed] = now
            else:
                self._catching_up.pop(feed, None)

    def _expire(self, now: datetime) -> None:
        for feed, heard in list(self._catching_up.items()):
            if abs(now - heard) > _CATCH_UP_PATIENCE:
                del self._catching_up[feed]
        if abs(now - self._expired_at) >= _EXPIRE_EVERY:
            self._expired_at = now
            self._receipts.expire(now - RECEIPTS_LAST)
            self._make_room_for_senders(now)

    def _make_room_for_senders(self, now: datetime) -> None:
        """At the cap, forget the accounts of hosts that have gone, as pods do."""
        with self._collector.store.transaction() as tx:
            state = tx.state
            overflow = state.ledgers.get(OVERFLOW)
            if not (overflow and overflow.last_write and now - overflow.last_write < LOSS_LASTS):
                self._collector.note_trouble(OVERFLOW, None)
            if len(state.sources) < MAX_FEEDS:
                return
            for source in state.sources:
                heard = source.last_write or source.first_seen
                if source.id.startswith("otlp:") and now - heard > _SENDERS_LAST:
                    for table in (state.sources, state.ledgers, state.evidence):
                        table.remove(source.id)
