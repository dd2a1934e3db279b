"""Who watches the watcher: the alarm for a collector that cannot store, and the heartbeat."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import TERMINAL
from swallowtail.logs import log
from swallowtail.model.alerts import Reason
from swallowtail.notify.direct import notice_about, send_now
from swallowtail.notify.message import STALL
from swallowtail.notify.outbox import RENEW_EVERY

_RETRY_EVERY = timedelta(seconds=30)
_REMIND_EVERY = timedelta(hours=4)
_PING_TIMEOUT = 10
_STALL_ID = f"{STALL}%Y%m%dT%H%M%S"  # for strftime


class StallAlarm:
    """Called at every step, with `stalled` or `recovered`. Neither waits for a receiver."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.cause: str | None = None
        self._page: _Page | None = None
        self._tried: datetime | None = None
        self._thread: threading.Thread | None = None

    def stalled(self, config: Config, cause: str) -> None:
        page, is_new = self._page_of(config), self.cause is None
        self.cause = cause
        if is_new or self._is_retry_due():
            self._in_turn(partial(page.open, config, cause, self._clock()))

    def recovered(self, config: Config) -> None:
        page, was_stalled = self._page_of(config), self.cause is not None
        self.cause = None
        if was_stalled:
            log.info("pipeline_resumed")
        if was_stalled or (page.since and self._is_retry_due()):
            self._in_turn(partial(page.close, config, self._clock()))

    def wait(self, timeout: float = 1) -> None:
        if self._thread:
            self._thread.join(timeout)

    def _page_of(self, config: Config) -> "_Page":
        self._page = self._page or _Page(config, self._clock)
        return self._page

    def _is_retry_due(self) -> bool:
        if self._thread and self._thread.is_alive():
            return False  # retries would pile up behind a slow receiver, ahead of the all-clear
        return self._tried is None or abs(self._clock() - self._tried) >= _RETRY_EVERY

    def _in_turn(self, send: Callable[[], None]) -> None:
        before = self._thread

        def run() -> None:
            if before:
                before.join()  # an all-clear must not overtake its alarm
            send()

        self._tried, self._thread = self._clock(), threading.Thread(target=run, daemon=True)
        self._thread.start()


class _Page:
    """Who has been told of a stall. Telling needs no disk, because a full one is the usual cause.

    While a pager may have it open, an empty file named after it lets the next process close it.
    Such a file needs no data block, so a full disk nearly always takes it.
    """

    def __init__(self, config: Config, clock: Clock) -> None:
        self._clock = clock
        self._folder = config.data_dir.path
        self.since = _left_open(self._folder)  # None when nobody is owed an all-clear
        self._told: dict[str, datetime] = {}
        self._owed_all_clear = set(_pagers(config) if self.since else ())

    def open(self, config: Config, cause: str, now: datetime) -> None:
        since = self.since = self.since or now
        if pagers := _pagers(config):
            self._owed_all_clear.update(pagers)  # an attempt that times out may still arrive
            with suppress(OSError):  # domain: degrade-silently - only a restart would miss it
                (self._folder / since.strftime(_STALL_ID)).touch(0o600)
        everyone = [TERMINAL, *config.owner("default").receivers]
        due = [name for name in everyone if self._is_due(config, name, now)]
        summary = f"Swallowtail cannot store events, so reading and alerts are paused: {cause}"
        for name, error in self._send(config, due, summary, "first", now).items():
            if error is None or name == TERMINAL:  # which prints even if its file is full
                self._told[name] = now
                self._owed_all_clear.add(name)

    def close(self, config: Config, now: datetime) -> None:
        """People get one attempt. A pager is tried until it has closed the page."""
        if self.since is None:
            return
        summary = "Swallowtail is storing events again"
        errors = self._send(config, self._owed_all_clear, summary, "resolved", now)
        self._told = {}
        self._owed_all_clear = {
            name for name in errors if errors[name] and config.keeps_state(name)
        }
        if not self._owed_all_clear:
            with suppress(
                OSError
            ):  # domain: info - there is none, or the next start closes it again
                (self._folder / self.since.strftime(_STALL_ID)).unlink()
            self.since = None

    def _is_due(self, config: Config, name: str, now: datetime) -> bool:
        lapses = config.settings.all_receivers[name].type == "alertmanager"
        every = RENEW_EVERY if lapses else _REMIND_EVERY
        return name not in self._told or abs(now - self._told[name]) >= every

    def _send(
        self, config: Config, names: Iterable[str], summary: str, reason: Reason, now: datetime
    ) -> dict[str, str | None]:
        since = self.since or now
        notice = notice_about(config, since.strftime(_STALL_ID), summary, reason, since, now)
        configured = [name for name in names if name in config.settings.all_receivers]
        return send_now(config, configured, notice, self._clock, wholly=False)


def _pagers(config: Config) -> list[str]:
    return [name for name in config.owner("default").receivers if config.keeps_state(name)]


def _left_open(folder: Path) -> datetime | None:
    """When the stall began whose page an earlier process did not close."""
    for path in folder.glob(f"{STALL}*"):
        with suppress(ValueError):  # domain: info - somebody else's file
            return datetime.strptime(path.name, _STALL_ID).replace(tzinfo=UTC)
    return None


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
