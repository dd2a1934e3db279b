"""Decides what further failures do to an issue: a regression, the end of a mute, or nothing."""

from datetime import datetime, timedelta

from swallowtail.issues import worsening
from swallowtail.issues.failure_groups import FailureGroup, Release
from swallowtail.model.issue_table import IssueTable
from swallowtail.model.issues import MAX_NAMES, Issue, IssueChange, Resolution

_NEW_FLOOD_AFTER = timedelta(days=1)  # in which nothing has overflowed


def apply(
    issues: IssueTable, issue: Issue, group: FailureGroup, now: datetime
) -> IssueChange | None:
    """Change a surviving issue for failures that are not yet counted, and return the change."""
    if issue.state == "resolved":
        if not _outlive_resolution(issue, group):
            return None
        _come_back(issues, issue, group, now, "regressed", f"It failed again{_where(group)}.")
        issue.regressed_at = now
        return "regressed"
    if issue.state == "muted":
        reason = _why_mute_ends(issues, issue, group, now)
        if reason is None:
            return None
        _come_back(issues, issue, group, now, "unmuted", reason)
        return "unmuted"
    if issue.is_overflow:
        return _on_overflow(issues, issue, now)
    return _while_open(issues, issue, group, now)


def _while_open(
    issues: IssueTable, issue: Issue, group: FailureGroup, now: datetime
) -> IssueChange | None:
    # Coming back in staging must not hide coming back in production.
    if group.environment in issue.quiet_environments and _outlive_resolution(issue, group):
        issue.quiet_environments.remove(group.environment)
        change: IssueChange = "regressed" if issue.regressed_at else "unmuted"
        _note_news(issues, issue, now, change, f"It failed again{_where(group)}.")
        return change
    whole = issues.whole(issue)
    if _is_new_environment(whole, group):
        _note_news(issues, issue, now, "spread", f"It first failed{_where(group)}.")
        return "new-environment"
    if whole.is_mere_warning and not group.is_mere_warning:
        _note_news(issues, issue, now, "raised", "It had been a warning, and is now an error.")
        return "now-error"
    return None


def _on_overflow(issues: IssueTable, issue: Issue, now: datetime) -> IssueChange | None:
    """Announce each flood once, in however many environments it is."""
    if issue.last_arrival is None:
        return "new"
    if now - issue.last_arrival < _NEW_FLOOD_AFTER:
        return None
    issue.regressed_at = now
    _note_news(issues, issue, now, "regressed", "The limit was reached again.")
    return "regressed"


def _outlive_resolution(issue: Issue, group: FailureGroup) -> bool:
    """Return whether any of the failures is one that the issue's resolution does not excuse."""
    resolution = issue.resolution
    if resolution is None:
        return True
    counted = resolution.counted
    is_behind_peer = counted and issue.count + group.count <= counted.count
    if counted and is_behind_peer and group.last_seen <= counted.last_seen:
        return False  # the person had seen these on the peer, whatever their stamps say
    if resolution.versions is None:
        return _may_follow(group.last_seen, resolution.at)
    return any(_is_unexpected(release, resolution) for release in group.releases())


def _is_unexpected(release: Release, resolution: Resolution) -> bool:
    # A failure with no version may be of the next release, and silence is never the default.
    known = (resolution.versions or {}).get(release.service, ())
    return release.version not in known and _may_follow(release.last_seen, resolution.at)


def _may_follow(stamp: datetime, moment: datetime) -> bool:
    """Return whether a stamp may be from after the moment. Many logs give only whole seconds."""
    if stamp.microsecond == 0:
        moment = moment.replace(microsecond=0)
    return stamp >= moment


def _why_mute_ends(
    issues: IssueTable, issue: Issue, group: FailureGroup, now: datetime
) -> str | None:
    mute = issue.mute
    if mute is None:
        return None
    if mute.until and mute.until <= now and _may_follow(group.last_seen, mute.until):
        return f"Its mute had run out, and it failed again{_where(group)}."
    if not _may_follow(group.last_seen, mute.at):
        return None
    whole = issues.whole(issue)
    # Whoever mutes staging's noise has not been shown production's.
    if _is_new_environment(whole, group):
        return f"It first failed{_where(group)}, which its mute did not cover."
    if mute.worsening is None:
        return None
    if whole.is_mere_warning and not group.is_mere_warning:
        return "It got worse: it had been a warning, and is now an error."
    # A stamp that is far ahead would otherwise stop the excess from ever falling again.
    times = (min(group.first_seen, now), min(group.last_seen, now))
    if worsening.add(mute.worsening, group.count, *times):
        return "It got worse: it fails at more than twice its former rate."
    return None


def _is_new_environment(whole: Issue, group: FailureGroup) -> bool:
    # An issue's first environment is no news, or naming one for a source would announce them all.
    if whole.is_overflow or not 0 < len(whole.environments) < MAX_NAMES:
        return False
    return group.environment is not None and group.environment not in whole.environments


def _come_back(
    issues: IssueTable, issue: Issue, group: FailureGroup, now: datetime, kind: str, text: str
) -> None:
    issue.state = "open"
    issue.mute = None
    if not issue.is_overflow:
        known = issues.whole(issue).environments
        issue.quiet_environments = [each for each in known if each != group.environment]
    _note_news(issues, issue, now, kind, text)


def _note_news(issues: IssueTable, issue: Issue, now: datetime, kind: str, text: str) -> None:
    issue.seen_at = None
    issues.note(issue, now, kind, text)


def _where(group: FailureGroup) -> str:
    return f" in {group.environment}" if group.environment else ""
