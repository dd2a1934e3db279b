"""Whether a file holds the bytes that a cursor has read. Names and inodes are only hints."""

import re
from collections.abc import Callable
from zlib import crc32

from swallowtail.model.reading import Cursor
from swallowtail.parsing.chunks import Parser
from swallowtail.sources.content import MovedError, OpenFile
from swallowtail.sources.discovery import Seen, printable
from swallowtail.sources.rotation import is_packed

TAIL = 256
# Fewer bytes than this can be equal by chance, as the first lines of two runs of one job are.
DISTINCTIVE = 1024
_REMEMBERED_LINES = 64
_RECURRING_STAMP = re.compile(r"\d\d?:\d\d(?::\d\d)?|\d{4}-\d\d-\d\d")  # a time, or a day

IsStamped = Callable[[OpenFile], bool]


def remember_head(cursor: Cursor, head: bytes) -> None:
    if len(head) > cursor.head_length:
        cursor.head_length, cursor.head_crc = len(head), crc32(head)
        checksum, sums = 0, []
        for line in head.split(b"\n")[:-1][:_REMEMBERED_LINES]:
            checksum = crc32(line + b"\n", checksum)
            sums.append(f"{checksum:08x}")
        cursor.head_lines = "".join(sums)


def first_line(head: bytes) -> str:
    """Return the checksum of a file's first line, or "" if that is not whole."""
    end = head.find(b"\n") + 1
    return f"{crc32(head[:end]):08x}" if end else ""


def first_line_of(cursor: Cursor) -> str:
    return cursor.head_lines[:8]


def known_length(cursor: Cursor) -> int:
    """Return how long the cursor's log is known to be, from reading it or seeing it unpacked."""
    return max(cursor.offset, cursor.promised, 0 if is_packed(cursor.path) else cursor.size)


def is_same_inode(file: OpenFile, cursor: Cursor) -> bool:
    """Whether it is the very file that the cursor was last in, as far as can be told."""
    is_reborn = cursor.born_ns and file.born_ns and cursor.born_ns != file.born_ns
    return file.key[1] == cursor.inode and not is_reborn


def is_stamped(parser: Parser, file: OpenFile) -> bool:
    """Whether its lines carry their own times, so that equal bytes mean the same events."""
    records = parser.parse(file.head).records
    stamps = (stamp for each in records for stamp in (each.stamp, each.outer_stamp) if stamp)
    return any(not _RECURRING_STAMP.fullmatch(str(stamp)) for stamp in stamps)


def was_written_again(seen: Seen, file: OpenFile, cursor: Cursor) -> bool:
    """Whether the cursor's file has been written since, and is no longer for it."""
    is_in_place = printable(seen.path) == cursor.path and seen.size == cursor.size
    if not is_in_place or not 0 < cursor.mtime_ns < seen.mtime_ns or file.compressed:
        return False
    if seen.is_touched and is_same_inode(file, cursor):
        return False
    file.finish_writes()
    if (file.size, file.mtime_ns) != (seen.size, seen.mtime_ns):
        raise MovedError  # it was an append, caught between its two halves
    return True


def begins_alike(cursor: Cursor, head: bytes) -> bool:
    return len(head) >= cursor.head_length and crc32(head[: cursor.head_length]) == cursor.head_crc


def holds(file: OpenFile, cursor: Cursor) -> bool:
    """The same first bytes, and the same bytes just before the position."""
    if not begins_alike(cursor, file.head):
        return False
    file.vouch_for(known_length(cursor))
    if not cursor.unread and file.says_it_holds(cursor.offset):
        return True
    length = min(TAIL, cursor.offset)
    tail = file.read(cursor.offset - length, length)
    return len(tail) == length and crc32(tail) == cursor.tail_crc


def is_shorter_copy(file: OpenFile, cursor: Cursor) -> bool:
    """Copy-and-truncate: the copy was made before we read the original's last lines."""
    head = file.head
    if begins_alike(cursor, head):
        return file.length() < cursor.offset
    lines = head.split(b"\n")[:-1][:_REMEMBERED_LINES]
    if not lines or len(head) >= cursor.head_length:
        return False
    checksum = f"{crc32(head[: sum(map(len, lines)) + len(lines)]):08x}"
    return cursor.head_lines[8 * len(lines) - 8 : 8 * len(lines)] == checksum


def is_prefix(copy: OpenFile, original: OpenFile) -> bool:
    if not original.head.startswith(copy.head):
        return False
    length = copy.length()
    start = max(length - TAIL, 0)
    return copy.read(start, length - start) == original.read(start, length - start)
