"""Exact counts for any range: the hourly rollup for whole hours, and events for the rest.

Every total on a page or in a report is a sum over `subquery`, so each agrees with the list of the
same filter.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime

from msgspec import Struct

from swallowtail.model.bars import whole_hour
from swallowtail.model.clock_skew import TOLERANCE, ClockSkew
from swallowtail.store.archive_tables import Key
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.merged_issues import with_survivors
from swallowtail.store.rows import Rows
from swallowtail.store.sql import Sql, all_of, joined, placeholders
from swallowtail.store.transaction import ROLLUP_FINGERPRINT

_KEYS = "tag, fingerprint, host, service, version, feed, environment, issue"
_EVENT_KEYS = _KEYS.replace("fingerprint", f"{ROLLUP_FINGERPRINT} AS fingerprint")
_FAILURES = "if(failure, weight, 0)"


class TagTotals(Struct):
    """One tag's counts in a range."""

    tag: str
    count: int
    failures: int
    first_seen: datetime
    last_seen: datetime


class _EventsAhead(Struct):
    events: int
    hosts: list[str]
    latest: datetime


def tag_totals(rows: Rows, filter: EventFilter) -> list[TagTotals]:
    counted, values = subquery(rows, replace(filter, tagged=True), ["tag"])
    return rows.load(
        TagTotals,
        "SELECT tag, sum(events)::BIGINT AS count, sum(failures)::BIGINT AS failures, "
        f"min(time) AS first_seen, max(last_seen) AS last_seen FROM {counted} GROUP BY tag",
        *values,
    )


def ahead(rows: Rows, filter: EventFilter, now: datetime) -> ClockSkew | None:
    """Return what `filter` selects of the events that are stamped later than `now`, if any."""
    since = max(filter.since or now, now + TOLERANCE)
    if filter.until and filter.until <= since:
        return None
    counted, values = subquery(rows, replace(filter, since=since), ["host"])
    found = rows.load(
        _EventsAhead,
        "SELECT sum(events)::BIGINT AS events, list_sort(list(DISTINCT host)) AS hosts, "
        f"max(last_seen) AS latest FROM {counted} WHERE events > 0 HAVING count(*) > 0",
        *values,
    )
    if not found:
        return None
    (totals,) = found
    return ClockSkew(totals.events, totals.hosts, (totals.latest - now).total_seconds())


def rollup(
    rows: Rows,
    filter: EventFilter,
    by: Collection[Key],
    cuts: Iterable[datetime] = (),
    *,
    each_hour: bool = False,
) -> str:
    """Return the name of a table like `hourly`, for a query that applies the filter itself.

    The query may read only the keys `by`, and those that the filter tests. Unless it asks for
    `each_hour`, a row may sum up all the hours between two `cuts`, under the first of them.
    """
    if rows.archive:
        return rows.archive.counts(filter, by, cuts, each_hour=each_hour)
    return "hourly"


def subquery(
    rows: Rows,
    filter: EventFilter,
    by: Collection[Key],
    cuts: Iterable[datetime] = (),
    *,
    each_hour: bool = False,
    subjects: Collection[str] | None = None,
) -> Sql:
    """Return a subquery whose rows add up to the events that `filter` selects.

    Its columns are the keys `by`, `time`, `last_seen`, `last_failure`, `events`, `failures` and
    `records`, which is right only if the filter `needs_events`. `issue` is the survivor of a merge.
    A row's events all lie on the same side of each of `cuts` as its `time` does, and with
    `each_hour`, in the same hour. With `subjects`, which are tags and untagged issues, only their
    rows, and of the counts only `failures`, are sure to be there.
    """
    if rows.archive:
        hourly = rows.archive.counts(filter, by, cuts, each_hour=each_hour, subjects=subjects)
        return Sql(f"(SELECT * EXCLUDE (hour, first_seen), first_seen AS time FROM {hourly})", [])
    if filter.needs_events:
        return _union([_from_events(filter)])

    # The rollup cannot tell which side of a moment an event lies on within its hour.
    moments = [moment for moment in (filter.since, filter.until, *cuts) if moment]
    split_hours = sorted({whole_hour(moment) for moment in moments if moment != whole_hour(moment)})
    parts = [_from_rollup(filter, split_hours)]
    if split_hours:
        parts.append(_from_events(filter, _in_hours("time", split_hours)))
        parts.append(_expired(filter, split_hours))
    if filter.horizon:
        parts.append(_from_events(filter, Sql("time >= ?", [filter.horizon.at])))
    return _union(parts)


