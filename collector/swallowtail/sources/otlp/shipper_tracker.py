"""Records what shippers send of themselves, and decides which feed each is watched under.

A feed is a name under which one shipper is watched: `ship:HOST`, then `ship:HOST#2`. A new shipper
is presumed to replace the one that held the feed. If that one is heard from again, both are alive:
it takes its feed back, and the new one gets another.
"""

import itertools
from datetime import datetime, timedelta

from swallowtail.model.shipping import (
    LOST_SPOOL,
    ShipperChanges,
    ShipperPosition,
    ShipperProcess,
    position_id,
)
from swallowtail.otlp.event_codec import receipt_of
from swallowtail.otlp.heartbeats import Loss, ShipperHeartbeat
from swallowtail.otlp.progress import CURSOR_KEY, PositionValue, ShipperProgress
from swallowtail.sources.otlp.known_shippers import KnownShippers, latest_of
from swallowtail.sources.otlp.remote_ledgers import RemoteLedgers
from swallowtail.sources.otlp.resends import stream_key

_REMEMBERED = 20  # processes of one host that hold no feed
_HANDOVER = timedelta(minutes=5)  # a rolling update runs the old and the new side by side


class ShipperTracker:
    """Change the known shippers for one batch, and put the same changes into that batch."""

    def __init__(
        self,
        shippers: KnownShippers,
        ledgers: RemoteLedgers,
        changes: ShipperChanges,
        now: datetime,
    ) -> None:
        self._shippers = shippers
        self._ledgers = ledgers
        self._changes = changes
        self._now = now

    def note_request(self, process: ShipperProcess, progress: ShipperProgress | None) -> None:
        """Note that a process is alive. It then holds a feed, unless its request came late."""
        if progress:
            process.expect_every = progress.expect_every
            if self._came_late(process, progress):
                return
        if not process.holds_feed:
            self._assign_feed(process)
        self._withdraw_presumed_losses(process)
        process.heard = self._now
        self._save(process)
        self._forget_oldest(process.host)

    def note_heartbeat(self, process: ShipperProcess, heartbeat: ShipperHeartbeat) -> None:
        if process.holds_feed:
            process.expect_every = heartbeat.expect_every
            self._ledgers.record_heartbeat(heartbeat, process.feed)
        for loss in heartbeat.losses:
            self._record_loss(loss, process)

    def note_stored(
        self, process: ShipperProcess, progress: ShipperProgress | None, *, has_events: bool
    ) -> None:
        """Note that the whole of a request is in the batch, and save the positions it brings."""
        if progress and progress.sequence <= self._shippers.stored_through(process):
            return  # it came late, and its positions are out of date
        if has_events or (progress and progress.positions):
            process.last_stored = self._now
        self._save(process)
        if progress is None:
            return
        process.sequence = progress.sequence
        for key, position in progress.positions.items():
            if position is None:
                self._remove_position(process, key)
            else:
                self._save_position(process, key, position)
        process.has_stopped = progress.has_stopped
        if process.has_stopped and process.holds_feed:
            self._hand_over(process)

    def retire(self, host: str) -> None:
        """Stop expecting every shipper of a host. One that still runs comes back by itself."""
        self._ledgers.release(f"ship:{host}")
        for holder in self._shippers.holders(host):
            self._release_feed(holder)

    def _save_position(self, process: ShipperProcess, key: str, position: PositionValue) -> None:
        id = position_id(process.host, process.spool, key)
        self._changes.positions[id] = ShipperPosition(
            id=id,
            host=process.host,
            spool=process.spool,
            key=key,
            value=position.value,
            open_receipts=[receipt_of(uid) for uid in position.open_uids],
        )

    def _remove_position(self, process: ShipperProcess, key: str) -> None:
        """Forget all that is kept about a file which the shipper itself has forgotten."""
        # Its predecessors' copies go too, or the next shipper would inherit them again.
        replaced = {each.spool for each in self._shippers.of_host(process.host)}
        replaced -= {each.spool for each in self._shippers.holders(process.host)}
        for spool in {process.spool, LOST_SPOOL, *replaced}:
            self._changes.positions[position_id(process.host, spool, key)] = None
        self._changes.furthest[stream_key(process.host, key.removeprefix(CURSOR_KEY))] = None

    def _record_loss(self, loss: Loss, reporter: ShipperProcess) -> None:
        predecessor = None
        if loss.presumes_dead:
            same_host = self._shippers.of_host(reporter.host)
            predecessor = latest_of(same_host, reporter.host, loss.presumes_dead)
        if predecessor and predecessor.heard > reporter.since:
            return  # it is alive, so the file that the reporter cannot find is on its machine
        gap_id = self._ledgers.record_loss(loss, reporter.feed)
        if predecessor and gap_id:
            predecessor.presumed_lost.append(gap_id)
            self._save(predecessor)

    def _withdraw_presumed_losses(self, process: ShipperProcess) -> None:
        for each in self._shippers.with_spool_of(process):
            if each.presumed_lost:
                for gap_id in each.presumed_lost:
                    self._ledgers.close_gap(gap_id)
                each.presumed_lost = []
                self._save(each)

    def _came_late(self, process: ShipperProcess, progress: ShipperProgress) -> bool:
        """Return whether a request was sent before its process was replaced."""
        if process.holds_feed or not process.feed:
            return False
        holder = self._shippers.holder(process.host, process.feed)
        if holder is None or holder.follows != process.follows:
            return False
        return progress.sequence < holder.first_sequence

    def _assign_feed(self, process: ShipperProcess) -> None:
        same_spool = self._shippers.with_spool_of(process)
        if not same_spool:
            self._release_former_names(process)

        # A new process with a known spool is a restart, and goes on under the same feed.
        holders = [each for each in same_spool if each.holds_feed]
        if holders and not process.feed:
            self._give_feed(process, min(holders, key=lambda each: each.heard).feed)
            return

        former = max(same_spool, key=lambda each: (each is process, each.heard), default=None)
        replacement = former and self._shippers.holder(process.host, former.feed)
        if replacement is None:
            self._give_feed(process, self._choose_feed(process))
            return

        # It was presumed replaced, and is alive.
        self._give_feed(process, replacement.feed)
        self._give_feed(replacement, self._choose_feed(replacement, sparing=process))

    def _choose_feed(self, process: ShipperProcess, sparing: ShipperProcess | None = None) -> str:
        """Return the feed of the shipper that this one most likely replaces, or else a free one."""
        holders = self._shippers.holders(process.host)
        replaceable = [
            each for each in holders if each is not sparing and _may_replace(process, each)
        ]
        if replaceable:
            likeliest = min(
                replaceable, key=lambda each: (each.follows != process.follows, each.heard)
            )
            return likeliest.feed
        taken = {each.feed for each in holders}
        first = f"ship:{process.host}"
        names = itertools.chain([first], (f"{first}#{number}" for number in itertools.count(2)))
        return next(name for name in names if name not in taken)

    def _give_feed(self, process: ShipperProcess, feed: str) -> None:
        holder = self._shippers.holder(process.host, feed)
        if holder:
            holder.holds_feed = False
            self._save(holder)
            if holder.spool != process.spool:
                self._ledgers.drop_logs(feed)
        process.feed = feed
        process.holds_feed = True
        # It is watched from here on, even if it dies before its next heartbeat.
        self._ledgers.note_alive(feed).expect_every = process.expect_every
        self._save(process)

    def _release_feed(self, process: ShipperProcess) -> None:
        self._ledgers.release(process.feed)
        process.feed = ""
        process.holds_feed = False
        self._save(process)

    def _release_former_names(self, process: ShipperProcess) -> None:
        """Stop expecting a spool under its earlier host names, as in a new container."""
        for other in self._shippers.all():
            if process.spool and other.spool == process.spool and other.holds_feed:
                self._release_feed(other)

    def _hand_over(self, stopped: ShipperProcess) -> None:
        """Give the feed of a shipper that has stopped to its successor in a rolling update."""
        for other in self._shippers.holders(stopped.host):
            is_newer = other.since >= max(stopped.since, self._now - _HANDOVER)
            if other is not stopped and other.follows == stopped.follows and is_newer:
                self._release_feed(other)
                self._give_feed(other, stopped.feed)
                return

    def _forget_oldest(self, host: str) -> None:
        ended = [each for each in self._shippers.of_host(host) if not each.holds_feed]
        for process in sorted(ended, key=lambda each: each.heard)[:-_REMEMBERED]:
            self._shippers.remove(process)
            self._changes.processes[process.id] = None

    def _save(self, process: ShipperProcess) -> None:
        self._shippers.put(process)
        self._changes.processes[process.id] = process


def _may_replace(newcomer: ShipperProcess, holder: ShipperProcess) -> bool:
    if holder.heard > newcomer.since:
        return False  # both have been alive at once
    # A shipper that is not watched itself must not end the watch on another's logs.
    would_end_watch = holder.expect_every and not newcomer.expect_every
    return not would_end_watch or holder.follows == newcomer.follows
