"""The list of issues, and one issue's page."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Annotated, Literal

import msgspec

from swallowtail.alerts.alert_views import alert_view
from swallowtail.api.backend import Backend, call
from swallowtail.api.events import events_out
from swallowtail.api.issue_names import stored_issue
from swallowtail.api.issues import IssueFilterParams, issue_filter, issue_out
from swallowtail.api.pages.issue_rows import issue_rows
from swallowtail.api.pages.ranges import RangeParams, count_by_bar, select_range
from swallowtail.api.pages.traces import shown_event
from swallowtail.model import calls
from swallowtail.model.answers.issue_pages import IssueListPage, IssuePage, MergedIssue, Tab
from swallowtail.model.issues import Issue, IssueEntry, IssueSort
from swallowtail.store import alert_queries, chart_queries, issue_queries, queries, range_counts
from swallowtail.store.issue_filter import IssueFilter

_PAGE_SIZE = 50
_EVENTS_SHOWN = 10
_ALERTS_SHOWN = 10
_TIMELINE_SHOWN = 200  # entries
_SHARES_SHOWN = 6  # of each split


class IssueListParams(IssueFilterParams):
    tab: Tab = "open"
    sort: IssueSort = "attention"
    host: str | None = None
    version: str | None = None
    unassigned: bool = False
    page: Annotated[int, msgspec.Meta(ge=1, le=10**9)] = 1


class IssuePageParams(RangeParams):
    event: Literal["latest", "first"] = "latest"


@call(calls.VIEW_ISSUES)
def issues(backend: Backend, params: IssueListParams) -> IssueListPage:
    now = backend.clock()
    in_any_state = replace(
        issue_filter(backend, params),
        host=params.host,
        version=params.version,
        unassigned=params.unassigned,
    )
    with backend.store.reader() as rows:
        counts = issue_queries.counts(rows, in_any_state, now)
        tabs = {
            "open": counts.open,
            "unseen": counts.unseen,
            "regressed": counts.regressed,
            "rising": counts.rising,
            "muted": counts.muted,
            "resolved": counts.resolved,
            "all": counts.total,
        }
        pages = max(ceil(tabs[params.tab] / _PAGE_SIZE), 1)
        # Resolving the whole of the last page leaves the reader on the one before it.
        page = min(params.page, pages)
        listed = issue_queries.issues(
            rows,
            _under_tab(in_any_state, params.tab),
            now,
            sort=params.sort,
            limit=_PAGE_SIZE,
            offset=(page - 1) * _PAGE_SIZE,
        )
        return IssueListPage(
            issues=issue_rows(rows, backend.config, listed, now, params.environment),
            tabs=tabs,
            page=page,
            pages=pages,
            choices=issue_queries.choices(rows),
            owners=sorted(backend.config.settings.owners),
        )


def _under_tab(filter: IssueFilter, tab: Tab) -> IssueFilter:
    if tab == "all":
        return filter
    if tab in ("muted", "resolved"):
        return replace(filter, states=(tab,))
    return replace(
        filter,
        states=("open",),
        unseen=tab == "unseen",
        regressed=tab == "regressed",
        rising=tab == "rising",
    )


@call(calls.VIEW_ISSUE)
def issue(backend: Backend, params: IssuePageParams) -> IssuePage:
    config = backend.config
    window, filter = select_range(backend, params)
    with backend.store.reader() as rows:
        listed = stored_issue(rows, params.issue or "", window.now)
        found = listed.issue
        filter = replace(filter, issue=found.id)
        if params.event == "first":
            event = issue_queries.first_event(rows, found.id)
        else:
            event = issue_queries.latest_event(rows, found.id)
        domains = count_by_bar(rows, config.registry, window, filter, compare=False).domains
        by_domain = [counts.failures for counts in domains.values()]
        timeline = issue_queries.timeline(rows, found.id)
        splits = issue_queries.splits(rows, found.id, _SHARES_SHOWN)
        alerts = alert_queries.about_issues(rows, [found.id, *listed.members], _ALERTS_SHOWN)
        return IssuePage(
            window=window,
            ahead=range_counts.ahead(rows, filter, window.now),
            issue=issue_out(config, found),
            is_rising=listed.is_rising,
            can_be_tagged=not (found.is_overflow or found.is_remnant),
            state_entry=_state_entry(found, timeline),
            members=[
                MergedIssue(member.id, member.title, member.count)
                for member in issue_queries.members(rows, found.id)
            ],
            failures=[sum(bar) for bar in zip(*by_domain, strict=True)],
            releases=chart_queries.releases(rows, window, filter, found.services),
            shown=shown_event(config, event) if event else None,
            has_repositories=bool(config.settings.repositories),
            splits={by: [each for each in shares if each.value] for by, shares in splits.items()},
            events=events_out(queries.events(rows, filter, _EVENTS_SHOWN), config),
            alerts=[alert_view(alert, config) for alert in alerts],
            timeline=timeline[-_TIMELINE_SHOWN:],
            assignees=issue_queries.choices(rows).assignees,
        )


def _state_entry(issue: Issue, timeline: Sequence[IssueEntry]) -> IssueEntry | None:
    """Return the line that says how a resolved or muted issue came to be so."""
    for entry in reversed(timeline):
        if entry.issue == issue.id and entry.kind == issue.state:
            return entry
    return None
