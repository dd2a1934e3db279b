"""Notes each sender that the HTTP listener turns away, from its request and the answer's status."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from swallowtail.api.http.browser_guard import is_from_web_page
from swallowtail.otlp import remote_config
from swallowtail.otlp.logs import JSON, PROTOBUF
from swallowtail.sources.otlp.refusals import CAUSES, Caller, Cause, RefusalLog, token_cause
from swallowtail.sources.otlp.signals import SIGNALS

_EXPORT_PATHS = {signal.path for signal in SIGNALS}


def watching_refusals(app: ASGIApp, refusals: RefusalLog) -> ASGIApp:
    """Return the application, with what it refuses to senders noted in `refusals`."""

    async def watched(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_and_note(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] >= 400:
                _note(refusals, scope, message["status"])
            await send(message)

        await app(scope, receive, send_and_note)

    return watched


def _note(refusals: RefusalLog, scope: Scope, status: int) -> None:
    headers = Headers(scope=scope)
    found = _cause(scope["method"], scope["path"], headers, status)
    if found:
        address = scope["client"][0] if scope["client"] else "0.0.0.0"
        refusals.note(Caller(address, "http", headers.get("user-agent", "")), *found)


def _cause(method: str, path: str, headers: Headers, status: int) -> tuple[Cause, str] | None:
    """Return why a sender got this status, with its text at fault. None is for other callers."""
    is_export = path.rstrip("/") in _EXPORT_PATHS and method not in ("GET", "HEAD")
    if not is_export and path != remote_config.PATH:
        is_misdirected = method == "POST" and status in (404, 405)
        if is_misdirected and not path.startswith("/api/v1/"):
            return Cause.PATH, path
        return None
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    match status:
        case 401:
            return token_cause(headers.get("authorization", "")), ""
        case 403:
            return Cause.WEB_PAGE if is_from_web_page(headers) else Cause.HOST_NAME, ""
        case 405:
            return Cause.METHOD, method
        case 415 if media_type in (PROTOBUF, JSON):
            return Cause.COMPRESSION, headers.get("content-encoding", "")
        case 415:
            return Cause.CONTENT_TYPE, media_type
    return (CAUSES[status], "") if status in CAUSES else None
