"""Says whether series of hourly failure counts are degrading. docs/trends.md has the method.

`counts` is [series, hours] of failures per UTC hour, oldest first; the last column is the hour in
progress. `watched` is the share of each hour in which the series' sources were alive and read.
Hours are named by epoch hour (Unix time // 3600), and `first_hour` is that of column 0.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from swallowtail.alerting.baseline import (
    DAY,
    TINY,
    WEEK,
    Baseline,
    Floats,
    Indexes,
    learn,
    sum_before,
)
from swallowtail.alerting.change import FLOOR_RATE, find_onset, find_rise, has_recovered

# Room for a three-week creep and, before it, the two weeks that show a weekly pattern.
HISTORY_HOURS: int = 5 * WEEK
# Series taken at once. Their arrays then fit the processor's cache, and memory stays flat.
BATCH = 100
# With less than this watched, over the last hour and the one in progress, the present is unknown.
RECENTLY_WATCHED = 0.5
# Half the band's width in standard deviations: about 99 usual hours in 100 fall inside.
BAND_WIDTH = 2.6
# A fall of this many standard deviations is taken to be real.
CLEAR_FALL = 2.0

State = Literal["learning", "unknown", "steady", "degrading"]
Kind = Literal["step", "creep"]


class Held(msgspec.Struct, frozen=True):
    """The baseline as it was before a change. Store it with the alert and pass it back."""

    kind: Kind
    since: int
    """The epoch hour in which the change began."""
    rates: list[float]
    """The failures expected in each hour of the week, by epoch hour modulo 168."""
    dispersion: float
    rise: float
    """How many times the baseline the change was when found. Recovery must disprove it."""


class Trend(msgspec.Struct):
    state: State
    kind: Kind | None
    since: int | None
    """The epoch hour in which the change began."""
    baseline: float
    """Failures an hour expected: since a step, in a creep's last third, else in the last day."""
    rate: float
    """Failures an hour seen over the same stretch."""
    ratio: float | None
    """None when the baseline is zero."""
    held: Held | None = None
    """Set while degrading, and kept while that series is unknown."""


def assess(
    counts: ArrayLike,
    watched: ArrayLike,
    *,
    min_ratio: float,
    learn_hours: int,
    held: Sequence[Held | None] | None = None,
    first_hour: int = 0,
    peers: ArrayLike = 0,
) -> list[Trend]:
    """Judge each series. One with a `held` baseline stays degrading until it is back at that.

    For a series that is one part of a tag, `peers` gives the number of parts that are tested.
    """
    counts, watched = _checked(counts, watched)
    peers = np.broadcast_to(np.asarray(peers, np.float64), len(counts))[:, None]
    if held is None:
        held = [None] * len(counts)
    if len(held) != len(counts):
        raise ValueError(f"held has {len(held)} entries for {len(counts)} series")
    now = first_hour + counts.shape[1] - 1
    trends: list[Trend] = []
    for start in range(0, len(counts), BATCH):
        rows = slice(start, start + BATCH)
        batch = _Batch(counts[rows, -HISTORY_HOURS:], watched[rows, -HISTORY_HOURS:], now)
        trends += batch.assess(held[rows], min_ratio, learn_hours, peers[rows])
    return trends


def band(
    counts_row: ArrayLike,
    watched_row: ArrayLike,
    *,
    learn_hours: int,
    held: Held | None = None,
    first_hour: int = 0,
) -> tuple[Floats, Floats, Floats]:
    """The expected, low and high failures for each whole hour; NaN while learning."""
    counts, watched = _checked(np.atleast_2d(counts_row), np.atleast_2d(watched_row))
    hours = first_hour + np.arange(counts.shape[1])
    if held is None:
        batch = _Batch(counts[:, -HISTORY_HOURS:], watched[:, -HISTORY_HOURS:], int(hours[-1]))
        expected = batch.weekly_rates(0, -1)[hours % WEEK]
        expected[sum_before(_exposure(counts, watched))[0] < learn_hours - TINY] = np.nan
        dispersion = float(batch.usual.dispersion[0, 0])
    else:
        expected, dispersion = np.array(held.rates)[hours % WEEK], held.dispersion
    # The square root of a count varies about equally at every level.
    root, reach = np.sqrt(expected), BAND_WIDTH * np.sqrt(dispersion) / 2
    return expected, np.maximum(root - reach, 0) ** 2, (root + reach) ** 2


def fall_since(counts_row: Floats, watched_row: Floats, since: int, first_hour: int) -> float:
    """Return by how many failures an hour a series has clearly fallen since an epoch hour, or 0."""
    now = first_hour + len(counts_row) - 1
    batch = _Batch(counts_row[None, -HISTORY_HOURS:], watched_row[None, -HISTORY_HOURS:], now)
    hours = min(now + 1 - since, HISTORY_HOURS)
    exposure = batch.exposure[0, -hours:]
    expected = batch.weekly_rates(0, -hours)[batch.hours[-hours:] % WEEK] @ exposure
    missing = expected - batch.counts[0, -hours:].sum()
    if missing <= CLEAR_FALL * np.sqrt(expected * batch.usual.dispersion[0, 0]):
        return 0.0
    return float(missing / exposure.sum())


