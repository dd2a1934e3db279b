"""Standard input or another pipe, whose reading can be paused between two records."""

import os
import select
import time
from collections.abc import Iterator
from itertools import chain

from swallowtail.parsing.passages import next_sure_start
from swallowtail.sources.files import codecs

_PIECE = 1 << 16
_QUIET_MS = 200
_PAUSE_PATIENCE = 2.0  # seconds; then any end of a line will do


class PipeInput:
    """A pipe that one reader may leave and another take up, as when the store changes hands."""

    def __init__(self, path: str) -> None:
        """Prepare to read a pipe. `path` is "-" for standard input."""
        self._source = _decoded(_raw(path))
        self._held = b""
        self._pause_asked: float | None = None
        self._end_asked: float | None = None

    def pause(self) -> None:
        """End the current `pieces` at the next boundary of a record."""
        self._pause_asked = self._pause_asked or time.monotonic()

    def end(self) -> None:
        """End `pieces` for good once the writer is quiet, so that nothing it wrote is left."""
        self._end_asked = self._end_asked or time.monotonic()

    def pieces(self) -> Iterator[bytes]:
        """Return what is still unread, unpacked. It raises `OSError` or `UnreadableError`."""
        self._pause_asked = None
        return self._until_paused()

    def _until_paused(self) -> Iterator[bytes]:
        held = [self._held] if self._held else []
        self._held = b""
        at_line_start = True
        for piece in chain(held, self._source):
            cut = self._place_to_pause(piece, at_line_start)
            if cut is not None:
                if piece:
                    self._held = piece[cut:]
                    yield piece[:cut]
                return
            if piece:
                at_line_start = piece.endswith(b"\n")
                yield piece
            if self._end_asked and (piece is None or _is_overdue(self._end_asked)):
                return

    def _place_to_pause(self, piece: bytes | None, at_line_start: bool) -> int | None:
        """Return where in the piece to pause, or None to read on."""
        if self._pause_asked is None:
            return None
        is_overdue = _is_overdue(self._pause_asked)
        if piece is None:  # the writer is quiet
            if at_line_start or is_overdue:
                return 0
            return None
        if is_overdue:
            return piece.rfind(b"\n") + 1 or None
        # One byte goes in front, to say whether the piece begins a line.
        before = b"\n" if at_line_start else b" "
        start = next_sure_start(before + piece, 0)
        if start is None:
            return None
        return start - 1


def _is_overdue(asked: float) -> bool:
    return time.monotonic() - asked > _PAUSE_PATIENCE


def _raw(path: str) -> Iterator[bytes | None]:
    """Yield the bytes as they come, and None after each quiet moment."""
    # Without O_NONBLOCK, opening a named pipe would wait for its writer.
    fd = os.dup(0) if path == "-" else os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        waiting = select.poll()
        waiting.register(fd, select.POLLIN)
        while True:
            if not waiting.poll(_QUIET_MS):
                yield None
                continue
            data = os.read(fd, _PIECE)
            if not data:
                return
            yield data
    finally:
        os.close(fd)


def _decoded(raw: Iterator[bytes | None]) -> Iterator[bytes | None]:
    """Yield the same, unpacked and decoded if the first bytes call for it."""
    head = b""
    for data in raw:
        if data is None:
            yield None
            continue
        head += data
        may_be_encoded = head.startswith((b"[", b"\xff", b"\x1f")) and b"\n" not in head
        if not may_be_encoded or len(head) >= codecs.HEAD:
            break
    codec = codecs.choose(head[: codecs.HEAD])
    for data in chain([head], raw):
        if codec and data:
            yield from codec.feed(data)
        else:
            yield data
    if codec and not codec.complete:
        raise codecs.UnreadableError("the archive ends too soon")
