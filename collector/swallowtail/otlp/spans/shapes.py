"""What an export of spans holds, in either encoding, and the bounds on it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from swallowtail.otlp.logs import TooLargeError

EXCEPTION = "exception"  # the name of a span's event that records one
MAX_SPANS = 250_000
MAX_SPAN_VALUES = 8_000_000  # most are never decoded, so they may be more than those of logs
SERVER = 2
CONSUMER = 5
STATUS_ERROR = 2
REMOTE_PARENT = 0x200  # among a span's flags


class RecordedException(NamedTuple):
    """One `exception` event of a span."""

    time: int  # in nanoseconds
    attributes: dict[str, Any]


class OtlpSpan(Struct, gc=False):
    """One span, with plain Python values. Ids are hexadecimal, and times are in nanoseconds."""

    trace_id: str
    id: str
    parent_id: str
    name: str
    kind: int
    flags: int
    start: int
    end: int
    status: int
    attributes: dict[str, Any]
    exceptions: list[RecordedException]
    size: int  # roughly, in bytes
    is_repaired: bool

    @property
    def is_entry(self) -> bool:
        """Return whether it serves a request or a message from outside its process."""
        return self.kind in (SERVER, CONSUMER)

    @property
    def has_local_parent(self) -> bool:
        """Return whether its parent ran in the same process, and so could catch its exception."""
        if self.is_entry or self.flags & REMOTE_PARENT:
            return False
        return bool(self.parent_id.strip("0"))


class SpanScope(NamedTuple):
    """The spans of one resource and one instrumentation scope, still encoded."""

    resource: dict[str, Any]
    name: str
    encoded: Sequence[Any]  # a buffer for each span
    ids: Callable[[], Iterable[str]]  # returns each one's id, and decodes nothing else of it
    decode: Callable[[Any], OtlpSpan]  # raises `ValueError` with what is wrong


def require_few_values(estimate: int) -> None:
    """Raise if a request may take too much memory even with its spans left encoded."""
    if estimate > MAX_SPAN_VALUES:
        raise TooLargeError(f"The request has over {MAX_SPAN_VALUES:,} values. Send fewer spans.")
