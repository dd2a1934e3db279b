"""Finds the cursor of a file that was moved here from another log's name or folder."""

import os
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from swallowtail.model.reading import Cursor
from swallowtail.sources import identity
from swallowtail.sources.content import OpenFile
from swallowtail.sources.discovery import Seen, look, printable
from swallowtail.sources.family import Family
from swallowtail.sources.identity import DISTINCTIVE, IsStamped
from swallowtail.sources.pairing import Track
from swallowtail.sources.rotation import may_be_rotation, read_name

Placed = tuple[Family, Track]


class Adoption:
    """An index of the cursors, so that a new file is not compared with every one."""

    def __init__(self, families: Iterable[Family]) -> None:
        self._by_inode: dict[int, list[Placed]] = defaultdict(list)
        # These two hold only the cursors whose file has left its place.
        self._by_mtime: dict[tuple[str, int], list[Placed]] = defaultdict(list)
        self._by_first_line: dict[str, list[Placed]] = defaultdict(list)
        self._adopted: set[Track] = set()
        for family in families:
            for track in family.tracks:
                cursor = track.cursor
                self._by_inode[cursor.inode].append((family, track))
                if _has_left(cursor):
                    first_line = identity.first_line_of(cursor)
                    self._by_mtime[first_line, cursor.mtime_ns].append((family, track))
                    self._by_first_line[first_line].append((family, track))

    def take(
        self, family: Family, seen: Seen, file: OpenFile, is_stamped: IsStamped
    ) -> Track | None:
        """Take from its old family the track that `file` continues, if there is one."""
        for owner, track in self._candidates(seen, file, is_stamped):
            if owner is family or track in self._adopted or track not in owner.tracks:
                continue
            cursor = track.cursor
            if _is_moved(cursor, seen, file, is_stamped) and identity.holds(file, cursor):
                owner.give_up(track)
                self._adopted.add(track)
                return track
        return None

    def _candidates(self, seen: Seen, file: OpenFile, is_stamped: IsStamped) -> Iterable[Placed]:
        first_line = identity.first_line(file.head)
        alike = self._by_first_line.get(first_line, [])
        name = os.path.basename(seen.path)
        # Thousands of jobs may print the same lines, and then only a move can be the same file.
        if alike and read_name(name).live == name and not is_stamped(file):
            alike = []
        moved = self._by_mtime.get((first_line, seen.mtime_ns), [])
        return chain(self._by_inode.get(seen.key[1], []), moved, alike)


def _is_moved(cursor: Cursor, seen: Seen, file: OpenFile, is_stamped: IsStamped) -> bool:
    """Whether equal bytes in `file` are the cursor's own, and not the same failure once more."""
    if identity.is_same_inode(file, cursor):
        return True  # renamed, or linked
    if not (cursor.offset and _has_left(cursor)):
        return False
    if cursor.mtime_ns == seen.mtime_ns:
        return True  # `mv` between disks and `gzip` keep the time
    path = printable(seen.path)
    if may_be_rotation(cursor.path, path):
        return True  # into another folder, as with logrotate's `olddir`
    is_namesake = os.path.basename(cursor.path) == os.path.basename(path)
    return (is_namesake or cursor.offset >= DISTINCTIVE) and is_stamped(file)


def _has_left(cursor: Cursor) -> bool:
    if cursor.gone_at:
        return True
    try:
        old_home = look(cursor.path, False)
    except OSError:  # domain: info - it may well be there still
        return False
    # The number of a deleted file's inode may have gone to its successor.
    return old_home is None or old_home.key[1] != cursor.inode or old_home.size < cursor.offset
