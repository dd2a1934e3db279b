"""Works out which of a family's files each cursor is in, whatever rotation has done to them."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zlib import crc32

from swallowtail.model.reading import Cursor
from swallowtail.sources import codecs, identity
from swallowtail.sources.content import Handles, MovedError, OpenFile
from swallowtail.sources.discovery import FileKey, Seen, look
from swallowtail.sources.rotation import is_packed, read_name
from swallowtail.sources.tail import Tail

# Fewer bytes than this can be equal by chance, as the first lines of two runs of one job are.
DISTINCTIVE = 1024
_JUST_GONE = timedelta(minutes=1)
_MTIME_TICK_NS = 50_000_000  # within one tick, a file can change and keep its mtime


class Track(Tail):
    """A cursor, and what this process knows of the file that it is in."""

    def __init__(self, cursor: Cursor) -> None:
        super().__init__(cursor)
        self.seen: Seen | None = None
        self.key: FileKey | None = None  # of the last file that it was in
        self.missed = False  # it was in no file at the last look
        self.promised = 0  # how many bytes it was seen to have before it changed files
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
    pairs: dict[Track, Seen] = field(default_factory=dict)
    rewound: dict[Track, OpenFile] = field(default_factory=dict)
    new: list[Track] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    unsure: bool = False  # a file could not be read, and may hold a cursor that seems lost

    def run(self) -> None:
        self._free = {seen.key: seen for seen in self.files}
        by_inode = {seen.key[1]: seen for seen in self.files}
        # Where two cursors fit one file, the one that has read further is the better fit.
        order = sorted(self.tracks, key=lambda t: (t.cursor.gone_at is not None, -t.cursor.offset))
        for track in order:
            seen = by_inode.get(track.cursor.inode)
            if seen and is_packed(seen.path) and not is_packed(track.cursor.path):
                continue  # the inode was reused, perhaps for half an archive of the same bytes
            if seen and seen.key in self._free and self._still_holds(seen, track):
                self._pair(track, seen)
        for find in (self._copy, self._stray, self._rewritten, self._held, self._shorter_copy):
            for track in order:
                if track not in self.pairs and (seen := find(track)):
                    self._pair(track, seen)
        # The live file first: whatever is a copy of it is then known for one.
        for seen in sorted(
            self._free.values(), key=lambda s: (s.path != self.family, is_packed(s.path))
        ):
            self._consider(seen)

    def _pair(self, track: Track, seen: Seen) -> None:
        self.pairs[track] = seen
        self._free.pop(seen.key, None)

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
        if file is None or not identity.holds(file, cursor):
            return False
        return unchanged or seen.path == self.family or not self._fits_by_chance(seen, file, cursor)

    def _rotated(self, track: Track) -> Iterator[tuple[Seen, OpenFile]]:
        cursor = track.cursor
        if (
            cursor.gone_at
            and cursor.offset < DISTINCTIVE
            and self.now - cursor.gone_at > _JUST_GONE
        ):
            return
        for seen in sorted(self._free.values(), key=lambda seen: is_packed(seen.path)):
            if seen.path != self.family and seen.size and (file := self._open(seen)):
                yield seen, file

    def _copy(self, track: Track) -> Seen | None:
        cursor = track.cursor
        for seen, file in self._rotated(track):
            if identity.holds(file, cursor) and not self._fits_by_chance(seen, file, cursor):
                return seen
        return None

    def _fits_by_chance(self, seen: Seen, file: OpenFile, cursor: Cursor) -> bool:
        """Many files begin with the same half line, and this one only repeats another."""
        if cursor.offset >= DISTINCTIVE or cursor.head_lines:
            return False
        live = next((each for each in self._free.values() if each.path == self.family), None)
        original = self._open(live) if live and live.size else None
        return bool(original and identity.is_prefix(file, original)) or self._is_shadow(seen, file)

    def _stray(self, track: Track) -> Seen | None:
        """Renamed to something that rotation would not call it."""
        folder = os.path.dirname(self.family)
        seen = _with_inode(folder, track.cursor.inode) if self._has_left(track) else None
        file = self._open(seen) if seen else None
        return seen if file and identity.holds(file, track.cursor) else None

    def _held(self, track: Track) -> Seen | None:
        """Deleted, or moved far away, while we held it open."""
        file = self.handles.held(track.key) if self._has_left(track) else None
        if file is None or not identity.holds(file, track.cursor):
            return None
        return Seen("", file.key, file.size, file.mtime_ns, False)

    def _has_left(self, track: Track) -> bool:
        cursor = track.cursor
        return not cursor.gone_at and all(seen.key[1] != cursor.inode for seen in self.files)

    def _rewritten(self, track: Track) -> Seen | None:
        """Replaced by a file that has the same bytes and more, as an editor or rsync leaves it."""
        live = next((seen for seen in self._free.values() if seen.path == self.family), None)
        if not live or (
            (track.missed or track.cursor.gone_at) and track.cursor.offset < DISTINCTIVE
        ):
            return None
        file, old = self._open(live), self.handles.held(track.key)
        if file and old and not identity.is_prefix(old, file):
            return None  # the two only begin alike
        return live if file and identity.holds(file, track.cursor) else None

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
        if codecs.is_binary(head):
            self.problems[seen.path] = 'it is a binary file or a tar; unpack it, or "exclude" it'
            return
        if not is_live and (file.size, file.mtime_ns) != (seen.size, seen.mtime_ns):
            raise MovedError
        if not is_live and self._is_shadow(seen, file):
            return
        lost = [t for t in self.tracks if t not in self.pairs and not t.cursor.gone_at]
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
            self.new.append(track)
        self._pair(track, seen)

    def _is_shadow(self, seen: Seen, file: OpenFile) -> bool:
        """A copy in the making, or an archive beside its original."""
        unpacked = read_name(os.path.basename(seen.path)).unpacked
        for track, other in self.pairs.items():
            is_twin = read_name(os.path.basename(other.path)).unpacked == unpacked
            if not (is_twin or other.path in (self.family, "")):
                continue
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


def _with_inode(folder: str, inode: int) -> Seen | None:
    try:
        with os.scandir(folder) as entries:
            path = next((entry.path for entry in entries if entry.inode() == inode), None)
        return look(path, False) if path else None
    except OSError:  # domain: info - then the file is not there to be found
        return None
