"""One step of a shipper's sending: the briefing, the spool's oldest events, the heartbeat."""

import itertools
import math
import secrets
import time
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from swallowtail.config import Config
from swallowtail.logs import log
from swallowtail.otlp import briefing, heartbeats, whole
from swallowtail.otlp.client import Client, Refused, SendError
from swallowtail.otlp.heartbeats import MAX_ENTRIES, Heartbeat, Loss
from swallowtail.otlp.whole import Parcel
from swallowtail.ship.plan import Plan
from swallowtail.ship.spool import Spool
from swallowtail.sources.tail import BACKLOG_AGE
from swallowtail.text import plural, shorten

_SOONEST_BEAT = 0.2


class Sender:
    def __init__(self, plan: Plan, spool: Spool, client: Client) -> None:
        self.config: Config | None = None  # the collector's, or the last that it gave
        self.heartbeat: Heartbeat | None = None  # these two are set by the thread that reads
        self.is_reading_old = False
        self.sent = self.refused = 0
        self._plan, self._spool, self._client = plan, spool, client
        self._digest: str | None = None  # of the briefing that the collector last gave
        self._catching_up = False
        self._last_beat: Heartbeat | None = None
        self._last_beat_at = -math.inf
        self._last_news: object = None
        if saved := spool.load("briefing", str).get("latest"):
            self._adopt(saved.encode())

    def step(self, now: datetime) -> bool:
        """Gives whether events were sent. After a `SendError`, the next step does it all again."""
        if self._digest is None:
            self.fetch_briefing()
        last, parcels = self._spool.oldest()
        if parcels:
            self._send(last, parcels, now)
        elif not self.is_reading_old and not self._spool.size:
            self._catching_up = False
        self._beat()
        if self._client.headers.get(briefing.HEADER, self._digest) != self._digest:
            self.fetch_briefing()
        return bool(parcels)

    def fetch_briefing(self) -> None:
        content = self._client.get(briefing.PATH)
        if self._adopt(content):
            self._spool.save({"briefing": {"latest": content.decode()}})
        elif self.config is None:
            text = "is not a Swallowtail collector, or is a newer one than this shipper."
            raise SendError(f"{self._client.peer} {text}", 200)
        self._digest = briefing.digest(content)

    def finish(self) -> None:
        """Everything has been read and sent."""
        self._catching_up = False
        self._beat(at_once=True)

    def _beat(self, *, at_once: bool = False) -> None:
        """When one is due, or sooner if there is news."""
        beat = self.heartbeat
        if beat is None or (beat is self._last_beat and not at_once):
            return  # each is sent once, so a shipper whose reading hangs goes silent
        losses = dict(itertools.islice(self._spool.load("loss", Loss).items(), MAX_ENTRIES))
        errors = [(each.path, each.error) for each in beat.accounts if each.error]
        news, waited = (self._catching_up, errors), time.monotonic() - self._last_beat_at
        is_news = (losses or news != self._last_news) and waited >= _SOONEST_BEAT
        if at_once or is_news or waited >= self._plan.beat_every:
            told = replace(beat, losses=list(losses.values()))
            body = heartbeats.encode(told, self._plan.host, self._about())
            for refused in self._client.export(body):
                log.error("heartbeat_refused", error=refused.reason)
            self._last_beat, self._last_beat_at, self._last_news = beat, time.monotonic(), news
            self._spool.forget("loss", losses)

    def _adopt(self, content: bytes) -> bool:
        try:
            self.config = briefing.read(content)
        except ValueError as error:  # domain: degrade-silently - the last good one stays in use
            log.error("briefing_rejected", error=shorten(str(error), 300))
            return False
        return True

    def _about(self) -> dict[str, object]:
        return {whole.SHIPPER: self._plan.host, whole.CATCHING_UP: self._catching_up}

    def _send(self, last: int, parcels: list[Parcel], now: datetime) -> None:
        for event in filter(None, (parcel.event for parcel in parcels)):
            # An hour in the spool makes backlog of it, as an hour in its file would have.
            event.catch_up |= now - max(event.received, event.time) > BACKLOG_AGE
            self._catching_up |= event.catch_up
        refused = self._client.deliver(parcels, partial(whole.encode, about=self._about()))
        self._spool.remove(last, {"loss": self._losses(refused)})
        self.sent += len(parcels) - sum(each.records for each in refused)

    def _losses(self, refused: list[Refused]) -> dict[str, Loss]:
        if not refused:
            return {}
        count, id = sum(each.records for each in refused), secrets.token_hex(8)
        reason = f"{plural(count, 'event')} could not be sent: {refused[0].reason.rstrip('.')}"
        log.error("events_refused", error=reason)
        self.refused += count
        return {id: Loss(id, str(self._plan.folder), None, reason)}
