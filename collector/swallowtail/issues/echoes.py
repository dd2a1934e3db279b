"""Counts a crash once, however many layers of a program have logged it.

One of its records counts. The others are its **echoes**: they are stored with no weight. Only an
issue that has joined the fingerprints of several layers can have any, so no other pays for this.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import attrgetter

from swallowtail.config.registry import Registry
from swallowtail.issues import layers
from swallowtail.issues.text_templates import template_key
from swallowtail.model.events import Event
from swallowtail.model.issue_table import IssueTable
from swallowtail.model.issues import Issue

_TRIED = 8  # of the crashes that wait for a layer, at each end of their queue


@dataclass(eq=False)
class _Crash:
    """The records of one crash, each from another layer."""

    records: list[Event] = field(default_factory=list)
    counted: Event | None = None


def has_layers(issue: Issue) -> bool:
    return len(issue.fingerprints) > 1 and issue.origin is not None


def find_echoes(
    issues: IssueTable, arriving: Collection[Event], registry: Registry
) -> dict[int, int]:
    """Return, by each new echo's id, the id of the record that counts for it.

    `arriving` holds failures that are about to be stored, of issues that have layers. A stored
    failure is among the echoes if one of those says what it does not.
    """
    times = [event.time for event in arriving]
    since, until = min(times) - layers.TRACES_WITHIN, max(times) + layers.TRACES_WITHIN
    stored = issues.saved.crashes.failures({each.issue or "" for each in arriving}, since, until)
    finder = _Finder(issues, stored, registry)
    # Logs are read one after another, so only their times put their records side by side.
    for event in sorted([*stored, *arriving], key=attrgetter("time", "id")):
        finder.meet(event)
    return finder.echoes


class _Finder:
    """Meets records in the order of their times, and puts each with the rest of its crash."""

    def __init__(self, issues: IssueTable, stored: list[Event], registry: Registry) -> None:
        self.echoes: dict[int, int] = {}
        self._issues = issues
        self._registry = registry
        self._stored = {event.id for event in stored}
        self._crash_of: dict[int, _Crash] = {}  # by the id of each stored echo and of its record
        for event in stored:
            if event.echo_of is not None:
                self._crash_of[event.id] = self._crash_of.setdefault(event.echo_of, _Crash())
        # The crashes that have no record with a fingerprint yet, by that and by their host.
        self._waiting: dict[tuple[str, str], deque[_Crash]] = defaultdict(deque)

    def meet(self, event: Event) -> None:
        crash = self._crash_of.get(event.id)
        if crash is None and event.weight == 1:
            crash = self._take_crash_of(event)
        if crash is None:
            crash = _Crash()
        if not crash.records:
            issue = self._issues.get(event.issue)
            assert issue is not None
            for fingerprint in issue.fingerprints:
                if fingerprint != event.fingerprint:
                    self._waiting[fingerprint, event.host].append(crash)
        crash.records.append(event)
        if event.weight == 1:
            self._choose_counted(crash, event)

    def _take_crash_of(self, event: Event) -> _Crash | None:
        queue = self._waiting[event.fingerprint, event.host]
        while queue and _has_passed(queue[0], event):
            queue.popleft()
        # The layers of a crash stand together in one log, and in the same order in two.
        for crash in _ends_of(queue):
            if _belongs(event, crash, self._registry):
                queue.remove(crash)
                return crash
        return None

    def _choose_counted(self, crash: _Crash, event: Event) -> None:
        """Let the outermost layer count, unless another says more or is counted already."""
        known = crash.counted
        if known is None:
            crash.counted = event
            return
        if known.id in self._stored and event.id in self._stored:
            return
        choices = [(event, known), (known, event)]
        if known.id in self._stored:
            choices.reverse()
        for counted, echo in choices:
            if says_all_of(counted, echo):
                crash.counted = counted
                self.echoes[echo.id] = counted.id
                return


def _ends_of(queue: deque[_Crash]) -> Iterable[_Crash]:
    return dict.fromkeys(chain(islice(reversed(queue), _TRIED), islice(queue, _TRIED)))


def _has_passed(crash: _Crash, event: Event) -> bool:
    latest = crash.records[-1]
    return not event.unstamped and event.time - latest.time > layers.TRACES_WITHIN


def _belongs(event: Event, crash: _Crash, registry: Registry) -> bool:
    if any(each.fingerprint == event.fingerprint for each in crash.records):
        return False
    if any(_both_count(event, each, registry) for each in crash.records):
        return False
    return any(layers.are_one_crash(each, event) for each in crash.records)


def _both_count(one: Event, other: Event, registry: Registry) -> bool:
    """Return whether two records may be about different things, such as two orders."""
    if one.tag and other.tag:
        entry = registry.entry(one.tag)
        if not (entry and entry.claims_records):
            return True  # the application logged it twice, perhaps for two entities
    if one.message == other.message:
        return one.fields != other.fields
    return template_key(one.message) == template_key(other.message)


def says_all_of(counted: Event, echo: Event) -> bool:
    """Return whether every count that is kept by tag, handler or damage would stay whole."""
    return all(
        not getattr(echo, name) or getattr(echo, name) == getattr(counted, name)
        for name in ("tag", "site", "corruption", "contention")
    )
