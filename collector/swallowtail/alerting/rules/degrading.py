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


class _Finding(NamedTuple):
    series: Series
    trend: Trend

    @property
    def excess(self) -> float:
        return self.trend.rate - self.trend.baseline


def review(context: Context, wholes: list[Series], assessor: Assessor) -> None:
    held = {alert.subject: held_by(alert) for alert in context.state.open_alerts(RULE)}
    judged = {each.key: each for each in wholes if _can_judge(context, each, assessor)}
    if not judged:
        return
    kept = [(key, scope) for key, scopes in held.items() for scope in scopes if scope != WHOLE]
    parts = []
    if kept or any(each.has_parts for each in judged.values()):
        rising = context.history.rising_parts(context.now, kept)
        parts = [each for each in rising if each.key in judged]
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
    """Return the narrowest scope that explains the rise. `rising` has the largest first."""
    explaining = [each for each in rising if each.excess >= _EXPLAINS * rising[0].excess]
    # Of scopes that hold the same failures, a release says most about the cause.
    return min(
        explaining or rising,
        key=lambda each: (
            len(each.series.hosts),
            each.series.scope.version is None,
            each.trend.baseline,
        ),
    )


def _began(lead: _Finding, alert: Alert | None, assessor: Assessor) -> datetime:
    """Return the first failure of the rise. It is found once, since its events may expire."""
    memo = (alert.memo or {}) if alert else {}
    if "began" in memo and memo["since"] == lead.trend.since:
        return datetime.fromisoformat(memo["began"])
    return assessor.first_failure(*lead)


def _rates(trend: Trend) -> str:
    return f"{trend.rate:,.1f} failures an hour, against a baseline of {trend.baseline:,.1f}."