class _Batch:
    """Some series, padded with unwatched hours to whole weeks, and what is usual for them."""

    def __init__(self, counts: Floats, watched: Floats, now: int) -> None:
        padding = ((0, 0), (-counts.shape[1] % WEEK, 0))
        self.counts = np.pad(counts, padding)
        self.watched = np.pad(watched, padding)
        self.exposure = _exposure(self.counts, self.watched)
        self.hours = np.arange(now + 1 - self.counts.shape[1], now + 1)
        self.usual = learn(self.counts, self.exposure)

    def assess(
        self, held: Sequence[Held | None], min_ratio: float, learning: int, peers: Floats
    ) -> list[Trend]:
        silent = self.watched[:, -2:].sum(axis=1) < RECENTLY_WATCHED
        failing = self.counts[:, -2:].sum(axis=1) > 0
        young = self.exposure[:, :-1].sum(axis=1) < learning - TINY
        window = find_rise(self.counts, self.exposure, self.usual, min_ratio, learning, peers)
        rises = self._rises(held, window, learning)
        # An alert that the next look would open again stays open.
        recovered = {row for row in self._recovered(held, min_ratio) if not window[row]}
        usual = self._last_day()
        trends = []
        for row, kept in enumerate(held):
            change = kept or rises.get(row)
            if silent[row] and kept:
                trend = self._changed("degrading" if failing[row] else "unknown", row, kept)
            elif change and row not in recovered and (failing[row] or not silent[row]):
                trend = self._changed("degrading", row, change)
            elif kept:
                trend = _trend("steady", *self._against(row, kept, DAY))
            elif young[row]:
                trend = _trend("learning", *usual[row])
            else:
                trend = _trend("unknown" if silent[row] else "steady", *usual[row])
            trends.append(trend)
        return trends

    def weekly_rates(self, row: int, before: int) -> Floats:
        """The rates by epoch hour modulo 168, at the level learned before a column."""
        week = self.usual.shape[row, :WEEK] * self.usual.levels[row, before]
        rates: Floats = np.roll(week, self.hours[0] % WEEK)
        return rates

    def _rises(
        self, held: Sequence[Held | None], window: Indexes, learning: int
    ) -> dict[int, Held]:
        rows = [row for row in np.flatnonzero(window).tolist() if held[row] is None]
        if not rows:
            return {}
        usual = Baseline(**{name: array[rows] for name, array in vars(self.usual).items()})
        onset = find_onset(self.counts[rows], self.exposure[rows], usual, window[rows], learning)
        return {
            row: self._freeze(row, int(column), "creep" if creep else "step")
            for row, column, creep in zip(rows, onset.column, onset.creep, strict=True)
        }

    def _freeze(self, row: int, column: int, kind: Kind) -> Held:
        rates = self.weekly_rates(row, column).round(4).tolist()
        dispersion = float(self.usual.dispersion[row, 0])
        held = Held(kind, int(self.hours[column]), rates, dispersion, rise=1.0)
        baseline, rate = self._against(row, held, self._stretch(held))
        return msgspec.structs.replace(held, rise=rate / max(baseline, FLOOR_RATE))

    def _recovered(self, held: Sequence[Held | None], min_ratio: float) -> set[int]:
        kept = {row: one for row, one in enumerate(held) if one}
        if not kept:
            return set()
        rows = np.array(list(kept))
        changed = self.hours >= np.array([[one.since] for one in kept.values()])
        recovered = has_recovered(
            self.counts[rows] * changed,
            self.exposure[rows] * changed,
            rates=np.array([one.rates for one in kept.values()])[:, self.hours % WEEK],
            dispersion=np.array([[one.dispersion] for one in kept.values()]),
            rise=np.array([[one.rise] for one in kept.values()]),
            min_ratio=min_ratio,
        )
        return set(rows[recovered].tolist())

    def _changed(self, state: State, row: int, held: Held) -> Trend:
        return _trend(state, *self._against(row, held, self._stretch(held)), held)

    def _stretch(self, held: Held) -> int:
        """How many of the latest hours size a change. A creep's start would understate it."""
        age = max(int(self.hours[-1]) + 1 - held.since, 1)
        return age if held.kind == "step" else max(age // 3, DAY)

    def _against(self, row: int, held: Held, hours: int) -> tuple[float, float]:
        """The frozen baseline and the rate over the latest hours."""
        exposure = self.exposure[row, -hours:]
        expected = np.array(held.rates)[self.hours[-hours:] % WEEK] @ exposure
        span = max(exposure.sum(), TINY)
        return float(expected / span), float(self.counts[row, -hours:].sum() / span)

    def _last_day(self) -> list[tuple[float, float]]:
        """Each series' learned baseline and its rate over the last day."""
        exposure = self.exposure[:, -DAY:]
        expected = self.usual.shape[:, -DAY:] * self.usual.levels[:, -1:] * exposure
        totals = np.stack([expected.sum(axis=1), self.counts[:, -DAY:].sum(axis=1)], axis=1)
        span = np.maximum(exposure.sum(axis=1, keepdims=True), TINY)
        return [(baseline, rate) for baseline, rate in (totals / span).tolist()]


def _trend(state: State, baseline: float, rate: float, held: Held | None = None) -> Trend:
    kind, since = (held.kind, held.since) if held else (None, None)
    return Trend(state, kind, since, baseline, rate, rate / baseline if baseline else None, held)


def _exposure(counts: Floats, watched: Floats) -> Floats:
    """Failures in an unwatched hour still happened. They are spread over the whole hour."""
    return np.where((watched == 0) & (counts > 0), 1.0, watched)


def _checked(counts: ArrayLike, watched: ArrayLike) -> tuple[Floats, Floats]:
    counts, watched = np.asarray(counts, np.float64), np.asarray(watched, np.float64)
    if counts.ndim != 2 or counts.shape != watched.shape or not counts.shape[1]:
        raise ValueError(
            f"counts {counts.shape} and watched {watched.shape} must both be [series, hours], "
            "with at least one hour"
        )
    return counts, watched
