"""One receiver's attempts under way. Each runs on a thread of its own."""

import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from swallowtail.config.receivers import AnyReceiver
from swallowtail.model.notices import Delivery, Notice
from swallowtail.notify.receivers import GuardedSender
from swallowtail.notify.receivers.sender import DeliveryError

# A healthy receiver answers within this, and so gets its notices one by one, in order.
_HEAD_START = timedelta(seconds=2)
_MOST_AT_ONCE = 8


class DeliveryAttempt:
    """One attempt at a notice. It starts at once, and calls `wake` when it has ended."""

    def __init__(
        self,
        lane: "ReceiverLane",
        notice: Notice,
        delivery: Delivery | None,
        wake: Callable[[], None],
    ) -> None:
        self.notice = notice
        self.delivery: str | None = None  # its id; a renewal has none
        self.is_retry = False
        if delivery:
            self.delivery = delivery.id
            self.is_retry = delivery.attempts > 0
        self.has_ended = False
        self.error: DeliveryError | None = None
        self.remark: str | None = None
        self._late_at = time.monotonic() + lane.settings.timeout.total_seconds()
        self._thread = threading.Thread(target=self._send, args=[lane.sender, wake], daemon=True)
        self._thread.start()

    @property
    def is_late(self) -> bool:
        """Return whether the receiver's `timeout` has passed. Its answer is still listened for."""
        return not self.has_ended and time.monotonic() >= self._late_at

    def wait(self, deadline: float) -> None:
        """Wait until it has ended or is late, or until the monotonic `deadline`."""
        self._thread.join(max(min(deadline, self._late_at) - time.monotonic(), 0))

    def _send(self, sender: GuardedSender, wake: Callable[[], None]) -> None:
        try:
            self.remark = sender.send(self.notice)
        except DeliveryError as error:  # domain: info - recorded, logged and retried
            self.error = error
        self.has_ended = True
        wake()


class ReceiverLane:
    """Paces the attempts at one receiver."""

    def __init__(self, settings: AnyReceiver, sender: GuardedSender) -> None:
        self.settings = settings
        self.sender = sender
        self.under_way: list[DeliveryAttempt] = []
        self.oldest_tried: datetime | None = None  # when the front of its queue was last tried
        self.is_back = False  # a retry has worked or it was reconfigured; nothing has failed since
        self.renewed: datetime | None = None  # when its open alerts were last sent again
        self.delivered_at: datetime | None = None  # when a notice last got through
        self.is_failing = False  # its last attempt, be that a renewal, has failed
        self._last_used: datetime | None = None

    @property
    def is_full(self) -> bool:
        return len(self.under_way) >= _MOST_AT_ONCE

    def free_at(self, now: datetime) -> datetime:
        """Return when the next attempt may start."""
        if self._last_used is None or self._last_used > now:  # the clock may have been set back
            return now
        pause = timedelta(seconds=self.sender.spacing)
        if any(not each.is_late for each in self.under_way):
            pause = max(pause, _HEAD_START)
        return self._last_used + pause

    def start(
        self, notice: Notice, delivery: Delivery | None, now: datetime, wake: Callable[[], None]
    ) -> None:
        self._last_used = now
        self.under_way.append(DeliveryAttempt(self, notice, delivery, wake))

    def forget(self, attempt: DeliveryAttempt, now: datetime) -> None:
        """Drop an attempt whose outcome has been stored."""
        self._last_used = now
        self.under_way.remove(attempt)
        self.is_failing = attempt.error is not None
        if attempt.delivery and (attempt.error is None or attempt.error.progressed):
            self.delivered_at = now
        if attempt.error:
            self.is_back = False
        elif attempt.is_retry:
            self.is_back = True
