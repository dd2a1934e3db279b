"""Moves queued OTLP requests into the collector's batches."""

from collections.abc import Callable
from datetime import datetime, timedelta

from swallowtail.health.findings import LOSS_LASTS
from swallowtail.model.batch import Receipt
from swallowtail.otlp.progress import StoredProgress
from swallowtail.sources.otlp import content_match
from swallowtail.sources.otlp.dedup import Deduplicator
from swallowtail.sources.otlp.gone_senders import forget_gone_senders
from swallowtail.sources.otlp.known_shippers import KnownShippers, stored_progress
from swallowtail.sources.otlp.limits import OtlpLimits
from swallowtail.sources.otlp.queue import RequestPart, RequestQueue
from swallowtail.sources.otlp.remote_ledgers import OVERFLOW
from swallowtail.sources.otlp.spans.merging import ExceptionMerger
from swallowtail.sources.otlp.spans.places import SpanEnding
from swallowtail.sources.protocol import ReadStep
from swallowtail.store import shipping
from swallowtail.store.database import Store
from swallowtail.store.receipts import ReceiptIndex

_RECEIPTS_LAST = timedelta(days=7)
_EXPIRE_EVERY = timedelta(hours=1)
_CATCH_UP_PATIENCE = timedelta(seconds=30)  # for a shipper that dies in the middle of one


class OtlpSource:
    """The `EventSource` for applications and shippers."""

    def __init__(
        self,
        store: Store,
        now: datetime,
        *,
        wake: Callable[[], None],
        is_stalled: Callable[[], bool],
        note_fault: Callable[[str, str | None], None],
        limits: OtlpLimits,
    ) -> None:
        """`note_fault` takes a subject and a summary, which is None once the fault is over."""
        self.limits = limits
        self.queue = RequestQueue(limits, wake, is_stalled)
        self.duplicates = 0  # since the start
        self._store = store
        self._note_fault = note_fault
        self._receipts = ReceiptIndex(store)
        self._catching_up: dict[str, datetime] = {}  # when each such shipper was last heard
        # Nothing expires at the start, so that after a long stop the senders' retries come first.
        self._expired_at = now
        with store.reader(deadline=None) as rows:
            self._shippers = KnownShippers(shipping.processes(rows))
        for host in self._shippers.hosts():
            self._note_clash(host)

    @property
    def has_more(self) -> bool:
        return not self.queue.is_empty

    @property
    def is_catching_up(self) -> bool:
        return bool(self._catching_up)

    def read(self, step: ReadStep) -> None:
        """Add the waiting records to the step's batch."""
        self._expire(step.now)
        parts = self.queue.offer()
        if not parts:
            return

        # Everything that can fail comes before the first change, so that a retry starts clean.
        state = self._store.state()
        ids = [record.receipt for part in parts for record in part.records if record.receipt]
        stored = self._receipts.latest(ids)
        matched = self._match_by_content(parts, stored, step)
        merger = ExceptionMerger(self._receipts, _traces_in(parts), step.now)

        self.queue.note_batched()
        step.batch.receipts += matched.values()
        dedup = Deduplicator(step, state, self._shippers, stored | matched, self.limits, merger)
        for part in parts:
            dedup.add(part)
            self._note_catch_up(part, step.now)
        dedup.finish()
        self.duplicates += dedup.duplicates
        self._receipts.note(step.batch.receipts)
        self._note_faults(step)

    def committed(self) -> None:
        self.queue.note_committed()

    def close(self) -> None:
        self.queue.close()

    def stored_progress(self, host: str, spool: str) -> StoredProgress:
        """Return how far a shipper's events are stored. Any thread may ask."""
        with self._store.reader() as rows:
            processes = shipping.related_processes(rows, host, spool)
            positions = shipping.related_positions(rows, host, spool)
        return stored_progress(processes, positions, host, spool)

    def _match_by_content(
        self, parts: list[RequestPart], stored: dict[str, Receipt], step: ReadStep
    ) -> dict[str, Receipt]:
        """Return receipts for shipped events that have none, but are stored all the same."""
        matched: dict[str, Receipt] = {}
        for part in parts:
            request = part.request
            if request.shipper is None:
                continue
            process = self._shippers.identify(
                request.shipper, request.progress, self._store.state(), step.now
            )
            unknown = [each.content for each in part.records if each.receipt not in stored]
            doubtful = content_match.possibly_stored(process, unknown)
            if doubtful:
                with self._store.reader(deadline=None) as rows:
                    matched |= content_match.find(
                        rows, process, doubtful, step.classifier.config, step.now
                    )
        return matched

    def _note_faults(self, step: ReadStep) -> None:
        changed = step.batch.shippers.processes.values()
        for host in {process.host for process in changed if process}:
            self._note_clash(host)
        if OVERFLOW in step.batch.ledgers:
            summary = (
                f"There are over {self.limits.feeds:,} sources. The events of further OTLP hosts "
                f"are stored, but those hosts are counted and watched only together, as {OVERFLOW}."
            )
            self._note_fault(OVERFLOW, summary)

    def _note_clash(self, host: str) -> None:
        feeds = self._shippers.watched_feeds(host)
        summary = None
        if len(feeds) > 1:
            summary = (
                f'{len(feeds)} shippers share the host name "{host}", and are watched as '
                f"{', '.join(feeds)}. Give each its own --host. If one is gone for good, run "
                f"`swallowtail ship --retire --host {host}`."
            )
        self._note_fault(f"clash {host}", summary)

    def _note_catch_up(self, part: RequestPart, now: datetime) -> None:
        for feed, is_catching_up in part.request.catching_up.items():
            if is_catching_up:
                self._catching_up[feed] = now
            else:
                self._catching_up.pop(feed, None)

    def _expire(self, now: datetime) -> None:
        for feed, heard in list(self._catching_up.items()):
            if abs(now - heard) > _CATCH_UP_PATIENCE:
                del self._catching_up[feed]
        if abs(now - self._expired_at) >= _EXPIRE_EVERY:
            self._expired_at = now
            self._receipts.expire(now - _RECEIPTS_LAST)
            self._make_room_for_senders(now)

    def _make_room_for_senders(self, now: datetime) -> None:
        """Forget the hosts that have gone, and end the fault if there is room again."""
        with self._store.transaction() as tx:
            state = tx.state
            overflow = state.ledgers.get(OVERFLOW)
            overflowed_at = overflow and overflow.last_write
            if not overflowed_at or now - overflowed_at >= LOSS_LASTS:
                self._note_fault(OVERFLOW, None)
            forget_gone_senders(state, now, is_full=len(state.sources) >= self.limits.feeds)


def _traces_in(parts: list[RequestPart]) -> set[str]:
    """Return the keys of the traces whose stored exceptions these records may add to."""
    traces = set()
    for part in parts:
        for record in part.records:
            if record.place:
                traces.add(record.place.trace)
            elif isinstance(record.content, SpanEnding):
                traces.add(record.content.trace)
    return traces
