"""An export request's content, whichever encoding it came in, and the bounds on it."""

import base64
import math
from typing import Any

from msgspec import Struct

from swallowtail.errors import UsageError
from swallowtail.parsing.decoding import AS_WINDOWS_1252

LOGS_PATH = "/v1/logs"
FORWARDER = "Swallowtail-Forwarder"  # a header, by which a collector knows its own requests
PROTOBUF, JSON = "application/x-protobuf", "application/json"
MAX_BODY = 64 << 20  # after decompression
LARGE = 1 << 20  # a larger request waits apart, so that it holds up no small one
MAX_RECORDS = 100_000
MAX_VALUES = 1_000_000


class MalformedError(UsageError):
    pass


class TooLargeError(UsageError):
    http_status = 413


class Log(Struct, gc=False):
    time: int  # in nanoseconds; 0 when the record has neither its own nor an observed time
    severity: int
    severity_text: str
    event_name: str
    body: Any
    attributes: dict[str, Any]
    trace_id: bytes
    span_id: bytes
    size: int  # roughly, in bytes
    is_repaired: bool = False  # it, or what it came under, had text that was not UTF-8


class Scope(Struct, gc=False):
    resource: dict[str, Any]
    name: str
    attributes: dict[str, Any]
    logs: list[Log]
    malformed: list[str]  # what is wrong with each record that could not be read


class Budget:
    """A record or a value can be two bytes on the wire and hundreds in memory."""

    def __init__(self) -> None:
        self._records, self._values = MAX_RECORDS, MAX_VALUES

    def records(self, count: int) -> None:
        self._records -= count
        if self._records < 0:
            raise TooLargeError(f"The request has over {MAX_RECORDS:,} records. Send fewer.")

    def values(self, count: int) -> None:
        self._values -= count
        if self._values < 0:
            raise TooLargeError(f"The request has over {MAX_VALUES:,} values. Send fewer records.")


def as_utf8(text: bytes) -> bytes:
    """Repair text as a line of a file is repaired."""
    return text.decode("utf-8", AS_WINDOWS_1252).encode()


def from_bytes(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:  # domain: info - it is not text, and is kept in another form
        return base64.b64encode(value).decode()


def from_double(value: float) -> float | str:
    """JSON, in which fields are stored, has no spelling for NaN and the infinities."""
    if math.isfinite(value):
        return value
    return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
