"""Describes an issue or an alert to the peer, and finds the one that the peer describes."""

from datetime import timedelta

from swallowtail.alerts import pair_refs, shared_names
from swallowtail.issues import ids
from swallowtail.model.alerts import Alert
from swallowtail.model.issues import OVERFLOW, Issue
from swallowtail.model.peer_actions import Subject
from swallowtail.model.shared_ids import is_shared
from swallowtail.model.state import State

RENEW_AFTER = timedelta(minutes=1)  # of further failures, so a span may be this much out of date


def of_issue(state: State, issue: Issue) -> Subject:
    fingerprints = shared_names.issue_names(state, issue)
    return Subject(id=ids.shared_id(issue), name=issue.id, fingerprints=fingerprints)


def of_alert(state: State, alert: Alert) -> Subject:
    return Subject(
        id=pair_refs.enrol(state, alert).id,
        name=alert.id,
        alert=shared_names.names_of(state, alert),
        specimen=alert.subject if pair_refs.is_about_specimen(alert) else None,
        span=(alert.first_seen, alert.last_seen),
    )


def find_issue(state: State, subject: Subject) -> Issue | None:
    """Return the issue, which may be a merged one, or None if it has not failed here."""
    if subject.id == OVERFLOW:
        return state.issues.get(OVERFLOW)
    return shared_names.find_issue(state, subject.fingerprints)


def find_alert(state: State, subject: Subject) -> Alert | None:
    """Return the alert in any state, or None if it has not fired here."""
    same_id = state.alerts.get(subject.id) if is_shared(subject.id) else None
    if same_id or subject.span is None:
        return same_id
    first_seen, last_seen = subject.span
    last_seen += RENEW_AFTER if subject.specimen else timedelta()
    found = shared_names.find(state, subject.alert, last_seen)
    if found is None:
        return None
    # One database has many episodes of corruption, and one owner many crowds of new issues.
    is_apart = found.last_seen < first_seen or found.first_seen > last_seen
    if is_apart and shared_names.has_episodes(found):
        return None
    return found


def keys_of(subject: Subject) -> list[object]:
    """Return values of which two descriptions of one subject have at least one in common."""
    return [subject.id, *subject.fingerprints, *subject.alert]
