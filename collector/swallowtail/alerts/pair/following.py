"""Brings an alert into step with what the peer has delivered.

The alert then has the peer's names at pagers, and its place on the ladder. So this collector can
take over at any moment, and go on as the other would have.
"""

from datetime import datetime

from msgspec.structs import replace

from swallowtail.alerts import lifecycle
from swallowtail.alerts.pair import coverage
from swallowtail.alerts.pair.onsets import pairing_of, slack_of
from swallowtail.model.alerts import ANNOUNCEMENTS, STATE_CHANGES, Alert, Reason
from swallowtail.model.pair import KNOWN_ISSUE, Onset, PeerView, Standing, Told
from swallowtail.model.state import State
from swallowtail.rules import catalog
from swallowtail.rules.context import Context


def follow(context: Context, peer: PeerView, alert: Alert, standing: Standing) -> None:
    """Take over what the peer has told of the alert, unless some of that is still on its way."""
    theirs = standing.told
    if theirs is None or standing.owed or not alert.is_open:
        return
    if not standing.is_open:
        _reopen_if_missed(context, peer, alert, standing)
        return
    # What the peer told beyond an acknowledgement is news that has yet to arrive here.
    if alert.state not in ("firing", standing.state):
        return
    pairing = pairing_of(alert)
    if pairing.told and pairing.told.stamp > theirs.stamp:
        return
    before = _telling(alert)
    is_later = pairing.told is None or pairing.told.stamp < theirs.stamp
    if is_later:
        _take_announcement(context.state, alert, standing, theirs)
    if not alert.is_untold or coverage.shares_onset(standing, pairing.onset):
        _take_schedule(peer, alert, standing, theirs, is_later=is_later)
    alert.add_told(standing.receivers)
    if _telling(alert) != before:
        context.state.alerts.put(alert)
        if not alert.is_untold and not is_later:
            _note_repeat(context, peer, alert, before)


def settle(
    context: Context, peer: PeerView, alert: Alert, standing: Standing, reason: Reason
) -> None:
    """Record that the notice which was due need not be sent, since the peer has delivered it."""
    state, now = context.state, context.now
    text = f"The {peer.peer_role} has sent the {reason} notice."
    if standing.state == KNOWN_ISSUE:
        text = f"The {peer.peer_role} knew this issue already."
    state.note(alert, now, "peer", text)
    alert.withheld = None
    if reason in STATE_CHANGES:
        _settle_end(alert, standing)
    elif reason in ANNOUNCEMENTS:
        _settle_announcement(context, peer, alert, standing)
    else:
        alert.rung = coverage.claim_of(context, alert, reason).rung
        if reason != "escalation":
            alert.told_at = now
            alert.told_count = alert.count


def take_names(state: State, alert: Alert, standing: Standing) -> None:
    """Give the alert the page and the labels under which the peer has sent it."""
    alert.pairing = pairing_of(alert)
    alert.pairing.told = standing.told
    alert.labels = standing.labels
    if alert.told:  # when the peer turns a page, it does so for the whole incident
        for member in state.incident(alert):
            if member.told and member.page == alert.page and member is not alert:
                member.page = standing.page
                state.alerts.put(member)
    alert.page = standing.page
    # The issues of one message share a page, which must stay open until all of them have ended.
    others = [each for each in state.alerts.of_page(standing.page) if each is not alert]
    if others and all(each is alert for each in state.incident(alert)):
        lifecycle.join_incident(state, alert, others[0])
    state.alerts.put(alert)


def _take_announcement(state: State, alert: Alert, standing: Standing, theirs: Told) -> None:
    alert.pairing = pairing_of(alert)
    mine = alert.pairing.told
    if mine is None or mine.edition in theirs.editions or not alert.told:
        take_names(state, alert, standing)
    else:  # the two paged apart, and this page would stay open for ever if it lost its name
        alert.pairing.told = replace(theirs, editions=mine.editions)


