"""What is on fire, and what is getting worse."""

from swallowtail_dashboard import charts, controls, health
from swallowtail_dashboard.visit import Visit


def show(visit: Visit) -> None:
    place = visit.place
    controls.heading(visit, "Overview")
    data = visit.ask("view-overview", **place.period)
    axis = charts.Axis(data["window"], visit.times)
    series = {name: each["failures"] for name, each in data["domains"].items()}
    plot = charts.stacked(
        axis,
        series,
        visit.colour,
        lambda bucket: place.link("events", show="failures", **axis.zoom(bucket)),
        data["before"],
    )
    verdict = health.verdict(visit.pulse, data["worsening_count"], visit.banner)
    visit.show("overview", data=data, axis=axis, plot=plot, verdict=verdict, spark=charts.spark)
