"""Finds the log records whose exception a span of their trace may record too."""

from collections import Counter
from zlib import crc32

from swallowtail.otlp.event_codec import UID
from swallowtail.otlp.logs import OtlpRecord
from swallowtail.sources.otlp.spans.places import TracePlace, trace_key

_EXCEPTION_KEYS = ("exception.type", "exception.message", "exception.stacktrace")
_BELOW_WARNING = range(1, 13)  # as a severity's number


class LoggedExceptions:
    """Place the records of one scope in their traces."""

    def __init__(self, service: str) -> None:
        self._service = service
        self._seen: Counter[str] = Counter()

    def place(self, log: OtlpRecord) -> TracePlace | None:
        """Return a record's place, if it has a trace and may hold an exception.

        One that has no uid is given one from its content, so that a sender's retry adds nothing.
        """
        if not any(log.trace_id) or not _may_hold_exception(log):
            return None
        trace = trace_key(log.trace_id.hex(), self._service)
        place = TracePlace(trace, log.time, log.span_id.hex(), extent=None)
        if log.time and not log.attributes.get(UID):
            content = repr((log.body, log.event_name, sorted(log.attributes.items())))
            uid = f"{trace} {place.span_id} {log.time} {crc32(content.encode())}"
            self._seen[uid] += 1  # a coarse clock gives two quick retries the same time
            log.attributes[UID] = f"{uid} {self._seen[uid]}"
        return place


def _may_hold_exception(log: OtlpRecord) -> bool:
    """Return whether it has the standard attributes, or else a text that may be a stack trace."""
    if not log.attributes.keys().isdisjoint(_EXCEPTION_KEYS):
        return True
    return log.severity not in _BELOW_WARNING and "\\n" in repr((log.body, log.attributes))
