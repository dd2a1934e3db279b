"""Words what the report says of issues. Each sentence and each row is about one issue alone."""

from collections.abc import Iterator
from typing import NamedTuple

from swallowtail.common.text import plural
from swallowtail.model.answers.review import ReviewedIssue, ReviewEvidence
from swallowtail.model.issues import Issue, is_archived
from swallowtail.reports.prose import Link, code, day, listed
from swallowtail.reports.review.context import ReviewContext

COLUMNS = ("Issue", "Title", "Raised at", "Failures:", "State", "Assignee", "Ticket")
_MOST_ROWS = 15


class IssueList(NamedTuple):
    """A table of issues that is not part of a finding."""

    title: str
    rows: list[list[str]]
    left_out: int


def describe_tally(evidence: ReviewEvidence) -> Iterator[str]:
    """Say how many issues have failed in the period, and what has become of them."""
    tally = evidence.tally
    if tally.open and evidence.archive:
        yield f"{plural(tally.open, 'issue')} failed in the period, {tally.new:,} of them new."
    elif tally.open:
        text = f"{plural(tally.open, 'open issue')} failed in the period"
        yield f"{text}: {tally.new:,} new and {tally.regressed:,} regressed."
    counts = {"resolved": tally.resolved, "muted": tally.muted}
    set_aside = [plural(count, f"{state} issue") for state, count in counts.items() if count]
    if set_aside:
        yield f"Set aside: {listed(set_aside)}."


def issues_command(evidence: ReviewEvidence) -> str:
    """Return the command that lists the issues which the report is about."""
    return "swallowtail issues --archive" if evidence.archive else "swallowtail issues"


def issue_lists(context: ReviewContext) -> list[IssueList]:
    """Return the tables of the issues that are news, and of those that people have set aside."""
    evidence = context.evidence
    tally = evidence.tally
    distinct = {each.issue.id: each for each in evidence.issues if each.failures}.values()
    news = [each for each in distinct if each.news and each.issue.state == "open"]
    set_aside = [each for each in distinct if each.issue.state != "open"]
    lists = []
    for title, issues, total in (
        ("New and regressed issues", news, tally.new + tally.regressed),
        ("Resolved and muted issues", set_aside, tally.resolved + tally.muted),
    ):
        rows = [issue_row(context, each) for each in issues[:_MOST_ROWS]]
        if rows:
            lists.append(IssueList(title, rows, total - len(rows)))
    return lists


def issue_row(context: ReviewContext, reviewed: ReviewedIssue, text: str = "") -> list[str]:
    """Return an issue's cells. `text` is that of its latest failure, if that is to be shown."""
    issue = reviewed.issue
    title = code(issue.title)
    if text not in issue.title:
        title += f" Latest: {code(text)}"
    place = context.place_of(reviewed)
    return [
        issue.id,
        title,
        code(place) if place else "-",
        describe_environments(context, reviewed) or f"{reviewed.failures:,}",
        _state(reviewed),
        code(issue.assignee) if issue.assignee else "-",
        Link(issue.link) if issue.link else "-",
    ]


def describe_issue(context: ReviewContext, reviewed: ReviewedIssue) -> str:
    """Say what state an issue is in, since when it is known, and who has it."""
    issue = reviewed.issue
    if context.evidence.archive:
        seen = f"First seen {day(issue.first_seen)}, last {day(issue.last_seen)}."
        environments = describe_environments(context, reviewed)
        return " ".join(
            filter(None, [f"{issue.id}. {seen}", environments and f"Failures: {environments}."])
        )
    text = f"{issue.id} is {_state(reviewed)}"
    if reviewed.news == "regressed" and issue.resolution:
        text += f", after being resolved on {day(issue.resolution.at)}"
    text += f". First seen {day(issue.first_seen)}, last {day(issue.last_seen)}."
    environments = describe_environments(context, reviewed)
    if environments:
        text += f" Failures: {environments}."
    if issue.assignee:
        return f"{text} Assigned to {code(issue.assignee)}."
    return f"{text} Not assigned."


def describe_environments(context: ReviewContext, reviewed: ReviewedIssue) -> str:
    """Split an issue's failures by environment, if the report mixes several."""
    if len(context.evidence.environments) < 2 or not reviewed.environments:
        return ""
    parts = [f"{count:,} in {code(name)}" for name, count in reviewed.environments.items()]
    unnamed = reviewed.failures - sum(reviewed.environments.values())
    if unnamed:
        parts.append(f"{unnamed:,} in none")
    return listed(parts)


def _state(reviewed: ReviewedIssue) -> str:
    issue = reviewed.issue
    if is_archived(issue.id):
        return reviewed.news or "-"
    if issue.state == "muted":
        return _describe_mute(issue)
    if issue.state == "open":
        return reviewed.news or "open"
    if issue.resolution and issue.resolution.versions is not None:
        return "resolved in the next release"
    return "resolved"


def _describe_mute(issue: Issue) -> str:
    if issue.mute and issue.mute.until:
        return f"muted until {day(issue.mute.until)}"
    if issue.mute and issue.mute.worsening:
        return "muted until it gets worse"
    return "muted"
