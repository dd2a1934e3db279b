"""Reads an archive, or a file in another encoding, as if it were plain."""

import os
from collections.abc import Iterator

from swallowtail.sources import codecs
from swallowtail.sources.codecs import HEAD, UnreadableError

_ANY_ARCHIVE_MAY_HOLD = 64 << 20
_MAX_RATIO = 500
_ALWAYS_READ = 1 << 16  # even of an archive that is refused
_FIRST_RAW_PIECE, _RAW_PIECE = 1 << 10, 1 << 16
_BOMB = (
    f"it unpacks to over {_MAX_RATIO} times its size, like a decompression bomb; "
    "unpack it yourself if it is a real log"
)


class Unpacker:
    """One pass over a file's bytes."""

    def __init__(self, fd: int, raw_head: bytes) -> None:
        codec = codecs.choose(raw_head)
        assert codec is not None
        self.codec = codec
        self.raw_offset, self.raw_tail = 0, b""
        self._fd = fd
        self._pieces: Iterator[bytes] = iter(())

    def next_piece(self) -> bytes | None:
        """Return more of the content, or None if the file has no more for now."""
        while (piece := next(self._pieces, None)) is None:
            # Small pieces at first, so that the ratio is known before much has been unpacked.
            size = min(max(self.raw_offset // 4, _FIRST_RAW_PIECE), _RAW_PIECE)
            raw = os.pread(self._fd, size, self.raw_offset)
            if not raw:
                return None
            self.raw_offset += len(raw)
            self.raw_tail = raw[-64:]
            self._pieces = self.codec.feed(raw)
        return piece


class Unpacked:
    """The content at any offset. It unpacks forwards, and starts again to go back."""

    def __init__(self, fd: int, raw_head: bytes, vouched: int) -> None:
        """The first `vouched` bytes are known to be a log, and count against no limit."""
        self.vouched = vouched
        self._fd = fd
        self._raw_head = raw_head
        self._head = b""
        self._is_bomb: bool | None = None  # None until its ratio gives a reason to ask
        self._restart()

    def _restart(self) -> None:
        self._unpacker = Unpacker(self._fd, self._raw_head)
        self._start, self._buffer = 0, bytearray()
        self._failed = False
        self.problem: str | None = None

    @property
    def _end(self) -> int:
        return self._start + len(self._buffer)

    def is_refused_before(self, offset: int) -> bool:
        return self.problem == _BOMB and self._end < offset

    def is_current(self, raw_head: bytes) -> bool:
        tail, offset = self._unpacker.raw_tail, self._unpacker.raw_offset
        is_same_tail = os.pread(self._fd, len(tail), offset - len(tail)) == tail
        return raw_head.startswith(self._raw_head) and is_same_tail

    def head(self) -> bytes:
        if len(self._head) < HEAD:
            self._head = self.read(0, HEAD)
        return self._head

    def read(self, offset: int, length: int) -> bytes:
        if offset < self._start:
            self._restart()
        while self._end < offset + length and self._pump():
            self._drop(offset)
        return bytes(self._buffer[offset - self._start : offset - self._start + length])

    def length(self) -> int:
        while self._pump():
            self._drop(self._end)
        return self._end

    def unread(self, offset: int, raw_size: int) -> int:
        raw_offset = self._unpacker.raw_offset
        ratio = self._end / raw_offset if raw_offset else 1
        return max(self._end - offset, 0) + int(max(raw_size - raw_offset, 0) * max(ratio, 1))

    def _drop(self, before: int) -> None:
        count = min(max(before - HEAD - self._start, 0), len(self._buffer))
        del self._buffer[:count]
        self._start += count

    def _pump(self) -> bool:
        if self._failed:
            return False
        try:
            piece = self._unpacker.next_piece()
            is_whole = piece is not None or self._unpacker.codec.complete
            self.problem = None if is_whole else "the archive ends too soon"
            if piece is None:
                return False
            self._accept(piece)
        except UnreadableError as error:  # domain: info - `problem` shows it
            self._failed, self.problem = True, str(error)
        return not self._failed

    def _accept(self, piece: bytes) -> None:
        trusted = max(self.vouched, _ALWAYS_READ)
        is_suspect = self._end + len(piece) > max(trusted, _MAX_RATIO * self._unpacker.raw_offset)
        if is_suspect and self._is_bomb is None:
            self._is_bomb = self._unpacks_past_the_limit()
        if is_suspect and self._is_bomb:
            self._buffer += piece[: max(trusted - self._end, 0)]
            raise UnreadableError(_BOMB)
        self._buffer += piece

    def _unpacks_past_the_limit(self) -> bool:
        """Measure it ahead. That takes a moment, and parsing as much could take minutes."""
        allowed = max(_ANY_ARCHIVE_MAY_HOLD, _MAX_RATIO * os.fstat(self._fd).st_size)
        unpacker, length = Unpacker(self._fd, self._raw_head), 0
        try:
            while (piece := unpacker.next_piece()) is not None:
                length += len(piece)
                if length > self.vouched + allowed:
                    return True
        except UnreadableError:  # domain: info - reading finds the damage too, and shows it
            return False
        return False
