"""Repeats a shipper's two steps, each on its own thread, so that an outage never stops reading."""

import random
import secrets
import signal
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from swallowtail.clock import system_clock
from swallowtail.datadir import DataDir, Lock
from swallowtail.errors import StoreBusyError, StoreError, SwallowtailError
from swallowtail.logs import log
from swallowtail.otlp.client import Client, SendError
from swallowtail.otlp.heartbeats import Heartbeat, Loss
from swallowtail.ship.plan import Plan
from swallowtail.ship.reader import Reader
from swallowtail.ship.sender import Sender
from swallowtail.ship.spool import Spool, SpoolDamagedError
from swallowtail.sources.watcher import Watcher

_POLL, _GATHER, _REDISCOVER = 1.0, 0.03, 15.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0
_LONGEST_ASKED = 300.0  # by a proxy's `Retry-After`, since pages wait meanwhile
_FIRST_CONTACT = 3.0  # how long a start waits for a newer briefing than the one it has
_READ_AHEAD = 64 << 10  # of a first read, so that a live line is not queued behind all of it
_ONCE_PATIENCE = 15.0
_HEARTBEAT_SHARE = 0.02
_FAREWELL = 2.0  # seconds that a stop waits for the collector
_FULL = "the spool is full, so reading is paused"


class Shipping:
    def __init__(self, plan: Plan, client: Client) -> None:
        self._plan, self._client = plan, client
        self._stop = threading.Event()
        self._to_read, self._to_send = threading.Event(), threading.Event()
        self._contacted = threading.Event()
        self._failing: tuple[float, str] | None = None  # since when sending fails, and why
        self._fatal: Exception | None = None
        self._paused: str | None = None
        self._next_heartbeat = 0.0

    def stop(self) -> None:
        for event in (self._stop, self._to_read, self._to_send, self._contacted):
            event.set()

    def stop_on_signals(self) -> None:
        def handle(number: int, _frame: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # a second one does not wait, which is safe too
            # From a thread, because the interrupted code may hold the lock inside an Event.
            threading.Thread(target=self.stop, daemon=True).start()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, handle)

    def run(self) -> tuple[int, list[str]]:
        """Until stopped, or with `once` until all is sent. Gives the count, and any problems."""
        with ExitStack() as stack:
            self._spool = stack.enter_context(_holding(self._plan.folder))
            self._sender = Sender(self._plan, self._spool, self._client)
            self._reader = Reader(self._plan, self._spool, self._to_read.set)
            stack.callback(lambda: self._reader.shipper.close())
            sending = threading.Thread(target=self._keep_sending, name="sending", daemon=True)
            sending.start()
            try:
                self._keep_reading(stack)
            finally:
                self.stop()
                sending.join(2)  # a request that is cut short is sent again
            if self._fatal:
                raise self._fatal
            if self._plan.once:
                return self._sender.sent, self._conclude()
            if not (sending.is_alive() or self._failing or self._spool.size):
                farewell = threading.Thread(target=self._say_farewell, daemon=True)
                farewell.start()
                farewell.join(_FAREWELL)
            return self._sender.sent, []

    def _keep_reading(self, stack: ExitStack) -> None:
        watcher = Watcher(self._to_read.set, str(self._plan.folder))
        stack.callback(watcher.close)
        self._contacted.wait(_FIRST_CONTACT)
        rediscovered = -_REDISCOVER
        while not self._stop.is_set():
            self._to_read.clear()
            thorough = watcher.saw_moves() or time.monotonic() - rediscovered > _REDISCOVER
            rediscovered = time.monotonic() if thorough else rediscovered
            has_more = self._read(thorough, watcher.touched())
            if self._plan.once and self._is_all_sent:
                return
            watcher.watch(self._reader.shipper.files.discovery.bases)
            if not has_more and self._to_read.wait(min(_POLL, self._plan.beat_every)):
                self._stop.wait(_GATHER)

    @property
    def _is_all_sent(self) -> bool:
        return self._sender.is_in_step and self._reader.is_done and not self._spool.size

    def _read(self, thorough: bool, touched: Collection[str] | None) -> bool:
        reader, sender, now = self._reader, self._sender, system_clock()
        paused = _FULL if self._spool.size >= self._plan.spool_limit else None
        is_ahead = sender.is_reading_old and not self._failing and self._spool.size > _READ_AHEAD
        try:
            follow(sender, reader)
            if not (paused or is_ahead):
                reader.step(now, thorough=thorough, touched=touched)
        except SpoolDamagedError:
            raise
        except StoreError as error:  # domain: info - retried, and the collector is told
            if self._plan.once:
                raise
            paused = str(error).rstrip(".")
        self._note_pause(paused)
        sender.is_reading_old = reader.shipper.is_catching_up
        self._offer_heartbeat(now, paused)
        self._to_send.set()
        return reader.is_briefed and reader.shipper.has_more and not (paused or is_ahead)

    def _offer_heartbeat(self, now: datetime, paused: str | None) -> None:
        """Describing thousands of logs takes time, so it gets only a small share of that."""
        began = time.monotonic()
        if (self._reader.is_briefed or paused) and began >= self._next_heartbeat:
            self._sender.heartbeat = self._reader.heartbeat(now, paused)
            pause = (time.monotonic() - began) / _HEARTBEAT_SHARE
            self._next_heartbeat = began + min(pause, self._plan.beat_every)

    def _note_pause(self, paused: str | None) -> None:
        if paused and not self._paused:
            log.warning("reading_paused", error=paused)
        elif self._paused and not paused:
            log.info("reading_resumed")
        self._paused = paused

    def _keep_sending(self) -> None:
        pause = _FIRST_PAUSE
        while not self._stop.is_set():
            self._to_send.clear()
            try:
                has_more = self._send()
            except Exception as error:  # domain: info - the events stay in the spool
                self._failed(error)
                asked = min(getattr(error, "retry_after", 0), _LONGEST_ASKED)
                wait = max(pause * random.uniform(0.75, 1), asked)
                pause = min(pause * 2, _LONGEST_PAUSE, self._plan.beat_every)
                self._stop.wait(wait)
                continue
            pause = _FIRST_PAUSE
            if not has_more:
                self._to_send.wait(_POLL)

    def _send(self) -> bool:
        config = self._sender.config
        if not self._contacted.is_set():
            self._sender.fetch_briefing()
            self._contacted.set()
        sent = self._sender.step(system_clock())
        if self._failing:
            log.info("shipping_recovered", to=self._client.peer)
            self._failing = None
        if sent or config is not self._sender.config or self._sender.shortfall:
            self._to_read.set()
        return sent

    def _failed(self, error: Exception) -> None:
        since, before = self._failing or (time.monotonic(), None)
        self._failing = since, str(error)
        self._contacted.set()
        is_passing = isinstance(error, SendError) and error.is_transient
        hopeless = self._plan.once and (not is_passing or time.monotonic() - since > _ONCE_PATIENCE)
        if self._stop.is_set():
            return
        is_bug = not isinstance(error, SwallowtailError)
        if hopeless or is_bug or isinstance(error, SpoolDamagedError):
            self._fatal = error
            self.stop()
        elif before != str(error):
            log.warning("shipping_failed", error=error, spooled_bytes=self._spool.size)

    def _say_farewell(self) -> None:
        """A successor then knows that no unsent event has gone with this spool."""
        with suppress(SwallowtailError):  # domain: info - the stop is then taken for a crash
            self._sender.finish(Heartbeat(expect_every=self._plan.expected))

    def _conclude(self) -> list[str]:
        if not self._is_all_sent:
            return ["stopped before the end; run it again to go on from here"]
        sender, beat = self._sender, self._reader.heartbeat(system_clock(), None)
        sender.finish(beat)
        problems = [f"{each.path}: {each.error}" for each in beat.accounts if each.error]
        if sender.refused:
            problems.append("the collector refused some events")
        return problems


