"""Stands before Streamlit: checks the host, the origin and the password, and confines the page."""

from urllib.parse import parse_qsl, quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from swallowtail.text import one_line
from swallowtail_dashboard.launch import Launch
from swallowtail_dashboard.markup import render
from swallowtail_dashboard.passes import Brake, Passes
from swallowtail_dashboard.returning import remember_or_return

_LONGEST_FORM = 4096
_HEADERS = {
    # Nothing loads from elsewhere, and no script runs from markup.
    "Content-Security-Policy": (
        "default-src 'self'; script-src 'self' blob: 'wasm-unsafe-eval' "
        "'sha256-THxz9J9+wf7rhwR2YkXJoSZ13UCmYyC+3lNDv2+8ugA='; "  # one line in Streamlit's page
        "style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; "
        "object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    def __init__(self, app: ASGIApp, started: Launch, hosts: list[str]) -> None:
        self._app, self._hosts = app, hosts
        self._public = urlsplit(started.settings.public_url or "")
        self._passes = Passes(started) if started.settings.password else None
        self._brake = Brake()
        self._oidc = started.settings.oidc is not None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if self._oidc:
                    remember_or_return(HTTPConnection(scope), headers)
            await send(message)

        answer = None if scope["type"] == "lifespan" else await self._intercept(scope, receive)
        if answer and scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await (answer or self._app)(scope, receive, confined)

    async def _intercept(self, scope: Scope, receive: Receive) -> Response | None:
        """The answer to a request that must not reach Streamlit."""
        connection = HTTPConnection(scope)
        if refusal := self._stranger(connection):
            return PlainTextResponse(refusal, 403)
        if self._passes is None or scope["path"] == "/_stcore/health":
            return None
        if scope.get("method") == "POST":
            return await self._post(Request(scope, receive), self._passes)
        return None if self._passes.holder(connection.cookies) else _form(401)

    def _stranger(self, connection: HTTPConnection) -> str | None:
        host, origin = connection.headers.get("host", "").lower(), connection.headers.get("origin")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if "*" not in self._hosts and name not in self._hosts:
            return 'The dashboard does not answer to this name. Set "public_url" under [dashboard].'
        if origin and origin.partition("://")[2] not in (host, self._public.netloc.lower() or host):
            return 'Other sites may not call the dashboard. Behind a proxy, set "public_url".'
        return None

    async def _post(self, request: Request, passes: Passes) -> Response:
        if request.url.path == "/sign-out":
            leaving = RedirectResponse("./", 303)
            leaving.delete_cookie(passes.cookie)
            return leaving
        form, client = await _fields(request), request.client.host if request.client else ""
        name = one_line(form.get("name", "").strip())[:100]
        if self._brake.holds(client):
            return _form(429, name, "Too many wrong passwords. Try again in a minute.")
        if not passes.accepts(form.get("password", "")):
            self._brake.note(client)
            return _form(401, name, "That is not the password.")
        if not name:
            return _form(401, name, "Give your name. It is recorded with what you do.")
        return self._admit(request, passes, name)

    def _admit(self, request: Request, passes: Passes, name: str) -> Response:
        """Back to the page that was asked for. The address is relative, for a proxy's sake."""
        page, query = quote(request.scope["path"].rpartition("/")[2]), request.url.query
        response = RedirectResponse(f"./{page}{'?' if query else ''}{query}", 303)
        secure = request.headers.get("origin", request.url.scheme).startswith("https")
        response.set_cookie(
            passes.cookie, passes.issue(name), passes.lifetime, secure=secure, httponly=True
        )
        return response


async def _fields(request: Request) -> dict[str, str]:
    body = b""
    while len(body) <= _LONGEST_FORM:
        message = await request.receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            return dict(parse_qsl(body.decode(errors="replace")))
    return {}


def _form(status: int, name: str = "", problem: str | None = None) -> Response:
    page = render("sign_in.html", name=name, problem=problem)
    return HTMLResponse(page, status, {"Cache-Control": "no-store"})
