"""An alert's id and ref in a pair, which the other collector can read with no word from this one.

A ref's key has three parts: which store wrote it, a digest of the alert's severity and places, and
the time of its latest failure. The store that wrote it goes by the version, as a lone one does.
Any other goes by the rest.
"""

import hashlib
from collections.abc import Iterable
from datetime import datetime, timedelta

import msgspec

from swallowtail.alerts import shared_names
from swallowtail.alerts.news import REWOUND
from swallowtail.issues import ids
from swallowtail.model.alerts import SEVERITY_RANK, Alert
from swallowtail.model.pair_keys import PairKey, digest_of_all
from swallowtail.model.peer_actions import PAIRED
from swallowtail.model.shared_ids import derived_id, random_id
from swallowtail.model.shown import AlertInPair, Shown
from swallowtail.model.state import State
from swallowtail.rules import catalog, not_healing

MOMENT = timedelta(milliseconds=1)  # the least by which a key tells two times apart


def store_name(state: State) -> str:
    """Return a name that this store has had since it was last paired, replaced or restored."""
    return _digest([state.mark(PAIRED), state.mark(REWOUND)])[:16]


def enrol(state: State, alert: Alert) -> AlertInPair:
    """Return what the alert has as one of a pair's, and first give it that if it is older."""
    if alert.in_pair is None:
        alert.in_pair = AlertInPair(
            id=_shared_id(state, alert), former_key=alert.key, latest=alert.last_seen
        )
    issue = state.issues.get(alert.issue)
    alert.in_pair.issue = ids.shared_id(issue) if issue else None
    return alert.in_pair


def new_id(state: State, alert: Alert) -> str:
    """Return the id for a new alert. If the peer knows it by a number, it has that here too."""
    shared = enrol(state, alert)
    for id in filter(None, (state.peer_names.number_for(shared.id), shared.id)):
        if not state.alerts.is_taken(id):
            state.reserve("alert", id)
            return id
    shared.id = random_id("A")
    return shared.id


def _shared_id(state: State, alert: Alert) -> str:
    if shared_names.is_own(alert) or shared_names.counts_more_issues(alert):
        return random_id("A")  # the peer's alert of this name is about something else
    subject = alert.subject
    issue = state.issues.get(alert.issue) if subject == alert.issue else None
    specimen = state.specimens.get(subject) if is_about_specimen(alert) else None
    if issue:
        subject = ids.shared_id(issue)
    elif specimen:
        subject = specimen.shared_id
    return derived_id("A", alert.rule, subject, alert.environment)


def is_about_specimen(alert: Alert) -> bool:
    return catalog.rule_named(alert.rule).about_specimen


def is_timed_by_clock(alert: Alert) -> bool:
    """Return whether the alert is of a state of affairs, which has no failures to date it by."""
    return not catalog.rule_named(alert.rule).about_failures


def date_news(state: State, alert: Alert, began: datetime, now: datetime) -> None:
    """Record news that the alert's places and severity do not show. It began with that failure."""
    shared = enrol(state, alert)
    if is_timed_by_clock(alert) and began <= shared.latest:
        began = now
    # Even a failure that is late, or of the same second, follows all that was shown before.
    shared.news_at = shared.latest = max(began, shared.latest + MOMENT)
    if not alert.is_open:
        shared.came_back_at = shared.news_at


def follow(state: State, alert: Alert, now: datetime, *, has_news: bool) -> None:
    """Keep up with a signal that the alert has taken."""
    shared = enrol(state, alert)
    shared.latest = max(shared.latest, alert.last_seen)
    if has_news:
        renew_key(state, alert, now)


def news_at(alert: Alert) -> datetime:
    """Return the time before which nobody can have been shown the alert's latest news."""
    return (alert.in_pair and alert.in_pair.news_at) or alert.first_seen


def shown(state: State, alert: Alert, now: datetime) -> Shown:
    """Return the alert as it stands."""
    through = max(enrol(state, alert).latest, alert.last_seen)
    if is_timed_by_clock(alert):
        through = max(through, now)
    rank = SEVERITY_RANK[alert.severity]
    return Shown(
        rank=rank,
        places=places(state, alert),
        through=through,
        count=alert.count,
        is_by_clock=is_timed_by_clock(alert),
    )


def places(state: State, alert: Alert) -> list[str]:
    """Return the hosts and the stuck entities, of which each further one would be news."""
    if catalog.rule_named(alert.rule).tells_once:
        return []
    found = set(alert.hosts).difference(alert.unheard_hosts)
    if alert.rule == not_healing.RULE.name:
        runs = (run for run in state.runs if run.reported and run.tag == alert.subject)
        found |= {f"stuck {run.entity}" for run in runs if run.environment == alert.environment}
    return sorted(found)


def renew_key(state: State, alert: Alert, now: datetime) -> None:
    """Give the alert the key that says how it stands."""
    standing = shown(state, alert, now)
    digest = _digest_of(alert, standing.rank, standing.places)
    alert.key = str(PairKey.of(store_name(state), digest, standing.through))


def version_shown(state: State, alert: Alert, key: str, version: int) -> int:
    """Return this store's latest version of the incident that a ref is sure to have shown."""
    parts = PairKey.parse(key)
    if parts is None:
        is_own = key.lower() in (alert.key, alert.in_pair and alert.in_pair.former_key)
        return version if is_own else 0
    if parts.is_of(store_name(state)):
        return version

    members = sorted(state.incident(alert), key=lambda each: each.version)
    possible = [each for each in members if parts.reaches(news_at(each))]
    groups = [possible[:end] for end in range(len(possible), 0, -1)]
    groups += [[each] for each in possible]
    for group in groups:
        is_named = any(each.id == alert.id for each in group)
        if is_named and digest_of_all(_digests(state, group)) == parts.digest:
            return _without_unseen(group, members, possible)
    return 0


def _digests(state: State, alerts: list[Alert]) -> Iterable[int]:
    for alert in alerts:
        key = PairKey.parse(alert.key)
        if key:
            yield key.digest


def _without_unseen(group: list[Alert], members: list[Alert], possible: list[Alert]) -> int:
    """Return the group's version, or a lower one if that would reach what nobody has seen."""
    seen = {each.id for each in (*group, *(each for each in possible if not each.is_untold))}
    unseen = [each.version - 1 for each in members if each.id not in seen]
    return min([group[-1].version, *unseen])


def _digest_of(alert: Alert, rank: int, places: list[str]) -> int:
    return int(_digest([alert.rule, rank, places]), 16)


def _digest(values: list[object]) -> str:
    return hashlib.sha256(msgspec.json.encode(values)).hexdigest()
