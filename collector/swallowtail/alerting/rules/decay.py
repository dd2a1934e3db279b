"""`degrading` and `persistent`: decay that nobody wrote a rule for."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import msgspec

from swallowtail.alerting.context import Context, Series, epoch_hour
from swallowtail.alerting.lifecycle import Signal, end, fire, from_condition
from swallowtail.alerting.liveness import pulses
from swallowtail.alerting.specimens import collateral_spans
from swallowtail.clock import format_moment
from swallowtail.config.rules import Degrading
from swallowtail.model.alerts import Alert
from swallowtail.text import shorten

if TYPE_CHECKING:
    from swallowtail.alerting.trend import Held, Trend

RULES = ("degrading", "persistent")
HISTORY = timedelta(weeks=5)
_RECENT = timedelta(days=2)
_LONGEST_QUIET = 28  # days; HISTORY must hold the quiet spell and the run after it


def review(context: Context) -> None:
    now, state = context.now, context.state
    alerts = [alert for rule in RULES for alert in state.open_alerts(rule)]
    since = now - HISTORY
    series = context.history.series(
        since, now - _RECENT, {alert.subject for alert in alerts}, collateral_spans(context, since)
    )
    if not series and not alerts:
        return
    watched = watched_hours(context)
    _degrading(context, series, watched)
    for each in series:
        _persistent(context, each, watched)
    present = {each.key for each in series}
    for alert in alerts:
        if alert.is_open and alert.subject not in present and _is_heard(context, alert, watched):
            end(context, alert, "It has stopped failing.")


def watched_hours(context: Context) -> dict[str, set[int]]:
    found = pulses(context.config, context.history, context.now - HISTORY, context.now)
    return {feed: pulse.watched(epoch_hour(context.now)) for feed, pulse in found.items()}


def _is_heard(context: Context, alert: Alert, watched: dict[str, set[int]]) -> bool:
    feeds = (alert.memo or {}).get("feeds", ())
    return any(epoch_hour(context.now) in watched.get(feed, ()) for feed in feeds)


def matrices(
    series: list[Series], watched: dict[str, set[int]], now: datetime
) -> tuple[Any, Any, int]:
    """Failures and the share of each hour that was watched, and the epoch hour of column 0."""
    import numpy as np  # only a store with recent failures needs it

    last, first = epoch_hour(now), epoch_hour(now - HISTORY) + 1
    counts = np.zeros((len(series), last - first + 1))
    seen = np.zeros_like(counts)
    rows = {
        feed: np.isin(np.arange(first, last + 1), list(hours)) for feed, hours in watched.items()
    }
    for row, each in enumerate(series):
        inside = {hour - first: n for hour, n in each.failures.items() if first <= hour <= last}
        counts[row, list(inside)] = list(inside.values())
        for feed in each.feeds:
            if feed in rows:
                seen[row, rows[feed]] = 1
    seen[:, -1] *= max(now.timestamp() % 3600, 60) / 3600
    return counts, seen, first


def held_by(alert: Alert | None) -> "Held | None":
    from swallowtail.alerting.trend import Held

    kept = (alert.memo or {}).get("held") if alert and alert.is_open else None
    return msgspec.convert(kept, Held) if kept else None


def learn_hours(rule: Degrading) -> int:
    return max(1, round(rule.learn_for / timedelta(hours=1)))


def _degrading(context: Context, series: list[Series], watched: dict[str, set[int]]) -> None:
    by_settings: dict[Degrading, list[Series]] = defaultdict(list)
    for each in series:
        rule = context.config.rules_for(each.tag).degrading
        feeds = (len(watched.get(feed, ())) for feed in each.feeds)
        if rule.enabled and sum(feeds) >= learn_hours(rule):
            by_settings[rule].append(each)
    for rule, group in by_settings.items():
        from swallowtail.alerting.trend import assess

        alerts = [context.state.alert("degrading", each.key) for each in group]
        counts, seen, first = matrices(group, watched, context.now)
        trends = assess(
            counts,
            seen,
            min_ratio=rule.min_ratio,
            learn_hours=learn_hours(rule),
            held=[held_by(alert) for alert in alerts],
            first_hour=first,
        )
        for each, trend, alert in zip(group, trends, alerts, strict=True):
            if trend.state == "degrading":
                _fire_degrading(context, each, trend)
            elif trend.state == "steady" and alert and alert.is_open:
                end(context, alert, "It is back at its baseline.")


def _fire_degrading(context: Context, series: Series, trend: "Trend") -> None:
    began = trend.since or epoch_hour(context.now)
    signal = _signal(context, "degrading", series, began)
    if trend.ratio:
        signal.summary += f" is failing at {trend.ratio:.1f}x its usual rate"
    else:
        signal.summary += " is failing often, and did not before"
    signal.details = [
        f"{'A step at' if trend.kind == 'step' else 'Creeping up since'} "
        f"{format_moment(signal.first_seen)}: {trend.rate:,.1f} failures an hour, "
        f"against a baseline of {trend.baseline:,.1f}."
    ]
    signal.memo = {"feeds": series.feeds} | msgspec.to_builtins(trend)
    fire(context, signal)


def _persistent(context: Context, series: Series, watched: dict[str, set[int]]) -> None:
    rule, today = context.config.rules_for(series.tag).persistent, epoch_hour(context.now) // 24
    days = {hour // 24 for hour, count in series.failures.items() if count > 0}
    alert = context.state.alert("persistent", series.key)
    is_open = alert is not None and alert.is_open
    last = today if today in days else today - 1
    if last not in days:
        # A day without failures ends it, but not a day without a word from its sources.
        heard = any(h // 24 == last for feed in series.feeds for h in watched.get(feed, ()))
        if alert and is_open and heard:
            end(context, alert, "A whole day has passed without a failure.")
        return
    first = last
    while first - 1 in days:
        first -= 1
    before = range(first - max(1, rule.after_quiet.days), first)
    is_new = days.isdisjoint(before) and _was_observed(context, series, watched, before)
    # The series goes back only so far, and the days before it are not known to be quiet.
    is_new &= first - min(len(before), _LONGEST_QUIET) > today - HISTORY.days
    if is_open or (last - first + 1 >= rule.days and is_new):
        began = min(hour for hour, n in series.failures.items() if n > 0 and hour >= first * 24)
        signal = _signal(context, "persistent", series, began)
        signal.summary += f" has failed on {last - first + 1} days running"
        signal.memo = {"feeds": series.feeds}
        fire(context, signal)


def _was_observed(
    context: Context, series: Series, watched: dict[str, set[int]], days: range
) -> bool:
    """Days before the logs begin are unknown, not free of failures."""
    for feed in series.feeds:
        source = context.state.sources.get(feed)
        if source and epoch_hour(source.first_seen) // 24 < days.stop:
            return True
        if any(hour // 24 < days.stop for hour in watched.get(feed, ())):
            return True
    return False


def _signal(context: Context, rule: str, series: Series, began: int) -> Signal:
    """Its summary is only the subject's name as yet."""
    known = context.state.alert(rule, series.key)
    signal = from_condition(
        context, rule, series.key, "", datetime.fromtimestamp(began * 3600, UTC)
    )
    signal.tag, signal.hosts, signal.services = series.tag, series.hosts, series.services
    signal.muted = signal.muted or all(feed in context.muted_feeds for feed in series.feeds)
    signal.last_seen = max(series.last_seen, signal.first_seen)
    signal.total = sum(count for hour, count in series.failures.items() if hour >= began)
    if known and known.is_open:
        signal.sample, signal.traceback = known.sample, known.traceback
    elif sample := context.history.sample(series):
        signal.sample, signal.traceback = sample.text, sample.traceback
    signal.summary = series.tag or f'"{shorten(signal.sample or series.key, 80)}" (untagged)'
    return signal
