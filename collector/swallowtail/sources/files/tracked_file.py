"""One cursor and the file that it is in: reading on from it, and accounting for what is lost."""

from datetime import UTC, datetime, timedelta
from zlib import crc32

from swallowtail.classify.chunks import ReadContext
from swallowtail.model.container_paths import is_container_log
from swallowtail.model.reading import Cursor, Gap, Ledger
from swallowtail.sources.files.file_stat import FileKey, FileStat, printable
from swallowtail.sources.files.open_files import FileMovedError, OpenFile, OpenFiles
from swallowtail.sources.files.rotation import identity
from swallowtail.sources.files.rotation.names import is_packed
from swallowtail.sources.protocol import ReadStep
from swallowtail.sources.tail import IDLE, Tail

JUST_GONE = timedelta(minutes=1)
REMEMBER_GONE = timedelta(days=7)
_KEEP_OPEN = timedelta(seconds=30)  # after a rotation, its writer may not have reopened the log


class TrackedFile(Tail):
    """A cursor, and what this process knows of the file that it is in."""

    def __init__(self, cursor: Cursor) -> None:
        super().__init__(cursor)
        self.stat: FileStat | None = None  # None while it is in no file
        self.key: FileKey | None = None  # of the last file that it was in
        self.was_missed = False  # it was in no file at the last look
        self.was_replaced_unseen = False  # by another file, before this process looked
        self.at_end = False
        self.changed_at: datetime | None = None
        self.problem: str | None = None  # why reading stopped short of the end of an archive

    def has_changed_lately(self, now: datetime) -> bool:
        """Return whether a writer may still hold the file, whatever its name is by now."""
        return self.changed_at is not None and abs(now - self.changed_at) < _KEEP_OPEN

    def is_drained(self, now: datetime) -> bool:
        """Return whether all of the file has been read, and it has stopped growing."""
        # A container's files are deleted only after it has stopped writing to them.
        patience = IDLE if is_container_log(self.cursor.family) else _KEEP_OPEN
        is_quiet = now - (self.changed_at or now) >= patience
        return self.at_end and not self.cursor.unread and is_quiet

    def is_long_gone(self, now: datetime) -> bool:
        """Return whether its file has been missing for so long that the cursor can be forgotten."""
        cursor = self.cursor
        if cursor.gone_at is None:
            return False
        if is_container_log(cursor.family) and cursor.path != cursor.family:
            return now - cursor.gone_at > JUST_GONE  # it was rotated out, and cannot come back
        if not cursor.inode and cursor.offset < identity.DISTINCTIVE:
            # A few bytes that were overwritten are recognised only in a copy made just before.
            return now - cursor.gone_at > JUST_GONE
        return now - cursor.gone_at > REMEMBER_GONE

    def move_to(
        self, stat: FileStat, step: ReadStep, open_files: OpenFiles, *, is_new: bool
    ) -> None:
        """Record that the cursor is in this file, which may be the one that it was in before."""
        cursor = self.cursor
        is_other_file = cursor.inode != stat.inode
        if is_other_file:
            if cursor.unread and not is_packed(cursor.path):
                cursor.promised = cursor.offset + cursor.unread
            cursor.born_ns = 0  # until the file is read
        if is_other_file or stat.size != cursor.size or stat.mtime_ns != cursor.mtime_ns:
            self.at_end = False
            self.changed_at = step.now
            self._count_unread(stat, step, open_files, is_new=is_new)
        elif self.stat is None:
            self.at_end = not cursor.unread

        if cursor.gone_at:
            step.batch.closed_gaps.append(cursor.id)
            cursor.gone_at = None
        cursor.path = printable(stat.path) or cursor.path
        cursor.inode = stat.inode
        cursor.size = stat.size
        cursor.mtime_ns = stat.mtime_ns
        self.stat = stat
        self.key = stat.key
        self.was_missed = self.was_replaced_unseen = False

    def _count_unread(
        self, stat: FileStat, step: ReadStep, open_files: OpenFiles, *, is_new: bool
    ) -> None:
        cursor = self.cursor
        is_archive = is_packed(stat.path)
        if not is_archive:  # an archive's length is known only once it has been read
            self._check_promise(stat.size, step)
        if is_new or not is_archive:
            cursor.unread = max(stat.size - cursor.offset, int(is_new))
        elif not cursor.unread:
            archive = open_files.held(stat.key)
            if archive is None or not archive.says_it_holds(cursor.offset):
                cursor.unread = 1  # or a restart before its turn would take it for read

    def rewind_to(self, copy: OpenFile, step: ReadStep) -> None:
        """Move back to a copy that holds less than the original was seen to."""
        cursor = self.cursor
        length = copy.length()
        self._check_promise(length, step)
        if length < cursor.offset:
            self.close_record()
            cursor.offset = cursor.resume = length
            cursor.tail_crc = crc32(identity.bytes_before(copy, length))
        cursor.unread = length - cursor.offset
        cursor.head_length = 0
        identity.remember_head(cursor, copy.head)
        step.batch.cursors[cursor.id] = cursor

    def miss(self, step: ReadStep, *, is_overwritten: bool) -> None:
        """Record that the cursor is in no file. The second time, what was unread is a gap."""
        cursor = self.cursor
        if is_overwritten:
            cursor.inode = 0  # so that the same bytes there again are taken for new ones
        step.batch.cursors[cursor.id] = cursor
        if not self.was_missed:  # a rename may have slipped between two of our looks
            self.was_missed = True
            return
        cursor.gone_at = step.now
        if cursor.unread:
            self.note_gap(step, cursor.id, cursor.unread, "the file was removed or overwritten")
        elif self.was_replaced_unseen:
            reason = "the file was replaced while Swallowtail was not reading it"
            self.note_gap(step, cursor.id, None, reason)

    def note_gap(self, step: ReadStep, id: str, size: int | None, reason: str) -> None:
        gap = Gap(id=id, family=self.cursor.family, time=step.now, bytes=size, reason=reason)
        step.batch.gaps.append(gap)

    def _check_promise(self, length: int, step: ReadStep) -> None:
        """Note a gap if the file is shorter than the one that the cursor left was seen to be."""
        cursor = self.cursor
        lost = cursor.promised - max(length, cursor.offset)
        if lost > 0:
            reason = "the file was truncated after its copy was made"
            self.note_gap(step, f"{cursor.id}-end", lost, reason)
        cursor.promised = 0

    def read(
        self, file: OpenFile, step: ReadStep, context: ReadContext, ledger: Ledger, *, once: bool
    ) -> int:
        """Read the next chunk, and return how many bytes were taken.

        A file that is read `once` is not waited for, so its last line needs no newline.
        """
        cursor = self.cursor
        progress_before = _progress(cursor)
        file.vouch_for(identity.known_length(cursor))
        head = file.head
        if not identity.begins_alike(cursor, head):
            raise FileMovedError
        identity.remember_head(cursor, head)
        cursor.born_ns = file.born_ns

        written = context.written
        if not cursor.unread and file.says_it_holds(cursor.offset):
            consumed = 0
            self.at_end = True
        else:
            is_idle = step.now - min(written, self.changed_at or step.now) >= IDLE
            # An archive's last line is whole only if the archive is, which reading it shows.
            is_whole = not file.compressed or (self.at_end and not file.problem)
            flush = (once or is_idle) and is_whole
            consumed, self.at_end = self.advance(file, step, context, ledger, flush=flush)
            cursor.unread = file.unread(cursor.offset)

        self.problem = None
        if self.at_end:
            self._finish(file, step)
        if consumed:
            ledger.last_write = max(written, ledger.last_write or written)
            step.batch.ledgers[ledger.id] = ledger
        if _progress(cursor) != progress_before:
            step.batch.cursors[cursor.id] = cursor
        return consumed

    def _finish(self, file: OpenFile, step: ReadStep) -> None:
        """Take note that the file has no more to give for now."""
        cursor = self.cursor
        self.problem = file.problem
        if self.problem:
            cursor.unread = max(cursor.unread, 1)
            return
        end = cursor.offset + cursor.unread
        cursor.first_read = min(cursor.first_read, end)
        self.backlog = min(self.backlog, end)
        self._check_promise(end, step)
        if file.compressed and not cursor.unread:
            file.rest()


def written_at(mtime_ns: int, now: datetime) -> datetime:
    """Return when a file was last written, taking a time in the future for the present."""
    seconds = max(mtime_ns / 1e9, 0)
    if seconds >= now.timestamp():
        return now
    return datetime.fromtimestamp(seconds, UTC)


def _progress(cursor: Cursor) -> tuple[int, ...]:
    return cursor.offset, cursor.unread, cursor.first_read, cursor.promised, cursor.born_ns
