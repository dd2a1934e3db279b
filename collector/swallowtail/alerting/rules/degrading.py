"""`degrading`: a tag fails above its baseline, as a whole or on one host, service or release.

A tag has one alert, which is open while any of them is up. docs/trends.md has the method.
"""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

import msgspec

from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import fire
from swallowtail.alerting.outlook import Assessor, HeldPart, held_by, learn_hours
from swallowtail.alerting.rules.series_signal import end_if_heard, from_series
from swallowtail.alerting.series import WHOLE, Scope, Series
from swallowtail.alerting.trend import Trend
from swallowtail.clock import format_moment
from swallowtail.config.rules import Degrading
from swallowtail.model.alerts import Alert

RULE = "degrading"
# A part that has this share of the largest rise is named as the place of the rise.
_EXPLAINS = 0.75
# The parts whose baselines an alert keeps, since each is large. A rise on more is the whole tag's.
_HELD_PARTS = 20
_LISTED = 5
# A rise that is dated this near to the start of a release is put down to it.
_ONSET_HOURS = 6


class _Finding(NamedTuple):
    series: Series
    trend: Trend

    @property
    def excess(self) -> float:
        return self.trend.rate - self.trend.baseline

    @property
    def came_with_release(self) -> bool:
        released, since = self.series.released, self.trend.since
        return released is not None and since is not None and abs(since - released) <= _ONSET_HOURS


def review(context: Context, wholes: list[Series], assessor: Assessor) -> None:
    held = {alert.subject: held_by(alert) for alert in context.state.open_alerts(RULE)}
    judged = {each.key: each for each in wholes if _can_judge(context, each, assessor)}
    if not judged:
        return
    parts = _parts(context, judged, held)
    findings = _assess(context, [*judged.values(), *parts], held, assessor)
    for key, whole in judged.items():
        was_held = held.get(key, {})
        # A rise whose sources have fallen silent has not been seen to end.
        unended = [
            each
            for each in findings[key]
            if each.trend.held
            and (
                each.series.scope in (WHOLE, *was_held) or not assessor.has_only_moved(*each, whole)
            )
        ]
        alert = context.state.open_alert(RULE, key)
        if any(each.trend.state == "degrading" for each in unended):
            _fire(context, unended, alert, assessor)
        elif alert and not unended and findings[key][0].trend.state == "steady":
            end_if_heard(context, alert, "It is back at its baseline.")


def _can_judge(context: Context, series: Series, assessor: Assessor) -> bool:
    rule = context.config.rules_for(series.tag).degrading
    watched = sum(len(assessor.watched.get(feed, ())) for feed in series.feeds)
    return rule.enabled and watched >= learn_hours(rule)


def _parts(
    context: Context, wholes: dict[str, Series], held: dict[str, dict[Scope, HeldPart]]
) -> list[Series]:
    """Return the hosts, services and releases that are worth testing."""
    kept = [(key, scope) for key in wholes for scope in held.get(key, ()) if scope != WHOLE]
    # Where an alert already says that the whole tag is up, one more host adds nothing.
    alerts = context.state.open_alerts(RULE)
    up_everywhere = {each.subject for each in alerts if not (each.memo or {}).get("scope")}
    keys = {key for key, whole in wholes.items() if whole.has_parts} - up_everywhere
    return context.history.rising_parts(context.now, keys, kept) if keys or kept else []


def _assess(
    context: Context,
    series: list[Series],
    held: dict[str, dict[Scope, HeldPart]],
    assessor: Assessor,
) -> dict[str, list[_Finding]]:
    """Return each key's findings, in the order of `series`."""
    by_settings: dict[Degrading, list[Series]] = defaultdict(list)
    for each in series:
        by_settings[context.config.rules_for(each.tag).degrading].append(each)
    findings = defaultdict(list)
    for rule, group in by_settings.items():
        baselines = [held.get(each.key, {}).get(each.scope) for each in group]
        for each, trend in zip(group, assessor.trends(group, baselines, rule), strict=True):
            findings[each.key].append(_Finding(each, trend))
    return findings


def _fire(
    context: Context, unended: list[_Finding], alert: Alert | None, assessor: Assessor
) -> None:
    unended = sorted(unended, key=lambda each: -each.excess)
    rising = [each for each in unended if each.trend.state == "degrading"]
    lead = _lead(rising)
    series, trend = lead
    began = _began(lead, alert, assessor)
    signal = from_series(context, RULE, series, began)
    if series.scope == WHOLE:
        # Every host of a tag that is up everywhere would only say so again.
        was_held = held_by(alert)
        unended = [each for each in unended if each.series.scope in (WHOLE, *was_held)]
        rising = [lead]
    others = [each for each in rising if each is not lead and each.series.scope != WHOLE]
    signal.hosts = sorted({*series.hosts, *filter(None, (e.series.scope.host for e in others))})

    where = f" {series.scope}".rstrip()
    if trend.ratio:
        signal.summary += f" is failing at {trend.ratio:.1f}x its usual rate{where}"
    else:
        signal.summary += f" is failing often{where}, and did not before"
    onset = "A step at" if trend.kind == "step" else "Creeping up since"
    signal.details = [f"{onset} {format_moment(began)}: {_rates(trend)}"]
    signal.details += [f"Up {each.series.scope}: {_rates(each.trend)}" for each in others[:_LISTED]]
    if len(others) > _LISTED:
        signal.details.append(f"And in {len(others) - _LISTED:,} more places.")

    held = [
        HeldPart(each.series.scope, each.trend.held, each.series.members)
        for each in unended
        if each.trend.held
    ]
    memo = {
        "feeds": series.feeds,
        "scope": str(series.scope) or None,
        "began": began,
        "held": next((each.held for each in held if each.scope == WHOLE), None),
        "parts": [each for each in held if each.scope != WHOLE][:_HELD_PARTS],
    }
    signal.memo = msgspec.json.decode(msgspec.json.encode(msgspec.structs.asdict(trend) | memo))
    fire(context, signal)


def _lead(rising: list[_Finding]) -> _Finding:
    """Return the scope that best says where the rise is. `rising` has the largest first."""
    explaining = [each for each in rising if each.excess >= _EXPLAINS * rising[0].excess]
    whole = next((each for each in explaining if each.series.scope == WHOLE), None)
    if whole:
        # A part that is nearly all of the tag says no more than the tag, and would take the blame.
        narrow = _EXPLAINS * whole.trend.baseline
        explaining = [e for e in explaining if e.came_with_release or e.trend.baseline < narrow]

    def breadth(each: _Finding) -> tuple[int, bool, bool]:
        is_release = each.series.scope.version is not None
        return len(each.series.hosts), not each.came_with_release, is_release

    return min(explaining, key=breadth, default=whole or rising[0])


def _began(lead: _Finding, alert: Alert | None, assessor: Assessor) -> datetime:
    """Return the first failure of the rise. It is found once, since its events may expire."""
    memo = (alert.memo or {}) if alert else {}
    if "began" in memo and memo["since"] == lead.trend.since:
        return datetime.fromisoformat(memo["began"])
    return assessor.first_failure(*lead)


def _rates(trend: Trend) -> str:
    return f"{trend.rate:,.1f} failures an hour, against a baseline of {trend.baseline:,.1f}."
