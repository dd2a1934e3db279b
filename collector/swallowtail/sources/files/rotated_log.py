"""One log with its rotated siblings, read as one run of lines, the oldest file first.

A step does three things to it: `look` lists its files, `match_files` has `rotation.recognise` say
which file each cursor is in, and `read` moves the cursors on.
"""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import msgspec

from swallowtail.classify.chunks import ReadContext
from swallowtail.model.container_paths import is_container_log
from swallowtail.model.reading import Ledger
from swallowtail.sources.files import log_ledger
from swallowtail.sources.files.container_logs import ContainerOfLog
from swallowtail.sources.files.discovery import DiscoveredLog
from swallowtail.sources.files.file_stat import FileKey, FileStat, printable, stat_file
from swallowtail.sources.files.holding import HeldLog
from swallowtail.sources.files.listing import LogListing
from swallowtail.sources.files.open_files import FileMovedError, OpenFile, OpenFiles
from swallowtail.sources.files.rotation import identity
from swallowtail.sources.files.rotation.names import is_packed, service_name
from swallowtail.sources.files.rotation.recognise import InodesIn, RotationMatcher
from swallowtail.sources.files.tracked_file import TrackedFile, written_at
from swallowtail.sources.past_writes import STRETCHES, add_past_writes
from swallowtail.sources.protocol import ReadStep
from swallowtail.sources.tail import BACKLOG_AGE, UNTIL_ITS_END

# Returns the cursor that another log has in a file which has turned up in this one.
TakeMoved = Callable[["RotatedLog", FileStat, OpenFile], TrackedFile | None]


