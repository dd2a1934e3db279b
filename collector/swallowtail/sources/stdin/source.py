"""Reads the pipes that were given to `ingest` or `ship`. They share the one ledger, `stdin`."""

import copy
from collections.abc import Callable, Iterable
from datetime import datetime

from swallowtail.config.sources import Source
from swallowtail.model.reading import FlawCount, Ledger, SourceState
from swallowtail.sources.protocol import EventSource, ReadStep
from swallowtail.sources.streams import Stream
from swallowtail.sources.tail import IDLE

STDIN = "stdin"
_QUIET_STDIN = "stdin:quiet"  # a feed of its own, so that it mutes no other pipe
_BACKLOG = 1 << 15  # a live writer does not give so many bytes in one step
_NO_FLAWS = FlawCount(0, "", 0)


class IngestedPipe:
    """One pipe, with its own share of the counts in the common ledger."""

    def __init__(self, stream: Stream, now: datetime) -> None:
        self.stream = stream
        self.share = Ledger(id=stream.ledger.id, pattern=stream.state.id)
        self.is_catching_up = True
        self._backlog_at = now

    def read(self, step: ReadStep) -> None:
        stream = self.stream
        ledger_before = copy.deepcopy(stream.ledger)
        events_before = len(step.batch.events)
        consumed = stream.read(step)
        if consumed:
            stream.note_write(step, step.now)
            self._count_since(ledger_before)

        problem = self.share.error = stream.pipe.problem
        if (consumed or problem) and problem != stream.ledger.error:
            step.note_problem(stream.ledger, problem)

        new_events = step.batch.events[events_before:]
        if consumed >= _BACKLOG or any(event.catch_up for event in new_events):
            self._backlog_at = step.now
        # A short pause does not mean that the backlog is over.
        self.is_catching_up = not stream.is_done and step.now - self._backlog_at < IDLE

    def _count_since(self, before: Ledger) -> None:
        """Add to this pipe's share what the common ledger has gained."""
        share, after = self.share, self.stream.ledger
        share.lines += after.lines - before.lines
        share.recognition = after.recognition
        share.events += after.events - before.events
        for name in before.flaws.keys() | after.flaws.keys():
            latest = after.flaws.get(name, _NO_FLAWS)
            added = latest.count - before.flaws.get(name, _NO_FLAWS).count
            if added:
                count = share.flaws.get(name, _NO_FLAWS).count + added
                share.flaws[name] = FlawCount(count, latest.path, latest.line)


class StdinSource(EventSource):
    """Every pipe that has not yet been read to its end."""

    def __init__(
        self, ledgers: dict[str, Ledger], states: dict[str, SourceState], wake: Callable[[], None]
    ) -> None:
        self._ledgers = ledgers
        self._states = states
        self._wake = wake
        self._pipes: list[IngestedPipe] = []

    def attach(
        self, pieces: Iterable[bytes], now: datetime, *, quiet: bool, source: Source | None = None
    ) -> IngestedPipe:
        """Begin to read a pipe. Nobody is to be told of a `quiet` one's events."""
        feed = _QUIET_STDIN if quiet else STDIN
        ledger = self._ledgers.setdefault(STDIN, Ledger(id=STDIN, pattern=STDIN))
        ledger.recognition = None  # an earlier pipe's layout says nothing of this one's
        state = self._states.setdefault(feed, SourceState(id=feed, first_seen=now))
        stream = Stream(source or Source(paths=(STDIN,)), ledger, state, self._wake)
        stream.pipe.attach(pieces)
        pipe = IngestedPipe(stream, now)
        self._pipes.append(pipe)
        return pipe

    @property
    def is_open(self) -> bool:
        return bool(self._pipes)

    @property
    def has_more(self) -> bool:
        return any(pipe.stream.has_more for pipe in self._pipes)

    @property
    def is_catching_up(self) -> bool:
        return any(pipe.is_catching_up for pipe in self._pipes)

    def read(self, step: ReadStep) -> None:
        for pipe in self._pipes:
            pipe.read(step)
        self._pipes = [pipe for pipe in self._pipes if not pipe.stream.is_done]

    def committed(self) -> None:
        """Do nothing, since a pipe's writer cannot be answered."""

    def close(self) -> None:
        """Leave the pipes open, since they belong to the `ingest` that gave them."""
