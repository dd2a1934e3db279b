"""Delivers what is owed. Each attempt has its own thread, so a hung one delays nothing else."""

import secrets
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec.structs import replace

from swallowtail.alerts.alert_views import alert_view, dashboard_url
from swallowtail.common.clock import Clock, format_duration
from swallowtail.common.errors import StoreError
from swallowtail.common.logs import log
from swallowtail.config import Config
from swallowtail.model.notices import Notice
from swallowtail.model.pair import PeerView
from swallowtail.model.state import State
from swallowtail.notify import delivery_order, peer_deliveries, retries
from swallowtail.notify.lane import DeliveryAttempt, ReceiverLane
from swallowtail.notify.receivers import patient_sender
from swallowtail.store.database import Store

_LOOK_FOR_ANSWER = timedelta(seconds=1)


class Outbox:
    """Starts the attempts that are due, and stores the outcomes of those that have ended."""

    def __init__(self, store: Store, clock: Clock, wake: Callable[[], None]) -> None:
        self._store = store
        self._clock = clock
        self._wake = wake
        self._lanes: dict[str, ReceiverLane] = {}
        self.next_due: datetime | None = None
        self.peer_view: Callable[[], PeerView | None] = lambda: None

    @property
    def is_busy(self) -> bool:
        """Return whether an outcome is expected soon. For a late one, there is `next_due`."""
        return any(not each.is_late for _, each in self._under_way())

    def step(self, config: Config) -> None:
        """Do what is due. The collector's loop calls this, so it never waits for a receiver."""
        now = self._clock()
        ended = [(name, each) for name, each in self._under_way() if each.has_ended]
        with self._store.transaction() as tx:
            for name, attempt in ended:
                _record(tx.state, config, name, attempt, now)
        # Only now: if the store has failed, the outcome is kept, and nothing is sent twice.
        for name, attempt in ended:
            self._lanes[name].forget(attempt, now)
        self.next_due = None
        with self._store.transaction() as tx:
            self._note_late(tx.state, now)
            under_way = {each.delivery for _, each in self._under_way()}
            peer = self.peer_view()
            if peer and not peer.is_current:
                return  # it may have sent these meanwhile, and its answer wakes the collector
            if peer:
                peer_deliveries.drop_delivered(tx.state, config, peer, now, under_way)
            retries.sweep(tx.state, config, now, under_way)
        # A transaction of its own, so that nothing is sent that a failed commit takes back.
        with self._store.transaction() as tx:
            owed_to = tx.state.outbox.receivers()
            for name, settings in config.settings.all_receivers.items():
                if name in owed_to or settings.renew_every:
                    lane = self._lane(tx.state, config, name, now)
                    self._start_next(tx.state, config, name, lane, now)

    def delivered_at(self) -> dict[str, datetime]:
        """Return when each receiver last took a notice from this process."""
        return {name: lane.delivered_at for name, lane in self._lanes.items() if lane.delivered_at}

    def failing(self) -> list[str]:
        """Return the receivers whose last attempt has failed, or is late."""
        late = {name for name, attempt in self._under_way() if attempt.is_late}
        return [name for name, lane in self._lanes.items() if lane.is_failing or name in late]

    def waiting_since(self, state: State) -> dict[str, datetime]:
        """Return since when each receiver that is owed something has taken nothing."""
        delivered_at = self.delivered_at()
        waiting = {}
        for name in state.outbox.receivers():
            oldest = delivery_order.oldest_of(state.outbox, name)
            if oldest:
                waiting[name] = max(oldest.created, delivered_at.get(name, oldest.created))
        return waiting

    def wait(self, timeout: float) -> None:
        """Wait until the attempts under way have ended or are late."""
        deadline = time.monotonic() + timeout
        for _, attempt in self._under_way():
            attempt.wait(deadline)

    def finish(self, config: Config, timeout: float) -> None:
        """Record the attempts under way, so that the next start does not repeat them."""
        self.wait(timeout)
        try:
            with self._store.transaction() as tx:
                for name, attempt in self._under_way():
                    if attempt.has_ended:
                        _record(tx.state, config, name, attempt, self._clock())
        except StoreError as error:  # domain: degrade-silently - the notice is sent once more
            log.warning("delivery_record_failed", error=error)
        self._lanes.clear()

    def _under_way(self) -> list[tuple[str, DeliveryAttempt]]:
        return [(name, each) for name, lane in self._lanes.items() for each in lane.under_way]

    def _note_late(self, state: State, now: datetime) -> None:
        """Give a delivery whose answer is late an error, so that `status` shows it."""
        for name, attempt in self._under_way():
            if not attempt.is_late:
                continue
            self._come_back_at(now + _LOOK_FOR_ANSWER)
            delivery = state.outbox.get(attempt.delivery)
            if delivery and not delivery.error:
                timeout = format_duration(self._lanes[name].settings.timeout)
                delivery.error = f"The receiver did not answer within {timeout}."
                state.outbox.put(delivery)

    def _start_next(
        self, state: State, config: Config, name: str, lane: ReceiverLane, now: datetime
    ) -> None:
        """Start the receiver's next attempt if one is due, or else note when to come back."""
        if lane.is_full:
            return
        free_at = max(
            lane.free_at(now), delivery_order.not_before(retries.held_until(state, name), now)
        )
        found = delivery_order.next_in_line(state.outbox, name, lane, now)
        if found:
            delivery, due = found
            if max(due, free_at) <= now:
                if delivery is delivery_order.oldest_of(state.outbox, name):
                    lane.oldest_tried = now
                lane.start(_as_sent(delivery.notice, config), delivery, now, self._wake)
                return
            self._come_back_at(max(due, free_at))
        if free_at <= now and not lane.under_way:
            self._renew(state, config, name, lane, now)

    def _come_back_at(self, moment: datetime) -> None:
        self.next_due = min(moment, self.next_due or moment)

    def _lane(self, state: State, config: Config, name: str, now: datetime) -> ReceiverLane:
        """Return the receiver's lane, brought up to date with its settings."""
        settings = config.settings.all_receivers[name]
        lane = self._lanes.get(name)
        if lane is None:
            lane = self._lanes[name] = ReceiverLane(
                settings, patient_sender(settings, config, self._clock)
            )
        elif lane.settings != settings:
            lane.settings = settings
            lane.sender = patient_sender(settings, config, self._clock)
            # The edit may be the remedy, so nothing waits on what the old address said.
            lane.renewed = None
            lane.is_back = True
            retries.hold(state, name, now)
        return lane

    def _renew(
        self, state: State, config: Config, name: str, lane: ReceiverLane, now: datetime
    ) -> None:
        """Send the open alerts again to a receiver that would otherwise forget them."""
        every = lane.settings.renew_every
        if every is None or (lane.renewed and abs(now - lane.renewed) < every):
            return
        lane.renewed = now
        held = [each for each in state.open_alerts() if name in each.told]
        peer = self.peer_view()
        if peer:
            held = [each for each in held if peer_deliveries.should_renew(state, peer, each, name)]
        alerts = [alert_view(each, config) for each in held]
        if alerts:
            notice = Notice(id=secrets.token_hex(12), owner="default", time=now, alerts=alerts)
            lane.start(notice, None, now, self._wake)


def _as_sent(notice: Notice, config: Config) -> Notice:
    """Return the notice without its links if no dashboard is served.

    An earlier run, which served one, may have queued it.
    """
    if dashboard_url(config):
        return notice
    return replace(notice, alerts=[replace(alert, url="") for alert in notice.alerts])


def _record(
    state: State, config: Config, receiver: str, attempt: DeliveryAttempt, now: datetime
) -> None:
    """Store the outcome of an attempt that has ended."""
    error = attempt.error
    delivery = state.outbox.get(attempt.delivery)
    if error and not error.progressed:
        log.warning("delivery_failed", receiver=receiver, error=error)
    if error and error.retry_after:
        retries.hold(state, receiver, now + timedelta(seconds=error.retry_after))
    if delivery and error:
        retries.failed(state, config, delivery, error, now)
    elif delivery:
        retries.delivered(state, config, delivery, now, attempt.remark)
