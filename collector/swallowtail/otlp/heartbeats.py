"""A shipper's heartbeat: that it is alive, and how its reading goes."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from swallowtail.model.batch import Batch
from swallowtail.model.reading import Flaw, FlawCount, Gap, Ledger, SourceState
from swallowtail.model.state import State
from swallowtail.otlp.whole import add_scope

SCOPE = "swallowtail.heartbeat"
MAX_ENTRIES = 2000  # in each list

_Text = Annotated[str, Meta(max_length=10_000)]
_Count = Annotated[int, Meta(ge=0, le=1 << 50)]
_Span = Annotated[float, Meta(ge=0, le=timedelta(days=36500).total_seconds())]
_Bounded = Meta(max_length=MAX_ENTRIES)


class Account(Struct, kw_only=True):
    """A ledger. Ages stand in for times, in seconds, so that the two clocks need not agree."""

    path: _Text
    lines: _Count = 0
    events: _Count = 0
    flaws: dict[str, tuple[_Count, _Text, _Count]] = field(default_factory=dict)
    error: _Text | None = None
    error_age: _Span = 0
    write_age: _Span | None = None
    is_log: bool = True  # a pattern or the spool has a ledger only once it has had an error


class Expectation(Struct):
    """A source that has, or once had, an `expect_every` of its own."""

    name: _Text
    every: _Span | None
    write_age: _Span


class Loss(Struct):
    id: _Text
    path: _Text
    bytes: _Count | None
    reason: _Text
    closed: bool = False  # the bytes turned up after all


class Heartbeat(Struct, kw_only=True):
    expect_every: _Span | None = None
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


def note_alive(feed: str, state: State, batch: Batch, now: datetime) -> SourceState:
    """The feed's state, which is now in the batch."""
    known = batch.sources.get(feed) or state.sources.get(feed)
    source = replace(known) if known else SourceState(id=feed, first_seen=now, remote=True)
    hour = now.replace(minute=0, second=0, microsecond=0)
    if source.last_write is None or source.last_write < hour:
        batch.alive.add((feed, hour))
    source.last_write, batch.sources[feed] = now, source
    return source


def record(beat: Heartbeat, feed: str, state: State, batch: Batch, now: datetime) -> None:
    """Put into the batch whatever the heartbeat changes."""
    if beat.retiring:
        _retire(feed, state, batch)
        return
    note_alive(feed, state, batch, now).expect_every = beat.expect_every
    for account in beat.accounts:
        known = state.ledgers.get(f"{feed} {account.path}")
        ledger = _ledger(account, feed, known, now)
        if ledger != known and (account.is_log or account.error or known):
            batch.ledgers[ledger.id] = ledger
    for each in beat.expectations:
        id, written = f"{feed} {each.name}", now - timedelta(seconds=each.write_age)
        if (before := state.sources.get(id)) or each.every:
            source = before or SourceState(id=id, first_seen=now, remote=True)
            batch.sources[id] = replace(source, last_write=written, expect_every=each.every)
    for loss in beat.losses:
        _record_loss(loss, feed, state, batch, now)


def _ledger(account: Account, feed: str, known: Ledger | None, now: datetime) -> Ledger:
    ledger = Ledger(
        id=f"{feed} {account.path}",
        pattern=feed,
        lines=account.lines,
        events=account.events,
        flaws={k: FlawCount(*each) for k, each in account.flaws.items() if k in Flaw.__members__},
        error=account.error,
    )
    if account.error:
        since = known.error_since if known else None
        ledger.error_since = since or now - timedelta(seconds=account.error_age)
    if known and known.lines == account.lines:
        ledger.last_write = known.last_write
    elif account.write_age is not None:
        ledger.last_write = now - timedelta(seconds=account.write_age)
    return ledger


def _record_loss(loss: Loss, feed: str, state: State, batch: Batch, now: datetime) -> None:
    """It is dated when it is heard of, so that a gap from a long outage still alerts."""
    id = f"{feed} {loss.id}"
    if loss.closed:
        batch.gaps = [gap for gap in batch.gaps if gap.id != id]
        if state.gaps.get(id):
            batch.closed_gaps.append(id)
    elif not state.gaps.get(id):
        family = f"{feed} {loss.path}"
        if state.ledgers.get(family) is None:  # `status` shows a gap under its ledger
            batch.ledgers.setdefault(family, Ledger(id=family, pattern=feed))
        batch.gaps.append(Gap(id=id, family=family, time=now, bytes=loss.bytes, reason=loss.reason))


def _retire(feed: str, state: State, batch: Batch) -> None:
    for source in [*state.sources, *batch.sources.values()]:
        if source.id == feed or source.id.startswith(f"{feed} "):
            batch.sources[source.id] = replace(source, expect_every=None)
    for ledger in [*state.ledgers, *batch.ledgers.values()]:
        if ledger.pattern == feed and ledger.error:
            batch.ledgers[ledger.id] = replace(ledger, error=None, error_since=None)
