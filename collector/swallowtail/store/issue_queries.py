"""Queries for issues. Each counts a merged issue under its survivor."""

import dataclasses
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal, get_args

from msgspec.structs import replace

from swallowtail.model.bars import HOUR
from swallowtail.model.events import Event
from swallowtail.model.issue_table import combined
from swallowtail.model.issues import (
    FilterChoices,
    Issue,
    IssueCounts,
    IssueEntry,
    IssueSort,
    ListedIssue,
    Split,
)
from swallowtail.store import queries, range_counts
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.issue_filter import IssueFilter
from swallowtail.store.merged_issues import OF_ISSUE
from swallowtail.store.rows import Rows, as_json, aware
from swallowtail.store.sql import AMONG

SplitBy = Literal["environment", "service", "version", "host"]

_ATTENTION = """CASE
    WHEN state <> 'open' THEN 5
    WHEN seen_at IS NULL AND regressed_at IS NOT NULL THEN 0
    WHEN seen_at IS NULL THEN 1
    WHEN regressed_at IS NOT NULL THEN 2
    WHEN is_rising THEN 3
    ELSE 4
END"""
_ORDERS: dict[IssueSort, str] = {
    "attention": f"{_ATTENTION}, last_seen DESC",
    "last_seen": "last_seen DESC",
    "first_seen": "first_seen DESC",
    "count": "count DESC",
}
_MAX_CHOICES = 500


def issues(
    rows: Rows,
    filter: IssueFilter,
    now: datetime,
    *,
    sort: IssueSort = "attention",
    limit: int,
    offset: int = 0,
) -> list[ListedIssue]:
    """Return one page of issues."""
    selected, values = filter.selected(rows, now, with_rising=True)
    are_rising = dict(
        rows.tuples(
            f"SELECT id, is_rising {selected} ORDER BY {_ORDERS[sort]}, number DESC "
            f"LIMIT {limit:d} OFFSET {offset:d}",
            *values,
        )
    )
    parts = _parts(rows, are_rising)
    return [
        ListedIssue(_whole(parts[id], now), [each.id for each in parts[id][1:]], is_rising)
        for id, is_rising in are_rising.items()
    ]


def count(rows: Rows, filter: IssueFilter, now: datetime) -> int:
    """Return how many issues the filter selects. It is quicker than `counts`."""
    selected, values = filter.selected(rows, now, with_rising=False)
    return int(rows.value(f"SELECT count(*) {selected}", *values))


def counts(rows: Rows, filter: IssueFilter, now: datetime) -> IssueCounts:
    """Return how many of each sort the filter selects."""
    selected, values = filter.selected(rows, now, with_rising=True)
    (found,) = rows.load(
        IssueCounts,
        "SELECT count(*) AS total, count(*) FILTER (state = 'open') AS open, "
        "count(*) FILTER (state = 'resolved') AS resolved, "
        "count(*) FILTER (state = 'muted') AS muted, "
        "count(*) FILTER (state = 'open' AND seen_at IS NULL) AS unseen, "
        "count(*) FILTER (state = 'open' AND regressed_at IS NOT NULL) AS regressed, "
        f"count(*) FILTER (state = 'open' AND is_rising) AS rising {selected}",
        *values,
    )
    return found


def choices(rows: Rows) -> FilterChoices:
    """Return the services, environments and assignees that most issues have, each sorted."""

    def values_of(expression: str) -> list[str]:
        found = rows.tuples(
            f"SELECT value FROM (SELECT {expression} AS value FROM issues) WHERE value <> '' "
            f"GROUP BY value ORDER BY count(*) DESC, value LIMIT {_MAX_CHOICES}"
        )
        return sorted(value for (value,) in found)

    return FilterChoices(
        services=values_of("unnest(services)"),
        environments=values_of("unnest(environments)"),
        assignees=values_of("if(merged_into IS NULL, assignee, NULL)"),
    )


def issue(rows: Rows, id: str, now: datetime) -> ListedIssue | None:
    """Return the issue or, if it is merged, its survivor."""
    return next(iter(issues(rows, IssueFilter(ids=[id]), now, limit=1)), None)


def survivors(rows: Rows, ids: Collection[str], now: datetime) -> dict[str, Issue]:
    """Return the issue that speaks for each of these ids. One that does not exist is left out."""
    sql = f"SELECT id, coalesce(merged_into, id) FROM issues WHERE id {AMONG}"
    survivor_ids = dict(rows.tuples(sql, as_json(list(ids))))
    parts = _parts(rows, set(survivor_ids.values()))
    return {id: _whole(parts[survivor], now) for id, survivor in survivor_ids.items()}


def members(rows: Rows, id: str) -> list[Issue]:
    """Return the issues that are merged into this one, each with its own failures."""
    return rows.load(Issue, "FROM issues WHERE merged_into = ? ORDER BY length(id), id", id)


