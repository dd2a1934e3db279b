"""The trend of a stored series: the same verdict for the `degrading` rule and for a tag's page."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from math import log

import msgspec
import numpy as np

from swallowtail.alerting.baseline import Floats
from swallowtail.alerting.change import FLOOR_RATE
from swallowtail.alerting.context import Context, epoch_hour, start_of
from swallowtail.alerting.liveness import pulses
from swallowtail.alerting.series import HISTORY, WHOLE, Scope, Series
from swallowtail.alerting.trend import Held, Trend, assess, band, fall_since
from swallowtail.config.rules import Degrading
from swallowtail.model.alerts import Alert

_HOUR = timedelta(hours=1)
_MINUTE = timedelta(minutes=1)
# Series whose arrays are held at once.
_AT_ONCE = 1000
# A rise is only a move when the tag's other failures have fallen by this share of it.
_MOVED_SHARE = 0.5


class HeldPart(msgspec.Struct):
    """The baseline of one scope, as an alert's memo keeps it."""

    scope: Scope
    held: Held
    members: int = 1

    def for_series(self, series: Series) -> Held:
        """Return the baseline, grown with the number of hosts that a release has reached."""
        growth = series.members / self.members
        return msgspec.structs.replace(self.held, rates=[each * growth for each in self.held.rates])


@dataclass(frozen=True)
class Outlook:
    trend: Trend
    began: datetime | None  # the first failure of the rise
    usual: dict[int, tuple[float, float]]  # by epoch hour: the expected failures, the band's top
    heard: set[int]  # the epoch hours in which no failure is evidence of none
    first_hour: int


class Assessor:
    """Judges series as they stand now, given the hours in which each feed was watched."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.last_hour = epoch_hour(context.now)
        self.first_hour = epoch_hour(context.now - HISTORY) + 1
        found = pulses(context.config, context.history, context.now - HISTORY, context.now)
        self.watched = {feed: pulse.watched(self.last_hour) for feed, pulse in found.items()}
        self._hours = np.arange(self.first_hour, self.last_hour + 1)
        self._feeds = {feed: np.isin(self._hours, list(at)) for feed, at in self.watched.items()}

    def trends(
        self, series: list[Series], held: list[HeldPart | None], rule: Degrading
    ) -> list[Trend]:
        baselines = [
            kept.for_series(each) if kept else None for each, kept in zip(series, held, strict=True)
        ]
        found = []
        for start in range(0, len(series), _AT_ONCE):
            some = series[start : start + _AT_ONCE]
            found += assess(
                np.array([self.counts(each) for each in some]),
                np.array([self.seen(each) for each in some]),
                min_ratio=rule.min_ratio,
                learn_hours=learn_hours(rule),
                held=baselines[start : start + _AT_ONCE],
                first_hour=self.first_hour,
                peers=[each.peers for each in some],
            )
        return found

    def counts(self, series: Series) -> Floats:
        """Return the failures of each hour."""
        columns = np.fromiter(series.failures, np.intp) - self.first_hour
        inside = (columns >= max(series.known_from - self.first_hour, 0)) & (
            columns < len(self._hours)
        )
        counts = np.zeros(len(self._hours))
        counts[columns[inside]] = np.fromiter(series.failures.values(), np.float64)[inside]
        return np.maximum(counts, 0)

    def seen(self, series: Series) -> Floats:
        """Return the share of each hour that was watched."""
        seen = np.zeros(len(self._hours))
        for feed in series.feeds:
            if feed in self._feeds:
                seen[self._feeds[feed]] = 1
        seen[self._hours < series.known_from] = 0
        seen[-1] *= max(self._context.now.timestamp() % 3600, 60) / 3600
        return seen

    def has_only_moved(self, part: Series, trend: Trend, whole: Series) -> bool:
        """Say whether a part took over failures from the rest, as in a failover or a rollout."""
        rest = np.maximum(self.counts(whole) - self.counts(part), 0)
        since = trend.since or self.last_hour
        known = self._hours >= part.known_from
        fall = fall_since(rest * known, self.seen(whole) * known, since, self.first_hour)
        return fall >= _MOVED_SHARE * (trend.rate - trend.baseline)

    def first_failure(self, series: Series, trend: Trend) -> datetime:
        """Return the failure from which on the rise is most marked.

        Hourly counts place a rise only to within an hour, so the failures around it are tried.
        """
        hour = start_of(trend.since or self.last_hour)
        until = min(hour + 3 * _HOUR, self._context.now + _MINUTE)
        baseline = max(trend.baseline, FLOOR_RATE)
        failures = self._context.history.failure_times(series, hour - _HOUR, until)
        began, best, since_then = None, 0.0, 0
        for time, count in reversed(failures):
            since_then += count
            expected = baseline * (max(until - time, _MINUTE) / _HOUR)
            evidence = since_then * log(since_then / expected) - (since_then - expected)
            if since_then > expected and evidence > best:
                began, best = time, evidence
        if began is None:
            # A creep starts too gently to stand out, and a sparse rise may pause for hours.
            return first_failure_from(self._context, series, epoch_hour(hour))
        return began


def first_failure_from(context: Context, series: Series, hour: int) -> datetime:
    """Return the time of the first failure in or after an epoch hour."""
    failing = (each for each, count in series.failures.items() if count > 0 and each >= hour)
    start = start_of(min(failing, default=hour))
    failures = context.history.failure_times(series, start, start + _HOUR)
    return failures[0][0] if failures else start


def learn_hours(rule: Degrading) -> int:
    return max(1, round(rule.learn_for / _HOUR))


def held_by(alert: Alert | None) -> dict[Scope, HeldPart]:
    """Return the baselines from before the rise that an open `degrading` alert keeps."""
    memo = (alert.memo or {}) if alert and alert.is_open else {}
    parts = msgspec.convert(memo.get("parts", []), list[HeldPart])
    held = {part.scope: part for part in parts}
    if memo.get("held"):
        held[WHOLE] = HeldPart(WHOLE, msgspec.convert(memo["held"], Held))
    return held


def outlook(
    context: Context,
    key: str,
    tag: str | None,
    alert: Alert | None,
    *,
    host: str | None = None,
    service: str | None = None,
    version: str | None = None,
) -> Outlook:
    """Judge a tag or an untagged fingerprint within a scope. `alert` is its `degrading` alert."""
    scope = Scope(host or None, service or None, version or None)
    series = context.history.narrowed(context.now, key, scope) or Series(key=key, tag=tag)
    if scope != WHOLE:
        series.peers = 1  # the quick test is for whole tags only, here as in the rule
    assessor, rule = Assessor(context), context.config.rules_for(tag).degrading
    held = held_by(alert).get(scope)
    (trend,) = assessor.trends([series], [held], rule)
    seen, first = assessor.seen(series), assessor.first_hour
    expected, _, high = band(
        assessor.counts(series),
        seen,
        learn_hours=learn_hours(rule),
        held=trend.held,
        first_hour=first,
    )
    return Outlook(
        trend=trend,
        began=assessor.first_failure(series, trend) if trend.state == "degrading" else None,
        usual=dict(enumerate(zip(expected.tolist(), high.tolist(), strict=True), first)),
        heard={*series.failures, *(first + np.flatnonzero(seen)).tolist()},
        first_hour=first,
    )
