"""What the pages with a range of time share: the range itself, and counts over its bars."""

from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from swallowtail.api.backend import Backend
from swallowtail.api.events import FilterParams, domain_names, event_filter
from swallowtail.common.errors import UsageError
from swallowtail.config.registry import Registry
from swallowtail.model.answers.failures import domain_label
from swallowtail.model.answers.ranges import LONGEST_RANGE, DomainCounts
from swallowtail.model.bars import BarRange
from swallowtail.model.issues import Issue
from swallowtail.store import chart_queries, issue_queries
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.issue_filter import IssueFilter
from swallowtail.store.rows import Rows


class RangeParams(FilterParams):
    zone: str = "UTC"  # the reader's. It places the bars, and changes no total.


@dataclass(frozen=True)
class BarCounts:
    """The counts in each bar of a range."""

    domains: dict[str, DomainCounts]
    before: list[int] | None  # all failures of the period before, if it was compared
    records: list[int]  # stored records; meaningful only if the filter `needs_events`


def select_range(backend: Backend, params: RangeParams) -> tuple[BarRange, EventFilter]:
    """Return a page's bars and its filter, which hold one and the same range."""
    now = backend.clock()
    filter = event_filter(replace(backend, clock=lambda: now), params)
    since = filter.since
    until = filter.until or now
    if since is None or not 1970 < since.year <= until.year < 9000 or since >= until:
        raise UsageError("A time range must begin after 1970, and before it ends.")
    if until - since > LONGEST_RANGE:
        raise UsageError("A time range can be ten years at most.")
    try:
        zone = ZoneInfo(params.zone)
    except (KeyError, ValueError, OSError):
        raise UsageError(f'"{params.zone}" is not a time zone.') from None
    return BarRange.of(since, filter.until, now, zone), filter


def count_by_bar(
    rows: Rows, registry: Registry, window: BarRange, filter: EventFilter, *, compare: bool
) -> BarCounts:
    """Count each domain's events. If `compare`, and the logs allow, count the period before too."""
    compare = compare and chart_queries.reaches_period_before(rows, window)
    before = [0] * window.bars
    records = [0] * window.bars
    domains = {
        name: DomainCounts(
            failures=[0] * window.bars, events=[0] * window.bars, previous=0 if compare else None
        )
        for name in domain_names(registry)
    }
    for row in chart_queries.by_domain(
        rows, window, filter, registry.key_domains, previous=compare
    ):
        counts = domains[domain_label(row.domain, is_tagged=row.tagged)]
        if row.is_before:
            before[row.bar] += row.failures
            counts.previous = (counts.previous or 0) + row.comparable
        else:
            counts.failures[row.bar] += row.failures
            counts.events[row.bar] += row.events
            records[row.bar] += row.records
    return BarCounts(domains, before if compare else None, records)


def filtered_issue(rows: Rows, params: FilterParams, now: datetime) -> Issue | None:
    """Return the issue that the parameters name, by its id or by one of its fingerprints."""
    if params.issue:
        id = rows.archive.issue_id(params.issue) if rows.archive else params.issue.upper()
        named = IssueFilter(ids=[id])
    elif params.fingerprint:
        named = IssueFilter(fingerprint=params.fingerprint)
    else:
        return None
    found = issue_queries.issues(rows, named, now, sort="count", limit=1)
    return found[0].issue if found else None


def domain_of(registry: Registry, tag: str | None) -> str:
    """Return a tag's domain, or the word that stands in for it."""
    return domain_label(registry.domain_of(tag), is_tagged=bool(tag))
