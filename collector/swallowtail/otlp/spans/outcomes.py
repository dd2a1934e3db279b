"""Says how a span ended, and which exceptions only steer a program and are no failure."""

import re
from collections.abc import Sequence
from typing import Any

from swallowtail.model.events import as_text
from swallowtail.otlp.spans.shapes import SERVER, STATUS_ERROR, OtlpSpan

_STATUS_KEYS = ("http.response.status_code", "http.status_code")
_CONTROL_FLOW = re.compile(
    r"(?:builtins\.)?(?:GeneratorExit|Stop(?:Async)?Iteration|KeyboardInterrupt)"
    r"|(?:asyncio\.(?:exceptions\.)?)?CancelledError"
    r"|celery\.exceptions\.(?:Retry|Ignore)"
    r"|(?:django\.[\w.]+\.)?(?:Http404|Resolver404)|django\.core\.exceptions\.PermissionDenied"
    r"|(?:fastapi\.exceptions\.)?RequestValidationError"
    r"|werkzeug\.routing\.(?:exceptions\.)?RequestRedirect"
    r"|aiohttp\.web_exceptions\.HTTP(?:Found|SeeOther|\w+Redirect|MovedPermanently|NotModified)"
)
_NEXT_JS = ("NEXT_REDIRECT", "NEXT_NOT_FOUND", "NEXT_HTTP_ERROR_FALLBACK")
# These are raised in order to answer a request, and their message begins with its status.
_ANSWER = re.compile(
    r"werkzeug\.exceptions\.(?!BadRequestKeyError)\w+"
    r"|(?:(?:fastapi|starlette|litestar)\.[\w.]+\.)?HTTPException|tornado\.web\.HTTPError"
)
_STATUS_BELOW_500 = re.compile(r"(?:HTTP )?[234]\d\d\b")
# An application's own, which it turns into an answer. They count only if it did.
_BLAMES_CALLER = re.compile(
    r"(?i)Not_?Found|DoesNotExist|No(?:Resource|Handler)Found|Validation|NotValid|BadRequest"
    r"|Unauthori[sz]ed|NotAuthenticated|Forbidden|(?:Permission|Access)Denied|NotAllowed"
    r"|Conflict|Throttled|TooManyRequests|Http(?:Exception|Error)|ResponseStatus|RoutingError"
)
_BLAMES_PROGRAM = re.compile(r"(?:File|Module|Class|Template)(?:NotFound|DoesNotExist)|ResponseVal")


def ended_well(span: OtlpSpan) -> bool:
    """Return whether nothing shows that the span failed, or that it turned its caller away."""
    return span.status != STATUS_ERROR and _answer_of(span) < 400


def has_escaped(exception: dict[str, Any]) -> bool:
    """Return whether the sender says that it left its span. Python's SDK always denies that."""
    return as_text(exception.get("exception.escaped")).lower() == "true"


def is_control_flow(exception: dict[str, Any], spans: Sequence[OtlpSpan]) -> bool:
    """Return whether it is how the program ends a loop or a task, or gives an answer below 500.

    `spans` holds its own span, and then the known ones around that.
    """
    name = as_text(exception.get("exception.type", ""))[:300]
    message = as_text(exception.get("exception.message", ""))[:300]
    answer = max(map(_answer_of, spans))
    if answer >= 500:
        return False
    if _CONTROL_FLOW.fullmatch(name) or message.startswith(_NEXT_JS):
        return True
    if _ANSWER.fullmatch(name) and _STATUS_BELOW_500.match(message):
        return True
    return answer >= 400 and bool(_BLAMES_CALLER.search(name)) and not _BLAMES_PROGRAM.search(name)


def _answer_of(span: OtlpSpan) -> int:
    """Return the HTTP status that a server's span has answered with, or else 0."""
    if span.kind == SERVER:
        for key in _STATUS_KEYS:
            status = as_text(span.attributes.get(key))
            if len(status) == 3 and status.isdecimal():
                return int(status)
    return 0
