"""Keeps log files open, each as a run of bytes that can be read at any offset."""

import errno
import os
import resource
from collections import OrderedDict
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from swallowtail.common.encodings import UTF_8
from swallowtail.parsing.decoding import is_spaced_with_nuls
from swallowtail.sources.files import birth_time, codecs
from swallowtail.sources.files.codecs import HEAD
from swallowtail.sources.files.file_stat import FileKey, FileStat
from swallowtail.sources.files.unpacking import ANY_ARCHIVE_MAY_HOLD, UnpackedContent

MAX_OPEN = 128  # far below the usual limit of 1,024 descriptors
_MAX_DECODERS = 8
_SPARE_DESCRIPTORS = 512  # for the files that are not pinned, the store and the sockets
_MOST_DESCRIPTORS = 16_384
_NEEDS_ENCODING = (
    "it has NUL bytes between its characters, like UTF-16 without a byte-order mark; set "
    'encoding = "utf-16le" or "utf-16be" for its source, whichever its writer uses'
)


class FileMovedError(Exception):
    """The file changed under us. Nothing was taken from it, and the next step looks again."""


class OpenFile:
    """Read a file's content, which for a file that is not `plain` is what its codec gives."""

    def __init__(
        self, path: str, encoding: str = UTF_8, *, any_archive_may_hold: int = ANY_ARCHIVE_MAY_HOLD
    ) -> None:
        self._fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC)
        self.encoding = encoding
        self._any_archive_may_hold = any_archive_may_hold
        self._raw_head = b""
        self._decoded: UnpackedContent | None = None
        self._vouched = 0
        self.size = 0
        self.compressed = False
        self.plain = True
        try:
            self.refresh()
        except BaseException:
            self.close()
            raise

    def refresh(self) -> None:
        """Look at the file again, since it may have grown or been written over."""
        stat = os.fstat(self._fd)
        self.key: FileKey = (stat.st_dev, stat.st_ino)
        if self.problem and stat.st_size != self.size:
            self._decoded = None  # more of the archive may mend the problem
        self.size = stat.st_size
        self.mtime_ns = stat.st_mtime_ns
        raw_head = os.pread(self._fd, HEAD, 0)
        if raw_head != self._raw_head:
            self._raw_head = raw_head
            self.compressed = codecs.is_compressed(raw_head)
            self.plain = codecs.choose(raw_head, self.encoding) is None
        if self.plain or (self._decoded and not self._decoded.is_current(raw_head)):
            self._decoded = None

    def check_encoding(self) -> None:
        """Raise an `OSError` that names the remedy if the file needs its source's `encoding`.

        Such a file waits unread, like one without permission. Its cursor counts decoded bytes, so
        reading it in any other way would repeat its events once the setting was made.
        """
        if (self.plain or self.compressed) and is_spaced_with_nuls(self.head):
            raise OSError(errno.EILSEQ, _NEEDS_ENCODING)

    @cached_property
    def born_ns(self) -> int:
        return birth_time.born_ns(self._fd)

    @property
    def is_binary(self) -> bool:
        end = self.read(max(self.size - 32, 0), 32) if self.plain else b""
        return codecs.is_binary(self.head, end)

    @property
    def head(self) -> bytes:
        """The first `HEAD` bytes of the content."""
        if self.plain:
            return self._raw_head
        return self._decoder().head()

    @property
    def problem(self) -> str | None:
        """Why reading stopped short of the end of an archive, if it has."""
        if self._decoded is None:
            return None
        return self._decoded.problem

    def read(self, offset: int, length: int) -> bytes:
        if self.plain:
            return os.pread(self._fd, min(length, max(self.size - offset, 0) + HEAD), offset)
        return self._decoder().read(offset, length)

    def length(self) -> int:
        if self.plain:
            return self.size
        return self._decoder().length()

    def unread(self, offset: int) -> int:
        """Return how many bytes follow `offset`. For a file that is not plain it is an estimate."""
        if self.plain:
            return max(self.size - offset, 0)
        return self._decoder().unread(offset, self.size)

    def says_it_holds(self, length: int) -> bool:
        """Return whether this is a gzip file whose trailer gives that length.

        Asking saves unpacking an archive of a log that has been read already.
        """
        if not codecs.is_gzip(self._raw_head) or length < HEAD:
            return False
        return os.pread(self._fd, 4, self.size - 4) == (length % 2**32).to_bytes(4, "little")

    def vouch_for(self, length: int) -> None:
        """Note that so many bytes are known to be a log, however well they are packed."""
        self._vouched = max(self._vouched, length)
        if self._decoded and self._decoded.is_refused_before(length):
            self._decoded = None
        elif self._decoded:
            self._decoded.vouched = self._vouched

    def finish_writes(self) -> None:
        """Wait for a write that is under way, which sets the file's time before its size."""
        os.lseek(self._fd, 0, os.SEEK_HOLE)  # it takes the lock that the writer holds
        self.refresh()

    def last_name(self) -> str | None:
        """Return the name that the file has, or had when it was deleted. Only Linux tells it."""
        try:
            path = Path(f"/proc/self/fd/{self._fd}").readlink()
        except OSError:  # domain: info - then it is not known
            return None
        return path.name.removesuffix(" (deleted)")

    def rest(self) -> None:
        """Free the decoder's memory."""
        self._decoded = None

    def close(self) -> None:
        os.close(self._fd)

    def _decoder(self) -> UnpackedContent:
        if self._decoded is None:
            self._decoded = UnpackedContent(
                self._fd,
                self._raw_head,
                encoding=self.encoding,
                vouched=self._vouched,
                any_archive_may_hold=self._any_archive_may_hold,
            )
        return self._decoded


