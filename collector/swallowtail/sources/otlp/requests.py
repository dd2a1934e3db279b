"""Decodes a request's body into the records that it brings, and encodes the answer's body."""

import zlib
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from google.protobuf.empty_pb2 import Empty  # type: ignore[import-untyped]
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from swallowtail.common.text import one_line, shorten
from swallowtail.model.reading import Flaw
from swallowtail.otlp import (
    app_records,
    event_codec,
    from_json,
    from_protobuf,
    heartbeats,
    progress,
)
from swallowtail.otlp.app_records import AppRecord
from swallowtail.otlp.event_codec import Parcel
from swallowtail.otlp.heartbeats import ShipperHeartbeat
from swallowtail.otlp.logs import JSON, LARGE, MalformedError, OtlpRecord, OtlpScope, TooLargeError
from swallowtail.otlp.progress import ShipperProgress
from swallowtail.otlp.resources import Resource
from swallowtail.sources.otlp.spans.logged import LoggedExceptions
from swallowtail.sources.otlp.spans.places import SpanEnding, TracePlace

ENCODINGS = {"identity": 0, "gzip": 31, "x-gzip": 31, "deflate": 15}  # as zlib's `wbits`
_MAX_GZIP_MEMBERS = 64
_MAX_STREAM = 4096  # characters in a stream's name
OVERHEAD = 200  # what a record costs in memory, beyond its size on the wire


class _AnyObject(msgspec.Struct):
    """A JSON object, of which nothing is kept."""


class RecordSender(NamedTuple):
    """Who sent the records of one scope."""

    feed: str
    is_shipper: bool
    redaction: object  # the digest of the settings that they were redacted under
    stream: str  # the file or journal that a shipper has read them from, if it says so


class ReceivedRecord(msgspec.Struct, gc=False):
    """One record of a request. A record that could not be read has a `Flaw` as its content."""

    sender: RecordSender
    receipt: str | None  # the UUID under which its uid is remembered
    content: AppRecord | Parcel | ShipperHeartbeat | SpanEnding | Flaw
    size: int
    place: TracePlace | None = None  # for an exception that others of its trace may repeat


@dataclass(eq=False)
class ExportRequest:
    """One decoded request, and what its sender must be told."""

    records: list[ReceivedRecord] = field(default_factory=list)
    size: int = 0
    shipper: str | None = None  # the host name of the shipper that sent it
    progress: ShipperProgress | None = None  # what that shipper says of itself, if it does
    catching_up: dict[str, bool] = field(default_factory=dict)  # by the shipper's feed
    rejected: int = 0
    first_rejection: str = ""
    counts: Counter[str] = field(default_factory=Counter)  # of spans and metrics, for `status`
    is_ahead: bool = False  # it follows a request that the store lacks, and so was not stored

    @property
    def is_large(self) -> bool:
        return self.size > LARGE

    def reject(self, reason: str) -> None:
        """Count a record that cannot be used. The answer gives the first one's reason."""
        self.rejected += 1
        if not self.first_rejection:
            self.first_rejection = f"A record was rejected: {shorten(reason, 300)}."


def unpack(body: bytes, encoding: str, limit: int) -> bytes:
    """Return a body without its compression, or raise if that is over `limit` bytes."""
    if ENCODINGS[encoding]:
        body = _inflate(body, ENCODINGS[encoding], limit)
    if len(body) > limit:
        raise TooLargeError(f"The body is over {limit:,} bytes. Send fewer records at a time.")
    return body


def read_logs(body: bytes, media_type: str, peer: str) -> ExportRequest:
    """Decode an export of logs. `peer` is the host if none is named."""
    codec = from_json if media_type == JSON else from_protobuf
    request = ExportRequest()
    resources: dict[int, Resource] = {}  # by the id of their attributes, which scopes share
    for scope in codec.read(body):
        if scope.name == progress.SCOPE:
            request.progress = progress.decode(scope.attributes)
            request.shipper = request.progress.host
            request.size += progress.size_of(request.progress.positions)
        elif scope.logs or scope.malformed:
            if id(scope.resource) not in resources:
                resources[id(scope.resource)] = Resource(scope.resource)
            _add_scope(request, scope, resources[id(scope.resource)], peer)
    if request.records and all(isinstance(each.content, Flaw) for each in request.records):
        raise MalformedError(
            f"The request has no record that can be read. {request.first_rejection}"
        )
    request.size += sum(record.size for record in request.records)
    return request


