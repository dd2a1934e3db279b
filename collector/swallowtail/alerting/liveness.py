"""When a feed was alive. Silence counts as quiet only if it is of a length usual for that feed."""

from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from math import ceil

from swallowtail.alerting.context import History, epoch_hour
from swallowtail.config import Config

_SHORTEST, _LONGEST = 3, 72  # hours of silence that are tolerated without `expect_every`


@dataclass(frozen=True)
class Pulse:
    hours: list[int]  # in which it wrote, in order
    tolerance: int  # the longest step between two of them that is no outage
    rhythm: int  # the usual step

    def watched(self, now_hour: int) -> set[int]:
        """A silence still going on is trusted only until the next write is due."""
        hours = set(self.hours)
        for before, after in pairwise(self.hours):
            if after - before <= self.tolerance:
                hours.update(range(before, after))
        if self.hours and now_hour - self.hours[-1] <= self.tolerance:
            hours.update(range(self.hours[-1], min(self.hours[-1] + self.rhythm, now_hour + 1)))
        return hours

    def alive_throughout(self, first_hour: int, now_hour: int) -> bool:
        inside = [hour for hour in self.hours if first_hour < hour <= now_hour]
        steps = pairwise([first_hour, *inside, now_hour])
        return bool(inside) and all(after - before <= self.tolerance for before, after in steps)


def pulses(config: Config, history: History, since: datetime, now: datetime) -> dict[str, Pulse]:
    expected = {
        pattern: ceil(source.expect_every.total_seconds() / 3600) + 1
        for source in config.sources
        for pattern in source.patterns
        if source.expect_every
    }
    found = {}
    for feed, hours in history.active_hours(since).items():
        hours = [hour for hour in hours if hour <= epoch_hour(now)]
        steps = sorted(after - before for before, after in pairwise(hours)) or [1]
        usual = min(max(3 * steps[len(steps) * 9 // 10], _SHORTEST), _LONGEST)
        found[feed] = Pulse(hours, expected.get(feed, usual), steps[len(steps) // 2])
    return found
