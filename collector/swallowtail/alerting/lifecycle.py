"""An alert's life: fired, counted, acknowledged, resolved, fired again."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct, field

from swallowtail.alerting.context import Context
from swallowtail.alerting.telling import is_stale
from swallowtail.config.rules import Rule
from swallowtail.model.alerts import RANK, Alert, Reason, Severity
from swallowtail.model.events import Event
from swallowtail.model.state import State
from swallowtail.text import shorten

LATE_AFTER = timedelta(hours=1)
NOT_NOTIFIED = "it was read with --no-notify"
_MAX_NAMES = 200
_MAX_TRACEBACK = 8000


class Signal(Struct, kw_only=True):
    """A rule's finding about one subject."""

    rule: str
    subject: str
    summary: str
    first_seen: datetime
    last_seen: datetime
    tag: str | None = None
    added: int = 0  # failures that have just arrived
    total: int | None = None  # the count, where the rule works it out itself
    hosts: list[str] = field(default_factory=list)
    services: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    sample: str | None = None
    traceback: str | None = None
    severity: Severity | None = None
    owner: str | None = None
    specimen: str | None = None
    memo: dict[str, Any] | None = None
    catch_up: bool = False
    muted: bool = False
    late: bool = False
    lasting: bool = False  # a state of affairs, which brings no new event however long it lasts


def from_events(
    context: Context, rule: str, subject: str, summary: str, events: Sequence[Event]
) -> Signal:
    latest, times = events[-1], [event.time for event in events]
    catch_up = all(event.catch_up for event in events)
    return Signal(
        rule=rule,
        subject=subject,
        summary=summary,
        first_seen=min(times),
        last_seen=max(times),
        tag=latest.tag,
        added=sum(event.weight for event in events),
        hosts=sorted({event.host for event in events}),
        services=sorted({event.service for event in events}),
        sample=describe(latest.error_type, latest.error, latest.message),
        traceback=latest.traceback,
        catch_up=catch_up,
        muted=bool(context.muted_feeds) and all(e.feed in context.muted_feeds for e in events),
        late=not catch_up and context.now - max(times) > LATE_AFTER,
    )


def from_condition(
    context: Context, rule: str, subject: str, summary: str, since: datetime
) -> Signal:
    return Signal(
        rule=rule,
        subject=subject,
        summary=summary,
        first_seen=since,
        last_seen=since,
        total=1,
        catch_up=context.catching_up,
        muted=context.muted,
    )


def describe(error_type: str | None, error: str | None, message: str) -> str:
    return ": ".join(filter(None, [error_type, error])) or message


def fire(context: Context, signal: Signal) -> Alert | None:
    """Open the subject's alert, or add to it. None if the rule is off."""
    state, now = context.state, context.now
    rule = context.config.rule(signal.rule, signal.tag)
    if rule is None or not rule.enabled:
        return None
    alert = state.alert(signal.rule, signal.subject)
    severity = signal.severity or rule.severity
    if alert is None:
        alert = _new_alert(state, signal, now)
        _open(context, alert, signal, severity, "first")
        state.note(alert, now, "fired", signal.summary)
    elif not _is_news(alert, signal):
        return alert
    elif why := _why_again(alert, signal, severity, rule, now):
        reason: Reason = "regression" if alert.told or not alert.is_open else "first"
        if not alert.is_open:
            alert.regressions += 1
            alert.count, alert.hosts, alert.services = 0, [], []
            alert.first_seen, alert.last_seen = signal.first_seen, signal.last_seen
        _open(context, alert, signal, severity, reason)
        state.note(alert, now, "fired again", why)
    alert.owner = signal.owner or context.config.registry.owner_of(alert.tag)
    _absorb(alert, signal, now)
    return state.alerts.put(alert)


def _is_news(alert: Alert, signal: Signal) -> bool:
    if signal.muted and not alert.is_open and signal.last_seen <= alert.last_seen:
        return False  # an import of old logs does not undo what someone has resolved
    if _is_unheard(alert, signal):
        return True
    if signal.added or signal.last_seen > alert.last_seen:
        return True
    if not alert.is_open:
        # Someone who resolved it by hand has seen all there is.
        return alert.changed_by is None
    said = (signal.summary, signal.details, signal.memo, signal.total or alert.count)
    return said != (alert.summary, alert.details, alert.memo, alert.count)


def _is_unheard(alert: Alert, signal: Signal) -> bool:
    """Found under --no-notify, and still so."""
    is_waiting = alert.state == "firing" and alert.withheld == NOT_NOTIFIED and not signal.muted
    return is_waiting and bool(signal.lasting or signal.added or signal.last_seen > alert.last_seen)


