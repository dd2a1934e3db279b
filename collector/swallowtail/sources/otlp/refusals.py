"""Remembers the senders that were turned away, for `status`, the Pipeline page and the log.

Anyone who can reach a port can add to this. So it is bounded, it is no health problem, and of a
sender's own text it keeps only short plain words, which cannot be a token.
"""

import re
import threading
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import Enum
from typing import NamedTuple

import msgspec

from swallowtail.common.clock import Clock
from swallowtail.common.logs import log
from swallowtail.common.text import shorten
from swallowtail.config.values import Address
from swallowtail.model.outputs import RefusalOut

OTHERS = "(others)"  # the senders for whom there is no more room
_LASTS = timedelta(days=1)
_MOST_KEPT = 100
_LOG_EVERY = timedelta(minutes=10)
_MOST_LOGGED = 20  # lines in that time, whoever the senders are
_PLAIN_WORD = re.compile(r"[A-Za-z][A-Za-z+-]{0,14}|v\d[a-z]{0,12}")
_PRODUCT = re.compile(r"[A-Za-z][A-Za-z -]{0,50}/v?\d{1,4}(\.\d{1,4}){0,3}\b")


class Cause(Enum):
    """Why a sender is turned away: one word for that, what it did, and the remedy."""

    NO_TOKEN = (
        "token",
        "It sent no bearer token.",
        'Have it send `Authorization: Bearer TOKEN`, with one of "server.ingest_tokens".',
    )
    WRONG_TOKEN = (
        "token",
        "Its token is not known.",
        'Give it one of "server.ingest_tokens". A new one takes a restart of the collector.',
    )
    HOST_NAME = (
        "caller",
        "It called the collector by a name that is not this machine's loopback.",
        'Have it call localhost. Behind a proxy, set "server.require_token".',
    )
    WEB_PAGE = (
        "caller",
        "It is a web page, which may not call the collector.",
        "Have the page send to an OpenTelemetry Collector, and that to this one.",
    )
    PATH = (
        "path",
        "It sent to {detail}, where nothing is received.",
        (
            "Set OTEL_EXPORTER_OTLP_ENDPOINT to the collector's address with no path. A variable "
            "for one signal needs the whole path, such as /v1/logs or /v1/traces."
        ),
    )
    SERVICE = (
        "path",
        "It called {detail}, which is not served.",
        "Have it send only logs, traces and metrics, with an OTLP exporter.",
    )
    METHOD = ("protocol", "Its request was a {detail}.", "Have it send a POST.")
    GRPC_TO_HTTP = (
        "protocol",
        "It spoke gRPC, or other HTTP/2, to the HTTP port.",
        "{grpc}, or set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf.",
    )
    HTTP_TO_GRPC = (
        "protocol",
        "It spoke HTTP to the gRPC port.",
        "Point it at port {http_port}, or set OTEL_EXPORTER_OTLP_PROTOCOL=grpc.",
    )
    PLAIN_TO_TLS = (
        "protocol",
        "It spoke plain text to a port that has TLS.",
        "Begin its endpoint with https://, and turn off its `insecure` setting.",
    )
    TLS_TO_PLAIN = (
        "protocol",
        "It spoke TLS to a port that has none.",
        'Begin its endpoint with http:// and turn on `insecure`, or set "server.tls_cert" here.',
    )
    HANDSHAKE = (
        "protocol",
        "It broke off the TLS handshake, as a sender does that distrusts the certificate.",
        (
            "Check the certificate's names and dates, and name its authority in the sender's "
            "OTEL_EXPORTER_OTLP_CERTIFICATE or --ca-file."
        ),
    )
    CONTENT_TYPE = (
        "content-type",
        "Its Content-Type was {detail}.",
        "Have it send application/x-protobuf or application/json.",
    )
    COMPRESSION = (
        "content-type",
        "Its compression was {detail}.",
        "Set its compression to gzip, or to none.",
    )
    GRPC_COMPRESSION = (
        "content-type",
        "Its compression was not supported, as zstd and snappy are not.",
        "Set its compression to gzip, or to none.",
    )
    SIZE = (
        "size",
        "A request had over 64 MiB, 100,000 records or 1,000,000 values.",
        "Have it send smaller batches, as with OTEL_BLRP_MAX_EXPORT_BATCH_SIZE.",
    )
    SLOW = (
        "size",
        "A request did not arrive whole, or not in time.",
        "Have it send smaller batches, or compress them.",
    )
    MALFORMED = (
        "malformed",
        "A request could not be read as OTLP.",
        "The sender's own log has the collector's answer, which says what is wrong.",
    )

    def __init__(self, reason: str, summary: str, remedy: str) -> None:
        self.reason = reason
        self.summary = summary
        self.remedy = remedy


# By the HTTP status of an answer, where that alone tells. A 503 is no refusal, since it is retried.
CAUSES = {400: Cause.MALFORMED, 408: Cause.SLOW, 413: Cause.SIZE}


