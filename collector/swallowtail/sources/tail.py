"""Moves one cursor forward, and puts what it passes into the batch.

A record at the end of a file may be unfinished: its traceback, or the rest of its line, may be
yet to come. It is stored at once all the same, so that nobody waits for it. If it then grows, its
event is replaced under the same id.
"""

import dataclasses
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, partial
from typing import NamedTuple, Protocol
from zlib import crc32

import msgspec

from swallowtail.classify.classifier import Classifier, Origin, Reading
from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor, Flaw, FlawCount, Ledger, Provisional, SourceState
from swallowtail.parsing.abridge import Abridger
from swallowtail.parsing.jsonlines import read_object
from swallowtail.parsing.lines import Lines
from swallowtail.sources import discovery
from swallowtail.sources.content import MovedError
from swallowtail.sources.identity import TAIL, begins_alike
from swallowtail.sources.past_writes import STRETCHES, add_past_writes

CHUNK = 1 << 19  # small enough for its objects to stay in the processor's cache
_SPARSE, _SPARSE_STRIDE = 2048, 4  # with more bytes than this to an event, so many chunks at once
BACKLOG_AGE = timedelta(hours=1)
UNTIL_ITS_END = 1 << 62  # an offset
_MAX_OPEN_BYTES = 2 << 20  # an unfinished record is not read again and again beyond this
_FULL_BATCH = 122_880  # DuckDB writes this many rows straight to the file, and not twice
_HURRIED_READ, _USUAL_READ, _LONGEST_READ = 0.15, 0.7, 2.0  # seconds
_LONG_LINE_STEP = 64 << 20
_MANY_LINES = 10_000  # more are quicker found in bulk

Identify = Callable[[Cursor, bytes, list[Event]], None]


class Content(Protocol):
    def read(self, offset: int, length: int) -> bytes:
        """Fewer bytes than asked for means that there are no more for now."""


@dataclass
class Step:
    """What all the reading of one step shares."""

    classifier: Classifier
    ids: Iterator[int]
    now: datetime
    batch: Batch
    chunk: int = CHUNK
    starting: bool = False  # the first step of this process
    is_awaited: Callable[[], bool] = lambda: False  # something else has been written meanwhile
    identify: Identify | None = None  # gives new events their ids, in place of `ids`
    has_live_lines: bool = False
    # Each folder is listed once, however many of its files have gone.
    inodes_in: Callable[[str], dict[int, str]] = dataclasses.field(
        default_factory=lambda: cache(discovery.inodes_in)
    )
    began: float = dataclasses.field(default_factory=time.monotonic)

    @property
    def has_room(self) -> bool:
        """Each commit has a fixed cost, so a backlog goes in large batches if nobody waits."""
        size = self.batch.size
        longest = _LONGEST_READ if size > _FULL_BATCH // 4 else _USUAL_READ
        if self.has_live_lines or self.is_awaited():
            longest = _HURRIED_READ
        if self.chunk < CHUNK or time.monotonic() - self.began > longest:
            return False
        return size < _FULL_BATCH and len(self.batch.events) < _FULL_BATCH // 4

    def withdraw(self, old: Provisional, *, counted: bool) -> None:
        """Its event is wrong or out of date. It may be stored already, or still in this batch."""
        batch = self.batch
        others = [event for event in batch.events if event.id != old.id]
        if len(others) < len(batch.events):
            batch.events = others
            if not counted:
                batch.counted.discard(old.id)
        else:
            batch.superseded.append(old.id)
            if counted:
                batch.counted.add(old.id)

    def note_problem(self, ledger: Ledger, problem: str | None) -> None:
        ledger.error_since = (ledger.error_since or self.now) if problem else None
        ledger.error = problem
        self.batch.ledgers[ledger.id] = ledger

    def note_write(self, source: SourceState, written: datetime | None) -> None:
        """The source is alive. That is what tells a quiet hour from an unwatched one."""
        if written and (source.last_write is None or written > source.last_write):
            hour = written.replace(minute=0, second=0, microsecond=0)
            if source.last_write is None or source.last_write < hour:
                self.batch.alive.add((source.id, hour))
            source.last_write = written
            self.batch.sources[source.id] = source


class Progress(NamedTuple):
    consumed: int
    at_end: bool


