"""Serves an application from a thread, on a socket that is bound before anything else starts."""

import asyncio
import socket
import ssl
import threading
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from swallowtail.config.values import Address
from swallowtail.errors import SwallowtailError
from swallowtail.logs import log
from swallowtail.server.guards import BODY_DEADLINE
from swallowtail.server.tls import Certificate

HEADER_DEADLINE = 10.0
_MAX_CONNECTIONS = 500  # leaves descriptors for the files that are being followed


def bind(address: Address, key: str, *, chosen: bool) -> socket.socket:
    """An address that the user did not choose gives way to a free port."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family, backlog=256)
    except OSError as error:  # domain: info - logged below, or raised
        cause = (error.strerror or str(error)).partition(" (")[0]
        if chosen:
            raise SwallowtailError(
                f'Cannot listen on {address}: {cause}. Set "{key}" to another address.'
            ) from None
        free = socket.create_server((address.host, 0), family=family, backlog=256)
        log.warning("port_in_use", setting=key, wanted=address, using=address_of(free))
        return free


def address_of(listening: socket.socket) -> Address:
    return Address(*listening.getsockname()[:2])


class _Impatient(H11Protocol):
    """uvicorn would wait for ever for a request's headers, and for any number of clients.

    TLS is begun here and not by the event loop, so that a client that stalls in the handshake is
    counted and timed like any other.
    """

    certificate: Certificate | None = None
    _timer: asyncio.TimerHandle | None = None
    _early: list[bytes] | None = None  # set until the handshake's end has been seen

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._socket = transport
        # Or an answer's body would wait 40 ms for the client to acknowledge its headers.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._await_request()
        if len(self.connections) > _MAX_CONNECTIONS:
            waiting = (c for c in self.connections if isinstance(c, _Impatient) and c._is_awaited)
            min(waiting, key=lambda each: each._since)._drop()
        if self.certificate and not transport.is_closing():
            transport.pause_reading()
            self._early = []
            self._handshake = self.loop.create_task(self._shake_hands(self.certificate.context()))

    async def _shake_hands(self, context: ssl.SSLContext) -> None:
        try:
            secure = await self.loop.start_tls(self._socket, self, context, server_side=True)
        except OSError:  # domain: info - the client sees why, and port scanners are no news
            secure = None
        if secure is None or self._socket.is_closing():
            self._drop()
            return
        super().connection_made(secure)
        early, self._early = b"".join(self._early or ()), None
        if early:
            self.data_received(early)

    def data_received(self, data: bytes) -> None:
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
    def _is_awaited(self) -> bool:
        """Whether the next move is the client's."""
        return self._is_idle or self.cycle.more_body

    def _await_request(self) -> None:
        self._since = self.loop.time()
        self._later(HEADER_DEADLINE, self._give_up)

    def _give_up(self) -> None:
        if self._is_idle:
            self.transport.close()  # which waits for the client to read what was sent
            self._later(BODY_DEADLINE, self._drop)

    def _later(self, seconds: float, action: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self.loop.call_later(seconds, action)

    def _drop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self.connections.discard(self)
        self._socket.abort()


class Listener:
    def __init__(
        self, app: ASGIApp, listening: socket.socket, certificate: Certificate | None = None
    ) -> None:
        config = uvicorn.Config(
            app,
            http=type("Protocol", (_Impatient,), {"certificate": certificate}),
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
        self._thread = threading.Thread(target=self._server.run, args=[[listening]], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join(5)
