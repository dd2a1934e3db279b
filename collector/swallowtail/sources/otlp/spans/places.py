"""Where in a trace an exception was recorded. It holds ids and times, and so nothing to mask."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from swallowtail.otlp.event_codec import receipt_of


class Ancestor(Struct, frozen=True, array_like=True, gc=False):
    """A span around another, in the same process."""

    id: str
    end: int
    ended_well: bool


class Lineage(Struct, frozen=True, array_like=True, gc=False):
    """The spans around one, from the innermost on, as far as they have arrived."""

    known: tuple[Ancestor, ...]
    next_id: str  # of the parent of the last of those, if it has one
    is_awaited: bool  # that parent is of the same process, and may yet arrive

    def ids(self) -> set[str]:
        return {self.next_id, *(each.id for each in self.known)} - {""}

    def awaits(self, id: str) -> bool:
        return self.is_awaited and self.next_id == id

    def continued(self, rest: "Lineage") -> "Lineage":
        """Return it with the lineage that begins at the span which it awaits."""
        return replace(rest, known=self.known + rest.known)


class SpanExtent(Struct, frozen=True, array_like=True, gc=False):
    """The span that recorded an exception."""

    start: int
    end: int
    ended_well: bool  # and the exception is not said to have left it
    lineage: Lineage


class TracePlace(Struct, frozen=True, array_like=True, gc=False):
    """When, and in which span, an exception was recorded or logged."""

    trace: str  # its `trace_key`
    time: int  # in nanoseconds
    span_id: str
    extent: SpanExtent | None  # None for a log record


class SpanEnding(Struct, gc=False):
    """The spans around an exception that have come in a later request than the exception did."""

    trace: str
    lineage: Lineage
    request: dict[str, Any]  # the fields that name the request, not masked yet


def trace_key(trace_id: str, service: str) -> str:
    """Return the id of the receipts for one service's part of a trace."""
    return receipt_of(f"trace\0{trace_id}\0{service}")
