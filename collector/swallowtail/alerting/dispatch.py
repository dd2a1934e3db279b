"""Gathers what is to be told into one notice for each receiver, and puts those in the outbox."""

import secrets
from collections import defaultdict
from datetime import datetime

from swallowtail.alerting import audience, news, silencing, storms
from swallowtail.alerting.agenda import Agenda
from swallowtail.alerting.audience import CHANGES
from swallowtail.alerting.context import Context
from swallowtail.alerting.reports import labels_of, report
from swallowtail.alerting.telling import COALESCING, Reading, Verdict, decide, held_back, rungs_due
from swallowtail.model.alerts import ANNOUNCEMENTS, RANK, Alert, News, Reason
from swallowtail.model.notices import AlertReport, Delivery, Notice
from swallowtail.model.state import State

Items = list[tuple[Alert, Reason]]

_FULL_REPORTS = 20  # in a longer notice the rest go without their tracebacks
_WINDOWS = (COALESCING, storms.IN_STORM)


def dispatch(context: Context, reading: Reading) -> None:
    silencing.forget_ended(context.state, context.now)
    groups: dict[tuple[str, bool], Items] = defaultdict(list)
    for alert in context.state.derived(Agenda).take(context, reading):
        verdict = decide(context, alert, reading)
        if verdict.tell:
            catch_up = alert.catch_up and verdict.tell in ("first", "regression", "news")
            groups[alert.owner, catch_up].append((alert, verdict.tell))
        else:
            _withhold(context, alert, verdict)
    for (owner, catch_up), items in sorted(groups.items()):
        if not catch_up:
            items = _cap_storm(context, owner, items, reading)
        if items:
            _send(context, owner, _with_incidents(context, items), catch_up)


def waiting_for_a_window(state: State) -> list[Alert]:
    """Return the alerts whose notices will go out within a storm window, if anything runs."""
    return [alert for alert in state.open_alerts() if alert.withheld in _WINDOWS]


def _withhold(context: Context, alert: Alert, verdict: Verdict) -> None:
    agenda, why = context.state.derived(Agenda), verdict.withheld
    agenda.look_again(alert, verdict.until)
    if why in _WINDOWS:
        agenda.hold(alert)
    if why != alert.withheld:
        alert.withheld = why
        context.state.alerts.put(alert)
        if why:
            context.state.note(alert, context.now, "withheld", f"Nobody was told: {why}.")


def _cap_storm(context: Context, owner: str, items: Items, reading: Reading) -> Items:
    """Return what may go out now. The ladder and a person's own actions are never held back."""
    urgent = [item for item in items if _is_urgent(*item)]
    capped = [alert for alert, reason in items if not _is_urgent(alert, reason)]
    waits = [(alert, until) for alert in capped if (until := storms.blocked_until(context, alert))]
    if len(waits) == len(capped):
        for alert, until in waits:
            verdict = held_back(context, alert, storms.IN_STORM, until)
            if verdict.tell:
                urgent.append((alert, verdict.tell))
            else:
                _withhold(context, alert, verdict)
        return urgent
    items = _with_held(context, owner, items, reading)
    storms.count_message(context, owner, [item[0] for item in items if not _is_urgent(*item)])
    return _with_held(context, owner, items, reading)  # that message may have begun a storm


def _is_urgent(alert: Alert, reason: Reason) -> bool:
    return reason == "escalation" or bool(alert.changed_by)


def _with_held(context: Context, owner: str, items: Items, reading: Reading) -> Items:
    """Add what was waiting for the owner's next message."""
    chosen = {alert.id: (alert, reason) for alert, reason in items}
    for alert in context.state.derived(Agenda).release(owner):
        if alert.id in chosen:
            continue
        # News must not wait out its own window, and then its owner's as well.
        has_room = storms.blocked_until(context, alert) is None
        verdict = decide(context, alert, reading, coalesce=has_room)
        if verdict.tell:
            chosen[alert.id] = alert, verdict.tell
        else:
            _withhold(context, alert, verdict)
    return list(chosen.values())


