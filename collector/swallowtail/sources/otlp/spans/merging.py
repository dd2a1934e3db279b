"""Puts the exceptions of traces into a batch, each occurrence as one event.

Every mention leaves a receipt under its trace's key. A later one finds its event by those, also
after a restart, and replaces it with a version that says what both do.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from swallowtail.classify.origins import origin_text
from swallowtail.issues.grouping import fingerprint_of
from swallowtail.masking.redaction import Redactor
from swallowtail.model.batch import Batch, Receipt
from swallowtail.model.events import Event, as_text
from swallowtail.model.spans import SPAN_NAME, SPAN_SOURCE, SWALLOWED
from swallowtail.otlp.app_records import NO_FILE
from swallowtail.otlp.resources import bounded
from swallowtail.sources.otlp.spans.mentions import Mention, distance, growth_of, is_swallowed
from swallowtail.sources.otlp.spans.neighbours import Neighbours
from swallowtail.sources.otlp.spans.places import SpanEnding, TracePlace
from swallowtail.store.receipts import ReceiptIndex

# One trace may be a job that fails for days. These bound what each of its mentions costs.
_MAX_LOADED = 2000  # of a trace's latest mentions
_MAX_MENTIONS = 200  # of one occurrence
_decode_mention = msgspec.json.Decoder(Mention).decode
_decode_fields = msgspec.json.Decoder(dict[str, Any]).decode


@dataclass(eq=False)
class _Occurrence:
    """One time that an exception was raised, with all that has been said of it."""

    event: Event
    stored: Event | None = None  # the version that is in the store
    mentions: list[Mention] = field(default_factory=list)


class ExceptionMerger:
    """Merge one batch's mentions, with each other and with those that are stored."""

    def __init__(self, receipts: ReceiptIndex, traces: Collection[str], now: datetime) -> None:
        """Load what is stored of these traces. Nothing later reads the store."""
        self._now = now
        self._of_trace: dict[str, Neighbours[_Occurrence]] = defaultdict(Neighbours)
        self._changed: dict[_Occurrence, None] = {}
        self._receipts: list[Receipt] = []
        for event, encoded in receipts.mentions(list(traces), _MAX_LOADED):
            occurrence = _Occurrence(event, stored=event)
            # A mention is stored again when more of its lineage is known, and the last counts.
            mentions = {_identity(each): each for each in map(_decode_mention, encoded)}
            for mention in mentions.values():
                self._index(occurrence, mention)

    def add(self, event: Event, place: TracePlace) -> Event:
        """Take in a mention's event, and return its occurrence's, which may have another id."""
        mention = Mention.of(event, place)
        known = self._nearest(mention)
        occurrence = known or _Occurrence(event)
        if known:
            leads = all(mention.rank > each.rank for each in known.mentions)
            lead, other = (event, known.event) if leads else (known.event, event)
            known.event = replace(_merged(lead, other), id=known.event.id)
        self._index(occurrence, mention)
        self._note(occurrence, mention)
        return occurrence.event

    def end(self, ending: SpanEnding, redactor: Redactor) -> None:
        """Tell the exceptions that awaited a span how it ended, and in which request."""
        neighbours = self._of_trace[ending.trace]
        ended = ending.lineage.known[0].id
        request = redactor.value(bounded(ending.request)[0])
        for occurrence in neighbours.below(ended):
            for mention in occurrence.mentions:
                extent = mention.place.extent
                if extent and extent.lineage.awaits(ended):
                    extent = replace(extent, lineage=extent.lineage.continued(ending.lineage))
                    mention.place = replace(mention.place, extent=extent)
                    neighbours.add(mention, occurrence)
                    fields = _decode_fields(occurrence.event.fields) | request
                    occurrence.event = replace(occurrence.event, fields=as_text(fields))
                    self._note(occurrence, mention)

    def finish(self, batch: Batch) -> None:
        """Add the events that are new, or of which more is known, to the batch."""
        batch.receipts += self._receipts
        for occurrence in self._changed:
            event = _with_fate(occurrence.event, is_swallowed(occurrence.mentions))
            stored = occurrence.stored
            batch.events.append(replace(event, received=self._now))
            batch.growing[event.id] = growth_of(occurrence.mentions)
            if stored:
                batch.superseded.append(event.id)
                if stored.failure and stored.tag == event.tag:
                    batch.counted.add(event.id)

    def _nearest(self, mention: Mention) -> _Occurrence | None:
        distances = {}
        for occurrence in self._of_trace[mention.place.trace].near(mention):
            if len(occurrence.mentions) < _MAX_MENTIONS:
                found = distance(mention, occurrence.mentions)
                if found:
                    distances[occurrence] = found
        return min(distances, key=distances.__getitem__, default=None)

    def _index(self, occurrence: _Occurrence, mention: Mention) -> None:
        occurrence.mentions.append(mention)
        self._of_trace[mention.place.trace].add(mention, occurrence)

    def _note(self, occurrence: _Occurrence, mention: Mention) -> None:
        self._changed[occurrence] = None
        extent = mention.place.extent
        receipt = Receipt(
            id=mention.place.trace,
            received=self._now,
            event=occurrence.event.id,
            revision=len(extent.lineage.known) if extent else 0,
            failed_as=None,
            mention=as_text(mention),
        )
        self._receipts.append(receipt)


def is_mention(event: Event, place: TracePlace) -> bool:
    """Return whether the event is of one exception. A throttled record stands for many."""
    has_error = place.extent or event.error_type or event.error or event.traceback
    return bool(has_error) and event.weight == 1


def _identity(mention: Mention) -> tuple[str, int, int]:
    return mention.place.span_id, mention.place.time, mention.wording


def _merged(lead: Event, other: Event) -> Event:
    """Return an event in the words of `lead`, with what only `other` knows."""
    own = _decode_fields(lead.fields)
    merged = replace(
        lead,
        time=min(lead.time, other.time),
        fields=as_text(own | _decode_fields(other.fields) | own),
        environment=lead.environment or other.environment,
        version=lead.version or other.version,
        corruption=lead.corruption or other.corruption,
        database=lead.database or other.database,
        site=lead.site or other.site,
    )
    if other.corruption:
        merged.failure = True
    if lead.source == NO_FILE and other.source == SPAN_SOURCE:
        merged.source = SPAN_SOURCE
    if other.traceback and not lead.traceback:
        merged.traceback = other.traceback
        merged.origin = origin_text(other.traceback)
        merged.fingerprint = fingerprint_of(merged)
    return merged


def _with_fate(event: Event, swallowed: bool) -> Event:
    """Return the event, marked as swallowed or not. A span further out may take the mark away."""
    if not swallowed and SWALLOWED not in event.fields:
        return event
    fields = _decode_fields(event.fields)
    if swallowed:
        fields[SWALLOWED] = True
    elif SPAN_NAME in fields:
        fields.pop(SWALLOWED, None)
    return replace(event, fields=as_text(fields))
