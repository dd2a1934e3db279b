"""Counts a batch's failures under their issues, and says what the rules are to hear of that."""

from collections.abc import Collection
from datetime import datetime

from swallowtail.issues import changes, growth
from swallowtail.issues.clocks import Clocks
from swallowtail.issues.failure_groups import FailureGroup, GroupedFailures, Novelty
from swallowtail.issues.layers import TRACES_WITHIN
from swallowtail.issues.repeats import count_repeats
from swallowtail.issues.room import Room
from swallowtail.model.events import Event
from swallowtail.model.issues import MAX_NAMES, Issue, IssueChange, Sighting
from swallowtail.model.occurrences import occurrence_of
from swallowtail.model.sites import decode_place
from swallowtail.model.spans import SPAN_NAME
from swallowtail.model.state import State


class Tally:
    """Brings the issues up to date with one batch, and gathers its sightings."""

    def __init__(self, state: State, opened: Collection[str], now: datetime) -> None:
        """`opened` holds the ids of the issues that the batch has opened."""
        self._state = state
        self._issues = state.issues
        self._unannounced = set(opened)
        self._now = now
        self._clocks = Clocks(state.issues, now)
        self._withdrawals: dict[tuple[str, str | None], Sighting] = {}
        self._sightings: dict[tuple[str, str | None], Sighting] = {}

    def sightings(self) -> list[Sighting]:
        """Return one for each issue and environment, after those that take something back."""
        standing = [
            each for each in self._sightings.values() if each.issue.id not in self._issues.removed
        ]
        return [*self._withdrawals.values(), *standing]

    def add(self, failures: GroupedFailures) -> None:
        """Count the failures, and change their issues."""
        groups = failures.build(count_repeats(self._state, failures, self._unannounced, self._now))
        own = {each.id: each for each in self._issues.preload(group.issue for group in groups)}
        for group in sorted(groups, key=lambda group: group.novelty):
            issue = own[group.issue]
            survivor = self._issues.survivor(issue)
            if group.novelty is Novelty.NEWS:
                self._sight(survivor, group, self._change(issue, survivor, group), group.count)
            elif group.novelty is Novelty.GROWN:
                self._sight(survivor, group, "grew", count=0)
            elif not group.count:
                continue  # an access log is no service of the issue
            _follow_origin(issue, group)
            _follow_fate(issue, group)
            _count(issue, group, self._now)
            self._issues.put(issue)

    def take_back(self, event: Event) -> None:
        """Undo what a failure did that has been withdrawn, or has grown into another issue's."""
        issue = self._issues.get(event.issue)
        if issue is None:
            return
        survivor = self._issues.survivor(issue)
        if growth.take_back(survivor, event):
            text = "The failure before this proved to be another issue's."
            self._issues.note(survivor, self._now, "withdrawn", text)
            self._withdraw(survivor, event)
        growth.take_back(issue, event)
        self._issues.put(survivor)
        self._issues.put(issue)

    def remove_empty(self, superseded: list[Event]) -> None:
        """Remove the issues that the batch has left with no failure."""
        emptied = {event.issue: event for event in superseded if event.issue}
        for issue in list(self._issues.changed.values()):
            if not growth.is_empty(self._issues, issue):
                continue
            if not issue.is_overflow:
                self._state.derived(Room).count(issue, -1)
            self._issues.remove(issue.id)
            if issue.id in emptied:
                self._withdraw(issue, emptied[issue.id])

    def _change(self, issue: Issue, survivor: Issue, group: FailureGroup) -> IssueChange | None:
        is_new = issue.id in self._unannounced
        self._unannounced.discard(issue.id)
        growth.note_arrival(issue, group.open_events, self._now, is_new=is_new)
        if survivor is not issue:
            growth.note_arrival(survivor, group.open_events, self._now, is_new=False)
            self._issues.put(survivor)
        if is_new:
            return "new"
        change = changes.apply(
            self._issues, survivor, self._clocks.set_right(group, survivor), self._now
        )
        if change and survivor.provisional:
            survivor.provisional.was_news = True
        return change

    def _sight(
        self, survivor: Issue, group: FailureGroup, change: IssueChange | None, count: int
    ) -> None:
        sighting = sighting_of(survivor, group, change, count)
        known = self._sightings.setdefault((survivor.id, group.environment), sighting)
        if known is not sighting:
            _absorb(known, sighting)

    def _withdraw(self, issue: Issue, event: Event) -> None:
        self._withdrawals[issue.id, event.environment] = Sighting(
            issue=issue,
            environment=event.environment,
            change="withdrawn",
            count=0,
            first_seen=event.time,
            last_seen=event.time,
            hosts=[event.host],
            services=[event.service],
            feeds=[event.feed],
            catch_up=event.catch_up,
            sample=event,
        )


def _follow_origin(issue: Issue, group: FailureGroup) -> None:
    """Keep the issue's file and line those of its latest failure, as the code around it moves."""
    if issue.origin is None or group.last_seen < issue.last_seen:
        return
    latest = decode_place(group.sample.origin)
    if latest and latest.function == issue.origin.function:
        issue.origin = latest


def _follow_fate(issue: Issue, group: FailureGroup) -> None:
    """Keep the issue marked as swallowed for as long as its latest span's exception was."""
    if SPAN_NAME in group.sample.fields and group.last_seen >= issue.last_seen - TRACES_WITHIN:
        issue.swallowed = occurrence_of(group.sample).swallowed


def _count(issue: Issue, group: FailureGroup, now: datetime) -> None:
    issue.count += group.count
    issue.first_seen = min(issue.first_seen, group.first_seen)
    issue.last_seen = max(issue.last_seen, group.last_seen)
    issue.last_arrival = now
    issue.is_mere_warning = issue.is_mere_warning and group.is_mere_warning
    if group.services != issue.services:
        issue.services = _united(issue.services, group.services)[:MAX_NAMES]
    if group.environment and group.environment not in issue.environments:
        issue.environments = _united(issue.environments, [group.environment])[:MAX_NAMES]


def sighting_of(
    issue: Issue, group: FailureGroup, change: IssueChange | None, count: int
) -> Sighting:
    """Return what the rules hear of a group of an issue's failures."""
    has_whole_trace = bool(group.sample.traceback and group.sample.error_type)
    return Sighting(
        issue=issue,
        environment=group.environment,
        change=change,
        count=count,
        first_seen=group.first_seen,
        last_seen=group.last_seen,
        hosts=group.hosts,
        services=group.services,
        feeds=group.feeds,
        catch_up=group.catch_up,
        sample=group.sample,
        may_grow=bool(group.open_events) and not has_whole_trace,
    )


def _absorb(sighting: Sighting, other: Sighting) -> None:
    """Add to a sighting another of the same issue and environment."""
    sighting.change = sighting.change or other.change
    sighting.count += other.count
    sighting.first_seen = min(sighting.first_seen, other.first_seen)
    if other.last_seen > sighting.last_seen or other.change == "grew":
        sighting.sample = other.sample
    sighting.last_seen = max(sighting.last_seen, other.last_seen)
    sighting.hosts = _united(sighting.hosts, other.hosts)
    sighting.services = _united(sighting.services, other.services)
    sighting.feeds = _united(sighting.feeds, other.feeds)
    sighting.catch_up = sighting.catch_up and other.catch_up
    sighting.may_grow = sighting.may_grow and other.may_grow


def _united(names: list[str], more: list[str]) -> list[str]:
    return list(dict.fromkeys([*names, *more]))
