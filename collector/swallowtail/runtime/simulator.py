"""The real pipeline on a store in memory and a clock of its own. Nothing is sent."""

import itertools
from datetime import datetime, timedelta

from swallowtail.alerting.rules.health import Facts
from swallowtail.config import Config
from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.notices import Delivery
from swallowtail.notify import retries
from swallowtail.pipeline import Work, commit
from swallowtail.store.database import Store

_REVIEW_EVERY = timedelta(hours=1)


class Simulator:
    def __init__(self, config: Config, start: datetime) -> None:
        self.config, self.now = config, start
        self.store = Store(None)
        self.sent: list[Delivery] = []
        self._ids = itertools.count(1)
        self._reviewed = self._start = start

    def step(self, batch: Batch | None = None, *, muted: bool = False) -> None:
        batch = batch or Batch()
        for event in batch.events:
            event.id, event.received = next(self._ids), self.now
        review = self.now - self._reviewed >= _REVIEW_EVERY
        self._reviewed = self.now if review else self._reviewed
        feeds = frozenset(event.feed for event in batch.events) if muted else frozenset()
        facts = Facts(self.config.sources, self._start)
        work = Work(batch, facts, review, muted=muted, muted_feeds=feeds)
        commit(self.store, self.config, work, self.now)
        with self.store.transaction() as tx:
            for delivery in tx.state.outbox:
                retries.delivered(tx.state, self.config, delivery, self.now)
                self.sent.append(delivery)

    def feed(self, events: list[Event], *, muted: bool = False) -> None:
        self.step(Batch(events=events), muted=muted)

    def advance(self, until: datetime, every: timedelta = timedelta(minutes=1)) -> None:
        while self.now < until:
            self.now = min(self.now + every, until)
            self.step()
