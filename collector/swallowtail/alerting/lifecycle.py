"""An alert's life: fired, counted, acknowledged, resolved, fired again."""

import secrets
from collections.abc import Callable
from datetime import datetime
from typing import Literal

from swallowtail.alerting import news, silencing
from swallowtail.alerting.context import Context
from swallowtail.alerting.news import NOT_NOTIFIED, REWOUND
from swallowtail.alerting.signals import Signal, describe, from_condition, from_events
from swallowtail.model.alerts import CORRUPTION_RULES, Alert, Reason, Severity
from swallowtail.model.state import State
from swallowtail.text import shorten

# Rules need only this module.
__all__ = ["Signal", "describe", "from_condition", "from_events"]

Outcome = Literal["acknowledged", "resolved"]

_MAX_TRACEBACK = 8000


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
        _advance_version(state, alert)
        state.note(alert, now, "fired", signal.summary)
    elif found := news.find(context, alert, signal, severity, rule):
        _take_news(context, alert, signal, severity, found)
    elif not (alert.is_open and _says_more(alert, signal)):
        return alert
    alert.owner = signal.owner or context.config.registry.owner_of(alert.tag)
    alert.unheard_hosts = news.still_unheard(context, alert, signal)
    _absorb(alert, signal, now)
    return state.alerts.put(alert)


def _says_more(alert: Alert, signal: Signal) -> bool:
    if signal.added or signal.last_seen > alert.last_seen:
        return True
    said = (signal.summary, signal.details, signal.memo, signal.total or alert.count)
    return said != (alert.summary, alert.details, alert.memo, alert.count)


def _take_news(
    context: Context, alert: Alert, signal: Signal, severity: Severity, found: news.Found
) -> None:
    state, now = context.state, context.now
    was_untold = alert.is_untold
    alert.news = news.merged(alert.news if was_untold else None, found.news)
    told = " ".join(news.sentences(found.news))
    if found.starts_over:
        reason: Reason = "regression" if alert.told or not alert.is_open else "first"
        if not alert.is_open:
            _forget_last_time(alert, signal)
        _open(context, alert, signal, severity, reason)
        state.note(alert, now, "fired again", told)
    elif not was_untold:  # a thousand hosts that wait for one message make one line
        alert.due, alert.due_since = "news", now
        state.note(alert, now, "news", told)
    _advance_version(state, alert)


def _forget_last_time(alert: Alert, signal: Signal) -> None:
    alert.regressions += 1
    alert.count = 0
    alert.hosts, alert.unheard_hosts, alert.services = [], [], []
    alert.first_seen, alert.last_seen = signal.first_seen, signal.last_seen
    alert.spread_told_at = None


def _advance_version(state: State, alert: Alert) -> None:
    alert.version = state.next_number("news")
    if not alert.key or alert.rewound != state.mark(REWOUND):
        # A store that went back gives out the same numbers again, and old messages hold them.
        alert.key = secrets.token_hex(3)
        alert.rewound = state.mark(REWOUND)


def _new_alert(state: State, signal: Signal, now: datetime) -> Alert:
    alert = Alert(
        id=f"A{state.next_number('alert')}",
        rule=signal.rule,
        subject=signal.subject,
        severity="info",
        first_seen=signal.first_seen,
        last_seen=signal.last_seen,
        opened_at=now,
        last_arrival=now,
    )
    if signal.rule not in CORRUPTION_RULES:
        start_incident(state, alert, alert.id)
    elif others := alerts_of_specimen(state, signal.subject):
        join_incident(state, alert, others[0])
    else:
        start_incident(state, alert, signal.subject)
    return alert


def alerts_of_specimen(state: State, specimen: str) -> list[Alert]:
    return [alert for rule in CORRUPTION_RULES if (alert := state.alert(rule, specimen))]


def start_incident(state: State, alert: Alert, name: str) -> None:
    """Make the alert an incident of its own."""
    alert.incident = name
    alert.page = f"{name}-{secrets.token_hex(8)}"  # a store that is lost or restored reuses names
    state.alerts.put(alert)


def join_incident(state: State, alert: Alert, other: Alert) -> None:
    alert.incident, alert.page = other.incident, other.page
    state.alerts.put(alert)


def _open(context: Context, alert: Alert, signal: Signal, severity: Severity, due: Reason) -> None:
    registry = context.config.registry
    alert.state, alert.severity, alert.opened_at = "firing", severity, context.now
    alert.tag, alert.domain = signal.tag, registry.domain_of(signal.tag)
    alert.catch_up, alert.late = signal.catch_up, signal.late
    alert.changed_by = alert.changed_at = alert.first_told_at = alert.told_at = None
    alert.rung, alert.handed_to = 0, None
    if signal.muted and not alert.is_untold:
        alert.due = alert.due_since = None
        alert.withheld = NOT_NOTIFIED
    else:
        alert.due, alert.due_since = due, context.now
        alert.withheld = None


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
    alert.hosts = _joined(alert.hosts, signal.hosts)
    alert.services = _joined(alert.services, signal.services)
    alert.summary, alert.details, alert.memo = signal.summary, signal.details, signal.memo
    alert.specimen = signal.specimen or alert.specimen
    set_sample(alert, signal)


def _joined(known: list[str], names: list[str]) -> list[str]:
    return sorted([*known, *set(names).difference(known)])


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
    alert.details = [why]
    change(context.state, alert, "resolved", None, why, context.now)


def acknowledge(
    state: State, alert: Alert, by: str, note: str | None, now: datetime
) -> list[Alert]:
    """Acknowledge the alert's whole incident as it stands. Return the alerts that changed."""
    return _change_incident(state, alert, "acknowledged", by, note, now)


def resolve(state: State, alert: Alert, by: str, note: str | None, now: datetime) -> list[Alert]:
    """Resolve the alert's whole incident as it stands. Return the alerts that changed."""
    return _change_incident(state, alert, "resolved", by, note, now)


def _change_incident(
    state: State, alert: Alert, to: Outcome, by: str, note: str | None, now: datetime
) -> list[Alert]:
    changing = [each for each in state.incident(alert) if can_become(each, to)]
    for each in changing:
        change(state, each, to, by, note, now)
    return changing


def can_become(alert: Alert, to: Outcome) -> bool:
    return alert.is_open and alert.state != to


def change(
    state: State, alert: Alert, to: Outcome, by: str | None, note: str | None, now: datetime
) -> None:
    """Acknowledge or resolve this one alert."""
    alert.state, alert.changed_by, alert.changed_at = to, by, now
    alert.rewound = state.mark(REWOUND)
    alert.due, alert.due_since = (to, now) if alert.told else (None, None)
    if alert.told:
        alert.withheld = None
    elif alert.withheld != NOT_NOTIFIED and not alert.told_at:
        alert.withheld = f"it was {to} before its notice was due"
    state.note(alert, now, to, note or f"{to.capitalize()}.", by)
    if to == "resolved":
        silencing.end_with(state, alert, now)
