"""The geometry of the charts. Positions are percentages, so the browser does the fitting.

They are plain markup in the theme's colours, which a refresh changes in place.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby
from math import ceil, floor, log10
from typing import Any, NamedTuple

import msgspec

from swallowtail.clock import format_duration
from swallowtail.model.bars import DAY, Window
from swallowtail_dashboard.place import between
from swallowtail_dashboard.wording import Times, moment, number, rate

Data = Mapping[str, Any]
_DAY, _MONTH = 24 * 60, 30 * 24 * 60  # in minutes
_TICK_MINUTES = (1, 5, 10, 30, 60, 120, 240, 360, 720, *(n * _DAY for n in (1, 2, 4, 7, 14, 30)))
_MOST_TICKS = 8


class Label(NamedTuple):
    at: float
    text: str
    kind: str = ""


class Column(NamedTuple):
    parts: list[tuple[str, float]]  # from the bottom: colour and height
    tip: str
    href: str
    kind: str = ""


@dataclass
class Plot:
    description: str
    columns: list[Column]
    levels: list[Label]
    ticks: list[Label]
    line: str = ""  # SVG paths in a box of 100 by 100
    band: str = ""
    marks: list[Label] = field(default_factory=list)


class Axis:
    """A range in bars, as the collector gave it. All bars are drawn equally wide."""

    def __init__(self, window: Window, times: Times, *, has_ahead: bool = False) -> None:
        """`has_ahead` says that the counts include events stamped ahead of the clock."""
        self.window, self.times = window, times
        self.buckets = window.buckets
        self._last_runs_on = has_ahead and window.until is None

    @classmethod
    def of(cls, view: Data, times: Times) -> "Axis":
        """Return the axis of one of the collector's views."""
        window = msgspec.convert(view["window"], Window)
        return cls(window, times, has_ahead=bool(view["ahead"]))

    @classmethod
    def of_days(cls, days: int, end: int, times: Times) -> "Axis":
        """Return the axis of the `days` before `end`, which is in epoch seconds."""
        until = datetime.fromtimestamp(end, UTC)
        edges = [until - ago * DAY for ago in range(days, -1, -1)]
        return cls(Window(edges[0], until, times.now, DAY, edges), times)

    @property
    def unit(self) -> str:
        name = format_duration(self.window.step)
        return {"1m": "minute", "1h": "hour", "1d": "day"}.get(name, name)

    def at(self, time: str | datetime) -> float:
        """Return a time's position, which is under 0 or over 100 outside the chart."""
        time, edges = moment(time), self.window.edges
        bucket = min(max(bisect_right(edges, time) - 1, 0), self.buckets - 1)
        within = (time - edges[bucket]) / (edges[bucket + 1] - edges[bucket])
        return round(100 * (bucket + within) / self.buckets, 2)

    def bounds(self, bucket: int) -> tuple[datetime, datetime | None]:
        """Return the range that a bar counts."""
        window = self.window
        first, last = max(window.edges[bucket], window.since), window.edges[bucket + 1]
        if self._last_runs_on and bucket == self.buckets - 1:
            return first, None
        return first, min(last, window.until or last)

    def name(self, bucket: int) -> str:
        first, last = self.bounds(bucket)
        if last is None:
            return f"From {self.times.short(first)}, with what is stamped ahead"
        same_day = self.window.step < DAY
        until = f"{self.times.local(last):%H:%M}" if same_day else self.times.short(last)
        so_far = " (so far)" if last > self.window.now else ""
        return f"{self.times.short(first)} – {until}{so_far}"

    def kind(self, bucket: int) -> str:
        """A bar that is cut short or still filling is paler, lest it pass for a quiet spell."""
        whole = tuple(self.window.edges[bucket : bucket + 2])
        return "" if self.window.passed(bucket) == whole else "partial"

    def zoom(self, bucket: int) -> dict[str, str | None]:
        return between(*self.bounds(bucket))

    def ticks(self) -> list[Label]:
        """At round times on the reader's clock."""
        minutes = (self.window.edges[-1] - self.window.edges[0]) / timedelta(minutes=_MOST_TICKS)
        every = next((m for m in _TICK_MINUTES if m >= minutes), _MONTH * (minutes // _MONTH + 1))
        tick = self.times.local(self.window.edges[0]).replace(hour=0, minute=0, second=0)
        day = "%b %Y" if every > _MONTH else "%b %-d"
        labels = []
        while (at := self.at(tick)) < 98:
            if at > 1:
                text = tick.strftime("%H:%M" if tick.hour or tick.minute else day)
                labels.append(Label(at, text))
            tick += timedelta(minutes=every)
        return labels


def scale(highest: float, *, whole: bool = True) -> tuple[float, list[Label]]:
    """A round top for the chart, and its grid lines."""
    rough = max(highest / 4, 1 if whole else 0.01)
    power = 10 ** floor(log10(rough))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
    lines = max(ceil(highest / step), 1)
    words = number if whole else rate
    return step * lines, [Label(100 * n / lines, words(step * n)) for n in range(lines + 1)]


def _runs(values: Sequence[float | None], top: float) -> Iterator[list[str]]:
    """The corners of each unbroken stretch, drawn level across each bucket."""
    width = 100 / len(values)
    for known, run in groupby(enumerate(values), key=lambda each: each[1] is not None):
        if known:
            yield [
                f"{(bucket + side) * width:.2f},{100 - 100 * min((value or 0) / top, 1):.2f}"
                for bucket, value in run
                for side in (0, 1)
            ]


def line(values: Sequence[float | None], top: float) -> str:
    return "".join(f"M{' '.join(run)}" for run in _runs(values, top))


def area(lows: Sequence[float | None], highs: Sequence[float | None], top: float) -> str:
    pairs = zip(_runs(lows, top), _runs(highs, top), strict=True)
    return "".join(f"M{' '.join(high + low[::-1])}Z" for low, high in pairs)


def spark(values: Sequence[int]) -> tuple[str, str]:
    """One bar for each bucket, as SVG paths: the last is apart, because it may be filling."""
    top, width = max(values) or 1, 100 / len(values)
    bars = [
        f"M{bucket * width:.2f},100v-{max(100 * value / top, 5):.0f}h{width * 0.8:.2f}V100Z"
        if value
        else ""
        for bucket, value in enumerate(values)
    ]
    return "".join(bars[:-1]), bars[-1]


def stacked(
    axis: Axis,
    series: Mapping[str, Sequence[int]],
    colour: Callable[[str], str],
    href: Callable[[int], str],
    before: Sequence[int] | None = None,
) -> Plot:
    totals = [sum(each[bucket] for each in series.values()) for bucket in range(axis.buckets)]
    top, levels = scale(max(*totals, *(before or ()), 1))
    columns = []
    for bucket, total in enumerate(totals):
        present = {name: each[bucket] for name, each in series.items() if each[bucket]}
        tip = [
            axis.name(bucket),
            *(f"{name}\t{n:,}\t{colour(name)}" for name, n in present.items()),
        ]
        tip += [f"Total\t{total:,}", *([f"Period before\t{before[bucket]:,}"] if before else [])]
        parts = [(colour(name), round(100 * n / top, 2)) for name, n in present.items()]
        columns.append(Column(parts, "\n".join(tip), href(bucket), axis.kind(bucket)))
    description = f"{sum(totals):,} in all, and at most {max(totals):,} per {axis.unit}"
    return Plot(description, columns, levels, axis.ticks(), line(before, top) if before else "")
