"""Reads an export of spans in OTLP's JSON. Each span stays encoded until it is asked for."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from swallowtail.otlp.from_json import (
    FAULTS,
    NULL,
    JsonReader,
    Number,
    Pair,
    Shape,
    cause_of,
    nanoseconds,
    repairing,
    with_whole_pairs,
)
from swallowtail.otlp.logs import MalformedError
from swallowtail.otlp.spans.shapes import (
    EXCEPTION,
    OtlpSpan,
    RecordedException,
    SpanScope,
    require_few_values,
)


class _Event(Shape):
    name: str | None = None
    time_unix_nano: Number = None
    attributes: list[Pair] | None = None


class _Status(Shape):
    code: int | str | None = None


class _SpanId(Shape):
    span_id: str = ""


class _Span(Shape):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    name: str | None = None
    kind: int | str | None = None
    flags: int | str | None = None
    start_time_unix_nano: Number = None
    end_time_unix_nano: Number = None
    status: _Status | None = None
    attributes: list[Pair] | None = None
    events: list[_Event] | None = None


class _ScopeSpans(Shape):
    scope: msgspec.Raw = NULL
    spans: list[msgspec.Raw] | None = None


class _ResourceSpans(Shape):
    resource: msgspec.Raw = NULL
    scope_spans: list[_ScopeSpans] | None = None


class _Request(Shape):
    resource_spans: list[_ResourceSpans] | None = None


_request = msgspec.json.Decoder(_Request).decode
_span = msgspec.json.Decoder(_Span).decode
_span_id = msgspec.json.Decoder(_SpanId).decode


def read(body: bytes) -> list[SpanScope]:
    """Return the request's scopes. Raise `MalformedError` or `TooLargeError` for a bad one."""
    require_few_values(2 * body.count(b","))  # a member of a list takes more room than in protobuf
    try:
        return list(_Reader().span_scopes(_request(with_whole_pairs(body))))
    except FAULTS as error:
        text = f"The body is not an OTLP traces request in JSON: {cause_of(error)}."
        raise MalformedError(text) from None


class _Reader(JsonReader):
    def span_scopes(self, request: _Request) -> Iterator[SpanScope]:
        for group in request.resource_spans or ():
            self._budget.spend_values(4 + 4 * len(group.scope_spans or ()))
            _, resource, _ = self._head(group.resource)
            for each in group.scope_spans or ():
                name, _, _ = self._head(each.scope)
                spans = each.spans or []
                yield SpanScope(resource, name, spans, partial(_ids, spans), self._decode)

    def _decode(self, encoded: msgspec.Raw) -> OtlpSpan:
        self._budget.spend_records(1)
        try:
            return self._span(encoded)
        except FAULTS as error:
            raise ValueError(cause_of(error)) from None

    def _span(self, encoded: msgspec.Raw) -> OtlpSpan:
        span, is_repaired = repairing(_span, encoded)
        exceptions = [
            RecordedException(nanoseconds(event.time_unix_nano), self._mapping(event.attributes))
            for event in span.events or ()
            if event.name == EXCEPTION
        ]
        self._budget.spend_records(len(exceptions[1:]))
        return OtlpSpan(
            trace_id=_hex(span.trace_id),
            id=_hex(span.span_id),
            parent_id=_hex(span.parent_span_id),
            name=span.name or "",
            kind=_member(Span.SpanKind, span.kind),
            flags=int(span.flags or 0),
            start=nanoseconds(span.start_time_unix_nano),
            end=nanoseconds(span.end_time_unix_nano),
            status=_member(Status.StatusCode, span.status.code if span.status else None),
            attributes=self._mapping(span.attributes),
            exceptions=exceptions,
            size=len(encoded),
            is_repaired=is_repaired,
        )


def _hex(id: str | None) -> str:
    try:
        return bytes.fromhex(id or "").hex()
    except ValueError:
        raise ValueError("an id is not hexadecimal") from None


def _member(enum: Any, value: int | str | None) -> int:
    """Return an enum's number. Protobuf's own JSON printer writes its name instead."""
    if isinstance(value, str) and not value.isdigit():
        return int(enum.Value(value))
    return int(value or 0)


def _ids(spans: Sequence[msgspec.Raw]) -> Iterable[str]:
    try:
        return list(map(str.lower, map(attrgetter("span_id"), map(_span_id, spans))))
    except FAULTS:  # domain: info - the others' ids are then read one by one
        return list(map(_id_if_any, spans))


def _id_if_any(span: msgspec.Raw) -> str:
    try:
        return _span_id(span).span_id.lower()
    except FAULTS:  # domain: info - a broken span is rejected if it holds an exception
        return ""
