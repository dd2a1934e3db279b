"""Gives each failure of a batch its issue, inside the batch's transaction."""

from collections import deque
from collections.abc import Callable
from datetime import datetime

import numpy as np

from swallowtail.config.registry import Registry
from swallowtail.issues import echoes, growth, layers, opening, responses, span_echoes
from swallowtail.issues.bare_names import BareNames
from swallowtail.issues.failure_groups import GroupedFailures, Novelty
from swallowtail.issues.failure_rows import Coded, FailureRows, Groups
from swallowtail.issues.room import Room
from swallowtail.issues.sightings import Tally
from swallowtail.model import arrays
from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.issues import MAX_FINGERPRINTS, OVERFLOW, Issue, Sighting
from swallowtail.model.state import State

_NEIGHBOURS = 8  # failures on each side of a new one that may be the same crash


class _LatestFailures:
    """The last failures of earlier batches."""

    def __init__(self, state: State) -> None:
        self.events: deque[Event] = deque(maxlen=_NEIGHBOURS)


class Assignment:
    """Does `mask_names` and `give_issues` before a batch is stored, and then `count_failures`."""

    def __init__(self, state: State, batch: Batch, superseded: list[Event], now: datetime) -> None:
        """`superseded` holds the stored events that the batch has just withdrawn."""
        self._state = state
        self._issues = state.issues
        self._batch = batch
        self._now = now
        self._superseded = {event.id: event for event in superseded if event.issue}
        self._rows = FailureRows(batch)
        self._names = BareNames(state, now)
        self._open_events = batch.open_event_ids()
        self._latest = state.derived(_LatestFailures).events
        self._responses = responses.Responses({}, {}, {}, [])
        self._span_echoes = span_echoes.SpanEchoes({}, [])
        self._stored_echoes: list[int] = []  # ids of failures that this batch shows to be echoes
        self._opened: set[str] = set()
        self._issue_of_row = Coded([], arrays.integers([]))

    def mask_names(self, claim: Callable[[], None] = lambda: None) -> list[Issue]:
        """Give the failures that hold a bare name their fingerprints. Return the issues so merged.

        `claim` is called if any has changed, since the registry may claim it then.
        """
        if len(self._rows) and self._names.mask(self._rows):
            claim()
            self._rows = FailureRows(self._batch)
        return self._names.merged

    def give_issues(self, registry: Registry) -> None:
        """Set each failure's `issue`, open those that are new, and take the weight off echoes."""
        self._rows.reset()  # whatever a sender, or an attempt that failed, has said
        if len(self._rows):
            self._responses = responses.explain(self._state, self._rows, self._now)
            # Like a record without its trace, such a response may yet prove to be a crash's.
            self._open_events.update(self._responses.unexplained)
            self._span_echoes = span_echoes.find(self._state, self._rows)
            self._issue_of_row = self._find_issues()
        self._rows.set_issues(self._issue_of_row)
        of_spans = {row: each.id for row, each in self._span_echoes.counted_by.items()}
        self._rows.set_echoes(self._responses.echoes | of_spans | self._echoes_of_layers(registry))
        last_rows = range(len(self._rows))[-_NEIGHBOURS:]
        last = self._rows.events(last_rows)
        self._latest.extend(last[row] for row in last_rows)

    @property
    def opened(self) -> set[str]:
        """The ids of the issues that are new. One that is taken out is judged like any other."""
        return self._opened

    def count_failures(self, news: Batch) -> list[Sighting]:
        """Add the failures to their issues, and return what `news`, a part of the batch, shows."""
        tally = Tally(self._state, self._opened, self._now)
        successors = {event.id: event for event in self._batch.events if event.issue}
        grown = []
        for head in self._superseded.values():
            whole = successors.get(head.id)
            if whole and self._survivor_id(whole.issue) == self._survivor_id(head.issue):
                grown.append(head.id)
            else:
                tally.take_back(head)

        if len(self._rows):
            novelties = np.where(self._rows.among(grown), Novelty.GROWN, Novelty.NEWS)
            if news is not self._batch:
                novelties[~self._rows.among(news.event_ids())] = Novelty.READ_AGAIN
            novelties[self._explained_rows()] = Novelty.ECHO
            tally.add(GroupedFailures(self._rows, self._issue_of_row, novelties, self._open_events))

        for head in self._superseded.values():
            if head.id in successors:
                growth.remember_heads(self._issues, head, successors[head.id])
        for id, traced in self._batch.growing.items():
            if traced.earlier_heads and id in successors:
                growth.remember_parts(self._issues, traced.earlier_heads, successors[id])
        tally.remove_empty(list(self._superseded.values()))
        return tally.sightings()

    def events_to_move(self) -> list[int]:
        """Return the ids of the stored failures that the batch, once stored, puts in another light.

        Each is of a crash that is in the batch, and must be given its issue and its weight again.
        """
        ids = {*self._stored_echoes, *self._span_echoes.outdated}
        if len(self._rows):
            ids.update(responses.explained_late(self._state, self._rows, self._now))
        issue_of = {event.id: event.issue for event in self._batch.events}
        gone = {id for id, head in self._superseded.items() if issue_of.get(id) != head.issue}
        if gone:
            ids.update(self._issues.saved.crashes.echoes(gone))
        return sorted(ids)

    def _echoes_of_layers(self, registry: Registry) -> dict[int, int]:
        """Return, by the row of each record that is an echo, the id of the one that counts."""
        issues = self._issues.preload(filter(None, self._issue_of_row.values))
        layered = [issue.id for issue in issues if echoes.has_layers(issue)]
        if not layered:
            return {}
        is_layer = self._issue_of_row.where(layered)
        is_layer[self._explained_rows()] = False
        events = self._rows.events(np.flatnonzero(is_layer).tolist())
        if not events:
            return {}
        counted_by = echoes.find_echoes(self._issues, events.values(), registry)
        found = {
            row: counted_by.pop(each.id) for row, each in events.items() if each.id in counted_by
        }
        self._stored_echoes = list(counted_by)
        return found

    def _explained_rows(self) -> list[int]:
        """Return the rows that take another record's issue, whatever their own fingerprints."""
        return [*self._responses.explained, *self._span_echoes.counted_by]

    def _find_issues(self) -> Coded:
        others = np.delete(np.arange(len(self._rows)), self._explained_rows())
        places: dict[str | None, int] = {}
        codes = np.zeros(len(self._rows), np.int64)
        if len(others):
            by_fingerprint = self._issues_by_fingerprint(others)
            places = {id: place for place, id in enumerate(by_fingerprint.values)}
            codes[others] = by_fingerprint.codes
        for row, counted in self._span_echoes.counted_by.items():
            if counted.issue:
                codes[row] = places.setdefault(counted.issue, len(places))
            else:  # it is in this batch
                codes[row] = codes[np.searchsorted(self._rows.ids, counted.id)]
        issues = list(places)
        for row, crash in self._responses.crashes.items():
            crash.issue = issues[codes[row]]
        for row, crash in self._responses.explained.items():
            codes[row] = places.setdefault(crash.issue, len(places))
        return Coded(list(places), codes)

    def _issues_by_fingerprint(self, rows: arrays.Integers) -> Coded:
        fingerprints = self._rows.coded("fingerprint")
        groups = Groups(fingerprints.codes[rows])
        firsts = rows[groups.first_rows].tolist()
        of_group = list(map(self._issues.id_of, fingerprints.of_rows(firsts)))
        unknown = [number for number, id in enumerate(of_group) if id is None]
        if unknown:
            are_open = groups.all(self._rows.among(self._open_events)[rows])
            first_rows = {firsts[number]: are_open[number] for number in unknown}
            for number, id in zip(unknown, self._place_unknown(first_rows), strict=True):
                of_group[number] = id
        places = {id: place for place, id in enumerate(dict.fromkeys(of_group))}
        return Coded(
            list(places), arrays.integers(map(places.__getitem__, of_group))[groups.of_row]
        )

    def _place_unknown(self, first_rows: dict[int, bool]) -> list[str]:
        """Return an issue's id for each fingerprint that has none.

        `first_rows` has each one's first row, with whether all its records may still grow.
        """
        candidates = [row for row in first_rows if self._may_find_room(row)]
        events = self._rows.events({near for row in candidates for near in self._around(row)})
        ids = dict.fromkeys(first_rows, OVERFLOW)
        for row in candidates:
            near = self._around(row)
            before = [*self._latest, *(events[each] for each in near if each < row)]
            after = [events[each] for each in near if each > row]
            issue = self._issue_for(events[row], before[-_NEIGHBOURS:], after, first_rows[row])
            if issue:
                ids[row] = issue.id

        overflowing = [row for row, id in ids.items() if id == OVERFLOW]
        if overflowing:
            (first,) = self._rows.events(overflowing[:1]).values()
            opening.overflow_issue(self._state, first.time, self._now)
            self._state.derived(Room).note_overflow(self._now)
        return list(ids.values())

    def _may_find_room(self, row: int) -> bool:
        """Return False for most of a flood, so that no event is built for it."""
        if self._superseded and int(self._rows.ids[row]) in self._superseded:
            return True
        service = self._rows.coded("service").at(row)
        has_frame = self._rows.coded("origin").at(row) is not None
        return self._state.derived(Room).admits(service, self._now, has_app_frame=has_frame)

    def _around(self, row: int) -> range:
        return range(max(row - _NEIGHBOURS, 0), min(row + _NEIGHBOURS + 1, len(self._rows)))

    def _issue_for(
        self, event: Event, before: list[Event], after: list[Event], may_grow: bool
    ) -> Issue | None:
        """Return the issue for a fingerprint that has none, or None if there is no room for one."""
        if may_grow:
            traced = self._batch.growing.get(event.id)
            likely = self._issues.by_head(traced.head if traced else event.fingerprint)
            if likely:
                return likely

        joined = self._issue_of_same_crash(event, before, after)
        if joined:
            joined.fingerprints.append(event.fingerprint)
            if event.origin and joined.origin is None:
                opening.describe(joined, event)  # the layer that has the trace says more
            return self._issues.put(joined)

        head = self._superseded.get(event.id)
        if head:
            opened = growth.issue_opened_by(self._state, head)
            if opened:
                growth.become(self._issues, opened, head, event)
                return opened

        room = self._state.derived(Room)
        if not room.admits(event.service, self._now, has_app_frame=opening.has_app_frame(event)):
            return None
        issue = opening.new_issue(self._state, event, self._now)
        self._names.describe(issue)
        room.count(issue, 1)
        self._opened.add(issue.id)
        return issue

    def _issue_of_same_crash(
        self, event: Event, before: list[Event], after: list[Event]
    ) -> Issue | None:
        # A record's earlier version is no neighbour of it.
        before = [each for each in before if each.id not in self._superseded]
        neighbour = layers.same_crash(event, before, after)
        issue = neighbour and self._issues.by_fingerprint(neighbour.fingerprint)
        if issue and len(issue.fingerprints) < MAX_FINGERPRINTS:
            return issue
        return None

    def _survivor_id(self, id: str | None) -> str | None:
        issue = self._issues.get(id)
        return self._issues.survivor(issue).id if issue else None
