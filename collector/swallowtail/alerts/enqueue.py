"""Turns one owner's message into a notice for each receiver, and puts those in the outbox."""

import secrets
from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

from swallowtail.alerts import escalation, news, recipients
from swallowtail.alerts.alert_views import alert_view, alertmanager_labels, with_peer_link
from swallowtail.alerts.pair.sending import PairedMessage
from swallowtail.model.alerts import ANNOUNCEMENTS, STATE_CHANGES, Alert, News, Reason
from swallowtail.model.notices import AlertReport, Delivery, Notice
from swallowtail.model.pair import Claim
from swallowtail.model.peer_actions import PEER_DASHBOARD
from swallowtail.model.state import State
from swallowtail.rules.context import Context

_MAX_TRACEBACKS = 20  # in a longer notice, the later alerts go without theirs


class DueAlert(NamedTuple):
    """An alert that is to be told now, and why."""

    alert: Alert
    reason: Reason


class _Routed(NamedTuple):
    """A due alert, with who is to hear of it."""

    alert: Alert
    reason: Reason
    rung: int  # how far its incident will have climbed
    receivers: list[str]
    page_again: bool
    told_by_peer: tuple[str, ...] = ()  # the receivers that the other of a pair has reached


def enqueue_message(context: Context, owner: str, due: list[DueAlert], *, catch_up: bool) -> None:
    """Mark the alerts as told, and queue one notice for each receiver that hears of any."""
    views: dict[str, AlertReport] = {}
    by_receiver: dict[str, list[Alert]] = defaultdict(list)
    all_routed = _route(context, due)
    pair = context.config.settings.pair
    paired = PairedMessage(context, pair) if pair else None
    if paired:
        all_routed = [_within_pair(paired, each) for each in all_routed]
    for position, routed in enumerate(all_routed):
        view = _tell(context, routed, paired)
        if position >= _MAX_TRACEBACKS:
            view.traceback = None
        if view.id in (paired.claims if paired else ()):  # the peer has this alert too
            view = with_peer_link(view, context.state.mark(PEER_DASHBOARD))
        views[view.id] = view
        for receiver in routed.receivers:
            by_receiver[receiver].append(routed.alert)

    id = secrets.token_hex(12)
    for receiver, alerts in by_receiver.items():
        shown = [views[alert.id] for alert in alerts]
        if context.config.keeps_state(receiver):
            rest = recipients.rest_of_pages(context, receiver, alerts)
            shown += [alert_view(alert, context.config) for alert in rest]
        notice = Notice(id=id, catch_up=catch_up, owner=owner, time=context.now, alerts=shown)
        claims = paired.claims if paired else None
        enqueue_notice(context.state, receiver, notice, list(by_receiver), context.now, claims)


def enqueue_notice(
    state: State,
    receiver: str,
    notice: Notice,
    tried: list[str],
    now: datetime,
    claims: dict[str, Claim] | None = None,
) -> None:
    """Owe the notice to one receiver. `tried` names all that have been given it, this one too."""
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
    if claims:
        delivery.claims = {id: claims[id] for id in delivery.alerts if id in claims}
    state.outbox.put(delivery)


def _route(context: Context, due: list[DueAlert]) -> list[_Routed]:
    """Choose every alert's receivers. That depends on who has been told, so none is marked yet."""
    rungs: dict[str, int] = defaultdict(int)  # by incident
    for alert, reason in due:
        rung = alert.rung
        if reason == "escalation":
            rung = max(rung, escalation.rungs_due(context, alert))
        rungs[alert.incident] = max(rungs[alert.incident], rung)
    return [
        _Routed(
            alert=alert,
            reason=reason,
            rung=rungs[alert.incident],
            receivers=recipients.receivers_for(context, alert, reason, rungs[alert.incident]),
            page_again=recipients.must_page_again(context, alert, reason),
        )
        for alert, reason in due
    ]


def _within_pair(paired: PairedMessage, routed: _Routed) -> _Routed:
    alert, reason, _, receivers, page_again, _ = routed
    unreached = paired.route(alert, reason, receivers, page_again=page_again)
    reached = tuple(name for name in receivers if name not in unreached)
    return routed._replace(receivers=unreached, told_by_peer=reached)


def _tell(context: Context, routed: _Routed, paired: PairedMessage | None) -> AlertReport:
    """Mark the alert as told, and return it as the notice shows it."""
    alert = routed.alert
    former_labels = alert.labels
    _mark_told(context, routed)
    if paired:
        alert.labels = paired.labels(alert) or alert.labels
    else:
        alert.pairing = None  # it would be out of date, were the collector paired again
    if routed.receivers:
        what = f"{routed.reason} notice"
        if alert.catch_up and routed.reason == "first":
            what = "catch-up summary"
        text = f"Queued the {what} for {', '.join(routed.receivers)}."
        context.state.note(alert, context.now, "queued", text)

    view = alert_view(alert, context.config, routed.reason)
    view.page_again = routed.page_again
    if former_labels != alert.labels:
        view.former_labels = former_labels
    if paired:
        paired.show(alert, view)
    return view


def _mark_told(context: Context, routed: _Routed) -> None:
    alert = routed.alert
    reason = routed.reason
    if reason in ANNOUNCEMENTS:
        _mark_announced(context, alert)
    if reason in ANNOUNCEMENTS or reason in STATE_CHANGES:
        alert.set_due(None)
    alert.withheld = None
    if not alert.is_open:
        alert.told = []
    elif reason not in STATE_CHANGES:
        alert.add_told([*routed.receivers, *routed.told_by_peer])
        alert.rung = routed.rung
        # An escalation does not reach the owner's own receivers, so their reminder stays due.
        if reason != "escalation":
            alert.told_at = context.now
            alert.told_count = alert.count
        if alert.first_told_at is None:
            alert.first_told_at = escalation.ladder_start(context, alert)
    context.state.alerts.put(alert)


def _mark_announced(context: Context, alert: Alert) -> None:
    if news.is_only_spread(alert):
        alert.spread_told_at = context.now
    elif alert.due == "first" and alert.news:
        alert.news = News(causes=alert.news.causes)  # every host and entity is new to the reader
    alert.told_version = alert.version
    alert.announced_at = context.now
    alert.labels = alertmanager_labels(alert, context.config)
