"""The Events page: one filter's count, its chart, and a page of its rows."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from swallowtail.model.bars import Window
from swallowtail.model.events import Event
from swallowtail.service.calls import Service, call
from swallowtail.service.listings import cursor_at, event_out, position
from swallowtail.service.views.common import Ranged, View, counts, selection
from swallowtail.store import queries, trends
from swallowtail.store.queries import EventFilter
from swallowtail.store.rows import Rows

_PAGE = 50


class EventPage(Ranged):
    after: str | None = None  # the `older` of another page
    before: str | None = None  # the `newer` of another page


class _Page(NamedTuple):
    events: list[Event]
    has_newer: bool
    has_older: bool


@call("view-events")
def events(service: Service, params: EventPage) -> View:
    """`total` is what the chart adds up to, `kept` how much of that retention has left, and
    `records` the rows of all pages, of which a throttled one stands for several events.
    """
    registry = service.config.registry
    window, filter = selection(service, params)
    with service.store.reader() as rows:
        chart = counts(rows, registry, window, filter, previous=False)
        total = sum(sum(domain["events"]) for domain in chart["domains"].values())
        if filter.needs_events:  # the chart has read them all, and a second pass would be slow
            records, kept = sum(chart["records"]), total
            if not params.before:
                start = _start_of_page(window, chart["records"], position(params.after))
                filter = replace(filter, since=start)
        else:
            records, kept = queries.kept(rows, filter)
        page = _page(rows, filter, params) if records else _Page([], False, False)
        facets = trends.facets(rows, window)
    return {
        "window": window,
        "domains": chart["domains"],
        "ahead": chart["ahead"],
        "total": total,
        "kept": kept,
        "records": records,
        "events": [event_out(event, registry) for event in page.events],
        "newer": cursor_at(page.events[0]) if page.has_newer else None,
        "older": cursor_at(page.events[-1]) if page.has_older else None,
        "facets": facets,
    }


def _start_of_page(
    window: Window, records: list[int], after: tuple[datetime, int] | None
) -> datetime:
    """Return a time since which there is more than a page of records, going by each bar's count."""
    found = 0
    for bucket in reversed(range(1, window.buckets)):
        is_last = bucket == window.buckets - 1
        if after is None or (not is_last and window.edges[bucket + 1] <= after[0]):
            found += records[bucket]
        if found > _PAGE:
            return window.edges[bucket]
    return window.since


def _page(rows: Rows, filter: EventFilter, params: EventPage) -> _Page:
    if before := position(params.before):
        found = queries.events(rows, filter, _PAGE + 1, before, oldest_first=True)
        if len(found) > _PAGE:
            return _Page(found[:_PAGE][::-1], has_newer=True, has_older=True)
    elif after := position(params.after):
        found = queries.events(rows, filter, _PAGE + 1, after)
        if found:
            return _Page(found[:_PAGE], has_newer=True, has_older=len(found) > _PAGE)
        # The range has moved on past this page, so its last page is the nearest.
        found = queries.events(rows, filter, _PAGE + 1, oldest_first=True)
        return _Page(found[:_PAGE][::-1], has_newer=len(found) > _PAGE, has_older=False)
    found = queries.events(rows, filter, _PAGE + 1)
    return _Page(found[:_PAGE], has_newer=False, has_older=len(found) > _PAGE)
