"""The transaction: one batch's events, its read positions, the rules' state and the notices owed.

A crash keeps all four or none. So each event is stored exactly once, and each notice is delivered
at least once. Nothing is sent from here: `notify.outbox` sends what has been committed.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from swallowtail.alerts import evaluate, issue_alerts
from swallowtail.alerts.dispatch import dispatch
from swallowtail.alerts.notification_policy import CatchUpStatus
from swallowtail.alerts.trend_findings import TrendFindings
from swallowtail.classify.environment_cap import cap_environments
from swallowtail.config import Config
from swallowtail.health.evidence import gather_evidence
from swallowtail.issues.claims import Claims, claim_failures, claim_issues
from swallowtail.model.batch import Batch
from swallowtail.model.issues import Sighting
from swallowtail.model.pair import PeerView
from swallowtail.rules.context import Context, Span
from swallowtail.rules.evidence.health import ProcessFacts
from swallowtail.sharing import standing
from swallowtail.sharing.inbox import Inbox
from swallowtail.storage import forgetting
from swallowtail.storage.recovery import rereading
from swallowtail.storage.upgrade import recognition
from swallowtail.store.database import Store
from swallowtail.store.transaction import Transaction

if TYPE_CHECKING:
    from swallowtail.issues.assignment import Assignment


@dataclass
class Work:
    """A batch, with the rules that are due besides those on its events, and who may be told."""

    batch: Batch = field(default_factory=Batch)
    facts: ProcessFacts | None = None  # when set, the rules that watch the clock are run
    interval: bool = False  # whether the rules that read history are run
    trends_are_aside: bool = False  # the trend rules are not among them: another thread runs those
    trend_findings: TrendFindings | None = None  # what that thread has found
    catching_up: bool = False  # what those rules find belongs in the catch-up summary
    catch_up_status: CatchUpStatus = field(default_factory=CatchUpStatus)  # for that summary
    muted: bool = False  # nobody is told of anything
    muted_feeds: frozenset[str] = frozenset()  # nobody is told of these feeds' events
    # In a pair. It is asked late, because the peer may take over while a large batch is stored.
    peer_view: Callable[[], PeerView | None] | None = None
    left_to_peer: Span | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))


def commit(store: Store, config: Config, work: Work, now: datetime) -> None:
    """Store the batch, run the rules, and queue the notices, all in one transaction.

    After an error, it is safe to call this again with the same work.
    """
    batch = work.batch
    with store.transaction() as tx:
        if tx.state.mark("batch") == work.id:
            return  # the error came after the commit was durable
        context = Context(
            config=config,
            state=tx.state,
            history=tx.history,
            now=now,
            catching_up=work.catching_up,
            muted=work.muted,
            muted_feeds=work.muted_feeds,
            left_to_peer=work.left_to_peer,
        )

        if work.interval:
            forgetting.make_room(tx, now)

        # Store the events, each failure with its issue, and how far the sources have been read.
        claims = claim_issues(tx.state, config.registry, now)
        assignment = None
        if batch.size or batch.superseded:
            cap_environments(tx.state, config, batch, now)
            assignment = _store_events(tx, batch, config, claims, now)
        if batch:
            tx.advance(batch)
            gather_evidence(tx.state, batch, now)
            tx.state.set_mark("batch", work.id)

        inbox = Inbox(context, tx.reading) if tx.state.is_paired else None
        if inbox and assignment:
            assignment.opened.difference_update(inbox.follow_issues(assignment.opened))

        # Run the rules, which open, change and end alerts.
        if batch:
            # Events that are read again after a loss must not alert a second time.
            news = rereading.reconcile(tx, batch, config, now)
            sightings = []
            if assignment:
                sightings = assignment.count_failures(news)
                late = assignment.events_to_move()
                sightings += _store_again(tx, late, config, claims, now)
                recognition.recognise(tx, sightings, now)
            evaluate.on_batch(context, news, sightings)
        if work.facts:
            evaluate.on_tick(context, work.facts)
        if work.interval:
            evaluate.on_interval(context)
        if work.trend_findings or (work.interval and not work.trends_are_aside):
            evaluate.on_trends(context, work.trend_findings)
        if inbox:
            inbox.follow_alerts()
            standing.follow_alerts(tx.state, now)

        # Decide who is told, and put their notices in the outbox.
        if work.peer_view:
            context = replace(context, peer=work.peer_view())
        if not work.muted:
            dispatch(context, work.catch_up_status)


def _store_events(
    tx: Transaction, batch: Batch, config: Config, claims: Claims, now: datetime
) -> "Assignment":
    # This needs Arrow, which is slow to import, and a start that reads no event does without it.
    from swallowtail.issues.assignment import Assignment

    superseded = tx.stored_events(batch.superseded)
    tx.withdraw_events(batch.superseded)
    claim = partial(claim_failures, batch, superseded, config.registry, claims)
    claim()
    assignment = Assignment(tx.state, batch, superseded, now)
    merged = assignment.mask_names(claim)
    if merged:
        issue_alerts.follow_issues(tx.state, merged, "Swallowtail", now)
    assignment.give_issues(config.registry)
    tx.add_events(batch.events, batch.blocks)
    return assignment


def _store_again(
    tx: Transaction, ids: list[int], config: Config, claims: Claims, now: datetime
) -> list[Sighting]:
    """Store failures again, as the echoes of a crash that has come after them."""
    events = tx.stored_events(ids)
    if not events:
        return []
    batch = Batch(events=events, superseded=[event.id for event in events])
    return _store_events(tx, batch, config, claims, now).count_failures(batch)
