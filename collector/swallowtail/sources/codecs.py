"""Turns a file's bytes into UTF-8 lines, piece by piece, where they are not that already."""

import bz2
import codecs
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from swallowtail.parsing.decoding import looks_binary

HEAD = 8192
_PIECE = 1 << 20
_LAST_LINE_OF_TEXT = re.compile(rb"[^\0-\10\12-\32\34-\37]{20}\r?\n\Z")
_BINARY_MAGIC = (
    *(b"\x7fELF", b"\x89PNG", b"\xff\xd8\xff", b"%PDF-", b"PK\x03\x04", b"SQLite format 3\0"),
    *(b"LPKSHHRH", b"PAR1", b"GIF8", b"\x04\x22\x4d\x18", b"7z\xbc\xaf"),
)


class UnreadableError(Exception):
    """The text is for the user."""


class Codec(Protocol):
    complete: bool  # whether the input could end here

    def feed(self, data: bytes) -> Iterator[bytes]: ...


def is_compressed(head: bytes) -> bool:
    return _decompressor(head) is not None


def choose(head: bytes) -> Codec | None:
    """None for a plain file. `head` is its first `HEAD` bytes."""
    if start := _decompressor(head):
        return _Decompress(start)
    if encoding := _utf16(head):
        return _Utf16(encoding)
    if len(head) == HEAD and b"\n" not in head and re.match(rb"(?:\xef\xbb\xbf)?\[ ?\{", head):
        return _OneLineArray()
    return None


def is_binary(head: bytes, end: bytes) -> bool:
    """Whether a file that begins and ends with these bytes is no log."""
    if head.startswith(_BINARY_MAGIC) or head[257:262] == b"ustar":
        return True
    if _LAST_LINE_OF_TEXT.search(end):
        return False  # a log with garbage at its start, as a crash can leave
    # NULs alone prove nothing: truncation under a writer leaves them in a real log.
    return len(head) == HEAD and looks_binary(head.replace(b"\0", b""), 0.05)


def _decompressor(head: bytes) -> Callable[[], Any] | None:
    if head.startswith(b"\x1f\x8b"):
        return _Gzip
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        return _Zstd
    if head.startswith(b"\xfd7zXZ\0"):
        return lambda: lzma.LZMADecompressor(memlimit=128 << 20)
    return bz2.BZ2Decompressor if re.match(rb"BZh\d1AY&SY", head) else None


def _utf16(head: bytes) -> str | None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if re.match(rb"(?:[\t-~]\0){4}", head):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"(?:\0[\t-~]){4}", head) else None


class _Utf16:
    complete = True

    def __init__(self, encoding: str) -> None:
        self._decoder = codecs.getincrementaldecoder(encoding)("replace")

    def feed(self, data: bytes) -> Iterator[bytes]:
        yield self._decoder.decode(data).encode()


class _OneLineArray:
    """Gives each member of a large JSON array a line of its own."""

    complete = True
    _TOKEN = re.compile(rb'\\.?|["{}]', re.DOTALL)

    def __init__(self) -> None:
        self._depth, self._in_string, self._held = 0, False, b""

    def feed(self, data: bytes) -> Iterator[bytes]:
        data, self._held = self._held + data, b""
        parts, start = [], 0
        for token in self._TOKEN.finditer(data):
            mark = token[0]
            if mark == b"\\":  # what it escapes is in the next piece
                data, self._held = data[:-1], mark
            elif mark == b'"':
                self._in_string = not self._in_string
            elif len(mark) == 1 and not self._in_string:
                self._depth += 1 if mark == b"{" else -1
                if self._depth == 0:
                    parts.append(data[start : token.end()] + b"\n")
                    start = token.end()
        yield b"".join(parts) + data[start:]


class _Gzip:
    """zlib, with the interface of the bz2 and lzma modules."""

    def __init__(self) -> None:
        self._inner = zlib.decompressobj(31)
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes, limit: int) -> bytes:
        inner = self._inner
        output = inner.decompress(inner.unconsumed_tail + data, limit)
        self.eof, self.unused_data = inner.eof, inner.unused_data
        self.needs_input = len(output) < limit and not inner.unconsumed_tail
        return output


class _Zstd:
    """zstandard has no limit on output, so it gets input in sips that cannot swell past 16 MiB."""

    _SIP = 512

    def __init__(self) -> None:
        import zstandard

        self._inner = zstandard.ZstdDecompressor(max_window_size=1 << 27).decompressobj()
        self._input = memoryview(b"")
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes, _limit: int) -> bytes:
        waiting = memoryview(data) if data else self._input
        output = self._inner.decompress(waiting[: self._SIP])
        self._input = waiting[self._SIP :]
        self.eof, self.needs_input = self._inner.eof, not self._input
        self.unused_data = self._inner.unused_data + bytes(self._input) if self.eof else b""
        return output


class _Decompress:
    """Reads archives that were appended to each other, and UTF-16 inside them."""

    def __init__(self, start: Callable[[], Any]) -> None:
        self._start = start
        self._current: Any = None
        self._text: Codec | None = None
        self._begun = False
        self.complete = False

    def feed(self, data: bytes) -> Iterator[bytes]:
        while data or (self._current and not self._current.needs_input):
            if self._current is None:
                if not data.strip(b"\0"):  # padding after the last archive
                    return
                self._current, self.complete = self._start(), False
            try:
                output, data = self._current.decompress(data, _PIECE), b""
            except Exception as error:  # each library has errors of its own
                raise UnreadableError(f"the archive is damaged ({error})") from error
            if self._current.eof:
                data, self._current, self.complete = self._current.unused_data, None, True
            if output and not self._begun:
                encoding = _utf16(output)
                self._begun, self._text = True, _Utf16(encoding) if encoding else None
            yield from self._text.feed(output) if self._text else (output,)
