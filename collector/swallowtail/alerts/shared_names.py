"""Names alerts and issues by what they are about, which is the same on both collectors of a pair.

Ids are given out in the order of arrival, so one collector's A7 or I3 may be the other's A8 or I4.
"""

import re
from collections.abc import Iterable
from datetime import datetime

import msgspec

from swallowtail.model import shared_ids
from swallowtail.model.alerts import Alert, Specimen
from swallowtail.model.issues import Issue
from swallowtail.model.pair import SharedName
from swallowtail.model.state import State
from swallowtail.rules import catalog, new_issue, pipeline, source_silent

_ISSUE = "issue "  # with a fingerprint, the shared subject of an alert about an issue
_SPECIMEN = "specimen "
_MORE_ISSUES = "more issues "
_MOST_FINGERPRINTS = 20
_ISSUE_ID = re.compile(f"I{shared_ids.ANY}")
_OF_A_SENDER = re.compile(r"(\w+ )?(ship|otlp):")  # as in "gap ship:web-1 /var/log/app.log"


def issue_names(state: State, issue: Issue) -> list[str]:
    """Return the issue's fingerprints. The other collector's issue has at least one of them."""
    return issue.fingerprints[:_MOST_FINGERPRINTS]


def find_issue(state: State, names: Iterable[str]) -> Issue | None:
    """Return this collector's issue for the other's `issue_names`. It may be a merged one."""
    return next(filter(None, map(state.issues.by_fingerprint, names)), None)


def is_own(alert: Alert) -> bool:
    """Return whether the alert is about this collector, or about a log that it reads itself."""
    is_of_health = alert.rule in (pipeline.RULE.name, source_silent.RULE.name)
    return is_of_health and not _OF_A_SENDER.match(alert.subject)


def names_of(state: State, alert: Alert) -> list[SharedName]:
    """Return the names under which the other collector may know the alert. An own one has none."""
    if is_own(alert):
        return []
    return [SharedName(alert.rule, each, alert.environment) for each in _subjects(state, alert)]


def has_episodes(alert: Alert) -> bool:
    """Return whether earlier and later alerts may have the same name as this one."""
    return catalog.rule_named(alert.rule).about_specimen or counts_more_issues(alert)


def issue_named(state: State, name: SharedName) -> Issue | None:
    """Return the issue that an alert of this name is about, if this collector has it."""
    if not name.subject.startswith(_ISSUE):
        return None
    return find_issue(state, [name.subject.removeprefix(_ISSUE)])


def find(state: State, names: Iterable[SharedName], around: datetime) -> Alert | None:
    """Return this collector's alert, in any state, for the other's `names_of`.

    `around` is the alert's `last_seen` there. It chooses among the episodes of one database.
    """
    return next(filter(None, (_find_one(state, name, around) for name in names)), None)


def _subjects(state: State, alert: Alert) -> list[str]:
    if catalog.rule_named(alert.rule).about_specimen:
        specimen = state.specimens.get(alert.subject)
        return [_subject_of(specimen)] if specimen else []
    if counts_more_issues(alert):
        return [_subject_of_more_issues(alert)]
    is_of_issue = alert.subject != alert.tag and _ISSUE_ID.fullmatch(alert.subject)
    issue = state.issues.get(alert.subject) if is_of_issue else None
    if issue:
        return [_ISSUE + name for name in issue_names(state, issue)]
    return [alert.subject]


def _subject_of(specimen: Specimen) -> str:
    place = [specimen.host, specimen.engine, specimen.database]
    return _SPECIMEN + msgspec.json.encode(place).decode()


def _subject_of_more_issues(alert: Alert) -> str:
    return f"{_MORE_ISSUES}{alert.severity} {alert.owner}"


def counts_more_issues(alert: Alert) -> bool:
    """Return whether the alert counts the new issues that a message had no room for."""
    return alert.rule == new_issue.RULE.name and alert.issue is None


def _find_one(state: State, name: SharedName, around: datetime) -> Alert | None:
    rule, subject, environment = name.rule, name.subject, name.environment
    if subject.startswith(_ISSUE):
        issue = issue_named(state, name)
        if issue is None:
            return None
        survivor = state.issues.survivor(issue)
        own = state.alert(rule, issue.id, environment)
        return own or state.alert(rule, survivor.id, environment)
    if subject.startswith(_SPECIMEN):
        specimens = [
            each
            for each in state.specimens
            if each.environment == environment
            and each.first_seen <= around
            and _subject_of(each) == subject
        ]
        latest = max(specimens, key=lambda each: each.first_seen, default=None)
        return state.alert(rule, latest.id, environment) if latest else None
    if subject.startswith(_MORE_ISSUES):
        crowds = filter(counts_more_issues, reversed(state.open_alerts(rule)))
        return next((each for each in crowds if names_of(state, each) == [name]), None)
    return state.alert(rule, subject, environment)
