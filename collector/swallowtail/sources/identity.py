"""Whether a file holds the bytes that a cursor has read. Names and inodes are only hints."""

from zlib import crc32

from swallowtail.model.reading import Cursor
from swallowtail.sources.content import OpenFile

TAIL = 256
_REMEMBERED_LINES = 64


def remember_head(cursor: Cursor, head: bytes) -> None:
    if len(head) > cursor.head_length:
        cursor.head_length, cursor.head_crc = len(head), crc32(head)
        checksum, sums = 0, []
        for line in head.split(b"\n")[:-1][:_REMEMBERED_LINES]:
            checksum = crc32(line + b"\n", checksum)
            sums.append(f"{checksum:08x}")
        cursor.head_lines = "".join(sums)


def begins_alike(cursor: Cursor, head: bytes) -> bool:
    return len(head) >= cursor.head_length and crc32(head[: cursor.head_length]) == cursor.head_crc


def holds(file: OpenFile, cursor: Cursor) -> bool:
    """The same first bytes, and the same bytes just before the position."""
    if not begins_alike(cursor, file.head):
        return False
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
