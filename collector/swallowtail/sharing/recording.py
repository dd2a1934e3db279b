"""Turns what a person has just changed into actions for the peer.

It reads the transaction's own changes and timelines, so no command or call has to report itself.
"""

from collections import defaultdict
from copy import deepcopy
from datetime import datetime

from swallowtail.alerts import pair_refs, shared_names
from swallowtail.model.alerts import STATE_CHANGES, Alert, Silence
from swallowtail.model.issues import Issue
from swallowtail.model.peer_actions import Action, Line
from swallowtail.model.shown import Response
from swallowtail.model.state import State
from swallowtail.sharing import issue_facts, log, subjects

# What each kind of line on an issue's timeline says has been decided. Merges are told otherwise.
_ASPECTS = {
    "resolved": "state",
    "reopened": "state",
    "muted": "state",
    "assigned": "assignee",
    "linked": "link",
}


def record(state: State, began: datetime, now: datetime) -> bool:
    """Owe the peer what has changed since the action `began`. Return whether anything has."""
    if not state.is_paired:
        if any(issue.decisions for issue in state.issues.changed.values()):
            _on_issues(state, began, now)  # for the stamps, should it be paired again
        return False
    on_issues = _on_issues(state, began, now)
    # An action on an issue ends its alerts, and does so on the peer too.
    on_alerts = [] if on_issues else _on_alerts(state, now)
    silences = [of_silence(state, each, now) for each in state.silences.changed.values()]
    actions = [*on_issues, *on_alerts, *filter(None, silences)]
    for action in actions:
        log.owe(state, deepcopy(action), now)
    return bool(actions)


def _on_issues(state: State, began: datetime, now: datetime) -> list[Action]:
    lines: dict[str, list[Line]] = defaultdict(list)
    for entry in state.issues.entries:
        if entry.by:
            lines[entry.issue].append(Line(kind=entry.kind, text=entry.text, by=entry.by))
    moved = _stamp_merges(state, lines, now)
    actions = []
    for issue in list(state.issues.changed.values()):
        is_just_seen = issue.seen_at is not None and issue.seen_at >= began
        if not (lines[issue.id] or is_just_seen or issue.id in moved):
            continue
        for line in lines[issue.id]:
            if line.kind in _ASPECTS:
                issue_facts.decide(state, issue, _ASPECTS[line.kind], now)
        actions.append(of_issue(state, issue, now, lines[issue.id]))
    return actions


def _stamp_merges(state: State, lines: dict[str, list[Line]], now: datetime) -> set[str]:
    """Stamp where each issue stands that a merge or an unmerge has moved, and return their ids."""
    kinds = {id: {line.kind for line in its} for id, its in lines.items()}
    named = state.issues.preload(id for id in kinds if kinds[id] & {"merged", "unmerged"})
    survivors = {each.id: each for each in map(state.issues.survivor, named)}.values()
    moved = []
    for survivor in survivors:
        for issue in (survivor, *state.issues.members(survivor)):
            has_joined = issue.merged_into and issue.id in state.issues.changed
            has_left = "unmerged" in kinds.get(issue.id, ())
            # Merges from both collectors may have led it here, and the peer must not undo that.
            is_indirect = issue_facts.merge_target(issue) != issue.merged_into
            if has_joined or has_left or is_indirect:
                moved.append(issue)
    for issue in moved:
        issue_facts.decide(state, issue, "merge", now)
    return {issue.id for issue in moved}


def of_issue(state: State, issue: Issue, now: datetime, lines: list[Line]) -> Action:
    return Action(
        id=log.new_id(),
        kind="issue",
        at=now,
        subject=subjects.of_issue(state, issue),
        lines=lines,
        issue=issue_facts.facts_of(state, issue),
    )


def _on_alerts(state: State, now: datetime) -> list[Action]:
    actions = []
    for entry in state.entries:
        alert = state.alerts.get(entry.alert)
        if alert is None or shared_names.is_own(alert):
            continue
        action = of_alert(state, alert, now)
        if entry.kind == "note":
            action.lines = [Line(kind=entry.kind, text=entry.text, by=entry.by)]
        elif entry.kind in STATE_CHANGES:
            shown = pair_refs.shown(state, alert, now)
            by = entry.by or ""
            action.response = Response(to=entry.kind, by=by, at=now, shown=shown, note=entry.text)
            if entry.kind == "acknowledged":
                shared = pair_refs.enrol(state, alert)
                shared.acknowledged_through = shared.restated_at = shown.through
        else:
            continue
        actions.append(action)
    return actions


def of_alert(state: State, alert: Alert, now: datetime) -> Action:
    """Return an action that, as it is, only tells the peer the alert's names."""
    return Action(id=log.new_id(), kind="alert", at=now, subject=subjects.of_alert(state, alert))


def of_silence(state: State, silence: Silence, now: datetime) -> Action | None:
    """Return the action for a silence as it stands, or None if the peer has no use for it."""
    action = Action(
        id=log.new_id(), kind="silence", at=now, silence=silence, is_over=silence.ends <= now
    )
    alert = state.alerts.get(silence.matchers["id"]) if silence.incident else None
    if alert is None:
        return action
    if shared_names.is_own(alert):
        return None
    action.subject = subjects.of_alert(state, alert)
    if alert.version <= (silence.version or 0) and not action.is_over:
        shown = pair_refs.shown(state, alert, now)
        action.response = Response(to="silenced", by=silence.by, at=silence.starts, shown=shown)
    return action
