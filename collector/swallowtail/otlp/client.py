"""Sends export requests, for a shipper and for forwarding."""

import gzip
import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit, urlunsplit

import msgspec
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from swallowtail.common.backoff import retry_after
from swallowtail.common.clock import Clock, system_clock
from swallowtail.common.errors import SwallowtailError
from swallowtail.common.event_loop import EventLoop
from swallowtail.common.http import HttpClient, HttpReply, peer_of, tls_context
from swallowtail.common.network_errors import NoAnswerError
from swallowtail.common.text import one_line, shorten
from swallowtail.config.values import is_loopback
from swallowtail.otlp.event_codec import Parcel
from swallowtail.otlp.logs import LOGS_PATH, PROTOBUF

_TRANSIENT = (408, 429, 502, 503, 504)
_BAD_CONTENT = (400, 413, 422)
_REMEDIES = {401: " Check the token.", 403: " Check the token.", 404: " Check the address."}
_MAX_REPLY_BYTES = 16 << 20


class SendError(SwallowtailError):
    """A request failed. The text never holds the URL's path or a header, which may be secret."""

    def __init__(
        self, text: str, status: int | None = None, retry_after: float = 0, *, lasting: bool = False
    ) -> None:
        super().__init__(text)
        self.status = status
        self.retry_after = retry_after  # seconds
        # Whether it may end without anyone changing a setting.
        self.is_transient = not lasting and (status is None or status in _TRANSIENT)


class RefusedRecords(NamedTuple):
    """Records that the receiver will never take."""

    records: int
    reason: str


