"""Works out which of a family's files each cursor is in, whatever rotation has done to them."""

import os
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from zlib import crc32

from swallowtail.model.reading import Cursor
from swallowtail.sources import identity
from swallowtail.sources.content import Handles, MovedError, OpenFile
from swallowtail.sources.discovery import FileKey, Seen, look, printable
from swallowtail.sources.identity import DISTINCTIVE, IsStamped
from swallowtail.sources.rotation import is_packed, may_be_rotation, read_name
from swallowtail.sources.tail import Tail

JUST_GONE = timedelta(minutes=1)
_MTIME_TICK_NS = 50_000_000  # within one tick, a file can change and keep its mtime


class Track(Tail):
    """A cursor, and what this process knows of the file that it is in."""

    def __init__(self, cursor: Cursor) -> None:
        super().__init__(cursor)
        self.seen: Seen | None = None
        self.key: FileKey | None = None  # of the last file that it was in
        self.missed = False  # it was in no file at the last look
        self.was_replaced_unseen = False  # by another file, before this process looked
        self.at_end = False
        self.changed_at: datetime | None = None
        self.problem: str | None = None


@dataclass
class Pairing:
    """One look at one family. It changes nothing until every file has been accounted for."""

    family: str
    files: list[Seen]  # oldest first
    tracks: list[Track]
    handles: Handles
    now: datetime
    siblings_after_ns: int
    adopt: Callable[[Seen, OpenFile], Track | None]  # a cursor from another family
    is_stamped: IsStamped
    inodes_in: Callable[[str], dict[int, str]]  # a folder's paths
    pairs: dict[Track, Seen] = field(default_factory=dict)
    rewound: dict[Track, OpenFile] = field(default_factory=dict)
    new: set[Track] = field(default_factory=set)
    repeated: set[Track] = field(default_factory=set)  # their files were written again, alike
    problems: dict[str, str] = field(default_factory=dict)
    unsure: bool = False  # a file could not be read, and may hold a cursor that seems lost

    def run(self) -> None:
        self._free = {seen.key: seen for seen in self.files}
        self._by_inode = {seen.key[1]: seen for seen in self.files}
        self._live = next((seen for seen in self.files if seen.path == self.family), None)
        # What a new file may be a copy of: by their unpacked names, or under "" if being written.
        self._originals: dict[str, list[Track]] = defaultdict(list)
        # Where two cursors fit one file, the one that has read further is the better fit.
        order = sorted(self.tracks, key=lambda t: (t.cursor.gone_at is not None, -t.cursor.offset))
        for track in order:
            seen = self._by_inode.get(track.cursor.inode)
            if seen and is_packed(seen.path) and not is_packed(track.cursor.path):
                continue  # the inode was reused, perhaps for half an archive of the same bytes
            if seen and seen.key in self._free and self._still_holds(seen, track):
                self._pair(track, seen)
        for find in (self._copy, self._stray, self._rewritten, self._held, self._shorter_copy):
            for track in order:
                if track not in self.pairs and (seen := find(track)):
                    self._pair(track, seen)
        self._lost = [t for t in self.tracks if t not in self.pairs and not t.cursor.gone_at]
        # The live file first: whatever is a copy of it is then known for one.
        for seen in sorted(
            self._free.values(), key=lambda s: (s.path != self.family, is_packed(s.path))
        ):
            self._consider(seen)

    def _pair(self, track: Track, seen: Seen) -> None:
        self.pairs[track] = seen
        self._free.pop(seen.key, None)
        self._originals["" if seen.path == self.family else _unpacked(seen)].append(track)

    def _free_live(self) -> Seen | None:
        return self._live if self._live and self._live.key in self._free else None

    def _holds(self, seen: Seen, file: OpenFile, track: Track) -> bool:
        if not identity.holds(file, track.cursor):
            return False
        # Lines without a time say the same each time that the failure happens.
        if identity.was_written_again(seen, file, track.cursor) and not self.is_stamped(file):
            self.repeated.add(track)
            return False
        return True

    def _open(self, seen: Seen) -> OpenFile | None:
        try:
            return self.handles.open(seen)
        except OSError as error:  # domain: info - the ledger shows it, and it alerts
            self.problems[seen.path], self.unsure = error.strerror or str(error), True
            return None

    def _still_holds(self, seen: Seen, track: Track) -> bool:
        cursor = track.cursor
        unchanged = (seen.size, seen.mtime_ns) == (cursor.size, cursor.mtime_ns)
        if unchanged and abs(time.time_ns() - seen.mtime_ns) > _MTIME_TICK_NS:
            return True
        file = self._open(seen)
        if not (file and identity.is_same_inode(file, cursor) and self._holds(seen, file, track)):
            return False
        return unchanged or seen.path == self.family or not self._fits_by_chance(seen, file, cursor)

    def _rotated(self, track: Track) -> Iterator[tuple[Seen, OpenFile]]:
        cursor = track.cursor
        if cursor.gone_at and cursor.offset < DISTINCTIVE and self.now - cursor.gone_at > JUST_GONE:
            return
        for seen in self._siblings_like(cursor):
            file = self._open(seen) if seen.key in self._free else None
            if file and self._may_have_become(cursor, seen, file):
                yield seen, file

    def _may_have_become(self, cursor: Cursor, seen: Seen, file: OpenFile) -> bool:
        is_rotation = may_be_rotation(cursor.path, printable(seen.path))
        return is_rotation or seen.mtime_ns == cursor.mtime_ns or self.is_stamped(file)

    def _siblings_like(self, cursor: Cursor) -> list[Seen]:
        """Return the siblings whose first line does not rule them out, the unpacked first."""
        first_line, index = identity.first_line_of(cursor), self._siblings_by_first_line
        keys = (first_line, "") if first_line else tuple(index)
        siblings = (seen for key in keys for seen in index.get(key, ()))
        return sorted(siblings, key=lambda seen: is_packed(seen.path))

    @cached_property
    def _siblings_by_first_line(self) -> dict[str, list[Seen]]:
        index = defaultdict(list)
        for seen in self._free.values():
            if seen.path != self.family and seen.size and (file := self._open(seen)):
                index[identity.first_line(file.head)].append(seen)
        return index

    def _copy(self, track: Track) -> Seen | None:
        cursor = track.cursor
        for seen, file in self._rotated(track):
            if self._holds(seen, file, track) and not self._fits_by_chance(seen, file, cursor):
                return seen
        return None

    def _fits_by_chance(self, seen: Seen, file: OpenFile, cursor: Cursor) -> bool:
        """Many files begin with the same half line, and this one only repeats another."""
        if cursor.offset >= DISTINCTIVE or cursor.head_lines:
            return False
        live = self._free_live()
        original = self._open(live) if live and live.size else None
        return bool(original and identity.is_prefix(file, original)) or self._is_shadow(seen, file)

    def _stray(self, track: Track) -> Seen | None:
        """Renamed to something that rotation would not call it."""
        cursor = track.cursor
        if not self._has_left(track):
            return None
        seen = _look_quietly(self.inodes_in(os.path.dirname(self.family)).get(cursor.inode))
        file = self._open(seen) if seen else None
        if file and identity.is_same_inode(file, cursor) and identity.holds(file, cursor):
            return seen
        return None

    def _held(self, track: Track) -> Seen | None:
        """Deleted, or moved far away, while we held it open."""
        is_here = track.key is not None and track.key[1] in self._by_inode
        file = self.handles.held(track.key) if self._has_left(track) and not is_here else None
        if file is None or not identity.holds(file, track.cursor):
            return None
        return Seen("", file.key, file.size, file.mtime_ns, False)

    def _has_left(self, track: Track) -> bool:
        cursor = track.cursor
        return not cursor.gone_at and cursor.inode not in self._by_inode

    def _rewritten(self, track: Track) -> Seen | None:
        """Replaced by a file that has the same bytes and more, as an editor or rsync leaves it."""
        cursor, live = track.cursor, self._free_live()
        was_seen_absent = track.missed or cursor.gone_at is not None
        if not live or (was_seen_absent and cursor.offset < DISTINCTIVE):
            return None
        file, old = self._open(live), self.handles.held(track.key)
        if file is None or (old and not identity.is_prefix(old, file)):
            return None  # the two only begin alike
        if not self._holds(live, file, track):
            return None
        # After it was seen empty or absent, only its times can show that the bytes are old.
        is_old = live.mtime_ns == cursor.mtime_ns or self.is_stamped(file)
        return None if was_seen_absent and not is_old else live

    def _shorter_copy(self, track: Track) -> Seen | None:
        for seen, file in self._rotated(track):
            if seen.mtime_ns <= self.siblings_after_ns and not seen.named:
                continue
            shorter = identity.is_shorter_copy(file, track.cursor)
            if file.problem:  # half an archive: the rest of it may hold the cursor
                self.unsure = True
            elif shorter and not self._is_shadow(seen, file):
                self.rewound[track] = file
                return seen
        return None

    def _consider(self, seen: Seen) -> None:
        """A file that no cursor is in: a new run of bytes, unless it only repeats another."""
        is_live = seen.path == self.family
        wanted = seen.named or (not is_live and seen.mtime_ns > self.siblings_after_ns)
        if not wanted or not seen.size or not (file := self._open(seen)):
            return
        head = file.head
        if file.is_binary:
            self.problems[seen.path] = 'it is a binary file or a tar; unpack it, or "exclude" it'
            return
        if not is_live and (file.size, file.mtime_ns) != (seen.size, seen.mtime_ns):
            raise MovedError
        if not is_live and self._is_shadow(seen, file):
            return
        lost = self._lost
        if (
            file.compressed
            and lost
            and (not head or any(identity.is_shorter_copy(file, t.cursor) for t in lost))
        ):
            head = b""  # half an archive of what a cursor was in
        if not head or (file.plain and len(head) < 8 and b"\n" not in head):
            if file.problem:
                self.problems[seen.path] = file.problem
            return
        track = self.adopt(seen, file)
        if track is None:
            track = Track(
                Cursor(id=secrets.token_hex(8), family="", pattern="", path="", tail_crc=crc32(b""))
            )
            identity.remember_head(track.cursor, head)
            self.new.add(track)
        self._pair(track, seen)

    def _is_shadow(self, seen: Seen, file: OpenFile) -> bool:
        """A copy in the making, or an archive beside its original."""
        for track in (*self._originals[_unpacked(seen)], *self._originals[""]):
            other = self.pairs[track]
            is_twin = _unpacked(other) == _unpacked(seen)
            original = self.handles.open(other)
            if identity.is_prefix(file, original):
                # Two runs of a job can write the same bytes, but a copy is not the older file.
                is_older = file.mtime_ns < original.mtime_ns
                return is_twin or not (
                    is_older and file.length() == original.length() and not file.problem
                )
            original.refresh()
            if track not in self.rewound and not identity.holds(original, track.cursor):
                raise MovedError  # it was truncated just now, and this is its copy
        return False


def _unpacked(seen: Seen) -> str:
    return read_name(os.path.basename(seen.path)).unpacked


def _look_quietly(path: str | None) -> Seen | None:
    try:
        return look(path, False) if path else None
    except OSError:  # domain: info - then the file is not there to be found
        return None