def _with_incidents(context: Context, items: Items) -> Items:
    """An incident climbs and reminds as one."""
    chosen = {alert.id: (alert, reason) for alert, reason in items}
    for alert, reason in items:
        if reason in ANNOUNCEMENTS or reason in CHANGES:
            continue
        for other in context.state.incident(alert):
            joins = other.told_at and other.state == "firing" and not other.withheld
            if joins and other.owner == alert.owner:
                chosen.setdefault(other.id, (other, reason))
    return sorted(chosen.values(), key=_precedence)


def _precedence(item: tuple[Alert, Reason]) -> tuple[int, bool, bool]:
    """The most severe first, then news, then a cause before its symptom."""
    alert, reason = item
    return -RANK[alert.severity], reason not in ANNOUNCEMENTS, alert.rule == "loud"


def _send(context: Context, owner: str, items: Items, catch_up: bool) -> None:
    climbed: dict[str, int] = defaultdict(int)
    for alert, reason in items:
        rung = rungs_due(context, alert) if reason == "escalation" else 0
        climbed[alert.incident] = max(climbed[alert.incident], alert.rung, rung)
    # These two look at who has been told, so they come before any alert is marked.
    again = {alert.id: audience.must_page_again(context, alert, reason) for alert, reason in items}
    hearers = {
        alert.id: audience.receivers_for(context, alert, reason, climbed[alert.incident])
        for alert, reason in items
    }
    by_receiver: dict[str, list[Alert]] = defaultdict(list)
    reports: dict[str, AlertReport] = {}
    for alert, reason in items:
        former_labels = alert.labels
        _mark_told(context, alert, reason, hearers[alert.id], climbed[alert.incident])
        told = reports[alert.id] = report(alert, context.config, reason)
        told.page_again = again[alert.id]
        if former_labels != alert.labels:
            told.former_labels = former_labels
        if len(reports) > _FULL_REPORTS:
            told.traceback = None
        for receiver in hearers[alert.id]:
            by_receiver[receiver].append(alert)
    id = secrets.token_hex(12)
    for receiver, alerts in by_receiver.items():
        its_reports = [reports[alert.id] for alert in alerts]
        if context.config.keeps_state(receiver):
            rest = audience.rest_of_pages(context, receiver, alerts)
            its_reports += [report(alert, context.config) for alert in rest]
        notice = Notice(id=id, catch_up=catch_up, owner=owner, time=context.now, alerts=its_reports)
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


def _mark_told(
    context: Context, alert: Alert, reason: Reason, hearers: list[str], climbed: int
) -> None:
    now = context.now
    if reason in ANNOUNCEMENTS:
        _mark_announced(context, alert)
    if reason in ANNOUNCEMENTS or reason in CHANGES:
        alert.due = alert.due_since = None
    alert.withheld = None
    if not alert.is_open:
        alert.told = []
    elif reason not in CHANGES:
        alert.told = list(dict.fromkeys([*alert.told, *hearers]))
        alert.rung = climbed
        if reason != "escalation":  # the owner's own receivers have not heard this one
            alert.told_at, alert.told_count = now, alert.count
        if alert.first_told_at is None:
            alert.first_told_at = _ladder_start(context, alert)
    context.state.alerts.put(alert)
    if hearers:
        what = "catch-up summary" if alert.catch_up and reason == "first" else f"{reason} notice"
        context.state.note(alert, now, "queued", f"Queued the {what} for {', '.join(hearers)}.")


def _mark_announced(context: Context, alert: Alert) -> None:
    now = context.now
    if news.is_only_spread(alert):
        alert.spread_told_at = now
    elif alert.due == "first" and alert.news:
        alert.news = News(causes=alert.news.causes)  # every host and entity is new to the reader
    alert.told_version, alert.announced_at = alert.version, now
    alert.labels = labels_of(alert, context.config)


def _ladder_start(context: Context, alert: Alert) -> datetime:
    """An alert that joins an incident takes up the ladder where the incident is."""
    began = (
        each.first_told_at
        for each in context.state.incident(alert)
        if each.first_told_at and each.state == "firing" and each.severity == "critical"
    )
    return min(began, default=context.now)
