"""Reads an export request in protobuf.

The envelope is walked here and each record is parsed alone. Parsing the request whole would let
64 MiB of empty messages take gigabytes before anything could count them.
"""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from swallowtail.otlp.logs import (
    DecodeBudget,
    MalformedError,
    OtlpRecord,
    OtlpScope,
    as_utf8,
    from_bytes,
    from_double,
)

_COUNT_FIRST = 1 << 20  # a larger message has its members counted before it is parsed
# Wire types, which are the last three bits of a field's key.
_VARINT = 0
_WITH_LENGTH = 2
_FIXED_WIDTHS = {1: 8, 5: 4}  # in bytes, by wire type
FAULTS = (DecodeError, IndexError, RecursionError, UnicodeDecodeError)
# Field numbers.
_RESOURCE_LOGS = 1
_HEAD = 1  # of an envelope: its resource, or its scope
_MEMBER = 2  # of an envelope: one of its scopes, or one of its records


def read(body: bytes) -> list[OtlpScope]:
    """Return the request's scopes. Raise `MalformedError` or `TooLargeError` for a bad one."""
    try:
        return list(ProtobufReader(body).scopes())
    except FAULTS:
        raise MalformedError("The body is not an OTLP logs request in protobuf.") from None


class ProtobufReader:
    """Read one request of logs. The reader of spans builds on it."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._budget = DecodeBudget()
        self._repairs = 0

    def scopes(self) -> Iterator[OtlpScope]:
        for number, start, end in self._members(0, len(self._body)):
            if number == _RESOURCE_LOGS:
                repairs = self._repairs
                head, scopes = self._split(Resource, start, end)
                is_repaired = self._repairs > repairs
                resource = self._mapping(head.attributes)
                for span in scopes:
                    yield self._scope(resource, *span, is_repaired=is_repaired)

    def _scope(
        self, resource: dict[str, Any], start: int, end: int, *, is_repaired: bool
    ) -> OtlpScope:
        repairs = self._repairs
        head, records = self._split(InstrumentationScope, start, end)
        is_repaired |= self._repairs > repairs
        scope = OtlpScope(resource, head.name, self._mapping(head.attributes), [], [])
        for span in records:
            repairs = self._repairs
            try:
                log = self._log(*span)
            except FAULTS:  # domain: info - it is counted, and the answer says so
                scope.malformed.append("it is not valid protobuf")
                continue
            log.is_repaired = is_repaired or self._repairs > repairs
            scope.logs.append(log)
        return scope

    def _split(self, message_type: Any, start: int, end: int) -> tuple[Any, list[tuple[int, int]]]:
        """Return an envelope's parsed head, and where each of its members lies."""
        head = message_type()
        spans = []
        self._budget.spend_values(4)  # about what an envelope costs to read
        for number, first, last in self._members(start, end):
            if number == _HEAD:
                head = self._parse(message_type, first, last)
            elif number == _MEMBER:
                spans.append((first, last))
                if message_type is InstrumentationScope:
                    self._budget.spend_records(1)
        return head, spans

    def _log(self, start: int, end: int) -> OtlpRecord:
        record = self._parse(LogRecord, start, end)
        body = record.body
        return OtlpRecord(
            time=record.time_unix_nano or record.observed_time_unix_nano,
            severity=record.severity_number,
            severity_text=record.severity_text,
            event_name=record.event_name,
            body=body.string_value or self._value(body),
            attributes=self._mapping(record.attributes),
            trace_id=record.trace_id,
            span_id=record.span_id,
            size=end - start,
        )

    def _parse(self, message_type: Any, start: int, end: int) -> Any:
        if end - start > _COUNT_FIRST:
            self._count(message_type.DESCRIPTOR, start, end)
        try:
            return message_type.FromString(self._body[start:end])
        except DecodeError:  # domain: info - protobuf refuses a whole message for one bad byte
            self._repairs += 1
            return message_type.FromString(self._with_utf8(message_type.DESCRIPTOR, start, end))

    def _with_utf8(self, descriptor: Any, start: int, end: int) -> bytes:
        """Return a message with each of its strings repaired, and its lengths to match."""
        pieces = []
        position = start
        for number, first, last in self._members(start, end):
            field = descriptor.fields_by_number.get(number)
            if field and field.message_type:
                content = self._with_utf8(field.message_type, first, last)
            elif field and field.type == field.TYPE_STRING:
                content = as_utf8(self._body[first:last])
            else:
                continue
            length_at = first - 1
            while self._body[length_at - 1] & 128:  # a key's last byte never has this bit
                length_at -= 1
            pieces += [self._body[position:length_at], _as_varint(len(content)), content]
            position = last
        return b"".join([*pieces, self._body[position:end]])

    def _count(self, descriptor: Any, start: int, end: int) -> None:
        """Spend the budget on each value in a message, without parsing it."""
        for number, first, last in self._members(start, end):
            field = descriptor.fields_by_number.get(number)
            if field and field.message_type:
                self._count(field.message_type, first, last)

    def _mapping(self, pairs: Any) -> dict[str, Any]:
        self._budget.spend_values(len(pairs))
        found = {}
        pair: KeyValue
        for pair in pairs[:]:  # a slice is built in C, and is quicker than iterating
            value = pair.value
            found[pair.key] = value.string_value or value.int_value or self._value(value)
        return found

    def _value(self, value: Any) -> Any:
        name = value.WhichOneof("value")
        match name:
            case "string_value" | "int_value" | "bool_value":
                return getattr(value, name)
            case "double_value":
                return from_double(value.double_value)
            case "bytes_value":
                return from_bytes(value.bytes_value)
            case "kvlist_value":
                return self._mapping(value.kvlist_value.values)
            case "array_value":
                members = value.array_value.values
                self._budget.spend_values(len(members))
                return [self._value(member) for member in members]
        return None

    def _members(self, position: int, end: int) -> Iterator[tuple[int, int, int]]:
        """Yield the number, the start and the end of each field that has a length."""
        body = self._body
        spend = self._budget.spend_values
        while position < end:
            spend(1)
            key, position = _varint(body, position)
            if key < 8 or key >> 32:
                raise DecodeError
            wire_type = key & 7
            if wire_type == _WITH_LENGTH:
                length, start = _varint(body, position)
                position = start + length
                if position <= end:
                    yield key >> 3, start, position
            elif wire_type == _VARINT:
                position = _varint(body, position)[1]
            elif wire_type in _FIXED_WIDTHS:
                position += _FIXED_WIDTHS[wire_type]
            else:
                raise DecodeError
        if position > end:
            raise DecodeError


def _as_varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def _varint(body: bytes, position: int) -> tuple[int, int]:
    """Return the number at a position, and the position after it."""
    number = body[position]
    if number < 128:
        return number, position + 1
    number &= 127
    for shift in (7, 14, 21, 28, 35, 42, 49, 56, 63):
        position += 1
        byte = body[position]
        number |= (byte & 127) << shift
        if byte < 128:
            return number, position + 1
    raise DecodeError
