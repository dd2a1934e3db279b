"""Ends the alerts that announced an issue, once a person has dealt with it."""

from collections.abc import Collection, Iterable
from datetime import datetime

from swallowtail.alerts import lifecycle
from swallowtail.model.issues import Issue
from swallowtail.model.state import State
from swallowtail.rules import new_issue


def follow_issues(
    state: State,
    issues: Iterable[Issue],
    by: str,
    now: datetime,
    *,
    environments: Collection[str | None] | None = None,
) -> None:
    """End the `new-issue` alerts of those that are resolved, muted or merged. Only pagers are told.

    Other rules' alerts stay as they are, so muting an issue cannot hide a loud failure. If
    `environments` is given, so do the alerts of other environments.
    """
    endings = {issue.id: _ending(issue, now) for issue in issues}
    for alert in state.open_alerts(new_issue.RULE.name):
        why = endings.get(alert.subject)
        if why and (environments is None or alert.environment in environments):
            lifecycle.change(state, alert, "resolved", by, why, now)


def _ending(issue: Issue, now: datetime) -> str | None:
    if issue.merged_into:
        return f"{issue.id} was merged into {issue.merged_into}."
    if issue.state_at(now) != "open":
        return f"{issue.id} was {issue.state}."
    return None
