"""One log with its rotated siblings: its cursors, its ledger and its gaps."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from zlib import crc32

import msgspec

from swallowtail.classify.classifier import Origin
from swallowtail.model.reading import Cursor, Gap, Ledger
from swallowtail.sources import identity
from swallowtail.sources.content import Handles, MovedError, OpenFile
from swallowtail.sources.discovery import FileKey, Found, Seen, look, printable
from swallowtail.sources.pairing import JUST_GONE, Pairing, Track
from swallowtail.sources.past_writes import STRETCHES, add_past_writes
from swallowtail.sources.rotation import is_packed, read_name, service_name
from swallowtail.sources.tail import BACKLOG_AGE, UNTIL_ITS_END, Step

IDLE = timedelta(seconds=2)  # after this, a line without its newline is taken as it stands
_HOLD_DELETED = timedelta(seconds=30)  # its writer may not have reopened the log yet
_REMEMBER_GONE = timedelta(days=7)
_TRUNCATED = "the file was truncated after its copy was made"

Adopt = Callable[["Family", Seen, OpenFile], Track | None]


class Family:
    def __init__(self, path: str, ledger: Ledger | None, handles: Handles) -> None:
        self.path = path
        self.ledger = ledger or Ledger(id=printable(path), pattern="")
        self.tracks: list[Track] = []
        self.found: Found | None = None  # None while no source names it
        self.restless = True  # look again at the next step, even if no file has changed
        self._is_new = ledger is None
        self._handles = handles
        self._files: list[Seen] = []
        self._problems: dict[str, str] = {}
        self._unseen: dict[str, str] = {}  # paths that could not even be looked at
        self._keys: set[FileKey] = set()
        self._looked = False
        self._by_path: dict[str, Track] = {}
        # A log may have thousands of dated files, so those that need reading are kept apart.
        self._behind: deque[Track] = deque()  # oldest first
        self._stalled: list[Track] = []  # at half a line, or at a problem

    @property
    def unread(self) -> int:
        return sum(track.cursor.unread for track in (*self._stalled, *self._behind))

    @property
    def has_more(self) -> bool:
        return bool(self._behind)

    @property
    def is_readable(self) -> bool:
        """Whether reading may get further, if only by taking a last line as it stands."""
        return self.has_more or any(not track.problem for track in self._stalled)

    @property
    def is_catching_up(self) -> bool:
        return any(track.is_catching_up for track in self._behind)

    @property
    def is_settling(self) -> bool:
        """Whether one more look is needed to tell a lost file from one that was being moved."""
        return any(track.missed and not track.cursor.gone_at for track in self.tracks)

    @property
    def is_flushing(self) -> bool:
        """Whether a last line without its newline is waiting."""
        return not self._problems and any(not track.problem for track in self._stalled)

    @property
    def _has_live_file(self) -> bool:
        return any(seen.path == self.path for seen in self._files)

    def assign(self, found: Found) -> None:
        """Take the result of a new discovery."""
        found.paths.update(self._by_path)
        if not self.found or (self.found.source, self.found.named) != (found.source, found.named):
            self.restless = True
        self.found = found

    def follow_append(self, path: str, step: Step) -> bool:
        """Take note if the file has only grown, which needs no look at its siblings."""
        track = self._by_path.get(path)
        if self.restless or track is None or track.seen is None or is_packed(path):
            return False
        try:
            seen = look(path, track.seen.named)
            if seen is None or seen.key != track.key or seen.size <= track.cursor.size:
                return False
            if not identity.holds(self._handles.open(seen), track.cursor):
                return False
        except (OSError, MovedError):  # domain: info - a full look reports it
            return False
        if track.at_end:
            self._stalled = [each for each in self._stalled if each is not track]
            self._behind.append(track)
        self._keys.add(seen.key)
        self._place(track, seen, step, is_new=False, first_read=False)
        return True

    def look(self) -> bool:
        """Whether anything may have changed."""
        assert self.found is not None
        named, files, self._unseen = self.found.named, [], {}
        for path in self.found.paths:
            try:
                if seen := look(path, path in named):
                    files.append(seen)
            except OSError as error:  # domain: info - the ledger shows it, and it alerts
                self._unseen[path] = error.strerror or str(error)
        if len(files) > 1:
            files.sort(key=self._age)
        changed, self._files = files != self._files, files
        return changed or self.restless or bool(self._unseen)

    def _age(self, seen: Seen) -> tuple[bool, int, int, str]:
        number = read_name(os.path.basename(seen.path)).number
        return seen.path == self.path, -(number or 0), seen.mtime_ns, seen.path

    def pair(self, step: Step, adopt: Adopt, *, first_read: bool) -> None:
        """Raises `MovedError`, having changed nothing, if the files will not hold still."""
        assert self.found is not None
        self.restless = True
        if self._is_new and first_read:
            older = [s.mtime_ns for s in self._files if not s.named and s.path != self.path]
            self.ledger.siblings_after_ns = max(older, default=0)
        self._keys |= {seen.key for seen in self._files}
        pairing = Pairing(
            self.path,
            self._files,
            self.tracks,
            self._handles,
            step.now,
            self.ledger.siblings_after_ns,
            partial(adopt, self),
            partial(identity.is_stamped, step.classifier.parser(self.found.source)),
            step.inodes_in,
        )
        pairing.run()
        self.restless = pairing.unsure
        self._problems = pairing.problems | self._unseen
        had_live_file = any(track.cursor.path == self.ledger.id for track in self.tracks)
        self.tracks = [*self._still_missed(pairing, step), *pairing.pairs]
        for track, seen in pairing.pairs.items():
            if track in pairing.rewound:
                track.cursor.inode = 0  # the copy may have been given the same number
            self._place(track, seen, step, is_new=track in pairing.new, first_read=first_read)
            if track in pairing.rewound:
                self._rewind(track, pairing.rewound[track], step)
        self.tracks.sort(
            key=lambda t: self._age(t.seen) if t.seen and t.seen.path else (False, -9999)
        )
        if not self._looked and self.ledger.past is None and self.ledger.lines > 1:
            self._sample_past(step)
        self._release({s.key for t, s in pairing.pairs.items() if self._may_grow(t, s, step.now)})
        self._is_new, self._looked = False, True
        self._index_tracks()
        self._update_ledger(step)
        self._note_presence(step, had_live_file=had_live_file)

    def _sample_past(self, step: Step) -> None:
        """Learn the rhythm of a log that was read before anything asked for it."""
        if not self.tracks or (seen := self.tracks[-1].seen) is None:
            return
        with suppress(OSError, MovedError):  # domain: info - reading it reports that
            file = self._handles.open(seen)
            if file.plain:
                origin = self._origin(self.tracks[-1].cursor, file, step)
                add_past_writes(self.ledger, file.read, file.size, origin, STRETCHES)
        if self.ledger.past:
            step.batch.ledgers[self.ledger.id] = self.ledger

    def _origin(self, cursor: Cursor, file: OpenFile, step: Step) -> Origin:
        assert self.found is not None
        service = service_name(os.path.basename(self.ledger.id))
        written = _written(file.mtime_ns, step.now)
        return Origin(
            self.found.source, cursor.path, service, step.now, written, feed=self.found.pattern
        )

    def _still_missed(self, pairing: Pairing, step: Step) -> list[Track]:
        """Deal with the tracks that are in no file, and return those worth remembering."""
        unsure, inodes = pairing.unsure or bool(self._unseen), {s.key[1] for s in self._files}
        known = {seen.path for track, seen in pairing.pairs.items() if track not in pairing.new}
        has_unknown_live_file = self.path not in known and self._has_live_file
        kept = []
        for track in self.tracks:
            if track in pairing.pairs:
                continue
            cursor, track.seen = track.cursor, None
            is_superseded = track in pairing.repeated and not (cursor.unread or unsure)
            if is_superseded or _is_long_gone(cursor, step.now):
                step.batch.forgotten_cursors.append(cursor.id)
                continue
            if not (cursor.gone_at or unsure):
                if track.key is None and cursor.path == self.ledger.id and has_unknown_live_file:
                    track.was_replaced_unseen = True
                self._miss(track, step, is_overwritten=cursor.inode in inodes)
            kept.append(track)
        return kept

    def _index_tracks(self) -> None:
        present = [(track, track.seen) for track in self.tracks if track.seen]
        self._by_path = {seen.path: track for track, seen in present if seen.path}
        self._behind = deque(track for track, _ in present if not track.at_end)
        self._stalled = [track for track, _ in present if track.at_end and track.cursor.unread]

    def _note_presence(self, step: Step, *, had_live_file: bool) -> None:
        """Say in the ledger whether the log has been deleted, or is no longer named."""
        assert self.found is not None
        ledger = self.ledger
        if self._unseen or not ledger.pattern:
            return
        before = ledger.deleted_at, ledger.is_dropped
        if self._has_live_file:
            ledger.deleted_at, ledger.is_dropped = None, not self.found.named
        elif had_live_file or not self._files:
            ledger.deleted_at = ledger.deleted_at or step.now
        elif self.found.named:
            ledger.is_dropped = False
            if self.has_more:
                ledger.deleted_at = None  # a log whose files all have dates is written again
        if before != (ledger.deleted_at, ledger.is_dropped):
            step.batch.ledgers[ledger.id] = ledger

    def explain_absence(self, step: Step) -> None:
        """Its path is configured and does not find it, so it is either excluded or deleted."""
        paths = [self.path, *(track.cursor.path for track in self.tracks)]
        if any(map(os.path.exists, paths)):
            self.ledger.is_dropped = True
        else:
            self.ledger.deleted_at = step.now
        step.batch.ledgers[self.ledger.id] = self.ledger

    def _may_grow(self, track: Track, seen: Seen, now: datetime) -> bool:
        """Only such a file is kept open, or each rotation would cost a descriptor."""
        is_recent = track.changed_at is not None and abs(now - track.changed_at) < _HOLD_DELETED
        return seen.path in (self.path, "") or not track.at_end or is_recent

    def _release(self, in_use: set[FileKey]) -> None:
        for key in self._keys - in_use:
            self._handles.release(key)
        self._keys = in_use

    def distrust(self) -> None:
        """A file has changed under a read, so sizes and times prove nothing at the next look."""
        self.restless = True
        for track in self.tracks:
            if track.cursor.unread or not track.at_end:
                track.cursor.mtime_ns = 0

    def give_up(self, track: Track) -> None:
        """Its file belongs to another family now."""
        self.tracks.remove(track)
        if self.found and track.seen:
            self.found.paths.discard(track.seen.path)
        self._keys.discard(track.key or (0, 0))
        self.restless = True
        self._index_tracks()

    def leave(self) -> None:
        """No source names it now. Its cursors stay, so that naming it again repeats nothing."""
        self._release(set())
        self.found, self.restless, self._looked, self._files = None, True, False, []
        for track in self.tracks:
            track.seen, track.missed = None, False
        self._index_tracks()

    def _place(
        self, track: Track, seen: Seen, step: Step, *, is_new: bool, first_read: bool
    ) -> None:
        assert self.found is not None
        cursor, before = track.cursor, msgspec.structs.astuple(track.cursor)
        path = printable(seen.path) or cursor.path
        if not self._looked and cursor.path == self.ledger.id != path:
            self._check_numbers(seen, track, step)
        moved = cursor.inode != seen.key[1]
        if moved or (seen.size, seen.mtime_ns) != (cursor.size, cursor.mtime_ns):
            track.at_end, track.changed_at = False, step.now
            if moved and cursor.unread and not is_packed(cursor.path):
                cursor.promised = cursor.offset + cursor.unread
            if moved:
                cursor.born_ns = 0  # until the file is read
            if not is_packed(seen.path):  # an archive's length is known once it has been read
                self._check_promise(track, seen.size, step)
            if not is_packed(seen.path) or is_new:
                cursor.unread = max(seen.size - cursor.offset, int(is_new))
            elif not cursor.unread and not self._is_known_read(seen, cursor):
                cursor.unread = 1  # or a restart before its turn would take it for read
        elif track.seen is None:
            track.at_end = not cursor.unread
        is_old = step.now - _written(seen.mtime_ns, step.now) > BACKLOG_AGE
        if is_new and first_read:
            cursor.first_read = UNTIL_ITS_END
        elif (is_new and is_old) or (not self._looked and (step.starting or not self._is_new)):
            track.backlog = 0 if track.at_end else UNTIL_ITS_END
        if cursor.gone_at:
            step.batch.closed_gaps.append(cursor.id)
        track.seen, track.key = seen, seen.key
        track.missed = track.was_replaced_unseen = False
        cursor.family, cursor.pattern, cursor.path = self.ledger.id, self.found.pattern, path
        cursor.inode, cursor.size, cursor.mtime_ns = seen.key[1], seen.size, seen.mtime_ns
        cursor.gone_at = None
        if seen.path:
            self.found.paths.add(seen.path)
        else:
            self._hold_deleted(track, step)
        if before != msgspec.structs.astuple(cursor):
            step.batch.cursors[cursor.id] = cursor

    def _is_known_read(self, seen: Seen, cursor: Cursor) -> bool:
        """Return whether an archive says that it holds no more than the cursor has read."""
        file = self._handles.held(seen.key)
        return file is not None and file.says_it_holds(cursor.offset)

    def _hold_deleted(self, track: Track, step: Step) -> None:
        self.restless = True
        if (
            track.at_end
            and not track.cursor.unread
            and step.now - (track.changed_at or step.now) >= _HOLD_DELETED
        ):
            assert track.key is not None
            self._handles.release(track.key)
        track.changed_at = track.changed_at or step.now

    def _rewind(self, track: Track, file: OpenFile, step: Step) -> None:
        """To a copy that holds less than the original was seen to. Some of it may be unread."""
        cursor, length = track.cursor, file.length()
        self._check_promise(track, length, step)
        if length < cursor.offset:
            track.close_record()
            cursor.offset = cursor.resume = length
            cursor.tail_crc = crc32(
                file.read(max(length - identity.TAIL, 0), min(identity.TAIL, length))
            )
        cursor.head_length, cursor.unread = 0, length - cursor.offset
        identity.remember_head(cursor, file.head)
        step.batch.cursors[cursor.id] = cursor

    def _check_promise(self, track: Track, length: int, step: Step) -> None:
        cursor = track.cursor
        if (lost := cursor.promised - max(length, cursor.offset)) > 0:
            self._gap(step, f"{cursor.id}-end", lost, _TRUNCATED)
        cursor.promised = 0

    def _miss(self, track: Track, step: Step, *, is_overwritten: bool) -> None:
        cursor = track.cursor
        if is_overwritten:
            cursor.inode = 0  # it was overwritten, so the same bytes there again are new ones
        step.batch.cursors[cursor.id] = cursor
        if not track.missed:  # a rename may have slipped between two of our looks
            track.missed = self.restless = True
            return
        cursor.gone_at = step.now
        if cursor.unread:
            self._gap(step, cursor.id, cursor.unread, "the file was removed or overwritten")
        elif track.was_replaced_unseen:
            reason = "the file was replaced while Swallowtail was not reading it"
            self._gap(step, cursor.id, None, reason)

    def _check_numbers(self, seen: Seen, track: Track, step: Step) -> None:
        """The live file of last time has a number now. Every lower number should exist."""
        numbers = {read_name(os.path.basename(each.path)).number for each in self._files}
        for number in range(1, read_name(os.path.basename(seen.path)).number or 0):
            if number not in numbers:
                reason = f"rotated file number {number} is missing"
                self._gap(step, f"{track.cursor.id}-{number}", None, reason)

    def _gap(self, step: Step, id: str, size: int | None, reason: str) -> None:
        step.batch.gaps.append(
            Gap(id=id, family=self.ledger.id, time=step.now, bytes=size, reason=reason)
        )

    def read(self, step: Step, budget: int, *, final: bool) -> int:
        """Oldest file first. Returns how many bytes were taken."""
        consumed = 0
        for track in [each for each in self._stalled if not each.problem]:
            consumed += self._read(track, step, final)
            if not (track.at_end and track.cursor.unread):
                self._stalled.remove(track)
            if not track.at_end:
                self._behind.appendleft(track)
        while self._behind and consumed < budget:
            track = self._behind[0]
            consumed += self._read(track, step, final)
            if not track.at_end:
                break
            self._behind.popleft()
            if track.cursor.unread:
                self._stalled.append(track)
        self._update_ledger(step)
        return consumed

    def _read(self, track: Track, step: Step, final: bool) -> int:
        seen = track.seen
        assert seen is not None
        try:
            return self._take(track, self._handles.open(seen), step, final)
        except OSError as error:  # domain: info - the ledger shows it, and it alerts
            self._problems[seen.path] = error.strerror or str(error)
            track.at_end = self.restless = True
            return 0

    def _take(self, track: Track, file: OpenFile, step: Step, final: bool) -> int:
        cursor, before = track.cursor, _progress(track.cursor)
        file.vouch_for(identity.known_length(cursor))
        if not identity.begins_alike(cursor, head := file.head):
            raise MovedError
        identity.remember_head(cursor, head)
        cursor.born_ns = file.born_ns
        written = _written(file.mtime_ns, step.now)
        idle = step.now - min(written, track.changed_at or step.now) >= IDLE
        if not cursor.unread and file.says_it_holds(cursor.offset):
            consumed, track.at_end = 0, True
        else:
            origin = self._origin(cursor, file, step)
            # An archive's last line is whole only if the archive is, which reading it shows.
            flush = (final or idle) and (not file.compressed or (track.at_end and not file.problem))
            consumed, track.at_end = track.advance(file, step, origin, self.ledger, flush=flush)
            cursor.unread = file.unread(cursor.offset)
        track.problem = file.problem if track.at_end else None
        if track.problem:
            cursor.unread = max(cursor.unread, 1)
        elif track.at_end:
            self._finish(track, file, step)
        if consumed:
            self.ledger.last_write = max(written, self.ledger.last_write or written)
            step.batch.ledgers[self.ledger.id] = self.ledger
        if before != _progress(cursor):
            step.batch.cursors[cursor.id] = cursor
        return consumed

    def _finish(self, track: Track, file: OpenFile, step: Step) -> None:
        cursor = track.cursor
        end = cursor.offset + cursor.unread
        cursor.first_read, track.backlog = min(cursor.first_read, end), min(track.backlog, end)
        self._check_promise(track, end, step)
        if file.compressed and not cursor.unread:
            file.rest()

    def _update_ledger(self, step: Step) -> None:
        assert self.found is not None
        ledger = self.ledger
        problems = {t.cursor.path: t.problem for t in self._stalled if t.problem}
        problems |= {printable(path): problem for path, problem in self._problems.items()}
        error = "; ".join(
            problem if path == ledger.id else f"{os.path.basename(path)}: {problem}"
            for path, problem in sorted(problems.items())[:3]
        )
        if (error or None, self.found.pattern) != (ledger.error, ledger.pattern) and (
            self._files or error or ledger.pattern
        ):
            ledger.pattern = self.found.pattern
            step.note_problem(ledger, error or None)


def _progress(cursor: Cursor) -> tuple[int, ...]:
    return cursor.offset, cursor.unread, cursor.first_read, cursor.promised, cursor.born_ns


def _is_long_gone(cursor: Cursor, now: datetime) -> bool:
    # A few bytes that were overwritten are recognised only in a copy made just before.
    is_past_finding = not cursor.inode and cursor.offset < identity.DISTINCTIVE
    patience = JUST_GONE if is_past_finding else _REMEMBER_GONE
    return cursor.gone_at is not None and now - cursor.gone_at > patience


def _written(mtime_ns: int, now: datetime) -> datetime:
    seconds = min(max(mtime_ns / 1e9, 0), now.timestamp())
    return now if seconds == now.timestamp() else datetime.fromtimestamp(seconds, UTC)
