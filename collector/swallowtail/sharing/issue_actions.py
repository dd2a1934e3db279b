"""Applies to an issue what people have decided of it on the peer."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from swallowtail.alerts import lifecycle
from swallowtail.alerts.issue_alerts import follow_issues
from swallowtail.model.issues import MAX_NAMES, Counted, Issue, Sighting
from swallowtail.model.peer_actions import Action, IssueFacts
from swallowtail.model.state import State
from swallowtail.rules import new_issue
from swallowtail.sharing import issue_facts, merges, subjects
from swallowtail.store.rows import Rows

_NOBODY = "Swallowtail"  # acts where only the outcome of people's actions is known
_FURTHEST_AHEAD = timedelta(days=1)  # that a log's clock is believed to be
_DECIDING = ("resolved", "reopened", "muted")


class IssueDecisions:
    """Brings one issue into line with one of the peer's actions."""

    def __init__(
        self, state: State, rows: Rows, issue: Issue, action: Action, now: datetime
    ) -> None:
        assert action.issue
        self.sightings: list[Sighting] = []  # of failures here that came after the action
        self._state = state
        self._rows = rows
        self._issue = issue
        self._action = action
        self._facts: IssueFacts = action.issue
        self._now = now
        self._by = next((line.by for line in action.lines if line.by), _NOBODY)

    def apply(self, *, is_uncounted: bool) -> bool:
        """Apply the action. Return False if it still waits for the other issue of a merge.

        `is_uncounted` is for an issue that has just been opened, whose failures are judged next.
        """
        issue, facts = self._issue, self._facts
        known = issue_facts.stamps_of(issue)
        later = {aspect for aspect, stamp in facts.stamps.items() if stamp > known.get(aspect, "")}
        self._write_lines(is_overruled="state" not in later)
        self._take_sight()
        for aspect in later - {"merge"}:
            issue_facts.adopt(issue, aspect, facts.stamps[aspect])
        if "assignee" in later:
            issue.assignee = facts.assignee
        if "link" in later:
            issue.link = facts.link
        if "state" in later:
            self._take_state(is_uncounted=is_uncounted)
        if facts.is_old:
            self._take_as_old(is_uncounted=is_uncounted)
        self._state.issues.put(issue)

        # If the action has to wait, no more than its merge is left to apply.
        self._action.lines = []
        facts.is_old = facts.is_seen = False
        return "merge" not in later or self._take_merge()

    def _write_lines(self, *, is_overruled: bool) -> None:
        for line in self._action.lines:
            text = line.text
            if is_overruled and line.kind in _DECIDING:
                text += " (That was on the other collector, and a later action here stands.)"
            moment = min(self._action.at, self._now)
            self._state.issues.note(self._issue, moment, line.kind, text, line.by)

    def _take_sight(self) -> None:
        """Mark the issue as seen, unless it has news here that the peer did not show."""
        issue, facts = self._issue, self._facts
        has_regressed = issue.regressed_at and issue.last_seen > facts.last_seen
        has_spread = not {*issue.environments} <= {*facts.environments}
        is_unshown = (has_regressed and not facts.is_regressed) or has_spread
        if facts.is_seen and not is_unshown:
            issue.seen_at = issue.seen_at or self._now

    def _take_state(self, *, is_uncounted: bool) -> None:
        issue, facts = self._issue, self._facts
        issue.state = facts.state
        issue.mute = facts.mute
        issue.resolution = facts.resolution
        issue.regressed_at = (issue.regressed_at or self._now) if facts.is_regressed else None
        issue.quiet_environments = []
        issue.provisional = None
        if facts.state == "open":
            return
        if facts.state == "resolved" and facts.resolution:
            last_seen = min(facts.last_seen, facts.resolution.at + _FURTHEST_AHEAD)
            issue.resolution = replace(facts.resolution, counted=Counted(facts.count, last_seen))
        if not (is_uncounted or issue.merged_into):
            # This loads NumPy, which a start that reads no event does without.
            from swallowtail.sharing.later_failures import judge_again

            self.sightings = judge_again(self._state, self._rows, issue, facts, self._now)
            shown = [None, *facts.environments] if facts.state == "muted" else None
            follow_issues(self._state, [issue], self._by, self._now, environments=shown)
        self._take_environments()

    def _take_as_old(self, *, is_uncounted: bool) -> None:
        """Keep an issue that the peer announced long ago from being announced as new."""
        issue, facts = self._issue, self._facts
        issue_facts.decisions_of(issue)
        if is_uncounted:
            issue.is_mere_warning = facts.is_mere_warning
        for environment in (None, *facts.environments):
            alert = self._state.open_alert(new_issue.RULE.name, issue.id, environment)
            if alert and alert.is_untold and alert.issue_change in ("new", "new-environment"):
                why = "The other collector has announced it."
                lifecycle.change(self._state, alert, "resolved", None, why, self._now)
        self._take_environments()

    def _take_environments(self) -> None:
        both = dict.fromkeys([*self._issue.environments, *self._facts.environments])
        self._issue.environments = list(both)[:MAX_NAMES]

    def _take_merge(self) -> bool:
        target = None
        if self._facts.merged_into:
            target = subjects.find_issue(self._state, self._facts.merged_into)
            if target is None:
                return False
        if target is not self._issue:  # here, the two may always have been one
            stamp = self._facts.stamps["merge"]
            merges.move(self._state, self._issue, target, stamp, self._by, self._now)
        return True
