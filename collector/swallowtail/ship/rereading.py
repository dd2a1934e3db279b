"""Reads the logs again for one collector, while the shipper's own reading goes on ahead.

It runs on that collector's thread, with a copy of the positions, so no other collector notices.
Nothing of it is saved: the collector's positions say how far it has come.
"""

import dataclasses
import itertools
from collections import deque
from datetime import datetime

import msgspec
from msgspec.structs import replace

from swallowtail.classify.classifier import Classifier
from swallowtail.config import Config
from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.otlp import remote_config
from swallowtail.otlp.event_codec import Parcel
from swallowtail.otlp.heartbeats import Loss
from swallowtail.otlp.progress import CURSOR_KEY, Checkpoint, PositionValue, StoredProgress
from swallowtail.ship import first_readings, recovery
from swallowtail.ship.backlog import Backlog, Lag
from swallowtail.ship.losses import MISSED_WHILE_AWAY, LossTracker
from swallowtail.ship.numbering import EventNumbering
from swallowtail.ship.old_ids import OldIds
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.read_state import (
    FORGOTTEN_KEY,
    LEDGER_KEY,
    CountedCursor,
    ReadState,
    is_file,
    keys_of,
    stream_of,
)
from swallowtail.ship.spool import segments_of
from swallowtail.sources.protocol import CHUNK, ReadLimits, WantedSources
from swallowtail.sources.reader import SourceReader

