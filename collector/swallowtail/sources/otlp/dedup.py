"""Puts received records into a batch: each once, and a later revision in its event's place.

A record that has a uid leaves a receipt, which is stored with its event. A record whose receipt
exists already is a duplicate.
"""

from typing import NamedTuple

from swallowtail.classify.origins import origin_text
from swallowtail.model.batch import Receipt
from swallowtail.model.blocks import EventBlock, number_by_line
from swallowtail.model.events import Event
from swallowtail.model.reading import Flaw, Ledger
from swallowtail.model.state import State
from swallowtail.otlp import remote_config
from swallowtail.otlp.app_records import AppRecord
from swallowtail.otlp.event_codec import Parcel
from swallowtail.otlp.heartbeats import ShipperHeartbeat
from swallowtail.sources.otlp.classifying import classify
from swallowtail.sources.otlp.known_shippers import KnownShippers
from swallowtail.sources.otlp.limits import OtlpLimits
from swallowtail.sources.otlp.queue import RequestPart
from swallowtail.sources.otlp.remote_ledgers import RemoteLedgers
from swallowtail.sources.otlp.requests import ExportRequest, ReceivedRecord, RecordSender
from swallowtail.sources.otlp.resends import ResendDetector
from swallowtail.sources.otlp.shipper_tracker import ShipperTracker
from swallowtail.sources.otlp.spans.merging import ExceptionMerger, is_mention
from swallowtail.sources.otlp.spans.places import SpanEnding, TracePlace
from swallowtail.sources.protocol import ReadStep
from swallowtail.sources.tail import count_flaw


class _Unclassified(NamedTuple):
    record: AppRecord
    receipt: str | None
    ledger: Ledger
    request: ExportRequest
    place: TracePlace | None

    @property
    def is_from_span(self) -> bool:
        return self.place is not None and self.place.extent is not None


