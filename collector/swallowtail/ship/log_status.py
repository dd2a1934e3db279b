"""Describes a shipper's logs for its heartbeat."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from msgspec.structs import replace

from swallowtail.model.reading import Ledger, SourceState
from swallowtail.otlp.heartbeats import ExpectedSource, LogStatus, ShipperHeartbeat
from swallowtail.ship.options import ShipOptions
from swallowtail.sources.reader import SourceReader

_LONGEST_AGE = 1e9  # seconds


def heartbeat(
    options: ShipOptions,
    reader: SourceReader,
    states: Mapping[str, SourceState],
    now: datetime,
    paused: str | None,
) -> ShipperHeartbeat:
    """Describe every log, those with errors first. `paused` says why nothing is being read."""
    spool = LogStatus(path=str(options.folder), error=paused, is_log=False)
    logs = [*_logs(options, reader, states, now), spool]
    logs.sort(key=lambda each: (not each.error, each.write_age or 0))
    expectations = _expectations(options, states, now)
    return replace(
        options.bare_heartbeat(), logs=logs, all_logs=len(logs), expectations=expectations
    )


def _logs(
    options: ShipOptions, reader: SourceReader, states: Mapping[str, SourceState], now: datetime
) -> Iterable[LogStatus]:
    followed_patterns = options.patterns
    followed_logs = {ledger.id for ledger in reader.ledgers(followed_patterns)}
    source_of = {
        pattern: source.patterns[0]
        for source in options.wanted.sources
        for pattern in source.patterns
    }
    logs = {id: LogStatus(path=id, is_log=False, source=source_of.get(id)) for id in states}
    for ledger in reader.ledgers():
        status = _status_of(ledger, now)
        status.source = source_of.get(ledger.pattern)
        status.is_dropped = ledger.is_dropped or status.source is None
        if ledger.id not in followed_logs:
            status.error = None  # it is still listed, so that an alert about it ends
        logs[ledger.id] = status
    for id, state in states.items():
        if state.unmatched_since and id in followed_patterns:
            logs[id].error = "it matches no file"
            logs[id].error_age = _age(state.unmatched_since, now)
    return logs.values()


def _expectations(
    options: ShipOptions, states: Mapping[str, SourceState], now: datetime
) -> list[ExpectedSource]:
    # Every source is listed, so that an `expect_every` which was removed ends at the collector too.
    expected = {id: ExpectedSource(id, every=None, write_age=0) for id in states}
    for source in options.wanted.sources:
        own = [states[pattern] for pattern in source.patterns if pattern in states]
        if source.expect_every and own:
            writes = [state.last_write for state in own if state.last_write]
            quiet_since = max(writes or [state.first_seen for state in own])
            name = source.patterns[0]
            expected[name] = ExpectedSource(
                name, every=source.expect_every.total_seconds(), write_age=_age(quiet_since, now)
            )
    return list(expected.values())


def _status_of(ledger: Ledger, now: datetime) -> LogStatus:
    status = LogStatus(
        path=ledger.id,
        lines=max(ledger.lines, 0),
        events=max(ledger.events, 0),
        flaws={name: (each.count, each.path, each.line) for name, each in ledger.flaws.items()},
        error=ledger.error,
        error_age=_age(ledger.error_since or now, now),
        past=ledger.past,
        recognition=ledger.recognition,
    )
    if ledger.last_write:
        status.write_age = _age(ledger.last_write, now)
    if ledger.deleted_at:
        status.deleted_age = _age(ledger.deleted_at, now)
    return status


def _age(moment: datetime, now: datetime) -> float:
    return min(max((now - moment).total_seconds(), 0), _LONGEST_AGE)
