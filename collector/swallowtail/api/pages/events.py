"""The Events page: one filter's count, its chart, and a page of its rows."""

from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from swallowtail.api.backend import Backend, call
from swallowtail.api.events import events_out, format_position, parse_position
from swallowtail.api.pages.ranges import RangeParams, count_by_bar, filtered_issue, select_range
from swallowtail.model import calls
from swallowtail.model.answers.ranges import EventsPage
from swallowtail.model.bars import BarRange
from swallowtail.model.events import Event
from swallowtail.store import chart_queries, queries, range_counts
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.queries import ListPosition, StoredAmount
from swallowtail.store.rows import Rows

_PAGE_SIZE = 50


class EventsPageParams(RangeParams):
    after: str | None = None  # the `older` of another page
    before: str | None = None  # the `newer` of another page


class _Page(NamedTuple):
    events: list[Event]
    has_newer: bool
    has_older: bool


@call(calls.VIEW_EVENTS)
def events(backend: Backend, params: EventsPageParams) -> EventsPage:
    registry = backend.config.registry
    window, filter = select_range(backend, params)
    has_archive = backend.config.settings.archive is not None
    after = parse_position(params.after)
    before = parse_position(params.before)
    with backend.store.reader() as rows:
        counts = count_by_bar(rows, registry, window, filter, compare=False)
        total = sum(sum(domain.events) for domain in counts.domains.values())
        listed = filter
        if filter.needs_events:
            # The chart has read every event of the range, and a second pass would be slow.
            stored = StoredAmount(records=sum(counts.records), occurrences=total)
            if not before:
                listed = replace(filter, since=_start_of_page(window, counts.records, after))
        else:
            stored = queries.stored_amount(rows, filter)
        page = _Page([], has_newer=False, has_older=False)
        if stored.records:
            page = _read_page(rows, listed, after=after, before=before)
        issue = filtered_issue(rows, params, window.now)
        return EventsPage(
            window=window,
            ahead=range_counts.ahead(rows, filter, window.now),
            domains=counts.domains,
            total=total,
            kept=stored.occurrences,
            records=stored.records,
            events=events_out(page.events, backend.config),
            newer=format_position(page.events[0]) if page.has_newer else None,
            older=format_position(page.events[-1]) if page.has_older else None,
            issue_title=issue.title if issue else None,
            issue_fingerprint=next(iter(issue.fingerprints), None)
            if issue and params.issue
            else None,
            only_archived=has_archive and (total > stored.occurrences or _may_miss(rows, filter)),
            facets=chart_queries.facets(rows, window),
        )


def _may_miss(rows: Rows, filter: EventFilter) -> bool:
    """Return whether events have expired that the filter might select, and has no counts of."""
    return filter.needs_events and queries.expired(rows, filter) > 0


def _start_of_page(window: BarRange, records: list[int], after: ListPosition | None) -> datetime:
    """Return a time since which there is more than a page of records, going by each bar's count."""
    found = 0
    for bar in reversed(range(1, window.bars)):
        # The last bar also holds what is stamped ahead, so it has no end to compare with.
        is_last = bar == window.bars - 1
        if after is None or (not is_last and window.edges[bar + 1] <= after.time):
            found += records[bar]
        if found > _PAGE_SIZE:
            return window.edges[bar]
    return window.since


def _read_page(
    rows: Rows, filter: EventFilter, *, after: ListPosition | None, before: ListPosition | None
) -> _Page:
    """Return a page, newest first. Each query asks for one more, to see if another page follows."""
    limit = _PAGE_SIZE + 1
    if before:
        found = queries.events(rows, filter, limit, before, oldest_first=True)
        if len(found) == limit:
            return _Page(found[:_PAGE_SIZE][::-1], has_newer=True, has_older=True)
        # Less than a page is newer, so the first page is shown whole.
    elif after:
        found = queries.events(rows, filter, limit, after)
        if found:
            return _Page(found[:_PAGE_SIZE], has_newer=True, has_older=len(found) == limit)
        # The range has moved on past this page, so its last page is the nearest.
        found = queries.events(rows, filter, limit, oldest_first=True)
        return _Page(found[:_PAGE_SIZE][::-1], has_newer=len(found) == limit, has_older=False)
    found = queries.events(rows, filter, limit)
    return _Page(found[:_PAGE_SIZE], has_newer=False, has_older=len(found) == limit)
