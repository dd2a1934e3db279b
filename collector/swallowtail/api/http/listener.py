"""Serves an application from a thread, on a socket that is bound before anything else starts."""

import asyncio
import socket
import ssl
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from swallowtail.api.http import openings
from swallowtail.api.http.tls import Certificate
from swallowtail.common.errors import SwallowtailError
from swallowtail.common.logs import log
from swallowtail.config.values import Address
from swallowtail.sources.otlp.refusals import Caller, Cause, RefusalLog


class ClientLimits(NamedTuple):
    """How long clients may take, and how many there may be."""

    header_seconds: float = 10.0
    body_seconds: float = 30.0
    connections: int = 500  # this leaves descriptors for the files that are being followed


DEFAULT_LIMITS = ClientLimits()


def bind(address: Address, key: str, *, chosen: bool) -> socket.socket:
    """Return a socket that listens on the address of the setting `key`.

    If the address is in use and the user has not `chosen` it, any free port is taken instead.
    """
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family, backlog=256)
    except OSError as error:  # domain: info - logged below, or raised
        if chosen:
            raise SwallowtailError(
                f'Cannot listen on {address}: {cause_of(error)}. Set "{key}" to another address.'
            ) from None
        free = socket.create_server((address.host, 0), family=family, backlog=256)
        log.warning("port_in_use", setting=key, wanted=address, using=address_of(free))
        return free


def cause_of(error: OSError) -> str:
    """Return why a socket cannot listen, without the address that Python adds."""
    return (error.strerror or str(error)).partition(" (")[0]


def address_of(listening: socket.socket) -> Address:
    return Address(*listening.getsockname()[:2])


class _LimitedProtocol(H11Protocol):
    """One connection, which is dropped if its client is slow or there are too many.

    uvicorn alone would wait for ever for a request's headers, and for any number of clients.
    TLS is begun here and not by the event loop, so that a client that stalls in the handshake is
    counted and timed like any other.
    """

    limits: ClientLimits
    certificate: Certificate | None
    refusals: RefusalLog | None
    _has_spoken = False
    _handshake: asyncio.Task[None] | None = None
    _timer: asyncio.TimerHandle | None = None
    _early: list[bytes] | None = None  # what arrives before the handshake's end has been seen

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._socket = transport
        # Or an answer's body would wait 40 ms for the client to acknowledge its headers.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._await_request()
        while not transport.is_closing() and self._sockets_in_use() > self.limits.connections:
            self._drop_longest_waiting()
        if self.certificate and not transport.is_closing():
            transport.pause_reading()
            self._early = []
            self._handshake = self.loop.create_task(self._shake_hands(self.certificate.context()))

    async def _shake_hands(self, context: ssl.SSLContext) -> None:
        opening = b""
        cause = None
        try:
            with self._socket.get_extra_info("socket").dup() as copy:
                opening = await openings.first_bytes(copy)
            self._has_spoken = True
            cause = openings.mismatch(opening, tls=True, grpc=False)
            self._note(cause)
            secure = await self.loop.start_tls(self._socket, self, context, server_side=True)
        except OSError:  # domain: info - it is noted if the client may be a sender
            secure = None
            if openings.is_tls(opening) and cause is None:
                self._note(Cause.HANDSHAKE)
        if secure is None or self._socket.is_closing():
            self._drop()
            return
        super().connection_made(secure)
        early = b"".join(self._early or ())
        self._early = None
        if early:
            self.data_received(early)

    def _note(self, cause: Cause | None) -> None:
        if cause and self.refusals and self.client:
            self.refusals.note(Caller(self.client[0], "http"), cause)

    def data_received(self, data: bytes) -> None:
        if not self._has_spoken:
            self._has_spoken = True
            cause = openings.mismatch(data, tls=False, grpc=False)
            self._note(cause)
        if self._early is None:
            super().data_received(data)
        else:
            self._early.append(data)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._drop()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._await_request()

    @property
    def _is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    @property
    def _is_waiting_for_client(self) -> bool:
        return self._is_idle or self.cycle.more_body

    def _await_request(self) -> None:
        self._waiting_since = self.loop.time()
        self._set_timer(self.limits.header_seconds, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self._is_idle:
            self.transport.close()  # which waits for the client to read what was sent
            self._set_timer(self.limits.body_seconds, self._drop)

    def _set_timer(self, seconds: float, action: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(seconds, action)

    def _sockets_in_use(self) -> int:
        """Count the connections. A TLS client that has said nothing yet holds a second socket."""
        silent = [
            each
            for each in self.connections
            if isinstance(each, _LimitedProtocol) and each._handshake and not each._has_spoken
        ]
        return len(self.connections) + len(silent)

    def _drop_longest_waiting(self) -> None:
        """Make room for a new client. A client whose request is being answered is left alone."""
        waiting = [
            each
            for each in self.connections
            if isinstance(each, _LimitedProtocol) and each._is_waiting_for_client
        ]
        min(waiting, key=lambda each: each._waiting_since)._drop()

    def _drop(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._handshake and not self._has_spoken:
            self._handshake.cancel()  # it waits on a copy of the socket, which holds that open
        self.connections.discard(self)
        self._socket.abort()


def _with_body_deadline(app: ASGIApp, seconds: float) -> ASGIApp:
    """Return the application, with a `TimeoutError` for each wait on a body that is too late."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        deadline = asyncio.get_running_loop().time() + seconds

        async def receive_in_time() -> Message:
            async with asyncio.timeout_at(deadline):
                return await receive()

        await app(scope, receive_in_time, send)

    return limited


class Listener:
    """Serves an application on a socket, from the moment it is made until `stop`."""

    def __init__(
        self,
        app: ASGIApp,
        listening: socket.socket,
        certificate: Certificate | None = None,
        limits: ClientLimits = DEFAULT_LIMITS,
        *,
        refusals: RefusalLog | None = None,
        beside: Callable[[], AbstractAsyncContextManager[None]] = nullcontext,
    ) -> None:
        """`beside` is entered on the listener's event loop, for as long as that serves."""
        # uvicorn takes a class, and passes it no arguments of ours.
        attributes = {"certificate": certificate, "limits": limits, "refusals": refusals}
        config = uvicorn.Config(
            _with_body_deadline(app, limits.body_seconds),
            http=type("Protocol", (_LimitedProtocol,), attributes),
            ws="none",
            loop="asyncio",
            lifespan="off",
            log_config=None,
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        config.load()
        self._server = uvicorn.Server(config)

        async def serve() -> None:
            async with beside():
                await self._server.serve([listening])

        self._thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join(5)
