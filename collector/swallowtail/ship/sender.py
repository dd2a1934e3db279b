"""One step of a shipper's sending: the briefing, the spool's oldest events, the heartbeat."""

import itertools
import math
import secrets
import time
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from swallowtail.config import Config
from swallowtail.logs import log
from swallowtail.otlp import briefing, heartbeats, whole
from swallowtail.otlp.client import Client, Refused, SendError
from swallowtail.otlp.heartbeats import MAX_ENTRIES, Heartbeat, Loss
from swallowtail.otlp.progress import AHEAD, Standing
from swallowtail.otlp.whole import Parcel
from swallowtail.ship.handshake import Handshake
from swallowtail.ship.places import Reach
from swallowtail.ship.plan import Plan
from swallowtail.ship.spool import Changes, Segment, Spool
from swallowtail.sources.tail import BACKLOG_AGE
from swallowtail.text import plural, shorten

_SOONEST_BEAT = 0.2


class _Told(Struct):
    """A loss that was announced. It is announced again to a store that has lost that."""

    loss: Loss
    sequence: int


class Sender:
    def __init__(self, plan: Plan, spool: Spool, client: Client) -> None:
        self.config: Config | None = None  # the collector's, or the last that it gave
        # These two are for the thread that reads, which clears each once it has acted on it.
        self.inheritance: Standing | None = None
        self.shortfall: Standing | None = None
        self.heartbeat: Heartbeat | None = None  # these two are set by the thread that reads
        self.is_reading_old = False
        self.is_in_step = False  # the collector has confirmed that it has lost nothing
        self.sent = self.refused = 0
        self._plan, self._spool, self._client = plan, spool, client
        self._handshake = Handshake(plan, spool, client)
        self._digest: str | None = None  # of the briefing that the collector last gave
        self._catching_up = False
        self._last_beat: Heartbeat | None = None
        self._last_beat_at = -math.inf
        self._last_news: object = None
        saved = spool.load("briefing", str).get("latest")
        self._is_new = not spool.load("joined", bool)
        if saved and not self._is_new:
            self._adopt(saved.encode())

    def step(self, now: datetime) -> bool:
        """Gives whether it sent from the spool. After a `SendError`, the next does it again."""
        if self._digest is None:
            self.fetch_briefing()
        if self.shortfall:  # nothing may be sent until the positions are set back
            return False
        try:
            return self._exchange(now)
        except SendError as error:  # domain: info - what the collector has lost is sent again
            if error.status != AHEAD:
                raise
            self._learn_shortfall()
            return False

    def fetch_briefing(self) -> None:
        content = self._client.get(briefing.PATH)
        if self._is_new:  # before there is a briefing, since reading begins with that
            self.inheritance, self._is_new = self._handshake.standing(), False
        if self._adopt(content):
            self._spool.save({"briefing": {"latest": content.decode()}})
        elif self.config is None:
            text = "is not a Swallowtail collector, or is a newer one than this shipper."
            raise SendError(f"{self._client.peer} {text}", 200)
        self._digest = briefing.digest(content)

    def finish(self, beat: Heartbeat) -> None:
        """Say that this process ends, with all that it has read sent."""
        self._catching_up = False
        self._tell_losses()
        self._tell(beat, has_stopped=True)

    def _exchange(self, now: datetime) -> bool:
        oldest = self._spool.oldest()
        # Losses go first, so that no stored position lies past a loss that is not stored.
        self._tell_losses()
        if oldest:
            self._send(*oldest, now)
        elif not self.is_reading_old:
            self._catching_up = False
        self._beat()
        if self._client.headers.get(briefing.HEADER, self._digest) != self._digest:
            self.fetch_briefing()
        return oldest is not None

    def _learn_shortfall(self) -> None:
        self.is_in_step = False
        standing = self._handshake.standing()
        log.warning("collector_lost_events", advice="they are being read again")
        told = self._spool.load("told", _Told).values()
        waiting = self._spool.load("loss", Loss)
        again = {each.loss.id: each.loss for each in told if each.sequence > standing.sequence}
        self._spool.save({"loss": again | waiting})
        self._last_beat_at = -math.inf
        self.shortfall = standing

    def _beat(self) -> None:
        """When one is due, or sooner if there is news."""
        beat = self.heartbeat
        if beat is None or beat is self._last_beat:
            return  # each is sent once, so a shipper whose reading hangs goes silent
        errors = [(each.path, each.error) for each in beat.accounts if each.error]
        news, waited = (self._catching_up, errors), time.monotonic() - self._last_beat_at
        if waited >= self._plan.beat_every or (news != self._last_news and waited >= _SOONEST_BEAT):
            self._tell(beat)
            self._last_beat, self._last_beat_at, self._last_news = beat, time.monotonic(), news

    def _tell_losses(self) -> None:
        waiting = iter(self._spool.load("loss", Loss).items())
        while losses := dict(itertools.islice(waiting, MAX_ENTRIES)):
            self._tell(Heartbeat(expect_every=self._plan.expected, losses=list(losses.values())))
            # A shortfall is measured afresh each time, so it need not be remembered.
            told = self._spool.load("told", _Told) | {
                id: _Told(loss, self._handshake.sequence)
                for id, loss in losses.items()
                if not loss.is_shortfall
            }
            oldest = sorted(told, key=lambda id: told[id].sequence)[:-MAX_ENTRIES]
            changes = {id: told.get(id) for id in losses} | dict.fromkeys(oldest)
            self._spool.forget("loss", losses, {"told": changes, **self._handshake.acknowledged()})

    def _tell(self, beat: Heartbeat, *, has_stopped: bool = False) -> None:
        """Send a heartbeat, in as many requests as its lists need."""
        for start in range(0, max(len(beat.accounts), len(beat.expectations), 1), MAX_ENTRIES):
            page = slice(start, start + MAX_ENTRIES)
            part = replace(beat, accounts=beat.accounts[page], expectations=beat.expectations[page])
            body = heartbeats.encode(part, self._plan.host, self._about())
            for refused in self._client.export(body + self._handshake.stamp({}, has_stopped)):
                log.error("heartbeat_refused", error=refused.reason)
        self.is_in_step = True

    def _adopt(self, content: bytes) -> bool:
        try:
            self.config = briefing.read(content)
        except ValueError as error:  # domain: degrade-silently - the last good one stays in use
            log.error("briefing_rejected", error=shorten(str(error), 300))
            return False
        return True

    def _about(self) -> dict[str, object]:
        return {whole.SHIPPER: self._plan.host, whole.CATCHING_UP: self._catching_up}

    def _send(self, last: int, segment: Segment, now: datetime) -> None:
        parcels = segment.parcels
        for event in filter(None, (parcel.event for parcel in parcels)):
            # An hour in the spool makes backlog of it, as an hour in its file would have.
            event.catch_up |= now - max(event.received, event.time) > BACKLOG_AGE
            self._catching_up |= event.catch_up
        was_divided = False

        def encode(some: Sequence[Parcel]) -> bytes:
            nonlocal was_divided
            was_divided |= len(some) < len(parcels)
            positions = {} if was_divided else segment.positions  # they hold only after all
            return whole.encode(some, self._about()) + self._handshake.stamp(positions)

        refused = self._client.deliver(parcels, encode) if parcels else []
        if was_divided or refused or not parcels:
            self._client.export(self._handshake.stamp(segment.positions))
        changes: Changes = {"loss": self._losses(refused), "acknowledged": self._reaches(parcels)}
        self._spool.remove(last, {**changes, **self._handshake.acknowledged()})
        self.sent += len(parcels) - sum(each.records for each in refused)

    def _reaches(self, parcels: list[Parcel]) -> dict[str, Reach]:
        """Return how far these parcels take the acknowledged events of each file or journal."""
        reaches: dict[str, Reach] = {}
        for parcel in parcels:
            if parcel.place and parcel.event:
                counter, number = parcel.place
                if counter not in reaches:
                    known = self._spool.get("acknowledged", counter, Reach)
                    reaches[counter] = known or Reach(0, None)
                reach = reaches[counter]
                reach.number = max(reach.number, number)
                reach.time = max(reach.time or parcel.event.time, parcel.event.time)
        return reaches

    def _losses(self, refused: list[Refused]) -> dict[str, Loss]:
        if not refused:
            return {}
        count, id = sum(each.records for each in refused), secrets.token_hex(8)
        reason = f"{plural(count, 'event')} could not be sent: {refused[0].reason.rstrip('.')}"
        log.error("events_refused", error=reason)
        self.refused += count
        return {id: Loss(id, str(self._plan.folder), None, reason, events=count)}
