"""One step of a shipper's reading: from the logs into the spool."""

import dataclasses
import itertools
import time
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from functools import partial

from swallowtail.classify.classifier import Classifier
from swallowtail.config import Config
from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor
from swallowtail.otlp import remote_config
from swallowtail.otlp.event_codec import microseconds
from swallowtail.otlp.heartbeats import ShipperHeartbeat
from swallowtail.otlp.progress import CURSOR_KEY, Checkpoint, StoredProgress
from swallowtail.ship import log_status, recovery
from swallowtail.ship.backlog import Backlog, Lag
from swallowtail.ship.first_readings import FirstReadings
from swallowtail.ship.losses import LossTracker, PendingResend
from swallowtail.ship.numbering import EventNumbering
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.pipes.replays import ReplayFilter
from swallowtail.ship.read_state import (
    FORGOTTEN_KEY,
    ReadState,
    is_file,
    keys_of,
)
from swallowtail.ship.spool import Changes, Spool, SpoolSegment, segments_of
from swallowtail.sources.protocol import ReadLimits, WantedSources
from swallowtail.sources.reader import SourceReader

_CHUNK = 1 << 20


class ShipReader:
    """Read the logs, and save their events in the spool together with the new positions."""

    def __init__(self, options: ShipOptions, spool: Spool, wake: Callable[[], None]) -> None:
        self._options = options
        self._spool = spool
        self._wake = wake
        self._state = ReadState.load(spool)
        self._tracker = LossTracker(spool.load("debt", PendingResend))
        self._revision = spool.get("mark", "revision", int) or 0
        # The keys of positions that have changed, and are not yet on their way to the collector.
        self._unsent_keys = set(spool.load("unshared", bool))
        self.has_inherited = bool(spool.load("joined", bool))
        self._checkpoint_at = 0.0
        self._failed_write: Callable[[], None] | None = None
        self._unregistered_tags: set[str] = set()
        self._classifier = Classifier(Config(), set())
        self._redaction: str | None = None  # None until the collector's settings have come
        self._numbering = EventNumbering(options, self._state.counts, self._tracker)
        self._first_readings = FirstReadings()
        self.replays: ReplayFilter | None = None  # for pipes
        self.sources = self._open_sources()

    @property
    def has_remote_config(self) -> bool:
        return self._redaction is not None

    @property
    def is_done(self) -> bool:
        """Return whether the sources that are read once are wholly in the spool."""
        if not self.has_remote_config or self._failed_write:
            return False
        if self._options.pipes:
            return not self.sources.stdin.is_open
        return self.sources.is_done_with(self._options.wanted.read_once)

    @property
    def is_saved(self) -> bool:
        """Return whether all that was read is in the spool."""
        return self._failed_write is None

    @property
    def has_unsent_positions(self) -> bool:
        return bool(self._unsent_keys)

    def use_config(self, config: Config) -> None:
        """Classify with the collector's settings from here on."""
        if config is self._classifier.config:
            return
        self._retry_write()
        is_first = not self.has_remote_config
        self._classifier = Classifier(config, self._unregistered_tags)
        self._redaction = remote_config.redaction_of(config)
        if is_first:
            self._reopen_sources()
            self._note_host_name()

    def inherit(self, answers: Mapping[Backlog, StoredProgress | None]) -> None:
        """Go on from where this host's earlier shippers had come. This is for a new spool.

        `answers` has None for a collector that could not be asked.
        """
        self._retry_write()
        noted_cursors = list(self._state.cursors)
        recovery.inherit(self._state, [each for each in answers.values() if each], self._tracker)
        changes = self._state.as_changes() | self._tracker.take_changes()
        changes["cursor"] = dict.fromkeys(noted_cursors) | changes["cursor"]
        changes["joined"] = {"collector": True}
        for backlog, stored in answers.items():
            own: Changes = {
                "acknowledged": dict(self._state.as_acknowledged()),
                "mark": {"after": stored.sequence if stored else 0},
            }
            if len(answers) > 1:  # each may lack some of what another had
                own["mark"]["lag"] = Lag.because("inherited")
            changes |= backlog.as_own(own)
        self.has_inherited = True
        self._reopen_sources()
        self._write(partial(self._spool.save, changes))

    def step(
        self, now: datetime, *, thorough: bool, touched: Collection[str] | None = None
    ) -> None:
        """Spool what is new. After a `StoreError`, nothing more is read until that is saved."""
        self._retry_write()
        self._numbering.places.clear()
        wanted = self._wanted()
        batch = self.sources.step(self._classifier, wanted, now, thorough=thorough, touched=touched)
        self._revision = max(self._revision + 1, microseconds(now))
        statements = []
        if self.replays:
            statements = self.replays.drop_from(batch)
        parcels = list(self._numbering.parcels(batch, self._revision, self._redaction))
        statements += self._first_readings.note(parcels, batch.forgotten_cursors)
        most = self._options.request_events
        piped = []
        if self._options.pipes:
            piped = self._counted_as_forgotten(segments_of(parcels, {}, most))
            parcels = []
        losses = self._tracker.after_step(batch, self._advanced_state(batch), self.sources)
        changes = self._changes(batch)
        changes |= self._spool.for_each_collector("loss", {loss.id: loss for loss in losses})

        checkpoint: Checkpoint = {}
        if self._is_checkpoint_due(has_events=bool(parcels or piped)):
            checkpoint = self._take_checkpoint()
            changes["unshared"] = dict.fromkeys(checkpoint)
        if not (batch or checkpoint or losses or changes["debt"]):
            return
        segments = segments_of(parcels, checkpoint, most)
        if len(segments) > 1:
            segments = segments_of((), self._starts_of_new_files(), most) + segments
        self._write(partial(self._spool.save, changes, piped + segments, statements))

    def heartbeat(self, now: datetime, paused: str | None) -> ShipperHeartbeat:
        """Describe the logs. `paused` says why nothing is being read."""
        return log_status.heartbeat(self._options, self.sources, self._state.sources, now, paused)

    def close(self) -> None:
        self.sources.close()

    @property
    def _is_at_end(self) -> bool:
        return self._options.ends and not self.sources.stdin.is_open

    def _wanted(self) -> WantedSources:
        wanted = self._options.wanted
        if self._options.pipes:
            return dataclasses.replace(wanted, sources=(), settings_from=wanted.sources)
        if not self.has_remote_config:
            files = tuple(source for source in wanted.sources if source.type == "file")
            return dataclasses.replace(wanted, sources=files)
        return wanted

    def _open_sources(self) -> SourceReader:
        # With nothing to classify by, the files are only noted, so that a rotation is followed.
        limits = ReadLimits(chunk=_CHUNK if self.has_remote_config else 0)
        saved = self._state.as_saved_positions()
        reader = SourceReader(saved, itertools.count(1), self._wake, limits)
        reader.identify = self._identify
        return reader

    def _reopen_sources(self) -> None:
        self.sources.close()
        self.sources = self._open_sources()

    def _write(self, write: Callable[[], None]) -> None:
        """Write to the spool. If that fails, it is tried again before anything else is done."""
        self._failed_write = write
        self._retry_write()

    def _retry_write(self) -> None:
        if self._failed_write:
            self._failed_write()
            self._failed_write = None

    def _note_host_name(self) -> None:
        """Send all positions under a new host name, since the collector keeps them by name."""
        if self._spool.get("name", "host", str) != self._options.host:
            self._unsent_keys.update(self._state.all_keys())
            changes: Changes = {
                "name": {"host": self._options.host},
                "unshared": dict.fromkeys(self._unsent_keys, True),
            }
            self._write(partial(self._spool.save, changes))

    def _identify(self, cursor: Cursor, chunk: bytes, events: list[Event]) -> None:
        self._numbering.identify(cursor, chunk, events)
        if self.replays:
            self.replays.look_at(cursor, chunk, events)

    def _counted_as_forgotten(self, segments: list[SpoolSegment]) -> list[SpoolSegment]:
        """Give each segment of a pipe's events the total so far, which is their only position.

        They cannot be read again, as a forgotten file's cannot, so the total tells their loss.
        """
        for segment in segments:
            self._state.forgotten += sum(self._numbering.is_new(each) for each in segment.parcels)
            segment.positions = self._state.checkpoint([FORGOTTEN_KEY], self._options.host)
        return segments

    def _advanced_state(self, batch: Batch) -> ReadState:
        """Take in the positions that a batch leads to."""
        state = self._state
        state.cursors |= batch.cursors
        state.ledgers |= batch.ledgers
        state.sources |= batch.sources
        return state

    def _changes(self, batch: Batch) -> Changes:
        """Drop what a batch has forgotten, and return its positions as changes to the spool."""
        state = self._state
        changes = self._tracker.take_changes()
        forgotten = batch.forgotten_cursors
        for id in forgotten:
            state.forget(id)
        for id in batch.forgotten_ledgers:
            state.ledgers.pop(id, None)

        keys = []
        if self.has_remote_config:  # until then none is sent, and then all are
            ledgers = [*batch.ledgers, *batch.forgotten_ledgers]
            keys = keys_of([*batch.cursors, *forgotten], ledgers, batch.sources)
            if forgotten:
                keys.append(FORGOTTEN_KEY)
        self._unsent_keys.update(keys)

        streams = {stream for stream, _ in self._numbering.places.values()}
        streams.update(changes["debt"], forgotten)
        return changes | {
            "cursor": {**batch.cursors, **dict.fromkeys(forgotten)},
            "count": {stream: state.counts.get(stream) for stream in streams},
            "ledger": {**batch.ledgers, **dict.fromkeys(batch.forgotten_ledgers)},
            "source": dict(batch.sources),
            "mark": {"revision": self._revision, "forgotten": state.forgotten},
            "unshared": dict.fromkeys(keys, True),
        }

    def _is_checkpoint_due(self, *, has_events: bool) -> bool:
        if not (self._unsent_keys and self.has_remote_config):
            return False
        if has_events:
            return True
        # Without events, positions wait for an idle collector, and as long as a heartbeat does.
        has_waited = time.monotonic() - self._checkpoint_at >= self._options.heartbeat_seconds
        return (has_waited or self._is_at_end) and not min(self._spool.waiting.values())

    def _take_checkpoint(self) -> Checkpoint:
        checkpoint = self._state.checkpoint(sorted(self._unsent_keys), self._options.host)
        self._unsent_keys = set()
        self._checkpoint_at = time.monotonic()
        return checkpoint

    def _starts_of_new_files(self) -> Checkpoint:
        """Return the start of each file whose first event was read in this step.

        If only some of the step's requests arrive, a shipper that takes over needs the cursor's id,
        to give those events the same ids.
        """
        state = self._state
        new_files = []
        for stream, number in self._numbering.places.values():
            if number == 1:
                counted = state.counted(stream)
                if counted and is_file(counted.cursor):
                    new_files.append(counted)
        host = self._options.host
        ledgers = {each.cursor.family for each in new_files} & state.ledgers.keys()
        checkpoint = state.checkpoint(keys_of((), ledgers, state.sources), host)
        for counted in new_files:
            checkpoint[CURSOR_KEY + counted.cursor.id] = counted.at_start().as_position(host)
        return checkpoint
