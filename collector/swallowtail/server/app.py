"""The routes."""

from collections.abc import Sequence
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from swallowtail.errors import SwallowtailError
from swallowtail.server.guards import NoBrowsers, Refusal, read_body, refusal_for, require_token
from swallowtail.service import CALLS, Service

_MAX_BODY = 1 << 20


def create_app(
    service: Service, token: str, *, loopback: bool, more: Sequence[Route] = ()
) -> ASGIApp:
    async def api(request: Request) -> Response:
        require_token(request, [token])
        name = request.path_params["name"]
        method = "POST" if name in CALLS and CALLS[name].changes else "GET"
        if name in CALLS and request.method != method:
            raise Refusal(405, f'"{name}" takes a {method}.', {"Allow": method})
        params = dict(request.query_params) if method == "GET" else await _json(request)
        return Response(
            await run_in_threadpool(service.run, name, params), media_type="application/json"
        )

    async def healthz(_: Request) -> Response:
        assert service.live is not None
        return _verdict(service.live.describe().working, "ok", "not making progress")

    async def readyz(_: Request) -> Response:
        assert service.live is not None
        return _verdict(service.live.describe().ready, "ready", "catching up, or unable to store")

    routes = [
        Route("/healthz", healthz),
        Route("/readyz", readyz),
        Route("/api/v1/{name}", api, methods=["GET", "POST"]),
        *more,
    ]
    handled = (Refusal, SwallowtailError, HTTPException, Exception)
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(handled, _answer_error))
    return NoBrowsers(app, loopback=loopback)


def _verdict(good: bool, yes: str, no: str) -> Response:
    return PlainTextResponse(f"{yes if good else no}\n", 200 if good else 503)


async def _json(request: Request) -> dict[str, Any]:
    try:
        return msgspec.json.decode(await read_body(request, _MAX_BODY), type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"The body must be a JSON object: {error}.") from None


async def _answer_error(request: Request, error: Exception) -> Response:
    return refusal_for(error, request, bug_status=500).response()
