"""All of a process's sources, read one batch at a time."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from swallowtail.classify.classifier import Classifier
from swallowtail.config.sources import Source
from swallowtail.model.batch import Batch
from swallowtail.model.reading import Cursor, Ledger, SourceState
from swallowtail.sources.discovery import Wanted
from swallowtail.sources.follower import Follower
from swallowtail.sources.journal.directory import JournalDirectory
from swallowtail.sources.journal.reader import JournalSource
from swallowtail.sources.journal.system import SystemJournal
from swallowtail.sources.streams import Input, Stream
from swallowtail.sources.tail import CHUNK, Identify, Step

STDIN = "stdin"
_QUIET_STDIN = "stdin:quiet"  # a feed of its own, so that it mutes no other pipe

Journal = SystemJournal | JournalDirectory


@dataclass
class Positions:
    """What was saved of earlier reading."""

    cursors: list[Cursor] = field(default_factory=list)
    ledgers: list[Ledger] = field(default_factory=list)
    sources: list[SourceState] = field(default_factory=list)


class Shipper:
    def __init__(
        self, saved: Positions, ids: Iterator[int], wake: Callable[[], None], chunk: int = CHUNK
    ) -> None:
        self.files = Follower(saved.cursors, saved.ledgers, saved.sources)
        self._bookmarks: dict[str, dict[str, Cursor]] = defaultdict(dict)  # by journal, then by id
        for cursor in saved.cursors:
            if cursor.bookmark is not None:
                self._bookmarks[cursor.family][cursor.id] = cursor
        self._ledgers = {ledger.id: ledger for ledger in saved.ledgers}
        self._states = {state.id: state for state in saved.sources}
        self._ids, self._wake, self._chunk = ids, wake, chunk
        self._journals: dict[str, Journal] = {}
        self._inputs: list[Input] = []
        self._starting = True
        self.is_awaited: Callable[[], bool] = lambda: False
        self.identify: Identify | None = None

    @property
    def has_more(self) -> bool:
        return self.files.has_more or any(each.has_more for each in self._others())

    @property
    def is_catching_up(self) -> bool:
        return self.files.is_catching_up or any(each.is_catching_up for each in self._others())

    def is_done_with(self, patterns: Collection[str]) -> bool:
        """For sources that are read once."""
        journals = (journal for name, journal in self._journals.items() if name in patterns)
        return self.files.is_done_with(patterns) and not any(j.is_catching_up for j in journals)

    @property
    def has_streams(self) -> bool:
        return bool(self._others())

    def ledgers(self, patterns: Collection[str] | None = None) -> list[Ledger]:
        if patterns is None:
            return list((self._ledgers | self.files.ledgers()).values())
        others = [self._ledgers[name] for name in self._journals if name in patterns]
        return [*(family.ledger for family in self.files.families(patterns)), *others]

    def add_input(self, pieces: Iterable[bytes], now: datetime, *, quiet: bool) -> Input:
        ledger = self._ledgers.setdefault(STDIN, Ledger(id=STDIN, pattern=STDIN))
        state = self._state(_QUIET_STDIN if quiet else STDIN, now)
        stream = Stream(Source(paths=(STDIN,)), ledger, state, self._wake)
        stream.pipe.attach(pieces)
        self._inputs.append(Input(stream, now))
        return self._inputs[-1]

    def step(
        self,
        classifier: Classifier,
        wanted: Wanted,
        now: datetime,
        *,
        thorough: bool = True,
        touched: Collection[str] | None = None,
    ) -> Batch:
        step = Step(classifier, self._ids, now, Batch(), self._chunk, self._starting)
        step.is_awaited, self._starting = self.is_awaited, False
        step.identify = self.identify
        self.files.step(step, wanted, thorough=thorough, touched=touched)
        journals = [each for each in wanted.sources if each.type == "journal"]
        self._step_journals(step, journals, wanted.final)
        for each in self._inputs:
            each.step(step)
        self._inputs = [each for each in self._inputs if not each.stream.is_done]
        return step.batch

    def close(self) -> None:
        self.files.close()
        for journal in self._journals.values():
            journal.close()

    def _others(self) -> list[Journal | Input]:
        return [*self._journals.values(), *self._inputs]

    def _state(self, name: str, now: datetime) -> SourceState:
        return self._states.setdefault(name, SourceState(id=name, first_seen=now))

    def _step_journals(self, step: Step, sources: Iterable[Source], final: Collection[str]) -> None:
        wanted = {source.patterns[0]: source for source in sources}
        for name, journal in list(self._journals.items()):
            if journal.source.settings != wanted.get(name):
                self._journals.pop(name).close()
        for name, source in wanted.items():
            if name not in self._journals:
                ledger = step.batch.ledgers[name] = self._ledgers.setdefault(
                    name, Ledger(id=name, pattern=name)
                )
                state = step.batch.sources[name] = self._state(name, step.now)
                shared = JournalSource(source, ledger, state, self._wake, follow=name not in final)
                kind = JournalDirectory if source.directory else SystemJournal
                self._journals[name] = kind(shared, self._bookmarks[name])
            self._journals[name].step(step)