class Caller(NamedTuple):
    """Who was turned away, and where."""

    address: str
    listener: str  # "http" or "grpc"
    agent: str = ""  # its User-Agent


class RefusalLog:
    """The refusals of the last day, by sender and cause. Any thread may use this."""

    def __init__(
        self, clock: Clock, tokens: Sequence[str], http: Address, grpc: Address | None
    ) -> None:
        self.totals = Counter(dict.fromkeys((cause.reason for cause in Cause), 0))
        self._clock = clock
        self._tokens = tokens
        self._ports = {"http_port": http.port, "grpc": _way_to_grpc(http, grpc)}
        self._lock = threading.Lock()
        self._kept: dict[tuple[Caller, Cause], RefusalOut] = {}  # the latest comes last
        self._others: dict[tuple[Caller, Cause], RefusalOut] = {}
        self._logged: set[tuple[Caller, Cause]] = set()
        self._logged_since = clock()

    def note(self, caller: Caller, cause: Cause, detail: str = "") -> None:
        """Count a refusal. `detail` is the sender's own text, such as the path."""
        now = self._clock()
        product = _PRODUCT.match(self._without_tokens(caller.agent))
        caller = caller._replace(agent=product[0] if product else "")
        key = caller, cause
        with self._lock:
            self._expire(now)
            self.totals[cause.reason] += 1
            refusal = self._first(caller, cause, detail, now)
            self._kept[key] = _added(self._kept.pop(key, None), refusal)
            count = self._kept[key].count
            if len(self._kept) > _MOST_KEPT:
                self._fold_oldest()
            is_logged = self._may_log(key, now)
        if is_logged:
            log.warning(
                "sender_refused",
                sender=refusal.who,
                reason=refusal.reason,
                count=count,
                cause=refusal.summary,
                advice=refusal.remedy,
            )

    def recent(self) -> list[RefusalOut]:
        """Return the refusals that have not aged out, the latest first."""
        with self._lock:
            self._expire(self._clock())
            return [*reversed(self._kept.values()), *self._others.values()]

    def remedy(self, cause: Cause) -> str:
        return cause.remedy.format(**self._ports)

    def _first(self, caller: Caller, cause: Cause, detail: str, now: datetime) -> RefusalOut:
        return RefusalOut(
            sender=caller.address,
            agent=caller.agent or None,
            listener=caller.listener,
            reason=cause.reason,
            summary=cause.summary.format(detail=_plain_words(self._without_tokens(detail))),
            remedy=self.remedy(cause),
            count=1,
            first_seen=now,
            last_seen=now,
        )

    def _without_tokens(self, text: str) -> str:
        for token in self._tokens:
            text = text.replace(token, "…")
        return text

    def _fold_oldest(self) -> None:
        """Make room, by counting the sender that has been quiet the longest among the others."""
        caller, cause = next(iter(self._kept))
        oldest = self._kept.pop((caller, cause))
        key = Caller(OTHERS, caller.listener), cause
        nameless = msgspec.structs.replace(oldest, sender=OTHERS, agent=None)
        self._others[key] = _added(self._others.get(key), nameless)

    def _expire(self, now: datetime) -> None:
        for refusals in (self._kept, self._others):
            for key in [key for key, each in refusals.items() if now - each.last_seen >= _LASTS]:
                del refusals[key]

    def _may_log(self, key: tuple[Caller, Cause], now: datetime) -> bool:
        if abs(now - self._logged_since) >= _LOG_EVERY:
            self._logged_since = now
            self._logged.clear()
        if key in self._logged or len(self._logged) >= _MOST_LOGGED:
            return False
        self._logged.add(key)
        return True


def token_cause(authorization: str) -> Cause:
    """Return what is wrong with an `Authorization` header that was refused."""
    if authorization.lower().startswith("bearer "):
        return Cause.WRONG_TOKEN
    return Cause.NO_TOKEN


def _way_to_grpc(http: Address, grpc: Address | None) -> str:
    """Return how a sender that has reached `http` can reach gRPC."""
    if grpc is None:
        return 'Give gRPC a port with "server.grpc_listen"'
    if grpc.is_loopback and not http.is_loopback:
        return f'Point it at port {grpc.port}, once "server.grpc_listen" opens that to other hosts'
    return f"Point it at port {grpc.port}"


def _added(earlier: RefusalOut | None, later: RefusalOut) -> RefusalOut:
    if earlier is None:
        return later
    count = earlier.count + later.count
    return msgspec.structs.replace(later, count=count, first_seen=earlier.first_seen)


def _plain_words(text: str) -> str:
    """Return a path or a header's value, with an ellipsis for each part that might be a secret."""

    def shown(part: re.Match[str]) -> str:
        return part[0] if _PLAIN_WORD.fullmatch(part[0]) else "…"

    return shorten(re.sub(r"[^/.]+", shown, text[:400]), 120) or "missing"
