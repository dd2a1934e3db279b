"""The HTTP routes for senders: one for each signal, and one for shippers' settings and positions.

Senders retry only 429, 502, 503 and 504. So every failure that may pass is answered with 503, even
a bug of ours.
"""

import secrets
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from swallowtail.common.request_guards import HttpRefusal, read_body, refusal_for
from swallowtail.config import Config
from swallowtail.otlp import remote_config
from swallowtail.otlp.logs import FORWARDER, JSON, MAX_BODY, PROTOBUF
from swallowtail.sources.otlp import requests
from swallowtail.sources.otlp.intake import Intake, release_frames
from swallowtail.sources.otlp.requests import ExportRequest
from swallowtail.sources.otlp.signals import SIGNALS, OtlpSignal
from swallowtail.sources.otlp.source import OtlpSource

_ALL_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]

Guard = Callable[[Request], None]  # raises if the caller may not send


class _EncodedConfig(NamedTuple):
    config: Config
    content: bytes
    digest: str


class OtlpRoutes:
    """Answer the senders on one listener. Only that listener's thread may use this."""

    def __init__(
        self, source: OtlpSource, intake: Intake, config: Callable[[], Config], guard: Guard
    ) -> None:
        self.name = secrets.token_hex(8)  # what this collector's own forwarding calls itself
        self._source = source
        self._intake = intake
        self._config = config
        self._guard = guard
        self._encoded: _EncodedConfig | None = None

    @property
    def routes(self) -> list[Route]:
        exports = [
            Route(path, partial(self._export, signal), methods=_ALL_METHODS)
            for signal in SIGNALS
            for path in (signal.path, f"{signal.path}/")  # not every sender follows a redirect
        ]
        return [*exports, Route(remote_config.PATH, self._get_remote_config)]

    async def _get_remote_config(self, request: Request) -> Response:
        """Answer with the settings for shippers, or with the positions of one that names itself."""
        self._guard(request)
        host = request.query_params.get("host")
        spool = request.query_params.get("spool")
        if not (host and spool):
            return Response(self._encoded_config().content, media_type=JSON)
        try:
            # A shipper that was killed a moment ago may still have a request in the queue.
            await self._intake.store(ExportRequest())
            stored = await run_in_threadpool(self._source.stored_progress, host, spool)
        except Exception as error:  # domain: degrade-silently - the shipper asks again
            return _failure(error, request, JSON)
        return Response(msgspec.json.encode(stored), media_type=JSON)

    def _encoded_config(self) -> _EncodedConfig:
        config = self._config()
        if self._encoded is None or self._encoded.config is not config:
            content = remote_config.write(config)
            self._encoded = _EncodedConfig(config, content, remote_config.digest(content))
        return self._encoded

    async def _export(self, signal: OtlpSignal, request: Request) -> Response:
        media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        try:
            export = await self._accept(signal, request, media_type)
        except Exception as error:  # domain: degrade-silently - it is answered and counted
            response = _failure(error, request, media_type)
            release_frames(error)
        else:
            headers = {remote_config.HEADER: self._encoded_config().digest}
            answer = requests.success(export, media_type, signal.rejected_key)
            response = Response(answer, 200, headers, media_type)
        finally:
            self._intake.release_room(request)
        self._intake.answers[response.status_code] += 1
        return response

    async def _accept(self, signal: OtlpSignal, request: Request, media_type: str) -> ExportRequest:
        """Return the decoded request once it is committed."""
        self._guard(request)
        encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
        self._check_headers(request, media_type, encoding)
        self._intake.require_working()
        body = await read_body(request, MAX_BODY, partial(self._intake.reserve_room, request))
        address = request.client.host if request.client else "0.0.0.0"
        return await self._intake.take(signal, body, media_type, encoding, address)

    def _check_headers(self, request: Request, media_type: str, encoding: str) -> None:
        if request.method != "POST":
            raise HttpRefusal(405, f"{request.url.path} takes a POST.", {"Allow": "POST"})
        if media_type not in (PROTOBUF, JSON):
            raise HttpRefusal(415, f"The Content-Type must be {PROTOBUF} or {JSON}.")
        if encoding not in requests.ENCODINGS:
            text = "The Content-Encoding must be gzip, deflate or none."
            raise HttpRefusal(415, text, {"Accept-Encoding": "gzip, deflate"})
        if request.headers.get(FORWARDER) == self.name:
            raise HttpRefusal(508, "This collector is set to forward to itself.")


def _failure(error: Exception, request: Request, media_type: str) -> Response:
    if media_type != PROTOBUF:  # it may be one that is not supported at all
        media_type = JSON
    refusal = refusal_for(error, request, bug_status=503)
    headers = refusal.headers
    if refusal.status == 503:
        headers = {"Retry-After": "1"}
    return Response(requests.failure(str(refusal), media_type), refusal.status, headers, media_type)
