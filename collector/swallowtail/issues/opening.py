"""Makes an issue from its first failure."""

from datetime import datetime

from swallowtail.common.text import shorten
from swallowtail.issues.grouping import title_of
from swallowtail.issues.ids import id_in_pair
from swallowtail.model.events import Event
from swallowtail.model.issues import OVERFLOW, Issue
from swallowtail.model.sites import decode_place
from swallowtail.model.state import State
from swallowtail.parsing.levels import FAILING
from swallowtail.parsing.stacks import read_origin

OVERFLOW_TITLE = "Too many distinct failures: those that there is no room for are counted here"
_MAX_TYPE = 500  # characters


def new_issue(state: State, event: Event, now: datetime) -> Issue:
    """Open an issue for the event's fingerprint. The event itself is not yet counted."""
    issue = Issue(
        id=f"I{state.next_number('issue')}",
        title="",
        fingerprints=[event.fingerprint],
        services=[event.service],
        first_seen=event.time,
        last_seen=event.time,
        opened_at=now,
    )
    if state.is_paired:
        issue.number = issue.ordinal
        issue.id = id_in_pair(state, event.fingerprint)
    describe(issue, event)
    state.issues.note(issue, now, "opened", "It failed for the first time.")
    return issue


def overflow_issue(state: State, first_seen: datetime, now: datetime) -> Issue:
    """Return the issue for the failures that there is no room for, opening it if need be."""
    issue = state.issues.get(OVERFLOW)
    if issue is None:
        issue = Issue(
            id=OVERFLOW,
            title=OVERFLOW_TITLE,
            first_seen=first_seen,
            last_seen=first_seen,
            opened_at=now,
            is_overflow=True,
        )
        state.issues.note(issue, now, "opened", "The limit on the number of issues was reached.")
    return issue


def describe(issue: Issue, event: Event) -> None:
    """Make the issue say what this failure says, and where it happened."""
    issue.title = title_of(event)
    issue.tag = event.tag
    issue.error_type = event.error_type and shorten(event.error_type, _MAX_TYPE)
    issue.is_mere_warning = is_mere_warning(event)
    issue.origin = decode_place(event.origin)
    issue.site = decode_place(event.site)
    issue.has_app_frame = has_app_frame(event)


def is_mere_warning(event: Event) -> bool:
    """Return whether the failure is logged below the level of an error, with no exception."""
    is_low = event.level is not None and event.level not in FAILING
    return is_low and not event.error_type and not event.traceback


def has_app_frame(event: Event) -> bool:
    """Return whether the failure's trace runs through the application's own code."""
    if not event.origin or not event.traceback:
        return False
    frame = read_origin(event.traceback)
    return frame is not None and frame.in_app
