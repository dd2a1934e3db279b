"""Checks the host, the origin and the login of each request before Streamlit sees it."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.status import WS_1008_POLICY_VIOLATION
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from swallowtail.config.dashboard import Dashboard
from swallowtail_dashboard.auth import oidc
from swallowtail_dashboard.auth.password import PasswordLogin
from swallowtail_dashboard.auth.session import shared_sessions
from swallowtail_dashboard.streamlit_internals import INLINE_SCRIPT_HASH

_SECURITY_HEADERS = {
    # Nothing loads from elsewhere, and no script runs from markup.
    "Content-Security-Policy": (
        f"default-src 'self'; script-src 'self' blob: 'wasm-unsafe-eval' '{INLINE_SCRIPT_HASH}'; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; "
        "object-src 'none'; base-uri 'self'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AuthMiddleware:
    """Lets a request through or answers it itself, and adds the security headers either way."""

    def __init__(self, app: ASGIApp, settings: Dashboard, hosts: list[str]) -> None:
        self._app = app
        self._hosts = hosts
        self._public_host = urlsplit(settings.public_origin).netloc
        self._uses_oidc = settings.oidc is not None
        self._password_login = None
        if settings.password:
            self._password_login = PasswordLogin(settings.password, settings.stay_signed_in)
        if settings.password or settings.oidc:
            shared_sessions()  # loading them ends those of an earlier password, before any request

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        connection = HTTPConnection(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_SECURITY_HEADERS)
                if self._uses_oidc:
                    oidc.on_response(connection, headers)
            await send(message)

        own_answer = await self._intercept(connection, receive)
        if own_answer is None:
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": WS_1008_POLICY_VIOLATION})
        else:
            await own_answer(scope, receive, send_with_headers)

    async def _intercept(self, connection: HTTPConnection, receive: Receive) -> Response | None:
        """Return the answer to a request that must not reach Streamlit, or None to let it pass."""
        refusal = self._refusal_of_other_site(connection)
        if refusal:
            return PlainTextResponse(refusal, 403)
        if self._uses_oidc:
            return oidc.on_request(connection)
        if self._password_login:
            return await self._password_login.on_request(connection, receive)
        return None

    def _refusal_of_other_site(self, connection: HTTPConnection) -> str | None:
        """Return why a request that another site's page may have made is refused, if it is one."""
        host = connection.headers.get("host", "").lower()
        if "*" not in self._hosts and _without_port(host) not in self._hosts:
            return 'The dashboard does not answer to this name. Set "public_url" under [dashboard].'
        origin = connection.headers.get("origin")
        if origin and origin.partition("://")[2] not in (host, self._public_host or host):
            return 'Other sites may not call the dashboard. Behind a proxy, set "public_url".'
        return None


def _without_port(host: str) -> str:
    if host.startswith("["):  # an IPv6 address
        return host[1:].partition("]")[0]
    return host.partition(":")[0]
