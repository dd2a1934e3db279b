"""Counts over time, for the dashboard. A filter and a window that come together hold one range."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise

from msgspec import Struct

from swallowtail.model.answers.ranges import Facets, ReleaseMark, SplitShare
from swallowtail.model.bars import HOUR, BarRange, whole_hour
from swallowtail.model.marker_tags import MARKER_KEY
from swallowtail.store import range_counts
from swallowtail.store.archive_tables import Key
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.rows import Rows
from swallowtail.store.sql import Sql, all_of

_SUBJECT_KEY = "coalesce(tag, issue)"
_SPLITS: tuple[Key, ...] = ("host", "service", "environment", "version")
_MOST_RELEASES = 12
_MOST_FACETS = 1000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class DomainBar(Struct):
    """One domain's counts in one bar, of the range or of the period before it."""

    domain: str | None  # null for an unregistered tag, and for no tag
    tagged: bool
    is_before: bool
    bar: int
    events: int
    failures: int
    comparable: int  # failures of the period before, as far into it as the range has got
    records: int  # stored records; meaningful only if the filter `needs_events`


class SubjectTotals(Struct):
    """One subject's failures in a range, and in the period before."""

    key: str
    tag: str | None
    total: int
    previous: int
    last_failure: datetime | None
    out_of: int  # how many subjects failed in the range


class SubjectLifetime(Struct):
    """A subject's first event and last failure, in any range."""

    first_seen: datetime | None
    last_failure: datetime | None


class _SubjectBar(Struct):
    key: str
    bar: int
    failures: int


class _Share(Struct):
    split: str
    name: str | None
    events: int
    failures: int


def by_domain(
    rows: Rows, window: BarRange, filter: EventFilter, domains: Mapping[str, str], *, previous: bool
) -> list[DomainBar]:
    """Return each domain's counts in each bar, and if `previous`, in the period before too.

    `domains` gives the domain of each registered tag, and of each marker's key.
    """
    cuts = window.edges[1:-1]
    if previous:
        if window.step < HOUR:  # longer bars of the period before make do with whole hours
            cuts += [cut - window.span for cut in cuts]
        counted, values = _with_period_before(rows, window, filter, ["tag"], cuts)
    else:
        counted, values = range_counts.subquery(rows, filter, ["tag"], cuts)
        counted = f"(SELECT *, false AS is_before, 0 AS comparable FROM {counted})"
    return rows.load(
        DomainBar,
        f"""
        SELECT domain, tag IS NOT NULL AS tagged, is_before, bar,
            sum(events)::BIGINT AS events, sum(failures)::BIGINT AS failures,
            sum(comparable)::BIGINT AS comparable, sum(records)::BIGINT AS records
        FROM (
            SELECT tag, is_before, {_bar_of(window, "shifted")} AS bar, sum(events) AS events,
                sum(failures) AS failures, sum(comparable) AS comparable, sum(records) AS records
            FROM (SELECT *, if(is_before, time + ?, time) AS shifted FROM {counted}) GROUP BY ALL
        ) LEFT JOIN (SELECT unnest(?::VARCHAR[]) AS key, unnest(?::VARCHAR[]) AS domain)
            ON key = if(list_contains(?::VARCHAR[], tag), tag, {MARKER_KEY})
        GROUP BY ALL
        """,
        window.span,
        *values,
        list(domains),
        list(domains.values()),
        list(domains),
    )


def top_subjects(
    rows: Rows, window: BarRange, filter: EventFilter, limit: int
) -> list[SubjectTotals]:
    """Return the subjects that failed most."""
    counted, values = _with_period_before(rows, window, filter, ["tag", "issue"], [])
    return rows.load(
        SubjectTotals,
        f"SELECT {_SUBJECT_KEY} AS key, any_value(tag) AS tag, count(*) OVER () AS out_of, "
        "sum(if(is_before, 0, failures))::BIGINT AS total, sum(comparable)::BIGINT AS previous, "
        f"max(last_failure) AS last_failure FROM {counted} "
        f"GROUP BY key HAVING total > 0 ORDER BY total DESC, key LIMIT {limit:d}",
        *values,
    )


def failures_by_bar(
    rows: Rows, window: BarRange, filter: EventFilter, keys: Collection[str]
) -> dict[str, list[int]]:
    """Return the failures in each bar for each of these subjects."""
    failures = {key: [0] * window.bars for key in keys}
    if not failures:
        return failures
    cuts = window.edges[1:-1]
    counted, values = range_counts.subquery(rows, filter, ["tag", "issue"], cuts, subjects=keys)
    sql = (
        f"SELECT {_SUBJECT_KEY} AS key, {_bar_of(window, 'time')} AS bar, "
        f"sum(failures)::BIGINT AS failures FROM {counted} "
        f"WHERE {_SUBJECT_KEY} IN (SELECT unnest(?::VARCHAR[])) GROUP BY ALL"
    )
    for row in rows.load(_SubjectBar, sql, *values, list(keys)):
        failures[row.key][row.bar] = row.failures
    return failures


