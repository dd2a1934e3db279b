"""An open file as a run of UTF-8 bytes that can be read at any offset."""

import os
from collections import OrderedDict
from collections.abc import Iterator

from swallowtail.sources import codecs
from swallowtail.sources.codecs import HEAD, UnreadableError
from swallowtail.sources.discovery import FileKey, Seen

_RAW_PIECE = 1 << 16
_ANY_ARCHIVE_MAY_HOLD = 64 << 20
_MAX_RATIO = 500
_MAX_OPEN = 128  # far below the usual limit of 1,024 descriptors
_MAX_DECODERS = 8


class MovedError(Exception):
    """The file changed under us. Nothing was taken from it, and the next step looks again."""


class OpenFile:
    def __init__(self, path: str) -> None:
        self._fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_CLOEXEC)
        self._raw_head = b""
        self._decoded: _Decoded | None = None
        self.size = 0
        try:
            self.refresh()
        except BaseException:
            self.close()
            raise

    def refresh(self) -> None:
        stat = os.fstat(self._fd)
        self.key: FileKey = (stat.st_dev, stat.st_ino)
        self.size, self.mtime_ns = stat.st_size, stat.st_mtime_ns
        self._raw_head = os.pread(self._fd, HEAD, 0)
        self.compressed = codecs.is_compressed(self._raw_head)
        self.plain = codecs.choose(self._raw_head) is None
        if self.plain or (self._decoded and not self._decoded.is_current(self._raw_head)):
            self._decoded = None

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

    def rest(self) -> None:
        """Free the decoder's memory."""
        self._decoded = None

    def close(self) -> None:
        os.close(self._fd)

    def _decoder(self) -> "_Decoded":
        if self._decoded is None:
            self._decoded = _Decoded(self._fd, self._raw_head)
        return self._decoded


class _Decoded:
    """Decodes forwards, and starts again when asked for something earlier."""

    def __init__(self, fd: int, raw_head: bytes) -> None:
        self._fd = fd
        self._raw_head = raw_head
        self._head = b""
        self._restart()

    def _restart(self) -> None:
        codec = codecs.choose(self._raw_head)
        assert codec is not None
        self._codec = codec
        self._pieces: Iterator[bytes] = iter(())
        self._raw_offset, self._raw_tail = 0, b""
        self._start, self._buffer = 0, bytearray()
        self._failed = False
        self.problem: str | None = None

    def is_current(self, raw_head: bytes) -> bool:
        tail = os.pread(self._fd, len(self._raw_tail), self._raw_offset - len(self._raw_tail))
        return raw_head.startswith(self._raw_head) and tail == self._raw_tail

    def head(self) -> bytes:
        if len(self._head) < HEAD:
            self._head = self.read(0, HEAD)
        return self._head

    def read(self, offset: int, length: int) -> bytes:
        if offset < self._start:
            self._restart()
        while self._start + len(self._buffer) < offset + length and self._pump():
            self._drop(offset)
        return bytes(self._buffer[offset - self._start : offset - self._start + length])

    def length(self) -> int:
        while self._pump():
            self._drop(self._start + len(self._buffer))
        return self._start + len(self._buffer)

    def unread(self, offset: int, raw_size: int) -> int:
        decoded = self._start + len(self._buffer)
        ratio = decoded / self._raw_offset if self._raw_offset else 1
        return max(decoded - offset, 0) + int(max(raw_size - self._raw_offset, 0) * max(ratio, 1))

    def _drop(self, before: int) -> None:
        count = min(max(before - HEAD - self._start, 0), len(self._buffer))
        del self._buffer[:count]
        self._start += count

    def _pump(self) -> bool:
        if self._failed:
            return False
        try:
            while (piece := next(self._pieces, None)) is None:
                raw = os.pread(self._fd, _RAW_PIECE, self._raw_offset)
                whole = raw or self._codec.complete
                self.problem = None if whole else "the archive ends too soon"
                if not raw:
                    return False
                self._raw_offset, self._raw_tail = self._raw_offset + len(raw), raw[-64:]
                self._pieces = self._codec.feed(raw)
            self._buffer += piece
            self._refuse_bomb()
        except UnreadableError as error:  # domain: info - `problem` shows it
            self._failed, self.problem = True, str(error)
        return not self._failed

    def _refuse_bomb(self) -> None:
        if self._start + len(self._buffer) > max(
            _ANY_ARCHIVE_MAY_HOLD, _MAX_RATIO * self._raw_offset
        ):
            raise UnreadableError(
                f"it unpacks to over {_MAX_RATIO} times its size, like a decompression bomb; "
                "unpack it yourself if it is a real log"
            )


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
