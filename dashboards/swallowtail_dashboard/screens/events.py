"""Search and filter the events, a page at a time."""

from swallowtail.errors import NotFoundError
from swallowtail_dashboard import charts, controls
from swallowtail_dashboard.visit import Visit

_KINDS = {"all": {}, "failures": {"failure": True}, "corruption": {"corruption": True}}
_CHOSEN = ("domain", "tag", "host", "service")  # in the toolbar
_LINKED = ("fingerprint", "version", "engine", "database", "specimen")  # set by links alone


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
    filters = {"search": place.get("q"), **place.given(*_CHOSEN, *_LINKED), **_KINDS[kind]}
    data = visit.ask("view-events", **place.period, **filters, **place.given("after", "before"))
    with bar:
        for name, width in (("tag", 185), ("host", 115), ("service", 130)):
            controls.choice(visit, name, data["facets"][name], width)
    axis = charts.Axis.of(data, visit.times)
    series = {name: each["events"] for name, each in data["domains"].items() if any(each["events"])}
    visit.show(
        "events",
        data=data,
        plot=charts.stacked(axis, series, visit.colour, lambda n: place.here(**axis.zoom(n))),
        domains=list(series),
        noun="failure" if kind == "failures" else "event",
        chips=[*controls.cut_short(place, *_CHOSEN), *_LINKED],
        filtered=any(filters.values()),
    )


def _one(visit: Visit, id: str) -> None:
    controls.heading(visit, f"Event {id}", ranged=False, under="events")
    valid = id.isascii() and id.isdigit() and len(id) < 19
    found = visit.ask("events", id=id)["events"] if valid else []
    if not found:
        raise NotFoundError(f'There is no event "{id}". It may be older than the retention period.')
    visit.show("event", event=found[0])