def splits(rows: Rows, filter: EventFilter) -> dict[str, list[SplitShare]]:
    """Return events and failures by each of `_SPLITS`, most failures first."""
    counted, values = range_counts.subquery(rows, filter, _SPLITS)
    columns = ", ".join(_SPLITS)
    cases = " ".join(f"WHEN grouping({column}) = 0 THEN '{column}'" for column in _SPLITS)
    sql = (
        f"SELECT CASE {cases} END AS split, coalesce({columns}) AS name, "
        f"sum(events)::BIGINT AS events, sum(failures)::BIGINT AS failures FROM {counted} "
        f"GROUP BY GROUPING SETS ({columns}) ORDER BY 4 DESC, name"
    )
    shares: dict[str, list[SplitShare]] = {column: [] for column in _SPLITS}
    for row in rows.load(_Share, sql, *values):
        if row.name is not None:
            shares[row.split].append(SplitShare(row.name, row.events, row.failures))
    return shares


def lifetime(rows: Rows, filter: EventFilter) -> SubjectLifetime:
    counted, values = range_counts.subquery(rows, filter.at_any_time(), [])
    sql = f"SELECT min(time) AS first_seen, max(last_failure) AS last_failure FROM {counted}"
    (found,) = rows.load(SubjectLifetime, sql, *values)
    return found


def releases(
    rows: Rows, window: BarRange, filter: EventFilter, services: Collection[str]
) -> list[ReleaseMark]:
    """Return when each version reached these services, on the filter's host and environment.

    A service's first version is where its logs begin, so it is no release.
    """
    place = EventFilter(host=filter.host, environment=filter.environment)
    hourly = range_counts.rollup(rows, place, ["service", "version"])
    in_place = place.where()
    shown = EventFilter(version=filter.version, since=window.since, until=window.until).where()
    latest_first = rows.load(
        ReleaseMark,
        f"""
        SELECT version, min(time) AS time FROM (
            SELECT version, min(first_seen) AS time FROM {hourly}
            WHERE version IS NOT NULL AND {in_place.text}
                AND service IN (SELECT unnest(?::VARCHAR[]))
            GROUP BY service, version
            QUALIFY row_number() OVER (PARTITION BY service ORDER BY time) > 1
        ) WHERE {shown.text} GROUP BY version ORDER BY 2 DESC LIMIT {_MOST_RELEASES}
        """,
        *in_place.values,
        services,
        *shown.values,
    )
    return latest_first[::-1]


def reaches_period_before(rows: Rows, window: BarRange) -> bool:
    """Return whether the logs reach back through the period before, to within one bar."""
    hourly = range_counts.rollup(rows, EventFilter(), [])
    first: datetime | None = rows.value(f"SELECT min(first_seen) FROM {hourly}")
    return first is not None and first <= window.since - window.span + window.step


def facets(rows: Rows, window: BarRange) -> Facets:
    """Return the tags, hosts, services and environments that were seen in the range."""
    hours = EventFilter(since=whole_hour(window.since), until=window.until)
    tags = range_counts.rollup(rows, hours, ["tag"])  # apart, since tags times hosts are many
    places = range_counts.rollup(rows, hours, ["host", "service", "environment"])
    in_range = hours.where("hour")
    return Facets(
        tag=names_in(rows, tags, "tag", in_range),
        host=names_in(rows, places, "host", in_range),
        service=names_in(rows, places, "service", in_range),
        environment=names_in(rows, places, "environment", in_range),
    )


def names_in(rows: Rows, table: str, expression: str, *tests: Sql) -> list[str]:
    """Return the distinct values of an expression, for a filter to offer."""
    where, values = all_of(*tests)
    sql = f"SELECT DISTINCT {expression} FROM {table} WHERE {where} ORDER BY 1 LIMIT {_MOST_FACETS}"
    return [name for (name,) in rows.tuples(sql, *values) if name]


def _bar_of(window: BarRange, column: str) -> str:
    """Return the SQL for the bar that a time falls in. What is later goes in the last bar.

    Bars are equally long except around a change of the clocks, so each run of equal bars is one
    division.
    """
    edges = [(edge - _EPOCH) // timedelta.resolution for edge in window.edges]
    cases = []
    first = 0
    for length, run in groupby(end - start for start, end in pairwise(edges)):
        following = first + len(list(run))
        bar = f"{first} + (epoch_us({column}) - {edges[first]}) // {length}"
        cases.append(f"WHEN epoch_us({column}) < {edges[following]} THEN {bar}")
        first = following
    return f"(CASE {' '.join(cases)} ELSE {window.bars - 1} END)"


def _with_period_before(
    rows: Rows, window: BarRange, filter: EventFilter, by: list[Key], cuts: list[datetime]
) -> Sql:
    """Return the subquery for the range and an equal one before it, with two more columns.

    `is_before` tells them apart. `comparable` is the failures of the period before, cut off as far
    into it as the range has got.
    """
    reached = window.end - window.span
    both = replace(filter, since=window.since - window.span)
    counted, values = range_counts.subquery(rows, both, by, [window.since, reached, *cuts])
    sql = (
        f"(SELECT *, time < ? AS is_before, if(time < ?, failures, 0) AS comparable FROM {counted})"
    )
    return Sql(sql, [window.since, reached, *values])
