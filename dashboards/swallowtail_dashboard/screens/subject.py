"""One tag, or one kind of untagged failure: its rate against its baseline, and the evidence."""

from collections.abc import Iterator
from datetime import timedelta

from swallowtail.review.names import abbreviated
from swallowtail_dashboard import charts, controls
from swallowtail_dashboard.charts import Axis, Column, Data, Label, Plot
from swallowtail_dashboard.visit import Visit
from swallowtail_dashboard.wording import moment, percent, rate

_MARK_LENGTH = 18  # characters


def show(visit: Visit) -> None:
    place = visit.place
    which = place.given("tag") or place.given("fingerprint")
    narrowed = place.given("host", "service", "version")
    controls.heading(visit, place.get("tag") or "Untagged failure", under="trends")
    data = visit.ask("view-subject", **place.period, **which, **narrowed)
    axis = Axis.of(data, visit.times)
    filters = which | narrowed
    visit.show(
        "subject",
        data=data,
        axis=axis,
        plot=_rates(visit, axis, data, filters),
        ratios=_ratios(visit, axis, data, filters) if data["events"] != data["failures"] else None,
        filters=filters,
        narrowed=narrowed,
    )


def _rates(visit: Visit, axis: Axis, data: Data, filters: dict[str, str]) -> Plot:
    """In failures an hour."""
    band = data["band"]
    hours = [_hours(axis, bucket) for bucket in range(axis.buckets)]
    rates = [count / span for count, span in zip(data["failures"], hours, strict=True)]
    low, usual, high = (
        [each[key] / span if each else None for each, span in zip(band, hours, strict=True)]
        for key in ("low", "expected", "high")
    )
    top, levels = charts.scale(max(*rates, *filter(None, high), 1 / max(hours)), whole=False)
    columns = []
    for bucket, count in enumerate(data["failures"]):
        tip = [axis.name(bucket), f"Failures\t{count:,}", f"An hour\t{rate(rates[bucket])}"]
        if band[bucket]:
            tip.append(f"Usual\t{rate(low[bucket] or 0)} to {rate(high[bucket] or 0)}")
        unwatched = bucket in data["unwatched"] and not count
        if unwatched:
            tip[1:] = ["Its sources were silent\tunknown"]
        tip += [f"Release\t{version}" for version in _released_in(axis, bucket, data)]
        bar = visit.colour(data["domain"]), round(100 * rates[bucket] / top, 2)
        href = visit.place.link("events", show="failures", **filters, **axis.zoom(bucket))
        kind = "unwatched" if unwatched else axis.kind(bucket)
        columns.append(Column([bar] if count else [], "\n".join(tip), href, kind))
    return Plot(
        f"Failures an hour, at most {rate(max(rates))}",
        columns,
        levels,
        axis.ticks(),
        charts.line(usual, top),
        charts.area(low, high, top),
        [mark for mark in _marks(axis, data) if 0 <= mark.at <= 100],
    )


def _hours(axis: Axis, bucket: int) -> float:
    """How much of it has passed, but a third at least: one early failure is not a spike."""
    start, end = axis.window.passed(bucket)
    return max(end - start, axis.window.step / 3) / timedelta(hours=1)


def _released_in(axis: Axis, bucket: int, data: Data) -> list[str]:
    start, end = axis.window.edges[bucket : bucket + 2]
    return [each["version"] for each in data["releases"] if start <= moment(each["time"]) < end]


def _marks(axis: Axis, data: Data) -> Iterator[Label]:
    names = abbreviated([each["version"] for each in data["releases"]], _MARK_LENGTH)
    for release in data["releases"]:
        yield Label(axis.at(release["time"]), names[release["version"]], "release")
    if change := data["change"]:
        yield Label(axis.at(change["since"]), "change began", "onset")


def _ratios(visit: Visit, axis: Axis, data: Data, filters: dict[str, str]) -> Plot:
    pairs = list(zip(data["failures"], data["events"], strict=True))
    shares = [100 * failures / events if events else 0 for failures, events in pairs]
    top, levels = charts.scale(max(shares))
    if top > 100:
        top, levels = 100, [Label(0, "0"), Label(100, "100")]
    columns = []
    for bucket, (failed, events) in enumerate(pairs):
        bar = visit.colour(data["domain"]), round(100 * shares[bucket] / top, 2)
        tip = f"{axis.name(bucket)}\nFailed\t{percent(failed, events)}\nEvents\t{events:,}"
        href = visit.place.link("events", **filters, **axis.zoom(bucket))
        columns.append(Column([bar] if failed else [], tip, href))
    levels = [Label(each.at, f"{each.text}%") for each in levels]
    return Plot("The share of events that failed", columns, levels, axis.ticks())
