"""Reads an export of spans in protobuf, with no step of Python for a span that is not asked for."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from google.protobuf import (  # type: ignore[import-untyped]
    descriptor_pb2,
    descriptor_pool,
    message_factory,
)
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from swallowtail.otlp.from_protobuf import FAULTS, ProtobufReader
from swallowtail.otlp.logs import DecodeBudget, MalformedError
from swallowtail.otlp.spans.shapes import (
    EXCEPTION,
    MAX_SPAN_VALUES,
    OtlpSpan,
    RecordedException,
    SpanScope,
    require_few_values,
)

_RESOURCE_SPANS = 1
_KEY_OF_SPAN = b"\x12"  # it also begins each attribute's value, and so counts those too
_LONG_KEY_OF_SPAN = b"\x92"


def _outline() -> Any:
    """Return a message type that splits a message into its first field and each of its second.

    Those are a scope and its spans, and in a span they are the ids of its trace and of itself.
    """
    file = descriptor_pb2.FileDescriptorProto(name="outline.proto", syntax="proto3")
    fields = file.message_type.add(name="Outline").field
    kinds = descriptor_pb2.FieldDescriptorProto
    fields.add(name="first", number=1, type=kinds.TYPE_BYTES, label=kinds.LABEL_OPTIONAL)
    fields.add(name="seconds", number=2, type=kinds.TYPE_BYTES, label=kinds.LABEL_REPEATED)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Outline"))


_Outline = _outline()


def read(body: bytes) -> list[SpanScope]:
    """Return the request's scopes. Raise `MalformedError` or `TooLargeError` for a bad one."""
    if len(body) > MAX_SPAN_VALUES:
        require_few_values(body.count(_KEY_OF_SPAN) + body.count(_LONG_KEY_OF_SPAN))
    try:
        return list(_Reader(body, DecodeBudget()).span_scopes())
    except FAULTS:
        raise MalformedError("The body is not an OTLP traces request in protobuf.") from None


class _Reader(ProtobufReader):
    def __init__(self, body: bytes, budget: DecodeBudget) -> None:
        super().__init__(body)
        self._budget = budget

    def span_scopes(self) -> Iterator[SpanScope]:
        for number, start, end in self._members(0, len(self._body)):
            if number == _RESOURCE_SPANS:
                head, scopes = self._split(Resource, start, end)
                resource = self._mapping(head.attributes)
                for first, last in scopes:
                    self._budget.spend_values(4)
                    outline = _Outline.FromString(self._body[first:last])
                    scope = _Reader(outline.first, self._budget).whole(InstrumentationScope)
                    spans = outline.seconds[:]
                    decode = partial(_decode, self._budget)
                    yield SpanScope(resource, scope.name, spans, partial(_ids, spans), decode)

    def whole(self, message_type: Any) -> Any:
        return self._parse(message_type, 0, len(self._body))

    def span(self) -> OtlpSpan:
        span = self.whole(Span)
        self._budget.spend_values(len(span.events))
        exceptions = [
            RecordedException(event.time_unix_nano, self._mapping(event.attributes))
            for event in span.events
            if event.name == EXCEPTION
        ]
        self._budget.spend_records(max(len(exceptions), 1))
        return OtlpSpan(
            trace_id=span.trace_id.hex(),
            id=span.span_id.hex(),
            parent_id=span.parent_span_id.hex(),
            name=span.name,
            kind=span.kind,
            flags=span.flags,
            start=span.start_time_unix_nano,
            end=span.end_time_unix_nano,
            status=span.status.code,
            attributes=self._mapping(span.attributes),
            exceptions=exceptions,
            size=len(self._body),
            is_repaired=self._repairs > 0,
        )


def _decode(budget: DecodeBudget, encoded: bytes) -> OtlpSpan:
    try:
        return _Reader(encoded, budget).span()
    except FAULTS:
        budget.spend_records(1)
        raise ValueError("it is not valid protobuf") from None


def _ids(spans: Sequence[bytes]) -> Iterable[str]:
    """Return each span's id. Protobuf reads messages that are joined as one, with all their ids."""
    ids = _ids_in(b"".join(spans))
    if len(ids) == len(spans):
        return map(bytes.hex, ids)
    return [b"".join(_ids_in(span)).hex() for span in spans]


def _ids_in(encoded: bytes) -> list[bytes]:
    try:
        return list(_Outline.FromString(encoded).seconds[:])
    except FAULTS:  # domain: info - a broken span is rejected if it holds an exception
        return []
