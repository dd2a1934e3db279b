"""Search and filter the events, a page at a time."""

from datetime import date

from swallowtail.common.errors import NotFoundError
from swallowtail.model import calls
from swallowtail.model.bars import DAY
from swallowtail_dashboard import controls
from swallowtail_dashboard.page_context import PageContext
from swallowtail_dashboard.time_axis import TimeAxis, stacked_plot

# The options of the "show" switch, each with its filter.
_SHOW = {"all": {}, "failures": {"failure": True}, "corruption": {"corruption": True}}
_CHOSEN = ("domain", "tag", "host", "service", "environment")  # in the toolbar
# Set by links alone.
_LINKED = (
    *("issue", "fingerprint", "version", "engine", "database", "specimen"),
    *("namespace", "pod", "container", "node"),
)
_ID_DIGITS = 18  # a longer number may not fit the store's ids


def show(page: PageContext) -> None:
    url = page.url
    id = url.get("id")
    if id:
        _show_one(page, id)
        return
    controls.heading(page, "Events")
    toolbar = controls.toolbar()
    with toolbar:
        controls.search(page, "Search text")
        shown = controls.switch(page, "show", tuple(_SHOW))
        controls.choice(page, "domain", page.domains, width=140)
    filters = {"search": url.get("q"), **url.given(*_CHOSEN, *_LINKED), **_SHOW[shown]}
    data = page.history(calls.VIEW_EVENTS, **url.period, **filters, **url.given("after", "before"))
    with toolbar:
        controls.choice(page, "tag", data.facets.tag, width=185)
        controls.choice(page, "host", data.facets.host, width=115)
        controls.choice(page, "service", data.facets.service, width=130)
        controls.environment_choice(page, data.facets.environment)

    axis = TimeAxis.of(data, page.times)
    series = {name: counts.events for name, counts in data.domains.items() if any(counts.events)}
    plot = stacked_plot(
        axis, series, colour=page.colour, href=lambda bar: url.here(**axis.zoom(bar))
    )
    page.show(
        "events",
        data=data,
        plot=plot,
        domains=list(series),
        noun="failure" if shown == "failures" else "event",
        chips=[*controls.cut_short(url, *_CHOSEN), *_LINKED],
        filtered=any(filters.values()),
    )


def _day_of(written: str | None) -> dict[str, str]:
    """Return the range of the day that a link gives, so that the archive searches only that."""
    try:
        day = date.fromisoformat(written or "")
        return {"since": f"{day}T00:00Z", "until": f"{day + DAY}T00:00Z"}
    except (ValueError, OverflowError):  # domain: info - every day is searched
        return {}


def _show_one(page: PageContext, id: str) -> None:
    controls.heading(page, f"Event {id}", ranged=False, under="events")
    found = []
    if id.isascii() and id.isdigit() and len(id) <= _ID_DIGITS:
        found = page.history(calls.EVENTS, id=id, **_day_of(page.url.get("at"))).events
    if not found and page.url.from_archive:
        raise NotFoundError(f'The archive has no event "{id}".')
    if not found:
        raise NotFoundError(f'There is no event "{id}". It may be older than the retention period.')
    page.show("event", event=found[0])
