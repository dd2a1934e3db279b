"""Recognises one crash that several layers of a program have each logged.

The answer joins two fingerprints for good, and a wrong one would hide a fault behind another. So
being close in time is never enough: the two records must show the same exception.
"""

import re
from collections.abc import Sequence
from datetime import timedelta

from swallowtail.model.events import Event
from swallowtail.model.spans import SPAN_SOURCE
from swallowtail.model.stacks import RaisedError
from swallowtail.parsing.stacks import read_stack
from swallowtail_sdk.programming_errors import is_programming_error

TRACES_WITHIN = timedelta(seconds=2)  # one layer's stamps may have no fraction
_QUOTE_WITHIN = timedelta(milliseconds=100)
_SHORTEST_QUOTE = 12  # characters
_FAILED_HANDLER = "During handling of the above exception"
# In an outage, unrelated code fails with the same words at the same time.
_OUTAGE = re.compile(r"(?i)connect|time ?out|timed out|refused|unavailable|errno|locked|too many")


def same_crash(event: Event, before: Sequence[Event], after: Sequence[Event]) -> Event | None:
    """Return the neighbouring failure that is the same crash as this one, if any.

    `event` is the first with its fingerprint. Its neighbours are in order, and of any source. One
    that has no issue yet is returned in vain, and finds this one when its own turn comes.
    """
    for earlier in reversed(before):
        if are_one_crash(earlier, event):
            return earlier
    for later in after:
        if are_one_crash(event, later):
            return later
    return None


def are_one_crash(first: Event, second: Event) -> bool:
    """Return whether two failures, in the order in which they were logged, are one crash."""
    if first.fingerprint == second.fingerprint or not second.origin:
        return False
    if trace_has_parted(first, second) or trace_has_parted(second, first):
        return False
    if (first.host, first.environment) != (second.host, second.environment):
        return False
    if first.pod and second.pod and first.pod != second.pod:
        return False  # replicas share their host, and each has crashes of its own
    if first.tag and second.tag and first.tag != second.tag:
        return False  # each handler has said what its own failure risks
    if first.site and second.site and first.site != second.site:
        return False  # an exception is swallowed only once
    if not first.origin:
        return _quotes(first, second)
    # A record with no stamp has only its place in the log.
    is_near = abs(first.time - second.time) <= TRACES_WITHIN or first.source == second.source
    return is_near and (_passed_on(first, second) or _passed_on(second, first))


def trace_has_parted(span: Event, other: Event) -> bool:
    """Return whether both came over OTLP with a trace, and so would be one event if one crash."""
    if span.source != SPAN_SOURCE:
        return False
    return other.source == SPAN_SOURCE or (other.source == "otlp" and '"trace_id"' in other.fields)


def _passed_on(inner: Event, outer: Event) -> bool:
    """Return whether `outer` shows the exception of `inner`, further up the stack or as a cause."""
    # Reading a trace costs far more than this, which nearly every pair fails.
    if not inner.error_type or inner.error_type not in (outer.traceback or ""):
        return False
    if inner.origin != outer.origin and _first_line(inner.error) not in (outer.traceback or ""):
        return False
    caught = read_stack(inner.traceback or "")[:1]
    return any(_is_same_error(one, other) for one in caught for other in errors_behind(outer))


def _quotes(line: Event, crash: Event) -> bool:
    """Return whether a line quotes the error of the trace that follows it at once."""
    if line.source != crash.source or crash.line != line.line + 1:
        return False
    if abs(crash.time - line.time) > _QUOTE_WITHIN:
        return False
    said = f"{line.message} {line.error or ''}"
    quotes = (_first_line(error.message) for error in errors_behind(crash))
    return any(
        len(quote) >= _SHORTEST_QUOTE and quote in said and not _OUTAGE.search(quote)
        for quote in quotes
    )


def errors_behind(event: Event) -> list[RaisedError]:
    """Return a trace's error with its causes, or alone if it is a fault of their handler."""
    traceback = event.traceback or ""
    errors = read_stack(traceback)
    if _FAILED_HANDLER in traceback or is_programming_error(event.error_type, event.error):
        return errors[:1]
    return errors


def _is_same_error(inner: RaisedError, outer: RaisedError) -> bool:
    """Return whether they say the same, and the outer one has come through the inner's frames."""
    if (inner.type, inner.message) != (outer.type, outer.message) or not inner.frames:
        return False
    return _calls(outer)[-len(inner.frames) :] == _calls(inner)


def _calls(error: RaisedError) -> list[tuple[str | None, str | None]]:
    return [(frame.path, frame.function) for frame in error.frames]


def _first_line(text: str | None) -> str:
    return (text or "").partition("\n")[0]
