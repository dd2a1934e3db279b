"""Puts what arrived into a batch: each record once, and a later revision in its event's place."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from swallowtail.classify.classifier import Classifier, Origin, Reading
from swallowtail.config.sources import Source
from swallowtail.model.events import Batch, Event, Receipt, as_text
from swallowtail.model.reading import Flaw, Ledger
from swallowtail.model.state import State
from swallowtail.otlp import briefing, heartbeats
from swallowtail.otlp.plain import Plain
from swallowtail.otlp.requests import Arrival, Export, Sender
from swallowtail.otlp.whole import Parcel
from swallowtail.sources.tail import count_flaw

MAX_FEEDS = 10_000
_OVERFLOW = "otlp:(others)"
_NOTE_EVERY = timedelta(minutes=1)
_SOURCE = Source(paths=("otlp",), timezone="UTC")


class Admission:
    """For one batch. `receipts` are the latest stored ones of the records that are to come."""

    def __init__(
        self,
        classifier: Classifier,
        ids: Iterator[int],
        state: State,
        receipts: dict[str, Receipt],
        batch: Batch,
        now: datetime,
    ) -> None:
        self._classifier, self._ids, self._state = classifier, ids, state
        self._stored, self._batch, self._now = receipts, batch, now
        self._read = classifier.parser(_SOURCE).reader.read
        self._redaction = briefing.redaction_of(classifier.config)
        self._receipts: dict[str, Receipt] = {}
        self._events: dict[int, Event] = {}
        self._origins: dict[tuple[str, str], tuple[Origin, Ledger]] = {}
        self._reading = Reading()
        self.duplicates = 0

    def add(self, arrival: Arrival, export: Export) -> None:
        content, id = arrival.content, arrival.receipt
        known = (self._receipts.get(id) or self._stored.get(id)) if id else None
        if isinstance(content, Plain):
            if known:
                self.duplicates += 1
            elif event := self._classify(content, arrival.sender, export):
                self._keep(event, next(self._ids), id, 0)
        elif isinstance(content, Parcel):
            if known and known.revision >= content.revision:
                self.duplicates += 1
            else:
                assert id is not None
                self._take(content, id, known, arrival.sender)
        else:
            heartbeats.record(content, arrival.sender.feed, self._state, self._batch, self._now)

    def finish(self) -> None:
        self._batch.events += self._events.values()
        self._batch.receipts += self._receipts.values()

    def _keep(self, event: Event, number: int, receipt: str | None, revision: int) -> None:
        event.id, self._events[number] = number, event
        if receipt:
            failed_as = (event.tag or "") if event.failure else None
            self._receipts[receipt] = Receipt(receipt, self._now, number, revision, failed_as)

    def _classify(self, plain: Plain, sender: Sender, export: Export) -> Event | None:
        origin, ledger = self._origin(sender, plain.source)
        reading = self._reading
        ledger.lines += 1
        try:
            record = self._read(plain.mapping)
            record.level, record.line = plain.level or record.level, plain.line
            record.cut = plain.cut
            self._classifier.keep([record], origin, reading)
        except Exception:  # domain: info - one record must not stop the rest; `status` shows it
            reading.flaws.append((plain.line, Flaw.UNREADABLE))
        if plain.cut:
            reading.flaws.append((plain.line, Flaw.TOO_LONG))
        while reading.flaws:
            line, flaw = reading.flaws.pop()
            count_flaw(ledger, flaw, plain.source, line)
            if flaw.outcome == "rejected":
                export.reject(flaw.reason)
        if not reading.events:
            return None
        ledger.events += 1
        return reading.events.pop()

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
        self._make_ours(event, sender, is_new=known is None)
        if stored and stored.event == number and stored.failed_as == (event.tag or ""):
            self._batch.counted.add(number)
        self._keep(event, number, id, parcel.revision)

    def _make_ours(self, event: Event, sender: Sender, *, is_new: bool) -> None:
        event.received = self._now
        if event.tag and not self._classifier.admits(event.tag):
            event.tag = None
        if sender.redaction != self._redaction:
            self._redact(event)
        if not sender.is_shipper:  # a shipper's ledgers come with its heartbeats
            ledger = self._origin(sender, "")[1]
            event.feed = ledger.pattern
            ledger.lines, ledger.events = ledger.lines + is_new, ledger.events + is_new

    def _redact(self, event: Event) -> None:
        redactor = self._classifier.redactor
        event.message = redactor.text(event.message)
        event.error = event.error and redactor.text(event.error)
        event.traceback = event.traceback and redactor.text(event.traceback)
        event.database = event.database and redactor.text(event.database)
        event.fields = as_text(redactor.value(msgspec.json.decode(event.fields)))

    def _origin(self, sender: Sender, path: str) -> tuple[Origin, Ledger]:
        if found := self._origins.get((sender.host, path)):
            return found
        ledger, now = self._ledger(sender.feed), self._now
        origin = Origin(_SOURCE, path, "unknown", now, now, first_line=0, feed=ledger.pattern)
        origin.host = sender.host
        return self._origins.setdefault((sender.host, path), (origin, ledger))

    def _ledger(self, feed: str) -> Ledger:
        """The batch's own copy, because the stored one may change only in a transaction."""
        state, batch, now = self._state, self._batch, self._now
        is_new = feed not in batch.ledgers and state.ledgers.get(feed) is None
        if is_new and len(state.sources) + len(batch.sources) >= MAX_FEEDS:
            feed = _OVERFLOW
        if feed not in batch.ledgers:
            known = state.ledgers.get(feed) or Ledger(id=feed, pattern=feed)
            batch.ledgers[feed] = replace(known, flaws=dict(known.flaws), last_write=now)
            noted = source.last_write if (source := state.sources.get(feed)) else None
            if noted is None or noted.hour != now.hour or abs(now - noted) >= _NOTE_EVERY:
                heartbeats.note_alive(feed, state, batch, now)
        return batch.ledgers[feed]
