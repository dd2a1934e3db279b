"""What senders use: `/v1/logs`, and for shippers the briefing and their positions.

Senders retry only 429, 502, 503 and 504, so whatever may pass is a 503, even a bug of ours.
"""

import asyncio
import ipaddress
import secrets
import socket
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple, Protocol

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from swallowtail.config import Config
from swallowtail.errors import SwallowtailError
from swallowtail.otlp import briefing, progress, requests
from swallowtail.otlp.logs import (
    FORWARDER,
    JSON,
    LARGE,
    LOGS_PATH,
    MAX_BODY,
    PROTOBUF,
    TooLargeError,
)
from swallowtail.otlp.requests import Export
from swallowtail.server.guards import Refusal, read_body, refusal_for

QUEUE_DEADLINE = 8.0  # the SDKs give up after ten seconds
_LARGE_BODIES = 2 * MAX_BODY  # bytes, of all the large bodies that are in memory at once
_SMALL_BODIES = 64 << 20
_ALWAYS_FITS = 64 << 10  # a body this small is never turned away for lack of room
_RECHECK = 0.25
_ALL_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]

Guard = Callable[[Request], None]


class Queue(Protocol):
    @property
    def obstacle(self) -> str | None: ...

    def submit(self, export: Export) -> Future[None]: ...

    def withdraw(self, done: Future[None]) -> bool: ...

    def standing(self, host: str, spool: str) -> progress.Standing: ...


class _Briefing(NamedTuple):
    config: Config
    content: bytes
    digest: str


class Ingress:
    """For one listener, whose thread alone touches it."""

    def __init__(self, queue: Queue, config: Callable[[], Config], guard: Guard) -> None:
        self.name = secrets.token_hex(8)  # what this collector's own forwarding calls itself
        self.answers: Counter[int] = Counter()  # by status
        self.records = self.rejected = 0
        self._queue, self._config, self._guard = queue, config, guard
        self._held: dict[Request, int] = {}  # bytes of each body so far
        self._small_lane, self._large_lane = asyncio.Semaphore(2), asyncio.Semaphore(1)
        self._briefed: _Briefing | None = None

    @property
    def routes(self) -> list[Route]:
        return [
            Route(LOGS_PATH, self._logs, methods=_ALL_METHODS),
            Route(briefing.PATH, self._brief),
        ]

    async def _brief(self, request: Request) -> Response:
        """A shipper that names itself gets its positions, in place of the briefing."""
        self._guard(request)
        host, spool = request.query_params.get("host"), request.query_params.get("spool")
        if host and spool:
            return await self._standing(request, host, spool)
        return Response(self._briefing().content, media_type=JSON)

    async def _standing(self, request: Request, host: str, spool: str) -> Response:
        try:
            # A shipper that was killed a moment ago may still have a request in the queue.
            await self._wait(self._queue.submit(Export()))
            standing = await run_in_threadpool(self._queue.standing, host, spool)
        except Exception as error:  # domain: info - the shipper asks again
            return _failure(error, request, JSON)
        return Response(msgspec.json.encode(standing), media_type=JSON)

    def _briefing(self) -> _Briefing:
        config = self._config()
        if self._briefed is None or self._briefed.config is not config:
            content = briefing.write(config)
            self._briefed = _Briefing(config, content, briefing.digest(content))
        return self._briefed

    async def _logs(self, request: Request) -> Response:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            export = await self._accept(request, media_type)
        except Exception as error:  # domain: info - the sender is told, and the metrics count it
            response = _failure(error, request, PROTOBUF if media_type == PROTOBUF else JSON)
            _let_go(error)
        else:
            self.records += len(export.arrivals)
            self.rejected += export.rejected
            headers = {briefing.HEADER: self._briefing().digest}
            response = Response(requests.success(export, media_type), 200, headers, media_type)
        finally:
            self._held.pop(request, None)
        self.answers[response.status_code] += 1
        return response

    async def _accept(self, request: Request, media_type: str) -> Export:
        self._guard(request)
        encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
        self._check(request, media_type, encoding)
        body = await read_body(request, MAX_BODY, lambda size: self._hold(request, size))
        export = await self._decode(
            partial(requests.read, body, media_type, encoding, _peer(request))
        )
        if export.arrivals or export.progress:
            await self._wait(self._queue.submit(export))
        if export.is_ahead:
            raise Refusal(progress.AHEAD, "The store lacks events that it has acknowledged.")
        return export

    async def _decode(self, read: Callable[[int], Export]) -> Export:
        try:
            async with self._small_lane:
                return await run_in_threadpool(read, LARGE)
        except TooLargeError as error:  # domain: info - large ones take turns, below
            _let_go(error)
        deadline = time.monotonic() + QUEUE_DEADLINE
        async with self._large_lane:
            if time.monotonic() > deadline:
                raise SwallowtailError("The collector is busy with other large requests.")
            return await run_in_threadpool(read, MAX_BODY)

    def _check(self, request: Request, media_type: str, encoding: str) -> None:
        if request.method != "POST":
            raise Refusal(405, f"{LOGS_PATH} takes a POST.", {"Allow": "POST"})
        if media_type not in (PROTOBUF, JSON):
            raise Refusal(415, f"The Content-Type must be {PROTOBUF} or {JSON}.")
        if encoding not in requests.ENCODINGS:
            text = "The Content-Encoding must be gzip, deflate or none."
            raise Refusal(415, text, {"Accept-Encoding": "gzip, deflate"})
        if request.headers.get(FORWARDER) == self.name:
            raise Refusal(508, "This collector is set to forward to itself.")
        if obstacle := self._queue.obstacle:
            raise SwallowtailError(obstacle)

    def _hold(self, request: Request, size: int) -> None:
        """Only bytes that have arrived count, so a slow client takes no room from the others."""
        self._held[request], large = size, size > LARGE
        total = sum(each for each in self._held.values() if (each > LARGE) == large)
        if total > (_LARGE_BODIES if large else _SMALL_BODIES) and size > _ALWAYS_FITS:
            raise SwallowtailError("The collector is receiving too much at once.")

    async def _wait(self, done: Future[None]) -> None:
        deadline, waiting = time.monotonic() + QUEUE_DEADLINE, [asyncio.wrap_future(done)]
        while not done.done():
            if obstacle := self._queue.obstacle:
                self._queue.withdraw(done)
                raise SwallowtailError(obstacle)
            if time.monotonic() > deadline and self._queue.withdraw(done):
                raise SwallowtailError("The collector is too far behind.")
            await asyncio.wait(waiting, timeout=_RECHECK)


def _peer(request: Request) -> str:
    address = ipaddress.ip_address(request.client.host.partition("%")[0] if request.client else 0)
    address = getattr(address, "ipv4_mapped", None) or address
    return socket.gethostname() if address.is_loopback else str(address)


def _let_go(error: BaseException | None) -> None:
    """Its frames hold the body, in a cycle that might not be collected for a long time."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _failure(error: Exception, request: Request, media_type: str) -> Response:
    refusal = refusal_for(error, request, bug_status=503)
    headers = {"Retry-After": "1"} if refusal.status == 503 else refusal.headers
    return Response(requests.failure(str(refusal), media_type), refusal.status, headers, media_type)
