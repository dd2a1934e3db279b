"""Looks after the store in the background: checks, archives, expires, and frees memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from swallowtail.config import Config
from swallowtail.errors import SwallowtailError
from swallowtail.keeping import retention, staging
from swallowtail.keeping.archive import Archiver
from swallowtail.keeping.inspection import Inspector
from swallowtail.logs import log
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.outages import Outage

_POLL = 1.0
_BREATH = 0.1  # between two transactions, so that the pager gets the store first
_LAST_WORDS = 10.0
_RETRY = timedelta(minutes=1)


@dataclass
class _Chore:
    work: Callable[[Config, datetime], bool]  # gives whether there is more to do at once
    outage: Outage
    rested: datetime | None = None  # when it last ran out of work, or failed

    def attempt(self, config: Config, now: datetime) -> None:
        try:
            self.rested = None if self.work(config, now) else now
        except Exception as error:  # domain: info - logged, tried again, and alerted on if it lasts
            expected = isinstance(error, SwallowtailError)
            cause = str(error).rstrip(".") if expected else f"a bug ({type(error).__name__})"
            self.outage.failed(f"{cause}.", transient=True, traceback=not expected)
            self.rested = now
        else:
            self.outage.over()


class Keeper:
    def __init__(self, collector: Collector) -> None:
        self.stop = threading.Event()
        self._collector = collector
        self._config: Config | None = None
        self._expired = 0
        outage = partial(Outage, collector, grace=timedelta.max)
        unarchived = outage("archive", "Events cannot be archived, and stay in the store:")
        undeleted = outage("retention", "Expired events are not being deleted:")
        unopened = outage("reopening", "The store cannot be opened again:")
        unchecked = outage("store_check", "The store cannot be checked for damage:")
        self._inspector = Inspector(collector.store)
        self._chores = (
            _Chore(self._inspect, unchecked),
            _Chore(self._archive, unarchived),
            _Chore(self._expire, undeleted),
            _Chore(self._shed_memory, unopened),
        )

    def step(self) -> bool:
        """Do a little of whatever is due. Gives whether there is more to do at once."""
        config, now = self._collector.config, self._collector.clock()
        edited, self._config = config is not self._config, config
        for chore in self._chores:
            pause = _RETRY if chore.outage.is_ongoing else _pause(config)
            if self.stop.is_set():
                return False
            if edited or not (chore.rested and chore.rested <= now < chore.rested + pause):
                chore.attempt(config, now)
        return any(chore.rested is None for chore in self._chores)

    def _inspect(self, config: Config, now: datetime) -> bool:
        self._inspector.step(now)
        return False

    def _archive(self, config: Config, now: datetime) -> bool:
        staging.sweep(config.data_dir.path)
        archive = config.settings.archive
        if archive is None:
            return False
        return Archiver(self._collector.store, config, archive, self.stop.is_set).step(now)

    def _expire(self, config: Config, now: datetime) -> bool:
        deleted = retention.expire(self._collector.store, config, now)
        self._expired += deleted
        if self._expired and not deleted:
            log.info("events_expired", count=self._expired)
            self._expired = 0
        return bool(deleted)

    def _shed_memory(self, config: Config, now: datetime) -> bool:
        self._collector.store.shed_memory()
        return False


def _pause(config: Config) -> timedelta:
    archive = config.settings.archive
    return min(archive.every, _RETRY) if archive else _RETRY


@contextmanager
def keeping(collector: Collector) -> Iterator[None]:
    keeper = Keeper(collector)

    def repeat() -> None:
        pause = _POLL
        while not keeper.stop.wait(pause):
            pause = _BREATH if keeper.step() else _POLL

    thread = threading.Thread(target=repeat, name="keeping", daemon=True)
    thread.start()
    try:
        yield
    finally:
        keeper.stop.set()
        thread.join(_LAST_WORDS)  # work that is cut short is safe, as it is in a crash
