"""Sources that can be read only once: standard input, other pipes, and a program's output."""

import copy
import queue
import secrets
import threading
from collections.abc import Callable, Iterable
from datetime import datetime

from swallowtail.classify.classifier import Origin
from swallowtail.config.sources import Source
from swallowtail.model.reading import Cursor, FlawCount, Ledger, SourceState
from swallowtail.sources.codecs import UnreadableError
from swallowtail.sources.family import IDLE
from swallowtail.sources.identity import TAIL
from swallowtail.sources.tail import UNTIL_ITS_END, Step, Tail

_QUEUED_PIECES = 64  # then the writer blocks, which is the only brake that a pipe has
_BACKLOG = 1 << 15  # a live writer does not give so many bytes in one step


class Pipe:
    """Bytes that a thread takes from a writer, so that a quiet one blocks nobody."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._pieces: queue.Queue[bytes | None] = queue.Queue(_QUEUED_PIECES)
        self._start, self._buffer = 0, bytearray()
        self._wake = wake
        self._is_closed = False
        self.ended = False
        self.problem: str | None = None

    def attach(self, pieces: Iterable[bytes]) -> None:
        """Take bytes from a writer. Once it has ended, another may carry on."""
        self.ended, self.problem = False, None
        threading.Thread(target=self._pump, args=[pieces], daemon=True, name="pipe").start()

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

    def close(self) -> None:
        """Discard the rest, so that the thread can end."""
        self._is_closed = True
        while self.is_waiting:
            self._pieces.get()

    def _pump(self, pieces: Iterable[bytes]) -> None:
        try:
            for piece in pieces:
                self._put(piece)
        except (OSError, UnreadableError) as error:  # domain: info - the ledger shows it
            self.problem = getattr(error, "strerror", None) or str(error)
        self._put(None)

    def _put(self, piece: bytes | None) -> None:
        if not self._is_closed:
            self._pieces.put(piece)
            self._wake()


class Stream:
    """One pass over a pipe. It has no identity, so the same bytes again are new events."""

    def __init__(
        self, source: Source, ledger: Ledger, state: SourceState, wake: Callable[[], None]
    ) -> None:
        name = ledger.id
        self.ledger = ledger
        self.state = state
        self.pipe = Pipe(wake)
        self.tail = Tail(Cursor(id=secrets.token_hex(8), family=name, pattern=name, path=name))
        self.tail.backlog = UNTIL_ITS_END
        self._source = source
        self._changed_at: datetime | None = None
        self._at_end = True

    @property
    def has_more(self) -> bool:
        return self.pipe.is_waiting or not self._at_end or (self.pipe.ended and not self.is_done)

    @property
    def is_done(self) -> bool:
        return self.pipe.ended and self.tail.cursor.offset == self.pipe.end

    def read(self, step: Step) -> int:
        """Return how many bytes were taken."""
        name, pipe = self.ledger.id, self.pipe
        if pipe.is_waiting or self._changed_at is None:
            self._changed_at = step.now
        service = name.partition(":")[0]
        origin = Origin(self._source, name, service, step.now, step.now, feed=self.state.id)
        flush = pipe.ended or step.now - self._changed_at >= IDLE
        consumed, self._at_end = self.tail.advance(pipe, step, origin, self.ledger, flush=flush)
        return consumed

    def note_write(self, step: Step, written: datetime) -> None:
        self.ledger.last_write = max(written, self.ledger.last_write or written)
        step.batch.ledgers[self.ledger.id] = self.ledger
        step.note_write(self.state, written)


class Input:
    """A pipe that was given to `ingest`. All such pipes share one ledger."""

    def __init__(self, stream: Stream, now: datetime) -> None:
        self.stream = stream
        self.share = Ledger(id=stream.ledger.id, pattern=stream.state.id)  # its own part of it
        self.is_catching_up = True
        self._backlog_at = now

    @property
    def has_more(self) -> bool:
        return self.stream.has_more

    def step(self, step: Step) -> None:
        stream, batch = self.stream, step.batch
        before, events_before = copy.deepcopy(stream.ledger), len(batch.events)
        consumed = stream.read(step)
        if consumed:
            stream.note_write(step, step.now)
            self._count(before)
        self.share.error = stream.pipe.problem
        if (consumed or self.share.error) and self.share.error != stream.ledger.error:
            step.note_problem(stream.ledger, self.share.error)
        if consumed >= _BACKLOG or any(each.catch_up for each in batch.events[events_before:]):
            self._backlog_at = step.now
        # A pause that is short does not mean that the backlog is over.
        self.is_catching_up = not stream.is_done and step.now - self._backlog_at < IDLE

    def _count(self, before: Ledger) -> None:
        share, after = self.share, self.stream.ledger
        share.lines += after.lines - before.lines
        share.events += after.events - before.events
        none = FlawCount(0, "", 0)
        for name in before.flaws.keys() | after.flaws.keys():
            latest = after.flaws.get(name, none)
            if added := latest.count - before.flaws.get(name, none).count:
                count = share.flaws.get(name, none).count + added
                share.flaws[name] = FlawCount(count, latest.path, latest.line)
