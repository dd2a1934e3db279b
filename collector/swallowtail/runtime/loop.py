"""Repeats the collector's step, sleeping until something happens or a poll is due."""

import gc
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from swallowtail.runtime.collector import Collector
from swallowtail.sources.polling import POLL

if TYPE_CHECKING:  # an ingest does without it
    from swallowtail.sources.watcher import Watcher

_REDISCOVER = 30.0  # for a new file that neither the watcher nor a folder's mtime reveals
_GATHER = 0.03  # after a wake-up, so that one burst of lines is one batch and one message
_SETTLE = 0.2


class Stop(threading.Event):
    """Set to end the loop after the batch in hand."""

    wake: Callable[[], None] | None = None

    def request(self) -> None:
        self.set()
        if self.wake:
            self.wake()


@contextmanager
def on_signals(stop: Stop) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM finishes the batch. A second does not wait, which is safe too."""

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # From a thread, because the interrupted code may hold the lock inside an Event.
        threading.Thread(target=stop.request, daemon=True).start()

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    wanted = [
        number
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP
    ]
    before = {number: signal.signal(number, handle) for number in wanted}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def collect_less() -> None:
    """Reading makes millions of short-lived objects and few cycles."""
    gc.freeze()
    gc.set_threshold(200_000, 20, 100)


def follow(collector: Collector, stop: Stop, watcher: "Watcher") -> None:
    stop.wake = collector.wake
    collect_less()
    rediscovered = 0.0
    while not stop.is_set():
        collector.woken.clear()
        thorough = watcher.saw_moves() or time.monotonic() - rediscovered > _REDISCOVER
        rediscovered = time.monotonic() if thorough else rediscovered
        collector.step(thorough=thorough, touched=watcher.touched())
        if collector.store.damage:
            raise collector.store.damage
        watcher.watch(collector.shipper.files.discovery.bases)
        collector.watcher = f"polling ({watcher.fallback})" if watcher.fallback else "watching"
        if collector.alarm.cause:
            stop.wait(POLL)
        elif not collector.has_more and collector.woken.wait(pause(collector)):
            stop.wait(_GATHER)


def pause(collector: Collector) -> float:
    seconds = _SETTLE if collector.live_config.settling else POLL
    if due := collector.outbox.next_due:
        seconds = min(seconds, max((due - collector.clock()).total_seconds(), 0.01))
    return seconds
