"""Sources that can be read only once: standard input and other pipes."""

import os
import queue
import secrets
import threading
from collections.abc import Callable
from datetime import datetime
from typing import IO

from swallowtail.classify.classifier import Origin
from swallowtail.config.sources import Source
from swallowtail.model.reading import Cursor, Ledger, SourceState
from swallowtail.sources import codecs
from swallowtail.sources.family import IDLE
from swallowtail.sources.identity import TAIL
from swallowtail.sources.tail import Step, Tail

_PIECE = 1 << 16
_QUEUED_PIECES = 64  # then the writer blocks, which is the only brake that a pipe has


class Pipe:
    """Bytes from a descriptor, read by a thread so that a quiet writer blocks nobody."""

    def __init__(self, opener: Callable[[], int], wake: Callable[[], None]) -> None:
        self._pieces: queue.Queue[bytes | None] = queue.Queue(_QUEUED_PIECES)
        self._start, self._buffer = 0, bytearray()
        self._wake = wake
        self.ended = False
        self.problem: str | None = None
        threading.Thread(target=self._pump, args=[opener], daemon=True, name="pipe").start()

    @property
    def end(self) -> int:
        return self._start + len(self._buffer)

    @property
    def is_waiting(self) -> bool:
        return not self._pieces.empty()

    def read(self, offset: int, length: int) -> bytes:
        passed = max(offset - TAIL - self._start, 0)
        del self._buffer[:passed]
        self._start += passed
        while self.end < offset + length and self.is_waiting:
            piece = self._pieces.get()
            self._buffer += piece or b""
            self.ended = piece is None
        return bytes(self._buffer[offset - self._start : offset - self._start + length])

    def before(self, offset: int) -> bytes:
        """The last bytes that were read."""
        return bytes(self._buffer[: offset - self._start])

    def _pump(self, opener: Callable[[], int]) -> None:
        try:
            with os.fdopen(opener(), "rb", buffering=0) as file:
                self._copy(file)
        except (OSError, codecs.UnreadableError) as error:  # domain: info - the ledger shows it
            self.problem = getattr(error, "strerror", None) or str(error)
        self._put(None)

    def _copy(self, file: IO[bytes]) -> None:
        data = file.read(_PIECE)
        while (
            data.startswith((b"[", b"\xff", b"\x1f"))
            and b"\n" not in data
            and len(data) < codecs.HEAD
        ):
            if not (more := file.read(_PIECE)):
                break
            data += more
        codec = codecs.choose(data[: codecs.HEAD])
        while data:
            for piece in codec.feed(data) if codec else (data,):
                self._put(piece)
            data = file.read(_PIECE)
        if codec and not codec.complete:
            raise codecs.UnreadableError("the archive ends too soon")

    def _put(self, piece: bytes | None) -> None:
        self._pieces.put(piece)
        self._wake()


class Stream:
    """One pass over a pipe. It has no identity, so the same bytes again are new events."""

    def __init__(
        self, name: str, source: Source, pipe: Pipe, ledger: Ledger, state: SourceState
    ) -> None:
        self.ledger = ledger
        self.state = state
        self.pipe = pipe
        self.tail = Tail(Cursor(id=secrets.token_hex(8), family=name, pattern=name, path=name))
        self.tail.backlog = 1 << 62
        self._source = source
        self._changed_at: datetime | None = None
        self._at_end, self._idle = True, False

    @property
    def has_more(self) -> bool:
        return self.pipe.is_waiting or not self._at_end or (self.pipe.ended and not self.is_done)

    @property
    def is_catching_up(self) -> bool:
        """While it flows, and through pauses too short to mean that the backlog is over."""
        return not self.is_done and (self.has_more or not self._idle)

    @property
    def is_done(self) -> bool:
        return self.pipe.ended and self.tail.cursor.offset == self.pipe.end

    def step(self, step: Step) -> int:
        name, pipe, ledger = self.ledger.id, self.pipe, self.ledger
        if pipe.is_waiting or self._changed_at is None:
            self._changed_at = step.now
        self._idle = step.now - self._changed_at >= IDLE
        origin = Origin(self._source, name, name.partition(":")[0], step.now, step.now, feed=name)
        flush = pipe.ended or self._idle
        consumed, self._at_end = self.tail.advance(pipe, step, origin, ledger, flush=flush)
        if consumed:
            ledger.last_write = step.now
            step.note_write(self.state, step.now)
        if consumed or (pipe.problem and pipe.problem != ledger.error):
            step.note_problem(ledger, pipe.problem)
        return consumed
