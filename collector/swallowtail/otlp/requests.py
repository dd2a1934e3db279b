"""From a request's body to what it brings, and from the outcome to the answer's body."""

import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from swallowtail.model.reading import Flaw
from swallowtail.otlp import from_json, from_protobuf, heartbeats, plain, progress, whole
from swallowtail.otlp.heartbeats import Heartbeat
from swallowtail.otlp.logs import JSON, LARGE, Log, MalformedError, Scope, TooLargeError
from swallowtail.otlp.plain import Plain
from swallowtail.otlp.progress import Progress
from swallowtail.otlp.whole import Parcel
from swallowtail.text import one_line, shorten

ENCODINGS = {"identity": 0, "gzip": 31, "x-gzip": 31, "deflate": 15}  # as zlib's `wbits`
_MAX_MEMBERS = 64  # of a gzip stream
_OVERHEAD = 200  # what a record costs in memory, beyond its size on the wire


class Sender(NamedTuple):
    feed: str
    is_shipper: bool
    redaction: object  # the digest of the settings that its events were redacted under


class Arrival(msgspec.Struct, gc=False):
    sender: Sender
    receipt: str | None  # the UUID under which its uid is remembered
    content: Plain | Parcel | Heartbeat | Flaw  # a flaw stands for a record that it has spoilt
    size: int


@dataclass(eq=False)
class Export:
    """One request."""

    arrivals: list[Arrival] = field(default_factory=list)
    catching_up: dict[str, bool] = field(default_factory=dict)  # by shipper
    size: int = 0
    rejected: int = 0
    complaint: str = ""
    shipper: str | None = None  # the host name of the shipper that sent it
    progress: Progress | None = None  # what that shipper says of itself, if it does
    is_ahead: bool = False  # it follows a request that the store lacks, and so was not stored

    @property
    def is_large(self) -> bool:
        return self.size > LARGE

    def reject(self, why: str) -> None:
        self.rejected += 1
        self.complaint = self.complaint or f"A record was rejected: {shorten(why, 300)}."


def read(body: bytes, media_type: str, encoding: str, peer: str, limit: int) -> Export:
    """`peer` stands in for a host that is not named. `limit` holds after decompression."""
    if ENCODINGS[encoding]:
        body = _inflate(body, ENCODINGS[encoding], limit)
    if len(body) > limit:
        raise TooLargeError(f"The body is over {limit:,} bytes. Send fewer records at a time.")
    export = Export()
    for scope in from_json.read(body) if media_type == JSON else from_protobuf.read(body):
        if scope.name == progress.SCOPE:
            export.progress = progress.decode(scope.attributes)
            export.shipper = export.progress.host
            export.size += sum(len(each.value) for each in export.progress.kept())
        elif scope.logs or scope.malformed:
            _add(export, scope, peer)
    if export.arrivals and all(isinstance(each.content, Flaw) for each in export.arrivals):
        raise MalformedError(f"The request has no record that can be read. {export.complaint}")
    export.size += sum(arrival.size for arrival in export.arrivals)
    return export


def _inflate(body: bytes, bits: int, limit: int) -> bytes:
    """Stops one byte past the limit."""
    pieces, room = [], limit + 1
    try:
        while body and room:
            stream = zlib.decompressobj(bits)
            pieces.append(stream.decompress(body, room))
            body, room = stream.unused_data, room - len(pieces[-1])
            if room and (not stream.eof or len(pieces) > _MAX_MEMBERS):
                raise zlib.error
    except zlib.error:
        raise MalformedError("The body is not what its Content-Encoding says.") from None
    return b"".join(pieces)


def _add(export: Export, scope: Scope, peer: str) -> None:
    shared = plain.identity(scope.resource)
    is_ours = scope.name in (whole.SCOPE, heartbeats.SCOPE)
    sender = _sender(scope.attributes if is_ours else {}, shared.get("host.name", peer))
    if sender.is_shipper:
        export.shipper = export.shipper or sender.feed.partition(":")[2]
        export.catching_up[sender.feed] = scope.attributes.get(whole.CATCHING_UP) is True
    for cause in scope.malformed:
        export.reject(cause)
        export.arrivals.append(Arrival(sender, None, Flaw.BROKEN_RECORD, _OVERHEAD))
    if is_ours:
        for log in scope.logs:
            try:
                export.arrivals.append(_from_swallowtail(log, scope, sender))
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                # domain: info - the answer says so, and the other records are stored
                export.reject(str(error))
        return
    # Applications number their records, too, so a uid is unique only within its service.
    prefix = f"{shared.get('host.name')}\0{shared.get('service.name')}\0"
    for log in scope.logs:
        if not plain.is_ours(log):
            record = plain.read(log, shared, peer)
            receipt = record.uid and whole.receipt_of(prefix + record.uid)
            export.arrivals.append(Arrival(sender, receipt, record, log.size + _OVERHEAD))


def _sender(about: dict[str, Any], host: str) -> Sender:
    shipper = about.get(whole.SHIPPER)
    kind, host = ("ship", shipper) if shipper and isinstance(shipper, str) else ("otlp", host)
    feed = f"{kind}:{one_line(shorten(host, 200)).replace(' ', '_')}"
    return Sender(feed, kind == "ship", about.get(whole.REDACTION))


def _from_swallowtail(log: Log, scope: Scope, sender: Sender) -> Arrival:
    size = log.size + _OVERHEAD
    if scope.name == whole.SCOPE:
        parcel = whole.decode(log, scope.resource, sender.feed)
        return Arrival(sender, whole.receipt_of(parcel.uid), parcel, size)
    if not sender.is_shipper:
        raise ValueError("a heartbeat must name its shipper")
    return Arrival(sender, None, heartbeats.decode(log.body), size)


def success(export: Export, media_type: str) -> bytes:
    if media_type == JSON:
        partial = {"rejectedLogRecords": str(export.rejected), "errorMessage": export.complaint}
        return msgspec.json.encode({"partialSuccess": partial} if export.rejected else {})
    answer = ExportLogsServiceResponse()
    if export.rejected:
        answer.partial_success.rejected_log_records = export.rejected
        answer.partial_success.error_message = export.complaint
    return bytes(answer.SerializeToString())


def failure(text: str, media_type: str) -> bytes:
    if media_type == JSON:
        return msgspec.json.encode({"message": text})
    return bytes(Status(message=text).SerializeToString())