def _why_again(
    alert: Alert, signal: Signal, severity: Severity, rule: Rule, now: datetime
) -> str | None:
    if not alert.is_open:
        return "It came back after being resolved."
    if RANK[severity] > RANK[alert.severity]:
        return f"It is now {severity}."
    if _is_unheard(alert, signal):
        return "It goes on, and nobody had been told."
    if signal.muted or not (signal.added or signal.last_seen > alert.last_seen):
        return None
    if alert.state == "firing":
        is_back = is_stale(alert) and signal.added and not signal.catch_up
        return "It was long over when it was first read, and is failing again." if is_back else None
    spread = [host for host in signal.hosts if host not in alert.hosts]
    if spread and len(alert.hosts) < _MAX_NAMES:
        return f"It has spread to {', '.join(spread[:5])}."
    quiet = max(now - alert.last_arrival, signal.first_seen - alert.last_seen)
    if signal.added and quiet >= rule.refire_after_quiet:
        return "It failed again after a quiet spell."
    return None


def _new_alert(state: State, signal: Signal, now: datetime) -> Alert:
    id = f"A{state.next_number('alert')}"
    alert = Alert(
        id=id,
        incident=id,
        rule=signal.rule,
        subject=signal.subject,
        severity="info",
        first_seen=signal.first_seen,
        last_seen=signal.last_seen,
        opened_at=now,
        last_arrival=now,
    )
    state.add_alert(alert)
    return alert


def _open(context: Context, alert: Alert, signal: Signal, severity: Severity, due: Reason) -> None:
    registry = context.config.registry
    alert.state, alert.severity, alert.opened_at = "firing", severity, context.now
    alert.tag, alert.domain = signal.tag, registry.domain_of(signal.tag)
    alert.catch_up, alert.late = signal.catch_up, signal.late
    alert.changed_by = alert.changed_at = alert.first_told_at = alert.told_at = None
    alert.rung, alert.handed_to = 0, None
    alert.due, alert.due_since = (None, None) if signal.muted else (due, context.now)
    alert.withheld = NOT_NOTIFIED if signal.muted else None


def _absorb(alert: Alert, signal: Signal, now: datetime) -> None:
    before = alert.count
    alert.count = before + signal.added if signal.total is None else signal.total
    if signal.muted:
        alert.told_count += alert.count - before
    if signal.added:
        alert.last_arrival = now
        alert.catch_up = alert.catch_up and signal.catch_up
        alert.late = signal.late
    alert.first_seen = min(alert.first_seen, signal.first_seen)
    alert.last_seen = max(alert.last_seen, signal.last_seen)
    alert.hosts = sorted({*alert.hosts, *signal.hosts})[:_MAX_NAMES]
    alert.services = sorted({*alert.services, *signal.services})[:_MAX_NAMES]
    alert.summary, alert.details, alert.memo = signal.summary, signal.details, signal.memo
    alert.specimen = signal.specimen or alert.specimen
    set_sample(alert, signal)


def set_sample(alert: Alert, signal: Signal) -> None:
    if signal.sample is not None:
        alert.sample = shorten(signal.sample, 1000)
        alert.traceback = _ends_of(signal.traceback) if signal.traceback else None


def _ends_of(traceback: str) -> str:
    """Python says what happened last, and Java first."""
    if len(traceback) <= _MAX_TRACEBACK:
        return traceback
    rest, _, last = traceback.rpartition("\n")
    third = _MAX_TRACEBACK // 3
    return "\n".join([rest[:third], "…", rest[third:][-third:], shorten(last, third)])


def end_unless(context: Context, rule: str, holds: Callable[[Alert], bool], why: str) -> None:
    for alert in context.state.open_alerts(rule):
        if not holds(alert):
            end(context, alert, why)


def end(context: Context, alert: Alert, why: str) -> None:
    """The condition is over."""
    if context.muted:
        alert.told = [name for name in alert.told if context.config.keeps_state(name)]
    _change(alert, "resolved", None, context.now)
    alert.details = [why]
    context.state.note(alert, context.now, "resolved", why)


def acknowledge(
    state: State, alert: Alert, by: str, note: str | None, now: datetime
) -> list[Alert]:
    """Returns the alerts that changed: the whole incident shares one acknowledgement."""
    firing = [each for each in state.incident(alert) if each.state == "firing"]
    for each in firing:
        _change(each, "acknowledged", by, now)
        state.note(each, now, "acknowledged", note or "Acknowledged.", by)
    return firing


def resolve(state: State, alert: Alert, by: str, note: str | None, now: datetime) -> list[Alert]:
    still_open = [each for each in state.incident(alert) if each.is_open]
    for each in still_open:
        _change(each, "resolved", by, now)
        state.note(each, now, "resolved", note or "Resolved.", by)
    return still_open


def _change(alert: Alert, to: Any, by: str | None, now: datetime) -> None:
    alert.state, alert.changed_by, alert.changed_at = to, by, now
    alert.due, alert.due_since = (to, now) if alert.told else (None, None)
    if alert.told:
        alert.withheld = None
    elif alert.withheld != NOT_NOTIFIED and not alert.told_at:
        alert.withheld = f"it was {to} before its notice was due"
