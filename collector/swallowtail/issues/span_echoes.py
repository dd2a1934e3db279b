"""Counts an exception once, although a span has recorded it and a log has printed it too.

They may have any fingerprints, often the same one, so each record is paired by itself. Whichever
was stored first goes on counting, unless the other has a tag or damage that it lacks.
"""

import ipaddress
from bisect import bisect
from collections import defaultdict
from datetime import datetime
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from swallowtail.issues.echoes import says_all_of
from swallowtail.issues.failure_rows import FailureRows
from swallowtail.issues.layers import TRACES_WITHIN, trace_has_parted
from swallowtail.issues.thrown import is_same_crash, thrown_by
from swallowtail.model import arrays
from swallowtail.model.events import Event, as_text
from swallowtail.model.occurrences import occurrence_of
from swallowtail.model.spans import REQUEST_KEYS, SPAN_NAME, SPAN_SOURCE, SWALLOWED
from swallowtail.model.state import State

_LATEST = "latest-span"  # the mark that holds the time of the latest exception from a span
_TRIED = 16  # records on each side of one, in time
_LENT_KEYS = ("trace_id", "span_id", SPAN_NAME, *REQUEST_KEYS)
_time = attrgetter("time")
_decode_fields = msgspec.json.Decoder(dict[str, Any]).decode


class SpanEchoes(NamedTuple):
    """What pairing has found in one batch."""

    counted_by: dict[int, Event]  # the record that counts for an echo, by the echo's row
    outdated: list[int]  # the ids of the records that must be stored again, after the batch


def find(state: State, rows: FailureRows) -> SpanEchoes:
    """Pair a batch's failures with each other and with stored ones, before the batch is stored."""
    arriving, stored = _candidates(state, rows)
    if not arriving:
        return SpanEchoes({}, [])
    pairing = _Pairing(stored)
    for event in sorted(arriving.values(), key=lambda each: (not _is_span(each), each.time)):
        pairing.meet(event)
    counted_by = {}
    for row, event in arriving.items():
        event.issue = None  # a block's rows still have whatever a sender has said
        counted = pairing.crash_of[event.id].counted
        if counted and counted is not event:
            counted_by[row] = counted
    return SpanEchoes(counted_by, pairing.outdated())


def _candidates(state: State, rows: FailureRows) -> tuple[dict[int, Event], list[Event]]:
    """Return the rows and the stored failures whose origin both a span and a log have."""
    latest = state.mark(_LATEST)
    is_span = rows.coded("source").where([SPAN_SOURCE])
    if latest is None and not is_span.any():
        return {}, []
    origins = rows.coded("origin")
    times = rows.numbers("time")
    has_origin = ~origins.where([None]) & (rows.numbers("weight") == 1)
    last_span = max(int(latest or 0), int(times[is_span].max(initial=0)))
    if is_span.any():
        state.set_mark(_LATEST, last_span)
    has_origin &= times <= last_span + TRACES_WITHIN.total_seconds() * 1e6
    if not has_origin.any():
        return {}, []

    # A neighbour's own partner may be as far away again.
    since = arrays.moment(int(times[has_origin].min())) - 2 * TRACES_WITHIN
    until = arrays.moment(int(times[has_origin].max())) + 2 * TRACES_WITHIN
    saved = state.issues.saved.crashes
    of_spans, of_logs = saved.origins_by_source(since, until)
    of_spans.update(origins.of_rows(np.flatnonzero(has_origin & is_span).tolist()))
    of_logs.update(origins.of_rows(np.flatnonzero(has_origin & ~is_span).tolist()))
    shared = of_spans & of_logs
    arriving = rows.events(np.flatnonzero(has_origin & origins.where(shared)).tolist())
    if not arriving:
        return {}, []
    return arriving, saved.raised_at(
        {each.origin or "" for each in arriving.values()}, since, until
    )


class _Crash:
    """The records of one crash. At most one of them is a span's."""

    def __init__(self) -> None:
        self.records: list[Event] = []
        self.counted: Event | None = None  # None if it is not among those that were loaded

    @property
    def span(self) -> Event | None:
        return next(filter(_is_span, self.records), None)


