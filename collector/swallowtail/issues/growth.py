"""Lets a record's trace come after its first line without leaving a second issue behind.

A log's last record is stored at once, so its fingerprint may be that of its head alone. What such
a failure does to an issue is provisional. If the record then grows, the issue that it opened
becomes the whole record's, or the issue that it changed is put back as it was. The head is
remembered, so that the next such record goes straight to the issue that it last grew into.
"""

from copy import deepcopy
from datetime import datetime, timedelta

from swallowtail.issues.opening import describe
from swallowtail.model.events import Event
from swallowtail.model.issue_table import IssueTable
from swallowtail.model.issues import Issue, Provisional, Standing
from swallowtail.model.state import State

# Open records that come within this time of each other, as from several hosts, stand together.
# After it, the earlier ones are taken to be whole.
_TOGETHER = timedelta(seconds=10)
_MAX_EVENTS = 100
_MAX_HEADS = 50


def note_arrival(issue: Issue, open_events: list[int], now: datetime, *, is_new: bool) -> None:
    """Keep what would undo the failures that are about to be counted.

    `open_events` holds their ids if every one may still grow, and is empty otherwise.
    """
    known = issue.provisional
    if not open_events:
        issue.provisional = None
    elif known and now - known.since < _TOGETHER and len(known.events) < _MAX_EVENTS:
        known.events = list(dict.fromkeys([*known.events, *open_events]))
    elif is_new:
        issue.provisional = Provisional(open_events, now, before=None)
    else:
        issue.provisional = Provisional(open_events, now, before=_standing(issue))


def issue_opened_by(state: State, head: Event) -> Issue | None:
    """Return a withdrawn event's issue, if that has only had unfinished records like this one."""
    issue = state.issues.get(head.issue)
    if issue is None or head.fingerprint not in issue.fingerprints:
        return None
    if issue.number and not _is_announced(state, issue, head):
        return None  # in a pair, the whole record gets the id that the peer will give it too
    provisional = issue.provisional
    if provisional and provisional.before is None and head.id in provisional.events:
        return issue
    return issue if issue.count == 0 else None


def _is_announced(state: State, issue: Issue, head: Event) -> bool:
    alert = state.alert("new-issue", issue.id, head.environment)
    return alert is not None and alert.told_at is not None


def become(issues: IssueTable, issue: Issue, head: Event, whole: Event) -> None:
    """Make the issue that a record's head opened the issue of the whole record."""
    issues.release(issue, [head.fingerprint])
    issue.fingerprints.append(whole.fingerprint)
    issue.slots = []
    describe(issue, whole)
    issues.put(issue)


def remember_heads(issues: IssueTable, head: Event, whole: Event) -> None:
    """Record that a record which began as `head` has grown into the issue of `whole`."""
    issue = issues.get(whole.issue)
    if issue is None or issue.is_overflow or head.fingerprint == whole.fingerprint:
        return
    fingerprints = [head.fingerprint]
    left = issues.get(head.issue)
    if left and is_empty(issues, left):
        # A record that comes a line at a time has had other heads on its way.
        fingerprints = [*left.heads, *left.fingerprints]
        issues.release(left, fingerprints)
    for fingerprint in fingerprints:
        if issues.id_of(fingerprint):
            continue  # it has also failed as a whole record
        earlier = issues.by_head(fingerprint)
        if earlier:
            issues.release(earlier, [fingerprint])
        issue.heads.append(fingerprint)
    issues.release(issue, issue.heads[:-_MAX_HEADS])


def remember_parts(issues: IssueTable, heads: list[str], whole: Event) -> None:
    """Record that the parts of an exception's trace, with these heads, belong to its issue."""
    issue = issues.get(whole.issue)
    if issue is None or issue.is_overflow:
        return
    unknown = [each for each in heads if not (issues.id_of(each) or issues.by_head(each))]
    if unknown:
        issue.heads += unknown
        issues.release(issue, issue.heads[:-_MAX_HEADS])


def is_empty(issues: IssueTable, issue: Issue) -> bool:
    """Return whether the issue has no failure, and no merge or decision that needs it."""
    if issue.decisions:
        return False
    return issue.count == 0 and not issue.merged_into and not issues.members(issue)


def take_back(issue: Issue, event: Event) -> bool:
    """Undo what a withdrawn failure did to the issue. Return whether that had been news."""
    provisional = issue.provisional
    if provisional is None or event.id not in provisional.events:
        return False
    provisional.events.remove(event.id)
    if provisional.events or provisional.before is None:
        return False
    for name in Standing.__struct_fields__:
        setattr(issue, name, getattr(provisional.before, name))
    issue.provisional = None
    return provisional.was_news


def _standing(issue: Issue) -> Standing:
    return Standing(*(deepcopy(getattr(issue, name)) for name in Standing.__struct_fields__))
