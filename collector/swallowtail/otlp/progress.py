"""How a shipper and a collector agree on what is stored.

Each request names the last one that was acknowledged, and brings the read positions that go with
its events. The collector stores both together. So it can tell that it has lost something, and it
can tell a shipper where to go on from, whichever of the two has lost its state.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from swallowtail.model.shipping import Position, ShipperProcess
from swallowtail.otlp.heartbeats import Span
from swallowtail.otlp.logs import MalformedError
from swallowtail.otlp.whole import add_scope
from swallowtail.text import shorten

SCOPE = "swallowtail.progress"  # it has no records, so a receiver that does not know it skips it
AHEAD = 409  # the answer to a request that follows one which the store lacks
HOST_NAME = r"[\w.:@-]{1,200}"

_Id = Annotated[str, Meta(pattern=r"^\w{1,64}$")]
_Sequence = Annotated[int, Meta(ge=0, lt=1 << 62)]


class Shared(Struct, array_like=True):
    """A piece of a shipper's reading state."""

    value: str  # JSON that only shippers read
    open_uids: list[str] = field(default_factory=list)  # of records that may still grow


Checkpoint = dict[str, Shared | None]  # by key; None removes


class Progress(Struct, kw_only=True):
    """What a shipper says of itself in each request."""

    host: Annotated[str, Meta(pattern=rf"^{HOST_NAME}\Z")]
    spool: _Id
    process: _Id
    follows: _Id
    expect_every: Span | None
    has_stopped: bool = False
    after: _Sequence  # the last request whose acknowledgement made it drop something
    sequence: _Sequence  # its clock in microseconds, and higher in each request
    positions: Checkpoint = field(default_factory=dict)

    def kept(self) -> list[Shared]:
        return [each for each in self.positions.values() if each]


class Kept(Struct):
    """The positions that a collector holds of one spool."""

    spool: str
    is_own: bool  # it is that of the shipper that asks, under the same host name
    has_stopped: bool
    values: dict[str, str]


class Standing(Struct):
    """How far a shipper, and those that came before it under its host name, are stored."""

    sequence: int = 0
    last_stored: datetime | None = None
    spools: list[Kept] = field(default_factory=list)

    @property
    def own_values(self) -> dict[str, str]:
        return next((each.values for each in self.spools if each.is_own), {})


def encode(progress: Progress) -> bytes:
    """Return a request of its own. Protobuf joins two requests that follow one another."""
    request: Any = ExportLogsServiceRequest()
    about = {SCOPE: msgspec.json.encode(progress).decode()}
    add_scope(request, (progress.host, "swallowtail", None), SCOPE, about)
    return bytes(request.SerializeToString())


def decode(about: Mapping[str, Any]) -> Progress:
    try:
        return msgspec.json.decode(str(about.get(SCOPE)), type=Progress)
    except (msgspec.DecodeError, RecursionError) as error:
        cause = shorten(str(error), 300)
        raise MalformedError(f"The shipper's progress cannot be read: {cause}.") from None


def latest_of(processes: Sequence[ShipperProcess], host: str, spool: str) -> ShipperProcess | None:
    """Return the process that knows how far a spool is stored, under this host name if any does."""
    with_spool = [each for each in processes if each.spool == spool]
    return max(
        with_spool, key=lambda each: (each.host == host, each.sequence, each.heard), default=None
    )


def standing(
    processes: Sequence[ShipperProcess], positions: Sequence[Position], host: str, spool: str
) -> Standing:
    """Answer a shipper, from the processes and positions that have its host name or its spool."""
    kept: dict[tuple[str, str], Kept] = {}
    for position in positions:
        owner = (position.host, position.spool)
        if owner not in kept:
            last = latest_of(processes, *owner)
            has_stopped = last is not None and last.has_stopped
            kept[owner] = Kept(position.spool, owner == (host, spool), has_stopped, {})
        kept[owner].values[position.key] = position.value
    own = latest_of(processes, host, spool)
    if own is None:
        return Standing(spools=list(kept.values()))
    return Standing(own.sequence, own.last_stored, list(kept.values()))
