"""One step of a shipper's reading: from the files into the spool."""

import dataclasses
import itertools
import secrets
from collections.abc import Callable, Iterator
from datetime import datetime

from swallowtail.classify.classifier import Classifier
from swallowtail.config import Config
from swallowtail.model.batch import Batch
from swallowtail.model.reading import Cursor, Ledger, SourceState
from swallowtail.otlp import briefing
from swallowtail.otlp.heartbeats import MAX_ENTRIES, Account, Expectation, Heartbeat, Loss
from swallowtail.otlp.whole import Parcel
from swallowtail.ship.plan import Plan
from swallowtail.ship.spool import Changes, Spool
from swallowtail.sources.shipper import Positions, Shipper

_CHUNK = 1 << 20
_LONGEST_AGE = 1e9


class Reader:
    def __init__(self, plan: Plan, spool: Spool, wake: Callable[[], None]) -> None:
        self._plan, self._spool, self._wake = plan, spool, wake
        self._states = spool.load("source", SourceState)
        self._revision = spool.load("mark", int).get("revision", 0)
        self._pending: tuple[Changes, list[Parcel]] | None = None
        self._unregistered: set[str] = set()
        self._classifier = Classifier(Config(), set())
        self._redaction: str | None = None  # None until the first briefing
        # With nothing to classify by, the files are only noted, so that a rotation is followed.
        self.shipper = self._open(chunk=0)

    @property
    def is_briefed(self) -> bool:
        return self._redaction is not None

    @property
    def is_done(self) -> bool:
        """For sources that are read once."""
        patterns = self._plan.wanted.final
        return self.is_briefed and not self._pending and self.shipper.is_done_with(patterns)

    def adopt(self, config: Config) -> None:
        if config is self._classifier.config:
            return
        self._flush()
        if not self.is_briefed:
            self.shipper.close()
            self.shipper = self._open(_CHUNK)
        self._classifier = Classifier(config, self._unregistered)
        self._redaction = briefing.redaction_of(config)

    def step(self, now: datetime, *, thorough: bool) -> None:
        """After a `StoreError` nothing more is read until what was read has been saved."""
        self._flush()
        wanted = self._plan.wanted
        if not self.is_briefed:
            files = tuple(source for source in wanted.sources if source.type == "file")
            wanted = dataclasses.replace(wanted, sources=files)
        if batch := self.shipper.step(self._classifier, wanted, now, thorough=thorough):
            self._revision += 1
            self._states |= batch.sources
            self._pending = self._changes(batch), list(self._parcels(batch))
            self._flush()

    def heartbeat(self, now: datetime, paused: str | None) -> Heartbeat:
        """`paused` says why nothing is being read."""
        every, folder = self._plan.expect_every, str(self._plan.folder)
        accounts = [*self._accounts(now), Account(path=folder, error=paused, is_log=False)]
        accounts.sort(key=lambda each: (not each.error, each.write_age or 0))
        return Heartbeat(
            expect_every=every.total_seconds() if every else None,
            accounts=accounts[:MAX_ENTRIES],
            expectations=self._expectations(now)[:MAX_ENTRIES],
        )

    def _open(self, chunk: int) -> Shipper:
        cursors, ledgers = self._spool.load("cursor", Cursor), self._spool.load("ledger", Ledger)
        saved = Positions([*cursors.values()], [*ledgers.values()], [*self._states.values()])
        # Numbers start at random, so that a copy of this folder, on a cloned machine or from a
        # backup, never gives two events one uid.
        return Shipper(saved, itertools.count(secrets.randbits(62)), self._wake, chunk)

    def _flush(self) -> None:
        if self._pending:
            self._spool.save(*self._pending)
            self._pending = None

    def _changes(self, batch: Batch) -> Changes:
        losses = {id: Loss(id, "", None, "", closed=True) for id in batch.closed_gaps}
        losses |= {gap.id: Loss(gap.id, gap.family, gap.bytes, gap.reason) for gap in batch.gaps}
        return {
            "cursor": batch.cursors | dict.fromkeys(batch.forgotten_cursors),
            "ledger": batch.ledgers,
            "source": batch.sources,
            "loss": losses,
            "mark": {"revision": self._revision},
        }

    def _parcels(self, batch: Batch) -> Iterator[Parcel]:
        withdrawn = set(batch.superseded).difference(event.id for event in batch.events)
        versions = [*((id, None) for id in withdrawn), *((e.id, e) for e in batch.events)]
        for id, event in versions:
            uid = f"{self._plan.host}-{id:016x}"
            yield Parcel(uid, self._revision, event, redaction=self._redaction)

    def _accounts(self, now: datetime) -> list[Account]:
        """What is no longer followed is listed too, without its error, so that its alert ends."""
        followed = {pattern for source in self._plan.wanted.sources for pattern in source.patterns}
        current = {ledger.id for ledger in self.shipper.ledgers(followed)}
        accounts = {id: Account(path=id, is_log=False) for id in self._states}
        for ledger in self.shipper.ledgers():
            accounts[ledger.id] = _account(ledger, now, followed=ledger.id in current)
        for id, state in self._states.items():
            if state.unmatched_since and id in followed:
                accounts[id].error = "it matches no file"
                accounts[id].error_age = _age(state.unmatched_since, now)
        return list(accounts.values())

    def _expectations(self, now: datetime) -> list[Expectation]:
        found = {id: Expectation(id, None, 0) for id in self._states}
        for source in self._plan.wanted.sources:
            states = [self._states[each] for each in source.patterns if each in self._states]
            if source.expect_every and states:
                writes = [state.last_write for state in states if state.last_write]
                age = _age(max(writes or [state.first_seen for state in states]), now)
                name, every = source.patterns[0], source.expect_every.total_seconds()
                found[name] = Expectation(name, every, age)
        return list(found.values())


def _account(ledger: Ledger, now: datetime, *, followed: bool) -> Account:
    return Account(
        path=ledger.id,
        lines=max(ledger.lines, 0),
        events=max(ledger.events, 0),
        flaws={name: (each.count, each.path, each.line) for name, each in ledger.flaws.items()},
        error=ledger.error if followed else None,
        error_age=_age(ledger.error_since or now, now),
        write_age=_age(ledger.last_write, now) if ledger.last_write else None,
    )


def _age(moment: datetime, now: datetime) -> float:
    return min(max((now - moment).total_seconds(), 0), _LONGEST_AGE)
