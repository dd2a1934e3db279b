"""Records how each piece of an alert's news arose, in terms that do not depend on batching."""

from datetime import timedelta

from msgspec.structs import replace

from swallowtail.alerts.news import MAX_NAMES, DetectedNews
from swallowtail.model.alerts import SEVERITY_RANK, Alert, Severity
from swallowtail.model.pair import Onset, Pairing, Told
from swallowtail.rules.context import Context
from swallowtail.rules.signals import Signal

HELD_FOR_PRIMARY = "the primary is about to send it"
MOST_ENTITIES = 1000
# A line without a time of its own is dated when it is read, which the two do at their own moments.
# A tally is tipped by whichever line comes last.
_READING_SLACK = timedelta(seconds=3)


def pairing_of(alert: Alert) -> Pairing:
    """Return the alert's pairing, which for one from before the pair is worked out."""
    if alert.pairing:
        return alert.pairing
    stamp = alert.announced_at or alert.told_at
    if stamp is None:
        return Pairing()
    untold = set(alert.unheard_hosts)
    if alert.is_untold and alert.news:
        untold.update(alert.news.hosts)
    told = Told(
        stamp=stamp,
        severity=alert.severity,
        last_seen=alert.last_seen,
        hosts=[host for host in alert.hosts if host not in untold],
        editions=[alert.labels.get("ref", alert.key)],
    )
    return Pairing(told=told, onset=Onset(after=stamp if alert.is_untold else None))


def slack_of(alert: Alert) -> timedelta:
    """Return by how much the two collectors may differ on the times of the alert's failures."""
    if pairing_of(alert).is_timed_alike:
        return timedelta()
    return _READING_SLACK


def note_signal(
    context: Context,
    alert: Alert,
    signal: Signal,
    severity: Severity,
    detected: DetectedNews | None,
    *,
    is_new: bool,
) -> None:
    """Take note of a signal, before the alert itself does."""
    pairing = alert.pairing = pairing_of(alert)
    if signal.added:
        pairing.is_timed_alike = not (signal.is_unstamped or signal.is_tally)
        failed_at = signal.last_seen - slack_of(alert)
        pairing.failed_at = max(failed_at, pairing.failed_at or failed_at)
    if is_new or detected:
        pairing.onset = _onset(alert, signal, severity, detected)
    if signal.is_tally:
        _note_tipping(context, pairing, signal, opens=is_new or not alert.is_open)
    if signal.entities:
        pairing.entities = latest([*pairing.entities, *signal.entities], MOST_ENTITIES)


def latest(names: list[str], most: int) -> list[str]:
    """Return the last few of the names, each once."""
    return list(dict.fromkeys(reversed(names)))[:most][::-1]


def _note_tipping(context: Context, pairing: Pairing, signal: Signal, *, opens: bool) -> None:
    """Note the hosts that the peer may have counted before its own tally passed the limit."""
    pair = context.config.settings.pair
    if opens:
        pairing.tipping_hosts = signal.hosts
        pairing.tipped_at = context.now
    elif pair and pair.role == "standby" and pairing.tipped_at:
        is_early = context.now - pairing.tipped_at < pair.takeover_after
        if is_early:
            pairing.tipping_hosts = sorted({*pairing.tipping_hosts, *signal.hosts})


def _onset(
    alert: Alert, signal: Signal, severity: Severity, detected: DetectedNews | None
) -> Onset:
    pairing = pairing_of(alert)
    onset = Onset()
    if alert.is_untold:
        onset = pairing.onset
    if signal.added and (not alert.is_untold or (detected and detected.starts_over)):
        onset = replace(onset, seen=signal.first_seen - slack_of(alert))
    if detected and pairing.told and _needs_new_announcement(alert, signal, severity, detected):
        onset = replace(onset, after=pairing.told.stamp)
        if signal.last_seen - slack_of(alert) <= alert.last_seen:
            onset = replace(onset, counted=alert.count)
    return replace(onset, entities=latest([*onset.entities, *signal.entities], MAX_NAMES))


def _needs_new_announcement(
    alert: Alert, signal: Signal, severity: Severity, detected: DetectedNews
) -> bool:
    """Return whether an earlier notice could have the same severity, hosts and entities."""
    if alert.state != "firing":
        # If it had ended here alone, then to the primary and to its readers it has only gone on.
        return bool(alert.changed_by) or alert.withheld != HELD_FOR_PRIMARY
    if not set(signal.entities).isdisjoint(pairing_of(alert).entities):
        return not _was_told_ahead(alert, signal)
    return bool(detected.news.causes) and SEVERITY_RANK[severity] <= SEVERITY_RANK[alert.severity]


def _was_told_ahead(alert: Alert, signal: Signal) -> bool:
    """Return whether the peer announced that these entities are stuck again, before it showed here.

    Entities are listed in the order in which they last got stuck. So the peer's announcement then
    lists them after the latest that this collector knew of, and has counted their failures.
    """
    pairing = pairing_of(alert)
    told = pairing.told
    known = pairing.entities[-1]
    if told is None or known not in told.entities:
        return False
    since_then = told.entities[told.entities.index(known) + 1 :]
    has_counted = signal.last_seen - slack_of(alert) <= told.last_seen
    return has_counted and set(signal.entities).issubset(since_then)
