"""Follows the logs that the sources name, and shares each step's reading fairly among them."""

import os
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from functools import cache, partial
from itertools import chain

from swallowtail.model.container_paths import REMOVED, is_container_log
from swallowtail.model.reading import Cursor, Ledger, SourceState
from swallowtail.sources.files import removed_containers
from swallowtail.sources.files.discovery import Discovery, discover, live_path_of
from swallowtail.sources.files.file_stat import FileStat, inodes_in, printable
from swallowtail.sources.files.log_ledger import note_absence
from swallowtail.sources.files.open_files import FileMovedError, OpenFile, OpenFiles
from swallowtail.sources.files.rotated_log import RotatedLog
from swallowtail.sources.files.rotation import identity
from swallowtail.sources.files.rotation.moves import MoveIndex
from swallowtail.sources.files.tracked_file import TrackedFile
from swallowtail.sources.polling import Throttle
from swallowtail.sources.protocol import EventSource, ReadLimits, ReadStep, WantedSources

_Queue = OrderedDict[RotatedLog, None]
_COST_OF_A_FILE = 4096  # bytes; opening one takes as long as reading so many


class FileSource(EventSource):
    """Every log that is being followed, and the cursors of those that once were."""

    def __init__(
        self,
        cursors: Iterable[Cursor],
        ledgers: dict[str, Ledger],
        states: dict[str, SourceState],
        limits: ReadLimits,
    ) -> None:
        self._open_files = OpenFiles(
            max_open=limits.max_open, any_archive_may_hold=limits.any_archive_may_hold
        )
        self._ledgers = ledgers
        self._states = states
        self._logs: dict[str, RotatedLog] = {}  # by ledger id
        for cursor in cursors:
            if cursor.bookmark is None:
                self._log_at(cursor.family).tracks.append(TrackedFile(cursor))

        self.discovery = Discovery()
        self._wanted = WantedSources()
        self._followed: dict[str, RotatedLog] = {}  # by path
        self._first_read: set[RotatedLog] = set()  # found by a pattern that is new
        self._settling: set[RotatedLog] = set()  # a file of theirs was missed once
        self._is_unsteady = False  # a file has changed under us, so the next step looks at all
        self._moves: MoveIndex | None = None
        self._swept_at: datetime | None = None
        # Each folder is listed once a step, however many of its files have gone.
        self._inodes_in = cache(inodes_in)
        # A little short, so that a loop which sleeps for a whole interval finds the poll due.
        self._poll = Throttle(limits.poll_every * 0.9)

        # Logs with something to read. Each queue gets a chunk in turn, so that a live line
        # waits neither for a huge file nor for thousands of small ones.
        self._live: _Queue = OrderedDict()
        self._small: _Queue = OrderedDict()
        self._large: _Queue = OrderedDict()
        self._queues = (self._live, self._small, self._large)

    @property
    def has_more(self) -> bool:
        return self._is_unsteady or bool(self._settling) or any(self._queues)

    @property
    def is_catching_up(self) -> bool:
        return any(log.is_catching_up for queue in self._queues for log in queue)

    def read(self, step: ReadStep) -> None:
        is_stale = step.thorough or self._is_unsteady or step.wanted != self._wanted
        self._is_unsteady = False
        self._inodes_in.cache_clear()
        if is_stale or step.touched is None or self._poll.is_due:
            self._look_at_all(step, rediscover=is_stale)
        else:
            self._look_at(step.touched, step)

        self._read_queues(step)
        while step.has_room and not self._is_unsteady and any(self._queues):
            self._read_queues(step)
        self._forget_removed_containers(step)

    def committed(self) -> None:
        """Do nothing, since the cursors were stored with the batch."""

    def close(self) -> None:
        self._open_files.close()

    def logs_found_by(self, patterns: Collection[str]) -> list[RotatedLog]:
        return list(_found_by(patterns, self._followed.values()))

    def is_done_with(self, patterns: Collection[str]) -> bool:
        """Return whether these patterns' files have been read to their ends."""
        busy = chain(self._settling, *self._queues)
        if self._is_unsteady or any(_found_by(patterns, busy)):
            return False
        return not any(log.has_more or log.has_half_line for log in self.logs_found_by(patterns))

    def _log_at(self, path: str) -> RotatedLog:
        id = printable(path)
        if id not in self._logs:
            self._logs[id] = RotatedLog(path, self._ledgers.get(id), self._open_files)
        log = self._logs[id]
        log.listing.live_path = path  # a saved cursor has only the printable form of it
        self._ledgers[id] = log.ledger
        return log

    # Finding the logs

    def _discover(self, step: ReadStep) -> None:
        # A file stays followed when its name goes, as the old target of a symlink does.
        known = {
            (track.cursor.pattern, log.path)
            for log in self._logs.values()
            for track in log.tracks
            if not track.cursor.gone_at
        }
        known |= {
            (log.found.pattern, path) for path, log in self._followed.items() if log.is_holding
        }
        self._wanted = step.wanted
        self.discovery = discover(step.wanted, sorted(known))
        self._moves = None

        followed_before = self._followed
        self._followed = {}
        for path, found in self.discovery.logs.items():
            log = self._followed[path] = self._log_at(path)
            if not found.matched_by <= self._states.keys():
                self._first_read.add(log)
            log.follow(found)
        for path in followed_before.keys() - self._followed.keys():
            log = followed_before[path]
            log.stop_following()
            self._dequeue(log)
            self._settling.discard(log)

        patterns = {pattern for source in step.wanted.sources for pattern in source.paths}
        self._note_unfollowed(step, patterns)
        for pattern in patterns | {found.pattern for found in self.discovery.logs.values()}:
            self._note_match(step, pattern)

    def _note_unfollowed(self, step: ReadStep, patterns: set[str]) -> None:
        """Say in its ledger why a log that these patterns once found is not among the followed."""
        followed = {log.ledger.id for log in self._followed.values()}
        for id, ledger in list(self._ledgers.items()):
            is_explained = id in followed or ledger.deleted_at or ledger.is_dropped
            if ledger.pattern in patterns and not is_explained:
                log = self._log_at(id)
                note_absence(ledger, step, [id, *(track.cursor.path for track in log.tracks)])

    def _note_match(self, step: ReadStep, pattern: str) -> None:
        """Record a pattern that is new, or that has begun or ceased to match a file."""
        state = self._states.get(pattern)
        is_matched = pattern in self.discovery.matched
        if not is_matched:
            is_matched = removed_containers.is_between_containers(pattern, self._ledgers.values())
        if state and is_matched == (state.unmatched_since is None):
            return
        state = self._states.setdefault(pattern, SourceState(id=pattern, first_seen=step.now))
        state.unmatched_since = None if is_matched else step.now
        step.batch.sources[pattern] = state

    # Forgetting containers

    def _forget_removed_containers(self, step: ReadStep) -> None:
        if self._swept_at and abs(step.now - self._swept_at) < removed_containers.CHECK_EVERY:
            return
        self._swept_at = step.now
        # A shipper's logs have ledgers here too, whose ids are no paths on this machine.
        for id in [id for id in self._ledgers if id.startswith(os.sep) and is_container_log(id)]:
            log = self._logs.get(id) or self._log_at(id)
            if removed_containers.is_removed(log, step.now):
                self._forget(log, step)

    def _forget(self, log: RotatedLog, step: ReadStep) -> None:
        """Drop all that is kept of a log, and add its counts to those of its source's others."""
        ledger, batch = log.ledger, step.batch
        log.stop_following()
        self._dequeue(log)
        self._settling.discard(log)
        self._first_read.discard(log)
        self._followed.pop(log.path, None)
        self._moves = None
        del self._logs[ledger.id], self._ledgers[ledger.id]
        for track in log.tracks:
            batch.cursors.pop(track.cursor.id, None)
            batch.forgotten_cursors.append(track.cursor.id)
        batch.ledgers.pop(ledger.id, None)
        batch.forgotten_ledgers.append(ledger.id)
        if ledger.pattern:
            id = ledger.pattern + REMOVED
            total = self._ledgers.setdefault(id, Ledger(id=id, pattern=ledger.pattern))
            total.take_counts(ledger)
            total.deleted_at = step.now
            batch.ledgers[id] = total

    # Looking for changes

    def _look_at_all(self, step: ReadStep, *, rediscover: bool) -> None:
        if rediscover or not self.discovery.is_current():
            self._discover(step)
        with self._poll.turn():
            changed = [log for log in self._followed.values() if log.look()]
        unsteady = {log for log in changed if not self._match_files(log, step)}
        for log in self._followed.values():
            if log not in unsteady:
                self._enqueue(log, step)

    def _look_at(self, paths: Collection[str], step: ReadStep) -> None:
        doubtful = set(self._settling)
        for path in map(self.discovery.real_path, paths):
            log = self._followed.get(live_path_of(path))
            if log is None:
                continue
            if log.follow_append(path, step):
                self._enqueue(log, step)
            else:
                doubtful.add(log)
        # More than an append may be a rotation, whose new files must be known before matching.
        if not self.discovery.is_current({os.path.dirname(log.path) for log in doubtful}):
            self._look_at_all(step, rediscover=True)
            return
        for log in doubtful:
            if not log.look() or self._match_files(log, step):
                self._enqueue(log, step)

    def _match_files(self, log: RotatedLog, step: ReadStep) -> bool:
        """Match the log's cursors to its files, and return whether those held still for it."""
        take_moved = partial(self._take_moved, step)
        try:
            log.match_files(step, take_moved, self._inodes_in, first_read=log in self._first_read)
        except FileMovedError:  # domain: info - the next step looks again
            self._is_unsteady = True
            self._dequeue(log)
            return False
        self._first_read.discard(log)
        if log.is_settling:
            self._settling.add(log)
        else:
            self._settling.discard(log)
        return True

    def _take_moved(
        self, step: ReadStep, log: RotatedLog, stat: FileStat, file: OpenFile
    ) -> TrackedFile | None:
        if self._moves is None:
            self._moves = MoveIndex(self._logs.values())
        is_stamped = partial(identity.is_stamped, step.classifier.parser(log.found.source))
        return self._moves.take(log, stat, file, is_stamped)

    # Reading

    def _enqueue(self, log: RotatedLog, step: ReadStep) -> None:
        if not log.is_readable:
            return
        if log.unread >= step.limits.chunk // 4:
            queue = self._large
        elif log.is_catching_up:
            queue = self._small
        else:
            queue = self._live
        if log not in queue:
            self._dequeue(log)
            queue[log] = None

    def _dequeue(self, log: RotatedLog) -> None:
        for queue in self._queues:
            queue.pop(log, None)

    def _read_queues(self, step: ReadStep) -> None:
        """Read one chunk's worth from each queue. A log with more goes to the back."""
        for queue in self._queues:
            budget = step.limits.chunk
            for _ in range(len(queue)):
                if budget <= 0:
                    break
                log, _ = queue.popitem(last=False)
                budget -= max(self._read_log(log, step, budget), _COST_OF_A_FILE)
                if log.has_more:
                    queue[log] = None

    def _read_log(self, log: RotatedLog, step: ReadStep, budget: int) -> int:
        once = not log.found.matched_by.isdisjoint(self._wanted.read_once)
        try:
            consumed = log.read(step, budget, once=once)
        except FileMovedError:  # domain: info - the next step looks again
            self._is_unsteady = True
            log.distrust_times()
            consumed = 0
        step.note_write(self._states[log.found.pattern], log.ledger.last_write)
        return consumed


def _found_by(patterns: Collection[str], logs: Iterable[RotatedLog]) -> Iterator[RotatedLog]:
    return (log for log in logs if not log.found.matched_by.isdisjoint(patterns))
