"""Describes this collector's alerts for its peer."""

from datetime import datetime

from swallowtail.alerts import bursts, shared_names, storms
from swallowtail.alerts.alert_views import installation_id
from swallowtail.alerts.notification_policy import (
    AWAITING_CATCH_UP,
    AWAITING_DIGEST,
    AWAITING_TRACE,
    COALESCING,
)
from swallowtail.alerts.pair.onsets import pairing_of
from swallowtail.config import Config
from swallowtail.model.alerts import Alert
from swallowtail.model.pair import KNOWN_ISSUE, Owed, SharedName, Standing, Told
from swallowtail.model.state import State
from swallowtail.rules import new_issue

# These end by themselves. A silence does too, but then the peer has it as well, or must send.
_WAITS = (
    *(COALESCING, storms.IN_STORM, bursts.IN_BURST),
    *(AWAITING_TRACE, AWAITING_DIGEST, AWAITING_CATCH_UP),
)


def standing_of(state: State, config: Config, alert: Alert) -> Standing | None:
    """Return the alert's standing, or None for one that is this collector's own."""
    names = shared_names.names_of(state, alert)
    if not names:
        return None
    pairing = pairing_of(alert)
    labels = alert.labels
    installation = config.derived(installation_id)
    page = alert.page
    if page == alert.incident:  # from an older release, whose key also names the installation
        page = f"{installation}/{page}"
    if labels:  # those from before the pair leave these two to the sender
        labels = {"alert_id": alert.id, "installation": installation} | labels
    return Standing(
        id=alert.id,
        names=names,
        state=alert.state,
        severity=alert.severity,
        first_seen=alert.first_seen,
        last_seen=alert.last_seen,
        count=alert.count,
        hosts=alert.hosts,
        entities=pairing.entities,
        changed_by=alert.changed_by,
        changed_at=alert.changed_at,
        is_planned=alert.withheld in _WAITS and (alert.state == "firing" or bool(alert.due)),
        owed=_owed(state, alert),
        told=pairing.told,
        receivers=alert.told,
        first_told_at=alert.first_told_at,
        told_at=alert.told_at,
        announced_at=alert.announced_at,
        spread_told_at=alert.spread_told_at,
        rung=alert.rung,
        handed_to=alert.handed_to,
        page=page,
        labels=labels,
    )


def look_up(state: State, config: Config, name: SharedName, around: datetime) -> Standing | None:
    """Return the standing for a name that the peer has asked about, however old its alert is."""
    alert = shared_names.find(state, [name], around)
    if name.rule == new_issue.RULE.name and not (alert and alert.is_open):
        return _of_known_issue(state, name)
    return standing_of(state, config, alert) if alert else None


def _of_known_issue(state: State, name: SharedName) -> Standing | None:
    """Return word that an issue is not new here. To a standby that joined later, every one is."""
    issue = shared_names.issue_named(state, name)
    if issue is None or (name.environment and name.environment not in issue.environments):
        return None
    severity = "info" if issue.is_mere_warning else "critical"
    # It may be one of those that a full message only counts, and that message may still be due.
    crowds = filter(shared_names.counts_more_issues, state.open_alerts(name.rule))
    return Standing(
        id=f"{issue.id} {name.environment}",
        names=[name],
        state=KNOWN_ISSUE,
        severity=severity,
        first_seen=issue.first_seen,
        last_seen=issue.last_seen,
        is_planned=any(
            each.withheld in _WAITS and each.first_seen <= issue.first_seen <= each.last_seen
            for each in crowds
        ),
        told=Told(stamp=issue.opened_at, severity=severity, last_seen=issue.last_seen),
    )


def _owed(state: State, alert: Alert) -> dict[str, Owed]:
    oldest = state.outbox.oldest_about(alert.id)
    return {each.receiver: Owed(each.created, bool(each.error)) for each in oldest}