class _Pairing:
    """Meets the arriving records, the spans' first, and puts each with the rest of its crash."""

    def __init__(self, stored: list[Event]) -> None:
        self.crash_of: dict[int, _Crash] = defaultdict(_Crash)
        self._stored = {event.id for event in stored}
        self._changed: dict[_Crash, None] = {}
        self._demoted: list[int] = []
        self._by_id = {event.id: event for event in stored}
        self._thrown = cache(lambda id: thrown_by(self._by_id[id]))
        self._trace_id = cache(lambda id: occurrence_of(self._by_id[id]).trace_id)
        # In the order of their times, by origin and by whether they are a span's.
        self._records: dict[tuple[str | None, bool], list[Event]] = defaultdict(list)
        for event in sorted(stored, key=_time):
            self._put(event, self.crash_of[event.echo_of or event.id])
            if event.echo_of is None:
                self.crash_of[event.id].counted = event

    def meet(self, event: Event) -> None:
        self._by_id[event.id] = event
        # A record that is stored again finds the echoes that it had.
        crash = self.crash_of.get(event.id) or self._nearest_crash(event) or _Crash()
        self._put(event, crash)
        self._changed[crash] = None
        known = crash.counted
        if known is None or not says_all_of(known, event):
            crash.counted = event
            if known:
                self._demoted.append(known.id)

    def outdated(self) -> list[int]:
        """Lend each span's trace to the record that counts for it, and return what changed."""
        ids = [id for id in self._demoted if id in self._stored]
        for crash in self._changed:
            span = crash.span
            if span and crash.counted and crash.counted is not span:
                has_changed = _lend(span, crash.counted)
                if has_changed or span.id in ids:
                    ids.append(crash.counted.id)
        return ids

    def _put(self, event: Event, crash: _Crash) -> None:
        self.crash_of[event.id] = crash
        crash.records.append(event)
        alike = self._records[event.origin, _is_span(event)]
        alike.insert(bisect(alike, event.time, key=_time), event)

    def _nearest_crash(self, event: Event) -> _Crash | None:
        others = self._records[event.origin, not _is_span(event)]
        for other in _around(others, event.time):
            crash = self.crash_of[other.id]
            if _has_room(crash, event) and self._are_one(event, other):
                return crash
        return None

    def _are_one(self, one: Event, other: Event) -> bool:
        span, log = (one, other) if _is_span(one) else (other, one)
        if trace_has_parted(span, log):
            return False
        if span.host != log.host and not _is_address(span.host):
            return False
        if _differ(span.environment, log.environment) or _differ(span.pod, log.pod):
            return False
        if _differ(self._trace_id(span.id), _if_whole(self._trace_id(log.id))):
            return False
        return is_same_crash(self._thrown(span.id), self._thrown(log.id))


def _around(events: list[Event], time: datetime) -> list[Event]:
    """Return those near a time: the closest, and then all, since a stamp may be coarse."""
    first = bisect(events, time - TRACES_WITHIN, key=_time)
    near = events[first : bisect(events, time + TRACES_WITHIN, key=_time)]
    middle = bisect(near, time, key=_time)
    closest = near[max(middle - _TRIED, 0) : middle + _TRIED]
    return [*sorted(closest, key=lambda each: abs(each.time - time)), *near]


def _has_room(crash: _Crash, event: Event) -> bool:
    """Return whether a crash lacks a record like this one, and has no tag that rules it out."""
    counted = crash.counted
    if counted is None or not (says_all_of(counted, event) or says_all_of(event, counted)):
        return False
    if _is_span(event):
        return crash.span is None
    layer = (event.source, event.fingerprint)
    return all((each.source, each.fingerprint) != layer for each in crash.records)


def _lend(span: Event, log: Event) -> bool:
    """Give a log's record what only its span knows. Return whether that was news."""
    of_span, own = _decode_fields(span.fields), _decode_fields(log.fields)
    fields = own | {key: of_span[key] for key in _LENT_KEYS if key in of_span and key not in own}
    fields.pop(SWALLOWED, None)
    if SWALLOWED in of_span:
        fields[SWALLOWED] = of_span[SWALLOWED]
    environment = log.environment or span.environment
    if (fields, environment) == (own, log.environment):
        return False
    log.fields, log.environment = as_text(fields), environment
    return True


def _is_span(event: Event) -> bool:
    return event.source == SPAN_SOURCE


def _differ(one: str | None, other: str | None) -> bool:
    return bool(one and other) and one != other


def _if_whole(trace_id: str | None) -> str | None:
    """Return a trace's id if it is written as OTLP writes it, and so can be compared."""
    return trace_id.lower() if trace_id and len(trace_id) == 32 else None


def _is_address(host: str) -> bool:
    """Return whether the sender named no host, so that any host's log may be its own."""
    try:
        ipaddress.ip_address(host)
    except ValueError:  # domain: info - it is a name
        return False
    return True
