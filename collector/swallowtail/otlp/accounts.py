"""Keeps the collector's account of each remote feed: its state, its ledgers and its gaps."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from swallowtail.model.batch import Batch
from swallowtail.model.reading import Flaw, FlawCount, Gap, Ledger, SourceState
from swallowtail.model.state import State
from swallowtail.otlp.heartbeats import Account, Heartbeat, Loss


class Accounts:
    """Puts one batch's changes into the batch, since the state may change only in a transaction."""

    def __init__(self, state: State, batch: Batch, now: datetime) -> None:
        self._state, self._batch, self._now = state, batch, now

    def note_alive(self, feed: str) -> SourceState:
        """Record that the feed was heard from. Returns its state, which is in the batch."""
        now = self._now
        known = self._source(feed)
        source = replace(known) if known else SourceState(id=feed, first_seen=now, remote=True)
        hour = now.replace(minute=0, second=0, microsecond=0)
        if source.last_write is None or source.last_write < hour:
            self._batch.alive.add((feed, hour))
        source.last_write = now
        self._batch.sources[feed] = source
        return source

    def record(self, beat: Heartbeat, feed: str) -> None:
        """Record what a heartbeat says of its shipper and its logs."""
        self.note_alive(feed).expect_every = beat.expect_every
        for account in beat.accounts:
            id = f"{feed} {account.path}"
            known = self._batch.ledgers.get(id) or self._state.ledgers.get(id)
            ledger = self._ledger(account, feed, known)
            if ledger != known and (account.is_log or account.error or known):
                self._batch.ledgers[id] = ledger
        for each in beat.expectations:
            id = f"{feed} {each.name}"
            before = self._source(id)
            if before or each.every:
                source = before or SourceState(id=id, first_seen=self._now, remote=True)
                written = self._ago(each.write_age)
                self._batch.sources[id] = replace(
                    source, last_write=written, expect_every=each.every
                )

    def record_loss(self, loss: Loss, feed: str) -> str | None:
        """Announce or withdraw a gap. Returns the id of a new one."""
        id = f"{feed} {loss.id}"
        if loss.closed:
            self.close_gap(id)
            return None
        if self._state.gaps.get(id) or self._is_announced_by_store(loss, feed):
            return None
        family = f"{feed} {loss.path}"
        if self._state.ledgers.get(family) is None:  # `status` shows a gap under its ledger
            self._batch.ledgers.setdefault(family, Ledger(id=family, pattern=feed))
        # It is dated when it is heard of, so that a gap from a long outage still alerts.
        self._batch.gaps.append(
            Gap(
                id=id,
                family=family,
                time=self._now,
                bytes=loss.bytes,
                reason=loss.reason,
                events=loss.events,
                since=loss.since,
            )
        )
        return id

    def close_gap(self, id: str) -> None:
        self._batch.gaps = [gap for gap in self._batch.gaps if gap.id != id]
        if self._state.gaps.get(id):
            self._batch.closed_gaps.append(id)

    def release(self, feed: str) -> None:
        """Stop expecting a feed and its logs."""
        if source := self._source(feed):
            self._batch.sources[feed] = replace(source, expect_every=None)
        self.drop_logs(feed)

    def drop_logs(self, feed: str) -> None:
        """Stop expecting a feed's logs. A later heartbeat brings back those that it lists."""
        for source in [*self._state.sources, *self._batch.sources.values()]:
            if source.id.startswith(f"{feed} "):
                self._batch.sources[source.id] = replace(source, expect_every=None)
        for ledger in [*self._state.ledgers, *self._batch.ledgers.values()]:
            if ledger.pattern == feed:
                self._batch.ledgers[ledger.id] = replace(
                    ledger, error=None, error_since=None, is_dropped=True
                )

    def _is_announced_by_store(self, loss: Loss, feed: str) -> bool:
        """Return whether the store has measured the same loss itself, as it does if it can."""
        if not loss.is_shortfall:
            return False
        measured = [gap.events or 0 for gap in self._state.gaps if gap.family == feed]
        return sum(measured) >= (loss.events or 1)

    def _source(self, id: str) -> SourceState | None:
        return self._batch.sources.get(id) or self._state.sources.get(id)

    def _ago(self, seconds: float) -> datetime:
        return self._now - timedelta(seconds=seconds)

    def _ledger(self, account: Account, feed: str, known: Ledger | None) -> Ledger:
        """Make a ledger. Known times are kept, since an age gives another one at each beat."""
        flaws = {name: each for name, each in account.flaws.items() if name in Flaw.__members__}
        ledger = Ledger(
            id=f"{feed} {account.path}",
            pattern=feed,
            lines=account.lines,
            events=account.events,
            flaws={name: FlawCount(*each) for name, each in flaws.items()},
            error=account.error,
            is_dropped=account.is_dropped,
            shipped_from=account.source,
            past=account.past,
        )
        known = known or Ledger(id=ledger.id, pattern=feed, lines=-1)
        if account.error:
            ledger.error_since = known.error_since or self._ago(account.error_age)
        if account.deleted_age is not None:
            ledger.deleted_at = known.deleted_at or self._ago(account.deleted_age)
        if known.lines == account.lines:
            ledger.last_write = known.last_write
        elif account.write_age is not None:
            ledger.last_write = self._ago(account.write_age)
        return ledger
