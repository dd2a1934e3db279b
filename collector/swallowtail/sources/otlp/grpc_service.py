"""Answers OTLP's gRPC calls, with grpcio, on a private loopback port.

Senders reach it through `api.http.grpc_relay`, which owns the public port and its TLS.
"""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import Any, NoReturn

import grpc
from google.rpc.error_details_pb2 import RetryInfo  # type: ignore[import-untyped]
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from starlette.requests import Request

from swallowtail.common.errors import SwallowtailError
from swallowtail.common.request_guards import HttpRefusal, refusal_for
from swallowtail.otlp import progress
from swallowtail.otlp.logs import MAX_BODY, PROTOBUF
from swallowtail.sources.otlp import requests
from swallowtail.sources.otlp.grpc_connection import ENCODINGS, MOST_CALLS, GrpcConnection
from swallowtail.sources.otlp.intake import Intake, release_frames
from swallowtail.sources.otlp.refusals import CAUSES, Cause, RefusalLog, token_cause
from swallowtail.sources.otlp.routes import Guard
from swallowtail.sources.otlp.signals import SIGNALS, OtlpSignal

_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or another process could listen on the port too, and get calls
    ("grpc.max_receive_message_length", MAX_BODY),
    ("grpc.max_concurrent_streams", MOST_CALLS),
    # grpcio would unpack any number of bombs at once. In the intake, large messages take turns.
    ("grpc.per_message_decompression", 0),
    # A sender may ping to keep its idle connection open. By default it is dropped for that.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.min_ping_interval_without_data_ms", 1000),
]
_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    408: grpc.StatusCode.DEADLINE_EXCEEDED,
    progress.AHEAD: grpc.StatusCode.FAILED_PRECONDITION,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,  # which is not retried, since it has no RetryInfo
    503: grpc.StatusCode.UNAVAILABLE,
}
_SIGNALS = {signal.grpc_method: signal for signal in SIGNALS}
_CLOSING_SECONDS = 1.0

Context = grpc.aio.ServicerContext[bytes, bytes]


class GrpcService(grpc.GenericRpcHandler):
    """Serves every signal. Only the listener's thread may use this."""

    def __init__(
        self,
        intake: Intake,
        guard: Guard,
        refusals: RefusalLog,
        connections: Mapping[str, GrpcConnection],
        body_seconds: float,
    ) -> None:
        """`connections` has each relayed connection, under the address that it comes from."""
        self._intake = intake
        self._guard = guard
        self._refusals = refusals
        self._connections = connections
        self._body_seconds = body_seconds
        self._server = grpc.aio.server(handlers=[self], options=_OPTIONS)
        self.port = self._server.add_insecure_port("127.0.0.1:0")

    async def start(self) -> None:
        await self._server.start()

    async def stop(self) -> None:
        await self._server.stop(_CLOSING_SECONDS)

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> Any:
        # On the wire a unary call is a stream of one. Served as a stream, its token can be checked
        # before its message is received.
        return grpc.stream_unary_rpc_method_handler(
            partial(self._answer, handler_call_details.method)
        )

    async def _answer(self, method: str, _messages: object, context: Context) -> bytes:
        connection = self._connections.get(context.peer().partition(":")[2])
        if connection is None:
            await context.abort(grpc.StatusCode.UNAVAILABLE, "This is not the collector's port.")
        request = _as_request(method, context)
        connection.caller = connection.caller._replace(agent=request.headers.get("user-agent", ""))
        signal = _SIGNALS.get(method)
        if signal is None:
            if not method.startswith("/grpc."):  # health checks and reflection bring no events
                self._refusals.note(connection.caller, Cause.SERVICE, method)
            text = "Only OTLP's logs, traces and metrics are received."
            await context.abort(grpc.StatusCode.UNIMPLEMENTED, text)
        try:
            answer = await self._accept(signal, request, connection, context)
        except Exception as error:  # domain: degrade-silently - it is answered and counted
            refusal = refusal_for(error, request, bug_status=503)
            release_frames(error)
            self._count(refusal, request, connection)
            await _refuse(context, refusal)
        if answer is None:
            # The sender has gone, or grpcio has refused the message's size and answered already.
            await context.abort(grpc.StatusCode.INVALID_ARGUMENT, "The call has no message.")
        self._intake.answers[200] += 1
        return answer

    async def _accept(
        self, signal: OtlpSignal, request: Request, connection: GrpcConnection, context: Context
    ) -> bytes | None:
        """Return the answer to a call once it is committed, or None if it has no message."""
        self._guard(request)
        self._intake.require_working()
        body = await self._read(connection, context)
        if body is None:
            return None
        # If the sender gives up, its message must still hold its room and its decoder.
        return await asyncio.shield(self._take(signal, body, connection))

    def _count(self, refusal: HttpRefusal, request: Request, connection: GrpcConnection) -> None:
        self._intake.answers[refusal.status] += 1
        cause = CAUSES.get(refusal.status)
        if refusal.status == 401:
            cause = token_cause(request.headers.get("authorization", ""))
        if cause:
            self._refusals.note(connection.caller, cause)

    async def _read(self, connection: GrpcConnection, context: Context) -> bytes | None:
        """Return the call's message, or None if it ends without one."""
        body = None
        try:
            async with asyncio.timeout(self._body_seconds) as deadline:
                connection.begin_reading(deadline)
                message = await context.read()
                body = message if isinstance(message, bytes) else None
        except TimeoutError:
            if deadline.when() == 0:
                raise SwallowtailError(connection.shortage) from None
            raise HttpRefusal(408, "The message did not arrive in time.") from None
        finally:
            connection.end_reading(deadline, len(body or b""))
        return body

    async def _take(self, signal: OtlpSignal, body: bytes, connection: GrpcConnection) -> bytes:
        encoding = ENCODINGS.get(body[:1], "identity")
        holder = object()
        connection.calls_being_stored += 1
        try:
            self._intake.reserve_room(holder, len(body))
            address = connection.caller.address
            export = await self._intake.take(signal, body, PROTOBUF, encoding, address)
        finally:
            connection.calls_being_stored -= 1
            self._intake.release_room(holder)
        return requests.success(export, PROTOBUF, signal.rejected_key)


def _as_request(method: str, context: Context) -> Request:
    """Return a call as the HTTP request that it is, so that the same guard can judge it."""
    metadata = context.invocation_metadata() or ()
    headers = [(key.encode(), text.encode()) for key, text in metadata if isinstance(text, str)]
    return Request({"type": "http", "path": method, "headers": headers})


async def _refuse(context: Context, refusal: HttpRefusal) -> NoReturn:
    code = _CODES.get(refusal.status, grpc.StatusCode.UNAVAILABLE)
    trailers: list[tuple[str, bytes]] = []
    if code is grpc.StatusCode.UNAVAILABLE:
        retry = RetryInfo(retry_delay={"seconds": 1})
        status = Status(code=code.value[0], message=str(refusal))
        status.details.add().Pack(retry)
        # The first is the specification's. Python's exporter looks only for the second.
        trailers.append(("grpc-status-details-bin", status.SerializeToString()))
        trailers.append(("google.rpc.retryinfo-bin", retry.SerializeToString()))
    await context.abort(code, str(refusal), tuple(trailers))
