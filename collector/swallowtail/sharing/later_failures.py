"""Judges the failures that were stored here before the peer's resolution or mute arrived."""

from collections import defaultdict
from datetime import datetime

from swallowtail.issues import changes, opening
from swallowtail.issues.failure_groups import FailureGroup, Novelty, Release
from swallowtail.issues.sightings import sighting_of
from swallowtail.model.events import Event
from swallowtail.model.issues import Issue, Sighting
from swallowtail.model.peer_actions import IssueFacts
from swallowtail.model.state import State
from swallowtail.rules import new_issue
from swallowtail.store import peer_actions
from swallowtail.store.peer_actions import StoredFailures
from swallowtail.store.rows import Rows


def judge_again(
    state: State, rows: Rows, issue: Issue, facts: IssueFacts, now: datetime
) -> list[Sighting]:
    """Do to the issue what its failures would have done had the action come first.

    Return what the rules have yet to hear of that.
    """
    decision = issue.mute or issue.resolution
    whole = state.issues.whole(issue)
    is_all_known = whole.last_seen <= facts.last_seen and whole.count <= facts.count
    if decision is None or is_all_known:
        return []
    by_environment = defaultdict(list)
    for part in peer_actions.failures_since(rows, issue, decision.at.replace(microsecond=0)):
        by_environment[part.environment].append(part)

    sightings = []
    own_environments = issue.environments
    if issue.mute:
        issue.environments = facts.environments  # a mute covers only those that the person saw
    for parts in by_environment.values():
        sample = peer_actions.event(rows, parts[-1].latest)
        group = _group(issue, parts, sample)
        change = changes.apply(state.issues, issue, group, now)
        alert = state.open_alert(new_issue.RULE.name, issue.id, group.environment)
        if change and not (alert and alert.issue_change == change):
            sightings.append(sighting_of(issue, group, change, count=0 if alert else group.count))
    issue.environments = own_environments
    return sightings


def _group(issue: Issue, parts: list[StoredFailures], sample: Event) -> FailureGroup:
    return FailureGroup(
        issue=issue.id,
        environment=sample.environment,
        novelty=Novelty.NEWS,
        count=sum(part.count for part in parts),
        first_seen=min(part.first_seen for part in parts),
        last_seen=sample.time,
        hosts=sorted({host for part in parts for host in part.hosts}),
        services=sorted({part.service for part in parts}),
        feeds=sorted({feed for part in parts for feed in part.feeds}),
        catch_up=all(part.catch_up for part in parts),
        is_mere_warning=opening.is_mere_warning(sample),
        open_events=[],
        sample=sample,
        releases=lambda: (Release(part.service, part.version, part.last_seen) for part in parts),
    )
