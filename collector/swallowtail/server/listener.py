"""Serves an application from a thread, on a socket that is bound before anything else starts."""

import asyncio
import socket
import threading
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from swallowtail.config.values import Address
from swallowtail.errors import SwallowtailError
from swallowtail.logs import log

HEADER_DEADLINE = 10.0
_MAX_CONNECTIONS = 500  # leaves descriptors for the files that are being followed


def bind(address: Address, key: str, *, chosen: bool) -> socket.socket:
    """An address that the user did not choose gives way to a free port."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server(address, family=family, backlog=256)
    except OSError as error:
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
    """uvicorn would wait for ever for a request's headers."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        idle = [each for each in self.connections if isinstance(each, _Impatient) and each.is_idle]
        if len(self.connections) > _MAX_CONNECTIONS:
            min(idle, key=lambda each: getattr(each, "_since", self.loop.time())).transport.abort()
        self._await_request()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._await_request()

    @property
    def is_idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _await_request(self) -> None:
        if timer := getattr(self, "_timer", None):
            timer.cancel()
        self._since = self.loop.time()
        self._timer = self.loop.call_later(HEADER_DEADLINE, self._give_up)

    def _give_up(self) -> None:
        if self.is_idle:
            self.transport.close()


class Listener:
    def __init__(self, app: ASGIApp, listening: socket.socket, **tls: Any) -> None:
        config = uvicorn.Config(
            app,
            http=_Impatient,
            ws="none",
            loop="asyncio",
            lifespan="off",
            log_config=None,
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
            **tls,
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=[[listening]], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join(5)
