"""A collector with a gRPC port, grpcio's own client, and bare HTTP/2 for what it cannot send."""

import os
import socket
from contextlib import contextmanager

# Later tests start processes from this one, which grpcio's fork handlers would disturb.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

import grpc

from swallowtail.runtime.grpc_port import GrpcPort
from tests.support.otlp import encode, served

LOGS = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
Code = grpc.StatusCode


@contextmanager
def served_with_grpc(world, **options):
    with (
        socket.create_server(("127.0.0.1", 0)) as listening,
        served(world, grpc=GrpcPort((listening,)), **options) as server,
    ):
        server.grpc_port = listening.getsockname()[1]
        yield server


def channel(port, *, authority=None, host="127.0.0.1"):
    """A connection of its own. With `authority`, a certificate in PEM, it has TLS."""
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    if authority:
        credentials = grpc.ssl_channel_credentials(authority)
        return grpc.secure_channel(f"{host}:{port}", credentials, options)
    return grpc.insecure_channel(f"{host}:{port}", options)


def export(port, message, method=LOGS, *, token=None, compression=None, **where):
    """The answer's bytes."""
    body = encode(message) if isinstance(message, dict) else message
    metadata = [("authorization", f"Bearer {token}")] if token else []
    with channel(port, **where) as connection:
        call = connection.unary_unary(method)
        return call(body, timeout=60, metadata=metadata, compression=compression)


def failure(*arguments, **options):
    """The error of an export that must fail."""
    try:
        export(*arguments, **options)
    except grpc.RpcError as error:
        return error
    raise AssertionError("It was accepted.")


def frame(frame_type, stream, payload, flags=0):
    return len(payload).to_bytes(3) + bytes([frame_type, flags]) + stream.to_bytes(4) + payload


PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, b"")


def call_frames(stream, declared, sent=b"", compression=None):
    """The start of a call whose message is said to have `declared` bytes."""
    headers = {
        ":method": "POST",
        ":scheme": "http",
        ":path": LOGS,
        ":authority": "localhost",
        "te": "trailers",
        "content-type": "application/grpc",
    }
    if compression:
        headers["grpc-encoding"] = compression
    message = bytes([bool(compression)]) + declared.to_bytes(4) + sent
    block = "".join(f"\0{chr(len(k))}{k}{chr(len(v))}{v}" for k, v in headers.items()).encode()
    return frame(1, stream, block, flags=4) + frame(0, stream, message)
