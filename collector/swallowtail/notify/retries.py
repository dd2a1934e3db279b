"""What becomes of a delivery after each attempt. Pure, like the rules."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from swallowtail.common.backoff import Backoff
from swallowtail.common.clock import format_moment
from swallowtail.config import Config
from swallowtail.config.receivers import TERMINAL
from swallowtail.model.notices import Delivery
from swallowtail.model.outbox import STATES
from swallowtail.model.state import State
from swallowtail.notify.failover import mark_stuck, note_on_alerts, still_firing
from swallowtail.notify.receivers.sender import DeliveryError

_STUCK_AFTER_ATTEMPTS = 5  # about 40 seconds
_LONGEST_WAIT = timedelta(minutes=5)
_BACKOFF = Backoff(first=1, factor=3, longest=_LONGEST_WAIT.total_seconds(), jitter=0.25)
_GIVE_UP_AFTER = timedelta(hours=24)  # only once another receiver has the notice
_REPEATS = ("follow-up", "reminder", None)  # None is for the rest of an incident, sent along
_ONE_CHANCE = timedelta(seconds=10)  # for a new notice to get through to a failing receiver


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
    mark_delivered(state, delivery, now, remark)
    text = f"Delivered to {delivery.receiver}."
    if remark:
        text = f"Delivered to {delivery.receiver} in part: {remark}"
    note_on_alerts(state, delivery, now, "delivered", text)
    _strike_overtaken(state, delivery, now)
    if config.keeps_state(delivery.receiver):
        _hand_over(state, delivery, now)


def mark_delivered(state: State, delivery: Delivery, now: datetime, remark: str | None) -> None:
    """Take the delivery out of the outbox. Those of its notice that are stuck may now give up."""
    delivery.state = "delivered"
    delivery.finished = now
    delivery.stuck = False
    delivery.error = remark or delivery.error
    state.outbox.retire(delivery)
    for other in state.outbox.of_notice(delivery.notice.id):
        if delivery.carries_all_of(other):
            other.covered = True
            state.outbox.put(other)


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
        rest = [each for each in other.notice.alerts if each.id not in told]
        if rest:
            other.notice = replace(other.notice, alerts=rest)
            state.outbox.put(other)
        else:
            _abandon(state, other, now)


def _hand_over(state: State, delivery: Delivery, now: datetime) -> None:
    """Leave the reminding and escalating to the pager that has just taken these alerts."""
    for alert in still_firing(state, delivery):
        # A notice from before the alert fired again did not page anyone for this time.
        if not alert.handed_to and delivery.created >= alert.opened_at:
            alert.handed_to = delivery.receiver
            state.note(alert, now, "handed over", f"{delivery.receiver} escalates it from here.")


def failed(
    state: State, config: Config, delivery: Delivery, error: DeliveryError, now: datetime
) -> None:
    """Record a failure, and plan the next attempt. One that got a part through is not counted."""
    if not error.progressed:
        delivery.attempts += 1
    # An attempt that went unanswered has taken as long as five that fail at once.
    is_hung = error.unanswered and not error.progressed
    pause = timedelta(seconds=_BACKOFF.pause_after(delivery.attempts))
    # A refusal will not change soon, and each unanswered attempt may have reached a person.
    if error.permanent or (is_hung and delivery.attempts > 1):
        pause = _LONGEST_WAIT
    told_to_wait = timedelta(seconds=error.retry_after or 0)
    delivery.next_attempt = now + max(pause, told_to_wait)
    delivery.error = str(error)
    delivery.refused = error.permanent
    state.outbox.put(delivery)

    if delivery.attempts == 1 and not error.progressed:
        text = f"Delivery to {delivery.receiver} failed: {error}"
        note_on_alerts(state, delivery, now, "failed", text)
    is_hopeless = error.permanent or is_hung or told_to_wait > _LONGEST_WAIT
    if is_hopeless or delivery.attempts >= _STUCK_AFTER_ATTEMPTS:
        mark_stuck(state, config, delivery, now)


def sweep(state: State, config: Config, now: datetime, under_way: Collection[str | None]) -> None:
    """Pass on what a receiver is not taking, and drop what it need not get any more."""
    for receiver in state.outbox.receivers():
        _drop_outdated(state, receiver, now, under_way)
        why = _why_unavailable(state, config, receiver, now)
        if why:
            for delivery in state.outbox.not_stuck(receiver):
                delivery.error = why
                mark_stuck(state, config, delivery, now)
        else:
            _mark_stuck_behind_failure(state, config, receiver, now)
        for delivery in state.outbox.ends_of_queue(receiver):
            if delivery.id not in under_way and _may_give_up(config, delivery, now):
                _abandon(state, delivery, now)


def _drop_outdated(
    state: State, receiver: str, now: datetime, under_way: Collection[str | None]
) -> None:
    """Drop the reminders and follow-ups that a later notice, or the alert's end, has overtaken."""
    told_later: set[str] = set()
    for delivery in reversed(state.outbox.ends_of_queue(receiver)):
        only_repeats = all(each.reason in _REPEATS for each in delivery.notice.alerts)
        if only_repeats and delivery.id not in under_way:
            untold = {each.id for each in still_firing(state, delivery)} - told_later
            if not untold:
                _abandon(state, delivery, now)
        told_later.update(delivery.alerts)


def _why_unavailable(state: State, config: Config, receiver: str, now: datetime) -> str | None:
    """Return why the receiver will not even be tried for a long time, if that is so."""
    if receiver not in config.settings.all_receivers:
        return "The receiver is no longer in the configuration."
    until = held_until(state, receiver)
    if until - now > _LONGEST_WAIT:
        return f"The receiver has asked for no notices until {format_moment(until)}."
    return None


def _mark_stuck_behind_failure(state: State, config: Config, receiver: str, now: datetime) -> None:
    """Give a receiver that is known to be failing one chance at a new notice, and not five."""
    failing = state.outbox.failing().get(receiver)
    if failing is None:
        return
    for delivery in state.outbox.not_stuck(receiver):
        if delivery.error or abs(now - delivery.created) >= _ONE_CHANCE:
            delivery.error = delivery.error or failing.error
            mark_stuck(state, config, delivery, now)


def _may_give_up(config: Config, delivery: Delivery, now: datetime) -> bool:
    if not (delivery.stuck and delivery.covered):
        return False
    is_removed = delivery.receiver not in config.settings.all_receivers
    # Nobody may be reading the terminal, so it does not stand in for a receiver that was removed.
    others = set(delivery.tried) - {delivery.receiver, TERMINAL}
    if is_removed and others:
        return True
    return now - delivery.created >= _GIVE_UP_AFTER


def _abandon(state: State, delivery: Delivery, now: datetime) -> None:
    delivery.state = "abandoned"
    delivery.finished = now
    state.outbox.retire(delivery)