def follow(sender: Sender, reader: Reader) -> None:
    """Have the reader act on what the collector has told the sender."""
    config = sender.config  # read first, because the inheritance is set before it
    if sender.inheritance:
        reader.inherit(sender.inheritance)
        sender.inheritance = None
    if config:
        reader.adopt(config)
    if sender.shortfall:
        reader.rewind(sender.shortfall)
        sender.shortfall = None


@contextmanager
def _holding(folder: Path) -> Iterator[Spool]:
    DataDir(folder).create()
    lock = Lock(folder / "ship.lock")
    if not lock.acquire():
        raise StoreBusyError(f"Another shipper is using {folder}. Give this one its own --state.")
    try:
        spool = _open(folder / "spool.sqlite")
        try:
            yield spool
        except SpoolDamagedError as error:
            spool.close()
            _replace(spool.path).close()
            raise StoreError(f"{error} It has been set aside. Start the shipper again.") from None
        finally:
            spool.close()
    finally:
        lock.release()


def _open(path: Path) -> Spool:
    try:
        return Spool(path)
    except SpoolDamagedError:  # domain: info - it is reported as a gap
        return _replace(path)


def _replace(path: Path) -> Spool:
    kept = path.with_name(f"spool.damaged-{system_clock():%Y%m%dT%H%M%S}.sqlite")
    for suffix in ("-wal", "-shm", ""):
        if (old := Path(f"{path}{suffix}")).exists():
            old.rename(f"{kept}{suffix}")
    log.critical("spool_damaged", kept=kept)
    spool, id = Spool(path), secrets.token_hex(8)
    reason = (
        "the spool was damaged, so the logs are being read again from where the collector has them"
    )
    spool.save({"loss": {id: Loss(id, str(path.parent), None, reason)}})
    return spool
