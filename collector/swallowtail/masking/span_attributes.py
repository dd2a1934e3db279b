"""Mask the secrets that OpenTelemetry's attributes hold apart from their names."""

import re
from typing import Any

from swallowtail.masking import MASK
from swallowtail.masking.names import SecretNames, is_secret

BOUND_VALUES = ("db.query.parameter", "db.statement.parameters", "db.postgresql.values")
"""How the keys begin under which a database's client gives the values of its placeholders."""

_PATH_KEYS = ("url.path", "url.full", "http.target", "http.url")
# `<int:id>`, `{id}`, `{id:int}` and `:id`.
_PARAMETER = re.compile(r"<(?:\w+:)?(\w+)>|\{(\w+)(?::\w+)?\}|:(\w+)")
_URL = re.compile(r"(\w+://[^/?#]*|)([^?#]*)(.*)", re.DOTALL)


def with_masked_paths(attributes: dict[str, Any], names: SecretNames) -> dict[str, Any]:
    """Return the attributes without the parts of a request's path that its route calls secrets."""
    route = attributes.get("http.route")
    if not isinstance(route, str):
        return attributes
    masked = dict(attributes)
    for key in _PATH_KEYS:
        if isinstance(attributes.get(key), str):
            masked[key] = _masked_path(attributes[key], route, names)
    return masked


def _masked_path(url: str, route: str, names: SecretNames) -> str:
    parts = _URL.fullmatch(url)
    assert parts is not None
    host, path, query = parts.groups()
    segments = path.rstrip("/").split("/")
    # They are paired from the end, since an application may be mounted under a prefix.
    patterns = reversed(route.strip("/").split("/"))
    for index, pattern in zip(reversed(range(len(segments))), patterns, strict=False):
        parameter = _PARAMETER.fullmatch(pattern)
        if parameter is None and pattern != segments[index]:
            return url  # it is not this route's, as with a call that the request makes
        label = parameter and names.label(parameter[parameter.lastindex or 0])
        if label and segments[index] and is_secret(label, segments[index]):
            segments[index] = MASK
    last_slashes = path[len(path.rstrip("/")) :]
    return host + "/".join(segments) + last_slashes + query
