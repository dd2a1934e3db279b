"""What a person can do to an issue.

Each action applies to the surviving issue, marks it as seen, and writes its timeline. It returns
whether it changed anything. A request that is sent again changes nothing.
"""

from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlsplit

from swallowtail.common.clock import format_moment
from swallowtail.common.errors import UsageError
from swallowtail.issues import worsening
from swallowtail.model.issues import Issue, Mute, Resolution
from swallowtail.model.state import State

_REMEMBERED_REQUESTS = 20
_MAX_LINK = 2000  # characters


class IssueAction(NamedTuple):
    """Who acts, when, and what they say of it."""

    by: str
    now: datetime
    note: str | None = None
    request: str | None = None  # the same again, when a caller repeats itself


def mark_seen(state: State, issue: Issue, now: datetime) -> bool:
    """Record that a person has looked at the issue. It is not on the timeline."""
    issue = state.issues.survivor(issue)
    if issue.seen_at:
        return False
    issue.seen_at = now
    state.issues.put(issue)
    return True


def resolve(state: State, issue: Issue, action: IssueAction, *, next_release: bool = False) -> bool:
    """Resolve the issue: a later failure is a regression, unless its release is known already."""
    issue = state.issues.survivor(issue)
    if _is_repeat(issue, action, "resolved"):
        return False
    was_next_release = issue.resolution is not None and issue.resolution.versions is not None
    if issue.state == "resolved" and next_release == was_next_release:
        return add_note(state, issue, action, kind="resolved")
    resolution = Resolution(action.now)
    text = "Resolved."
    if next_release:
        services = state.issues.whole(issue).services
        resolution.versions = state.issues.saved.versions(services)
        text = "Resolved in the next release."
        unversioned = [each for each in services if each not in resolution.versions]
        if unversioned:
            names = ", ".join(unversioned)
            text += f" No version is known of {names}, so any failure there is a regression."
    _start_afresh(issue)
    issue.state = "resolved"
    issue.resolution = resolution
    issue.regressed_at = None
    return _record(state, issue, action, "resolved", text)


def reopen(state: State, issue: Issue, action: IssueAction) -> bool:
    """Make a resolved or a muted issue open. That is no regression."""
    issue = state.issues.survivor(issue)
    if _is_repeat(issue, action, "reopened"):
        return False
    if issue.state == "open":
        return add_note(state, issue, action, kind="reopened")
    text = "Unmuted." if issue.state == "muted" else "Reopened."
    _start_afresh(issue)
    return _record(state, issue, action, "reopened", text)


def mute(
    state: State,
    issue: Issue,
    action: IssueAction,
    *,
    until: datetime | None = None,
    until_worse: bool = False,
) -> bool:
    """Mute the issue for good, or until a time, or until it gets worse, whichever is first."""
    issue = state.issues.survivor(issue)
    if _is_repeat(issue, action, "muted"):
        return False
    if until and until <= action.now:
        raise UsageError(f"The mute would end at {format_moment(until)}, which has passed.")
    if issue.mute and issue.mute.until == until and bool(issue.mute.worsening) == until_worse:
        return add_note(state, issue, action, kind="muted")
    _start_afresh(issue)
    issue.state = "muted"
    issue.mute = Mute(action.now, until)
    ends = []
    if until:
        ends.append(f"until {format_moment(until)}")
    if until_worse:
        issue.mute.worsening = worsening.begin(state.issues, issue, action.now)
        ends.append("until it gets worse")
    return _record(state, issue, action, "muted", f"Muted {', or '.join(ends) or 'for good'}.")


def assign(state: State, issue: Issue, action: IssueAction, assignee: str | None) -> bool:
    """Give the issue to a person or, with None, to nobody."""
    issue = state.issues.survivor(issue)
    if _is_repeat(issue, action, "assigned"):
        return False
    if issue.assignee == assignee:
        return add_note(state, issue, action, kind="assigned")
    issue.assignee = assignee
    return _record(state, issue, action, "assigned", f"Assigned to {assignee or 'nobody'}.")


