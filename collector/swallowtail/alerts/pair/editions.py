"""Names an alert at pagers so that both collectors, even apart, give it the same name.

Each announcement is an edition, named by a digest of what it says. A pager that gets one edition
from both shows one page. A page that must be heard again is a new edition, with a new key.
"""

import hashlib
from datetime import datetime, timedelta

import msgspec
from msgspec.structs import replace

from swallowtail.alerts import shared_names
from swallowtail.alerts.pair.onsets import MOST_ENTITIES, latest, pairing_of
from swallowtail.config.pair import Pair
from swallowtail.model.alerts import STATE_CHANGES, Alert, Reason
from swallowtail.model.pair import Claim, Standing, Told
from swallowtail.rules.context import Context

_REMEMBERED = 100  # editions
_TICK = timedelta(microseconds=1)


def announce(context: Context, pair: Pair, alert: Alert, claim: Claim) -> None:
    """Begin a new edition of the alert."""
    pairing = alert.pairing = pairing_of(alert)
    before = pairing.told
    hosts = sorted({*claim.hosts, *pairing.tipping_hosts})
    stamp, entities, editions = context.now, pairing.entities, []
    if before:
        stamp = max(stamp, before.stamp + _TICK)
        editions = before.editions
        if claim.onset.after is None:  # what the peer has added to this episode still holds
            hosts = sorted({*before.hosts, *hosts})
            entities = latest([*before.entities, *entities], MOST_ENTITIES)
    said = [_began(alert), claim.severity, claim.hosts, sorted(pairing.entities)]
    edition = _digest(_alert_id(context, pair, alert), said)
    while edition in editions:
        edition = _digest(edition)
    pairing.told = Told(
        stamp=stamp,
        severity=alert.severity,
        last_seen=alert.last_seen,
        hosts=hosts,
        entities=entities,
        editions=[*editions, edition][-_REMEMBERED:],
    )


def complete(alert: Alert, standing: Standing) -> None:
    """Take the peer's edition, which is now to reach the receivers that it has missed."""
    alert.pairing = pairing_of(alert)
    alert.pairing.told = standing.told
    alert.page = standing.page


def turn_page(context: Context, alert: Alert) -> None:
    """Name the page of the alert's incident after the alert's latest edition."""
    for member in context.state.incident(alert):
        member.page = _edition(alert)
        context.state.alerts.put(member)


def shared_labels(context: Context, pair: Pair, alert: Alert) -> dict[str, str]:
    """Return the labels that would otherwise name this collector, or one of its ids."""
    alert_id = _alert_id(context, pair, alert)
    # Users group by `incident`, so it stays as long as any alert of the incident is firing.
    held = [each for each in context.state.incident(alert) if each.told and each.labels]
    return {
        "alert_id": alert_id,
        "incident": held[0].labels.get("incident", alert_id) if held else alert_id,
        "ref": _edition(alert),
        "installation": pair.id,
    }


def note_sent(alert: Alert, reason: Reason, receivers: list[str]) -> None:
    """Record a notice that is no announcement: a repeat, or the alert's end."""
    pairing = alert.pairing = pairing_of(alert)
    if pairing.told is None:
        return
    if reason in STATE_CHANGES:
        pairing.told = replace(pairing.told, ended=reason, ended_for=receivers)
    elif reason != "escalation":
        pairing.told = replace(pairing.told, last_seen=alert.last_seen)


def _edition(alert: Alert) -> str:
    told = pairing_of(alert).told
    return told.edition if told else ""


def _alert_id(context: Context, pair: Pair, alert: Alert) -> str:
    return _digest(pair.id, shared_names.names_of(context.state, alert)[:1])[:12]


def _began(alert: Alert) -> datetime:
    """Return when the alert began, as exactly as both collectors agree on that."""
    if pairing_of(alert).is_timed_alike:
        return alert.first_seen
    return alert.first_seen.replace(minute=0, second=0, microsecond=0)


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:20]