def _from_events(filter: EventFilter, *more_tests: Sql) -> Sql:
    where, values = all_of(filter.where(), *more_tests)
    sql = (
        f"SELECT {_EVENT_KEYS}, time, time AS last_seen, if(failure, time, NULL) AS last_failure, "
        f"weight AS events, {_FAILURES} AS failures, 1 AS records FROM events WHERE {where}"
    )
    return Sql(sql, values)


def _from_rollup(filter: EventFilter, split_hours: list[datetime]) -> Sql:
    """Select the rollup's rows for the hours that nothing splits, up to the horizon."""
    until = filter.horizon.at if filter.horizon else filter.until
    where = replace(filter, until=until, horizon=None, failure=None).where("hour")
    if split_hours:
        is_split = _in_hours("hour", split_hours)
        where = all_of(where, Sql(f"NOT {is_split.text}", is_split.values))
    sql = (
        f"SELECT {_KEYS}, first_seen AS time, last_seen, last_failure, "
        f"{_counting_column(filter)} AS events, failures, 0 AS records "
        f"FROM hourly WHERE {where.text}"
    )
    return Sql(sql, where.values)


def _expired(filter: EventFilter, hours: list[datetime]) -> Sql:
    """Select what the rollup counts in these hours beyond the events that retention has left.

    Their own times are gone. They count at the time of the first of them, so that ranges which
    meet in such an hour count each exactly once.
    """
    timeless = filter.at_any_time()
    rolled_up = all_of(replace(timeless, failure=None).where(), _in_hours("hour", hours))
    kept = all_of(timeless.where(), _in_hours("time", hours))
    in_range = EventFilter(since=filter.since, until=filter.until).where("min(first_seen)")
    sql = f"""
        SELECT {_KEYS}, min(first_seen), min(first_seen),
            if(sum(failures) > 0, min(first_seen), NULL), sum(events)::BIGINT,
            sum(failures)::BIGINT, 0
        FROM (
            SELECT hour, {_KEYS}, first_seen, {_counting_column(filter)} AS events, failures
            FROM hourly WHERE {rolled_up.text}
            UNION ALL
            SELECT date_trunc('hour', time), {_EVENT_KEYS}, NULL, -weight, -{_FAILURES}
            FROM events WHERE {kept.text}
        ) GROUP BY hour, {_KEYS} HAVING sum(events) > 0 AND {in_range.text}
    """
    return Sql(sql, [*rolled_up.values, *kept.values, *in_range.values])


def _counting_column(filter: EventFilter) -> str:
    """Return the name of the rollup's column that counts the filter's events."""
    return "failures" if filter.failure else "events"


def _in_hours(column: str, hours: list[datetime]) -> Sql:
    """Return the test that a time lies in one of these sorted hours."""
    among = f"date_trunc('hour', {column}) IN ({placeholders(len(hours))})"
    # The outer bounds say nothing more, but let DuckDB skip most of a table.
    bounds = f"{column} >= ? AND {column} < ? + INTERVAL 1 HOUR"
    return Sql(f"({bounds} AND {among})", [hours[0], hours[-1], *hours])


def _union(parts: list[Sql]) -> Sql:
    union = joined(" UNION ALL ", parts)
    return Sql(with_survivors(f"({union.text})"), union.values)
