"""Who may ask what, and how much they may send."""

import asyncio
import hmac
from collections.abc import Callable, Iterable

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from swallowtail.config.values import is_loopback
from swallowtail.errors import SwallowtailError
from swallowtail.logs import log

BODY_DEADLINE = 30.0


class Refusal(Exception):
    def __init__(self, status: int, text: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(text)
        self.status = status
        self.headers = headers or {}

    def response(self) -> Response:
        return JSONResponse({"error": str(self)}, self.status, self.headers)


def refusal_for(error: Exception, request: Request, *, bug_status: int) -> Refusal:
    """What the caller is told of an error. An unforeseen one is logged, and not quoted."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, SwallowtailError):
        return Refusal(error.http_status, str(error))
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail, dict(error.headers or {}))
    log.error("request_failed", path=request.url.path, error=repr(error), exc_info=True)
    return Refusal(bug_status, "The collector hit a bug. Its log has the traceback.")


def require_token(request: Request, tokens: Iterable[str]) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    offered = given.strip().encode("latin-1")
    matches = [hmac.compare_digest(offered, token.encode()) for token in tokens]
    if scheme.lower() != "bearer" or not any(matches):
        text = "This needs a valid token, sent as `Authorization: Bearer TOKEN`."
        raise Refusal(401, text, {"WWW-Authenticate": "Bearer"})


async def read_body(
    request: Request, limit: int, grown: Callable[[int], None] | None = None
) -> bytes:
    """`grown` is told the size so far, and may raise."""
    # The connection stays open, or a client that is still sending would never read the answer.
    too_large = Refusal(413, f"The body is over {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_DEADLINE):
            async for piece in request.stream():
                body += piece
                if len(body) > limit:
                    raise too_large
                if grown:
                    grown(len(body))
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, "The body did not arrive in time.", {"Connection": "close"}) from None
    return bytes(body)


class NoBrowsers:
    """Keeps a web page in the operator's browser away from the collector.

    A browser names the page in `Origin` or `Sec-Fetch-Site`. A page that has rebound its own
    name to 127.0.0.1 seems to come from here, but still sends that name as `Host`.
    """

    def __init__(self, app: ASGIApp, *, loopback: bool) -> None:
        self._app = app
        self._loopback = loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Request(scope).headers
        host = headers.get("host", "localhost").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        answer = self._app
        if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
            answer = Refusal(403, "Web pages may not call the collector.").response()
        elif self._loopback and not is_loopback(name):
            answer = Refusal(403, "Call this collector as 127.0.0.1 or localhost.").response()
        await answer(scope, receive, send)
