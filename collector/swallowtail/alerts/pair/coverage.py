"""Compares what a notice has to say with what the peer has said, or is about to.

The two batch events differently, so their notices never have the same text. A notice is covered if
the peer has seen its failures, and has told of at least its severity, its hosts and its entities.
"""

from datetime import datetime, timedelta

from swallowtail.alerts import escalation, shared_names
from swallowtail.alerts.pair.onsets import pairing_of, slack_of
from swallowtail.model.alerts import ANNOUNCEMENTS, SEVERITY_RANK, STATE_CHANGES, Alert, Reason
from swallowtail.model.pair import KNOWN_ISSUE, Claim, Onset, PeerView, Standing, Told
from swallowtail.model.state import State
from swallowtail.rules import catalog
from swallowtail.rules.context import Context

_SAME_EPISODE = timedelta(seconds=10)
_NEW = ("new", "new-environment")


def standing_for(state: State, peer: PeerView, alert: Alert) -> Standing | None:
    """Return the peer's standing for the same alert, if it has one."""
    found = peer.standings.named(shared_names.names_of(state, alert))
    if shared_names.has_episodes(alert):
        found = [each for each in found if _overlaps(each, alert)]
    if not (alert.is_untold and alert.issue_change in _NEW):
        found = [each for each in found if each.state != KNOWN_ISSUE]
    return max(found, key=lambda each: (each.is_open, each.last_seen), default=None)


def _overlaps(standing: Standing, alert: Alert) -> bool:
    start = max(standing.first_seen, alert.first_seen)
    return start <= min(standing.last_seen, alert.last_seen) + _SAME_EPISODE


def claim_of(context: Context, alert: Alert, reason: Reason) -> Claim:
    """Return what a notice of the alert would have to say now."""
    pairing = pairing_of(alert)
    onset = Onset()
    hosts = []
    last_seen = alert.last_seen - slack_of(alert)
    if reason in ANNOUNCEMENTS:
        onset = pairing.onset
        if catalog.rule_named(alert.rule).tells_once:
            last_seen = onset.seen or last_seen  # that an issue goes on, or spreads, is no news
        else:
            hosts = sorted(set(alert.hosts).difference(alert.unheard_hosts, pairing.tipping_hosts))
    return Claim(
        reason=reason,
        severity=alert.severity,
        version=alert.version,
        onset=onset,
        hosts=hosts,
        last_seen=last_seen,
        is_of_new_issue=alert.issue_change in _NEW and reason in ANNOUNCEMENTS,
        stamp=pairing.told.stamp if pairing.told else None,
        edition=pairing.told.edition if pairing.told else "",
        rung=escalation.rungs_due(context, alert) if reason == "escalation" else alert.rung,
        told_after=alert.told_at and alert.told_at + (context.now - alert.told_at) / 2,
        is_by_person=bool(alert.changed_by),
    )


def has_delivered(standing: Standing, claim: Claim, receiver: str, *, is_pager: bool) -> bool:
    """Return whether the receiver has had from the peer what the notice would tell it."""
    return receiver not in standing.owed and has_queued(
        standing, claim, receiver, is_pager=is_pager
    )


def has_queued(standing: Standing, claim: Claim, receiver: str, *, is_pager: bool) -> bool:
    """Return the same, counting what is still in the peer's outbox."""
    told = standing.told
    if told is None:
        return False
    if claim.reason in STATE_CHANGES:
        return _has_ended(told, claim, receiver, is_pager=is_pager)
    if claim.reason in ANNOUNCEMENTS:
        # Once it is acknowledged or over, nobody else needs to hear that it fired.
        is_reached = standing.state != "firing" or receiver in standing.receivers
        return is_reached and has_announced(standing, claim)
    if standing.state != "firing":  # a repeat is needless only if a person has dealt with it there
        has_seen = _is_as_late(told.stamp, claim.stamp) and standing.last_seen >= claim.last_seen
        return has_seen and bool(standing.changed_by)
    if receiver not in standing.receivers:
        return False
    if claim.reason == "escalation":
        return standing.rung >= claim.rung and _is_as_late(told.stamp, claim.stamp)
    return standing.told_at is not None and _is_as_late(standing.told_at, claim.told_after)


def has_announced(standing: Standing, claim: Claim) -> bool:
    """Return whether the peer has announced all the news of the claim, to anyone."""
    told = standing.told
    if told is None or not _includes(told, claim):
        return False
    if standing.state == KNOWN_ISSUE:
        return claim.is_of_new_issue and not standing.is_planned
    if standing.is_open:
        return shares_onset(standing, claim.onset)
    # It is over there. That settles only the failures that were counted before it ended.
    onset = claim.onset
    # One that ended by itself says nothing of a condition that lasts here, or before its all-clear.
    is_closed = standing.changed_by or (onset.seen and not standing.receivers)
    if standing.last_seen < claim.last_seen or not is_closed:
        return False
    is_behind = onset.counted is None or standing.count > onset.counted
    return is_behind or _is_announced_since(told, onset)


def shares_onset(standing: Standing, onset: Onset) -> bool:
    """Return whether the peer's open alert has been announced for the same turn of events."""
    told = standing.told
    return told is not None and _has_seen(standing, onset) and _is_announced_since(told, onset)


def has_planned(standing: Standing, claim: Claim, receiver: str) -> bool:
    """Return whether the peer will queue such a notice with no further event."""
    if claim.reason in STATE_CHANGES:
        # A condition's end is the primary's to call: it may know of failures that go on.
        is_same = standing.told is not None and claim.edition in standing.told.editions
        is_to_end = standing.is_open and not claim.is_by_person
        return is_same and receiver in standing.receivers and (is_to_end or standing.is_planned)
    if standing.state == KNOWN_ISSUE:
        return standing.is_planned and claim.is_of_new_issue
    return standing.is_planned and _includes(standing, claim) and _has_seen(standing, claim.onset)


def _includes(said: Told | Standing, claim: Claim) -> bool:
    return (
        SEVERITY_RANK.get(said.severity, 0) >= SEVERITY_RANK[claim.severity]
        and set(claim.hosts).issubset(said.hosts)
        and set(claim.onset.entities).issubset(said.entities)
    )


def _has_seen(standing: Standing, onset: Onset) -> bool:
    return _is_as_late(standing.last_seen, onset.seen)


def _is_announced_since(told: Told, onset: Onset) -> bool:
    return onset.after is None or told.stamp > onset.after


def _has_ended(told: Told, claim: Claim, receiver: str, *, is_pager: bool) -> bool:
    if claim.edition in told.editions[:-1]:
        return True  # the peer has announced it again since, which closed this page
    if told.ended not in (claim.reason, "resolved") or receiver not in told.ended_for:
        return False
    if claim.edition == told.edition:
        return True
    # The two paged apart. Each closes its own page, but people need only one all-clear.
    return not is_pager and _is_as_late(told.stamp, claim.stamp)


def _is_as_late(moment: datetime, other: datetime | None) -> bool:
    return other is None or moment >= other