_LIMITS = ReadLimits(chunk=CHUNK // 2)  # short steps, since live events wait between them


class Rereading:
    """Make good one lag. The sender takes from `segments`, and calls `read` when that is empty."""

    def __init__(
        self,
        options: ShipOptions,
        backlog: Backlog,
        lag: Lag,
        stored: StoredProgress,
        config: Config,
    ) -> None:
        if lag.cause in ("added", "inherited") and not (stored.spools or stored.lost):
            lag = backlog.note_newcomer(lag)
        self.lag = lag
        self._options = options
        self._backlog = backlog
        self._classifier = Classifier(config, set())
        self._redaction = remote_config.redaction_of(config)
        with backlog.spool.lock:
            self._state = ReadState.load(backlog.spool)
            acknowledged = backlog.acknowledged()
            # Counting on from here outranks what was sent before, and not what is read later.
            self._revision = backlog.spool.get("mark", "revision", int) or 0
        doubts_unknown = lag.cause in ("lost", "added")
        settled, resends, losses = recovery.rewind(
            self._state, stored, acknowledged, options.folder, doubts_unknown=doubts_unknown
        )
        self.losses = self._as_announced(losses)  # those that are known from the start
        self._resends = dict(resends)  # the tracker's own shrinks
        self._logs = {resend.family for resend in resends.values()}
        self._tracker = LossTracker(resends)
        self._numbering = EventNumbering(options, self._state.counts, self._tracker)
        self._numbering.old_ids = OldIds(backlog.spool)
        self._held_positions: Checkpoint = {}
        self._has_read_all = not resends
        self._wanted = self._sources_to_read()

        # A key that only the collector has is of a file that has been forgotten since.
        known = {*self._state.all_keys(), *keys_of(acknowledged.streams, (), ())}
        checkpoint: Checkpoint = dict.fromkeys(stored.own_values.keys() - known)
        checkpoint |= settled.checkpoint(settled.all_keys(), options.host)
        self.segments = deque(segments_of((), checkpoint, options.request_events))
        saved = self._state.as_saved_positions()
        self._sources = SourceReader(saved, itertools.count(1), lambda: None, _LIMITS)
        self._sources.identify = self._numbering.identify

    @property
    def is_for_newcomer(self) -> bool:
        return self.lag.is_newcomer

    @property
    def is_done(self) -> bool:
        return self._has_read_all and not (self.segments or self._held_positions)

    @property
    def has_more(self) -> bool:
        """Return whether the next step has work without waiting for a journal's reader."""
        return bool(self.segments) or self._has_read_all or self._sources.has_more

    def read(self, now: datetime) -> None:
        """Read a little further. At the end, release the positions that were held back."""
        most = self._options.request_events
        if self._has_read_all:
            self.segments += segments_of((), self._held_positions, most)
            self._held_positions = {}
            return
        self._numbering.places.clear()
        batch = self._sources.step(self._classifier, self._wanted, now, thorough=False, touched=())
        self._state.cursors |= batch.cursors
        self._state.ledgers |= batch.ledgers
        losses = list(self._tracker.end_resends(self._state, self._sources))
        self._revision += bool(batch.superseded)
        parcels = self._owed_parcels(batch)
        self.segments += segments_of(parcels, self._checkpoint(batch), most)
        # A journal's count cannot say which of its events came, so it is read to its end.
        is_in_journal = self._sources.journal.has_more or self._sources.journal.is_catching_up
        self._has_read_all = not (self._tracker.resends or is_in_journal)
        if losses:
            self._backlog.save({"loss": {each.id: each for each in self._as_announced(losses)}})

    def part_positions(self, positions: Checkpoint) -> tuple[Checkpoint, Checkpoint]:
        """Return those of the spool's positions that may be sent now, and those past a hole."""
        early = {key: each for key, each in positions.items() if self._is_past_a_hole(key, each)}
        return {key: each for key, each in positions.items() if key not in early}, early

    def hold(self, positions: Checkpoint) -> None:
        """Keep positions whose own events are stored, to be sent once the holes are filled."""
        self._held_positions |= positions

    def close(self) -> None:
        self._sources.close()

    def _is_past_a_hole(self, key: str, position: PositionValue | None) -> bool:
        if position is None or key == FORGOTTEN_KEY:
            return True  # a file that is forgotten may be one with a hole
        if key.startswith(CURSOR_KEY):
            cursor = msgspec.json.decode(position.value, type=CountedCursor).cursor
            return stream_of(cursor) in self._resends
        return key.startswith(LEDGER_KEY) and key.removeprefix(LEDGER_KEY) in self._logs

    def _sources_to_read(self) -> WantedSources:
        """Return the sources, less the journals that lack nothing. None is followed."""
        wanted = self._options.wanted
        journals = self._options.journals & self._logs
        sources = tuple(
            each for each in wanted.sources if each.type == "file" or each.patterns[0] in journals
        )
        read_once = wanted.read_once | journals
        return dataclasses.replace(wanted, sources=sources, read_once=read_once)

    def _owed_parcels(self, batch: Batch) -> list[Parcel]:
        """Return the parcels of the holes. The spool brings the rest."""
        others = {event.id for event in batch.events if not self._is_owed(event)}
        batch.events = [event for event in batch.events if event.id not in others]
        batch.superseded = [id for id in batch.superseded if id not in others]
        parcels = list(self._numbering.parcels(batch, self._revision, self._redaction))
        first_readings.restore(self._backlog.spool, parcels)
        for event in batch.events:
            event.catch_up |= self.is_for_newcomer
        return parcels

    def _is_owed(self, event: Event) -> bool:
        place = self._numbering.places.get(event.id)
        if place is None:
            return True  # it keeps the id of the half line that it replaces
        stream = place[0]
        resend = self._resends.get(stream)
        return resend is not None and (stream in self._options.journals or resend.covers(event))

    def _checkpoint(self, batch: Batch) -> Checkpoint:
        """Return the positions that a batch leads to, unless they pass events not sent here."""
        ids = []
        for id, cursor in batch.cursors.items():
            stream = stream_of(cursor)
            is_in_hole = stream in self._tracker.resends or cursor.gone_at or not is_file(cursor)
            if stream in self._resends and is_in_hole:
                ids.append(id)
        return self._state.checkpoint(keys_of(ids, (), ()), self._options.host)

    def _as_announced(self, losses: list[Loss]) -> list[Loss]:
        if self.is_for_newcomer:
            return []
        if self.lag.cause != "lost":  # the store cannot have measured this loss itself
            return [replace(each, reason=MISSED_WHILE_AWAY, is_shortfall=False) for each in losses]
        return losses
