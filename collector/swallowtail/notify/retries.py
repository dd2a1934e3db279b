"""What becomes of a delivery after each attempt. Pure, like the rules."""

import random
from collections import defaultdict
from datetime import datetime, timedelta

from msgspec.structs import replace

from swallowtail.alerting.dispatch import owe
from swallowtail.config import Config
from swallowtail.config.receivers import TERMINAL
from swallowtail.model.alerts import RANK, Alert
from swallowtail.model.notices import Delivery
from swallowtail.model.state import State
from swallowtail.notify.receivers import DeliveryError

STUCK_AFTER_ATTEMPTS = 5  # about 40 seconds
_LONGEST_WAIT = timedelta(minutes=5)
_GIVE_UP_AFTER = timedelta(hours=24)  # only once another receiver has the notice


def backoff(attempts: int) -> timedelta:
    """1, 3, 9, 27 seconds and so on, with jitter so that collectors do not retry in step."""
    seconds = min(3 ** min(attempts - 1, 10), _LONGEST_WAIT.total_seconds())
    return timedelta(seconds=seconds * random.uniform(0.75, 1))


def delivered(state: State, config: Config, delivery: Delivery, now: datetime) -> None:
    delivery.attempts += 1
    delivery.state, delivery.finished, delivery.stuck = "delivered", now, False
    state.outbox.retire(delivery)
    for other in state.outbox:
        if other.notice.id == delivery.notice.id and _carries(delivery, other):
            other.covered = True
            state.outbox.put(other)
    _note(state, delivery, now, "delivered", f"Delivered to {delivery.receiver}.")
    if config.keeps_state(delivery.receiver):
        _hand_over(state, delivery, now)


def _hand_over(state: State, delivery: Delivery, now: datetime) -> None:
    for other in state.outbox:  # an older, refused trigger must not follow its own resolve
        is_older = other.receiver == delivery.receiver and other.created <= delivery.created
        if is_older and other.refused and _carries(delivery, other):
            _abandon(state, other, now)
    for alert in _still_firing(state, delivery):
        if not alert.handed_to and delivery.created >= alert.opened_at:
            alert.handed_to = delivery.receiver
            state.note(alert, now, "handed over", f"{delivery.receiver} escalates it from here.")


def _still_firing(state: State, delivery: Delivery) -> list[Alert]:
    """Those that the notice says are firing, and that are."""
    alerts = (
        state.alerts.get(each.id) for each in delivery.notice.alerts if each.state == "firing"
    )
    return [alert for alert in alerts if alert and alert.state == "firing"]


def _abandon(state: State, delivery: Delivery, now: datetime) -> None:
    delivery.state, delivery.finished = "abandoned", now
    state.outbox.retire(delivery)


def _drop_outdated(state: State, now: datetime) -> None:
    """A receiver that comes back needs the latest word, and not every reminder that it missed."""
    later: dict[str, set[str]] = defaultdict(set)
    for delivery in reversed(list(state.outbox)):
        repeats = all(each.reason in ("follow-up", "reminder") for each in delivery.notice.alerts)
        if repeats and not delivery.attempts:
            untold = {each.id for each in _still_firing(state, delivery)} - later[delivery.receiver]
            if not untold:
                _abandon(state, delivery, now)
        later[delivery.receiver].update(delivery.alerts)


def failed(
    state: State, config: Config, delivery: Delivery, error: DeliveryError, now: datetime
) -> None:
    delivery.attempts += not error.progressed
    told_to_wait = timedelta(seconds=error.retry_after or 0)
    wait = _LONGEST_WAIT if error.permanent else backoff(max(delivery.attempts, 1))
    delivery.next_attempt, delivery.error = now + max(wait, told_to_wait), str(error)
    delivery.refused = error.permanent
    state.outbox.put(delivery)
    if delivery.attempts == 1 and not error.progressed:
        _note(state, delivery, now, "failed", f"Delivery to {delivery.receiver} failed: {error}")
    if error.permanent or delivery.attempts >= STUCK_AFTER_ATTEMPTS or told_to_wait > _LONGEST_WAIT:
        _stick(state, config, delivery, now)


def sweep(state: State, config: Config, now: datetime) -> None:
    """See to deliveries that no attempt will reach: their receiver is gone, or is stuck."""
    _drop_outdated(state, now)
    blocked = {
        each.receiver: each.error for each in state.outbox if each.stuck and not each.refused
    }
    for delivery in state.outbox:
        removed = delivery.receiver not in config.settings.all_receivers
        if not delivery.stuck and (removed or delivery.receiver in blocked):
            gone = "The receiver is no longer in the configuration."
            delivery.error = gone if removed else blocked[delivery.receiver]
            _stick(state, config, delivery, now)
        if delivery.stuck and delivery.covered:
            others = set(delivery.tried) - {delivery.receiver, TERMINAL}
            if (removed and others) or now - delivery.created >= _GIVE_UP_AFTER:
                _abandon(state, delivery, now)


def _stick(state: State, config: Config, delivery: Delivery, now: datetime) -> None:
    """It is still retried, and meanwhile the next receiver gets the notice."""
    if delivery.stuck:
        return
    delivery.stuck = True
    text = f"Delivery to {delivery.receiver} is stuck: {delivery.error}"
    firing = _still_firing(state, delivery)
    if not firing:
        delivery.covered = True  # there is nothing left that anyone else must hear
    elif not delivery.covered and (heir := _pass_on(state, config, delivery, firing, now)):
        text += f" It goes to {heir} as well."
    state.outbox.put(delivery)
    _note(state, delivery, now, "stuck", text)


def _pass_on(
    state: State, config: Config, delivery: Delivery, firing: list[Alert], now: datetime
) -> str | None:
    """Owe what is still firing to the next receiver, unless another may yet take the notice."""
    siblings = [each for each in state.outbox if each.notice.id == delivery.notice.id]
    if any(not each.stuck and _carries(each, delivery) for each in siblings):
        return None
    tried = list(dict.fromkeys(name for each in siblings for name in each.tried))
    if (heir := _next_receiver(config, delivery, tried)) is None:
        return None
    delivery.tried = [*tried, heir]
    over = set(delivery.alerts) - {alert.id for alert in firing}
    reports = [each for each in delivery.notice.alerts if each.id not in over]
    owe(state, heir, replace(delivery.notice, alerts=reports), delivery.tried, now)
    delivery.alerts = [alert.id for alert in firing]  # so that the heir's delivery covers it
    for alert in firing:
        alert.told = list(dict.fromkeys([*alert.told, heir]))
    return heir


def _carries(delivery: Delivery, other: Delivery) -> bool:
    """Whether it tells of every alert that the other does."""
    return set(other.alerts) <= set(delivery.alerts)


def _next_receiver(config: Config, delivery: Delivery, tried: list[str]) -> str | None:
    severity = max(RANK[alert.severity] for alert in delivery.notice.alerts)
    receivers = config.settings.all_receivers
    names = [*config.owner(delivery.owner).receivers, *config.owner("default").receivers, TERMINAL]
    untried = (name for name in names if name not in tried)
    return next((name for name in untried if RANK[receivers[name].min_severity] <= severity), None)


def _note(state: State, delivery: Delivery, now: datetime, kind: str, text: str) -> None:
    for alert in filter(None, map(state.alerts.get, delivery.alerts)):
        state.note(alert, now, kind, text)
