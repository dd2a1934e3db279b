"""Tells the peer how things stand, where it cannot have followed them action by action.

A store that is new, replaced or restored is told everything, a page at a time.
"""

from copy import deepcopy
from datetime import datetime

from msgspec.structs import replace

from swallowtail.alerts import pair_refs, shared_names
from swallowtail.model.alerts import Alert
from swallowtail.model.issues import Issue
from swallowtail.model.peer_actions import Action
from swallowtail.model.shared_ids import is_shared
from swallowtail.model.shown import Response
from swallowtail.model.state import State
from swallowtail.rules import new_issue
from swallowtail.sharing import issue_facts, log, recording
from swallowtail.sharing.subjects import RENEW_AFTER
from swallowtail.store import alert_queries, peer_actions
from swallowtail.store.rows import Rows

_PROGRESS = "telling peer"  # the mark that holds the table, and the last id told of it
_PAGE = 500
_MOST_SILENCES = 2000  # those that end last


def begin(state: State, rows: Rows, now: datetime) -> None:
    """Owe the peer the silences and the open alerts. `go_on` owes it the rest."""
    for held in state.owed_actions:
        if held.action.is_standing:
            state.owed_actions.remove(held.id)
    for silence in alert_queries.silences(rows)[:_MOST_SILENCES]:
        _owe(state, recording.of_silence(state, silence, now), now)
    for alert in state.open_alerts():
        _owe_alert(state, alert, now)
    # The store that was lost may have been the only other to hold these.
    for held in state.waiting_actions:
        action = held.action
        if action.subject and (action.response or (action.issue and action.issue.stamps)):
            subject = replace(action.subject, name=action.subject.id, specimen=None)
            _owe(state, replace(action, id=log.new_id(), subject=subject, lines=[]), now)
    state.set_mark(_PROGRESS, "issues ")


def is_under_way(state: State) -> bool:
    return state.mark(_PROGRESS) is not None


def go_on(state: State, rows: Rows, now: datetime) -> None:
    """Owe the peer the next page of the issues, or after them of the resolved alerts."""
    table, _, last = (state.mark(_PROGRESS) or "").partition(" ")
    if table == "issues":
        ids = peer_actions.issue_ids_after(rows, last, _PAGE)
        announcing = _being_announced(state)
        for issue in state.issues.preload(ids):
            _owe_issue(state, issue, now, announcing)
        state.set_mark(_PROGRESS, f"issues {ids[-1]}" if len(ids) == _PAGE else "alerts ")
    elif table == "alerts":
        since = now - log.LIMITS.remembered_for
        ids = peer_actions.resolved_alert_ids_after(rows, last, since, _PAGE)
        for alert in filter(None, map(state.alerts.get, ids)):
            _owe_alert(state, alert, now)
        if len(ids) == _PAGE:
            state.set_mark(_PROGRESS, f"alerts {ids[-1]}")
        else:
            state.marks.remove(_PROGRESS)


def follow_alerts(state: State, now: datetime) -> None:
    """Owe the peer what it cannot work out of the alerts that a batch has changed."""
    fired = {entry.alert for entry in state.entries if entry.kind == "fired"}
    for alert in list(state.alerts.changed.values()):
        shared = alert.in_pair
        if shared is None or not alert.is_open or shared_names.is_own(alert):
            continue
        # A peer that has been away would take its backlog for a return after a quiet spell. And
        # one that has missed an episode's start knows the episode only by how far it has come.
        is_followed = alert.state == "acknowledged" or pair_refs.is_about_specimen(alert)
        has_gone_on = shared.latest - (shared.restated_at or alert.first_seen) >= RENEW_AFTER
        is_new = alert.id in fired and _may_have_other_id(state, alert)
        if is_new or (is_followed and has_gone_on):
            _owe_alert(state, alert, now)


def _may_have_other_id(state: State, alert: Alert) -> bool:
    """Return whether the alert's id depends on which of its failures was read first."""
    if pair_refs.is_about_specimen(alert) or shared_names.counts_more_issues(alert):
        return True
    return len(shared_names.names_of(state, alert)) > 1


def _owe_alert(state: State, alert: Alert, now: datetime) -> None:
    is_own = shared_names.is_own(alert)
    if is_own and is_shared(alert.id):
        return  # one that has a number is named, since the peer may have another of that number
    action = recording.of_alert(state, alert, now)
    shared = pair_refs.enrol(state, alert)
    shared.restated_at = shared.latest
    if not is_own:
        action.response = _standing_response(state, alert, now)
    if action.response or not is_shared(alert.id) or _may_have_other_id(state, alert):
        state.alerts.put(alert)
        _owe(state, action, now)


def _standing_response(state: State, alert: Alert, now: datetime) -> Response | None:
    """Return what a person did that the alert's state comes from, unless that is long over."""
    by, at = alert.changed_by, alert.changed_at
    if alert.state == "firing" or not (by and at):
        return None
    response = Response(to=alert.state, by=by, at=at, shown=pair_refs.shown(state, alert, at))
    if not alert.is_open:
        return response if now - at <= log.LIMITS.remembered_for else None
    response.held_until = response.shown.through
    seen = pair_refs.enrol(state, alert).acknowledged_through
    response.shown.through = seen or response.held_until
    return response


def _being_announced(state: State) -> set[str | None]:
    """Return the issues whose announcement may yet fall to the peer."""
    owed = (alert.issue for delivery in state.outbox for alert in delivery.notice.alerts)
    return {*owed, *(alert.issue for alert in state.open_alerts(new_issue.RULE.name))}


def _owe_issue(state: State, issue: Issue, now: datetime, announcing: set[str | None]) -> None:
    if not (issue.fingerprints or issue.is_overflow):
        return
    survivor = state.issues.survivor(issue)
    # Should the peer never meet the survivor, a regression under it must still be announced.
    may_regress = survivor is not issue and survivor.state == "resolved"
    is_old = issue.id not in announcing and not may_regress and not issue.is_overflow
    action = recording.of_issue(state, issue, now, lines=[])
    action.issue = issue_facts.facts_of(state, issue, is_old=is_old)
    _owe(state, action, now)


def _owe(state: State, action: Action | None, now: datetime) -> None:
    if action:
        log.owe(state, replace(deepcopy(action), is_standing=True), now)