def _take_schedule(
    peer: PeerView, alert: Alert, standing: Standing, theirs: Told, *, is_later: bool
) -> None:
    """Take the times from which the ladder, the reminders and the follow-ups count."""
    told_at = alert.told_at
    if is_later or alert.told_at is None:
        alert.first_told_at = standing.first_told_at
        alert.announced_at = standing.announced_at
        alert.spread_told_at = standing.spread_told_at
        alert.rung = standing.rung
        alert.told_at = standing.told_at
    elif alert.first_told_at and standing.first_told_at:  # or else a ladder is about to restart
        if standing.first_told_at >= alert.first_told_at:
            alert.rung = max(alert.rung, standing.rung)
        alert.told_at = _later(alert.told_at, standing.told_at)
    alert.handed_to = alert.handed_to or standing.handed_to
    # Failures that the peer's notice counted may reach this collector after that notice.
    is_led = alert.told_at != told_at or (peer.role == "standby" and not peer.trouble)
    if is_led and alert.last_seen - slack_of(alert) <= theirs.last_seen:
        alert.told_count = alert.count


def _later(moment: datetime, other: datetime | None) -> datetime:
    return max(moment, other or moment)


def _telling(alert: Alert) -> dict[str, object]:
    """Return everything that `follow` may change."""
    names = ("told", "told_at", "told_count", "first_told_at", "rung", "handed_to")
    return {"said": pairing_of(alert).told} | {name: getattr(alert, name) for name in names}


def _note_repeat(context: Context, peer: PeerView, alert: Alert, before: dict[str, object]) -> None:
    if alert.rung != before["rung"]:
        context.state.note(alert, context.now, "peer", f"The {peer.peer_role} has escalated it.")
    elif alert.told_at != before["told_at"]:
        text = f"The {peer.peer_role} has sent a reminder or a follow-up."
        context.state.note(alert, context.now, "peer", text)


def _settle_announcement(
    context: Context, peer: PeerView, alert: Alert, standing: Standing
) -> None:
    alert.set_due(None)
    alert.told_version = alert.version
    if standing.state == KNOWN_ISSUE:
        alert.told = []
        lifecycle.change(context.state, alert, "resolved", None, "It is not new.", context.now)
        alert.withheld = f"the {peer.peer_role} knew this issue already"
        return
    if standing.is_open:
        # What the peer still owes is for receivers that this collector does not have.
        follow(context, peer, alert, replace(standing, owed={}))
        if alert.told_at is None:
            alert.told_at = standing.told_at or context.now
            alert.first_told_at = standing.first_told_at
    if standing.state != "firing":
        _end_like_peer(context, peer, alert, standing)


def _end_like_peer(context: Context, peer: PeerView, alert: Alert, standing: Standing) -> None:
    """Acknowledge or resolve an alert that was dealt with before its failures arrived here."""
    to: lifecycle.TargetState = "acknowledged" if standing.is_open else "resolved"
    if not standing.is_open and not alert.told and standing.told:
        take_names(context.state, alert, standing)
    text = f"It had been {to} on the {peer.peer_role}."
    lifecycle.change(context.state, alert, to, standing.changed_by, text, context.now)
    alert.changed_at = standing.changed_at or context.now
    alert.withheld = None


def _settle_end(alert: Alert, standing: Standing) -> None:
    alert.set_due(None)
    if not alert.is_open:
        alert.told = []
    pairing = alert.pairing = pairing_of(alert)
    theirs = standing.told
    if pairing.told and theirs:
        pairing.told = replace(pairing.told, ended=theirs.ended, ended_for=theirs.ended_for)


def _reopen_if_missed(context: Context, peer: PeerView, alert: Alert, standing: Standing) -> None:
    """Tell of the alert again if the peer has closed it without knowing of its latest failure."""
    pairing = pairing_of(alert)
    mine, theirs = pairing.told, standing.told
    if alert.is_untold or catalog.rule_named(alert.rule).tells_once:
        return
    if mine is None or theirs is None or theirs.ended != "resolved" or theirs.stamp < mine.stamp:
        return
    if pairing.failed_at and pairing.failed_at > standing.last_seen:
        pairing.onset = Onset(seen=pairing.failed_at, after=theirs.stamp)
        pairing.told = replace(mine, stamp=theirs.stamp)
        why = f"It has failed since it was resolved on the {peer.peer_role}."
        lifecycle.fire_again(context, alert, why)
