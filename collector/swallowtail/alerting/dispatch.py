"""Gathers what is to be told into one notice for each receiver, and puts those in the outbox."""

import secrets
from collections import defaultdict
from datetime import datetime, timedelta

from swallowtail.alerting.context import Context
from swallowtail.alerting.reports import report
from swallowtail.alerting.telling import Reading, decide, is_stale, rungs_due
from swallowtail.config.receivers import TERMINAL
from swallowtail.model.alerts import RANK, Alert, OwnerState, Reason
from swallowtail.model.notices import Delivery, Notice
from swallowtail.model.state import State

Items = list[tuple[Alert, Reason]]

_CHANGES = ("acknowledged", "resolved")
_FIRST = ("first", "regression", "digest")
_FULL_REPORTS = 20  # in a longer notice the rest go without their tracebacks
_IN_STORM = "its owner is in a storm, and gets one message a window"


def dispatch(context: Context, reading: Reading) -> None:
    active = [alert for alert in context.state.alerts if alert.due or alert.is_open]
    covering = {
        a.tag: a.id for a in active if a.tag and a.is_open and a.rule in ("loud", "corruption")
    }
    groups: dict[tuple[str, bool], Items] = defaultdict(list)
    for alert in active:
        verdict = decide(context, alert, reading, covering)
        if verdict.tell:
            catch_up = alert.catch_up and verdict.tell in ("first", "regression")
            groups[alert.owner, catch_up].append((alert, verdict.tell))
        else:
            _withhold(context, alert, verdict.withheld)
    for (owner, catch_up), items in sorted(groups.items()):
        if not catch_up:
            items = _cap_storm(context, owner, items)
        if items:
            _send(context, owner, _with_incidents(context, items), catch_up)


def _withhold(context: Context, alert: Alert, why: str | None) -> None:
    if why != alert.withheld:
        alert.withheld = why
        context.state.alerts.put(alert)
        if why:
            context.state.note(alert, context.now, "withheld", f"Nobody was told: {why}.")


def _cap_storm(context: Context, owner: str, items: Items) -> Items:
    """What may go out now. The ladder and a person's own actions are never held back."""
    settings, now = context.config.settings.notifications, context.now
    urgent = [item for item in items if item[1] == "escalation" or item[0].changed_by]
    if len(urgent) == len(items):
        return items
    state = context.state.owners.get(owner) or OwnerState(id=owner)
    recent = [time for time in state.sent if timedelta() <= now - time < settings.storm_window]
    if len(recent) >= settings.storm_limit:
        for alert, reason in items:
            if (alert, reason) not in urgent:
                _withhold(context, alert, _IN_STORM)
        return urgent
    storming = any(alert.withheld == _IN_STORM for alert, _ in items)
    state.sent = [*recent, now]
    if storming or len(state.sent) >= settings.storm_limit:
        state.sent = [now] * settings.storm_limit  # the next message waits a whole window
    context.state.owners.put(state)
    return items


def _with_incidents(context: Context, items: Items) -> Items:
    """An incident climbs, reminds and ends as one."""
    reasons = {alert.id: reason for alert, reason in items}
    everything = list(items)
    for alert, reason in items:
        if reason in _FIRST:
            continue
        for other in context.state.incident(alert):
            joins = other.told_at and (
                reason in _CHANGES or (other.state == "firing" and not other.withheld)
            )
            if joins and other.id not in reasons and other.owner == alert.owner:
                reasons[other.id] = reason
                everything.append((other, reason))
    return sorted(everything, key=_precedence)


def _precedence(item: tuple[Alert, Reason]) -> tuple[int, bool, bool]:
    """The most severe first, then news, then a cause before its symptom."""
    alert, reason = item
    return -RANK[alert.severity], reason not in _FIRST, alert.rule == "loud"


def _send(context: Context, owner: str, items: Items, catch_up: bool) -> None:
    climbed: dict[str, int] = defaultdict(int)
    for alert, reason in items:
        rung = rungs_due(context, alert) if reason == "escalation" else 0
        climbed[alert.incident] = max(climbed[alert.incident], alert.rung, rung)
    by_receiver: dict[str, Items] = defaultdict(list)
    for alert, reason in items:
        audience = _audience(context, alert, reason, climbed[alert.incident])
        for receiver in audience:
            by_receiver[receiver].append((alert, reason))
        _mark_told(context, alert, reason, audience, climbed[alert.incident])
    id = secrets.token_hex(12)
    for receiver, its_items in by_receiver.items():
        reports = [report(alert, context.config, reason) for alert, reason in its_items]
        for brief in reports[_FULL_REPORTS:]:
            brief.traceback = None
        notice = Notice(id=id, catch_up=catch_up, owner=owner, time=context.now, alerts=reports)
        owe(context.state, receiver, notice, list(by_receiver), context.now)


def owe(state: State, receiver: str, notice: Notice, tried: list[str], now: datetime) -> None:
    delivery = Delivery(
        id=f"D{state.next_number('delivery')}",
        receiver=receiver,
        owner=notice.owner,
        notice=notice,
        alerts=[alert.id for alert in notice.alerts],
        created=now,
        next_attempt=now,
        tried=tried,
    )
    state.outbox.put(delivery)


def _audience(context: Context, alert: Alert, reason: Reason, climbed: int) -> list[str]:
    config = context.config
    owner, receivers = config.owner(alert.owner), config.settings.all_receivers
    if reason in _CHANGES:
        # People know what they did themselves; an all-clear is news to everyone.
        is_news = not alert.changed_by and not alert.is_open
        return [n for n in alert.told if n in receivers and (is_news or config.keeps_state(n))]
    rungs = owner.ladder[alert.rung if reason == "escalation" else 0 : climbed]
    names = [name for rung in rungs for name in rung.notify]
    if reason != "escalation":
        # A page that was acknowledged must hear that it is firing again.
        pages = [n for n in alert.told if config.keeps_state(n)]
        names = [*owner.notify, *names, *pages]
    severity = max(RANK[each.severity] for each in context.state.incident(alert) if each.is_open)
    names = [
        name for name in dict.fromkeys(names) if RANK[receivers[name].min_severity] <= severity
    ]
    plain = [name for name in names if not config.keeps_state(name)]
    if reason == "reminder" or (is_stale(alert) and plain):
        return plain
    # An alert that every receiver filters out is still written down somewhere.
    return names or ([TERMINAL] if reason in _FIRST else [])


def _mark_told(
    context: Context, alert: Alert, reason: Reason, audience: list[str], climbed: int
) -> None:
    now = context.now
    if reason in _CHANGES and alert.state == "firing":
        return  # it went along only to keep its incident's page open
    alert.due = alert.due_since = alert.withheld = None
    if not alert.is_open:
        alert.told = []
    elif reason not in _CHANGES:
        alert.told = list(dict.fromkeys([*alert.told, *audience]))
        alert.rung = climbed
        if reason != "escalation":  # the owner's own receivers have not heard this one
            alert.told_at, alert.told_count = now, alert.count
        if alert.first_told_at is None:
            alert.first_told_at = _ladder_start(context, alert)
    context.state.alerts.put(alert)
    if audience:
        what = "catch-up summary" if alert.catch_up and reason == "first" else f"{reason} notice"
        context.state.note(alert, now, "queued", f"Queued the {what} for {', '.join(audience)}.")


def _ladder_start(context: Context, alert: Alert) -> datetime:
    """An alert that joins an incident takes up the ladder where the incident is."""
    began = (
        each.first_told_at
        for each in context.state.incident(alert)
        if each.first_told_at and each.state == "firing" and each.severity == "critical"
    )
    return min(began, default=context.now)
