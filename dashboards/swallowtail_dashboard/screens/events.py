"""Search and filter the events, a page at a time."""

from swallowtail.errors import NotFoundError
from swallowtail_dashboard import charts, controls
from swallowtail_dashboard.charts import Data, Plot
from swallowtail_dashboard.visit import Visit

_KINDS = {"all": {}, "failures": {"failure": True}, "corruption": {"corruption": True}}
_CHOSEN = ("domain", "tag", "host", "service")  # in the toolbar
_LINKED = ("fingerprint", "version", "engine", "database", "specimen")  # set by links alone
_FILTERS = (*_CHOSEN, *_LINKED, "after")


def show(visit: Visit) -> None:
    place = visit.place
    if id := place.get("id"):
        _one(visit, id)
        return
    controls.heading(visit, "Events")
    bar = controls.toolbar()
    with bar:
        controls.search(visit, "Search text")
        kind = controls.switch(visit, "show", tuple(_KINDS))
        controls.choice(visit, "domain", visit.domains, width=140)
    filters = {"search": place.get("q"), **place.given(*_FILTERS), **_KINDS[kind]}
    data = visit.ask("view-events", **place.period, **filters)
    with bar:
        for name, width in (("tag", 185), ("host", 115), ("service", 130)):
            controls.choice(visit, name, data["facets"][name], width)
    measure = "failures" if kind == "failures" else "events"
    series = {n: each[measure] for n, each in (data["counts"] or {}).get("domains", {}).items()}
    visit.show(
        "events",
        data=data,
        plot=_plot(visit, data, series) if series else None,
        totals={name: sum(each) for name, each in series.items() if any(each)},
        measure=measure,
        chips=_LINKED,
        filtered=any(filters.values()),
    )


def _plot(visit: Visit, data: Data, series: dict[str, list[int]]) -> Plot:
    axis = charts.Axis(data["window"], visit.times)
    return charts.stacked(axis, series, visit.colour, lambda n: visit.place.here(**axis.zoom(n)))


def _one(visit: Visit, id: str) -> None:
    controls.heading(visit, f"Event {id}", ranged=False, under="events")
    valid = id.isascii() and id.isdigit() and len(id) < 19
    found = visit.ask("events", id=id)["events"] if valid else []
    if not found:
        raise NotFoundError(f'There is no event "{id}". It may be older than the retention period.')
    visit.show("event", event=found[0])
