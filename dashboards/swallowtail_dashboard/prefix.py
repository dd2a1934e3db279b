"""Serves the dashboard under the path of `public_url`, whether or not the proxy strips that path.

Streamlit must know the prefix, since it sends a browser to absolute paths when it signs in. The
login in front of it need not, so the prefix is taken off for the login and put back for Streamlit.
"""

from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send


def without_prefix(prefix: str, app: ASGIApp) -> ASGIApp:
    """Return an app that hands on each request without the prefix, if it came with it."""

    async def strip(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "")
        if scope["type"] == "http" and path == prefix:
            await _add_slash(prefix, scope)(scope, receive, send)
        elif path.startswith(f"{prefix}/"):
            await app({**scope, "path": path.removeprefix(prefix)}, receive, send)
        else:
            await app(scope, receive, send)

    return strip


def with_prefix(prefix: str, app: ASGIApp) -> ASGIApp:
    """Return an app that hands on each request with the prefix before its path."""

    async def add(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scope = {**scope, "path": prefix + scope["path"]}
        await app(scope, receive, send)

    return add


def _add_slash(prefix: str, scope: Scope) -> RedirectResponse:
    """Return a redirect to the front page. Without its slash, relative links would lead outside."""
    query = scope["query_string"].decode("latin-1")
    if query:
        return RedirectResponse(f"{prefix}/?{query}")
    return RedirectResponse(f"{prefix}/")
