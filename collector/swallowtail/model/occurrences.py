"""Finds the release, the request, the trace and the container in which a failure happened."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from swallowtail.common.text import shorten
from swallowtail.model.events import Event, Origin
from swallowtail.model.sites import decode_place
from swallowtail.model.spans import is_swallowed

_MAX_VALUE = 200  # characters
_MAX_READ = 2000  # characters of a text in which a request is looked for
_MAX_DEPTH = 3  # of objects within objects

# Names are compared in lower case and without separators, so that "url.path" also stands for
# "url_path", "urlPath" and {"url": {"path": ...}}. The first name that has a value wins.
_SEPARATORS = str.maketrans("", "", "._-")
# Objects in which loggers keep the fields that the application has bound.
_WRAPPERS = {"attributes", "context", "extra", "fields", "mdc", "properties", "record", "span"}
_TRACE_NAMES = (
    "trace_id",  # OTLP, ECS, Micrometer, .NET
    "otelTraceID",  # OpenTelemetry's Python logging
    "dd.trace_id",
    "@tr",  # Serilog's compact JSON
    "logging.googleapis.com/trace",
    "X-B3-TraceId",
    "xray_trace_id",
)
_TRACE_HINT = re.compile(r'(?i)trace|"@tr"|span')
# These hold a trace's id among other things: W3C's header, and the bracket of Spring Boot's logs.
_TRACE_CONTEXT_NAMES = ("traceparent", "trace")
_IN_TRACE_CONTEXT = re.compile(r"(?:00-|[\w.-]*,)?([0-9a-f]{32}|[0-9a-f]{16})[-,]")
_PATH_NAMES = (
    *("url.path", "http.target", "http.route"),  # OpenTelemetry, ECS
    *("request.path", "request.uri", "request.url"),  # ASP.NET, Traefik, Caddy, nginx
    *("req.url", "req.path"),  # pino, bunyan
    "httpRequest.requestUrl",  # Google Cloud
    *("http.url_details.path", "http.path"),
    "request",  # Django's records, django-structlog
)
# These also name a file, or a call that the application made. They count only beside a method.
_VAGUE_PATH_NAMES = ("path", "uri", "url", "route", "endpoint")
_METHOD_NAMES = (
    *("http.request.method", "http.method", "request.method", "req.method"),
    *("httpRequest.requestMethod", "method"),
)

_METHOD = "GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS"
# A query may hold a person's data, so the path ends before it.
_PATH = r"""(?P<path>/[^\s?#'"]*)"""
_IN_FIELD = re.compile(
    rf"(?:<\w+: )?(?:(?P<method>{_METHOD}) '?)?(?:https?://[^/\s]*)?{_PATH}",
)
_IN_MESSAGE = (
    re.compile(rf"Exception on {_PATH} \[(?P<method>{_METHOD})\]"),  # Flask
    re.compile(rf"(?:Internal Server Error|Bad Gateway|Service Unavailable): {_PATH}"),  # Django
    re.compile(rf"Error handling request (?:(?P<method>{_METHOD}) )?{_PATH}"),  # gunicorn
    re.compile(rf"(?:Uncaught exception|HTTP) (?P<method>{_METHOD}) {_PATH}"),  # Tornado, Serilog
)


class Occurrence(Struct, frozen=True, kw_only=True):
    """What a person needs in order to find one failure again. What is not known is None."""

    release: str | None = None
    request: str | None = None  # "POST /cart", or the path alone
    trace_id: str | None = None
    site: Origin | None = None  # the handler that swallowed it
    namespace: str | None = None
    pod: str | None = None
    container: str | None = None
    node: str | None = None
    swallowed: bool = False  # its span ended well in spite of it


def occurrence_of(event: Event) -> Occurrence:
    """Return what the event's fields and message say of it."""
    fields = msgspec.json.decode(event.fields or "{}")
    values = dict(_plain_values(fields))
    request = _request_in_fields(values) or _request_in_message(event.message)
    return Occurrence(
        release=_brief(event.version),
        request=_brief(request),
        trace_id=_brief(_trace_id(values)),
        site=decode_place(event.site),
        namespace=event.namespace,
        pod=event.pod,
        container=event.container,
        node=event.node,
        swallowed=is_swallowed(fields),
    )


def trace_in(encoded: str) -> tuple[str | None, bool]:
    """Return the trace id in an event's fields, and whether they mark it as swallowed."""
    if not _TRACE_HINT.search(encoded):
        return None, False
    fields = msgspec.json.decode(encoded)
    return _brief(_trace_id(dict(_plain_values(fields)))), is_swallowed(fields)


def _plain_values(
    fields: dict[str, Any], prefix: str = "", depth: int = 0
) -> Iterator[tuple[str, str]]:
    """Yield each text and whole number, under its name as names are compared."""
    for key, value in fields.items():
        name = prefix + _comparable(key)
        if type(value) in (str, int):
            yield name, str(value)
        elif isinstance(value, dict) and depth < _MAX_DEPTH:
            inner_prefix = "" if name in _WRAPPERS else name
            yield from _plain_values(value, inner_prefix, depth + 1)


@lru_cache(maxsize=1024)
def _comparable(name: str) -> str:
    return name.lower().translate(_SEPARATORS)


def _named(values: dict[str, str], names: tuple[str, ...]) -> list[str]:
    return [values[name] for name in map(_comparable, names) if name in values]


def _trace_id(values: dict[str, str]) -> str | None:
    candidates = _named(values, _TRACE_NAMES)
    for context in _named(values, _TRACE_CONTEXT_NAMES):
        found = _IN_TRACE_CONTEXT.match(context[:_MAX_VALUE])
        if found:
            candidates.append(found[1])
    for value in candidates:
        trace_id = value.rpartition("/traces/")[2].removeprefix("0x")
        if trace_id.strip("0- "):  # outside a trace, loggers write zeros or a dash
            return trace_id
    return None


def _request_in_fields(values: dict[str, str]) -> str | None:
    methods = [each.upper() for each in _named(values, _METHOD_NAMES)]
    method = next((each for each in methods if re.fullmatch(_METHOD, each)), None)
    candidates = _named(values, _PATH_NAMES)
    if method:
        candidates += [each for each in _named(values, _VAGUE_PATH_NAMES) if each.startswith("/")]
    # Django's routes have no slash at their start.
    candidates += [f"/{each}" for each in _named(values, ("http.route",))]
    for value in candidates:
        found = _IN_FIELD.match(value[:_MAX_READ])
        if found:
            return _request(found["method"] or method, found["path"])
    return None


def _request_in_message(message: str) -> str | None:
    for pattern in _IN_MESSAGE:
        found = pattern.search(message[:_MAX_READ])
        if found:
            return _request(found.groupdict().get("method"), found["path"])
    return None


def _request(method: str | None, path: str) -> str:
    if method:
        return f"{method} {path}"
    return path


def _brief(value: str | None) -> str | None:
    return value and shorten(value, _MAX_VALUE)
