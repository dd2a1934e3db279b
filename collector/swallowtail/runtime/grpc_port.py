"""Chooses the gRPC address, and holds it from before anything else starts."""

import errno
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from swallowtail.api.http.listener import address_of, bind, cause_of
from swallowtail.common.logs import log
from swallowtail.config.network import Server
from swallowtail.config.values import Address

_KEY = "server.grpc_listen"
_DEFAULT_PORT = 4317


class GrpcPort(NamedTuple):
    """The sockets for gRPC, if there are any, and what senders will miss."""

    sockets: tuple[socket.socket, ...] = ()
    warning: str | None = None

    @property
    def address(self) -> Address | None:
        return address_of(self.sockets[0]) if self.sockets else None


NO_GRPC = GrpcPort()


@contextmanager
def holding_grpc_port(settings: Server, default_port: int = _DEFAULT_PORT) -> Iterator[GrpcPort]:
    """Listen during the block. If an address that the user has chosen is taken, raise."""
    with ExitStack() as stack:
        port = _listen(settings, default_port, stack)
        if port.warning:
            log.warning("grpc_out_of_reach", advice=port.warning)
        yield port


def _listen(settings: Server, default_port: int, stack: ExitStack) -> GrpcPort:
    chosen = settings.grpc_listen
    if chosen == "off":
        return NO_GRPC
    if chosen:
        first = stack.enter_context(bind(chosen, _KEY, chosen=True))
        return _with_ipv6(first, stack) if chosen.host == "localhost" else GrpcPort((first,))
    # It is loopback whatever `listen` is, so that no port opens to the network unasked. A collector
    # that takes any free port for HTTP is one of several, and leaves the usual port to another.
    address = Address("127.0.0.1", default_port if settings.listen.port else 0)
    try:
        first = stack.enter_context(socket.create_server(address, backlog=256))
    except OSError as error:  # domain: degrade-silently - `status` and the log say so
        # Another free port would be of no use, since no sender would know it.
        return GrpcPort(warning=_taken("gRPC is not received", address, error))
    port = _with_ipv6(first, stack)
    if port.warning or settings.listen.is_loopback:
        return port
    wanted = Address(settings.listen.host, address.port)
    warning = f'Only this machine can send by gRPC. For other hosts, set "{_KEY}" to "{wanted}".'
    return port._replace(warning=warning)


def _with_ipv6(first: socket.socket, stack: ExitStack) -> GrpcPort:
    """Add ::1, since SDKs call `localhost`, and that may be either address."""
    address = Address("::1", address_of(first).port)
    try:
        second = socket.create_server(address, family=socket.AF_INET6, backlog=256)
    except OSError as error:  # domain: info - it is reported, unless the machine has no IPv6
        if error.errno != errno.EADDRINUSE:
            return GrpcPort((first,))
        return GrpcPort((first,), _taken("gRPC to localhost may go elsewhere", address, error))
    return GrpcPort((first, stack.enter_context(second)))


def _taken(outcome: str, address: Address, error: OSError) -> str:
    return (
        f"{outcome}, because the collector cannot listen on {address}: {cause_of(error)}. "
        f'Free that port and restart, or set "{_KEY}" to another address or to "off".'
    )