class Tail:
    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.backlog = 0  # bytes before this offset were waiting when we found them
        self._stride = 1
        self._long: tuple[Abridger, bytes, int] | None = None  # and what precedes it, and its end

    @property
    def is_catching_up(self) -> bool:
        return self.cursor.offset < max(self.cursor.first_read, self.backlog)

    def advance(
        self, content: Content, step: Step, origin: Origin, ledger: Ledger, *, flush: bool
    ) -> Progress:
        """`flush` takes a last line that has no newline."""
        cursor = self.cursor
        if self._long:
            return self._skim(content, step, origin, ledger, flush)
        start = min(cursor.resume, max(cursor.offset - TAIL, 0))
        known = cursor.offset - start
        wanted = known + step.chunk * self._stride * step.classifier.readers(origin.source)
        data = content.read(start, wanted)
        # Checked in the same read as the new bytes, so that no truncation can come between.
        if len(data) < known or crc32(data[max(known - TAIL, 0) : known]) != cursor.tail_crc:
            raise MovedError
        if start == 0 and len(data) >= cursor.head_length and not begins_alike(cursor, data):
            raise MovedError
        at_end = len(data) < wanted
        end = data.rfind(b"\n", known) + 1
        last_line = data[max(data.rfind(b"\n") + 1, cursor.resume - start) :]
        if at_end and (flush or _is_whole_json(last_line)):
            end = len(data)
        elif not end and not at_end:
            self._long = (
                Abridger(),
                data[cursor.resume - start : -len(last_line)],
                start + len(data),
            )
            self._long[0].feed(last_line)
            return Progress(len(data) - known, at_end=False)
        if end <= known:
            return Progress(0, at_end)
        chunk = data[cursor.resume - start : end]
        self._take(chunk, start + end, data[max(end - TAIL, 0) : end], step, origin, ledger)
        return Progress(end - known, at_end)

    def close_record(self) -> None:
        """What was read is final."""
        cursor = self.cursor
        cursor.line += cursor.open_lines
        cursor.resume, cursor.open_lines = cursor.offset, 0
        cursor.open_events, cursor.open_flaws = [], []
        self._long = None

    def _skim(
        self, content: Content, step: Step, origin: Origin, ledger: Ledger, flush: bool
    ) -> Progress:
        """Pass through a line that is longer than a chunk."""
        assert self._long is not None
        abridger, before, began = self._long
        position, newline, at_end = began, -1, False
        while newline < 0 and not at_end and position - began < _LONG_LINE_STEP:
            piece = content.read(position, step.chunk)
            newline, at_end = piece.find(b"\n"), len(piece) < step.chunk
            abridger.feed(piece if newline < 0 else piece[:newline])
            position += len(piece) if newline < 0 else newline + 1
        self._long = abridger, before, position
        if newline < 0 and not (at_end and flush):
            return Progress(position - began, at_end)
        tail = content.read(max(position - TAIL, 0), min(TAIL, position))
        self._take(
            before + abridger.line() + b"\n", position, tail, step, origin, ledger, whole=True
        )
        return Progress(position - began, at_end=False)

    def _take(
        self,
        chunk: bytes,
        end: int,
        tail: bytes,
        step: Step,
        origin: Origin,
        ledger: Ledger,
        whole: bool = False,
    ) -> None:
        cursor = self.cursor
        origin = dataclasses.replace(
            origin,
            first_line=cursor.line + 1,
            catch_up=cursor.offset < cursor.first_read,
            old_before=step.now - BACKLOG_AGE if cursor.offset < self.backlog else None,
            rereading=bool(cursor.open_events),
        )
        reading = step.classifier.read(chunk, origin)
        if self.is_catching_up and (cursor.offset == 0 or ledger.past):
            # In a large log, the chunks themselves are stretches enough.
            stretches = STRETCHES if cursor.offset == 0 else 1
            add_past_writes(ledger, partial(_part, chunk), len(chunk), origin, stretches)
        if step.identify:
            step.identify(cursor, chunk, reading.events)
        step.has_live_lines |= not self.is_catching_up and len(chunk) < step.chunk // 2
        is_sparse = len(chunk) > max(CHUNK // 2, reading.size * _SPARSE)
        self._stride = _SPARSE_STRIDE if is_sparse else 1
        open_bytes = _size_of_last(chunk, reading.open_lines)
        if whole or open_bytes > _MAX_OPEN_BYTES:
            reading.open_lines = open_bytes = 0
        closed_lines = reading.lines - reading.open_lines
        first_open = origin.first_line + closed_lines
        _account(ledger, cursor, reading, origin.path)
        read_before = chunk[: cursor.offset - cursor.resume]
        half_line = None if read_before.endswith(b"\n") else cursor.line + cursor.open_lines
        self._settle(reading, first_open, half_line, step, ledger)
        cursor.open_flaws = [flaw.name for line, flaw in reading.flaws if line >= first_open]
        cursor.line += closed_lines
        if not open_bytes and not tail.endswith(b"\n"):
            cursor.line -= 1  # its newline is still to come, and must not count as another line
        cursor.offset, cursor.resume = end, end - open_bytes
        cursor.open_lines, cursor.tail_crc = reading.open_lines, crc32(tail)
        self._long = None

    def _settle(
        self,
        reading: Reading,
        first_open: int,
        half_line: int | None,
        step: Step,
        ledger: Ledger,
    ) -> None:
        """Give the events ids, and square them with those stored from the same lines before."""
        batch, cursor = step.batch, self.cursor
        stored: dict[int, list[Provisional]] = defaultdict(list)
        for each in cursor.open_events:
            stored[each.line].append(each)
        ledger.events += reading.size - len(cursor.open_events)
        cursor.open_events = []
        _number(reading, step.ids)
        batch.blocks += reading.blocks
        for event in reading.events:
            before = stored[event.line].pop(0) if stored and stored.get(event.line) else None
            event.id = before.id if before else event.id or next(step.ids)
            if before is None:
                batch.events.append(event)
            elif before.digest != _digest(event) or event.line == half_line:
                step.withdraw(before, counted=before.failed_as == (event.tag or ""))
                batch.events.append(event)
            if event.line >= first_open:
                failed_as = (event.tag or "") if event.failure else None
                cursor.open_events.append(
                    Provisional(event.line, event.id, _digest(event), failed_as)
                )
        # Half a line may have been misread. A whole one that is no event now was unregistered
        # meanwhile, and its event stays.
        for missing in (each for rest in stored.values() for each in rest):
            if missing.line == half_line:
                step.withdraw(missing, counted=False)
            else:
                ledger.events += 1


def _number(reading: Reading, ids: Iterator[int]) -> None:
    """Ids rise with the lines, whichever path read them."""
    if reading.blocks:
        from swallowtail.model.blocks import number_by_line

        number_by_line(reading.events, reading.blocks, ids)


def _part(data: bytes, offset: int, length: int) -> bytes:
    return data[offset : offset + length]


def _is_whole_json(line: bytes) -> bool:
    return line.endswith(b"}") and read_object(line) is not None


def _size_of_last(chunk: bytes, lines: int) -> int:
    if lines > _MANY_LINES:
        return len(chunk) - Lines(chunk[:-1]).start_of_last(lines)
    position = len(chunk)
    for _ in range(lines):
        position = chunk.rfind(b"\n", 0, max(position - 1, 0)) + 1
    return len(chunk) - position


def _digest(event: Event) -> int:
    said = (event.tag, event.level, event.message, event.error, event.traceback, event.fields)
    return crc32(msgspec.json.encode((*said, event.host, event.service, event.error_type)))


def _account(ledger: Ledger, cursor: Cursor, reading: Reading, path: str) -> None:
    """The open lines were counted before, and are counted afresh."""
    ledger.lines += reading.lines - cursor.open_lines
    for name in cursor.open_flaws:
        if name in ledger.flaws:
            ledger.flaws[name].count -= 1
    for line, flaw in reading.flaws:
        count_flaw(ledger, flaw, path, line)
    ledger.flaws = {name: each for name, each in ledger.flaws.items() if each.count > 0}


def count_flaw(ledger: Ledger, flaw: Flaw, path: str, line: int) -> None:
    before = ledger.flaws.get(flaw.name)
    ledger.flaws[flaw.name] = FlawCount(before.count + 1 if before else 1, path, line)
