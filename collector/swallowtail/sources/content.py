"""An open file as a run of UTF-8 bytes that can be read at any offset."""

import os
from collections import OrderedDict
from functools import cached_property

from swallowtail.sources import birth, codecs
from swallowtail.sources.codecs import HEAD
from swallowtail.sources.discovery import FileKey, Seen
from swallowtail.sources.unpacking import Unpacked

_MAX_OPEN = 128  # far below the usual limit of 1,024 descriptors
_MAX_DECODERS = 8


class MovedError(Exception):
    """The file changed under us. Nothing was taken from it, and the next step looks again."""


class OpenFile:
    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC)
        self._raw_head = b""
        self._decoded: Unpacked | None = None
        self._vouched = 0
        self.size = 0
        try:
            self.refresh()
        except BaseException:
            self.close()
            raise

    def refresh(self) -> None:
        stat = os.fstat(self._fd)
        self.key: FileKey = (stat.st_dev, stat.st_ino)
        if self.problem and stat.st_size != self.size:
            self._decoded = None  # more of the archive may change the verdict
        self.size, self.mtime_ns = stat.st_size, stat.st_mtime_ns
        self._raw_head = os.pread(self._fd, HEAD, 0)
        self.compressed = codecs.is_compressed(self._raw_head)
        self.plain = codecs.choose(self._raw_head) is None
        if self.plain or (self._decoded and not self._decoded.is_current(self._raw_head)):
            self._decoded = None

    @cached_property
    def born_ns(self) -> int:
        return birth.born_ns(self._fd)

    @property
    def is_binary(self) -> bool:
        end = self.read(max(self.size - 32, 0), 32) if self.plain else b""
        return codecs.is_binary(self.head, end)

    @property
    def head(self) -> bytes:
        return self._raw_head if self.plain else self._decoder().head()

    @property
    def problem(self) -> str | None:
        """Why reading stopped short of the end of an archive, if it has."""
        return self._decoded.problem if self._decoded else None

    def read(self, offset: int, length: int) -> bytes:
        if self.plain:
            return os.pread(self._fd, min(length, max(self.size - offset, 0) + HEAD), offset)
        return self._decoder().read(offset, length)

    def length(self) -> int:
        return self.size if self.plain else self._decoder().length()

    def unread(self, offset: int) -> int:
        """For a file that is not plain, an estimate."""
        return (
            max(self.size - offset, 0) if self.plain else self._decoder().unread(offset, self.size)
        )

    def says_it_holds(self, length: int) -> bool:
        """A gzip file ends with its length, which saves unpacking one that was read already."""
        if not self._raw_head.startswith(b"\x1f\x8b") or length < HEAD:
            return False
        return os.pread(self._fd, 4, self.size - 4) == (length % 2**32).to_bytes(4, "little")

    def vouch_for(self, length: int) -> None:
        """So many bytes are known to be a log, however well they are packed."""
        self._vouched = max(self._vouched, length)
        if self._decoded and self._decoded.is_refused_before(length):
            self._decoded = None
        elif self._decoded:
            self._decoded.vouched = self._vouched

    def finish_writes(self) -> None:
        """Wait for a write that is under way, which sets the file's time before its size."""
        os.lseek(self._fd, 0, os.SEEK_HOLE)  # it takes the lock that the writer holds
        self.refresh()

    def rest(self) -> None:
        """Free the decoder's memory."""
        self._decoded = None

    def close(self) -> None:
        os.close(self._fd)

    def _decoder(self) -> Unpacked:
        if self._decoded is None:
            self._decoded = Unpacked(self._fd, self._raw_head, self._vouched)
        return self._decoded


class Handles:
    """The files kept open. Holding one lets a file that is renamed or deleted be drained."""

    def __init__(self) -> None:
        self._open: OrderedDict[FileKey, OpenFile] = OrderedDict()

    def open(self, seen: Seen) -> OpenFile:
        if file := self.held(seen.key):
            return file
        try:
            file = OpenFile(seen.path)
        except FileNotFoundError:
            raise MovedError from None
        if file.key != seen.key:
            file.close()
            raise MovedError
        self._open[seen.key] = file
        if len(self._open) > _MAX_OPEN:
            self._open.popitem(last=False)[1].close()
        if not file.plain:
            for other in [each for each in self._open.values() if not each.plain][:-_MAX_DECODERS]:
                other.rest()
        return file

    def held(self, key: FileKey | None) -> OpenFile | None:
        if key is None or key not in self._open:
            return None
        self._open.move_to_end(key)
        self._open[key].refresh()
        return self._open[key]

    def release(self, key: FileKey) -> None:
        if file := self._open.pop(key, None):
            file.close()

    def close(self) -> None:
        for key in list(self._open):
            self.release(key)
