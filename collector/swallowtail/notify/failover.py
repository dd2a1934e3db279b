"""Gives the notice of a stuck delivery to the next receiver, so that somebody hears of it."""

from datetime import datetime

from msgspec.structs import replace

from swallowtail.alerts.enqueue import enqueue_notice
from swallowtail.alerts.recipients import accepts_severity
from swallowtail.config import Config
from swallowtail.config.receivers import TERMINAL
from swallowtail.config.registry import DEFAULT_OWNER
from swallowtail.model.alerts import SEVERITY_RANK, Alert
from swallowtail.model.notices import Delivery
from swallowtail.model.state import State


def mark_stuck(state: State, config: Config, delivery: Delivery, now: datetime) -> None:
    """Mark the delivery as stuck. It is still retried, and meanwhile the next receiver gets it."""
    if delivery.stuck:
        return
    delivery.stuck = True
    text = f"Delivery to {delivery.receiver} is stuck: {delivery.error}"
    firing = still_firing(state, delivery)
    if not firing:
        delivery.covered = True  # there is nothing left that anyone else must hear
    elif not delivery.covered:
        fallback = _pass_on(state, config, delivery, firing, now)
        if fallback:
            text += f" It goes to {fallback} as well."
    state.outbox.put(delivery)
    note_on_alerts(state, delivery, now, "stuck", text)


def still_firing(state: State, delivery: Delivery) -> list[Alert]:
    """Return the alerts that the notice shows as firing, and that still are."""
    ids = [each.id for each in delivery.notice.alerts if each.state == "firing"]
    return [alert for alert in map(state.alerts.get, ids) if alert and alert.state == "firing"]


def note_on_alerts(state: State, delivery: Delivery, now: datetime, kind: str, text: str) -> None:
    """Add a line to the timeline of each of the delivery's alerts."""
    for id in delivery.alerts:
        alert = state.alerts.get(id)
        if alert:
            state.note(alert, now, kind, text)


def _pass_on(
    state: State, config: Config, delivery: Delivery, firing: list[Alert], now: datetime
) -> str | None:
    """Owe what is still firing to the next receiver, and return its name if there is one."""
    siblings = state.outbox.of_notice(delivery.notice.id)
    if any(not each.stuck and each.carries_all_of(delivery) for each in siblings):
        return None  # another receiver may yet take the notice
    tried = list(dict.fromkeys(name for each in siblings for name in each.tried))
    fallback = _next_receiver(config, delivery, tried)
    if fallback is None:
        return None
    delivery.tried = [*tried, fallback]
    over = set(delivery.alerts) - {alert.id for alert in firing}
    views = [each for each in delivery.notice.alerts if each.id not in over]
    notice = replace(delivery.notice, alerts=views)
    enqueue_notice(state, fallback, notice, delivery.tried, now, delivery.claims)
    delivery.alerts = [alert.id for alert in firing]  # so that the new delivery covers this one
    for alert in firing:
        alert.add_told([fallback])
        state.alerts.put(alert)
    return fallback


def _next_receiver(config: Config, delivery: Delivery, tried: list[str]) -> str | None:
    rank = max(SEVERITY_RANK[alert.severity] for alert in delivery.notice.alerts)
    # A catch-up summary may hold several environments, and then takes the owner's own route.
    environments = {alert.environment for alert in delivery.notice.alerts}
    environment = environments.pop() if len(environments) == 1 else None
    routes = [config.owner(owner, environment) for owner in (delivery.owner, DEFAULT_OWNER)]
    for name in (*(name for route in routes for name in route.receivers), TERMINAL):
        if name not in tried and accepts_severity(config, name, rank):
            return name
    return None
