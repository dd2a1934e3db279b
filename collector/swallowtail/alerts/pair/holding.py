"""Decides whether a notice that is due goes out from this collector, and to whom.

Neither sends what the other has delivered. Beyond that, the standby waits while the primary is
about to send, and the primary waits only for what is already in the standby's outbox.
"""

from datetime import datetime
from typing import NamedTuple

from swallowtail.alerts import recipients, shared_names
from swallowtail.alerts.notification_policy import SendDecision
from swallowtail.alerts.pair import coverage, following
from swallowtail.alerts.pair.onsets import HELD_FOR_PRIMARY
from swallowtail.model.alerts import ANNOUNCEMENTS, Alert
from swallowtail.model.pair import Claim, PeerView, SharedName, Standing
from swallowtail.model.state import State
from swallowtail.rules.context import Context

HELD_FOR_STANDBY = "the standby is sending it"
HELD_FOR_WORD = "the other collector is being asked what it has sent"
HOLDS = (HELD_FOR_PRIMARY, HELD_FOR_STANDBY, HELD_FOR_WORD)
_LOOKS_BEFORE_TAKEOVER = 8


class _Wait(NamedTuple):
    """A notice as it was when it fell due. An alert that keeps spreading is always a step ahead."""

    claim: Claim
    since: datetime


class HeldNotices:
    """The notices that wait for the peer. They are not saved: after a restart, each waits anew."""

    def __init__(self, state: State) -> None:
        self.waits: dict[str, _Wait] = {}  # by alert
        self._state = state

    def unanswered(self, peer: PeerView) -> list[tuple[SharedName, datetime]]:
        """Return what to ask the peer about, as each alert's name and its latest failure."""
        asked = []
        for id, wait in list(self.waits.items()):
            alert = self._state.alerts.rows.get(id)
            if alert is None:
                del self.waits[id]
            elif wait.claim.reason in ANNOUNCEMENTS:
                standing = coverage.standing_for(self._state, peer, alert)
                if standing is None or not standing.is_open:
                    names = shared_names.names_of(self._state, alert)
                    asked += [(name, alert.last_seen) for name in names]
        return asked


def look_at_changed(context: Context, peer: PeerView) -> None:
    """Have the dispatcher look at the alerts of which the peer has new word."""
    state = context.state
    if len(peer.changed) >= len(state.alerts):  # as at a start, when most of them are long over
        if peer.changed:
            state.alerts.touched.update(state.alerts.rows)
        return
    for standing in peer.changed:
        alert = shared_names.find(state, standing.names, standing.last_seen)
        if alert and alert.id in state.alerts.rows:
            state.alerts.touched[alert.id] = alert


def catch_up_with_peer(context: Context, peer: PeerView, alert: Alert) -> None:
    """Bring the alert into step with the peer's, before anything is decided for it."""
    standing = coverage.standing_for(context.state, peer, alert)
    if standing:
        following.follow(context, peer, alert, standing)


def review(context: Context, peer: PeerView, alert: Alert, decision: SendDecision) -> SendDecision:
    """Return the decision as it is, or hold its notice back, or drop it as delivered."""
    waits = context.state.derived(HeldNotices).waits
    earlier = waits.pop(alert.id, None)
    # News that waits for a window or for the digest may have been delivered as well.
    reason = decision.tell or (alert.due if alert.is_untold else None)
    if reason is None or not shared_names.names_of(context.state, alert):
        return decision
    claim = coverage.claim_of(context, alert, reason)
    receivers = recipients.receivers_for(context, alert, reason, claim.rung)
    if not receivers:
        return decision
    standing = coverage.standing_for(context.state, peer, alert)
    if standing and not unreached(context, standing, claim, receivers):
        following.settle(context, peer, alert, standing, reason)
        return SendDecision(withheld=alert.withheld)
    if not decision.tell:
        return decision

    wait = _Wait(claim, context.now)
    is_same = earlier and _is_same_notice(earlier.claim, claim) and earlier.since <= context.now
    if earlier and is_same and unreached(context, standing, earlier.claim, receivers):
        wait = earlier
    waits[alert.id] = wait
    if not peer.is_current:
        return SendDecision(withheld=HELD_FOR_WORD, until=context.now)
    why = _why_held(context, peer, standing, wait, receivers)
    if why is None:
        return decision
    next_look = context.now + peer.patience / _LOOKS_BEFORE_TAKEOVER
    return SendDecision(withheld=why, until=next_look)


def unreached(
    context: Context, standing: Standing | None, claim: Claim, receivers: list[str]
) -> list[str]:
    """Return those of the receivers to which the peer has not delivered the notice."""
    if standing is None:
        return receivers
    is_pager = context.config.keeps_state
    return [
        name
        for name in receivers
        if not coverage.has_delivered(standing, claim, name, is_pager=is_pager(name))
    ]


def why_standby_sends(peer: PeerView, standing: Standing | None) -> str | None:
    """Return the sentence with which the standby's notices say who sent them, and why."""
    if peer.role != "standby":
        return None
    if peer.trouble:
        return f"The standby has taken over, because the primary {peer.trouble}."
    if standing and any(peer.is_stuck(*each) for each in standing.owed.items()):
        return "The standby has taken over, because the primary could not deliver this."
    return "The standby sent this, because the primary did not."


def _is_same_notice(earlier: Claim, claim: Claim) -> bool:
    if claim.reason in ANNOUNCEMENTS and earlier.reason in ANNOUNCEMENTS:
        is_same_turn = earlier.onset.after == claim.onset.after
        return is_same_turn and earlier.severity == claim.severity
    return (earlier.reason, earlier.version) == (claim.reason, claim.version)


def _why_held(
    context: Context, peer: PeerView, standing: Standing | None, wait: _Wait, receivers: list[str]
) -> str | None:
    """Return why the notice waits for the peer, or None if it goes out now."""
    if peer.trouble:
        return None
    is_standby = peer.role == "standby"
    is_early = is_standby and context.now < wait.since + peer.patience
    if standing is None:
        return HELD_FOR_PRIMARY if is_early else None

    claim = wait.claim
    coming, stuck = [], []
    missing = unreached(context, standing, claim, receivers)
    for name in missing:
        owed = standing.owed.get(name)
        is_pager = context.config.keeps_state(name)
        if owed and coverage.has_queued(standing, claim, name, is_pager=is_pager):
            if peer.is_stuck(name, owed):
                stuck.append(name)
            else:
                coming.append(name)
        elif is_standby and coverage.has_planned(standing, claim, name):
            coming.append(name)
    if coming == missing or (is_early and stuck != missing):
        return HELD_FOR_PRIMARY if is_standby else HELD_FOR_STANDBY
    return None
