"""Runs a shipper: reads on the caller's thread, while a link to each collector sends."""

import signal
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from swallowtail.common.clock import system_clock
from swallowtail.common.data_folder import FileLock
from swallowtail.common.errors import StoreError
from swallowtail.common.logs import log
from swallowtail.otlp.client import OtlpClient
from swallowtail.otlp.heartbeats import ShipperHeartbeat
from swallowtail.ship.backlog import open_backlogs
from swallowtail.ship.briefings import Briefings
from swallowtail.ship.link import Link
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.pipes.feeding import PipeFeed
from swallowtail.ship.reader import ShipReader
from swallowtail.ship.room import make_room
from swallowtail.ship.sender import ShipSender
from swallowtail.ship.spool import Spool, SpoolDamagedError
from swallowtail.ship.state_folder import SignOfLife, locked_spool
from swallowtail.sources.files.watcher import FolderWatcher

# Times are in seconds.
_POLL = 1.0
_GATHER = 0.03  # after a write, so that the lines of one burst go into one request
_REDISCOVER = 15.0
_FIRST_CONTACT = 3.0  # how long a start waits for newer settings than those in the spool
_STOP_PATIENCE = 4.0  # for the request under way and the last one

_READ_AHEAD = 64 << 10  # bytes of a backlog, so that a live line is not queued behind all of it
_HEARTBEAT_SHARE = 0.02  # of the reading thread's time
_SPOOL_FULL = "the spool is full, so reading is paused"


class ShipResult(NamedTuple):
    """What a run came to."""

    sent: int  # to the collector that took the most
    problems: list[str]


