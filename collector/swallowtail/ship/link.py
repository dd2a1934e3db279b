"""Keeps sending to one collector, on a thread of its own, so that it can hold back no other."""

import threading
import time
from collections.abc import Callable
from contextlib import closing

from swallowtail.common.backoff import Backoff
from swallowtail.common.clock import system_clock
from swallowtail.common.errors import SwallowtailError
from swallowtail.common.logs import log
from swallowtail.otlp.client import SendError
from swallowtail.otlp.heartbeats import ShipperHeartbeat
from swallowtail.ship.sender import ShipSender
from swallowtail.ship.spool import SpoolDamagedError

# Times are in seconds.
_POLL = 1.0
_POLL_LOGS = 0.05  # while logs are read again, which wake nobody
_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 5.0
_LONGEST_RETRY_AFTER = 300.0  # a proxy may ask for more, but pages wait meanwhile
_RESPONSIVE = 2.0


class Link:
    """Repeat a sender's step, and remember how that goes."""

    def __init__(
        self,
        sender: ShipSender,
        peer: str,
        heartbeat_seconds: float,
        wake_reader: Callable[[], None],
    ) -> None:
        self.sender = sender
        self.peer = peer
        self.failure: Exception | None = None  # of the latest attempt
        self.fatal: Exception | None = None  # a bug, or damage, which ends the shipper
        self.has_tried = False
        self._answered_at = time.monotonic()
        self._is_passed_by = False
        self._wake_reader = wake_reader
        longest = min(_LONGEST_PAUSE, heartbeat_seconds)
        self._backoff = Backoff(first=_FIRST_PAUSE, longest=longest, jitter=0.25)
        self._stopping = threading.Event()
        self._woken = threading.Event()
        self._thread = threading.Thread(target=self._keep_sending, name="sending", daemon=True)
        self._goodbye: ShipperHeartbeat | None = None

    @property
    def is_responsive(self) -> bool:
        return not self.failure and time.monotonic() - self._answered_at < _RESPONSIVE

    @property
    def needs_mending(self) -> bool:
        """Return whether it fails in a way that waiting will not end."""
        failure = self.failure
        return bool(failure) and not (isinstance(failure, SendError) and failure.is_transient)

    @property
    def is_unreached(self) -> bool:
        """Return whether it fails, and has never acknowledged a request of this spool."""
        return bool(self.failure) and not self.sender.backlog.get("mark", "reached", bool)

    def pass_by(self, most_events: int) -> None:
        """Let the spool drop the oldest events that this collector lacks."""
        if not self._is_passed_by:
            self._is_passed_by = True
            advice = "it is served from the logs when it returns, and is told of any gap"
            log.warning("spool_passed_collector", to=self.peer, advice=advice)
        self.sender.backlog.skip(most_events)

    def is_silent_since(self, moment: float) -> bool:
        """Return whether no step has succeeded since a monotonic time."""
        return self._answered_at < moment

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self, goodbye: ShipperHeartbeat | None = None) -> None:
        """End the thread. A collector that has everything is first told so, with `goodbye`."""
        self._goodbye = self._goodbye or goodbye
        self._stopping.set()
        self._woken.set()

    def join(self, deadline: float) -> None:
        """Wait for the thread until a monotonic time. A request that is cut short is sent again."""
        self._thread.join(max(deadline - time.monotonic(), 0))

    def _keep_sending(self) -> None:
        failures = 0
        with closing(self.sender):
            while not self._stopping.is_set():
                self._woken.clear()
                try:
                    has_more = self._send()
                except Exception as error:  # domain: never-lose-data - the events stay in the spool
                    # domain: info - a repeat is logged already, and a fatal one is raised later
                    self._note_failure(error)
                    failures += 1
                    asked = min(getattr(error, "retry_after", 0), _LONGEST_RETRY_AFTER)
                    self._stopping.wait(max(self._backoff.pause_after(failures), asked))
                    continue
                failures = 0
                if not (has_more or self._stopping.is_set()):
                    self._woken.wait(_POLL_LOGS if self.sender.is_waiting_for_logs else _POLL)
        self._say_goodbye()

    def _send(self) -> bool:
        """Take one step of sending, and return whether another should follow at once."""
        sender = self.sender
        before = (sender.config_digest, sender.has_sent_all)
        if self.failure:  # a step with nothing to send would not show that the fault is over
            sender.fetch_remote_config()
        if not self.has_tried:  # reading waits for this, and not for the first request of events
            sender.fetch_remote_config()
            self.has_tried = True
            self._wake_reader()
        has_more = sender.step(system_clock())
        self._answered_at = time.monotonic()
        self._is_passed_by = False
        if self.failure:
            log.info("shipping_recovered", to=self.peer)
            self.failure = None
        if has_more or before != (sender.config_digest, sender.has_sent_all):
            self._wake_reader()
        return has_more

    def _note_failure(self, error: Exception) -> None:
        is_news = str(error) != str(self.failure)
        self.failure = error
        self.has_tried = True
        if self._stopping.is_set():
            return
        if isinstance(error, SpoolDamagedError) or not isinstance(error, SwallowtailError):
            self.fatal = error
            self._stopping.set()
        elif is_news:
            log.warning("shipping_failed", error=error, spooled_bytes=self.sender.backlog.size)
        self._wake_reader()

    def _say_goodbye(self) -> None:
        """Tell the collector, and so a successor, that no unsent event is left in this spool."""
        if self._goodbye is None or self.failure or not self.sender.is_up_to_date:
            return
        try:
            self.sender.finish(self._goodbye)
        except SwallowtailError as error:  # domain: info - the stop is then taken for a crash
            self.failure = error
