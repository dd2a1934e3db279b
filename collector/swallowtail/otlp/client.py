"""Sends export requests, for a shipper and for forwarding."""

import gzip
import ssl
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit, urlunsplit

import httpx
import msgspec
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse

from swallowtail import __version__
from swallowtail.clock import Clock, system_clock
from swallowtail.config.values import is_loopback
from swallowtail.errors import ConfigError, SwallowtailError
from swallowtail.notify.retry_after import retry_after
from swallowtail.otlp.logs import LOGS_PATH, PROTOBUF
from swallowtail.otlp.whole import Parcel
from swallowtail.text import one_line, shorten

_TRANSIENT = (408, 429, 502, 503, 504)
_BAD_CONTENT = (400, 413, 422)
_LONGEST_REPLY = 16 << 20


class SendError(SwallowtailError):
    """Its text never holds the URL's path or a header, which may be credentials."""

    def __init__(
        self, text: str, status: int | None = None, retry_after: float = 0, *, passing: bool = True
    ) -> None:
        super().__init__(text)
        self.status, self.retry_after = status, retry_after
        # Whether it may end without anyone changing a setting.
        self.is_transient = passing and (status is None or status in _TRANSIENT)


class Refused(NamedTuple):
    """Records that the receiver will never take."""

    records: int
    reason: str


class Client:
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
        parts = urlsplit(url)
        self.peer = parts.netloc.rpartition("@")[2]
        self.headers: Mapping[str, str] = {}  # of the latest answer to an export
        self._url, self._timeout, self._clock = url, timeout, clock
        own = {"user-agent": f"swallowtail/{__version__}", "accept-encoding": "identity"}
        self._http = httpx.Client(
            headers={**own, **headers},
            timeout=timeout,
            verify=_trust(ca_file, identity) if parts.scheme == "https" else _trust_nobody(),
            trust_env=not is_loopback(parts.hostname or ""),
            limits=httpx.Limits(keepalive_expiry=4),  # servers hang up after five seconds
        )

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **query: str) -> bytes:
        """`path` is beside the logs endpoint."""
        url = httpx.URL(_with_path(self._url, path)).copy_merge_params(query)
        return self._exchange("GET", str(url), None, {})[0]

    def export(self, body: bytes) -> list[Refused]:
        headers = {"content-type": PROTOBUF, "content-encoding": "gzip"}
        content, self.headers = self._exchange("POST", self._url, gzip.compress(body, 1), headers)
        if "html" in self.headers.get("content-type", ""):  # a login page acknowledges nothing
            raise SendError(f"{self.peer} answered with a web page. Check the address.", 200)
        try:
            partial = ExportLogsServiceResponse.FromString(content).partial_success
        except DecodeError:  # domain: info - the status says that it was accepted
            return []
        count = partial.rejected_log_records
        return [Refused(count, _quoted(partial.error_message))] if count > 0 else []

    def deliver(
        self, parcels: Sequence[Parcel], encode: Callable[[Sequence[Parcel]], bytes]
    ) -> list[Refused]:
        """A request that is refused for its content is halved, so one record blocks no other."""
        refused: list[Refused] = []
        singled_out: list[SendError] = []
        has_taken_any = False
        waiting = [parcels]
        while waiting:
            some = waiting.pop()
            try:
                refused += self.export(encode(some))
                has_taken_any = True
            except SendError as error:  # domain: info - the caller reports what is refused
                if error.status not in _BAD_CONTENT:
                    raise
                if len(some) == 1:
                    singled_out.append(error)
                else:
                    half = len(some) // 2
                    waiting += [some[half:], some[:half]]
        if singled_out and not has_taken_any:
            self._check_that_records_are_to_blame(singled_out[0])
        return refused + [Refused(1, str(error)) for error in singled_out]

    def _check_that_records_are_to_blame(self, refusal: SendError) -> None:
        """Raise if a request with no record at all is refused in the same way."""
        try:
            self.export(b"")
        except SendError as error:  # domain: info - Loki answers 422 to an empty request
            if error.status == refusal.status or error.status not in _BAD_CONTENT:
                raise

    def _exchange(
        self, method: str, url: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[bytes, Mapping[str, str]]:
        deadline, content = time.monotonic() + 2 * self._timeout, bytearray()
        try:
            with self._http.stream(method, url, content=body, headers=headers) as reply:
                for piece in reply.iter_raw():
                    content += piece
                    if len(content) > _LONGEST_REPLY or time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise _unreachable(self.peer, error) from None
        if not reply.is_success:
            raise self._refusal(reply, bytes(content))
        return bytes(content), reply.headers

    def _refusal(self, reply: httpx.Response, content: bytes) -> SendError:
        status = reply.status_code
        media_type = reply.headers.get("content-type", "")
        said = _said(content, media_type)
        # Other plain answers, such as a proxy's 404, may repeat a secret in the URL.
        if status in _BAD_CONTENT and media_type.startswith("text/plain"):
            said = content[:1000].decode(errors="replace").strip()
        remedy = {401: " Check the token.", 403: " Check the token.", 404: " Check the address."}
        text = f"{self.peer} answered {status}" + (f' ("{_quoted(said)}").' if said else ".")
        seconds = retry_after(reply.headers.get("retry-after"), self._clock()) or 0
        return SendError(text + remedy.get(status, ""), status, seconds)


def logs_url(url: str) -> str:
    """From a receiver's address, with or without `/v1/logs`."""
    return _with_path(url, LOGS_PATH)


def _with_path(url: str, path: str) -> str:
    parts = urlsplit(url)
    return urlunsplit(parts._replace(path=parts.path.rstrip("/").removesuffix(LOGS_PATH) + path))


def _trust(ca_file: str | None, identity: tuple[str, str | None] | None) -> ssl.SSLContext:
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


def _trust_nobody() -> ssl.SSLContext:
    """For plain HTTP, where loading the system's authorities would only waste time."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _unreachable(peer: str, error: BaseException) -> SendError:
    cause: BaseException | None = error
    while cause is not None:
        match cause:
            case httpx.TimeoutException():
                return SendError(f"{peer} did not answer in time.")
            case ssl.SSLCertVerificationError():
                text = (
                    f"The certificate of {peer} is not trusted: {cause.verify_message.rstrip('.')}."
                )
                return SendError(
                    f"{text} Check its names, or name its authority's file.", passing=False
                )
            case ssl.SSLError():
                return SendError(f"TLS with {peer} failed. Check that this port speaks TLS.")
            case OSError(strerror=str(reason)):
                return SendError(f"Cannot reach {peer}: {reason}.")
        cause = cause.__cause__ or cause.__context__
    return SendError(
        f"The exchange with {peer} broke off. Check the port, and whether it is https."
    )


def _said(content: bytes, media_type: str) -> str:
    try:
        if media_type.startswith(PROTOBUF):
            return str(Status.FromString(content).message)
        answer = msgspec.json.decode(content, type=dict[str, object])
    except (DecodeError, msgspec.DecodeError, ValueError, RecursionError):
        return ""  # domain: info - a proxy may answer in HTML, and the status is enough
    return str(answer.get("message") or answer.get("error") or "")


def _quoted(text: str) -> str:
    return one_line(shorten(text, 300))