class Deduplicator:
    """Fill one batch from parts of requests."""

    def __init__(
        self,
        step: ReadStep,
        state: State,
        shippers: KnownShippers,
        stored: dict[str, Receipt],
        limits: OtlpLimits,
        merger: ExceptionMerger,
    ) -> None:
        """`stored` holds the latest stored receipt of each record that is to come and has one."""
        self.duplicates = 0
        self._step = step
        self._batch = step.batch
        self._state = state
        self._shippers = shippers
        self._stored = stored
        self._merger = merger
        self._endings: list[SpanEnding] = []
        self._ledgers = RemoteLedgers(state, step.batch, step.now, limits.feeds)
        self._tracker = ShipperTracker(shippers, self._ledgers, step.batch.shippers, step.now)
        self._resends = ResendDetector(state, step.batch.shippers)
        self._redaction = remote_config.redaction_of(step.classifier.config)
        self._new_receipts: dict[str, Receipt] = {}
        self._events: dict[int, Event] = {}
        # Applications' records are classified together, at the end.
        self._unclassified: list[_Unclassified] = []
        self._unclassified_receipts: set[str] = set()

    def add(self, part: RequestPart) -> None:
        """Take in a request, or a piece of a large one."""
        request = part.request
        if request.shipper is None:
            for record in part.records:
                self._add_record(record, request, record.sender.feed)
        elif any(_is_retirement(record) for record in part.records):
            self._tracker.retire(request.shipper)
        else:
            self._add_shipped(request.shipper, part)

    def finish(self) -> None:
        """Classify the applications' records, and move all that was gathered into the batch."""
        self._classify_app_records()
        of_spans = {each.ledger.id for each in self._unclassified if each.is_from_span}
        of_logs = {each.ledger.id for each in self._unclassified if not each.is_from_span}
        self._batch.sporadic |= of_spans - of_logs
        for ending in self._endings:
            self._merger.end(ending, self._step.classifier.masker.redactor)
        self._merger.finish(self._batch)
        self._batch.events += self._events.values()
        self._batch.receipts += self._new_receipts.values()

    def _add_shipped(self, host: str, part: RequestPart) -> None:
        progress = part.request.progress
        process = self._shippers.identify(host, progress, self._state, self._step.now)
        self._tracker.note_request(process, progress)
        if progress and progress.after > self._shippers.stored_through(process):
            # Its positions would hide what is missing before them, so the shipper must go back.
            part.request.is_ahead = True
            return
        has_events = False
        for record in part.records:
            if isinstance(record.content, ShipperHeartbeat):
                self._tracker.note_heartbeat(process, record.content)
            else:
                self._add_record(record, part.request, process.feed)
                has_events = True
        if part.is_last:
            self._tracker.note_stored(process, progress, has_events=has_events)

    def _add_record(self, record: ReceivedRecord, request: ExportRequest, feed: str) -> None:
        content = record.content
        if isinstance(content, AppRecord):
            self._add_app_record(content, record, request)
        elif isinstance(content, Parcel):
            self._add_parcel(content, record, request, feed)
        elif isinstance(content, SpanEnding):
            self._endings.append(content)
        elif isinstance(content, Flaw):
            ledger = self._ledgers.of_feed(feed)
            ledger.lines += 1
            count_flaw(ledger, content, "otlp", 0)

    def _add_app_record(
        self, content: AppRecord, record: ReceivedRecord, request: ExportRequest
    ) -> None:
        id = record.receipt
        if id:
            if id in self._stored or id in self._unclassified_receipts:
                self.duplicates += 1
                return
            self._unclassified_receipts.add(id)
        ledger = self._ledgers.of_feed(record.sender.feed)
        ledger.lines += 1
        if content.is_repaired:
            count_flaw(ledger, Flaw.NOT_UTF8, content.source, content.line)
        self._unclassified.append(_Unclassified(content, id, ledger, request, record.place))

    def _classify_app_records(self) -> None:
        records = [each.record for each in self._unclassified]
        # In the result, each `line` is a record's index in the list.
        traced = {index for index, each in enumerate(self._unclassified) if each.place}
        classified = classify(self._step.classifier, records, self._step.now, one_by_one=traced)
        number_by_line(classified.events, classified.blocks, self._step.ids)
        for event in classified.events:
            origin = self._unclassified[event.line]
            event.source = origin.record.source
            event.line = origin.record.line
            event.feed = origin.ledger.pattern
            kept = event
            if origin.place and is_mention(event, origin.place):
                kept = self._merger.add(event, origin.place)
            else:
                self._events[event.id] = event
            if kept.id == event.id:
                origin.ledger.events += 1
            self._give_receipt(origin.receipt, kept.id, 0, kept.tag, kept.failure)
        for block in classified.blocks:
            self._keep_block(block)
        for index, flaw in classified.flaws:
            origin = self._unclassified[index]
            count_flaw(origin.ledger, flaw, origin.record.source, origin.record.line)
            if flaw.outcome == "rejected":
                origin.request.reject(flaw.reason)

    def _keep_block(self, block: EventBlock) -> None:
        origins = [self._unclassified[index] for index in block.values("line")]
        for origin in origins:
            origin.ledger.events += 1
        if self._unclassified_receipts:
            columns = map(block.values, ("id", "tag", "failure"))
            for origin, event_id, tag, failure in zip(origins, *columns, strict=True):
                self._give_receipt(origin.receipt, event_id, 0, tag, failure)
        block.set_numbers("line", [origin.record.line for origin in origins])
        block.set_texts("source", [origin.record.source for origin in origins])
        block.set_texts("feed", [origin.ledger.pattern for origin in origins])
        self._batch.blocks.append(block)

    def _add_parcel(
        self, parcel: Parcel, record: ReceivedRecord, request: ExportRequest, feed: str
    ) -> None:
        """Take in one version of an event that a shipper or another collector has classified."""
        id = record.receipt
        assert id is not None
        stored = self._stored.get(id)
        latest = self._new_receipts.get(id) or stored
        if latest and latest.revision >= parcel.revision:
            self.duplicates += 1
            return

        # A later version keeps its event's id, unless that event was withdrawn.
        event_id = latest.event if latest and latest.event else next(self._step.ids)
        replaced = stored if stored and stored.event == event_id else None
        if replaced and id not in self._new_receipts:
            self._batch.superseded.append(event_id)
        self._batch.counted.discard(event_id)
        if parcel.event is None:
            self._events.pop(event_id, None)
            self._give_receipt(id, 0, parcel.revision, tag=None, failure=False)
            return

        is_new = latest is None
        event = self._adopt(parcel.event, record.sender, feed, is_new=is_new)
        event.id = event_id
        self._events[event_id] = event
        self._give_receipt(id, event_id, parcel.revision, event.tag, event.failure)
        if replaced and replaced.failed_as == (event.tag or ""):
            self._batch.counted.add(event_id)
        if is_new and self._resends.has_come_back(request.shipper, record.sender.stream, event):
            self._batch.resent.add(event_id)

    def _adopt(self, event: Event, sender: RecordSender, feed: str, *, is_new: bool) -> Event:
        """Return a sender's event, held to this collector's rules and counted under its feed."""
        is_masked = sender.redaction == self._redaction
        event, flaw = self._step.classifier.adopt(event, is_masked=is_masked)
        event.origin = origin_text(event.traceback)  # an older sender gives none
        event.received = self._step.now
        event.feed = feed
        if flaw:  # it goes into the feed's own ledger, which no heartbeat overwrites
            count_flaw(self._ledgers.of_feed(feed), flaw, event.source, event.line)
        if not sender.is_shipper:  # a shipper's ledgers come with its heartbeats
            ledger = self._ledgers.of_feed(feed)
            event.feed = ledger.pattern
            if is_new:
                ledger.lines += 1
                ledger.events += 1
        return event

    def _give_receipt(
        self, id: str | None, event_id: int, revision: int, tag: str | None, failure: bool
    ) -> None:
        if id:
            failed_as = (tag or "") if failure else None
            self._new_receipts[id] = Receipt(id, self._step.now, event_id, revision, failed_as)


def _is_retirement(record: ReceivedRecord) -> bool:
    return isinstance(record.content, ShipperHeartbeat) and record.content.retiring
