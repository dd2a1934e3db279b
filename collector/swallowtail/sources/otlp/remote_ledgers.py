"""Keeps the collector's books on each remote feed: its state, its ledgers and its gaps."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from swallowtail.model.batch import Batch
from swallowtail.model.container_paths import is_container_log
from swallowtail.model.environments import as_name
from swallowtail.model.reading import Flaw, FlawCount, Gap, Ledger, SourceState
from swallowtail.model.state import State
from swallowtail.otlp.heartbeats import ExpectedSource, LogStatus, Loss, ShipperHeartbeat

OVERFLOW = "otlp:(others)"  # the feed that hosts share once there are too many
_NOTE_ALIVE_EVERY = timedelta(minutes=1)


class RemoteLedgers:
    """Write changes into one batch, since the state itself may change only in a transaction."""

    def __init__(self, state: State, batch: Batch, now: datetime, max_feeds: int) -> None:
        self._state = state
        self._batch = batch
        self._now = now
        self._max_feeds = max_feeds
        self._by_feed: dict[str, Ledger] = {}

    def of_feed(self, feed: str) -> Ledger:
        """Return the batch's copy of the ledger in which a feed's records are counted."""
        if feed not in self._by_feed:
            self._by_feed[feed] = self._copy_into_batch(feed)
        return self._by_feed[feed]

    def note_alive(self, feed: str) -> SourceState:
        """Record that a feed was heard from, and return its state, which is in the batch."""
        source = replace(self._source(feed) or self._new_source(feed))
        hour = self._now.replace(minute=0, second=0, microsecond=0)
        if source.last_write is None or source.last_write < hour:
            self._batch.alive.add((feed, hour))
        source.last_write = self._now
        self._batch.sources[feed] = source
        return source

    def record_heartbeat(self, heartbeat: ShipperHeartbeat, feed: str) -> None:
        """Record what a heartbeat says of its shipper and its logs."""
        source = self.note_alive(feed)
        source.expect_every = heartbeat.expect_every
        source.environment = as_name(heartbeat.environment)
        for status in heartbeat.logs:
            id = f"{feed} {status.path}"
            known = self._batch.ledgers.get(id) or self._state.ledgers.get(id)
            ledger = self._ledger_from(status, feed, known)
            deserves_ledger = status.is_log or status.error or known
            if deserves_ledger and ledger != known:
                self._batch.ledgers[id] = ledger
        if heartbeat.all_logs == len(heartbeat.logs):
            self._forget_containers(feed, but={f"{feed} {each.path}" for each in heartbeat.logs})
        for expected in heartbeat.expectations:
            self._expect(expected, feed)

    def record_loss(self, loss: Loss, feed: str) -> str | None:
        """Announce or withdraw a gap. Return the gap's id if it is a new one."""
        id = f"{feed} {loss.id}"
        if loss.closed:
            self.close_gap(id)
            return None
        if self._state.gaps.get(id) or self._is_announced_by_store(loss, feed):
            return None
        ledger_id = f"{feed} {loss.path}"
        if self._state.ledgers.get(ledger_id) is None:  # `status` shows a gap under its ledger
            self._batch.ledgers.setdefault(ledger_id, Ledger(id=ledger_id, pattern=feed))
        gap = Gap(
            id=id,
            family=ledger_id,
            time=self._now,  # when it is heard of, so that a gap from a long outage still alerts
            bytes=loss.bytes,
            reason=loss.reason,
            events=loss.events,
            since=loss.since,
        )
        self._batch.gaps.append(gap)
        return id

    def close_gap(self, id: str) -> None:
        self._batch.gaps = [gap for gap in self._batch.gaps if gap.id != id]
        if self._state.gaps.get(id):
            self._batch.closed_gaps.append(id)

    def release(self, feed: str) -> None:
        """Stop expecting a feed and its logs."""
        source = self._source(feed)
        if source:
            self._batch.sources[feed] = replace(source, expect_every=None)
        self.drop_logs(feed)
        self._forget_containers(feed, but=set())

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

    def _forget_containers(self, feed: str, *, but: set[str]) -> None:
        """Forget the logs of a shipper's containers, other than those with these ids."""
        for ledger in [*self._state.ledgers, *self._batch.ledgers.values()]:
            if ledger.pattern == feed and ledger.id not in but and is_container_log(ledger.id):
                self._batch.ledgers.pop(ledger.id, None)
                self._batch.forgotten_ledgers.append(ledger.id)

    def _copy_into_batch(self, feed: str) -> Ledger:
        ledgers = self._batch.ledgers
        is_new = feed not in ledgers and self._state.ledgers.get(feed) is None
        if is_new and len(self._state.sources) + len(self._batch.sources) >= self._max_feeds:
            feed = OVERFLOW
        if feed not in ledgers:
            known = self._state.ledgers.get(feed) or Ledger(id=feed, pattern=feed)
            ledgers[feed] = replace(
                known, flaws=dict(known.flaws), last_write=self._now, is_dropped=False
            )
            if not self._was_noted_lately(feed):  # saving it with every batch would slow them
                self.note_alive(feed)
        return ledgers[feed]

    def _was_noted_lately(self, feed: str) -> bool:
        source = self._state.sources.get(feed)
        if source is None or source.last_write is None:
            return False
        is_same_hour = source.last_write.hour == self._now.hour
        return is_same_hour and abs(self._now - source.last_write) < _NOTE_ALIVE_EVERY

    def _expect(self, expected: ExpectedSource, feed: str) -> None:
        id = f"{feed} {expected.name}"
        known = self._source(id)
        if known or expected.every:
            self._batch.sources[id] = replace(
                known or self._new_source(id),
                last_write=self._ago(expected.write_age),
                expect_every=expected.every,
            )

    def _is_announced_by_store(self, loss: Loss, feed: str) -> bool:
        """Return whether the store has measured the same loss itself, as it does if it can."""
        if not loss.is_shortfall:
            return False
        measured = [gap.events or 0 for gap in self._state.gaps if gap.family == feed]
        return sum(measured) >= (loss.events or 1)

    def _ledger_from(self, status: LogStatus, feed: str, known: Ledger | None) -> Ledger:
        ledger = Ledger(
            id=f"{feed} {status.path}",
            pattern=feed,
            lines=status.lines,
            events=status.events,
            flaws={
                name: FlawCount(*count)
                for name, count in status.flaws.items()
                if name in Flaw.__members__  # a newer shipper may know of more
            },
            error=status.error,
            is_dropped=status.is_dropped,
            shipped_from=status.source,
            past=status.past,
            recognition=status.recognition,
        )
        # Times that are known are kept, since an age gives a slightly different one each time.
        known = known or Ledger(id=ledger.id, pattern=feed, lines=-1)
        if status.error:
            ledger.error_since = known.error_since or self._ago(status.error_age)
        if status.deleted_age is not None:
            ledger.deleted_at = known.deleted_at or self._ago(status.deleted_age)
        if known.lines == status.lines:
            ledger.last_write = known.last_write
        elif status.write_age is not None:
            ledger.last_write = self._ago(status.write_age)
        return ledger

    def _source(self, id: str) -> SourceState | None:
        return self._batch.sources.get(id) or self._state.sources.get(id)

    def _new_source(self, id: str) -> SourceState:
        return SourceState(id=id, first_seen=self._now, remote=True)

    def _ago(self, seconds: float) -> datetime:
        return self._now - timedelta(seconds=seconds)
