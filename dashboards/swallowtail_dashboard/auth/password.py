"""Signing in with a name and the shared password, and signing out."""

import hmac
import secrets
from datetime import timedelta
from urllib.parse import parse_qsl, quote

from pydantic import SecretStr
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import Receive

from swallowtail_dashboard.auth.cookies import password_cookie
from swallowtail_dashboard.auth.identity import clean_name
from swallowtail_dashboard.auth.rate_limit import PasswordRateLimit
from swallowtail_dashboard.auth.session import end_session, find_session, start_session
from swallowtail_dashboard.launch import launch
from swallowtail_dashboard.rendering import render
from swallowtail_dashboard.streamlit_internals import HEALTH_PATH

_LONGEST_FORM = 4096  # bytes


class PasswordLogin:
    """Answers with a form to sign in wherever there is no session."""

    def __init__(self, password: SecretStr, stay_signed_in: timedelta) -> None:
        self._password = password
        self._stay_signed_in = stay_signed_in
        self._rate_limit = PasswordRateLimit()

    async def on_request(self, connection: HTTPConnection, receive: Receive) -> Response | None:
        """Return the answer to a request that must not reach Streamlit, or None to let it pass."""
        scope = connection.scope
        if scope["path"] == HEALTH_PATH:
            return None
        if scope.get("method") == "POST":
            if scope["path"] == "/sign-out":
                return _sign_out(connection)
            # The form posts to the page that was asked for, so any other POST is a sign-in.
            return await self._sign_in(Request(scope, receive))
        if find_session(connection.cookies) is None:
            return _form(401)
        return None

    async def _sign_in(self, request: Request) -> Response:
        fields = await _read_form(request)
        name = clean_name(fields.get("name", ""))
        client = request.client.host if request.client else ""
        if self._rate_limit.is_exceeded_by(client):
            return _form(429, name, "Too many wrong passwords. Try again in a minute.")
        typed = fields.get("password", "")
        if not hmac.compare_digest(typed.encode(), self._password.get_secret_value().encode()):
            self._rate_limit.count_wrong_guess(client)
            return _form(401, name, "That is not the password.")
        if not name:
            return _form(401, name, "Give your name. It is recorded with what you do.")

        token = secrets.token_urlsafe(32)
        start_session(request.cookies, token, name)
        response = RedirectResponse(_same_page(request), 303)
        response.set_cookie(
            password_cookie(),
            token,
            max_age=int(self._stay_signed_in.total_seconds()),
            path=_cookie_path(request),
            secure=request.headers.get("origin", request.url.scheme).startswith("https"),
            httponly=True,
        )
        return response


def _sign_out(connection: HTTPConnection) -> Response:
    end_session(connection.cookies)
    response = RedirectResponse("./", 303)
    response.delete_cookie(password_cookie(), path=_cookie_path(connection))
    return response


def _cookie_path(connection: HTTPConnection) -> str:
    """Return where the browser may send the cookie. Other sites under the proxy must not get it."""
    settings = launch().settings
    if settings.prefix and connection.headers.get("origin") == settings.public_origin:
        return settings.prefix
    return "/"


def _same_page(request: Request) -> str:
    """Return the address that was asked for. It is relative, so that it works behind a proxy."""
    page = quote(request.scope["path"].rpartition("/")[2])
    if request.url.query:
        return f"./{page}?{request.url.query}"
    return f"./{page}"


async def _read_form(request: Request) -> dict[str, str]:
    """Return a form's fields. Anyone can send one, so a long one is not read to its end."""
    body = b""
    while len(body) <= _LONGEST_FORM:
        message = await request.receive()
        body += message.get("body", b"")
        if not message.get("more_body"):
            return dict(parse_qsl(body.decode(errors="replace")))
    return {}


def _form(status: int, name: str = "", problem: str | None = None) -> Response:
    html = render("sign_in.html", name=name, problem=problem)
    return HTMLResponse(html, status, {"Cache-Control": "no-store"})
