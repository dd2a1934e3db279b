"""`source-silent` and `pipeline`: the rules that watch Swallowtail's own inputs and outputs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain

from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import Signal, end_unless, fire, from_condition
from swallowtail.clock import format_duration, format_moment
from swallowtail.config.sources import Source
from swallowtail.model.alerts import Alert
from swallowtail.model.reading import Gap
from swallowtail.text import plural

DAMAGED_STORE = "damaged store"  # resolved by a person, unlike the rest
GAP_LASTS = timedelta(hours=24)


@dataclass(frozen=True)
class Facts:
    """What only the running process knows."""

    sources: tuple[Source, ...]  # those being read now
    started: datetime
    resident: bool = True  # under `run`; `ingest` cannot speak for what it does not read
    troubles: tuple[tuple[str, str, datetime], ...] = ()  # subject, summary, since


def on_tick(context: Context, facts: Facts) -> None:
    followed = {pattern for source in facts.sources for pattern in source.patterns}

    def is_out_of_sight(alert: Alert) -> bool:
        feed = (alert.memo or {}).get("feed")
        return not facts.resident and feed is not None and feed not in followed

    def keep_up(rule: str, signals: Iterable[Signal], why_ended: str) -> None:
        standing = {DAMAGED_STORE}
        for signal in signals:
            fire(context, signal)
            standing.add(signal.subject)
        end_unless(context, rule, lambda a: a.subject in standing or is_out_of_sight(a), why_ended)

    silent = chain(_silent_sources(context, facts), _silent_shippers(context, facts))
    keep_up("source-silent", silent, "It is writing again, or is no longer expected.")
    keep_up("pipeline", _faults(context, facts, followed), "The fault is over.")


def _silent_sources(context: Context, facts: Facts) -> Iterator[Signal]:
    for source in facts.sources:
        states = list(filter(None, map(context.state.sources.get, source.patterns)))
        if source.expect_every and states:
            writes = [state.last_write for state in states if state.last_write]
            last = max(writes or [state.first_seen for state in states])
            if context.now - last >= source.expect_every:
                name = ", ".join(source.patterns)
                signal = _silence(context, name, source.patterns[0], last, source.expect_every)
                signal.hosts = [source.host] if source.host else []
                yield signal


def _silent_shippers(context: Context, facts: Facts) -> Iterator[Signal]:
    for state in context.state.sources:
        if not (facts.resident and state.expect_every and state.last_write):
            continue
        every, heard = timedelta(seconds=state.expect_every), state.last_write
        known = context.state.alert("source-silent", state.id)
        if not (known and known.is_open):
            heard = max(heard, facts.started)  # it cannot be heard while the collector is down
        if context.now - heard >= every:
            signal = _silence(context, state.id, state.id, state.last_write, every)
            signal.hosts = [state.id.partition(":")[2].partition(" ")[0]]
            yield signal


def _silence(context: Context, name: str, feed: str, last: datetime, every: timedelta) -> Signal:
    summary = f"{name} has written nothing since {format_moment(last)}"
    signal = from_condition(context, "source-silent", name, summary, last)
    signal.details = [f"It is expected to write every {format_duration(every)}."]
    signal.memo, signal.lasting = {"feed": feed}, True
    return signal


def _faults(context: Context, facts: Facts, followed: set[str]) -> Iterator[Signal]:
    state = context.state
    cutoff = context.now - context.config.settings.rules.pipeline.after

    def fault(subject: str, summary: str, since: datetime, feed: str | None = None) -> Signal:
        signal = from_condition(context, "pipeline", subject, summary, since)
        signal.memo, signal.lasting = {"feed": feed} if feed else None, True
        return signal

    for ledger in state.ledgers:
        since, source = ledger.error_since, state.sources.get(ledger.pattern)
        if since and since <= cutoff and (ledger.pattern in followed or (source and source.remote)):
            summary = f"{ledger.id} cannot be read: {ledger.error}"
            yield fault(f"unreadable {ledger.id}", summary, since, ledger.pattern)
    for source in state.sources:
        if source.id in followed and source.unmatched_since and source.unmatched_since <= cutoff:
            summary = f"{source.id} matches no file"
            yield fault(f"unmatched {source.id}", summary, source.unmatched_since, source.id)
    yield from _gaps(context)
    stuck = [each for each in state.outbox if each.stuck]
    for receiver, oldest in {each.receiver: each for each in reversed(stuck)}.items():
        signal = fault(f"stuck {receiver}", f'Deliveries to "{receiver}" are stuck', oldest.created)
        signal.details = [oldest.error or ""]
        yield signal
    for subject, summary, since in facts.troubles:
        yield fault(subject, summary, since, "the running collector")


def _gaps(context: Context) -> Iterator[Signal]:
    recent: dict[str, list[Gap]] = defaultdict(list)
    for gap in context.state.gaps:
        if context.now - gap.time < GAP_LASTS:
            recent[gap.family].append(gap)
    for family, gaps in recent.items():
        last = max(gaps, key=lambda gap: gap.time)
        known = sum(gap.bytes or 0 for gap in gaps)
        amount = f"{plural(known, 'byte')} were" if known else "lines may have been"
        summary = f"{family} has a gap: {amount} lost before they were read"
        signal = from_condition(context, "pipeline", f"gap {family}", summary, last.time)
        signal.total, signal.details = len(gaps), [f"Cause: {last.reason}."]
        yield signal
