"""Moves one saved cursor forward, through one run of `journalctl` after another."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from swallowtail.config.sources import Source
from swallowtail.model.reading import Cursor, Gap, Ledger, SourceState
from swallowtail.sources.journal.journalctl import Journalctl, Place, last_bookmark
from swallowtail.sources.streams import Stream
from swallowtail.sources.tail import UNTIL_ITS_END, Step

_RETRY_AFTER = timedelta(seconds=5)


@dataclass(frozen=True)
class JournalSource:
    """What the readers of one configured journal share."""

    settings: Source
    ledger: Ledger
    state: SourceState
    wake: Callable[[], None]
    follow: bool  # or else it is read to its end, once

    @property
    def options(self) -> list[str]:
        return [f"--unit={unit}" for unit in self.settings.units]

    def new_cursor(self, id: str) -> Cursor:
        name = self.ledger.id
        return Cursor(id=id, family=name, pattern=name, path=name, bookmark="")

    def note_gap(self, step: Step, id: str, reason: str) -> None:
        gap = Gap(id=id, family=self.ledger.id, time=step.now, bytes=None, reason=reason)
        step.batch.gaps.append(gap)

    def note_problem(self, step: Step, problem: str | None) -> None:
        if problem != self.ledger.error:
            step.note_problem(self.ledger, problem)


class Reader:
    """One stream outlives the runs, so that a traceback may span two of them."""

    def __init__(self, source: JournalSource, cursor: Cursor, *, first_read: bool) -> None:
        self.cursor = cursor
        self.is_catching_up = True  # until its first run has ended
        self.problem: str | None = None
        self._run: Journalctl | None = None
        self._retry_at: datetime | None = None
        self._stream = Stream(source.settings, source.ledger, source.state, source.wake)
        self._stream.tail.cursor.line = cursor.line
        self._stream.tail.cursor.first_read = UNTIL_ITS_END if first_read else 0

    @property
    def is_running(self) -> bool:
        return self._run is not None

    @property
    def has_more(self) -> bool:
        return self.is_running and (self._stream.has_more or self._stream.is_done)

    def may_start(self, now: datetime) -> bool:
        return not self.is_running and now >= (self._retry_at or now)

    def start(self, run: Journalctl, entries: Iterable[bytes]) -> None:
        """`entries` are those of `run`, and are taken on another thread."""
        self._run, self._retry_at = run, None
        self._stream.pipe.attach(entries)

    def step(self, step: Step) -> bool:
        """Read what has come. Return whether the run has just ended, well or with a `problem`."""
        run, stream = self._run, self._stream
        if run is None:
            return False
        if stream.read(step):
            self.problem = None
            self._save(step, last_bookmark(stream.pipe.before(stream.tail.cursor.offset)))
        if not stream.is_done:
            return False
        if run.bookmark != self.cursor.bookmark:  # the last entry was too long to be kept whole
            self._save(step, run.bookmark)
        self._run, self.problem = None, stream.pipe.problem
        self.is_catching_up = False
        if self.problem:
            self.rest(step.now)
        else:
            self.go_live()
        return True

    def rest(self, now: datetime) -> None:
        """Start no run for a few seconds."""
        self._retry_at = now + _RETRY_AFTER

    def go_live(self) -> None:
        """Whatever comes from here on is no backlog."""
        self.is_catching_up = False
        self._stream.tail.backlog = self._stream.tail.cursor.first_read = 0

    def close(self) -> None:
        if self._run:
            self._run.stop()
        self._stream.pipe.close()

    def _save(self, step: Step, bookmark: str | None) -> None:
        cursor, tail = self.cursor, self._stream.tail
        cursor.bookmark = bookmark or cursor.bookmark
        cursor.line = tail.cursor.line + tail.cursor.open_lines
        step.batch.cursors[cursor.id] = cursor
        # A backlog shows that the source was alive when it was written, and not that it is now.
        written = Place.of(cursor.bookmark or "").time if tail.backlog else step.now
        self._stream.note_write(step, min(written, step.now))
