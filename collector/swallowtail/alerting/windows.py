"""The sliding windows of users' own rules, indexed so that a tick reads only those that moved."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from swallowtail.config.rules import CustomRule
from swallowtail.model.alerts import Window
from swallowtail.model.state import State


class Totals(NamedTuple):
    events: int
    failures: int

    def is_over(self, rule: CustomRule) -> bool:
        if self.failures < rule.count:
            return False
        if rule.ratio is None:
            return True
        return self.events >= rule.min_events and self.failures >= rule.ratio * self.events


def add(window: Window, second: int, events: int, failures: int) -> None:
    if not window.arrivals or window.arrivals[-1][0] != second:
        window.arrivals.append([second, 0, 0])
    window.arrivals[-1][1] += events
    window.arrivals[-1][2] += failures


def slide(window: Window, rule: CustomRule, second: int) -> None:
    """Drop the arrivals that lie a whole window before this epoch second."""
    length = rule.window.total_seconds()
    window.arrivals = [each for each in window.arrivals if second - each[0] < length]


def totals(window: Window, until: float = float("inf")) -> Totals:
    arrivals = [each for each in window.arrivals if each[0] <= until]
    return Totals(sum(each[1] for each in arrivals), sum(each[2] for each in arrivals))


def group_of(window: Window) -> str:
    return window.id.removeprefix(f"{window.rule} ")


class Windows:
    """The state's windows. Add and remove them only through this."""

    def __init__(self, state: State) -> None:
        self._table = state.windows
        self._by_tag: dict[tuple[str, str | None], dict[str, Window]] = defaultdict(dict)
        self._agenda: list[tuple[float, str, str]] = []  # a heap of a time, a rule and a group
        self._next_look: dict[tuple[str, str], float] = {}
        for window in state.windows:
            self._by_tag[window.rule, window.tag][window.id] = window

    def get(self, rule: str, group: str) -> Window | None:
        return self._table.get(f"{rule} {group}")

    def open(self, rule: str, group: str, tag: str | None) -> Window:
        """Return a group's window for changing. A new one is filed under this tag."""
        window = self.get(rule, group) or Window(id=f"{rule} {group}", rule=rule, tag=tag)
        self._by_tag[rule, window.tag][window.id] = window
        return self._table.put(window)

    def of_tag(self, rule: str, tag: str | None) -> dict[str, Window]:
        return self._by_tag[rule, tag]

    def remove(self, window: Window) -> None:
        self._table.remove(window.id)
        self._next_look.pop((window.rule, group_of(window)), None)
        del self._by_tag[window.rule, window.tag][window.id]
        if len(self._agenda) > 4 * len(self._next_look):
            self._agenda = sorted((second, *key) for key, second in self._next_look.items())

    def look_at(self, rule: str, group: str, second: float) -> None:
        """Have a group come `due` by this epoch second."""
        if second < self._next_look.get((rule, group), float("inf")):
            self._next_look[rule, group] = second
            heapq.heappush(self._agenda, (second, rule, group))

    def due(self, now: float) -> Iterator[tuple[str, str]]:
        """Yield the rule and the group of each window whose time has come."""
        while self._agenda and self._agenda[0][0] <= now:
            second, rule, group = heapq.heappop(self._agenda)
            if self._next_look.get((rule, group)) == second:
                del self._next_look[rule, group]
                yield rule, group
