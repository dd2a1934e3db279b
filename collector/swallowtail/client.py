"""Talks to a running collector. It uses only the standard library's HTTP, which imports quickly."""

import http.client
from typing import Any, Protocol
from urllib.parse import urlencode, urlsplit

import msgspec

from swallowtail.datadir import Endpoint
from swallowtail.errors import NotFoundError, SwallowtailError, UsageError


class UnreachableError(SwallowtailError):
    """Nothing answered, so nothing was done."""


class Access(Protocol):
    """A running collector or the store itself. Parameters that are None are left out."""

    def get(self, name: str, /, **params: Any) -> Any: ...

    def post(self, name: str, /, **params: Any) -> Any: ...


def given(params: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in params.items() if value is not None}


class Client:
    def __init__(self, endpoint: Endpoint, timeout: float | None = 60) -> None:
        self.endpoint = endpoint
        self._timeout = timeout

    def get(self, name: str, /, **params: Any) -> Any:
        texts = {k: str(v).lower() if isinstance(v, bool) else v for k, v in given(params).items()}
        return self._request("GET", f"{name}?{urlencode(texts, errors='replace')}", None)

    def post(self, name: str, /, **params: Any) -> Any:
        return self._request("POST", name, msgspec.json.encode(given(params)))

    def _request(self, method: str, path: str, body: bytes | None) -> Any:
        url, token = self.endpoint.url, self.endpoint.token
        connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=self._timeout)
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        try:
            connection.request(method, f"/api/v1/{path}", body, headers)
            reply = connection.getresponse()
            answer = msgspec.json.decode(reply.read())
        except (OSError, http.client.HTTPException, msgspec.DecodeError) as error:
            raise UnreachableError(f"The collector at {url} does not answer: {error}.") from None
        finally:
            connection.close()
        if reply.status == 200:
            return answer
        kind = {400: UsageError, 404: NotFoundError}.get(reply.status, SwallowtailError)
        raise kind(answer.get("error", f"The collector answered {reply.status}."))