class OtlpClient:
    """Talks to one OTLP receiver, over a connection that it keeps. Every call blocks."""

    def __init__(
        self,
        url: str,
        headers: Mapping[str, str],
        *,
        ca_file: str | None = None,
        identity: tuple[str, str | None] | None = None,
        timeout: float = 30,
        clock: Clock = system_clock,
    ) -> None:
        """`url` is that of the logs endpoint. `identity` is a client certificate and its key."""
        self.peer = peer_of(url)
        self.address = _address_of(url)
        self.headers: Mapping[str, str] = {}  # of the latest answer to an export
        self._url = url
        self._request_headers = dict(headers)
        self._timeout = timeout
        self._clock = clock
        self._http = HttpClient(
            tls=tls_context(url, ca_file, identity),
            use_proxy=not is_loopback(urlsplit(url).hostname or ""),
            idle_timeout=timeout,
            max_reply_bytes=_MAX_REPLY_BYTES,
        )
        self._loop = EventLoop()

    def close(self) -> None:
        if self._loop.is_busy:
            return  # a thread still waits for a receiver that hangs, and must not delay an exit
        self._loop.run(self._http.aclose())
        self._loop.close()

    def get(self, path: str, **query: str) -> bytes:
        """Return the body of `path`, which lies beside the logs endpoint."""
        parts = urlsplit(_with_path(self._url, path))
        parameters = dict(parse_qsl(parts.query, keep_blank_values=True)) | query
        url = urlunsplit(parts._replace(query=urlencode(parameters)))
        return self._exchange("GET", url, body=None, headers={}).body

    def export(self, body: bytes) -> list[RefusedRecords]:
        """Send one encoded request, and return what the receiver says that it left out."""
        headers = {"content-type": PROTOBUF, "content-encoding": "gzip"}
        reply = self._exchange("POST", self._url, body=gzip.compress(body, 1), headers=headers)
        self.headers = reply.headers
        if "html" in reply.headers.get("content-type", ""):  # a login page acknowledges nothing
            raise SendError(f"{self.peer} answered with a web page. Check the address.", 200)
        try:
            partial = ExportLogsServiceResponse.FromString(reply.body).partial_success
        except DecodeError:  # domain: info - the status says that it was accepted
            return []
        if partial.rejected_log_records <= 0:
            return []
        return [RefusedRecords(partial.rejected_log_records, _quoted(partial.error_message))]

    def deliver(
        self, parcels: Sequence[Parcel], encode: Callable[[Sequence[Parcel]], bytes]
    ) -> list[RefusedRecords]:
        """Send the parcels, and return those that the receiver will never take.

        A request that is refused for its content is halved, so one record blocks no other.
        """
        refused: list[RefusedRecords] = []
        singled_out: list[SendError] = []
        has_taken_any = False
        waiting = [parcels]
        while waiting:
            portion = waiting.pop()
            try:
                refused += self.export(encode(portion))
                has_taken_any = True
            except SendError as error:  # domain: info - the caller reports what is refused
                if error.status not in _BAD_CONTENT:
                    raise
                if len(portion) == 1:
                    singled_out.append(error)
                else:
                    half = len(portion) // 2
                    waiting += [portion[half:], portion[:half]]
        if singled_out and not has_taken_any:
            self._check_that_records_are_to_blame(singled_out[0])
        return refused + [RefusedRecords(1, str(error)) for error in singled_out]

    def _check_that_records_are_to_blame(self, refusal: SendError) -> None:
        """Raise if a request with no record at all is refused in the same way."""
        try:
            self.export(b"")
        except SendError as error:  # domain: info - Loki answers 422 to an empty request
            if error.status == refusal.status or error.status not in _BAD_CONTENT:
                raise

    def _exchange(
        self, method: str, url: str, *, body: bytes | None, headers: dict[str, str]
    ) -> HttpReply:
        """Return the reply if it is a success, and raise `SendError` if not."""
        request = self._http.request(
            method,
            url,
            body=body,
            headers=self._request_headers | headers,
            timeout=2 * self._timeout,  # as long to upload the request as to wait for the answer
        )
        try:
            reply = self._loop.run(request)
        except NoAnswerError as error:
            raise SendError(str(error), lasting=error.is_untrusted) from None
        if not reply.is_success:
            raise self._refusal(reply)
        return reply

    def _refusal(self, reply: HttpReply) -> SendError:
        answer = str(reply.status)
        explanation = _explanation(reply)
        if explanation:
            answer += f' ("{_quoted(explanation)}")'
        text = f"{self.peer} answered {answer}.{_REMEDIES.get(reply.status, '')}"
        seconds = retry_after(reply.headers.get("retry-after"), self._clock()) or 0
        return SendError(text, reply.status, seconds)


def logs_url(url: str) -> str:
    """Return the logs endpoint of a receiver's address, which may already end in `/v1/logs`."""
    return _with_path(url, LOGS_PATH)


def _address_of(url: str) -> str:
    """Return a digest that tells one receiver from another, whatever the credentials."""
    place = peer_of(url).lower() + urlsplit(url).path
    return hashlib.blake2b(place.encode(), digest_size=8).hexdigest()


def _with_path(url: str, path: str) -> str:
    parts = urlsplit(url)
    return urlunsplit(parts._replace(path=parts.path.rstrip("/").removesuffix(LOGS_PATH) + path))


def _explanation(reply: HttpReply) -> str:
    """Return the receiver's own reason for a refusal, or "" if it gave none that is safe."""
    media_type = reply.headers.get("content-type", "")
    # Other plain answers, such as a proxy's 404, may repeat a secret in the URL.
    if reply.status in _BAD_CONTENT and media_type.startswith("text/plain"):
        return reply.body[:1000].decode(errors="replace").strip()
    try:
        if media_type.startswith(PROTOBUF):
            return str(Status.FromString(reply.body).message)
        answer = msgspec.json.decode(reply.body, type=dict[str, object])
    except (DecodeError, msgspec.DecodeError, ValueError, RecursionError):
        return ""  # domain: info - a proxy may answer in HTML, and the status is enough
    return str(answer.get("message") or answer.get("error") or "")


def _quoted(text: str) -> str:
    return one_line(shorten(text, 300))
