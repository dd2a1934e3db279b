"""Forwards stored events as OTLP logs. The cursor moves only after the receiver's answer."""

import hashlib
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING
from zlib import crc32

from msgspec import Struct, json

from swallowtail.classify.event_masking import EventMasker
from swallowtail.common.backoff import Backoff
from swallowtail.common.errors import StoreError, SwallowtailError
from swallowtail.common.logs import log
from swallowtail.common.text import plural
from swallowtail.config import Config
from swallowtail.config.network import Forward
from swallowtail.health.findings import LOSS_LASTS
from swallowtail.model.events import Event
from swallowtail.model.state import State
from swallowtail.otlp import event_codec, remote_config
from swallowtail.otlp.event_codec import Parcel
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.outages import Outage
from swallowtail.store import outgoing
from swallowtail.store.outgoing import FORWARDED, ForwardingCursor

if TYPE_CHECKING:
    from swallowtail.otlp.client import OtlpClient, RefusedRecords

# Marks in the store.
_RECEIVED = "forwarded-arrival"
_STORE_NAME = "forwarded-as"
_REFUSED = "forwarding refused"

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_BATCH_EVENTS = 1000
_BATCH_BYTES = 512 << 10
_POLL_SECONDS = 1.0
_BACKOFF = Backoff(first=1, longest=30)
_LONG_WAIT_SECONDS = 60.0


class _Refusals(Struct):
    """The events that the receiver has refused. The count starts afresh after a day with none."""

    events: int
    reason: str  # the first one's
    last: datetime


class Forwarder:
    """Sends the stored events on, one batch a step."""

    def __init__(self, collector: Collector, name: str) -> None:
        """`name` is how this collector's own listener knows that a request is from here."""
        self.stop = threading.Event()
        self.abandoned = False
        self._collector = collector
        self._name = name
        self._outage = Outage(collector, "forwarding", "Events are not being forwarded.")
        self._client: OtlpClient | None = None
        self._client_settings: Forward | None = None
        self._failures = 0

    def step(self) -> float:
        """Send one batch, and return the seconds until the next is worth trying."""
        config = self._collector.config
        settings = config.settings.forward
        try:
            sent = settings is not None and self._forward(settings, config)
        except Exception as error:  # domain: degrade-silently - the cursor stays, and it alerts
            return self._failed(error)
        self._outage.over()
        if settings is None:
            self._collector.note_fault(_REFUSED, None)
        self._failures = 0
        if sent:
            return 0
        return _POLL_SECONDS

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def _failed(self, error: Exception) -> float:
        """Report the failure, and return the seconds to wait."""
        cause = str(error)
        if not isinstance(error, SwallowtailError):
            cause = f"A bug: {type(error).__name__}."
        # These are attributes of `SendError`, whose module is loaded only if anything is forwarded.
        is_transient = getattr(error, "is_transient", isinstance(error, StoreError))
        asked = getattr(error, "retry_after", 0)
        if asked >= _LONG_WAIT_SECONDS:
            is_transient = False  # the next attempt would come too late to raise the alert
        self._outage.failed(cause, transient=is_transient)
        self._failures += 1
        return max(_BACKOFF.pause_after(self._failures), asked)

    def _forward(self, settings: Forward, config: Config) -> bool:
        """Send the next batch, and return whether there was one."""
        store = self._collector.store
        client = self._client_for(settings, config)
        # The name must be durable before any event goes out under it.
        with store.transaction() as tx:
            origin = _store_name(tx.state)
            before = _cursor(tx.state)
            self._show_refusals(tx.state)
        with store.reader() as rows:
            events, after = outgoing.unsent(
                rows, before, max_events=_BATCH_EVENTS, max_bytes=_BATCH_BYTES
            )
        if not events:
            return False
        redaction = remote_config.redaction_of(config)
        mask = EventMasker(config).event  # an event may have been stored under other rules
        parcels = [_parcel(mask(event), origin, config, redaction) for event in events]
        refused = client.deliver(parcels, partial(event_codec.encode, about={}, spread=True))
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
        if saved and self._collector.clock() - saved.last <= LOSS_LASTS:
            return saved
        return None

    def _count_refusals(self, state: State, refused: "list[RefusedRecords]") -> None:
        count = sum(each.records for each in refused)
        reason = refused[0].reason
        log.warning("forwarding_refused", events=count, error=reason)
        now = self._collector.clock()
        refusals = self._refusals(state) or _Refusals(0, reason, now)
        refusals.events += count
        refusals.last = now
        state.set_mark(_REFUSED, json.encode(refusals).decode())

    def _show_refusals(self, state: State) -> None:
        summary = None
        refusals = self._refusals(state)
        if refusals:
            summary = (
                "The receiver has refused forwarded events, and "
                f"{plural(refusals.events, 'event')} went unsent: {refusals.reason}"
            )
        self._collector.note_fault(_REFUSED, summary)

    def _client_for(self, settings: Forward, config: Config) -> "OtlpClient":
        # httpx is slow to import, and most collectors forward nothing.
        from swallowtail.runtime.forwarding_client import make_client

        if self._client is None or self._client_settings != settings:
            self.close()
            self._client = make_client(settings, config, self._name, self._collector.clock)
            self._client_settings = settings
        return self._client


def _store_name(state: State) -> str:
    """Return the random name that tells this store's events from another's, making it if needed."""
    name = state.mark(_STORE_NAME)
    if name is None:
        name = secrets.token_hex(8)
        state.set_mark(_STORE_NAME, name)
    return name


def _cursor(state: State) -> ForwardingCursor:
    received = datetime.fromisoformat(state.mark(_RECEIVED) or _EPOCH.isoformat())
    return ForwardingCursor(int(state.mark(FORWARDED) or 0), received)


def _parcel(event: Event, origin: str, config: Config, redaction: str) -> Parcel:
    labels = {"swallowtail.owner": config.registry.owner_of(event.tag)}
    domain = config.registry.domain_of(event.tag)
    if domain:
        labels["swallowtail.domain"] = domain
    uid = _uid(event, origin, config)
    return Parcel(uid, event_codec.microseconds(event.received), event, labels, redaction)


def _uid(event: Event, origin: str, config: Config) -> str:
    pair = config.settings.pair
    if pair and event.feed.startswith("ship:") and event.line:
        # Both collectors have this line from one spool, and a receiver can then keep it once.
        line = [event.feed, event.source, event.line, event.time, event.message]
        return f"{pair.id}-{hashlib.sha256(json.encode(line)).hexdigest()[:32]}"
    # After a restore, ids are used again for other events. Those must not replace the first ones.
    place = f"{event.feed} {event.source} {event.line or event.time}"
    return f"{origin}-{event.id}-{crc32(place.encode()):08x}"


@contextmanager
def forwarding(collector: Collector, name: str) -> Iterator[None]:
    """Forward events on a thread of their own meanwhile."""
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
