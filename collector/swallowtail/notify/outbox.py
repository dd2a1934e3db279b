"""Delivers what is owed. Each receiver has its own thread, so a hung one delays nobody else."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from swallowtail.alerting.reports import report
from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import AnyReceiver
from swallowtail.errors import StoreError
from swallowtail.logs import log
from swallowtail.model.notices import Delivery, Notice
from swallowtail.model.state import State
from swallowtail.notify import retries
from swallowtail.notify.receivers import DeliveryError, Sender, build
from swallowtail.store.database import Store

RENEW_EVERY = timedelta(minutes=1)  # Alertmanager resolves an alert that is not sent again
_MAX_WAIT = timedelta(hours=25)  # a longer one can only come from a clock that was set back


@dataclass
class _Lane:
    """One receiver. At most one attempt is under way on it."""

    settings: AnyReceiver
    sender: Sender
    thread: threading.Thread | None = None
    delivery: str | None = None  # what the attempt carries; None for a renewal
    has_ended: bool = False  # the attempt is over, and yet to be recorded
    error: DeliveryError | None = None
    last_sent: datetime | None = None
    renewed: datetime | None = None

    @property
    def is_busy(self) -> bool:
        return self.thread is not None

    def start(self, notice: Notice, delivery: str | None, wake: Callable[[], None]) -> None:
        def send() -> None:
            try:
                self.sender.send(notice)
            except DeliveryError as error:  # domain: info - recorded, logged and retried
                self.error = error
            self.has_ended = True
            wake()

        self.delivery, self.thread = delivery, threading.Thread(target=send, daemon=True)
        self.thread.start()

    def free(self, now: datetime) -> None:
        self.thread = self.delivery = self.error = None
        self.has_ended, self.last_sent = False, now


class Outbox:
    """`step` is called from the collector's loop and never waits for a receiver."""

    def __init__(self, store: Store, clock: Clock, wake: Callable[[], None]) -> None:
        self._store, self._clock, self._wake = store, clock, wake
        self._lanes: dict[str, _Lane] = {}
        self.next_due: datetime | None = None

    @property
    def is_busy(self) -> bool:
        return any(lane.is_busy for lane in self._lanes.values())

    def step(self, config: Config) -> None:
        now = self._clock()
        finished = [lane for lane in self._lanes.values() if lane.has_ended]
        with self._store.transaction() as tx:
            for lane in finished:
                _record(tx.state, config, lane, now)
            retries.sweep(tx.state, config, now)
        # Only now: if the store has failed, the outcome is kept, and nothing is sent twice.
        for lane in finished:
            lane.free(now)
        self.next_due = None
        with self._store.transaction() as tx:
            for name, settings in config.settings.all_receivers.items():
                self._start_next(tx.state, config, name, settings, now)

    def wait(self, timeout: float) -> None:
        """Until the attempts under way have ended."""
        deadline = time.monotonic() + timeout
        for lane in self._lanes.values():
            if lane.thread:
                lane.thread.join(max(deadline - time.monotonic(), 0))

    def finish(self, config: Config, timeout: float) -> None:
        """Record the attempts under way, so that the next start does not repeat them."""
        self.wait(timeout)
        try:
            with self._store.transaction() as tx:
                for lane in self._lanes.values():
                    if lane.has_ended:
                        _record(tx.state, config, lane, self._clock())
        except StoreError as error:  # domain: degrade-silently - the notice is sent once more
            log.warning("delivery_record_failed", error=error)
        self._lanes.clear()

    def _start_next(
        self, state: State, config: Config, name: str, settings: AnyReceiver, now: datetime
    ) -> None:
        owed = [each for each in state.outbox if each.receiver == name]
        if not owed and settings.type != "alertmanager":
            return
        lane = self._lane(name, settings, config)
        if lane.is_busy:
            return
        delivery = _next_in_line(owed)
        if delivery is None:
            self._renew(state, config, name, lane, now)
            return
        due = delivery.next_attempt if delivery.error else now
        if lane.last_sent and lane.last_sent <= now:
            due = max(due, lane.last_sent + timedelta(seconds=lane.sender.spacing))
        if now < due <= now + _MAX_WAIT:
            self.next_due = min(due, self.next_due or due)
        else:
            lane.start(delivery.notice, delivery.id, self._wake)

    def _lane(self, name: str, settings: AnyReceiver, config: Config) -> _Lane:
        lane = self._lanes.get(name)
        if lane is None or (lane.settings != settings and not lane.is_busy):
            if lane:
                lane.sender.close()
            lane = self._lanes[name] = _Lane(settings, build(settings, config, self._clock))
        return lane

    def _renew(self, state: State, config: Config, name: str, lane: _Lane, now: datetime) -> None:
        if lane.renewed and abs(now - lane.renewed) < RENEW_EVERY:
            return
        lane.renewed = now
        if alerts := [report(each, config) for each in state.open_alerts() if name in each.told]:
            notice = Notice(id=secrets.token_hex(12), owner="default", time=now, alerts=alerts)
            lane.start(notice, None, self._wake)


def _next_in_line(owed: list[Delivery]) -> Delivery | None:
    """In order, so that a resolve cannot overtake its trigger. A refused one holds up nothing."""
    oldest = [each for each in owed if not each.refused][:1]
    refused = [each for each in owed if each.refused]
    return min(oldest + refused, key=lambda each: each.next_attempt, default=None)


def _record(state: State, config: Config, lane: _Lane, now: datetime) -> None:
    error, delivery = lane.error, state.outbox.get(lane.delivery)
    if error and not error.progressed:
        receiver = delivery.receiver if delivery else lane.settings.type
        log.warning("delivery_failed", receiver=receiver, error=error)
    if delivery and error:
        retries.failed(state, config, delivery, error, now)
    elif delivery:
        retries.delivered(state, config, delivery, now)
