"""The totals behind `compare`. They come from the rollups, which outlive events."""

from datetime import datetime

from msgspec import Struct

from swallowtail.model.answers.comparison import ComparedIssue, ReleaseRun, ServiceCount
from swallowtail.store import range_counts
from swallowtail.store.archive_tables import Key
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.rows import Rows
from swallowtail.store.sql import Sql

_RELEASE_RUNS = """
WITH hours AS (
    SELECT host, service, version, hour, min(first_seen) AS first, max(last_seen) AS last,
        list(DISTINCT feed) AS feeds
    FROM {hourly} WHERE version IS NOT NULL AND {where} GROUP BY ALL
), numbered AS (
    SELECT *, dense_rank() OVER (PARTITION BY host, service ORDER BY hour)
        - row_number() OVER (PARTITION BY host, service, version ORDER BY hour) AS run_number
    FROM hours
)
SELECT host, service, version, min(first) AS first_seen, max(last) AS last_seen,
    list_sort(list_distinct(flatten(list(feeds)))) AS feeds
FROM numbered GROUP BY host, service, version, run_number
ORDER BY first_seen, host, service, version
"""


class WorstHours(Struct):
    """A tag's failures in its worst two hours running."""

    key: str
    failures: int
    hour: datetime  # the later of the two


def by_service(rows: Rows, filter: EventFilter) -> list[ServiceCount]:
    """Return each tag's counts in each service."""
    keys: list[Key] = ["tag", "service", "version", "feed", "environment"]
    counted, values = range_counts.subquery(rows, filter, keys)
    sql = f"""
        SELECT coalesce(tag, '') AS key, service, sum(events)::BIGINT AS events,
            sum(failures)::BIGINT AS failures, list_sort(list(DISTINCT feed)) AS feeds,
            list_sort(list_distinct(list(DISTINCT environment))) AS environments,
            coalesce(sum(failures) FILTER (version IS NULL), 0)::BIGINT AS unversioned
        FROM {counted} GROUP BY ALL ORDER BY key, service
    """
    return rows.load(ServiceCount, sql, *values)


def issues(rows: Rows, news: Sql) -> list[ComparedIssue]:
    """Return the issues of a query from `issue_news`, less those that go on from the baseline."""
    if rows.archive:
        sql = f"SELECT id FROM ({news.text}) WHERE news IS NOT NULL"
        rows.describe_issues([id for (id,) in rows.tuples(sql, *news.values)])
    sql = f"FROM ({news.text}) WHERE news IS NOT NULL ORDER BY id"
    return rows.load(ComparedIssue, sql, *news.values)


def worst_hours(rows: Rows, filter: EventFilter) -> list[WorstHours]:
    """Return each tag's worst two hours. It takes two, because a burst may span an hour's turn."""
    counted, values = range_counts.subquery(rows, filter, ["tag"], each_hour=True)
    sql = f"""
        SELECT key, max(pair)::BIGINT AS failures, arg_max(hour, (pair, hour)) AS hour FROM (
            SELECT key, hour, sum(failures) OVER (
                PARTITION BY key ORDER BY hour RANGE INTERVAL 1 HOUR PRECEDING
            ) AS pair FROM (
                SELECT coalesce(tag, '') AS key, date_trunc('hour', time) AS hour,
                    sum(failures) AS failures
                FROM {counted} WHERE failures > 0 GROUP BY ALL
            )
        ) GROUP BY key
    """
    return rows.load(WorstHours, sql, *values)


def release_runs(rows: Rows, filter: EventFilter) -> list[ReleaseRun]:
    """Return every run of a release on a host, oldest first. A rollback starts another run."""
    where, values = filter.where("hour")
    keys: list[Key] = ["host", "service", "version", "feed"]
    hourly = range_counts.rollup(rows, filter, keys, each_hour=True)
    return rows.load(ReleaseRun, _RELEASE_RUNS.format(hourly=hourly, where=where), *values)
