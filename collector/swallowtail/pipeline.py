"""One batch, one transaction: the events, the read position, the rules' state, the notices owed.

A crash keeps all four or none. That gives exactly-once storage and at-least-once delivery.
"""

import secrets
from dataclasses import dataclass, field
from datetime import datetime

from swallowtail.alerting import evaluate
from swallowtail.alerting.context import Context
from swallowtail.alerting.dispatch import dispatch
from swallowtail.alerting.rules.health import Facts
from swallowtail.alerting.telling import Reading
from swallowtail.config import Config
from swallowtail.health.evidence import gather_evidence
from swallowtail.keeping import rereading
from swallowtail.model.batch import Batch
from swallowtail.store.database import Store


@dataclass
class Work:
    batch: Batch = field(default_factory=Batch)
    facts: Facts | None = None  # when set, the rules that watch the clock are run
    review: bool = False  # and so are those that read history
    reading: Reading = field(default_factory=Reading)
    catching_up: bool = False
    muted: bool = False
    muted_feeds: frozenset[str] = frozenset()
    id: str = field(default_factory=lambda: secrets.token_hex(8))


def commit(store: Store, config: Config, work: Work, now: datetime) -> None:
    """Safe to call again with the same work after an error."""
    batch = work.batch
    with store.transaction() as tx:
        if tx.state.mark("batch") == work.id:
            return  # the error came after the commit was durable
        context = Context(
            config, tx.state, tx.history, now, work.catching_up, work.muted, work.muted_feeds
        )
        if batch:
            tx.withdraw_events(batch.superseded)
            tx.add_events(batch.events, batch.blocks)
            tx.advance(batch)
            gather_evidence(tx.state, batch, now)
            tx.state.set_mark("batch", work.id)
            evaluate.on_batch(context, rereading.square(tx, batch, config, now))
        if work.facts:
            evaluate.on_tick(context, work.facts)
        if work.review:
            evaluate.review(context)
        if not work.muted:
            dispatch(context, work.reading)
