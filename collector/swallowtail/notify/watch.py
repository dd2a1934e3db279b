"""Who watches the watcher: the alarm for a collector that cannot store, and the heartbeat."""

import threading
from datetime import datetime, timedelta

from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import TERMINAL
from swallowtail.logs import log
from swallowtail.model.alerts import Reason
from swallowtail.notify.direct import notice_about, send_now
from swallowtail.notify.message import STALL

_RETRY_EVERY = timedelta(seconds=30)
_REMIND_EVERY = timedelta(hours=4)
_PING_TIMEOUT = 10


class StallAlarm:
    """It needs no disk, because a full disk is the usual cause."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.cause: str | None = None
        self.since: datetime | None = None
        self._told: dict[str, datetime] = {}
        self._tried: datetime | None = None
        self._thread: threading.Thread | None = None

    def stalled(self, config: Config, cause: str) -> None:
        now = self._clock()
        self.cause, self.since = cause, self.since or now
        if self._tried is None or abs(now - self._tried) >= _RETRY_EVERY:
            self._tried = now
            everyone = [TERMINAL, *config.owner("default").receivers]
            due = [
                n for n in everyone if n not in self._told or now - self._told[n] >= _REMIND_EVERY
            ]
            summary = f"Swallowtail cannot store events, so reading and alerts are paused: {cause}"
            self._send(config, due, summary, "first")

    def recovered(self, config: Config) -> None:
        if self.cause is not None:
            log.info("pipeline_resumed")
            self._send(config, None, "Swallowtail is storing events again", "resolved")
            self.cause = self.since = self._tried = None
            self._told = {}

    def wait(self, timeout: float = 1) -> None:
        if self._thread:
            self._thread.join(timeout)

    def _send(
        self, config: Config, receivers: list[str] | None, summary: str, reason: Reason
    ) -> None:
        """With no `receivers`, to those that heard the alarm."""
        now, told, before = self._clock(), self._told, self._thread
        since = self.since or now
        notice = notice_about(config, f"{STALL}{since:%Y%m%dT%H%M%S}", summary, reason, since, now)

        def send() -> None:
            if before:
                before.join()  # an all-clear must not overtake its alarm
            names = [n for n in receivers or told if n in config.settings.all_receivers]
            for name, error in send_now(config, names, notice, self._clock).items():
                if error is None or name == TERMINAL:  # which prints even if its file is full
                    told[name] = now

        if receivers != []:
            self._thread = threading.Thread(target=send, daemon=True)
            self._thread.start()


class Heartbeat:
    """`beat` is called only after a whole step has worked, so a hung loop stops it too."""

    def __init__(self) -> None:
        self._last: datetime | None = None
        self.thread: threading.Thread | None = None
        self.error: str | None = None

    def beat(self, config: Config, now: datetime) -> None:
        settings = config.settings.heartbeat
        if settings is None:
            self.error = None
        elif self._last is None or abs(now - self._last) >= settings.every:
            self._last = now
            url = settings.url.get_secret_value()
            self.thread = threading.Thread(target=self._ping, args=[url], daemon=True)
            self.thread.start()

    def _ping(self, url: str) -> None:
        import httpx

        try:
            with httpx.stream("GET", url, timeout=_PING_TIMEOUT) as reply:
                error = None if reply.is_success else f"it answered {reply.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL) as failure:  # domain: degrade-silently
            error = type(failure).__name__  # its text may quote the URL, which is a credential
        if error and error != self.error:
            log.warning("heartbeat_failed", error=error)
        self.error = error
