"""Delivers what is owed. Each attempt has its own thread, so a hung one delays nothing else."""

import secrets
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from msgspec.structs import replace

from swallowtail.alerting.reports import dashboard_url, report
from swallowtail.clock import Clock, format_duration
from swallowtail.config import Config
from swallowtail.errors import StoreError
from swallowtail.logs import log
from swallowtail.model.notices import Notice
from swallowtail.model.state import State
from swallowtail.notify import order, retries
from swallowtail.notify.lane import Lane, Sending
from swallowtail.notify.receivers import build_patient
from swallowtail.store.database import Store

RENEW_EVERY = timedelta(minutes=1)  # Alertmanager forgets its alerts when it restarts
_LOOK_FOR_ANSWER = timedelta(seconds=1)


class Outbox:
    """`step` is called from the collector's loop and never waits for a receiver."""

    def __init__(self, store: Store, clock: Clock, wake: Callable[[], None]) -> None:
        self._store, self._clock, self._wake = store, clock, wake
        self._lanes: dict[str, Lane] = {}
        self.next_due: datetime | None = None

    @property
    def is_busy(self) -> bool:
        """Whether an outcome is expected soon. For a late one, there is `next_due`."""
        return any(not each.is_late for _, each in self._under_way())

    def step(self, config: Config) -> None:
        now = self._clock()
        ended = [(name, each) for name, each in self._under_way() if each.has_ended]
        with self._store.transaction() as tx:
            for name, sending in ended:
                _record(tx.state, config, name, sending, now)
        # Only now: if the store has failed, the outcome is kept, and nothing is sent twice.
        for name, sending in ended:
            self._lanes[name].forget(sending, now)
        self.next_due = None
        with self._store.transaction() as tx:
            self._note_late(tx.state, now)
            retries.sweep(tx.state, config, now, {each.delivery for _, each in self._under_way()})
        # A transaction of its own, so that nothing is sent that a failed commit takes back.
        with self._store.transaction() as tx:
            owed_to = tx.state.outbox.receivers()
            for name, settings in config.settings.all_receivers.items():
                if name in owed_to or settings.type == "alertmanager":
                    lane = self._lane(tx.state, config, name, now)
                    self._start_next(tx.state, config, name, lane, now)

    def wait(self, timeout: float) -> None:
        """Wait until the attempts under way have ended or are late."""
        deadline = time.monotonic() + timeout
        for _, sending in self._under_way():
            sending.wait(deadline)

    def finish(self, config: Config, timeout: float) -> None:
        """Record the attempts under way, so that the next start does not repeat them."""
        self.wait(timeout)
        try:
            with self._store.transaction() as tx:
                for name, sending in self._under_way():
                    if sending.has_ended:
                        _record(tx.state, config, name, sending, self._clock())
        except StoreError as error:  # domain: degrade-silently - the notice is sent once more
            log.warning("delivery_record_failed", error=error)
        self._lanes.clear()

    def _under_way(self) -> list[tuple[str, Sending]]:
        return [(name, each) for name, lane in self._lanes.items() for each in lane.under_way]

    def _note_late(self, state: State, now: datetime) -> None:
        for name, sending in self._under_way():
            if not sending.is_late:
                continue
            self._come_back_at(now + _LOOK_FOR_ANSWER)
            delivery = state.outbox.get(sending.delivery)
            if delivery and not delivery.error:
                timeout = format_duration(self._lanes[name].settings.timeout)
                delivery.error = f"The receiver did not answer within {timeout}."
                state.outbox.put(delivery)

    def _start_next(
        self, state: State, config: Config, name: str, lane: Lane, now: datetime
    ) -> None:
        if lane.is_full:
            return
        free_at = max(lane.free_at(now), order.not_before(retries.held_until(state, name), now))
        is_pager = config.keeps_state(name)
        if found := order.next_in_line(state.outbox, name, lane, now, is_pager=is_pager):
            delivery, due = found
            if max(due, free_at) <= now:
                if delivery is order.oldest_of(state.outbox, name):
                    lane.oldest_tried = now
                lane.start(_as_sent(delivery.notice, config), delivery, now, self._wake)
                return
            self._come_back_at(max(due, free_at))
        if lane.settings.type == "alertmanager" and free_at <= now and not lane.under_way:
            self._renew(state, config, name, lane, now)

    def _come_back_at(self, moment: datetime) -> None:
        self.next_due = min(moment, self.next_due or moment)

    def _lane(self, state: State, config: Config, name: str, now: datetime) -> Lane:
        settings = config.settings.all_receivers[name]
        lane = self._lanes.get(name)
        if lane is None:
            lane = self._lanes[name] = Lane(settings, build_patient(settings, config, self._clock))
        elif lane.settings != settings:
            lane.settings, lane.sender = settings, build_patient(settings, config, self._clock)
            # The edit may be the remedy, so nothing waits on what the old address said.
            lane.renewed, lane.is_back = None, True
            retries.hold(state, name, now)
        return lane

    def _renew(self, state: State, config: Config, name: str, lane: Lane, now: datetime) -> None:
        if lane.renewed and abs(now - lane.renewed) < RENEW_EVERY:
            return
        lane.renewed = now
        if alerts := [report(each, config) for each in state.open_alerts() if name in each.told]:
            notice = Notice(id=secrets.token_hex(12), owner="default", time=now, alerts=alerts)
            lane.start(notice, None, now, self._wake)


def _as_sent(notice: Notice, config: Config) -> Notice:
    """An earlier run may have queued it with links to a dashboard that this one does not serve."""
    if dashboard_url(config):
        return notice
    return replace(notice, alerts=[replace(alert, url="") for alert in notice.alerts])


def _record(state: State, config: Config, receiver: str, sending: Sending, now: datetime) -> None:
    error, delivery = sending.error, state.outbox.get(sending.delivery)
    if error and not error.progressed:
        log.warning("delivery_failed", receiver=receiver, error=error)
    if error and error.retry_after:
        retries.hold(state, receiver, now + timedelta(seconds=error.retry_after))
    if delivery and error:
        retries.failed(state, config, delivery, error, now)
    elif delivery:
        retries.delivered(state, config, delivery, now, sending.remark)
