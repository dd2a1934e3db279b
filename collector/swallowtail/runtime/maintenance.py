"""Looks after the store in the background: checks, archives, expires, and frees memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from swallowtail.common.errors import SwallowtailError
from swallowtail.common.logs import log
from swallowtail.config import Config
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.outages import Outage
from swallowtail.runtime.tidier import Tidier
from swallowtail.storage import retention, staging
from swallowtail.storage.recovery.inspection import StoreInspector

_IDLE_PAUSE = 1.0  # seconds between two steps
_BUSY_PAUSE = 0.1  # the same while there is more to do, so that new events get the store first
_STOP_TIMEOUT = 10.0
_INTERVAL = timedelta(minutes=1)  # after which a task that finished, or failed, is due again


class MaintenanceLimits(NamedTuple):
    """How much is done at once."""

    archived_events: int = 500_000
    expired_events: int = retention.MAX_EVENTS
    uses_before_reopening: int = 1000  # commits and queries


_DEFAULT_LIMITS = MaintenanceLimits()


@dataclass
class _Task:
    work: Callable[[Config, datetime], bool]  # returns whether there is more to do at once
    outage: Outage
    idle_since: datetime | None = None  # when it last ran out of work, or failed

    def is_due(self, config: Config, now: datetime) -> bool:
        if self.idle_since is None:
            return True
        interval = _INTERVAL
        archive = config.settings.archive
        if archive and not self.outage.is_ongoing:
            interval = min(interval, archive.every)
        # A clock that was set back makes it due too.
        return not self.idle_since <= now < self.idle_since + interval

    def attempt(self, config: Config, now: datetime) -> None:
        try:
            has_more = self.work(config, now)
        except SwallowtailError as error:  # domain: info - logged, retried, alerted on if it lasts
            self.outage.failed(f"{str(error).rstrip('.')}.", transient=True)
            has_more = False
        except Exception as error:  # domain: degrade-silently - the same, with the traceback
            self.outage.failed(f"a bug ({type(error).__name__}).", transient=True, traceback=True)
            has_more = False
        else:
            self.outage.over()
        self.idle_since = None if has_more else now


class Maintenance:
    """Takes turns at the tasks. One that fails does not stop the others."""

    def __init__(self, collector: Collector, limits: MaintenanceLimits = _DEFAULT_LIMITS) -> None:
        self.stop = threading.Event()
        self._collector = collector
        self._limits = limits
        self._config: Config | None = None
        self._inspector = StoreInspector(collector.store)
        self._unlogged_deletions = 0
        outage = partial(Outage, collector, grace=timedelta.max)
        unchecked = outage("store_check", "The store cannot be checked for damage:")
        unarchived = outage("archive", "Events cannot be archived, and stay in the store:")
        undeleted = outage("retention", "Expired events are not being deleted:")
        unopened = outage("reopening", "The store cannot be opened again:")
        self._tasks = (
            _Task(self._inspect, unchecked),
            _Task(self._archive, unarchived),
            _Task(self._expire, undeleted),
            _Task(self._reopen, unopened),
        )

    def step(self) -> bool:
        """Do a little of whatever is due. Return whether there is more to do at once."""
        config = self._collector.config
        now = self._collector.clock()
        was_edited = config is not self._config
        self._config = config
        for task in self._tasks:
            if self.stop.is_set():
                return False
            if was_edited or task.is_due(config, now):
                task.attempt(config, now)
        return any(task.idle_since is None for task in self._tasks)

    def _inspect(self, config: Config, now: datetime) -> bool:
        self._inspector.step(now)
        return False

    def _archive(self, config: Config, now: datetime) -> bool:
        staging.sweep(config.data_dir.path)
        if config.settings.archive is None:
            return False
        # It loads Arrow's Parquet, which would cost memory in a collector with no archive.
        from swallowtail.storage.archive.archiver import Archiver

        archiver = Archiver(
            self._collector.store,
            config,
            config.settings.archive,
            max_events=self._limits.archived_events,
            is_stopped=self.stop.is_set,
        )
        return archiver.step(now)

    def _expire(self, config: Config, now: datetime) -> bool:
        deleted = retention.expire(self._collector.store, config, now, self._limits.expired_events)
        self._unlogged_deletions += deleted
        if self._unlogged_deletions and not deleted:
            log.info("events_expired", count=self._unlogged_deletions)
            self._unlogged_deletions = 0
        return bool(deleted)

    def _reopen(self, config: Config, now: datetime) -> bool:
        self._collector.store.reopen_if_idle(min_uses=self._limits.uses_before_reopening)
        return False


@contextmanager
def maintaining(collector: Collector) -> Iterator[None]:
    """Run the collector's maintenance on threads of its own during the block."""
    maintenance = Maintenance(collector)

    def repeat() -> None:
        pause = _IDLE_PAUSE
        while not maintenance.stop.wait(pause):
            has_more = maintenance.step()
            pause = _BUSY_PAUSE if has_more else _IDLE_PAUSE

    thread = threading.Thread(target=repeat, name="maintenance", daemon=True)
    thread.start()
    tidier = Tidier(collector, maintenance.stop)
    tidying = threading.Thread(target=tidier.run, name="archive-tidying", daemon=True)
    tidying.start()
    try:
        yield
    finally:
        maintenance.stop.set()
        tidying.join(_STOP_TIMEOUT)
        thread.join(_STOP_TIMEOUT)  # work that is cut short is safe, as it is in a crash