class ShipperLoop:
    """Run one shipper."""

    _spool: Spool
    _briefings: Briefings
    _reader: ShipReader
    _links: list[Link]

    def __init__(self, options: ShipOptions, clients: Sequence[OtlpClient]) -> None:
        self.replayed = 0  # events of pipes that an earlier run had read
        self._options = options
        self._clients = clients
        self._pipes: PipeFeed | None = None
        self._stopping = threading.Event()
        self._woken = threading.Event()
        self._stopped_at: float | None = None
        self._waiting_since: float | None = None  # for collectors alone, with nothing to read
        self._paused: str | None = None
        self._next_heartbeat = 0.0

    def run(self, lock: FileLock | None = None) -> ShipResult:
        """Ship until stopped, or until the input ends. `lock` is the folder's, if it is taken."""
        options = self._options
        with locked_spool(options.folder, lock) as self._spool, ExitStack() as stack:
            backlogs = open_backlogs(self._spool, [client.address for client in self._clients])
            self._briefings = Briefings(backlogs)
            self._links = []
            for backlog, client in zip(backlogs, self._clients, strict=True):
                sender = ShipSender(options, backlog, client, self._briefings)
                link = Link(sender, client.peer, options.heartbeat_seconds, self._woken.set)
                self._links.append(link)
            self._reader = ShipReader(options, self._spool, self._woken.set)
            stack.callback(self._reader.close)
            if options.pipes:
                self._pipes = PipeFeed(options, self._spool, self._reader, self._woken.set)
                stack.callback(self._pipes.close)
            return self._run_threads()

    def stop(self) -> None:
        self._stopped_at = self._stopped_at or time.monotonic()
        self._stopping.set()
        self._woken.set()

    def stop_on_signals(self) -> None:
        def handle(number: int, _frame: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # a second one does not wait
            # From a thread, because the interrupted code may hold the lock inside an Event.
            threading.Thread(target=self.stop, daemon=True).start()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, handle)

    def _run_threads(self) -> ShipResult:
        for link in self._links:
            link.start()
        goodbye = None
        try:
            with (
                closing(FolderWatcher(self._woken.set, str(self._options.folder))) as watcher,
                closing(SignOfLife(self._options.folder)) as sign_of_life,
            ):
                self._keep_reading(watcher, sign_of_life)
            goodbye = self._options.bare_heartbeat()
            if self._options.ends and self._reader.is_done:
                goodbye = self._reader.heartbeat(system_clock(), None)
        finally:
            for link in self._links:
                link.stop(goodbye)
            deadline = time.monotonic() + _STOP_PATIENCE
            for link in self._links:
                link.join(deadline)
        sent = max(link.sender.sent for link in self._links)
        if self._reader.replays:
            self.replayed = self._reader.replays.dropped
        return ShipResult(sent, self._problems(goodbye) if self._options.ends else [])

    def _keep_reading(self, watcher: FolderWatcher, sign_of_life: SignOfLife) -> None:
        began = time.monotonic()
        rediscovered_at = -_REDISCOVER
        while not (self._stopping.is_set() and self._pipes is None):
            self._woken.clear()
            sign_of_life.show()
            for link in self._links:
                if link.fatal:
                    raise link.fatal
            is_starting = time.monotonic() - began < _FIRST_CONTACT and not self._stopping.is_set()
            if is_starting and not all(link.has_tried for link in self._links):
                self._woken.wait(_GATHER)
                continue
            thorough = watcher.saw_moves() or time.monotonic() - rediscovered_at > _REDISCOVER
            if thorough:
                rediscovered_at = time.monotonic()
            has_more = self._read(thorough, watcher.touched())
            if self._options.ends and self._has_ended():
                return
            watcher.watch(self._reader.sources.files.discovery.bases)
            if not has_more and self._woken.wait(min(_POLL, self._options.heartbeat_seconds)):
                time.sleep(_GATHER)

    def _read(self, thorough: bool, touched: Collection[str] | None) -> bool:
        """Take one step of reading, and return whether another should follow at once."""
        now = system_clock()
        senders = [link.sender for link in self._links]
        # What a pipe's writer has handed over is nowhere else, so a stop takes it in any case.
        is_draining = self._stopping.is_set()
        is_held = False
        paused = None
        try:
            pass_on_answers(senders, self._briefings, self._reader)
            make_room(self._options, self._spool, self._links)
            if self._spool.size >= self._options.spool_limit and not is_draining:
                paused = _SPOOL_FULL
            is_held = bool(paused) or (self._is_far_ahead() and not is_draining)
            if self._pipes:
                self._pipes.feed(now, is_stopping=is_draining)
            if not is_held:
                self._reader.step(now, thorough=thorough, touched=touched)
        except SpoolDamagedError:
            raise
        except StoreError as error:  # domain: info - retried, and the collectors are told
            if self._options.once or is_draining:
                raise
            paused = str(error).rstrip(".")
        self._note_pause(paused)
        for sender in senders:
            sender.is_reading_backlog = self._reader.sources.is_catching_up
        self._offer_heartbeat(now, paused)
        for link in self._links:
            link.wake()
        if paused or is_held:
            return False
        return self._reader.has_remote_config and self._reader.sources.has_more

    def _is_far_ahead(self) -> bool:
        """Return whether a backlog should wait for the quickest collector to take what is read."""
        # In an outage a backlog is read on, since its files may be deleted meanwhile.
        waiting = [link.sender.backlog.size for link in self._links if not link.failure]
        return self._reader.sources.is_catching_up and min(waiting, default=0) > _READ_AHEAD

    def _offer_heartbeat(self, now: datetime, paused: str | None) -> None:
        """Give the senders a fresh heartbeat, if one is due."""
        began = time.monotonic()
        if not (self._reader.has_remote_config or paused) or began < self._next_heartbeat:
            return
        heartbeat = self._reader.heartbeat(now, paused)
        for link in self._links:
            link.sender.heartbeat = self._with_faults_of_others(heartbeat, link)
        # Describing thousands of logs takes time, so it gets only a small share of that.
        pause = (time.monotonic() - began) / _HEARTBEAT_SHARE
        self._next_heartbeat = began + min(pause, self._options.heartbeat_seconds)

    def _with_faults_of_others(self, heartbeat: ShipperHeartbeat, to: Link) -> ShipperHeartbeat:
        """Add any collector that was never reached, since that one cannot miss this shipper."""
        unreached = [link for link in self._links if link is not to and link.is_unreached]
        if not unreached:
            return heartbeat
        fault = f"one of the shipper's collectors has never taken a request: {unreached[0].failure}"
        logs = [
            replace(each, error=each.error or fault.rstrip("."))
            if each.path == str(self._options.folder)
            else each
            for each in heartbeat.logs
        ]
        return replace(heartbeat, logs=logs)

    def _note_pause(self, paused: str | None) -> None:
        if paused and not self._paused:
            log.warning("reading_paused", error=paused)
        elif self._paused and not paused:
            log.info("reading_resumed")
        self._paused = paused

    def _has_ended(self) -> bool:
        """Return whether each collector has all of an input that ends, or is waited for no more."""
        now = time.monotonic()
        is_read = self._pipes.has_ended if self._pipes else self._reader.is_done
        if self._pipes and not is_read:
            return False  # a pipe is read on through any outage
        self._waiting_since = self._waiting_since or now
        if self._stopped_at and now - max(self._stopped_at, self._waiting_since) > _STOP_PATIENCE:
            return True
        is_spooled = self._reader.is_done and not self._reader.has_unsent_positions
        waited_for = [each for each in self._links if not (is_spooled and each.sender.has_sent_all)]
        has_any_all = len(waited_for) < len(self._links)
        return all(self._is_given_up(link, now, has_any_all=has_any_all) for link in waited_for)

    def _is_given_up(self, link: Link, now: float, *, has_any_all: bool) -> bool:
        if link.needs_mending or (link.failure and self._stopping.is_set()):
            return True
        long_ago = now - self._options.patience
        is_overdue = (self._waiting_since or now) < long_ago and link.is_silent_since(long_ago)
        # A request that hangs gets its whole timeout, unless the events are safe elsewhere.
        return is_overdue and (link.failure is not None or has_any_all)

    def _problems(self, last_heartbeat: ShipperHeartbeat) -> list[str]:
        """Return what went wrong in a run that was to end with everything sent."""
        unfinished = [link for link in self._links if not link.sender.has_sent_all]
        failures = [link.failure for link in self._links if link.failure]
        if not self._pipes and len(self._links) == 1 and failures:
            raise failures[0]
        problems = [str(failure) for failure in failures]
        problems += [f"{each.path}: {each.error}" for each in last_heartbeat.logs if each.error]
        if self._pipes:
            problems += self._pipes.problems(
                {link.peer: link.sender.backlog for link in unfinished}
            )
        elif self._stopping.is_set() and (unfinished or not self._reader.is_done):
            problems.append("stopped before the end; run it again to go on from here")
        elif unfinished:
            peers = ", ".join(link.peer for link in unfinished)
            problems.append(f"not everything has reached {peers}; run it again to send the rest")
        if any(link.sender.refused for link in self._links):
            problems.append("the collector refused some events")
        return problems


def pass_on_answers(
    senders: Sequence[ShipSender], briefings: Briefings, reader: ShipReader
) -> None:
    """Have the reader act on what the collectors have told the senders."""
    if not reader.has_inherited:
        answers = {sender.backlog: sender.inherit_from for sender in senders}
        if not any(answers.values()):
            return
        reader.inherit(answers)
    if briefings.config:
        reader.use_config(briefings.config)
