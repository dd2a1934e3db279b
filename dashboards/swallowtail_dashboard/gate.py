"""Stands before Streamlit: checks the host, the origin and the session, and confines the page."""

import hmac
import secrets
from urllib.parse import parse_qsl, quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from swallowtail.text import one_line
from swallowtail_dashboard import cookies
from swallowtail_dashboard.brake import Brake
from swallowtail_dashboard.launch import Launch
from swallowtail_dashboard.markup import render
from swallowtail_dashboard.returning import remember_or_return
from swallowtail_dashboard.sessions import sessions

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
        self._settings = started.settings
        self._brake = Brake()
        if self._settings.password or self._settings.oidc:
            sessions()  # loaded before any request, which ends those of an earlier password

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if self._settings.oidc:
                    _after_oidc(HTTPConnection(scope), headers)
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
        if self._settings.oidc:
            return _before_oidc(connection)
        if self._settings.password is None or scope["path"] == "/_stcore/health":
            return None
        if scope.get("method") != "POST":
            return None if _is_signed_in(connection) else _form(401)
        if scope["path"] == "/sign-out":
            return _sign_out(connection)
        password = self._settings.password.get_secret_value()
        return await self._sign_in(Request(scope, receive), password)

    def _stranger(self, connection: HTTPConnection) -> str | None:
        host, origin = connection.headers.get("host", "").lower(), connection.headers.get("origin")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if "*" not in self._hosts and name not in self._hosts:
            return 'The dashboard does not answer to this name. Set "public_url" under [dashboard].'
        if origin and origin.partition("://")[2] not in (host, self._public.netloc.lower() or host):
            return 'Other sites may not call the dashboard. Behind a proxy, set "public_url".'
        return None

    async def _sign_in(self, request: Request, password: str) -> Response:
        form, client = await _fields(request), request.client.host if request.client else ""
        name = one_line(form.get("name", "").strip())[:100]
        if self._brake.holds(client):
            return _form(429, name, "Too many wrong passwords. Try again in a minute.")
        if not hmac.compare_digest(form.get("password", "").encode(), password.encode()):
            self._brake.note(client)
            return _form(401, name, "That is not the password.")
        if not name:
            return _form(401, name, "Give your name. It is recorded with what you do.")
        return self._admit(request, name)

    def _admit(self, request: Request, name: str) -> Response:
        """Back to the page that was asked for. The address is relative, for a proxy's sake."""
        page, query = quote(request.scope["path"].rpartition("/")[2]), request.url.query
        response = RedirectResponse(f"./{page}{'?' if query else ''}{query}", 303)
        secure = request.headers.get("origin", request.url.scheme).startswith("https")
        token = secrets.token_urlsafe(32)
        _replace_session(request, token, name)
        lifetime = int(self._settings.stay_signed_in.total_seconds())
        response.set_cookie(
            cookies.password_cookie(), token, lifetime, secure=secure, httponly=True
        )
        return response


def _is_signed_in(connection: HTTPConnection) -> bool:
    return sessions().find(cookies.session_token(connection.cookies)) is not None


def _end_session(connection: HTTPConnection) -> None:
    sessions().end(cookies.session_token(connection.cookies))


def _replace_session(connection: HTTPConnection, token: str, name: str | None = None) -> None:
    """The browser is about to lose its old cookie, and could never sign that session out."""
    _end_session(connection)
    sessions().start(token, name)


def _sign_out(connection: HTTPConnection) -> Response:
    _end_session(connection)
    response = RedirectResponse("./", 303)
    response.delete_cookie(cookies.password_cookie())
    return response


def _before_oidc(connection: HTTPConnection) -> Response | None:
    """Streamlit's own page does the sign-in, so only downloads are refused here."""
    path = connection.scope["path"]
    if path == "/auth/logout":
        _end_session(connection)
    if path.startswith("/media/") and not _is_signed_in(connection):
        return PlainTextResponse("Sign in to download this.", 401)
    return None


def _after_oidc(connection: HTTPConnection, response: MutableHeaders) -> None:
    """Start a session for the identity that Streamlit has accepted from the provider."""
    token = cookies.session_token(cookies.set_by(response))
    if token and connection.scope["path"] == "/oauth2callback":
        _replace_session(connection, token)
    remember_or_return(connection, response)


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
