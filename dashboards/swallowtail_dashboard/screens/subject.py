"""One tag, or one issue of untagged failures: its rate, its baseline, and the evidence."""

from swallowtail.charts.geometry import (
    ChartColumn,
    ChartLabel,
    Plot,
    band_between,
    round_scale,
    step_line,
)
from swallowtail.model import calls
from swallowtail.model.answers.ranges import SubjectPage, UsualFailures
from swallowtail.model.bars import HOUR, BarRange
from swallowtail_dashboard import controls
from swallowtail_dashboard.formatting import percent, rate
from swallowtail_dashboard.page_context import PageContext
from swallowtail_dashboard.time_axis import TimeAxis


def show(page: PageContext) -> None:
    url = page.url
    narrowed = url.given("host", "service", "environment", "version")
    named = url.given("tag") or url.given("issue") or url.given("fingerprint")
    controls.heading(page, url.get("tag") or "An issue's trend", under="trends")
    data = page.history(calls.VIEW_SUBJECT, **url.period, **named, **narrowed)
    if data.issue:
        named = {"issue": data.issue.id}
    filters = named | narrowed
    axis = TimeAxis.of(data, page.times)
    ratios = None
    if data.events != data.failures:  # without successes, the ratio says nothing
        ratios = _ratio_plot(page, axis, data, filters)
    page.show(
        "subject",
        data=data,
        axis=axis,
        plot=_rate_plot(page, axis, data, filters),
        ratios=ratios,
        filters=filters,
        narrowed=narrowed,
    )


def _rate_plot(
    page: PageContext, axis: TimeAxis, data: SubjectPage, filters: dict[str, str]
) -> Plot:
    """Return the chart of failures an hour, over the band of what is usual."""
    hours = [_hours_passed(axis.window, bar) for bar in range(axis.bars)]
    rates = [count / span for count, span in zip(data.failures, hours, strict=True)]
    band = [usual and _per_hour(usual, span) for usual, span in zip(data.band, hours, strict=True)]
    lows = [usual.low if usual else None for usual in band]
    baseline = [usual.expected if usual else None for usual in band]
    highs = [usual.high if usual else None for usual in band]
    one_failure = 1 / max(hours)
    top, levels = round_scale(max(*rates, *filter(None, highs), one_failure), rate, finest=0.01)

    columns = []
    for bar, count in enumerate(data.failures):
        tip = [axis.name(bar)]
        style = axis.style(bar)
        if bar in data.unwatched and not count:
            tip.append("Its sources were silent\tunknown")
            style = "unwatched"
        else:
            tip += _rate_tip(count, rates[bar], band[bar])
        tip += [f"Release\t{version}" for version in _released_in(data, bar)]
        parts = _bar_parts(page.colour(data.domain), rates[bar], top)
        href = page.url.link("events", show="failures", **filters, **axis.zoom(bar))
        columns.append(ChartColumn(parts, "\n".join(tip), href, style))
    return Plot(
        description=f"Failures an hour, at most {rate(max(rates))}",
        columns=columns,
        levels=levels,
        ticks=axis.ticks(),
        line=step_line(baseline, top),
        band=band_between(lows, highs, top),
        marks=_marks(axis, data),
    )


def _hours_passed(window: BarRange, bar: int) -> float:
    """Return how much of a bar has passed, but a third at least: one early failure is no spike."""
    start, end = window.passed(bar)
    return max(end - start, window.step / 3) / HOUR


def _per_hour(usual: UsualFailures, hours: float) -> UsualFailures:
    return UsualFailures(usual.expected / hours, usual.low / hours, usual.high / hours)


def _rate_tip(count: int, an_hour: float, usual: UsualFailures | None) -> list[str]:
    lines = [f"Failures\t{count:,}", f"An hour\t{rate(an_hour)}"]
    if usual:
        lines.append(f"Usual\t{rate(usual.low)} to {rate(usual.high)}")
    return lines


def _bar_parts(colour: str, value: float, top: float) -> list[tuple[str, float]]:
    """Return a bar of one colour, or none for a zero, since the shortest bar is still visible."""
    if not value:
        return []
    return [(colour, round(100 * value / top, 2))]


def _released_in(data: SubjectPage, bar: int) -> list[str]:
    start, end = data.window.edges[bar : bar + 2]
    return [release.version for release in data.releases if start <= release.time < end]


def _marks(axis: TimeAxis, data: SubjectPage) -> list[ChartLabel]:
    """Return a mark for each release, and one where the change began."""
    marks = axis.release_marks(data.releases)
    if data.change and 0 <= axis.at(data.change.since) <= 100:
        marks.append(ChartLabel(axis.at(data.change.since), "change began", "onset"))
    return marks


def _ratio_plot(
    page: PageContext, axis: TimeAxis, data: SubjectPage, filters: dict[str, str]
) -> Plot:
    """Return the chart of the share of events that failed."""
    counts = list(zip(data.failures, data.events, strict=True))
    shares = [100 * failures / max(events, 1) for failures, events in counts]
    top, levels = round_scale(max(shares), "{:.0f}%".format)
    if top > 100:
        top = 100
        levels = [ChartLabel(0, "0%"), ChartLabel(100, "100%")]
    columns = []
    for bar, (failures, events) in enumerate(counts):
        parts = _bar_parts(page.colour(data.domain), shares[bar], top)
        tip = f"{axis.name(bar)}\nFailed\t{percent(failures, events)}\nEvents\t{events:,}"
        href = page.url.link("events", **filters, **axis.zoom(bar))
        columns.append(ChartColumn(parts, tip, href))
    return Plot("The share of events that failed", columns, levels, axis.ticks())
