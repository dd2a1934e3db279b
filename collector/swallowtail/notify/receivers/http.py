"""Posting JSON within a deadline, and turning a refusal into words."""

import json
import logging
import re
import ssl
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit, urlunsplit

import httpx

from swallowtail import __version__
from swallowtail.clock import Clock
from swallowtail.notify.receivers.deadline import Attempt, Watch, unreachable
from swallowtail.notify.receivers.sender import DeliveryError, quote_reply
from swallowtail.notify.retry_after import retry_after, seconds_to_wait

_LONGEST_REPLY = 64 * 1024
# These refuse the notice. A 401, 403 or 404 refuses the settings, which may yet be put right.
_PERMANENT = {400, 410, 413, 415, 422}
_HEADERS = {
    "content-type": "application/json",
    "user-agent": f"swallowtail/{__version__}",
    "accept-encoding": "identity",
}

logging.getLogger("httpx").setLevel(logging.WARNING)  # at INFO it logs every URL


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    text: str

    def field(self, *path: str | int) -> Any:
        """A member of a JSON body, or None."""
        try:
            value = json.loads(self.text)
            for key in path:
                value = value[key]
        except (ValueError, LookupError, TypeError):  # domain: info - a proxy may answer in HTML
            return None
        return value


class Endpoint:
    """An address to post to. Each post has its own connection, and follows no redirect."""

    def __init__(
        self, url: str, timeout: timedelta, clock: Clock, secrets: Iterable[str] = ()
    ) -> None:
        self.peer = urlsplit(url).netloc.rpartition("@")[2]
        self.timeout = timeout.total_seconds()
        self._url = url
        self._clock = clock
        self._secrets = [*secrets, *_secrets_in(url)]

    def post(self, body: bytes, headers: Mapping[str, str] | None = None) -> Reply:
        return self.start(body, headers).result(self.timeout)

    def start(self, body: bytes, headers: Mapping[str, str] | None = None) -> Attempt[Reply]:
        return Attempt(self.peer, lambda watch: self._exchange(body, headers or {}, watch))

    def check(self, reply: Reply, said: object = None, wait: object = None) -> None:
        """Raise unless it is a success. `said` and `wait` come from the service's own fields."""
        if 200 <= reply.status < 300:
            return
        status = f"{reply.status} {httpx.codes.get_reason_phrase(reply.status)}".strip()
        explanation = f' ("{quote_reply(str(said), self._secrets)}")' if said else ""
        seconds = seconds_to_wait(wait)
        if seconds is None:  # a service's own field is finer than its header
            seconds = retry_after(reply.headers.get("retry-after"), self._clock())
        raise DeliveryError(
            f"{self.peer} answered {status}{explanation}. {_remedy(reply.status)}",
            retry_after=seconds,
            permanent=reply.status in _PERMANENT,
        )

    def _exchange(self, body: bytes, headers: Mapping[str, str], watch: Watch) -> Reply:
        def trace(step: str, info: dict[str, Any]) -> None:
            if step.endswith(".connect_tcp.complete"):
                watch(info["return_value"].get_extra_info("socket"))

        try:
            with (
                httpx.Client(verify=_trust(), timeout=self.timeout, headers=_HEADERS) as client,
                client.stream(
                    "POST", self._url, content=body, headers=headers, extensions={"trace": trace}
                ) as response,
            ):
                return Reply(response.status_code, response.headers, _beginning(response))
        except (httpx.HTTPError, OSError) as error:
            raise unreachable(self.peer, error) from None


def below(base: str, path: str) -> str:
    """`base` with more path, and its query kept."""
    parts = urlsplit(base)
    return urlunsplit(parts._replace(path=parts.path.rstrip("/") + path))


def _secrets_in(url: str) -> list[str]:
    """The path, the query and the password, and each piece of them long enough to be a token."""
    parts = urlsplit(url)
    pieces = re.findall("[^/&=]{9,}", f"{parts.path}/{parts.query}")
    pieces += [parts.path.strip("/"), parts.query, parts.password or ""]
    return [*pieces, *map(unquote, pieces)]


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()  # loading the certificates is slow


def _beginning(response: httpx.Response) -> str:
    body = b""
    for chunk in response.iter_raw():
        body += chunk
        if len(body) >= _LONGEST_REPLY:
            break
    return body.decode(errors="replace")


def _remedy(status: int) -> str:
    if status < 400:
        return 'Redirects are not followed, so set "url" to the final address.'
    if status == 429:
        return "It is limiting the rate of messages."
    if status == 408 or status >= 500:
        return "The trouble is on its side."
    return "Check the receiver's address and credentials."
