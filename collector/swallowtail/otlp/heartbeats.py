"""The heartbeat, by which a shipper says that it is alive and how its reading goes."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from swallowtail.model.evidence import PastWrites
from swallowtail.model.recognition import Recognition
from swallowtail.otlp.event_codec import add_own_scope

SCOPE = "swallowtail.heartbeat"
MAX_ENTRIES = 2000  # in each list of one heartbeat; a shipper with more sends several

_Text = Annotated[str, Meta(max_length=10_000)]
_Count = Annotated[int, Meta(ge=0, le=1 << 50)]
Seconds = Annotated[float, Meta(ge=0, le=timedelta(days=36500).total_seconds())]
_Bounded = Meta(max_length=MAX_ENTRIES)


class LogStatus(Struct, kw_only=True):
    """One log's ledger. It has ages in place of times, so that the two clocks need not agree."""

    path: _Text
    lines: _Count = 0
    events: _Count = 0
    flaws: dict[str, tuple[_Count, _Text, _Count]] = field(default_factory=dict)
    error: _Text | None = None
    error_age: Seconds = 0
    write_age: Seconds | None = None
    is_log: bool = True  # a pattern or the spool has a ledger only once it has had an error
    deleted_age: Seconds | None = None
    is_dropped: bool = False
    past: PastWrites | None = None  # by the log's own stamps
    recognition: Recognition | None = None
    source: _Text | None = None  # the first path of the source that it belongs to


class ExpectedSource(Struct):
    """A source that has, or once had, an `expect_every` of its own."""

    name: _Text
    every: Seconds | None
    write_age: Seconds


class Loss(Struct):
    """Bytes or events that will never arrive. The collector shows it as a gap."""

    id: _Text
    path: _Text
    bytes: _Count | None
    reason: _Text
    closed: bool = False  # the bytes turned up after all
    events: _Count | None = None
    since: Annotated[datetime, Meta(tz=True)] | None = None  # by the collector's clock
    is_shortfall: bool = False  # the events had been acknowledged, and the store has lost them
    presumes_dead: _Text | None = None  # a spool; if it is heard from again, nothing was lost


class ShipperHeartbeat(Struct, kw_only=True):
    """The state of a shipper's logs, and any losses that it has to announce."""

    expect_every: Seconds | None = None
    environment: _Text | None = None  # if all of its sources have the same
    retiring: bool = False  # the host is to be expected no more
    logs: Annotated[list[LogStatus], _Bounded] = field(name="accounts", default_factory=list)
    # How many logs the shipper has. If `logs` has so many, it has forgotten any other.
    all_logs: _Count | None = None
    expectations: Annotated[list[ExpectedSource], _Bounded] = field(default_factory=list)
    losses: Annotated[list[Loss], _Bounded] = field(default_factory=list)


def encode(beat: ShipperHeartbeat, host: str, about: Mapping[str, Any]) -> bytes:
    """Return a request that holds one heartbeat. `about` becomes its scope's attributes."""
    request: Any = ExportLogsServiceRequest()
    record = add_own_scope(request, host, SCOPE, about).add()
    record.event_name = SCOPE
    record.body.string_value = msgspec.json.encode(beat).decode()
    return bytes(request.SerializeToString())


def decode(body: object) -> ShipperHeartbeat:
    """Return the heartbeat in a record's body. Raise `ValueError` if it holds none."""
    if not isinstance(body, str):
        raise ValueError("a heartbeat's body must be text")
    return msgspec.json.decode(body, type=ShipperHeartbeat)
