"""Forwards stored events as OTLP logs. The cursor moves only after the receiver's answer."""

import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import unquote
from zlib import crc32

from msgspec import Struct, json

from swallowtail.classify.remasking import Remasker
from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.network import Forward, fits_header
from swallowtail.errors import ConfigError, StoreError, SwallowtailError
from swallowtail.health.findings import LOSS_LASTS
from swallowtail.logs import log
from swallowtail.model.events import Event
from swallowtail.model.state import State
from swallowtail.otlp import briefing, whole
from swallowtail.otlp.environment import otlp_variable
from swallowtail.otlp.logs import FORWARDER
from swallowtail.otlp.whole import Parcel
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.outages import Outage
from swallowtail.store import outgoing
from swallowtail.store.outgoing import FORWARDED, Position
from swallowtail.text import plural

if TYPE_CHECKING:
    from swallowtail.otlp.client import Client, Refused

_RECEIVED, _NAME = "forwarded-arrival", "forwarded-as"
_REFUSED = "forwarding refused"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_BATCH, _BATCH_BYTES = 1000, 512 << 10
_POLL, _LONGEST_PAUSE = 1.0, 30.0
_LONG_WAIT = 60.0
_otel = partial(otlp_variable, "LOGS")


class _Refusals(Struct):
    """Events that were passed over, with no day between them. It is kept in a mark."""

    events: int
    reason: str  # the first one's
    last: datetime


class Forwarder:
    def __init__(self, collector: Collector, name: str) -> None:
        """`name` is how this collector's own listener knows that a request is from here."""
        self.stop = threading.Event()
        self.abandoned = False
        self._collector, self._name = collector, name
        self._outage = Outage(collector, "forwarding", "Events are not being forwarded.")
        self._connected: tuple[Forward, Client] | None = None
        self._backoff = _POLL

    def step(self) -> float:
        """Send one batch. Gives the seconds until the next is worth trying."""
        config = self._collector.config
        try:
            sent = bool(config.settings.forward) and self._forward(config)
        except Exception as error:  # domain: info - the cursor stays, and it alerts
            return self._failed(error)
        self._outage.over()
        if not config.settings.forward:
            self._collector.note_trouble(_REFUSED, None)
        self._backoff = _POLL
        return 0 if sent else _POLL

    def close(self) -> None:
        if self._connected:
            self._connected[1].close()
            self._connected = None

    def _failed(self, error: Exception) -> float:
        expected = isinstance(error, SwallowtailError)
        cause = str(error) if expected else f"A bug: {type(error).__name__}."
        transient = getattr(error, "is_transient", isinstance(error, StoreError))
        asked = getattr(error, "retry_after", 0)
        # The next attempt would come too late to raise the alert.
        self._outage.failed(cause, transient=transient and asked < _LONG_WAIT)
        pause, self._backoff = self._backoff, min(self._backoff * 2, _LONGEST_PAUSE)
        return max(pause, asked)

    def _forward(self, config: Config) -> bool:
        store, client = self._collector.store, self._client(config)
        origin, before = self._position()
        with store.reader() as rows:
            events, after = outgoing.unsent(rows, before, _BATCH, _BATCH_BYTES)
        if not events:
            return False
        redaction = briefing.redaction_of(config)
        mask = Remasker(config).event  # an event may have been stored under other rules
        parcels = [_parcel(mask(event), origin, config, redaction) for event in events]
        refused = client.deliver(parcels, partial(whole.encode, about={}, spread=True))
        if self.abandoned:  # the store is closed by now, and a transaction would open it again
            return False
        with store.transaction() as tx:
            tx.state.set_mark(FORWARDED, after.id)
            tx.state.set_mark(_RECEIVED, after.received.isoformat())
            if refused:
                self._count_refusals(tx.state, refused)
            self._show_refusals(tx.state)
        return True

    def _refusals(self, state: State) -> _Refusals | None:
        saved = json.decode(state.mark(_REFUSED) or "null", type=_Refusals | None)
        return saved if saved and self._collector.clock() - saved.last <= LOSS_LASTS else None

    def _count_refusals(self, state: State, refused: "list[Refused]") -> None:
        count, reason = sum(each.records for each in refused), refused[0].reason
        log.warning("forwarding_refused", events=count, error=reason)
        now = self._collector.clock()
        refusals = self._refusals(state) or _Refusals(0, reason, now)
        refusals.events += count
        refusals.last = now
        state.set_mark(_REFUSED, json.encode(refusals).decode())

    def _show_refusals(self, state: State) -> None:
        summary = None
        if refusals := self._refusals(state):
            summary = (
                "The receiver has refused forwarded events, and "
                f"{plural(refusals.events, 'event')} went unsent: {refusals.reason}"
            )
        self._collector.note_trouble(_REFUSED, summary)

    def _position(self) -> tuple[str, Position]:
        """With this store's name, which is durable before any event goes out under it."""
        with self._collector.store.transaction() as tx:
            if (origin := tx.state.mark(_NAME)) is None:
                tx.state.set_mark(_NAME, origin := secrets.token_hex(8))
            self._show_refusals(tx.state)
            received = datetime.fromisoformat(tx.state.mark(_RECEIVED) or _EPOCH.isoformat())
            return origin, Position(int(tx.state.mark(FORWARDED) or 0), received)

    def _client(self, config: Config) -> "Client":
        settings = config.settings.forward
        assert settings is not None
        if self._connected is None or self._connected[0] != settings:
            self.close()
            self._connected = (
                settings,
                _connect(settings, config, self._name, self._collector.clock),
            )
        return self._connected[1]


