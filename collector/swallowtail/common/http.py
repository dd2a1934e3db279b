"""The HTTP client for every request to another system: receivers, OTLP and the heartbeat."""

import asyncio
import logging
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit, urlunsplit

import httpx

from swallowtail import __version__
from swallowtail.common.errors import ConfigError
from swallowtail.common.network_errors import NoAnswerError

_HEADERS = {"user-agent": f"swallowtail/{__version__}", "accept-encoding": "identity"}
_KEEP_ALIVE_SECONDS = 4  # servers hang up after five

logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs every URL


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_success(self) -> bool:
        return httpx.codes.is_success(self.status)


class HttpClient:
    """Sends requests, each within one deadline. It follows no redirect, and retries nothing."""

    def __init__(
        self,
        *,
        tls: ssl.SSLContext | None = None,
        use_proxy: bool = True,
        idle_timeout: float | None = None,
        max_reply_bytes: int = 64 * 1024,
    ) -> None:
        """`idle_timeout` ends a request before its deadline if nothing moves for that long."""
        self._max_reply_bytes = max_reply_bytes
        self._client = httpx.AsyncClient(
            headers=_HEADERS,
            verify=tls or _default_tls(),
            trust_env=use_proxy,
            timeout=idle_timeout,
            limits=httpx.Limits(keepalive_expiry=_KEEP_ALIVE_SECONDS),
        )

    async def request(
        self,
        method: str,
        url: str,
        *,
        timeout: float,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> HttpReply:
        """Return the reply, whatever its status, or raise `NoAnswerError`.

        `timeout` runs from the name lookup to the last byte. A reply that is too long is cut.
        """
        content = bytearray()
        try:
            async with (
                asyncio.timeout(timeout),
                self._client.stream(method, url, content=body, headers=headers) as response,
            ):
                async for chunk in response.aiter_raw():
                    content += chunk
                    if len(content) >= self._max_reply_bytes:
                        break
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise NoAnswerError(peer_of(url), error) from None
        return HttpReply(response.status_code, response.headers, bytes(content))

    async def aclose(self) -> None:
        await self._client.aclose()


def peer_of(url: str) -> str:
    """Return the host and port, which is all of a URL that is safe to show."""
    return urlsplit(url).netloc.rpartition("@")[2]


def with_more_path(url: str, path: str) -> str:
    """Return the URL with `path` added to its own, and its query kept."""
    parts = urlsplit(url)
    return urlunsplit(parts._replace(path=parts.path.rstrip("/") + path))


def tls_context(
    url: str, ca_file: str | None, identity: tuple[str, str | None] | None = None
) -> ssl.SSLContext:
    """Return what a client needs for this address. `identity` is its certificate and key."""
    if urlsplit(url).scheme != "https":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading authorities would waste time
    loading = ca_file
    try:
        context = ssl.create_default_context(cafile=ca_file)
        if identity:
            loading = identity[0]
            context.load_cert_chain(*identity, password=lambda: b"")
    except OSError as error:
        cause = "it is not a PEM file" if isinstance(error, ssl.SSLError) else error.strerror
        raise ConfigError(f"{loading}: cannot be used for TLS: {cause}.") from None
    return context


@cache
def _default_tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # cached, because loading the certificates is slow
