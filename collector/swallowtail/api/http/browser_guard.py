"""Keeps a web page in the operator's browser away from the collector."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from swallowtail.common.request_guards import HttpRefusal
from swallowtail.config.values import is_loopback


class BrowserGuard:
    """Refuses requests that a web page made. With `loopback`, also those for another host name."""

    def __init__(self, app: ASGIApp, *, loopback: bool) -> None:
        self._app = app
        self._loopback = loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope))
        if refusal:
            await refusal.response()(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, headers: Headers) -> HttpRefusal | None:
        if is_from_web_page(headers):
            return HttpRefusal(403, "Web pages may not call the collector.")
        # A page that has rebound its own name to 127.0.0.1 seems to come from this machine, but
        # it still sends that name as `Host`.
        if self._loopback and not is_loopback(_host_name(headers)):
            return HttpRefusal(403, "Call this collector as 127.0.0.1 or localhost.")
        return None


def is_from_web_page(headers: Headers) -> bool:
    # A browser names the calling page in one of these. An address that was typed has neither.
    return "origin" in headers or headers.get("sec-fetch-site", "none") != "none"


def _host_name(headers: Headers) -> str:
    """Return the `Host` header without its port, and without the brackets of an IPv6 address."""
    host = headers.get("host", "localhost").lower()
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return host.partition(":")[0]
