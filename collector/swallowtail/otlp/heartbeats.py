"""A shipper's heartbeat: that it is alive, and how its reading goes."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from swallowtail.model.evidence import PastWrites
from swallowtail.otlp.whole import add_scope

SCOPE = "swallowtail.heartbeat"
MAX_ENTRIES = 2000  # in each list of one heartbeat; a shipper with more sends several

_Text = Annotated[str, Meta(max_length=10_000)]
_Count = Annotated[int, Meta(ge=0, le=1 << 50)]
Span = Annotated[float, Meta(ge=0, le=timedelta(days=36500).total_seconds())]
_Bounded = Meta(max_length=MAX_ENTRIES)


class Account(Struct, kw_only=True):
    """A ledger. Ages stand in for times, in seconds, so that the two clocks need not agree."""

    path: _Text
    lines: _Count = 0
    events: _Count = 0
    flaws: dict[str, tuple[_Count, _Text, _Count]] = field(default_factory=dict)
    error: _Text | None = None
    error_age: Span = 0
    write_age: Span | None = None
    is_log: bool = True  # a pattern or the spool has a ledger only once it has had an error
    deleted_age: Span | None = None
    is_dropped: bool = False
    past: PastWrites | None = None  # by the log's own stamps
    source: _Text | None = None  # the first path of the source that it belongs to


class Expectation(Struct):
    """A source that has, or once had, an `expect_every` of its own."""

    name: _Text
    every: Span | None
    write_age: Span


class Loss(Struct):
    id: _Text
    path: _Text
    bytes: _Count | None
    reason: _Text
    closed: bool = False  # the bytes turned up after all
    events: _Count | None = None
    since: Annotated[datetime, Meta(tz=True)] | None = None  # by the collector's clock
    is_shortfall: bool = False  # the events had been acknowledged, and the store has lost them
    presumes_dead: _Text | None = None  # a spool; if it is heard from again, nothing was lost


class Heartbeat(Struct, kw_only=True):
    expect_every: Span | None = None
    retiring: bool = False
    accounts: Annotated[list[Account], _Bounded] = field(default_factory=list)
    expectations: Annotated[list[Expectation], _Bounded] = field(default_factory=list)
    losses: Annotated[list[Loss], _Bounded] = field(default_factory=list)


def encode(beat: Heartbeat, host: str, about: Mapping[str, Any]) -> bytes:
    request: Any = ExportLogsServiceRequest()
    record = add_scope(request, (host, "swallowtail", None), SCOPE, about).add()
    record.event_name, record.body.string_value = SCOPE, msgspec.json.encode(beat).decode()
    return bytes(request.SerializeToString())


def decode(body: object) -> Heartbeat:
    if not isinstance(body, str):
        raise ValueError("a heartbeat's body must be text")
    return msgspec.json.decode(body, type=Heartbeat)
