"""Events, and their fields."""

from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import Struct

_decode_lines = msgspec.json.Decoder().decode_lines


class Event(Struct, gc=False):
    """A kept record, as stored. Its domain is not stored: the registry is asked each time."""

    id: int
    time: datetime
    received: datetime
    host: str
    service: str
    tag: str | None
    failure: bool
    level: str | None
    message: str
    error_type: str | None
    error: str | None
    traceback: str | None
    corruption: str | None
    database: str | None
    contention: bool  # a lock or busy error, and so possible collateral
    fingerprint: str
    fields: str  # a JSON object
    version: str | None
    weight: int  # how many occurrences a throttled record stands for
    source: str
    line: int
    cut: bool
    catch_up: bool
    feed: str  # the configured path or the remote host that it came through

    def field(self, name: str) -> str | None:
        return fields_of([self], name)[0]


def fields_of(events: Sequence[Event], name: str) -> list[str | None]:
    """Each event's value of one field, as text."""
    if name in ("host", "service", "version", "level", "error_type", "error", "tag"):
        return list(map(attrgetter(name), events))
    decoded = _decode_lines("\n".join([event.fields for event in events]))
    return [field_text(fields, name) for fields in decoded]


def field_text(fields: dict[str, Any], name: str) -> str | None:
    """A field as text, so that 7 in JSON equals 7 in a text line."""
    value = lookup(fields, name)
    return None if value is None else as_text(value)


def lookup(fields: dict[str, Any], name: str) -> Any:
    """The value under `name`. A dot in it may also step into a nested object."""
    if name in fields:
        return fields[name]
    first, dot, rest = name.partition(".")
    inner = fields.get(first)
    return lookup(inner, rest) if dot and isinstance(inner, dict) else None


def as_text(value: object) -> str:
    if type(value) is int:
        return str(value)
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
