"""Repeats the collector's step, sleeping until something happens or a poll is due."""

import gc
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from swallowtail.common.logs import log
from swallowtail.runtime.collector import Collector
from swallowtail.sources.files.discovery import Discovery
from swallowtail.sources.polling import POLL

if TYPE_CHECKING:  # `ingest` uses this module too, and need not wait for watchdog to be imported
    from swallowtail.sources.files.watcher import FolderWatcher

# Seconds
_REDISCOVER = 30.0  # for a new file that neither the watcher nor a folder's mtime reveals
_GATHER = 0.03  # after a wake-up, so that one burst of lines is one batch and one message
_SETTLE = 0.2  # until a second look at settings that have just been edited


class StopSignal(threading.Event):
    """Ends the loop after the batch in hand."""

    wake: Callable[[], None] | None = None

    def request(self) -> None:
        self.set()
        if self.wake:
            self.wake()


@contextmanager
def on_signals(stop: StopSignal) -> Iterator[None]:
    """Have Ctrl-C, SIGTERM and SIGHUP request a stop. A second one kills, which is safe too."""

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # From a thread, because the interrupted code may hold the lock inside an Event.
        threading.Thread(target=stop.request, daemon=True).start()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def reduce_garbage_collection() -> None:
    """Look for cycles less often, since reading makes millions of objects and few cycles."""
    gc.freeze()
    gc.set_threshold(200_000, 20, 100)


def follow(collector: Collector, stop: StopSignal, watcher: "FolderWatcher") -> None:
    """Take steps until told to stop."""
    stop.wake = collector.wake
    reduce_garbage_collection()
    unmatched = _UnmatchedPaths()
    rediscovered = 0.0
    while not stop.is_set():
        collector.woken.clear()
        thorough = watcher.saw_moves() or time.monotonic() - rediscovered > _REDISCOVER
        if thorough:
            rediscovered = time.monotonic()
        collector.step(thorough=thorough, touched=watcher.touched())
        if collector.store.damage:
            raise collector.store.damage
        unmatched.warn(collector)
        watcher.watch(collector.reader.files.discovery.bases)
        collector.watcher = f"polling ({watcher.fallback})" if watcher.fallback else "watching"
        if collector.alarm.cause:
            stop.wait(POLL)  # before the store is tried again
        elif not collector.has_more and collector.woken.wait(pause(collector)):
            stop.wait(_GATHER)
    collector.hand_over()


class _UnmatchedPaths:
    """Warns of each path that matches no file, but only once: a rotation hides a log briefly."""

    def __init__(self) -> None:
        self._checked: Discovery | None = None
        self._warned: set[str] = set()

    def warn(self, collector: Collector) -> None:
        discovery = collector.reader.files.discovery
        if discovery is self._checked or collector.alarm.cause:
            return
        self._checked = discovery
        named = {pattern for source in collector.followed for pattern in source.paths}
        for pattern in sorted(named - discovery.matched - self._warned):
            log.warning("source_matches_no_file", path=pattern, advice="it is read if it appears")
            self._warned.add(pattern)


def pause(collector: Collector) -> float:
    """Return how many seconds to sleep if nothing wakes the collector."""
    seconds = _SETTLE if collector.live_config.settling else POLL
    if collector.pair:  # its peer takes a step as the sign that it is well
        seconds = min(seconds, collector.pair.settings.interval.total_seconds())
    due = collector.outbox.next_due
    if due:
        seconds = min(seconds, max((due - collector.clock()).total_seconds(), 0.01))
    if collector.wake_at and collector.wake_at > collector.clock():
        seconds = min(seconds, (collector.wake_at - collector.clock()).total_seconds())
    return seconds
