"""Puts what arrived into a batch: each record once, and a later revision in its event's place."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from swallowtail.classify.classifier import Classifier, Reading
from swallowtail.model.batch import Batch, Receipt
from swallowtail.model.blocks import Block, number_by_line
from swallowtail.model.events import Event
from swallowtail.model.reading import Flaw, Ledger
from swallowtail.model.shipping import ShipperProcess
from swallowtail.model.state import State
from swallowtail.otlp import briefing
from swallowtail.otlp.accounts import Accounts
from swallowtail.otlp.classifying import classify
from swallowtail.otlp.heartbeats import Heartbeat
from swallowtail.otlp.plain import Plain
from swallowtail.otlp.requests import Arrival, Export, Sender
from swallowtail.otlp.roster import Attendance, Roster
from swallowtail.otlp.whole import Parcel
from swallowtail.sources.tail import count_flaw

MAX_FEEDS = 10_000
OVERFLOW = "otlp:(others)"
_NOTE_EVERY = timedelta(minutes=1)


class Admission:
    """For one batch. `receipts` are the latest stored ones of the records that are to come."""

    def __init__(
        self,
        classifier: Classifier,
        ids: Iterator[int],
        state: State,
        roster: Roster,
        receipts: dict[str, Receipt],
        batch: Batch,
        now: datetime,
    ) -> None:
        self._classifier, self._ids, self._state = classifier, ids, state
        self._stored, self._batch, self._now = receipts, batch, now
        self._roster = roster
        self._accounts = Accounts(state, batch, now)
        self._attendance = Attendance(roster, self._accounts, batch, now)
        self._redaction = briefing.redaction_of(classifier.config)
        self._receipts: dict[str, Receipt] = {}
        self._events: dict[int, Event] = {}
        self._ledgers: dict[str, Ledger] = {}  # by the sender's feed
        self._plain: list[Plain] = []  # they are classified together, at the end
        self._about: list[tuple[Ledger, str | None, Export]] = []  # for each of those
        self._claimed: set[str | None] = set()  # their receipts
        self.duplicates = 0

    def add(self, export: Export, arrivals: Sequence[Arrival], *, is_last: bool) -> None:
        """Take a request, or a piece of a large one."""
        if export.shipper is None:
            for arrival in arrivals:
                self._add_record(arrival, export, arrival.sender.feed)
        elif any(
            isinstance(each.content, Heartbeat) and each.content.retiring for each in arrivals
        ):
            self._attendance.retire(export.shipper)
        else:
            process = self._roster.identify(export.shipper, export.progress, self._state, self._now)
            self._attendance.hear(process, export.progress)
            self._add_shipped(process, export, arrivals, is_last=is_last)

    def _add_shipped(
        self, process: ShipperProcess, export: Export, arrivals: Sequence[Arrival], *, is_last: bool
    ) -> None:
        progress = export.progress
        if progress and progress.after > self._roster.stored_through(process):
            # Its positions would hide what is missing before them, so the shipper must go back.
            export.is_ahead = True
            return
        has_events = False
        for arrival in arrivals:
            if isinstance(arrival.content, Heartbeat):
                self._add_heartbeat(arrival.content, process)
            else:
                self._add_record(arrival, export, process.feed)
                has_events = True
        if is_last:
            self._attendance.conclude(process, progress, brought=has_events)

    def _add_heartbeat(self, beat: Heartbeat, process: ShipperProcess) -> None:
        if process.holds_feed:
            process.expect_every = beat.expect_every
            self._accounts.record(beat, process.feed)
        for loss in beat.losses:
            self._attendance.record_loss(loss, process)

    def _add_record(self, arrival: Arrival, export: Export, feed: str) -> None:
        content, id = arrival.content, arrival.receipt
        known = (self._receipts.get(id) or self._stored.get(id)) if id else None
        if isinstance(content, Plain):
            if id and (known or id in self._claimed):
                self.duplicates += 1
                return
            self._claimed.add(id)
            ledger = self._ledger(arrival.sender.feed)
            ledger.lines += 1
            if content.is_repaired:
                count_flaw(ledger, Flaw.NOT_UTF8, content.source, content.line)
            self._plain.append(content)
            self._about.append((ledger, id, export))
        elif isinstance(content, Flaw):
            ledger = self._ledger(feed)
            ledger.lines += 1
            count_flaw(ledger, content, "otlp", 0)
        elif isinstance(content, Parcel):
            if known and known.revision >= content.revision:
                self.duplicates += 1
            else:
                assert id is not None
                self._take(content, id, known, arrival.sender._replace(feed=feed))

    def finish(self) -> None:
        self._keep_plain(classify(self._classifier, self._plain, self._now))
        self._batch.events += self._events.values()
        self._batch.receipts += self._receipts.values()

    def _keep_plain(self, reading: Reading) -> None:
        number_by_line(reading.events, reading.blocks, self._ids)  # in the order of arrival
        for event in reading.events:
            plain, (ledger, receipt, _) = self._plain[event.line], self._about[event.line]
            event.source, event.line, event.feed = plain.source, plain.line, ledger.pattern
            ledger.events += 1
            self._events[event.id] = event
            self._give_receipt(receipt, event.id, 0, event.tag, event.failure)
        for block in reading.blocks:
            self._keep_block(block)
        for place, flaw in reading.flaws:
            plain, (ledger, _, export) = self._plain[place], self._about[place]
            count_flaw(ledger, flaw, plain.source, plain.line)
            if flaw.outcome == "rejected":
                export.reject(flaw.reason)

    def _keep_block(self, block: Block) -> None:
        places = block.values("line")
        about = [self._about[place] for place in places]
        for ledger, _, _ in about:
            ledger.events += 1
        if any(receipts := [receipt for _, receipt, _ in about]):
            ids, tags, failures = map(block.values, ("id", "tag", "failure"))
            for receipt, id, tag, failure in zip(receipts, ids, tags, failures, strict=True):
                self._give_receipt(receipt, id, 0, tag, failure)
        block.set_numbers("line", [self._plain[place].line for place in places])
        block.set_texts("source", [self._plain[place].source for place in places])
        block.set_texts("feed", [ledger.pattern for ledger, _, _ in about])
        self._batch.blocks.append(block)

    def _give_receipt(
        self, id: str | None, number: int, revision: int, tag: str | None, failure: bool
    ) -> None:
        if id:
            failed_as = (tag or "") if failure else None
            self._receipts[id] = Receipt(id, self._now, number, revision, failed_as)

    def _take(self, parcel: Parcel, id: str, known: Receipt | None, sender: Sender) -> None:
        number = known.event if known and known.event else next(self._ids)
        stored = self._stored.get(id)
        if stored and stored.event == number and id not in self._receipts:
            self._batch.superseded.append(number)
        self._batch.counted.discard(number)
        if (event := parcel.event) is None:
            self._events.pop(number, None)
            self._receipts[id] = Receipt(id, self._now, 0, parcel.revision, None)
            return
        event = self._make_ours(event, sender, is_new=known is None)
        if stored and stored.event == number and stored.failed_as == (event.tag or ""):
            self._batch.counted.add(number)
        if parcel.is_resent and known is None:
            self._batch.resent.add(number)
        event.id, self._events[number] = number, event
        self._give_receipt(id, number, parcel.revision, event.tag, event.failure)

    def _make_ours(self, event: Event, sender: Sender, *, is_new: bool) -> Event:
        event, flaw = self._classifier.adopt(event, is_masked=sender.redaction == self._redaction)
        event.received, event.feed = self._now, sender.feed
        if flaw:  # in the feed's own ledger, which no heartbeat overwrites
            count_flaw(self._ledger(sender.feed), flaw, event.source, event.line)
        if not sender.is_shipper:  # a shipper's ledgers come with its heartbeats
            ledger = self._ledger(sender.feed)
            event.feed = ledger.pattern
            if is_new:
                ledger.lines += 1
                ledger.events += 1
        return event

    def _ledger(self, feed: str) -> Ledger:
        if feed not in self._ledgers:
            self._ledgers[feed] = self._open_ledger(feed)
        return self._ledgers[feed]

    def _open_ledger(self, feed: str) -> Ledger:
        """The batch's own copy, because the stored one may change only in a transaction."""
        state, batch, now = self._state, self._batch, self._now
        is_new = feed not in batch.ledgers and state.ledgers.get(feed) is None
        if is_new and len(state.sources) + len(batch.sources) >= MAX_FEEDS:
            feed = OVERFLOW
        if feed not in batch.ledgers:
            known = state.ledgers.get(feed) or Ledger(id=feed, pattern=feed)
            batch.ledgers[feed] = replace(
                known, flaws=dict(known.flaws), last_write=now, is_dropped=False
            )
            noted = source.last_write if (source := state.sources.get(feed)) else None
            if noted is None or noted.hour != now.hour or abs(now - noted) >= _NOTE_EVERY:
                self._accounts.note_alive(feed)
        return batch.ledgers[feed]
