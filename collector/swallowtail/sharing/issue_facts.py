"""Says what people have decided of an issue, and in which order.

Its state, assignee, link and merge each have a stamp, and the decision with the later stamp stands
on both collectors.
"""

from datetime import datetime

from swallowtail.model.issues import Decisions, Issue
from swallowtail.model.pair_keys import milliseconds
from swallowtail.model.peer_actions import IssueFacts
from swallowtail.model.state import State
from swallowtail.sharing import log, subjects


def decide(state: State, issue: Issue, aspect: str, now: datetime) -> None:
    """Stamp a decision that a person has just made here, later than any that is known here."""
    # Both collectors go by the time halfway between their clocks.
    moment = milliseconds(now + log.peer_clock_ahead(state) / 2)
    before = int(decisions_of(issue).stamps.get(aspect, "0").partition(" ")[0])
    adopt(issue, aspect, _stamp(max(moment, before + 1), log.new_id()))
    if aspect == "merge":
        decisions_of(issue).merged_into = issue.merged_into
    state.issues.put(issue)


def adopt(issue: Issue, aspect: str, stamp: str) -> None:
    decisions_of(issue).stamps[aspect] = stamp


def decisions_of(issue: Issue) -> Decisions:
    if issue.decisions is None:
        issue.decisions = Decisions()
    return issue.decisions


def stamps_of(issue: Issue) -> dict[str, str]:
    """Return the stamp of each decision. Those from before the pair get the best there is."""
    stamps = {}
    dated = issue.mute or issue.resolution
    if dated:
        stamps["state"] = _stamp(milliseconds(dated.at), issue.state)
    if issue.assignee:
        stamps["assignee"] = _stamp(0, issue.assignee)
    if issue.link:
        stamps["link"] = _stamp(0, issue.link)
    if issue.merged_into:
        stamps["merge"] = _stamp(0, min(issue.fingerprints, default=""))
    return stamps | (issue.decisions.stamps if issue.decisions else {})


def merge_target(issue: Issue) -> str | None:
    """Return the id that it was merged into, which may itself have been merged since."""
    if issue.decisions and "merge" in issue.decisions.stamps:
        return issue.decisions.merged_into
    return issue.merged_into


def facts_of(state: State, issue: Issue, *, is_old: bool = False) -> IssueFacts:
    whole = issue if issue.merged_into else state.issues.whole(issue)
    target = state.issues.get(merge_target(issue))
    return IssueFacts(
        stamps=stamps_of(issue),
        state=issue.state,
        resolution=issue.resolution,
        mute=issue.mute,
        is_regressed=issue.regressed_at is not None,
        assignee=issue.assignee,
        link=issue.link,
        merged_into=subjects.of_issue(state, target) if target else None,
        is_seen=issue.seen_at is not None,
        is_old=is_old,
        is_mere_warning=whole.is_mere_warning,
        environments=whole.environments,
        last_seen=whole.last_seen,
        count=whole.count,
    )


def _stamp(moment: int, tie_breaker: str) -> str:
    return f"{moment:015} {tie_breaker}"