def read_metrics(body: bytes, media_type: str) -> ExportRequest:
    """Check an export of metrics, which is counted and dropped."""
    try:
        if media_type == JSON:
            msgspec.json.decode(body, type=_AnyObject)
        else:
            Empty.FromString(body)
    except (msgspec.DecodeError, DecodeError, RecursionError):
        raise MalformedError("The body is not an OTLP metrics request.") from None
    return ExportRequest(counts=Counter(metric_exports=1))


def success(request: ExportRequest, media_type: str, rejected_key: str) -> bytes:
    """Return the body of the answer to a request that is stored, perhaps without some records."""
    if media_type == JSON:
        if not request.rejected:
            return b"{}"
        partial = {
            rejected_key: str(request.rejected),
            "errorMessage": request.first_rejection,
        }
        return msgspec.json.encode({"partialSuccess": partial})
    answer = ExportLogsServiceResponse()  # on the wire, every signal's answer is the same
    if request.rejected:
        answer.partial_success.rejected_log_records = request.rejected
        answer.partial_success.error_message = request.first_rejection
    return bytes(answer.SerializeToString())


def failure(text: str, media_type: str) -> bytes:
    """Return the body of the answer to a request that is refused."""
    if media_type == JSON:
        return msgspec.json.encode({"message": text})
    return bytes(Status(message=text).SerializeToString())


def _inflate(body: bytes, wbits: int, limit: int) -> bytes:
    """Decompress a body, and stop one byte past the limit."""
    pieces = []
    room = limit + 1
    try:
        while body and room:
            member = zlib.decompressobj(wbits)
            pieces.append(member.decompress(body, room))
            room -= len(pieces[-1])
            body = member.unused_data
            if room and (not member.eof or len(pieces) > _MAX_GZIP_MEMBERS):
                raise zlib.error
    except zlib.error:
        raise MalformedError("The body is not what its Content-Encoding says.") from None
    return b"".join(pieces)


def _add_scope(request: ExportRequest, scope: OtlpScope, resource: Resource, peer: str) -> None:
    identity = resource.identity
    host = identity.get("host.name", peer)
    is_from_swallowtail = scope.name in (event_codec.SCOPE, heartbeats.SCOPE)
    sender = _sender(scope.attributes if is_from_swallowtail else {}, host)
    if sender.is_shipper:
        request.shipper = request.shipper or sender.feed.removeprefix("ship:")
        request.catching_up[sender.feed] = scope.attributes.get(event_codec.CATCHING_UP) is True
    for reason in scope.malformed:
        request.reject(reason)
        request.records.append(ReceivedRecord(sender, None, Flaw.BROKEN_RECORD, OVERHEAD))

    if is_from_swallowtail:
        for log in scope.logs:
            try:
                request.records.append(_from_swallowtail(log, scope, sender))
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                # domain: info - the answer says so, and the other records are stored
                request.reject(str(error))
        return

    # Applications number their records, too, so a uid is unique only within its instance.
    uid_prefix = resource.instance
    shared = resource.fields_for(scope.name)
    logged = LoggedExceptions(identity.get("service.name", ""))
    for log in scope.logs:
        if not app_records.is_ours(log):
            place = logged.place(log) if log.trace_id else None
            record = app_records.read(log, identity, shared, peer)
            receipt = record.uid and event_codec.receipt_of(uid_prefix + record.uid)
            size = log.size + shared.size + OVERHEAD
            request.records.append(ReceivedRecord(sender, receipt, record, size, place))


def _sender(attributes: dict[str, Any], host: str) -> RecordSender:
    redaction = attributes.get(event_codec.REDACTION)
    shipper = attributes.get(event_codec.SHIPPER)
    if shipper and isinstance(shipper, str):
        stream = str(attributes.get(progress.STREAM, ""))[:_MAX_STREAM]
        return RecordSender(_feed("ship", shipper), True, redaction, stream)
    return sender_on(host)._replace(redaction=redaction)


def sender_on(host: str) -> RecordSender:
    """Return the sender of an application's records."""
    return RecordSender(_feed("otlp", host), False, None, stream="")


def _feed(prefix: str, host: str) -> str:
    # It has no space, since a space divides a feed from the path of one of its logs.
    return f"{prefix}:{one_line(shorten(host, 200)).replace(' ', '_')}"


def _from_swallowtail(log: OtlpRecord, scope: OtlpScope, sender: RecordSender) -> ReceivedRecord:
    size = log.size + OVERHEAD
    if scope.name == event_codec.SCOPE:
        parcel = event_codec.decode(log, scope.resource, sender.feed)
        return ReceivedRecord(sender, event_codec.receipt_of(parcel.uid), parcel, size)
    if not sender.is_shipper:
        raise ValueError("a heartbeat must name its shipper")
    return ReceivedRecord(sender, None, heartbeats.decode(log.body), size)
