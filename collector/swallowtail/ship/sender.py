"""One step of sending to one collector: losses, the oldest events that it lacks, a heartbeat."""

import itertools
import math
import secrets
import time
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from swallowtail.common.logs import log
from swallowtail.common.text import plural
from swallowtail.otlp import event_codec, heartbeats, remote_config
from swallowtail.otlp.client import OtlpClient, RefusedRecords, SendError
from swallowtail.otlp.event_codec import Parcel
from swallowtail.otlp.heartbeats import MAX_ENTRIES, Loss, ShipperHeartbeat
from swallowtail.otlp.progress import AHEAD, STREAM, Checkpoint, StoredProgress
from swallowtail.ship import head_start
from swallowtail.ship.backlog import Backlog, Lag
from swallowtail.ship.briefings import Briefings
from swallowtail.ship.handshake import Handshake
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.rereading import Rereading
from swallowtail.ship.spool import Changes, SpoolSegment
from swallowtail.sources.tail import BACKLOG_AGE

_SOONEST_HEARTBEAT = 0.2  # seconds after the last one, when there is news


class _AnnouncedLoss(Struct):
    """A loss that was sent. It is sent again to a store that has lost that request."""

    loss: Loss
    sequence: int


class ShipSender:
    """Send to one collector from the spool, and from the logs what the spool no longer has."""

    def __init__(
        self, options: ShipOptions, backlog: Backlog, client: OtlpClient, briefings: Briefings
    ) -> None:
        self.backlog = backlog
        self.sent = 0
        self.refused = 0
        self.inherit_from: StoredProgress | None = None  # its answer to a new spool
        # The thread that reads sets these two.
        self.heartbeat: ShipperHeartbeat | None = None
        self.is_reading_backlog = False

        self._options = options
        self._client = client
        self._briefings = briefings
        self._handshake = Handshake(options, backlog, client)
        self.config_digest: str | None = None  # of the settings that this process last fetched
        self._rereading: Rereading | None = None
        self._head_start = backlog.load("has", int)
        self._is_confirmed = False  # the collector has said that it has lost nothing
        self._is_catching_up = False
        self._last_heartbeat: ShipperHeartbeat | None = None
        self._last_heartbeat_at = -math.inf
        self._last_news: object = None

    @property
    def has_sent_all(self) -> bool:
        """Return whether the collector is known to have all that was read."""
        return self._is_confirmed and self.is_up_to_date

    @property
    def is_up_to_date(self) -> bool:
        """Return whether nothing is owed to the collector, as far as it has said."""
        return not self.backlog.size and self.backlog.lag is None

    @property
    def is_waiting_for_logs(self) -> bool:
        """Return whether a further step should follow soon, even if nothing more is spooled."""
        return self._rereading is not None

    def step(self, now: datetime) -> bool:
        """Return whether another step should follow at once. After a `SendError`, call it again."""
        if self.config_digest is None:
            self.fetch_remote_config()
        try:
            return self._send_next(now)
        except SendError as error:  # domain: never-lose-data - what was lost is sent again
            if error.status != AHEAD:
                raise
            log.warning(
                "collector_lost_events", to=self._client.peer, advice="they are being read again"
            )
            self._is_confirmed = False
            self.backlog.note_lost()
            return True

    def fetch_remote_config(self) -> None:
        content = self._client.get(remote_config.PATH)
        if not self._briefings.take(self.backlog, content):
            text = "is not a Swallowtail collector, or is a newer one than this shipper."
            raise SendError(f"{self._client.peer} {text}", 200)
        if self.inherit_from is None and not self.backlog.spool.load("joined", bool):
            self._handshake.introduce()
            self.inherit_from = self._handshake.fetch_stored_progress()
        self.config_digest = remote_config.digest(content)

    def finish(self, heartbeat: ShipperHeartbeat) -> None:
        """Say that this process ends, with all that it has read sent."""
        self._is_catching_up = False
        self._send_losses()
        self._send_heartbeat(heartbeat, has_stopped=True)

    def close(self) -> None:
        """Stop reading again. The spool remembers that the collector lags."""
        rereading, self._rereading = self._rereading, None
        if rereading:
            rereading.close()

    def _send_next(self, now: datetime) -> bool:
        segment, lag = self.backlog.oldest(self._options.request_events)
        if lag and not (self._rereading and self._rereading.lag == lag):
            # Nothing may be sent before it is known which positions would hide a hole.
            return self._begin_rereading(lag)
        # Losses go first, so that no stored position lies past a loss that is not stored.
        self._send_losses()
        rereading = self._rereading
        has_more = False
        if rereading:
            has_more = self._send_reread(rereading, now)
        if segment:
            self._send_spooled(segment, now)
        elif not (self.is_reading_backlog or self._rereading):
            self._is_catching_up = False
        self._send_heartbeat_if_due()
        latest_digest = self._client.headers.get(remote_config.HEADER, self.config_digest)
        if latest_digest != self.config_digest:
            self.fetch_remote_config()
        return has_more or segment is not None

    def _send_spooled(self, segment: SpoolSegment, now: datetime) -> None:
        rereading = self._rereading
        early: Checkpoint = {}
        if rereading:
            segment.positions, early = rereading.part_positions(segment.positions)
        self.backlog.acknowledge(segment, self._send_segment(segment, now))
        if rereading:
            rereading.hold(early)

    def _begin_rereading(self, lag: Lag) -> bool:
        """Find out what the collector lacks, and return whether that could be done yet."""
        config = self._briefings.config
        if config is None or self.heartbeat is None:
            return False  # the logs have not been looked at
        self.close()
        if lag.cause == "inherited":
            self._handshake.introduce()
        stored = self._handshake.fetch_stored_progress()
        rereading = Rereading(self._options, self.backlog, lag, stored, config)
        losses = {loss.id: loss for loss in rereading.losses}
        if not rereading.is_for_newcomer:
            announced = self.backlog.load("told", _AnnouncedLoss).values()
            losses |= {
                each.loss.id: each.loss for each in announced if each.sequence > stored.sequence
            }
        with self.backlog.spool.lock:
            waiting = self.backlog.load("loss", Loss)
            changes: Changes = {"loss": {**losses, **waiting}, "mark": {"after": stored.sequence}}
            self.backlog.save(changes)
        self._head_start = head_start.measure(self.backlog, stored, is_first=lag.is_first_contact)
        self._last_heartbeat_at = -math.inf
        self._rereading = rereading
        return True

    def _send_reread(self, rereading: Rereading, now: datetime) -> bool:
        """Send one request of what is read again, and return whether there is more at hand."""
        if not rereading.segments:
            rereading.read(now)
            self._send_losses()
        if rereading.segments:
            segment = rereading.segments[0]
            changes = self._send_segment(segment, now)
            self.backlog.acknowledge_reread(segment, changes)
            rereading.segments.popleft()
        if rereading.is_done:
            self.close()
            self.backlog.end_lag(rereading.lag)
            return True
        return rereading.has_more

    def _send_heartbeat_if_due(self) -> None:
        heartbeat = self.heartbeat
        if heartbeat is None or heartbeat is self._last_heartbeat:
            return  # each is sent once, so a shipper whose reading hangs goes silent
        errors = [(each.path, each.error) for each in heartbeat.logs if each.error]
        news = (self._is_catching_up, errors)
        waited = time.monotonic() - self._last_heartbeat_at
        has_news = news != self._last_news and waited >= _SOONEST_HEARTBEAT
        if has_news or waited >= self._options.heartbeat_seconds:
            self._send_heartbeat(heartbeat)
            self._last_heartbeat = heartbeat
            self._last_heartbeat_at = time.monotonic()
            self._last_news = news

    def _send_heartbeat(self, heartbeat: ShipperHeartbeat, *, has_stopped: bool = False) -> None:
        """Send a heartbeat, in as many requests as its lists need."""
        size = self._options.heartbeat_entries
        for start in range(0, max(len(heartbeat.logs), len(heartbeat.expectations), 1), size):
            page = slice(start, start + size)
            part = replace(
                heartbeat, logs=heartbeat.logs[page], expectations=heartbeat.expectations[page]
            )
            body = heartbeats.encode(part, self._options.host, self._scope_attributes())
            body += self._handshake.next_progress({}, has_stopped=has_stopped)
            for refused in self._client.export(body):
                log.error("heartbeat_refused", error=refused.reason)
        self._is_confirmed = True

    def _send_losses(self) -> None:
        waiting = list(self.backlog.load("loss", Loss).values())
        size = self._options.heartbeat_entries
        for start in range(0, len(waiting), size):
            losses = waiting[start : start + size]
            self._send_heartbeat(replace(self._options.bare_heartbeat(), losses=losses))
            changes = self._remember_announced(losses) | self._handshake.acknowledged()
            self.backlog.remove_unchanged("loss", {loss.id: loss for loss in losses}, changes)

    def _remember_announced(self, losses: list[Loss]) -> Changes:
        """Return the changes that add these to the announced losses, and drop the oldest."""
        # A shortfall is measured afresh each time, so it need not be remembered.
        added = {
            loss.id: _AnnouncedLoss(loss, self._handshake.sequence)
            for loss in losses
            if not loss.is_shortfall
        }
        announced = self.backlog.load("told", _AnnouncedLoss) | added
        oldest = sorted(announced, key=lambda id: announced[id].sequence)[:-MAX_ENTRIES]
        return {"told": {**added, **dict.fromkeys(oldest)}}

    def _send_segment(self, segment: SpoolSegment, now: datetime) -> Changes:
        """Send a segment, and return the changes to the backlog that follow from the answer."""
        parcels = head_start.without_stored(segment.parcels, self._head_start)
        self._mark_backlog(parcels, now)
        was_divided = False

        def encode(some: Sequence[Parcel]) -> bytes:
            nonlocal was_divided
            was_divided |= len(some) < len(parcels)
            # The positions hold only once all of the segment's events are stored.
            positions = {} if was_divided else segment.positions
            return self._encode_events(some) + self._handshake.next_progress(positions)

        refused = []
        if parcels:
            refused = self._client.deliver(parcels, encode)
        if was_divided or refused or not parcels:
            self._client.export(self._handshake.next_progress(segment.positions))
        changes = self._handshake.acknowledged()
        if refused:
            loss = self._note_refused(refused)
            changes["loss"] = {loss.id: loss}
        self.sent += len(parcels) - sum(each.records for each in refused)
        return changes

    def _mark_backlog(self, parcels: list[Parcel], now: datetime) -> None:
        """Mark as catch-up what has waited an hour in the spool, as it would be in its file."""
        for parcel in parcels:
            event = parcel.event
            if event:
                event.catch_up |= now - max(event.received, event.time) > BACKLOG_AGE
                self._is_catching_up |= event.catch_up

    def _encode_events(self, parcels: Sequence[Parcel]) -> bytes:
        """Encode each run of one stream's events under a scope that names the stream."""
        return b"".join(
            event_codec.encode(run, self._scope_attributes() | {STREAM: stream})
            for stream, run in itertools.groupby(parcels, _stream_of)
        )

    def _scope_attributes(self) -> dict[str, object]:
        return {
            event_codec.SHIPPER: self._options.host,
            event_codec.CATCHING_UP: self._is_catching_up,
        }

    def _note_refused(self, refused: list[RefusedRecords]) -> Loss:
        count = sum(each.records for each in refused)
        reason = f"{plural(count, 'event')} could not be sent: {refused[0].reason.rstrip('.')}"
        log.error("events_refused", error=reason)
        self.refused += count
        folder = str(self._options.folder)
        return Loss(id=secrets.token_hex(8), path=folder, bytes=None, reason=reason, events=count)


def _stream_of(parcel: Parcel) -> str:
    return parcel.place[0] if parcel.place else ""
