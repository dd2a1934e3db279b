"""Finds the exceptions in an export of spans, and what the spans around them say."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

from swallowtail.model.events import as_text
from swallowtail.model.reading import Flaw
from swallowtail.model.spans import REQUEST_KEYS, SPAN_NAME, SPAN_SOURCE
from swallowtail.otlp import app_records
from swallowtail.otlp.event_codec import receipt_of
from swallowtail.otlp.logs import JSON, MalformedError, OtlpRecord, TooLargeError
from swallowtail.otlp.resources import Resource
from swallowtail.otlp.spans import from_json, from_protobuf, outcomes
from swallowtail.otlp.spans.shapes import (
    EXCEPTION,
    MAX_SPANS,
    OtlpSpan,
    RecordedException,
    SpanScope,
)
from swallowtail.sources.otlp.requests import (
    OVERHEAD,
    ExportRequest,
    ReceivedRecord,
    RecordSender,
    sender_on,
)
from swallowtail.sources.otlp.spans.awaited import AwaitedSpans
from swallowtail.sources.otlp.spans.places import (
    Ancestor,
    Lineage,
    SpanEnding,
    SpanExtent,
    TracePlace,
    trace_key,
)

_may_hold_exception = re.compile(EXCEPTION.encode()).search
_MAX_DEPTH = 64  # of the spans around an exception that are looked at
_ERROR = 17  # as a severity's number
_CODE_KEY = "otel.exception.code"
_CODE = re.compile(r"[A-Z0-9_]{1,80}")
_CLASS_IN_STACK = re.compile(r"(\w{0,80}(?:[Ee]rror|Exception))(?: \[\w{1,80}\])?: ")


def read_spans(body: bytes, media_type: str, peer: str, awaited: AwaitedSpans) -> ExportRequest:
    """Decode an export of spans. `peer` is the host if none is named."""
    codec = from_json if media_type == JSON else from_protobuf
    scopes = codec.read(body)
    request = ExportRequest()
    request.counts["spans"] = sum(len(scope.encoded) for scope in scopes)
    if request.counts["spans"] > MAX_SPANS:
        raise TooLargeError(f"The request has over {MAX_SPANS:,} spans. Send fewer.")
    reader = _SpanReader(request, scopes, peer, awaited)
    reader.add_endings()
    reader.add_exceptions()
    if request.rejected and request.rejected == request.counts["spans"]:
        raise MalformedError(f"The request has no span that can be read. {request.first_rejection}")
    request.size = sum(record.size for record in request.records)
    return request


class _SpanReader:
    """Fill one request. Only a span that holds an exception, or lies around one, is decoded."""

    def __init__(
        self, request: ExportRequest, scopes: list[SpanScope], peer: str, awaited: AwaitedSpans
    ) -> None:
        self._request = request
        self._scopes = scopes
        self._peer = peer
        self._awaited = awaited
        self._resources: dict[int, Resource] = {}  # by the id of their attributes
        self._decoded: dict[str, OtlpSpan | None] = {}

    def add_endings(self) -> None:
        """Add what has become of the exceptions that earlier requests brought."""
        if not self._awaited:
            return
        for id in self._awaited.among(self._by_id):
            span = self._span(id)
            if span is None:
                continue
            resource = self._resource(self._by_id[id][0])
            spans = self._with_ancestors(span)
            lineage = self._lineage(spans, spans[-1])
            ending = SpanEnding(_key(span, resource), lineage, _request_fields(spans))
            record = ReceivedRecord(self._sender(resource), None, ending, OVERHEAD * len(spans))
            self._request.counts["endings"] += 1
            self._request.records.append(record)

    def add_exceptions(self) -> None:
        for scope in self._scopes:
            for encoded in filter(_may_hold_exception, scope.encoded):
                try:
                    span = scope.decode(encoded)
                except ValueError as error:  # domain: info - it is counted, and the answer says so
                    self._request.reject(str(error))
                    sender = self._sender(self._resource(scope))
                    flaw = ReceivedRecord(sender, None, Flaw.BROKEN_RECORD, OVERHEAD)
                    self._request.records.append(flaw)
                    continue
                if span.exceptions:
                    self._add_span(span, scope)

    def _add_span(self, span: OtlpSpan, scope: SpanScope) -> None:
        resource = self._resource(scope)
        spans = self._with_ancestors(span)
        lineage = self._lineage(spans[1:], spans[-1])
        own = {**span.attributes, **_request_fields(spans), SPAN_NAME: span.name[:500]}
        shared = resource.fields_for(scope.name).with_span(own)
        for number, exception in enumerate(span.exceptions):
            if outcomes.is_control_flow(exception.attributes, spans):
                self._request.counts["expected"] += 1
                continue
            self._request.counts["exceptions"] += 1
            ended_well = outcomes.ended_well(span) and not outcomes.has_escaped(
                exception.attributes
            )
            log = _as_log(span, exception)
            extent = SpanExtent(span.start, span.end, ended_well, lineage)
            place = TracePlace(_key(span, resource), log.time, span.id, extent)
            record = app_records.read(log, resource.identity, shared, self._peer)
            record.source = SPAN_SOURCE
            receipt = receipt_of(f"span\0{place.trace}\0{span.id}\0{number}\0{log.time}")
            size = log.size + shared.size + OVERHEAD
            received = ReceivedRecord(self._sender(resource), receipt, record, size, place)
            self._request.records.append(received)

    @cached_property
    def _by_id(self) -> dict[str, tuple[SpanScope, Any]]:
        found: dict[str, tuple[SpanScope, Any]] = {}
        for scope in self._scopes:
            found.update(zip(scope.ids(), zip(repeat(scope), scope.encoded), strict=True))
        return found

    def _span(self, id: str) -> OtlpSpan | None:
        if id not in self._decoded and id in self._by_id:
            scope, encoded = self._by_id[id]
            try:
                self._decoded[id] = scope.decode(encoded)
            except ValueError:  # domain: info - how it ended is then not known
                self._decoded[id] = None
        return self._decoded.get(id)

    def _with_ancestors(self, span: OtlpSpan) -> list[OtlpSpan]:
        """Return a span, and those around it that are of its process and in this request."""
        spans = [span]
        while spans[-1].has_local_parent and len(spans) < _MAX_DEPTH:
            parent = self._span(spans[-1].parent_id)
            if parent is None or parent.trace_id != span.trace_id:
                break
            spans.append(parent)
        return spans

    def _lineage(self, ancestors: Sequence[OtlpSpan], outermost: OtlpSpan) -> Lineage:
        """Return these as a lineage, and look out for the span that would continue it."""
        if outermost.has_local_parent:
            self._awaited.add(outermost.parent_id)
        known = tuple(Ancestor(each.id, each.end, outcomes.ended_well(each)) for each in ancestors)
        parent_id = outermost.parent_id if outermost.parent_id.strip("0") else ""
        return Lineage(known, parent_id, outermost.has_local_parent)

    def _resource(self, scope: SpanScope) -> Resource:
        if id(scope.resource) not in self._resources:
            self._resources[id(scope.resource)] = Resource(scope.resource)
        return self._resources[id(scope.resource)]

    def _sender(self, resource: Resource) -> RecordSender:
        return sender_on(resource.identity.get("host.name", self._peer))


def _key(span: OtlpSpan, resource: Resource) -> str:
    # Spans that name no trace must not be taken for one.
    trace_id = span.trace_id if span.trace_id.strip("0") else f"{span.id} {span.start}"
    return trace_key(trace_id, resource.identity.get("service.name", ""))


def _request_fields(spans: Sequence[OtlpSpan]) -> dict[str, Any]:
    """Return what the outermost span says of the request that it served, if it served one."""
    attributes = spans[-1].attributes
    if not spans[-1].is_entry and "http.route" not in attributes:
        return {}
    return {key: attributes[key] for key in REQUEST_KEYS if key in attributes}


def _as_log(span: OtlpSpan, exception: RecordedException) -> OtlpRecord:
    """Return an exception as the log record that would have reported it."""
    attributes = dict(exception.attributes)
    attributes.pop("exception.escaped", None)
    _restore_class(attributes)
    size = span.size
    if len(span.exceptions) > 1:
        size = len(repr(attributes))
    return OtlpRecord(
        time=exception.time or span.end,
        severity=_ERROR,
        severity_text="",
        event_name="",
        body=None,
        attributes=attributes,
        trace_id=bytes.fromhex(span.trace_id),
        span_id=bytes.fromhex(span.id),
        size=size,
        is_repaired=span.is_repaired,
    )


def _restore_class(attributes: dict[str, Any]) -> None:
    """Name an error by its class, as a log does, where JavaScript's SDK has given its `code`."""
    code = as_text(attributes.get("exception.type", ""))
    named = _CLASS_IN_STACK.match(as_text(attributes.get("exception.stacktrace", "")))
    if named and _CODE.fullmatch(code):
        attributes["exception.type"] = named[1]
        attributes[_CODE_KEY] = code
