"""What marks an event as one that a span has recorded."""

from typing import Any

SPAN_SOURCE = "span"  # its `source`
# Keys of its fields.
SPAN_NAME = "otel.span.name"
SWALLOWED = "swallowed"
SWALLOWED_MEANS = "the span around it still ended well"
# What a server's span says of its request, under the present names and the former ones.
REQUEST_KEYS = ("http.route", "url.path", "http.request.method", "http.target", "http.method")


def is_swallowed(fields: dict[str, Any]) -> bool:
    """Return whether an event's fields say that its span ended well in spite of it."""
    return fields.get(SWALLOWED) is True and SPAN_NAME in fields
