"""All of a process's sources, read one batch at a time."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from swallowtail.classify.classifier import Classifier
from swallowtail.config.sources import Source
from swallowtail.model.batch import Batch
from swallowtail.model.reading import Cursor, Ledger, SourceState
from swallowtail.sources.discovery import Wanted
from swallowtail.sources.follower import Follower
from swallowtail.sources.journal import Journal
from swallowtail.sources.streams import Pipe, Stream
from swallowtail.sources.tail import CHUNK, Identify, Step

STDIN = "stdin"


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
        self._bookmarks = {each.id: each for each in saved.cursors if each.bookmark is not None}
        self._ledgers = {ledger.id: ledger for ledger in saved.ledgers}
        self._states = {state.id: state for state in saved.sources}
        self._ids, self._wake, self._chunk = ids, wake, chunk
        self._journals: dict[str, Journal] = {}
        self._streams: list[Stream] = []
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
        families = self.files.families(patterns)
        return (
            not self.files.is_unsteady
            and not any(each.has_more or each.is_settling or each.is_flushing for each in families)
            and all(each.is_read for name, each in self._journals.items() if name in patterns)
            and not any(each.ledger.id in patterns for each in self._streams)
        )

    @property
    def has_streams(self) -> bool:
        return bool(self._others())

    def ledgers(self, patterns: Collection[str] | None = None) -> list[Ledger]:
        if patterns is None:
            return list((self._ledgers | self.files.ledgers()).values())
        others = [
            self._ledgers[name] for name in patterns if name == STDIN or name in self._journals
        ]
        return [*(family.ledger for family in self.files.families(patterns)), *others]

    def feeds(self, patterns: Collection[str]) -> set[str]:
        """Those of the events that these patterns give."""
        return {ledger.pattern for ledger in self.ledgers(patterns)}

    def add_stream(self, name: str, opener: Callable[[], int], now: datetime) -> None:
        ledger = self._ledgers.setdefault(name, Ledger(id=name, pattern=name))
        pipe = Pipe(opener, self._wake)
        self._streams.append(
            Stream(name, Source(paths=(name,)), pipe, ledger, self._state(name, now))
        )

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
        for stream in self._streams:
            stream.step(step)
        self._streams = [stream for stream in self._streams if not stream.is_done]
        return step.batch

    def close(self) -> None:
        self.files.close()
        for journal in self._journals.values():
            journal.close()

    def _others(self) -> list[Journal | Stream]:
        return [*self._journals.values(), *self._streams]

    def _state(self, name: str, now: datetime) -> SourceState:
        return self._states.setdefault(name, SourceState(id=name, first_seen=now))

    def _step_journals(self, step: Step, sources: Iterable[Source], final: Collection[str]) -> None:
        wanted = {source.patterns[0]: source for source in sources}
        for name, journal in list(self._journals.items()):
            if journal.source != wanted.get(name):
                self._journals.pop(name).close()
        for name, source in wanted.items():
            if name not in self._journals:
                blank = Cursor(id=name, family=name, pattern=name, path=name, bookmark="")
                cursor = self._bookmarks.setdefault(name, blank)
                ledger = self._ledgers.setdefault(name, Ledger(id=name, pattern=name))
                state = step.batch.sources[name] = self._state(name, step.now)
                self._journals[name] = Journal(
                    source, cursor, ledger, state, self._wake, follow=name not in final
                )
            self._journals[name].step(step)