def link(state: State, issue: Issue, action: IssueAction, url: str | None) -> bool:
    """Link the issue to a ticket or, with None, to none."""
    if url is not None:
        _require_web_address(url)
    issue = state.issues.survivor(issue)
    if _is_repeat(issue, action, "linked"):
        return False
    if issue.link == url:
        return add_note(state, issue, action, kind="linked")
    issue.link = url
    text = f"Linked to {url}" if url else "Its link was removed."
    return _record(state, issue, action, "linked", text)


def add_note(state: State, issue: Issue, action: IssueAction, *, kind: str = "note") -> bool:
    """Write the action's note, if any. `kind` names an action that had nothing else to do."""
    issue = state.issues.survivor(issue)
    if _is_repeat(issue, action, kind):
        return False
    mark_seen(state, issue, action.now)
    if not action.note:
        return False
    _remember(issue, action, kind)
    state.issues.note(issue, action.now, "note", action.note, action.by)
    return True


def merge(state: State, issues: list[Issue], action: IssueAction) -> Issue:
    """Merge the others into the first, and return that. Each keeps what undoing this needs."""
    table = state.issues
    survivor, *others = {each.id: each for each in map(table.survivor, issues)}.values()
    if not others or _is_repeat(survivor, action, "merged"):
        return survivor
    if any(each.is_overflow for each in (survivor, *others)):
        raise UsageError("The overflow issue holds unrelated failures, so it cannot be merged.")
    for other in others:
        for member in (other, *table.members(other)):
            member.provisional = None
            table.set_survivor(member, survivor)
        table.note(other, action.now, "merged", f"Merged into {survivor.id}.", action.by)
    _record(state, survivor, action, "merged", f"Merged with {_ids(others)}.")
    return survivor


def unmerge(state: State, issue: Issue, action: IssueAction) -> list[Issue]:
    """Part a merged issue from its survivor, or all of a survivor's. Return those that left."""
    table = state.issues
    survivor = table.survivor(issue)
    leaving = [issue] if issue.merged_into else table.members(issue)
    leaving = [each for each in leaving if not _is_repeat(each, action, "unmerged")]
    if not leaving:
        return []
    for member in leaving:
        table.set_survivor(member, None)
        catch_up_with_failures(state, member, action.now)
        _record(state, member, action._replace(note=None), "unmerged", f"Left {survivor.id}.")
    _record(state, survivor, action, "unmerged", f"Parted from {_ids(leaving)}.")
    return leaving


def catch_up_with_failures(state: State, issue: Issue, now: datetime) -> None:
    """Reopen an issue that was resolved before its merge, and has failed under its survivor."""
    resolution = issue.resolution
    if issue.state != "resolved" or resolution is None or resolution.versions:
        return
    if issue.last_seen > resolution.at:
        issue.state = "open"
        issue.regressed_at = now
        state.issues.note(issue, now, "regressed", "It failed again while it was merged.")


def _start_afresh(issue: Issue) -> None:
    issue.state = "open"
    issue.resolution = None
    issue.mute = None
    issue.quiet_environments = []
    # A person's decision stands, whatever becomes of a record that is still being written.
    issue.provisional = None


def _record(state: State, issue: Issue, action: IssueAction, kind: str, text: str) -> bool:
    """Write the action on the timeline, and return True: it has changed the issue."""
    issue.seen_at = issue.seen_at or action.now
    _remember(issue, action, kind)
    state.issues.note(issue, action.now, kind, f"{text} {action.note or ''}".strip(), action.by)
    return True


def _is_repeat(issue: Issue, action: IssueAction, kind: str) -> bool:
    return action.request is not None and f"{kind} {action.request}" in issue.requests


def _remember(issue: Issue, action: IssueAction, kind: str) -> None:
    if action.request:
        issue.requests = [*issue.requests, f"{kind} {action.request}"][-_REMEMBERED_REQUESTS:]


def _require_web_address(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and bool(parts.hostname)
    except ValueError:  # domain: info - the error below says what is wanted
        is_web = False
    if not is_web or not url.isprintable() or " " in url or len(url) > _MAX_LINK:
        raise UsageError("A link must be one address that begins with http:// or https://.")


def _ids(issues: list[Issue]) -> str:
    return ", ".join(issue.id for issue in issues)
