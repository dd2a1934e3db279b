"""Tells a shipper that has replaced another from two that share a host name.

A feed is a name under which one shipper is watched: `ship:HOST`, then `ship:HOST#2`. A newcomer
is presumed to replace the one that held the feed. If that one is heard from again, both are alive:
it takes its feed back, and the newcomer gets another.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from swallowtail.model.batch import Batch
from swallowtail.model.shipping import Position, ShipperProcess
from swallowtail.model.state import State
from swallowtail.otlp.accounts import Accounts
from swallowtail.otlp.heartbeats import Loss
from swallowtail.otlp.progress import Progress, latest_of
from swallowtail.otlp.whole import receipt_of

_REMEMBERED = 20  # processes of one host that hold no feed
_HANDOVER = timedelta(minutes=5)  # a rolling update runs the old and the new side by side


class Roster:
    """The shipper processes that the store remembers. It outlasts a batch."""

    def __init__(self, processes: Iterable[ShipperProcess]) -> None:
        self.by_host: dict[str, dict[str, ShipperProcess]] = defaultdict(dict)
        for process in processes:
            self.by_host[process.host][process.id] = process

    def of(self, host: str) -> list[ShipperProcess]:
        return list(self.by_host.get(host, {}).values())

    def holders(self, host: str) -> list[ShipperProcess]:
        return [each for each in self.of(host) if each.holds_feed]

    def watched(self, host: str) -> list[str]:
        """Return the feeds that are watched under a host name. More than one is a clash."""
        return sorted(each.feed for each in self.holders(host) if each.expect_every)

    def everyone(self) -> list[ShipperProcess]:
        return [each for processes in self.by_host.values() for each in processes.values()]

    def stored_through(self, process: ShipperProcess) -> int:
        """Return the number of the last request from a process's spool that is stored."""
        relatives = [each for each in self.of(process.host) if each.spool == process.spool]
        return max(each.sequence for each in [process, *relatives])

    def identify(
        self, host: str, progress: Progress | None, state: State, now: datetime
    ) -> ShipperProcess:
        """Return the process that sent a request. A new one is not yet on the roster."""
        # Shippers that say nothing of themselves cannot be told apart.
        id = f"{host} {progress.process}" if progress else host
        known = self.by_host.get(host, {}).get(id)
        process = known or ShipperProcess(id=id, host=host, spool="", feed="", since=now, heard=now)
        last_event = int(state.mark("event") or 0)
        if progress is None:
            process.unplaced_through = last_event
        if known or progress is None:
            return process
        process.spool, process.follows = progress.spool, progress.follows
        process.first_sequence = progress.sequence
        if not any(each.spool and each.last_stored for each in self.of(host)):
            process.unplaced_through = last_event
        if earlier := latest_of(self.everyone(), host, progress.spool):
            process.sequence, process.last_stored = earlier.sequence, earlier.last_stored
            process.since, process.unplaced_through = earlier.since, earlier.unplaced_through
        return process


