"""Reads an export request in OTLP's JSON. Unknown keys are ignored, and null means the default."""

import base64
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec
from opentelemetry.proto.logs.v1.logs_pb2 import SeverityNumber

from swallowtail.common.text import shorten
from swallowtail.otlp.logs import (
    MAX_VALUES,
    DecodeBudget,
    MalformedError,
    OtlpRecord,
    OtlpScope,
    TooLargeError,
    as_utf8,
    from_bytes,
    from_double,
)

# An escaped backslash, a whole surrogate pair, or half of one.
_SURROGATES = re.compile(rb"(?i)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w")
_MAX_REPAIRS = 100_000
NULL = msgspec.Raw(b"null")
FAULTS = (ValueError, OverflowError, RecursionError, msgspec.DecodeError)
T = TypeVar("T")
Number = int | float | str | None


class Shape(msgspec.Struct, rename="camel", gc=False):
    pass


class _Value(Shape):
    string_value: str | None = None
    int_value: Number = None
    bool_value: bool | None = None
    double_value: float | str | None = None
    bytes_value: str | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Pairs | None" = None


class Pair(Shape):
    key: str | None = None
    value: _Value | None = None


class _Array(Shape):
    values: list[_Value] | None = None


class _Pairs(Shape):
    values: list[Pair] | None = None


class _Record(Shape):
    time_unix_nano: Number = None
    observed_time_unix_nano: Number = None
    severity_number: int | str | None = None
    severity_text: str | None = None
    event_name: str | None = None
    body: _Value | None = None
    attributes: list[Pair] | None = None
    trace_id: str | None = None
    span_id: str | None = None


class _Head(Shape):
    name: str | None = None
    attributes: list[Pair] | None = None


class _ScopeLogs(Shape):
    scope: msgspec.Raw = NULL
    log_records: list[msgspec.Raw] | None = None


class _ResourceLogs(Shape):
    resource: msgspec.Raw = NULL
    scope_logs: list[_ScopeLogs] | None = None


class _Request(Shape):
    resource_logs: list[_ResourceLogs] | None = None


_request = msgspec.json.Decoder(_Request).decode
_record = msgspec.json.Decoder(_Record).decode
_head = msgspec.json.Decoder(_Head | None).decode


def read(body: bytes) -> list[OtlpScope]:
    """Return the request's scopes. Raise `MalformedError` or `TooLargeError` for a bad one."""
    # Counting braces and commas first bounds what decoding can allocate. A value takes two of each.
    if max(body.count(b"{"), body.count(b",")) > 3 * MAX_VALUES:
        raise TooLargeError(f"The request has over {MAX_VALUES:,} values. Send fewer records.")
    try:
        return list(JsonReader().scopes(_request(with_whole_pairs(body))))
    except FAULTS as error:
        text = f"The body is not an OTLP logs request in JSON: {cause_of(error)}."
        raise MalformedError(text) from None


def with_whole_pairs(body: bytes) -> bytes:
    """Return JSON with U+FFFD for each half of a surrogate pair, at which JavaScript may cut."""
    if b"\\ud" in body or b"\\uD" in body:
        return _SURROGATES.sub(lambda found: found[1] or b"\\ufffd", body, _MAX_REPAIRS)
    return body


def cause_of(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return shorten(str(error), 300)


def repairing(decode: Callable[[bytes | msgspec.Raw], T], raw: msgspec.Raw) -> tuple[T, bool]:
    """Decode a part of the request. Return also whether its text had to be repaired."""
    try:
        return decode(raw), False
    except (UnicodeDecodeError, msgspec.DecodeError):  # domain: info - any other fault recurs
        return decode(as_utf8(bytes(raw))), True


class JsonReader:
    """Read one request of logs. The reader of spans builds on it."""

    def __init__(self) -> None:
        self._budget = DecodeBudget()

    def scopes(self, request: _Request) -> Iterator[OtlpScope]:
        for group in request.resource_logs or ():
            self._budget.spend_values(4 + 4 * len(group.scope_logs or ()))
            _, resource, is_repaired = self._head(group.resource)
            for each in group.scope_logs or ():
                yield self._scope(resource, each, is_repaired=is_repaired)

    def _scope(self, resource: dict[str, Any], sent: _ScopeLogs, *, is_repaired: bool) -> OtlpScope:
        name, attributes, is_head_repaired = self._head(sent.scope)
        scope = OtlpScope(resource, name, attributes, [], [])
        records = sent.log_records or ()
        self._budget.spend_records(len(records))
        for raw in records:
            try:
                record, is_record_repaired = repairing(_record, raw)
                log = self._log(record, len(raw))
            except FAULTS as error:  # domain: info - it is counted, and the answer says so
                scope.malformed.append(cause_of(error))
                continue
            log.is_repaired = is_repaired or is_head_repaired or is_record_repaired
            scope.logs.append(log)
        return scope

    def _head(self, raw: msgspec.Raw) -> tuple[str, dict[str, Any], bool]:
        """Return a resource's or a scope's name and attributes, and whether they were repaired."""
        head, is_repaired = repairing(_head, raw)
        head = head or _Head()
        return head.name or "", self._mapping(head.attributes), is_repaired

    def _log(self, record: _Record, size: int) -> OtlpRecord:
        time = nanoseconds(record.time_unix_nano) or nanoseconds(record.observed_time_unix_nano)
        return OtlpRecord(
            time=time,
            severity=_severity(record.severity_number),
            severity_text=record.severity_text or "",
            event_name=record.event_name or "",
            body=self._value(record.body),
            attributes=self._mapping(record.attributes),
            trace_id=bytes.fromhex(record.trace_id or ""),
            span_id=bytes.fromhex(record.span_id or ""),
            size=size,
        )

    def _mapping(self, pairs: list[Pair] | None) -> dict[str, Any]:
        if not pairs:
            return {}
        self._budget.spend_values(len(pairs))
        return {pair.key or "": self._value(pair.value) for pair in pairs}

    def _value(self, value: _Value | None) -> Any:
        if value is None:
            return None
        if value.string_value is not None:
            return value.string_value
        if value.int_value is not None:
            return _integer(value.int_value)
        if value.double_value is not None:
            return from_double(float(value.double_value))
        if value.bytes_value is not None:
            return from_bytes(_base64(value.bytes_value))
        if value.kvlist_value:
            return self._mapping(value.kvlist_value.values)
        if value.array_value:
            members = value.array_value.values or []
            self._budget.spend_values(len(members))
            return [self._value(member) for member in members]
        return value.bool_value


def _base64(text: str) -> bytes:
    """Decode either alphabet, with or without padding, as protobuf's JSON allows."""
    standard = text.replace("-", "+").replace("_", "/").rstrip("=")
    return base64.b64decode(standard + "=" * (-len(standard) % 4), validate=True)


def _integer(number: int | float | str) -> int | float:
    """Return an `intValue`. JavaScript sends any whole number as one, even far beyond 64 bits."""
    if isinstance(number, float):
        if not number.is_integer():
            raise ValueError(f"{number} is not an integer")
        if abs(number) >= 1 << 64:
            return number
    elif isinstance(number, str) and len(number) > 20:
        raise ValueError("an integer is over 64 bits")
    return int(number)


def nanoseconds(number: Number) -> int:
    time = _integer(number or 0)
    if not 0 <= time < 1 << 64:
        raise ValueError("a time is out of range")
    return int(time)


def _severity(number: int | str | None) -> int:
    """Return a severity's number. Protobuf's own JSON printer writes its name instead."""
    if isinstance(number, str) and not number.isdigit():
        return int(SeverityNumber.Value(number))
    return int(number or 0)
