"""Holds a container's files open, so that their last lines can be read after its removal.

An ordinary log stays on disk when its writer ends. A container's is deleted within seconds, and
its last lines are the likeliest to matter.
"""

import os
import secrets
from collections.abc import Mapping

from swallowtail.common.logs import log
from swallowtail.model.reading import Cursor
from swallowtail.sources.files.file_stat import FileKey, FileStat, printable
from swallowtail.sources.files.listing import LogListing
from swallowtail.sources.files.open_files import OpenFiles
from swallowtail.sources.files.rotation import identity
from swallowtail.sources.files.tracked_file import TrackedFile
from swallowtail.sources.protocol import ReadStep

_ROTATED_UNSEEN = "the log was rotated and its files were removed before they could be opened"
_NOT_HELD = "the file was removed, and the limit on open files had left no room to hold it"


class HeldLog:
    """What is held open of one container's log."""

    def __init__(self, listing: LogListing, open_files: OpenFiles) -> None:
        self._listing = listing
        self._open_files = open_files
        self.empty: FileKey | None = None  # the live file, while it is too empty for a cursor
        self._unheld: set[FileKey] = set()  # there was no room for these

    def hold(
        self, pairs: Mapping[TrackedFile, FileStat], in_use: set[FileKey], encoding: str
    ) -> set[FileKey]:
        """Hold the files that are in use and the live one, and return the keys of them all."""
        paired = {stat.key for stat in pairs.values()}
        self.empty = None
        keys = set(in_use)
        for stat in self._listing.files:
            is_empty = stat.path == self._listing.live_path and stat.key not in paired
            if is_empty:
                self.empty = stat.key
                keys.add(stat.key)
            if stat.key in keys and not self._open_files.pin(stat, encoding):
                self._unheld.add(stat.key)
            else:
                self._unheld.discard(stat.key)
        return keys

    def late_starter(self) -> TrackedFile | None:
        """Return a cursor for the empty file, if it was written and removed since the last look."""
        file = self._open_files.held(self.empty)
        if file is None or not file.size or self._listing.files or self._listing.errors:
            return None
        self.empty = None
        path = printable(self._listing.live_path)
        cursor = Cursor(id=secrets.token_hex(8), family=path, pattern="", path=path)
        cursor.inode = file.key[1]
        identity.remember_head(cursor, file.head)
        track = TrackedFile(cursor)
        track.key = file.key
        return track

    def note_deleted(self, track: TrackedFile, step: ReadStep) -> None:
        """Report the files that followed this one, if it was deleted under a rotated name."""
        live_path = self._listing.live_path
        file = self._open_files.held(track.key)
        if file is None:
            return
        self._unheld.discard(file.key)  # it happened to be open all the same
        if track.cursor.path != printable(live_path):
            return
        name = file.last_name()
        if name and name != os.path.basename(live_path):
            track.note_gap(step, f"{track.cursor.id}-later", None, _ROTATED_UNSEEN)

    def note_gone(self, track: TrackedFile, step: ReadStep) -> None:
        """Say so if a file that has gone may have had more lines than it was seen to."""
        cursor = track.cursor
        if cursor.unread or cursor.path != cursor.family:
            return  # the first is a gap already, and the second had no writer
        if track.key in self._unheld:
            track.note_gap(step, cursor.id, None, _NOT_HELD)
        elif track.key is None:
            # It is no gap, or every upgrade of a shipper would alert for the shipper's own old pod.
            log.warning("container_removed_while_not_reading", file=cursor.path)
