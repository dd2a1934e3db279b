"""What is on fire, and what is getting worse."""

from swallowtail_dashboard import charts, controls, health
from swallowtail_dashboard.visit import Visit


def show(visit: Visit) -> None:
    place = visit.place
    controls.heading(visit, "Overview")
    data = visit.ask("view-overview", **place.period)
    axis = charts.Axis.of(data, visit.times)
    series = {name: each["failures"] for name, each in data["domains"].items()}
    plot = charts.stacked(
        axis,
        series,
        visit.colour,
        lambda bucket: place.link("events", show="failures", **axis.zoom(bucket)),
        data["before"],
    )
    unsorted = sum(series["unregistered"]) + sum(series["untagged"])
    verdict = health.verdict(visit.pulse, data["worsening_count"], visit.banner, unsorted)
    visit.show(
        "overview",
        data=data,
        axis=axis,
        plot=plot,
        verdict=verdict,
        spark=charts.spark,
        trend_of=lambda subject: _trend_of(visit, axis, subject),
    )


def _trend_of(visit: Visit, axis: charts.Axis, subject: charts.Data) -> str:
    """The link widens the range if that would hide where the change began."""
    params = {"tag": subject["tag"]} if subject["tag"] else {"fingerprint": subject["key"]}
    params |= subject.get("within", {})
    if "since" in subject and not 0 < axis.at(subject["since"]) < 100:
        days = visit.times.days_since(subject["since"])
        params |= {"range": "7d" if days < 5 else "30d" if days < 25 else "90d"}
        params |= {"from": None, "to": None}
    return visit.place.link("trends", **params)