class RotatedLog:
    def __init__(self, path: str, ledger: Ledger | None, open_files: OpenFiles) -> None:
        """`path` is that of the live file. A log without a saved `ledger` is new."""
        self.listing = LogListing(path)
        self.ledger = ledger or Ledger(id=printable(path), pattern="")
        self.tracks: list[TrackedFile] = []
        self._found: DiscoveredLog | None = None  # None while no source names it
        self._is_new = ledger is None
        self._is_matched = False  # this process has matched its cursors to files at least once
        self._needs_look = True  # at the next step, even if no file has changed
        self._container = ContainerOfLog()
        self._held = HeldLog(self.listing, open_files) if is_container_log(path) else None
        self._open_files = open_files
        self._open_keys: set[FileKey] = set()
        self._problems: dict[str, str] = {}  # by path
        self._by_path: dict[str, TrackedFile] = {}
        # A log may have thousands of dated files, so those that need reading are kept apart.
        self._behind: deque[TrackedFile] = deque()  # oldest first
        self._stalled: list[TrackedFile] = []  # at half a line, or at a problem

    @property
    def path(self) -> str:
        return self.listing.live_path

    @property
    def found(self) -> DiscoveredLog:
        """Return its paths and its source. Only a log that is being followed has them."""
        assert self._found is not None
        return self._found

    @property
    def is_followed(self) -> bool:
        return self._found is not None

    @property
    def is_holding(self) -> bool:
        """Return whether it holds open a container's file that has no cursor yet."""
        return self._held is not None and self._held.empty is not None

    @property
    def unread(self) -> int:
        return sum(track.cursor.unread for track in (*self._stalled, *self._behind))

    @property
    def has_more(self) -> bool:
        return bool(self._behind)

    @property
    def is_readable(self) -> bool:
        """Return whether reading may get further, if only by taking a last line as it stands."""
        return self.has_more or any(not track.problem for track in self._stalled)

    @property
    def is_catching_up(self) -> bool:
        return any(track.is_catching_up for track in self._behind)

    @property
    def is_settling(self) -> bool:
        """Return whether one more look is needed to tell a lost file from one being moved."""
        return any(track.was_missed and not track.cursor.gone_at for track in self.tracks)

    @property
    def has_half_line(self) -> bool:
        """Return whether a last line without its newline is waiting."""
        return not self._problems and any(not track.problem for track in self._stalled)

    def follow(self, found: DiscoveredLog) -> None:
        """Take the result of a new discovery."""
        found.paths.update(self._by_path)
        before = self._found
        if before is None or before.source != found.source or before.named != found.named:
            self._needs_look = True
        self._found = found

    def stop_following(self) -> None:
        """Close its files. Its cursors stay, so that naming it again repeats nothing."""
        self._keep_open(set())
        if self._held:
            self._held.empty = None
        self._found = None
        self._needs_look = True
        self._is_matched = False
        self.listing.files = []
        for track in self.tracks:
            track.stat = None
            track.was_missed = False
        self._index_tracks()

    def give_up(self, track: TrackedFile) -> None:
        """Let go of a cursor whose file has moved to another log."""
        self.tracks.remove(track)
        if self._found and track.stat:
            self._found.paths.discard(track.stat.path)
        if track.key:
            self._open_keys.discard(track.key)
        self._needs_look = True
        self._index_tracks()

    def follow_append(self, path: str, step: ReadStep) -> bool:
        """Take note of a file that has only grown, and return whether that is all it has done.

        That is the usual case, and it needs no look at the file's siblings.
        """
        track = self._by_path.get(path)
        if self._needs_look or track is None or track.stat is None or is_packed(path):
            return False
        try:
            stat = stat_file(path, named=track.stat.named)
            if stat is None or stat.key != track.key or stat.size <= track.cursor.size:
                return False
            if not identity.holds(self._open(stat), track.cursor):
                return False
        except (OSError, FileMovedError):  # domain: info - a full look reports it
            return False
        if track.at_end:
            self._stalled = [each for each in self._stalled if each is not track]
            self._behind.append(track)
        self._open_keys.add(stat.key)
        self._place(track, stat, step, is_new=False, first_read=False)
        return True

    def look(self) -> bool:
        """List its files, and return whether the cursors need to be matched to them again."""
        return self.listing.refresh(self.found) or self._needs_look

    def match_files(
        self, step: ReadStep, take_moved: TakeMoved, inodes_in: InodesIn, *, first_read: bool
    ) -> None:
        """Put each cursor in the file that holds its bytes, and give new files their cursors.

        It raises `FileMovedError`, having moved no cursor, if the files will not hold still.
        """
        self._needs_look = True
        if self._is_new and first_read:
            self.ledger.siblings_after_ns = self.listing.newest_unnamed_sibling_ns()
        self._open_keys |= {stat.key for stat in self.listing.files}
        late_starter = self._held and self._held.late_starter()
        if late_starter:
            self.tracks.append(late_starter)
        matcher = RotationMatcher(
            live_path=self.path,
            files=self.listing.files,
            tracks=self.tracks,
            open_files=self._open_files,
            encoding=self.found.source.encoding,
            now=step.now,
            siblings_after_ns=self.ledger.siblings_after_ns,
            take_moved=partial(take_moved, self),
            is_stamped=partial(identity.is_stamped, step.classifier.parser(self.found.source)),
            inodes_in=inodes_in,
        )
        matcher.run()

        had_live_file = any(track.cursor.path == self.ledger.id for track in self.tracks)
        self._apply(matcher, step, first_read=first_read)
        if not self._is_matched and self.ledger.past is None and self.ledger.lines > 1:
            self._sample_past(step)
        self._close_finished_files(matcher.pairs, step)
        self._is_new = False
        self._is_matched = True
        self._index_tracks()
        self._note_problems(step)
        log_ledger.note_presence(
            self.ledger,
            step,
            self.listing,
            had_live_file=had_live_file,
            is_named=bool(self.found.named),
            has_unread=self.has_more,
        )

    def _apply(self, matcher: RotationMatcher, step: ReadStep, *, first_read: bool) -> None:
        self._needs_look = matcher.is_unsure
        self._problems = matcher.problems | self.listing.errors
        self.tracks = [*self._handle_unmatched(matcher, step), *matcher.pairs]
        for track, stat in matcher.pairs.items():
            shorter_copy = matcher.shorter_copies.get(track)
            if shorter_copy:
                track.cursor.inode = 0  # the copy may have been given the same number
            self._place(track, stat, step, is_new=track in matcher.new, first_read=first_read)
            if shorter_copy:
                track.rewind_to(shorter_copy, step)
        self.tracks.sort(key=lambda track: self.listing.oldest_first(track.stat))

    def _handle_unmatched(self, matcher: RotationMatcher, step: ReadStep) -> list[TrackedFile]:
        """Deal with the cursors that are in no file, and return those worth remembering."""
        is_unsure = matcher.is_unsure or bool(self.listing.errors)
        inodes = {stat.inode for stat in self.listing.files}
        known = {stat.path for track, stat in matcher.pairs.items() if track not in matcher.new}
        has_unknown_live_file = self.path not in known and self.listing.has_live_file
        kept = []
        for track in self.tracks:
            if track in matcher.pairs:
                continue
            track.stat = None
            cursor = track.cursor
            is_superseded = track in matcher.written_again and not cursor.unread and not is_unsure
            if is_superseded or track.is_long_gone(step.now):
                step.batch.forgotten_cursors.append(cursor.id)
                continue
            kept.append(track)
            if cursor.gone_at or is_unsure:
                continue
            if track.key is None and cursor.path == self.ledger.id and has_unknown_live_file:
                track.was_replaced_unseen = True
            if not track.was_missed:
                self._needs_look = True  # only a second miss is believed
            track.miss(step, is_overwritten=cursor.inode in inodes)
            if self._held and cursor.gone_at:
                self._held.note_gone(track, step)
        return kept

    def _place(
        self, track: TrackedFile, stat: FileStat, step: ReadStep, *, is_new: bool, first_read: bool
    ) -> None:
        """Put a cursor in a file, and say how much of what it finds there is backlog."""
        cursor = track.cursor
        before = msgspec.structs.astuple(cursor)
        was_live = cursor.path == self.ledger.id
        cursor.family = self.ledger.id
        cursor.pattern = self.found.pattern
        if not self._is_matched and was_live and stat.path != self.path:
            # It was rotated while nothing ran, so every later rotation should have left a file.
            for number in self.listing.numbers_missing_below(stat):
                reason = f"rotated file number {number} is missing"
                track.note_gap(step, f"{cursor.id}-{number}", None, reason)
        was_on_disk = track.stat is None or track.stat.path
        if self._held and was_on_disk and not stat.path:
            self._held.note_deleted(track, step)
        track.move_to(stat, step, self._open_files, is_new=is_new)

        is_old = step.now - written_at(stat.mtime_ns, step.now) > BACKLOG_AGE
        was_unwatched = not self._is_matched and (step.is_first or not self._is_new)
        if is_new and first_read:
            cursor.first_read = UNTIL_ITS_END
        elif (is_new and is_old) or was_unwatched:
            track.backlog = 0 if track.at_end else UNTIL_ITS_END

        if stat.path:
            self.found.paths.add(stat.path)
        else:
            self._drain_deleted(track, stat, step)
        if msgspec.structs.astuple(cursor) != before:
            step.batch.cursors[cursor.id] = cursor

    def _drain_deleted(self, track: TrackedFile, stat: FileStat, step: ReadStep) -> None:
        """Keep looking at a deleted file that is still open, until its writer has left it."""
        self._needs_look = True
        if track.is_drained(step.now):
            self._open_files.release(stat.key)
        track.changed_at = track.changed_at or step.now

    def _sample_past(self, step: ReadStep) -> None:
        """Learn from its stamps the rhythm of a log whose ledger does not have it yet."""
        if not self.tracks:
            return
        newest = self.tracks[-1]
        if newest.stat is None:
            return
        with suppress(OSError, FileMovedError):  # domain: info - reading it reports that
            file = self._open(newest.stat)
            if file.plain:
                context = self._context(newest, file, step)
                add_past_writes(self.ledger, file.read, file.size, context, STRETCHES)
        if self.ledger.past:
            step.batch.ledgers[self.ledger.id] = self.ledger

    def _close_finished_files(self, pairs: dict[TrackedFile, FileStat], step: ReadStep) -> None:
        """Keep open only the files that may grow, or each rotation would cost a descriptor."""
        in_use = set()
        for track, stat in pairs.items():
            if not stat.path and track.is_drained(step.now):
                continue  # it is closed, and another log's file may get its inode
            is_live_or_deleted = stat.path in (self.path, "")
            if is_live_or_deleted or not track.at_end or track.has_changed_lately(step.now):
                in_use.add(stat.key)
        if self._held:
            in_use = self._held.hold(pairs, in_use, self.found.source.encoding)
        self._keep_open(in_use)

    def _keep_open(self, keys: set[FileKey]) -> None:
        for key in self._open_keys - keys:
            self._open_files.release(key)
        self._open_keys = keys

    def _index_tracks(self) -> None:
        present = [(track, track.stat) for track in self.tracks if track.stat]
        self._by_path = {stat.path: track for track, stat in present if stat.path}
        self._behind = deque(track for track, _ in present if not track.at_end)
        self._stalled = [track for track, _ in present if track.at_end and track.cursor.unread]

    def read(self, step: ReadStep, budget: int, *, once: bool) -> int:
        """Read about `budget` bytes, the oldest file first, and return how many were taken."""
        consumed = 0
        for track in [each for each in self._stalled if not each.problem]:
            consumed += self._read_file(track, step, once=once)
            if not (track.at_end and track.cursor.unread):
                self._stalled.remove(track)
            if not track.at_end:
                self._behind.appendleft(track)
        while self._behind and consumed < budget:
            track = self._behind[0]
            consumed += self._read_file(track, step, once=once)
            if not track.at_end:
                break
            self._behind.popleft()
            if track.cursor.unread:
                self._stalled.append(track)
        self._note_problems(step)
        return consumed

    def distrust_times(self) -> None:
        """Have the next look check the bytes, since a file has changed under a read."""
        self._needs_look = True
        for track in self.tracks:
            if track.cursor.unread or not track.at_end:
                track.cursor.mtime_ns = 0

    def _read_file(self, track: TrackedFile, step: ReadStep, *, once: bool) -> int:
        stat = track.stat
        assert stat is not None
        try:
            file = self._open(stat)
            return track.read(file, step, self._context(track, file, step), self.ledger, once=once)
        except OSError as error:  # domain: info - the ledger shows it, and it alerts
            self._problems[stat.path] = error.strerror or str(error)
            track.at_end = True
            self._needs_look = True
            return 0

    def _open(self, stat: FileStat) -> OpenFile:
        return self._open_files.open(stat, self.found.source.encoding)

    def _context(self, track: TrackedFile, file: OpenFile, step: ReadStep) -> ReadContext:
        context = ReadContext(
            source=self.found.source,
            path=track.cursor.path,
            service=service_name(os.path.basename(self.ledger.id)),
            received=step.now,
            written=written_at(file.mtime_ns, step.now),
            feed=self.found.pattern,
        )
        context.container = self._container.find(self.path, context.host)
        return context

    def _note_problems(self, step: ReadStep) -> None:
        problems = {track.cursor.path: track.problem for track in self._stalled if track.problem}
        problems |= {printable(path): problem for path, problem in self._problems.items()}
        has_files = bool(self.listing.files)
        log_ledger.note_problems(
            self.ledger, step, problems, self.found.pattern, has_files=has_files
        )
