"""An event that is classified already, as a log record: what shippers and forwarding send.

Any backend can read the standard parts. The `swallowtail.*` attributes hold the rest, so that a
collector stores the very same event without judging it again.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from swallowtail import __version__
from swallowtail.classify.redaction import MAX_DEPTH, flatten_beyond_limit
from swallowtail.model.events import Event, as_text
from swallowtail.otlp.logs import Log

SCOPE = "swallowtail.events"
UID, PATH, LINE = "log.record.uid", "log.file.path", "log.file.record_number"
RESOURCE = ("host.name", "service.name", "service.version")
# Attributes of the scope.
SHIPPER, CATCHING_UP = "swallowtail.shipper", "swallowtail.catching_up"
REDACTION = "swallowtail.redaction"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_SEVERITIES = {"debug": 5, "info": 9, "warning": 13, "error": 17, "critical": 21}
_MAX_SIZE = 16 << 20
_MAX_SPREAD, _MAX_SPREAD_DEPTH = 32 << 10, 8  # protobuf parsers refuse deep nesting
_HEX = re.compile("[0-9a-f]+")
_Name = Annotated[str, Meta(max_length=1000)]


class Parcel(Struct, array_like=True, gc=False):
    """One version of one event. A higher revision replaces it; one with no event withdraws it."""

    uid: str
    revision: int
    event: Event | None
    labels: dict[str, str] | None = None  # for other backends; a collector ignores them
    redaction: str | None = None  # the digest of the settings that it was redacted under
    is_resent: bool = False  # a store had acknowledged it, and has lost it
    is_unstamped: bool = False  # its time is its file's, so another reading gives another time
    place: tuple[str, int] | None = None  # its cursor, and its number among that one's events

    @property
    def size(self) -> int:
        if (event := self.event) is None:
            return 100
        texts = (event.message, event.error, event.traceback, event.fields, event.source)
        return 400 + sum(len(text) for text in texts if text)


class _Attributes(Struct, gc=False, omit_defaults=True):
    uid: _Name = field(name=UID)
    revision: Annotated[int, Meta(ge=1, lt=1 << 62)] = field(name="swallowtail.revision")
    withdrawn: bool = field(name="swallowtail.withdrawn", default=False)
    failure: bool = field(name="swallowtail.failure", default=False)
    error_type: _Name | None = field(name="exception.type", default=None)
    error: str | None = field(name="exception.message", default=None)
    traceback: str | None = field(name="exception.stacktrace", default=None)
    corruption: _Name | None = field(name="swallowtail.corruption", default=None)
    database: _Name | None = field(name="swallowtail.database", default=None)
    contention: bool = field(name="swallowtail.contention", default=False)
    fingerprint: _Name = field(name="swallowtail.fingerprint", default="")
    weight: Annotated[int, Meta(ge=1, le=10**9)] = field(name="swallowtail.weight", default=1)
    source: str = field(name=PATH, default="")
    line: Annotated[int, Meta(ge=0, lt=1 << 62)] = field(name=LINE, default=0)
    cut: bool = field(name="swallowtail.cut", default=False)
    catch_up: bool = field(name="swallowtail.catch_up", default=False)
    fields: str | None = field(name="swallowtail.fields", default=None)
    is_resent: bool = field(name="swallowtail.resent", default=False)
    is_unstamped: bool = field(name="swallowtail.unstamped", default=False)


class _Standard(Struct, array_like=True, gc=False):
    host: _Name
    service: _Name
    version: _Name | None
    tag: Annotated[str, Meta(max_length=200)]
    level: Literal["", "debug", "info", "warning", "error", "critical"]
    message: str


# From `failure` to `catch_up`: those that an event has under the same name.
_COPIED = _Attributes.__struct_fields__[3:-3]
_RESERVED = frozenset(_Attributes.__struct_encode_fields__)
_as_object = msgspec.json.Decoder(dict[str, Any]).decode


def receipt_of(uid: str) -> str:
    """Return the UUID, as 32 hexadecimal digits, under which a record's uid is remembered."""
    return hashlib.blake2b(uid.encode(), digest_size=16).hexdigest()


def microseconds(moment: datetime) -> int:
    """Since 1970, exactly: `timestamp()` is a float."""
    return (moment - _EPOCH) // _MICROSECOND


def encode(parcels: Iterable[Parcel], about: Mapping[str, Any], *, spread: bool = False) -> bytes:
    """`about` describes the sender. `spread` makes each field an attribute of its own."""
    request: Any = ExportLogsServiceRequest()
    records, current = None, None
    for parcel in parcels:
        event = parcel.event
        resource = (event.host, event.service, event.version) if event else (None, None, None)
        # Runs and not groups, so that the order is kept.
        if records is None or (resource, parcel.redaction) != current:
            current = resource, parcel.redaction
            records = add_scope(
                request, resource, SCOPE, {**about, REDACTION: parcel.redaction or ""}
            )
        _write(records.add(), parcel, spread)
    return bytes(request.SerializeToString())