class OpenFiles:
    """Keep the most recently used files open, so that one renamed or deleted can be drained."""

    def __init__(
        self, *, max_open: int = MAX_OPEN, any_archive_may_hold: int = ANY_ARCHIVE_MAY_HOLD
    ) -> None:
        self._max_open = max_open
        self._any_archive_may_hold = any_archive_may_hold
        self._open: OrderedDict[FileKey, OpenFile] = OrderedDict()
        self._pinned: set[FileKey] = set()  # these stay open until they are released

    def open(self, stat: FileStat, encoding: str) -> OpenFile:
        """Return the file that `stat` describes, read with its source's `encoding`."""
        file = self.held(stat.key)
        if file is None or file.encoding != encoding:
            file = self._open_anew(stat, encoding)
        file.check_encoding()
        return file

    def held(self, key: FileKey | None) -> OpenFile | None:
        """Return a file, refreshed, if it is still open."""
        if key is None or key not in self._open:
            return None
        self._open.move_to_end(key)
        self._open[key].refresh()
        return self._open[key]

    def pin(self, stat: FileStat, encoding: str) -> bool:
        """Keep a file open however many others are opened. Return False if there is no room."""
        if stat.key in self._pinned:
            return True
        if not _make_room_for(len(self._pinned) + 1):
            return False
        with suppress(OSError, FileMovedError):  # domain: info - the next look finds out why
            self.open(stat, encoding)
            self._pinned.add(stat.key)
        return True

    def release(self, key: FileKey) -> None:
        self._pinned.discard(key)
        if key in self._open:
            self._open.pop(key).close()

    def close(self) -> None:
        for key in list(self._open):
            self.release(key)

    def _open_anew(self, stat: FileStat, encoding: str) -> OpenFile:
        try:
            file = OpenFile(stat.path, encoding, any_archive_may_hold=self._any_archive_may_hold)
        except FileNotFoundError:
            raise FileMovedError from None
        if file.key != stat.key:
            file.close()
            raise FileMovedError
        self.release(stat.key)
        self._open[stat.key] = file
        if len(self._open) - len(self._pinned) > self._max_open:
            least_recent = next(key for key in self._open if key not in self._pinned)
            self.release(least_recent)
        if not file.plain:
            decoding = [each for each in self._open.values() if not each.plain]
            for other in decoding[:-_MAX_DECODERS]:
                other.rest()
        return file


def _make_room_for(pinned: int) -> bool:
    """Raise the process's own limit on open files if need be, and return whether it suffices."""
    needed = pinned + _SPARE_DESCRIPTORS
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or needed <= soft:
        return True
    if needed > _MOST_DESCRIPTORS:
        return False
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (needed, hard))
    except (ValueError, OSError):  # domain: info - a file that then goes unheld is a gap
        return False
    return True
