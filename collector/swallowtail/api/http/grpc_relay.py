"""Accepts gRPC senders on the public port, and relays their bytes to grpcio.

grpcio could listen there itself. It would then have TLS and limits of its own, say nothing of a
client that speaks another protocol, and have to be loaded by collectors that never get a call.
"""

import asyncio
import importlib
import os
import resource
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, cast

from swallowtail.api.http import openings
from swallowtail.api.http.listener import ClientLimits
from swallowtail.api.http.tls import Certificate
from swallowtail.common.logs import log
from swallowtail.config.values import Address
from swallowtail.sources.otlp.grpc_connection import GrpcConnection
from swallowtail.sources.otlp.intake import Intake
from swallowtail.sources.otlp.refusals import Cause, RefusalLog
from swallowtail.sources.otlp.routes import Guard

if TYPE_CHECKING:
    from swallowtail.sources.otlp.grpc_service import GrpcService

_GRPCIO_SETTINGS = {
    "GRPC_VERBOSITY": "NONE",  # its lines lack our mark, so they could come back as failures
    "GRPC_ENABLE_FORK_SUPPORT": "0",  # our children only exec, and its fork handlers can hang
}
_ACCEPT_AGAIN_SECONDS = 0.5


class _End(asyncio.Protocol):
    """One of a relay's two connections. What it receives is written to the other."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.opening = b""  # what it has received before there was another
        self.has_spoken = asyncio.Event()  # or has closed
        self.is_closed = asyncio.Event()
        self.heard_at = self._loop.time()
        self._other: _End | None = None
        self._watch: Callable[[bytes], None] | None = None

    def join(self, other: "_End", watch: Callable[[bytes], None] | None = None) -> None:
        """Begin to pass bytes on to `other`, and to show them to `watch`."""
        self._other = other
        self._watch = watch
        self.transport.resume_reading()
        if self.opening:
            self.data_received(self.opening)
        self.opening = b""
        if self.is_closed.is_set():
            other.transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast("asyncio.Transport", transport)
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def data_received(self, data: bytes) -> None:
        self.heard_at = self._loop.time()
        if self._other is None:
            self.opening += data
            self.transport.pause_reading()
            self.has_spoken.set()
            return
        if self._watch:
            self._watch(data)
        if not self._other.transport.is_closing():
            self._other.transport.write(data)

    def pause_writing(self) -> None:
        if self._other:
            self._other.transport.pause_reading()

    def resume_writing(self) -> None:
        if self._other:
            self._other.transport.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self.has_spoken.set()
        self.is_closed.set()
        if self._other:
            self._other.transport.close()  # which first sends what it still holds


class GrpcRelay:
    """Serves gRPC on sockets, within `serving`. Only the listener's thread may use this."""

    def __init__(
        self,
        sockets: Sequence[socket.socket],
        certificate: Certificate | None,
        limits: ClientLimits,
        *,
        intake: Intake,
        guard: Guard,
        refusals: RefusalLog,
        note_fault: Callable[[str, str | None], None],
    ) -> None:
        self._sockets = sockets
        self._certificate = certificate
        self._limits = limits
        self._intake = intake
        self._guard = guard
        self._refusals = refusals
        self._note_fault = note_fault
        # Each takes three descriptors, and HTTP and the followed files need theirs.
        descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most_clients = min(limits.connections, max(descriptors // 8, 32))
        self._clients: dict[asyncio.Task[None], tuple[_End, GrpcConnection]] = {}
        self._relayed: dict[str, GrpcConnection] = {}  # by the address that grpcio sees
        self._service: GrpcService | None = None
        self._starting = asyncio.Lock()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        accepting = [asyncio.create_task(self._accept(each)) for each in self._sockets]
        try:
            yield
        finally:
            await _cancel(accepting)
            async with self._starting:
                if self._service:
                    await self._service.stop()
                await _cancel(list(self._clients))

    async def _accept(self, listening: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        listening.setblocking(False)
        while True:
            try:
                accepted, (address, *_) = await loop.sock_accept(listening)
            except OSError:  # domain: info - descriptors are short, and the client can wait
                await asyncio.sleep(_ACCEPT_AGAIN_SECONDS)
                continue
            client = _End()
            connection = GrpcConnection(address, self._intake, self._refusals)
            task = asyncio.create_task(self._serve(accepted, client, connection))
            self._clients[task] = client, connection
            task.add_done_callback(lambda done: self._clients.pop(done, None))
            await asyncio.sleep(0)  # so that the task owns its socket before it can be cancelled
            if len(self._clients) > self._most_clients:
                self._drop_longest_silent()

    def _drop_longest_silent(self) -> None:
        """Make room for a new client. A client whose call is being answered is left alone."""
        waiting = {
            task: client.heard_at
            for task, (client, connection) in self._clients.items()
            if not connection.calls_being_stored
        }
        if waiting:
            task = min(waiting, key=waiting.__getitem__)
            del self._clients[task]
            task.cancel()

    async def _serve(
        self, accepted: socket.socket, client: _End, connection: GrpcConnection
    ) -> None:
        with accepted, suppress(OSError):  # domain: info - the dropped client connects again
            async with AsyncExitStack() as stack:
                async with asyncio.timeout(self._limits.header_seconds):
                    is_grpc = await self._greet(accepted, client, connection, stack)
                port = is_grpc and await self._service_port()
                if port:
                    await self._relay(client, connection, port, stack)

    async def _greet(
        self,
        accepted: socket.socket,
        client: _End,
        connection: GrpcConnection,
        stack: AsyncExitStack,
    ) -> bool:
        """Shake hands, and return whether the client speaks gRPC. Note a sender that does not."""
        opening = await openings.first_bytes(accepted)
        has_tls = self._certificate is not None
        if openings.is_tls(opening) != has_tls:
            cause = openings.mismatch(opening, tls=has_tls, grpc=True)
            if cause is not Cause.HTTP_TO_GRPC:  # which is answered below, in plain text
                if cause:
                    self._refusals.note(connection.caller, cause)
                return False
        context: ssl.SSLContext | None = None
        if self._certificate and openings.is_tls(opening):
            context = self._certificate.context()
        try:
            loop = asyncio.get_running_loop()
            # The transport gets a socket of its own, since it closes that only later.
            await loop.connect_accepted_socket(lambda: client, accepted.dup(), ssl=context)
        except OSError:
            self._refusals.note(connection.caller, Cause.HANDSHAKE)
            raise
        accepted.close()
        stack.callback(client.transport.abort)
        await client.has_spoken.wait()
        if not client.opening and openings.is_grpc_over_tls(opening):
            # Some clients check the certificate only once the handshake is over.
            self._refusals.note(connection.caller, Cause.HANDSHAKE)
        if openings.mismatch(client.opening, tls=False, grpc=True) is Cause.HTTP_TO_GRPC:
            self._refusals.note(connection.caller, Cause.HTTP_TO_GRPC)
            await self._refuse_http(client)
        return openings.may_be_http2(client.opening) and not client.is_closed.is_set()

    async def _refuse_http(self, client: _End) -> None:
        """Answer in HTTP, so that the sender's own log has the remedy too."""
        text = f"This port is for gRPC. {self._refusals.remedy(Cause.HTTP_TO_GRPC)}\n"
        head = f"HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Length: {len(text)}"
        client.transport.write(f"{head}\r\nContent-Type: text/plain\r\n\r\n{text}".encode())
        # The rest is read and dropped, or a client that is still sending would miss the answer.
        while not client.is_closed.is_set():
            client.opening = b""
            client.has_spoken.clear()
            client.transport.resume_reading()
            await client.has_spoken.wait()

    async def _relay(
        self, client: _End, connection: GrpcConnection, port: int, stack: AsyncExitStack
    ) -> None:
        loop = asyncio.get_running_loop()
        transport, server = await loop.create_connection(_End, "127.0.0.1", port)
        stack.callback(transport.abort)
        seen_as = str(Address(*transport.get_extra_info("sockname")))
        self._relayed[seen_as] = connection
        stack.callback(self._relayed.pop, seen_as, None)
        client.join(server, connection.arrived)
        server.join(client)
        await server.is_closed.wait()
        async with asyncio.timeout(self._limits.body_seconds):
            await client.is_closed.wait()

    async def _service_port(self) -> int | None:
        """Return grpcio's port, starting it for the first sender. None means that it cannot."""
        async with self._starting:
            if self._service is None:
                try:
                    self._service = await asyncio.shield(self._start_service())
                except Exception as error:  # domain: fail-loudly - the pipeline rule alerts on it
                    log.error("grpc_failed", error=repr(error))
                    self._note_fault("grpc", f"gRPC senders cannot be served: {error!r}.")
                    return None
                self._note_fault("grpc", None)
            return self._service.port

    async def _start_service(self) -> "GrpcService":
        for name, value in _GRPCIO_SETTINGS.items():
            os.environ.setdefault(name, value)  # grpcio reads them as it is imported
        await asyncio.to_thread(importlib.import_module, "grpc")
        from swallowtail.sources.otlp.grpc_service import GrpcService

        service = GrpcService(
            self._intake, self._guard, self._refusals, self._relayed, self._limits.body_seconds
        )
        await service.start()
        return service


async def _cancel(tasks: Sequence[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks)