class Attendance:
    """Changes the roster for one batch, and puts the changes into that batch."""

    def __init__(self, roster: Roster, accounts: Accounts, batch: Batch, now: datetime) -> None:
        self._roster, self._accounts, self._batch, self._now = roster, accounts, batch, now

    def hear(self, process: ShipperProcess, progress: Progress | None) -> None:
        """Note a request. Its process then holds a feed, unless it has ended."""
        if progress:
            process.expect_every = progress.expect_every
            if self._is_from_the_past(process, progress):
                return
        if not process.holds_feed:
            self._seat(process)
        self._withdraw_presumed_losses(process)
        process.heard = self._now
        self._save(process)
        self._forget_oldest(process.host)

    def conclude(
        self, process: ShipperProcess, progress: Progress | None, *, brought: bool
    ) -> None:
        """Note that a request is stored whole. `brought` says whether it held events."""
        if progress and progress.sequence <= self._roster.stored_through(process):
            return  # it came late, and its positions are out of date
        if brought or (progress and progress.positions):
            process.last_stored = self._now
        self._save(process)
        if progress is None:
            return
        process.sequence = progress.sequence
        for key, shared in progress.positions.items():
            id = f"{process.host} {process.spool} {key}"
            self._batch.shippers.positions[id] = None
            if shared:
                self._batch.shippers.positions[id] = Position(
                    id=id,
                    host=process.host,
                    spool=process.spool,
                    key=key,
                    value=shared.value,
                    open_receipts=[receipt_of(uid) for uid in shared.open_uids],
                )
        process.has_stopped = progress.has_stopped
        if process.has_stopped and process.holds_feed:
            self._hand_over(process)

    def retire(self, host: str) -> None:
        """Stop expecting every shipper of a host. One that still runs comes back by itself."""
        self._accounts.release(f"ship:{host}")
        for holder in self._roster.holders(host):
            self._unseat(holder)

    def record_loss(self, loss: Loss, reporter: ShipperProcess) -> None:
        """Announce a loss. A file that a newcomer cannot find is none if its shipper lives."""
        relatives = self._roster.of(reporter.host)
        owner = loss.presumes_dead and latest_of(relatives, reporter.host, loss.presumes_dead)
        if owner and owner.heard > reporter.since:
            return
        id = self._accounts.record_loss(loss, reporter.feed)
        if owner and id:
            owner.presumed_lost.append(id)
            self._save(owner)

    def _is_from_the_past(self, process: ShipperProcess, progress: Progress) -> bool:
        """Return whether a request was sent before its process was replaced, and came late."""
        if process.holds_feed or not process.feed:
            return False
        holder = self._holder(process.host, process.feed)
        if holder is None or holder.follows != process.follows:
            return False
        return progress.sequence < holder.first_sequence

    def _seat(self, process: ShipperProcess) -> None:
        relatives = [each for each in self._roster.of(process.host) if each.spool == process.spool]
        if not relatives:
            self._end_former_names(process)
        restarted = [each for each in relatives if each.holds_feed]
        if restarted and not process.feed:
            self._take(process, min(restarted, key=lambda each: each.heard).feed)
            return
        former = max(relatives, key=lambda each: (each is process, each.heard), default=None)
        usurper = former and self._holder(process.host, former.feed)
        if usurper is None:
            self._take(process, self._vacancy(process))
            return
        # It was presumed replaced, and is alive.
        self._take(process, usurper.feed)
        self._take(usurper, self._vacancy(usurper, but=process))

    def _vacancy(self, process: ShipperProcess, but: ShipperProcess | None = None) -> str:
        """Return the feed of the shipper that this one most likely replaces, or else a free one."""
        holders = self._roster.holders(process.host)
        quiet = [
            each
            for each in holders
            if each is not but and each.heard <= process.since
            # One that is not watched itself must not end the watch on another's logs.
            if process.expect_every or not each.expect_every or each.follows == process.follows
        ]
        if quiet:
            return min(quiet, key=lambda each: (each.follows != process.follows, each.heard)).feed
        taken = {each.feed for each in holders}
        first = f"ship:{process.host}"
        names = itertools.chain([first], (f"{first}#{number}" for number in itertools.count(2)))
        return next(name for name in names if name not in taken)

    def _take(self, process: ShipperProcess, feed: str) -> None:
        if holder := self._holder(process.host, feed):
            holder.holds_feed = False
            self._save(holder)
            if holder.spool != process.spool:
                self._accounts.drop_logs(feed)
        process.feed, process.holds_feed = feed, True
        # It is watched from here on, even if it dies before its next heartbeat.
        self._accounts.note_alive(feed).expect_every = process.expect_every
        self._save(process)

    def _unseat(self, process: ShipperProcess) -> None:
        self._accounts.release(process.feed)
        process.feed, process.holds_feed = "", False
        self._save(process)

    def _end_former_names(self, process: ShipperProcess) -> None:
        """A spool under a new host name was renamed, as a new container's is."""
        for other in self._roster.everyone():
            if process.spool and other.spool == process.spool and other.holds_feed:
                self._unseat(other)

    def _hand_over(self, stopped: ShipperProcess) -> None:
        """Give the feed of one that has stopped to its successor in a rolling update."""
        for other in self._roster.holders(stopped.host):
            is_newer = max(stopped.since, self._now - _HANDOVER) <= other.since
            if other is not stopped and other.follows == stopped.follows and is_newer:
                self._unseat(other)
                self._take(other, stopped.feed)
                return

    def _withdraw_presumed_losses(self, process: ShipperProcess) -> None:
        for each in self._roster.of(process.host):
            if each.spool == process.spool and each.presumed_lost:
                for id in each.presumed_lost:
                    self._accounts.close_gap(id)
                each.presumed_lost = []
                self._save(each)

    def _forget_oldest(self, host: str) -> None:
        ended = [each for each in self._roster.of(host) if not each.holds_feed]
        for process in sorted(ended, key=lambda each: each.heard)[:-_REMEMBERED]:
            del self._roster.by_host[host][process.id]
            self._batch.shippers.processes[process.id] = None

    def _holder(self, host: str, feed: str) -> ShipperProcess | None:
        return next((each for each in self._roster.holders(host) if each.feed == feed), None)

    def _save(self, process: ShipperProcess) -> None:
        self._roster.by_host[process.host][process.id] = process
        self._batch.shippers.processes[process.id] = process