def add_scope(
    request: Any, resource: Iterable[str | None], name: str, about: Mapping[str, Any]
) -> Any:
    """Returns its list of records. `resource` is the host, the service and its version."""
    group = request.resource_logs.add()
    named = zip(RESOURCE, resource, strict=True)
    _write_pairs(group.resource.attributes, {k: v for k, v in named if v is not None})
    logs = group.scope_logs.add()
    logs.scope.name, logs.scope.version = name, __version__
    _write_pairs(logs.scope.attributes, about)
    return logs.log_records


def _write(record: Any, parcel: Parcel, spread: bool) -> None:
    if (event := parcel.event) is None:
        own = _Attributes(parcel.uid, parcel.revision, withdrawn=True)
        _write_pairs(record.attributes, msgspec.to_builtins(own))
        return
    record.time_unix_nano = max(microseconds(event.time), 0) * 1000
    record.observed_time_unix_nano = microseconds(event.received) * 1000
    record.body.string_value, record.event_name = event.message, event.tag or ""
    if event.level:
        record.severity_number, record.severity_text = _SEVERITIES[event.level], event.level
    copied: list[Any] = [getattr(event, name) for name in _COPIED]
    own = _Attributes(parcel.uid, parcel.revision, False, *copied)
    own.is_resent, own.is_unstamped = parcel.is_resent, parcel.is_unstamped
    if not (spread and _spread(record, event.fields)):
        own.fields = event.fields
    _write_pairs(record.attributes, msgspec.to_builtins(own) | (parcel.labels or {}))


def _spread(record: Any, encoded: str) -> bool:
    """Returns whether the attributes say exactly what the fields do."""
    if len(encoded) > _MAX_SPREAD:
        return False
    fields = _as_object(encoded)
    for name, digits in (("trace_id", 32), ("span_id", 16)):
        if isinstance(id := fields.get(name), str) and len(id) == digits and _HEX.fullmatch(id):
            setattr(record, name, bytes.fromhex(id))
    free = _fields_among(fields)
    return _write_pairs(record.attributes, free) and len(free) == len(fields)


def _fields_among(attributes: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in attributes.items()
        if key and key not in _RESERVED and not key.startswith("swallowtail.")
    }


def _write_pairs(pairs: Any, values: Mapping[str, Any], depth: int = 0) -> bool:
    exact = True
    for key, value in values.items():
        if type(value) is str:
            pairs.add(key=key).value.string_value = value
        else:
            exact &= _write_value(pairs.add(key=key).value, value, depth)
    return exact


def _write_value(target: Any, value: Any, depth: int) -> bool:
    if isinstance(value, bool):
        target.bool_value = value
    elif isinstance(value, int) and -(1 << 63) <= value < 1 << 63:
        target.int_value = value
    elif isinstance(value, float):
        target.double_value = value
    elif isinstance(value, dict) and depth < _MAX_SPREAD_DEPTH:
        target.kvlist_value.SetInParent()
        return _write_pairs(target.kvlist_value.values, value, depth + 1)
    elif isinstance(value, list) and depth < _MAX_SPREAD_DEPTH:
        target.array_value.SetInParent()
        exact = [_write_value(target.array_value.values.add(), each, depth + 1) for each in value]
        return all(exact)
    elif value is not None:
        target.string_value = as_text(value)
        return isinstance(value, str)
    return True


def decode(log: Log, resource: dict[str, Any], feed: str) -> Parcel:
    """Raises `ValueError` for what no Swallowtail writes. The event has no id or arrival yet."""
    if log.size > _MAX_SIZE:
        raise ValueError(f"it is over {_MAX_SIZE:,} bytes")
    own = msgspec.convert(log.attributes, _Attributes)
    if own.withdrawn:
        return Parcel(own.uid, own.revision, None)
    origin = map(resource.get, RESOURCE)
    said = msgspec.convert([*origin, log.event_name, log.severity_text, log.body], _Standard)
    time = _EPOCH + _MICROSECOND * (log.time // 1000)
    if time.year > 2200:
        raise ValueError("its time is out of range")
    event = Event(
        id=0,
        time=time,
        received=time,
        host=said.host,
        service=said.service,
        tag=said.tag or None,
        failure=own.failure,
        level=said.level or None,
        message=said.message,
        error_type=own.error_type,
        error=own.error,
        traceback=own.traceback,
        corruption=own.corruption,
        database=own.database,
        contention=own.contention,
        fingerprint=own.fingerprint,
        fields=_checked(own.fields or as_text(_fields_among(log.attributes))),
        version=said.version,
        weight=own.weight,
        source=own.source,
        line=own.line,
        cut=own.cut,
        catch_up=own.catch_up,
        feed=feed,
    )
    return Parcel(
        own.uid, own.revision, event, is_resent=own.is_resent, is_unstamped=own.is_unstamped
    )


def _checked(encoded: str) -> str:
    fields = _as_object(encoded)
    if encoded.count("{") + encoded.count("[") > MAX_DEPTH and flatten_beyond_limit(fields):
        return as_text(fields)
    return encoded