def _parcel(event: Event, origin: str, config: Config, redaction: str) -> Parcel:
    # After a restore, ids are used again for other events. Those must not replace the first ones.
    place = f"{event.feed} {event.source} {event.line or event.time}"
    labels = {"swallowtail.owner": config.registry.owner_of(event.tag)}
    if domain := config.registry.domain_of(event.tag):
        labels["swallowtail.domain"] = domain
    uid = f"{origin}-{event.id}-{crc32(place.encode()):08x}"
    return Parcel(uid, whole.microseconds(event.received), event, labels, redaction)


def _connect(settings: Forward, config: Config, name: str, clock: Clock) -> "Client":
    """The OTEL_* variables apply only with their own address, because they may hold its key."""
    from swallowtail.otlp.client import Client, logs_url

    ca_file, identity = settings.ca_file and str(config.path(settings.ca_file)), None
    headers = {FORWARDER: name}
    if settings.url:
        url = logs_url(settings.url.get_secret_value())
    else:
        url = os.environ.get("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT") or logs_url(_otel("ENDPOINT"))
        if not url.startswith(("http://", "https://")):
            raise ConfigError('Set "forward.url", or OTEL_EXPORTER_OTLP_LOGS_ENDPOINT.')
        headers |= _otel_headers()
        ca_file = ca_file or _otel("CERTIFICATE") or None
        if certificate := _otel("CLIENT_CERTIFICATE"):
            identity = certificate, _otel("CLIENT_KEY") or None
    headers |= {key.lower(): value.get_secret_value() for key, value in settings.headers.items()}
    if settings.token:
        headers["authorization"] = f"Bearer {settings.token.get_secret_value()}"
    timeout = settings.timeout.total_seconds()
    return Client(url, headers, ca_file=ca_file, identity=identity, timeout=timeout, clock=clock)


def _otel_headers() -> dict[str, str]:
    pairs = (each.partition("=") for each in _otel("HEADERS").split(",") if each.strip())
    headers = {key.strip().lower(): unquote(value).strip() for key, _, value in pairs}
    if not all(map(fits_header, [*headers, *headers.values()])):
        raise ConfigError('Write OTEL_EXPORTER_OTLP_HEADERS like "name=value,other=value".')
    return headers


@contextmanager
def forwarding(collector: Collector, name: str) -> Iterator[None]:
    forwarder = Forwarder(collector, name)

    def repeat() -> None:
        while not forwarder.stop.wait(forwarder.step()):
            pass
        forwarder.close()

    thread = threading.Thread(target=repeat, name="forwarding", daemon=True)
    thread.start()
    try:
        yield
    finally:
        forwarder.stop.set()
        thread.join(2)
        forwarder.abandoned = True  # a batch that is cut short is sent again
