"""One step of a shipper's reading: from the files into the spool."""

import dataclasses
import itertools
import time
from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta
from functools import partial

from swallowtail.classify.classifier import Classifier
from swallowtail.config import Config
from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor
from swallowtail.otlp import briefing
from swallowtail.otlp.heartbeats import Heartbeat
from swallowtail.otlp.progress import Checkpoint, Standing
from swallowtail.otlp.whole import Parcel, microseconds
from swallowtail.ship import accounts, recovery
from swallowtail.ship.losses import Debt, Losses
from swallowtail.ship.numbering import event_ids
from swallowtail.ship.places import FORGOTTEN, Places, Reach, keys_of, shared_place, uid_of
from swallowtail.ship.plan import Plan
from swallowtail.ship.spool import Changes, Spool, segments_of
from swallowtail.sources.shipper import Shipper

_CHUNK = 1 << 20
_SAME_TIME = timedelta(milliseconds=1)


class Reader:
    def __init__(self, plan: Plan, spool: Spool, wake: Callable[[], None]) -> None:
        self._plan, self._spool, self._wake = plan, spool, wake
        self._places = Places.load(spool)
        self._losses = Losses(plan, spool.load("debt", Debt))
        self._revision = spool.load("mark", int).get("revision", 0)
        self._unshared = set(spool.load("unshared", bool))  # keys of positions not yet spooled
        self._shared_at = 0.0
        self._pending: Callable[[], None] | None = None  # a write to the spool
        self._details: dict[int, Parcel] = {}  # of this step's events, by id
        self._unregistered: set[str] = set()
        self._classifier = Classifier(Config(), set())
        self._redaction: str | None = None  # None until the first briefing
        self.shipper = self._open()

    @property
    def is_briefed(self) -> bool:
        return self._redaction is not None

    @property
    def is_done(self) -> bool:
        """For sources that are read once."""
        is_saved = not (self._pending or self._unshared)
        return self.is_briefed and is_saved and self.shipper.is_done_with(self._plan.wanted.final)

    def adopt(self, config: Config) -> None:
        if config is self._classifier.config:
            return
        self._flush()
        was_briefed = self.is_briefed
        self._classifier = Classifier(config, self._unregistered)
        self._redaction = briefing.redaction_of(config)
        if not was_briefed:
            self._reopen()
            self._note_host_name()

    def inherit(self, standing: Standing) -> None:
        """Go on from where this host's earlier shippers had come. For a spool that is new."""
        self._flush()
        noted = list(self._places.cursors)
        self._losses.inherit(self._places, recovery.inherit(self._places, standing))
        changes = self._places.changes()
        changes["cursor"] = dict.fromkeys(noted) | changes["cursor"]
        changes["acknowledged"] = dict(self._places.reaches())
        self._reopen()
        self._write(partial(self._spool.save, changes | {"joined": {"collector": True}}))

    def rewind(self, standing: Standing) -> None:
        """Read again what the collector has acknowledged and lost."""
        self._flush()
        places, reaches = self._places, self._spool.load("acknowledged", Reach)
        stored, losses = recovery.rewind(places, standing, reaches, self._losses)
        self._unshared = set(places.all_keys())
        changes = places.changes() | self._losses.changes(losses)
        changes["unshared"] = dict.fromkeys(self._unshared, True)
        changes["mark"]["after"] = standing.sequence
        self._reopen()
        # A key that only the collector has is of a cursor that has been forgotten since.
        checkpoint: Checkpoint = dict.fromkeys(standing.own_values)
        checkpoint |= stored.share(stored.all_keys(), self._plan.host)
        self._write(partial(self._spool.start_over, changes, checkpoint))

    def step(
        self, now: datetime, *, thorough: bool, touched: Collection[str] | None = None
    ) -> None:
        """After a `StoreError` nothing more is read until what was read has been saved."""
        self._flush()
        wanted = self._plan.wanted
        if not self.is_briefed:
            files = tuple(source for source in wanted.sources if source.type == "file")
            wanted = dataclasses.replace(wanted, sources=files)
        self._details = {}
        batch = self.shipper.step(self._classifier, wanted, now, thorough=thorough, touched=touched)
        self._revision = max(self._revision + 1, microseconds(now))
        parcels = list(self._parcels(batch))
        changes = self._changes(batch)
        closing = self._checkpoint(changes, is_due=bool(parcels))
        if batch or closing or changes["loss"] or changes["debt"]:
            segments = segments_of(parcels, closing)
            if len(segments) > 1:
                segments[:0] = segments_of((), self._opening(parcels))
            self._write(partial(self._spool.append, changes, segments))

    def heartbeat(self, now: datetime, paused: str | None) -> Heartbeat:
        """`paused` says why nothing is being read."""
        return accounts.heartbeat(self._plan, self.shipper, self._places.sources, now, paused)

    def _open(self) -> Shipper:
        # With nothing to classify by, the files are only noted, so that a rotation is followed.
        chunk = _CHUNK if self.is_briefed else 0
        shipper = Shipper(self._places.positions(), itertools.count(1), self._wake, chunk)
        shipper.identify = self._identify
        return shipper

    def _reopen(self) -> None:
        self.shipper.close()
        self.shipper = self._open()

    def _write(self, write: Callable[[], None]) -> None:
        self._pending = write
        self._flush()

    def _flush(self) -> None:
        if self._pending:
            self._pending()
            self._pending = None

    def _note_host_name(self) -> None:
        """The collector keeps positions by host name, so under a new one it needs them all."""
        if self._spool.load("name", str).get("host") != self._plan.host:
            self._unshared.update(self._places.all_keys())
            unshared = dict.fromkeys(self._unshared, True)
            changes: Changes = {"name": {"host": self._plan.host}, "unshared": unshared}
            self._write(partial(self._spool.save, changes))

    def _identify(self, cursor: Cursor, chunk: bytes, events: list[Event]) -> None:
        """Give a chunk's events their ids, and number them among those of their cursor."""
        if not events:
            return
        is_journal = cursor.family in self._plan.journals
        counter = cursor.family if is_journal else cursor.id
        counts = self._places.counts
        read_before = [each.line for each in cursor.open_events]
        ids = event_ids(cursor, chunk, events, is_journal=is_journal)
        for event, id in zip(events, ids, strict=True):
            event.id = id
            if event.line in read_before:
                read_before.remove(event.line)
                continue
            counts[counter] = counts.get(counter, 0) + 1
            self._details[id] = Parcel(
                uid="",
                revision=0,
                event=None,
                is_resent=self._losses.repay(counter, event),
                is_unstamped=event.catch_up and _has_files_time(event, cursor),
                place=(counter, counts[counter]),
            )

    def _parcels(self, batch: Batch) -> Iterator[Parcel]:
        revised = set(batch.superseded)
        for id in revised.difference(event.id for event in batch.events):
            uid = uid_of(self._plan.host, id)
            yield Parcel(uid, self._revision, None, redaction=self._redaction)
        for event in batch.events:
            parcel = self._details.get(event.id) or Parcel("", 0, None)
            parcel.uid, parcel.event = uid_of(self._plan.host, event.id), event
            parcel.redaction = self._redaction
            # A record that is read again replaces its first version only if it has grown since.
            parcel.revision = self._revision if event.id in revised else _length(event)
            yield parcel

    def _changes(self, batch: Batch) -> dict[str, dict[str, object]]:
        """Take in what a batch changes, and return that as changes to the spool."""
        places = self._places
        places.cursors |= batch.cursors
        places.ledgers |= batch.ledgers
        places.sources |= batch.sources
        changes = self._losses.changes(self._losses.after(batch, places, self.shipper))
        gone = batch.forgotten_cursors
        for id in gone:
            places.forget(id)
        counted = [parcel.place[0] for parcel in self._details.values() if parcel.place]
        counters = {*counted, *changes["debt"], *gone}
        keys = keys_of([*batch.cursors, *gone], batch.ledgers, batch.sources)
        keys += [FORGOTTEN] if gone else []
        if not self.is_briefed:
            keys = []  # they are all shared once it is
        self._unshared.update(keys)
        return changes | {
            "cursor": {**batch.cursors, **dict.fromkeys(gone)},
            "count": {counter: places.counts.get(counter) for counter in counters},
            "acknowledged": {id: None for id in gone if id not in places.counts},
            "ledger": dict(batch.ledgers),
            "source": dict(batch.sources),
            "mark": {"revision": self._revision, "forgotten": places.forgotten},
            "unshared": dict.fromkeys(keys, True),
        }

    def _checkpoint(self, changes: dict[str, dict[str, object]], *, is_due: bool) -> Checkpoint:
        """Return the positions to spool now. Without events, they wait as long as a heartbeat."""
        has_waited = time.monotonic() - self._shared_at >= self._plan.beat_every
        is_due = is_due or ((has_waited or self._plan.once) and not self._spool.size)
        if not (is_due and self._unshared and self.is_briefed):
            return {}
        keys, self._unshared = sorted(self._unshared), set()
        self._shared_at = time.monotonic()
        changes["unshared"] = dict.fromkeys(keys)
        return self._places.share(keys, self._plan.host)

    def _opening(self, parcels: list[Parcel]) -> Checkpoint:
        """Return the start of each cursor that has its first event among these.

        If only some of the requests arrive, a shipper that takes over needs the cursor's id, to
        give those events the same ids.
        """
        firsts = [parcel.place[0] for parcel in parcels if parcel.place and parcel.place[1] == 1]
        places = [place for id in firsts if (place := self._places.place(id))]
        files = [place for place in places if place.cursor.bookmark is None]
        ledgers = {place.cursor.family for place in files} & self._places.ledgers.keys()
        opening = self._places.share(keys_of((), ledgers, self._places.sources), self._plan.host)
        for place in files:
            opening[f"cursor {place.cursor.id}"] = shared_place(place.at_start(), self._plan.host)
        return opening


def _length(event: Event) -> int:
    texts = (event.message, event.error, event.traceback, event.fields)
    return 1 + sum(len(text) for text in texts if text)


def _has_files_time(event: Event, cursor: Cursor) -> bool:
    """Return whether the event took its time from its file, for lack of one of its own."""
    written = timedelta(microseconds=cursor.mtime_ns // 1000 - microseconds(event.time))
    return abs(written) < _SAME_TIME or event.time == event.received
