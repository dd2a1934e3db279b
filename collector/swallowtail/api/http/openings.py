"""Tells from a connection's first bytes that its client speaks another protocol than the port."""

import asyncio
import re
import socket

from swallowtail.sources.otlp.refusals import Cause

_HTTP2 = b"PRI * HTTP/2.0"
_TLS_HANDSHAKE = b"\x16\x03"
# The extension of a TLS greeting that offers HTTP/2 and no HTTP/1.1, as only gRPC clients do.
_OFFERS_ONLY_HTTP2 = (b"\0\x10\0\x05\0\x03\x02h2", b"\0\x10\0\x0e\0\x0c\x08grpc-exp\x02h2")
# A sender's request, or a shipper's. Other GETs come from browsers, probes and scanners.
_HTTP_SENDER = re.compile(rb"POST |GET \S*/ship/")


async def first_bytes(connection: socket.socket) -> bytes:
    """Wait for a client's first bytes, and return them while leaving them to be read."""
    loop = asyncio.get_running_loop()
    is_readable = asyncio.Event()
    loop.add_reader(connection, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(connection)
    return connection.recv(4096, socket.MSG_PEEK)


def is_tls(opening: bytes) -> bool:
    return opening.startswith(_TLS_HANDSHAKE)


def is_grpc_over_tls(opening: bytes) -> bool:
    return is_tls(opening) and any(offer in opening for offer in _OFFERS_ONLY_HTTP2)


def may_be_http2(opening: bytes) -> bool:
    return _HTTP2.startswith(opening[: len(_HTTP2)])


def mismatch(opening: bytes, *, tls: bool, grpc: bool) -> Cause | None:
    """Return why a sender that opens so cannot use a port with or without `tls` and `grpc`."""
    if is_tls(opening):
        if not tls:
            return Cause.TLS_TO_PLAIN
        return Cause.GRPC_TO_HTTP if is_grpc_over_tls(opening) and not grpc else None
    if opening.startswith(_HTTP2):
        if not grpc:
            return Cause.GRPC_TO_HTTP
    elif _HTTP_SENDER.match(opening):
        if grpc:
            return Cause.HTTP_TO_GRPC
    else:
        return None
    return Cause.PLAIN_TO_TLS if tls else None
