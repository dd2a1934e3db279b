"""What becomes of a delivery after each attempt. Pure, like the rules."""

import random
from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from swallowtail.alerting.dispatch import owe
from swallowtail.clock import format_moment
from swallowtail.config import Config
from swallowtail.config.receivers import TERMINAL
from swallowtail.model.alerts import RANK, Alert
from swallowtail.model.notices import Delivery
from swallowtail.model.outbox import STATES
from swallowtail.model.state import State
from swallowtail.notify.receivers import DeliveryError

STUCK_AFTER_ATTEMPTS = 5  # about 40 seconds
_LONGEST_WAIT = timedelta(minutes=5)
_GIVE_UP_AFTER = timedelta(hours=24)  # only once another receiver has the notice
_REPEATS = ("follow-up", "reminder", None)  # None is for the rest of an incident, sent along
_ONE_CHANCE = timedelta(seconds=10)  # for a new notice to get through to a failing receiver


def backoff(attempts: int) -> timedelta:
    """1, 3, 9, 27 seconds and so on, with jitter so that collectors do not retry in step."""
    seconds = min(3 ** min(attempts - 1, 10), _LONGEST_WAIT.total_seconds())
    return timedelta(seconds=seconds * random.uniform(0.75, 1))


def hold(state: State, receiver: str, until: datetime) -> None:
    """Send the receiver nothing for as long as it has asked, through a restart too."""
    state.set_mark(f"hold {receiver}", until.timestamp())


def held_until(state: State, receiver: str) -> datetime:
    return datetime.fromtimestamp(float(state.mark(f"hold {receiver}") or 0), UTC)


def delivered(
    state: State, config: Config, delivery: Delivery, now: datetime, remark: str | None = None
) -> None:
    """Record a success. `remark` names a part of the receiver that did not get the notice."""
    delivery.attempts += 1
    delivery.state, delivery.finished, delivery.stuck = "delivered", now, False
    delivery.error = remark or delivery.error
    state.outbox.retire(delivery)
    for other in state.outbox.of_notice(delivery.notice.id):
        if _carries(delivery, other):
            other.covered = True
            state.outbox.put(other)
    text = f"Delivered to {delivery.receiver}."
    if remark:
        text = f"Delivered to {delivery.receiver} in part: {remark}"
    _note(state, delivery, now, "delivered", text)
    _strike_overtaken(state, delivery, now)
    if config.keeps_state(delivery.receiver):
        _hand_over(state, delivery, now)


def _strike_overtaken(state: State, delivery: Delivery, now: datetime) -> None:
    """Take these alerts out of older, refused notices: a trigger must not follow its resolve."""
    overtaken = {
        other.id: other
        for id in delivery.alerts
        for alert_state in STATES
        for other in state.outbox.earlier(delivery, id, alert_state)
        if other.refused
    }
    told = set(delivery.alerts)
    for other in overtaken.values():
        if rest := [each for each in other.notice.alerts if each.id not in told]:
            other.notice = replace(other.notice, alerts=rest)
            state.outbox.put(other)
        else:
            _abandon(state, other, now)


def _hand_over(state: State, delivery: Delivery, now: datetime) -> None:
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


def failed(
    state: State, config: Config, delivery: Delivery, error: DeliveryError, now: datetime
) -> None:
    delivery.attempts += not error.progressed
    told_to_wait = timedelta(seconds=error.retry_after or 0)
    delivery.next_attempt = now + max(_pause(delivery, error), told_to_wait)
    delivery.error, delivery.refused = str(error), error.permanent
    state.outbox.put(delivery)
    if delivery.attempts == 1 and not error.progressed:
        _note(state, delivery, now, "failed", f"Delivery to {delivery.receiver} failed: {error}")
    # An attempt that went unanswered has taken as long as five that fail at once.
    is_hung = error.unanswered and not error.progressed
    is_hopeless = error.permanent or is_hung or told_to_wait > _LONGEST_WAIT
    if is_hopeless or delivery.attempts >= STUCK_AFTER_ATTEMPTS:
        _stick(state, config, delivery, now)


def _pause(delivery: Delivery, error: DeliveryError) -> timedelta:
    if error.permanent:
        return _LONGEST_WAIT
    if error.unanswered and not error.progressed and delivery.attempts > 1:
        return _LONGEST_WAIT  # each of these attempts may have reached a person
    return backoff(max(delivery.attempts, 1))


def sweep(state: State, config: Config, now: datetime, under_way: Collection[str | None]) -> None:
    """Pass on what a receiver is not taking, and drop what it need not get any more."""
    for receiver in state.outbox.receivers():
        is_removed = receiver not in config.settings.all_receivers
        _drop_outdated(state, receiver, now, under_way)
        if is_removed:
            _stick_all(
                state, config, receiver, "The receiver is no longer in the configuration.", now
            )
        elif (until := held_until(state, receiver)) - now > _LONGEST_WAIT:
            why = f"The receiver has asked for no notices until {format_moment(until)}."
            _stick_all(state, config, receiver, why, now)
        else:
            _stick_behind_failure(state, config, receiver, now)
        for delivery in state.outbox.ends_of_queue(receiver):
            if delivery.stuck and delivery.covered and delivery.id not in under_way:
                others = set(delivery.tried) - {receiver, TERMINAL}
                if (is_removed and others) or now - delivery.created >= _GIVE_UP_AFTER:
                    _abandon(state, delivery, now)


def _drop_outdated(
    state: State, receiver: str, now: datetime, under_way: Collection[str | None]
) -> None:
    """A receiver that comes back needs the latest word, and not every reminder that it missed."""
    told_later: set[str] = set()
    for delivery in reversed(state.outbox.ends_of_queue(receiver)):
        repeats = all(each.reason in _REPEATS for each in delivery.notice.alerts)
        if repeats and delivery.id not in under_way:
            untold = {each.id for each in _still_firing(state, delivery)} - told_later
            if not untold:
                _abandon(state, delivery, now)
        told_later.update(delivery.alerts)


def _stick_all(state: State, config: Config, receiver: str, why: str, now: datetime) -> None:
    for delivery in state.outbox.not_stuck(receiver):
        delivery.error = why
        _stick(state, config, delivery, now)


def _stick_behind_failure(state: State, config: Config, receiver: str, now: datetime) -> None:
    """A receiver that is known to be failing gets one chance at a new notice, and not five."""
    if (failing := state.outbox.failing().get(receiver)) is None:
        return
    for delivery in state.outbox.not_stuck(receiver):
        if delivery.error or abs(now - delivery.created) >= _ONE_CHANCE:
            delivery.error = delivery.error or failing.error
            _stick(state, config, delivery, now)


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
    siblings = state.outbox.of_notice(delivery.notice.id)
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
        state.alerts.put(alert)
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
