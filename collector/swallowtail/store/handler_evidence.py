"""Queries that group events by what can tie them to a handler, within limits.

Messages may all differ, so there may be as many groups as events. Both limits are shared evenly
among the issues, so that a flood never crowds out a rare failure.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from swallowtail.model.events import Origin
from swallowtail.store import queries, range_counts
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.merged_issues import with_survivors
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.sql import AMONG, Sql, all_of

# The fields in which layouts name the log call, each part's in the order in which they are tried.
CALLER_KEYS = {
    "logger": ("logger", "logger_name", "log.logger", "otel.scope.name"),
    "name": ("name",),
    "path": ("pathname", "code.file.path", "code.filepath", "filename", "module"),
    "line": ("lineno", "code.line.number", "code.lineno"),
    "function": ("funcName", "func_name", "code.function.name", "code.function", "function"),
}
_POINTERS = [f"/{key}" for keys in CALLER_KEYS.values() for key in keys]
_CALLER = f"json_extract_string(fields, {_POINTERS})"
# A swallow that is no failure has no issue, so its site stands in for one.
_STRATUM = "if(failure, coalesce(issue, ''), site)"
_VARIANT = f"""hash(
    fingerprint, tag, level, site, error_type,
    CASE WHEN site IS NULL THEN hash(message, traceback, {_CALLER}) END
)"""
_LONGEST_TRACE = 30_000  # characters; a longer one keeps its end, which has the outermost error


class EvidenceLimits(NamedTuple):
    """How much is read. Each issue gives at least one group, however many issues there are."""

    events: int = 1_000_000
    groups: int = 20_000


class Variant(Struct, gc=False):
    """Events that are alike, with the texts of the latest."""

    issue: str | None
    failure: bool
    count: int
    last_seen: datetime
    tag: str | None
    level: str | None
    message: str
    cut: bool
    error_type: str | None
    error: str | None
    traceback: str | None
    site: str | None
    swallowed_by: str | None
    caller: list[str | None]  # a value for each of `CALLER_KEYS`


class IssueTotal(Struct, gc=False):
    """An issue's failures in a range, whether or not their events are left."""

    id: str
    failures: int
    last_seen: datetime
    title: str
    tag: str | None
    error_type: str | None
    site: Origin | None
    origin: Origin | None
    is_mixed: bool


class Stratum(Struct, gc=False):
    """The stored events of one issue, or of one site's swallows that are no failure."""

    key: str
    failure: bool
    events: int
    weight: int
    latest: int  # an event's id


def strata(rows: Rows, filter: EventFilter) -> list[Stratum]:
    """Return how much is stored of each issue, and of each site that only counts."""
    events, values = _events(rows, filter)
    return rows.load(
        Stratum,
        f"SELECT {_STRATUM} AS key, failure, count(*) AS events, sum(weight)::BIGINT AS weight, "
        f"max(id) AS latest FROM {events} GROUP BY ALL",
        *values,
    )


def variants(
    rows: Rows, filter: EventFilter, stored: Collection[Stratum], limits: EvidenceLimits
) -> list[Variant]:
    """Return the groups of events, from an even sample of any stratum that is over its share."""
    if not stored:
        return []
    events, values = _events(rows, filter)
    share = _even_share([each.events for each in stored], limits.events)
    sizes = [{"key": each.key, "size": each.events, "latest": each.latest} for each in stored]
    sql = f"""
        WITH sizes AS (
            SELECT unnest(
                from_json(?, '[{{"key": "VARCHAR", "size": "UBIGINT", "latest": "BIGINT"}}]'),
                max_depth := 2
            )
        ), grouped AS (
            SELECT key, sum(weight)::BIGINT AS count, max(time) AS last_seen, max(id) AS id
            FROM {events} JOIN sizes ON key = {_STRATUM}
            WHERE hash(id) % size < {share:d} OR id = latest
            GROUP BY key, {_VARIANT}
        )
        SELECT id, count, last_seen FROM grouped
        ORDER BY row_number() OVER (PARTITION BY key ORDER BY count DESC, hash(id)), id
        LIMIT {max(limits.groups, len(stored)):d}
    """
    chosen = rows.tuples(sql, as_json(sizes), *values)
    return _with_texts(rows, queries.latest_of_each(rows, filter), chosen)


def issue_totals(rows: Rows, filter: EventFilter) -> dict[str, int]:
    """Return each issue's failures. They come from the rollup, which outlives the events."""
    counted, values = range_counts.subquery(rows, replace(filter, failure=True), ["issue"])
    sql = f"SELECT issue, sum(failures)::BIGINT FROM {counted} WHERE issue IS NOT NULL GROUP BY 1"
    return dict(rows.tuples(sql, *values))


def described(rows: Rows, filter: EventFilter, ids: Collection[str]) -> list[IssueTotal]:
    """Return these issues' failures, with what each issue keeps of its events."""
    rows.describe_issues(ids)
    counted, values = range_counts.subquery(rows, replace(filter, failure=True), ["issue"])
    sql = f"""
        SELECT id, summed.failures, summed.last_seen, title, tag, error_type, site, origin,
            is_overflow AS is_mixed
        FROM (
            SELECT issue AS id, sum(failures)::BIGINT AS failures, max(last_failure) AS last_seen
            FROM {counted} WHERE failures > 0 AND issue {AMONG} GROUP BY issue
        ) AS summed JOIN issues USING (id) ORDER BY id
    """
    return rows.load(IssueTotal, sql, *values, as_json(list(ids)))


def _events(rows: Rows, filter: EventFilter) -> Sql:
    # A record that only repeats another has no weight.
    where, values = all_of(filter.where(), Sql("(failure OR site IS NOT NULL) AND weight > 0", []))
    events = queries.latest_of_each(rows, filter)
    return Sql(with_survivors(f"(FROM {events} WHERE {where})"), values)


def _even_share(sizes: list[int], budget: int) -> int:
    """Return the most that one may take, so that all fit the budget and the small stay whole."""
    for taken, size in enumerate(sorted(sizes)):
        share = budget // (len(sizes) - taken)
        if size > share:
            return share
        budget -= size
    return max(sizes)


def _with_texts(rows: Rows, events: str, chosen: list[tuple[int, int, datetime]]) -> list[Variant]:
    """Return the groups, each with the texts of the event whose id it has."""
    groups = [{"id": id, "count": count, "last_seen": seen} for id, count, seen in chosen]
    shape = '[{"id": "BIGINT", "count": "BIGINT", "last_seen": "TIMESTAMP"}]'
    sql = f"""
        SELECT issue, failure, count, last_seen, tag, level, left(message, 2000) AS message,
            cut OR length(message) > 2000 AS cut, error_type, left(error, 1000) AS error,
            right(coalesce(traceback, fields ->> '/handled/traceback'), {_LONGEST_TRACE:d})
                AS traceback,
            site, fields ->> '/swallowed_by' AS swallowed_by, {_CALLER} AS caller
        FROM {with_survivors(events)}
        JOIN (SELECT unnest(from_json(?, '{shape}'), max_depth := 2)) USING (id) ORDER BY id
    """
    return rows.load(Variant, sql, as_json(groups))
