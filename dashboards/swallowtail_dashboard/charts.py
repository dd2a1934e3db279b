"""The geometry of the charts. Positions are percentages, so the browser does the fitting.

They are plain markup in the theme's colours, which a refresh changes in place.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import groupby
from math import ceil, floor, log10
from typing import Any, NamedTuple

from swallowtail.clock import format_duration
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
    """A stretch of time in buckets, as the collector gave it."""

    def __init__(self, window: Data, times: Times) -> None:
        self.times, self.buckets = times, window["buckets"]
        self.step = timedelta(seconds=window["step"])
        self.start, self.end = (datetime.fromtimestamp(window[k], UTC) for k in ("start", "end"))

    @classmethod
    def of_days(cls, days: int, end: int, times: Times) -> "Axis":
        """Return the axis of the `days` before `end`, which is in epoch seconds."""
        window = {"start": end - days * 86400, "step": 86400, "buckets": days, "end": end}
        return cls(window, times)

    @property
    def unit(self) -> str:
        name = format_duration(self.step)
        return {"1m": "minute", "1h": "hour", "1d": "day"}.get(name, name)

    def edge(self, bucket: int) -> datetime:
        return self.start + bucket * self.step

    def at(self, time: str | datetime) -> float:
        span: timedelta = self.step * self.buckets
        return round(100 * ((moment(time) - self.start) / span), 2)

    def name(self, bucket: int) -> str:
        first, last = self.edge(bucket), self.edge(bucket + 1)
        same_day = self.step < timedelta(days=1)
        until = f"{self.times.local(last):%H:%M}" if same_day else self.times.short(last)
        return f"{self.times.short(first)} – {until}" + (" (so far)" if last > self.end else "")

    def kind(self, bucket: int) -> str:
        """A bucket that is still filling is drawn paler, lest it pass for a recovery."""
        return "filling" if self.edge(bucket + 1) > self.end else ""

    def zoom(self, bucket: int) -> dict[str, str | None]:
        return between(self.edge(bucket), self.edge(bucket + 1))

    def ticks(self) -> list[Label]:
        """At round times on the reader's clock."""
        minutes = self.step * self.buckets / timedelta(minutes=_MOST_TICKS)
        every = next((m for m in _TICK_MINUTES if m >= minutes), _MONTH * (minutes // _MONTH + 1))
        tick = self.times.local(self.start).replace(hour=0, minute=0, second=0)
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