def sparklines(
    rows: Rows, ids: Collection[str], edges: Sequence[datetime], environment: str | None = None
) -> dict[str, list[int]]:
    """Return each issue's failures between one edge and the next. The edges are whole hours."""
    bars = {id: [0] * (len(edges) - 1) for id in ids}
    shown = EventFilter(since=edges[0], until=edges[-1], failure=True)
    hourly = range_counts.rollup(rows, shown, ["issue", "environment"], each_hour=True)
    found = rows.tuples(
        f"SELECT survivor, hour, sum(failures) FROM {hourly} JOIN ("
        "SELECT id, coalesce(merged_into, id) AS survivor FROM issues "
        f"WHERE coalesce(merged_into, id) {AMONG}) ON id = issue "
        "WHERE hour >= ? AND hour < ? AND (? IS NULL OR environment = ?) GROUP BY ALL",
        as_json(list(ids)),
        edges[0],
        edges[-1],
        environment,
        environment,
    )
    for id, hour, failures in found:
        bars[id][bisect_right(edges, aware(hour)) - 1] += failures
    return bars


def splits(rows: Rows, id: str, limit: int = 10) -> dict[SplitBy, list[Split]]:
    """Return the hosts, and the like, on which the issue has failed most, expired events too."""
    columns = get_args(SplitBy)
    which = " ".join(f"WHEN grouping({column}) = 0 THEN '{column}'" for column in columns)
    hourly = range_counts.rollup(rows, EventFilter(issue=id), columns)
    found = rows.tuples(
        f"SELECT CASE {which} END AS split, coalesce({', '.join(columns)}) AS value, "
        "sum(failures) AS count, max(last_seen) "
        f"FROM {hourly} WHERE {OF_ISSUE} GROUP BY GROUPING SETS ({', '.join(columns)}) "
        f"QUALIFY row_number() OVER (PARTITION BY split ORDER BY count DESC, value) <= {limit:d} "
        "ORDER BY count DESC, value",
        id,
    )
    by_column: dict[SplitBy, list[Split]] = {column: [] for column in columns}
    for column, value, failures, last_seen in found:
        by_column[column].append(Split(value, failures, aware(last_seen)))
    return by_column


def first_event(rows: Rows, id: str) -> Event | None:
    """Return the issue's earliest failure that retention has left, with a trace if any has."""
    return _event_at_end(rows, id, "min", "first_seen")


def latest_event(rows: Rows, id: str) -> Event | None:
    """Return the issue's latest failure that retention has left, with a trace if any has."""
    return _event_at_end(rows, id, "max", "last_seen")


def timeline(rows: Rows, id: str) -> list[IssueEntry]:
    """Return what has happened to the issue and to its members, oldest first."""
    return rows.load(IssueEntry, f"FROM issue_timeline WHERE {OF_ISSUE} ORDER BY id", id)


def _event_at_end(rows: Rows, id: str, end: Literal["min", "max"], seen: str) -> Event | None:
    """Look near the time that the issue gives, and through all events only if that finds none."""
    ((moment, has_trace),) = rows.tuples(
        f"SELECT {end}({seen}), bool_or(origin IS NOT NULL) FROM issues "
        "WHERE ? IN (id, merged_into)",
        id,
    )
    if moment is None:
        return None
    anywhere = EventFilter(issue=id)
    near = dataclasses.replace(anywhere, since=aware(moment) - HOUR, until=aware(moment) + HOUR)
    attempts = [near, anywhere]
    if has_trace:
        # A crash's other lines, such as the access log's, say far less than the one with its trace.
        attempts = [*(dataclasses.replace(each, traced=True) for each in attempts), *attempts]
    for filter in attempts:
        found = _one_event(rows, filter, end)
        if found:
            return found[0]
    return None


def _one_event(rows: Rows, filter: EventFilter, end: Literal["min", "max"]) -> list[Event]:
    """Return the filter's first or last event, if it has any."""
    if rows.archive:
        return queries.events(rows, filter, limit=1, oldest_first=end == "min")
    # The id is found first, so that only one row's texts are read.
    where, values = filter.where()
    id = rows.value(f"SELECT arg_{end}(id, (time, id)) FROM events WHERE {where}", *values)
    if id is None:
        return []
    return queries.events(rows, EventFilter(id=id), limit=1)


def _parts(rows: Rows, ids: Collection[str]) -> dict[str, list[Issue]]:
    """Return each of these surviving issues, followed by its members."""
    rows.describe_issues(ids)
    parts = defaultdict(list)
    for part in rows.load(
        Issue,
        f"FROM issues WHERE coalesce(merged_into, id) {AMONG} "
        "ORDER BY merged_into NULLS FIRST, length(id), id",
        as_json(list(ids)),
    ):
        parts[part.merged_into or part.id].append(part)
    return parts


def _whole(parts: list[Issue], now: datetime) -> Issue:
    survivor, *merged = parts
    return replace(combined(survivor, merged), state=survivor.state_at(now))
