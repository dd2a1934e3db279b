"""The totals behind `report`. Counts come from the rollups, which outlive events."""

from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct

from swallowtail.model.alerts import Alert, FailureRun, RetryHistory
from swallowtail.model.answers.review import (
    AcknowledgementTotals,
    ErrorExample,
    FollowingRelease,
    RouteTotals,
)
from swallowtail.model.bars import DAY, HOUR
from swallowtail.store import queries, range_counts
from swallowtail.store.event_filter import FURTHEST_ZONE, EventFilter
from swallowtail.store.merged_issues import with_survivors
from swallowtail.store.review_issues import ISSUE_TAGS
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.sql import AMONG

_FETCHED_AT_ONCE = 2048
_MOST_EXAMPLES = 5000
# A tag, or an issue that was asked for, or "" for the rest of the untagged.
_KEY = f"coalesce(tag, issue_tag, if(issue {AMONG}, issue, ''))"
_TAGGED = f"LEFT JOIN {ISSUE_TAGS} USING (issue)"

_EXAMPLES = f"""
WITH chosen AS (
    SELECT coalesce(tag, issue_tag, issue, '') AS key, issue AS survivor,
        sum(weight)::BIGINT AS failures,
        arg_max(id, (weight > 0, time, id)) AS id  -- an echo says less than the crash itself
    FROM {with_survivors("(FROM {events} WHERE failure AND {where})")} {_TAGGED}
    WHERE corruption IS NOT NULL OR ? OR issue {AMONG}
    GROUP BY key, issue, corruption ORDER BY failures DESC, id LIMIT {_MOST_EXAMPLES}
)
SELECT key, survivor AS issue, failures, time, error_type, left(error, 300) AS error,
    left(message, 300) AS message, origin::JSON AS origin, corruption, contention, source, line
FROM chosen JOIN {{events}} USING (id) ORDER BY failures DESC, id
"""
_HISTORIES = f"""
WITH days AS (
    -- Hours stamped up to a time zone's error ahead of the clock go in the last day.
    SELECT {_KEY} AS key,
        least(if(ago BETWEEN -{FURTHEST_ZONE // HOUR} AND 0, 0, floor(ago / 24)), ?)::BIGINT AS age,
        sum(failures)::BIGINT AS failures, list(DISTINCT feed) AS feeds
    FROM (
        SELECT *, ? - epoch(hour) / 3600 AS ago FROM {with_survivors("{hourly}")} WHERE {{where}}
    ) {_TAGGED} GROUP BY key, age
)
SELECT key, sum(failures)::BIGINT AS failures, list_distinct(flatten(list(feeds))) AS feeds,
    coalesce(list([age, failures]) FILTER (age >= 0 AND age < ?), []) AS recent
FROM days GROUP BY key ORDER BY key
"""


class KeyTotals(Struct):
    """One key's failures in a period."""

    key: str
    failures: int
    last_failure: datetime | None
    hosts: list[str]


class KeyHistory(Struct):
    """One key's failures for as long as the rollups go back."""

    key: str
    failures: int
    feeds: list[str]
    recent: list[tuple[int, int]]  # a day's age, where the last 24 hours are 0, and its failures


class DistinctError(NamedTuple):
    """The failures that share a tag and an issue, and the words of the latest."""

    issue: str
    failures: int
    corruption: str | None
    contention: bool
    error_type: str | None
    text: str
    tag: str


def totals(rows: Rows, filter: EventFilter, issues: Collection[str]) -> list[KeyTotals]:
    """Return each key's totals. The given issues are keys of their own."""
    counted, values = range_counts.subquery(rows, filter, ["tag", "issue", "host"])
    sql = f"""
        SELECT {_KEY} AS key, sum(failures)::BIGINT AS failures, max(last_failure) AS last_failure,
            coalesce(list_sort(list(DISTINCT host) FILTER (failures > 0)), []) AS hosts
        FROM {counted} {_TAGGED} GROUP BY key
    """
    return rows.load(KeyTotals, sql, as_json(list(issues)), *values)


def histories(
    rows: Rows, last_hour: int, days: int, issues: Collection[str], environment: str | None
) -> list[KeyHistory]:
    """Return the history of each key ever seen, with so many days up to `last_hour` apart."""
    filter = EventFilter(environment=environment)
    end = datetime.fromtimestamp(last_hour * 3600, UTC) + HOUR
    cuts = [end + FURTHEST_ZONE, *(end - age * DAY for age in range(1, days + 1))]
    hourly = range_counts.rollup(rows, filter, ["tag", "issue", "feed"], cuts)
    where, values = filter.where()
    sql = _HISTORIES.format(hourly=hourly, where=where)
    return rows.load(KeyHistory, sql, as_json(list(issues)), days, last_hour, *values, days)


def examples(rows: Rows, filter: EventFilter, issues: Collection[str] | None) -> list[ErrorExample]:
    """Return the latest record of these issues, or of all, and of each that shows corruption."""
    where, values = filter.where()
    sql = _EXAMPLES.format(events=queries.latest_of_each(rows, filter), where=where)
    return rows.load(ErrorExample, sql, *values, issues is None, as_json(list(issues or ())))


def distinct_errors(rows: Rows, filter: EventFilter) -> Iterator[DistinctError]:
    """Yield every issue's error. There may be very many, so they are never all in memory."""
    where, values = filter.where()
    events = queries.latest_of_each(rows, filter)
    sql = f"""
        SELECT survivor, failures, corruption, contention, error_type,
            left(coalesce(nullif(error, ''), message), 300), coalesce(tag, '')
        FROM {events} JOIN (
            SELECT issue AS survivor, arg_max(id, (weight > 0, id)) AS id,
                sum(weight)::BIGINT AS failures
            FROM {with_survivors(f"(FROM {events} WHERE failure AND {where})")}
            GROUP BY tag, issue, corruption, contention
        ) USING (id)
    """
    result = rows.run(sql, *values)
    while fetched := result.fetchmany(_FETCHED_AT_ONCE):
        yield from map(DistinctError._make, fetched)


def alerts_about(rows: Rows, rule: str, issues: Collection[str]) -> list[Alert]:
    """Return a rule's alerts about these issues, the latest first."""
    sql = f"FROM alerts WHERE rule = ? AND issue {AMONG} ORDER BY opened_at DESC, id"
    return rows.load(Alert, sql, rule, as_json(list(issues)))


def following_releases(rows: Rows, environment: str | None) -> list[FollowingRelease]:
    """Return the latest releases that followed another of their service."""
    filter = EventFilter(environment=environment)
    hourly = range_counts.rollup(rows, filter, ["service", "version", "host"])
    where, values = filter.where()
    sql = f"""
        SELECT service, version, min(first_seen) AS first_seen,
            list_sort(list(DISTINCT host)) AS hosts,
            lag(version) OVER (PARTITION BY service ORDER BY min(first_seen), version) AS follows
        FROM {hourly} WHERE version IS NOT NULL AND {where} GROUP BY service, version
        QUALIFY follows IS NOT NULL ORDER BY 3 DESC, service LIMIT 1000
    """
    return rows.load(FollowingRelease, sql, *values)


def damage_feeds(rows: Rows) -> dict[str, list[str]]:
    """Return the feeds that have reported each engine's corruption."""
    sql = "SELECT engine, list_sort(list(DISTINCT feed)) FROM damage GROUP BY engine"
    return dict(rows.tuples(sql))


def retries(rows: Rows) -> list[RetryHistory]:
    """Return what is known of each tag's retries."""
    return rows.load(RetryHistory, "FROM retries")


def unhealed(rows: Rows, environment: str | None) -> list[FailureRun]:
    """Return each tag's longest runs of failures that no success has ended."""
    where, values = EventFilter(environment=environment).where()
    sql = f"""
        FROM runs WHERE {where}
        QUALIFY row_number() OVER (PARTITION BY tag ORDER BY failures DESC, id) <= 5
        ORDER BY failures DESC, id
    """
    return rows.load(FailureRun, sql, *values)


def routes(rows: Rows) -> list[RouteTotals]:
    """Return the deliveries' totals for each owner and receiver."""
    sql = """
        SELECT owner, receiver, count(*) FILTER (state = 'delivered') AS delivered,
            count(*) FILTER (state = 'delivered' AND list_contains(
                json_extract_string(notice, '$.alerts[*].reason'), 'escalation'
            )) AS escalations,
            count(*) FILTER (state = 'owed' AND error IS NOT NULL) AS failing,
            max(finished) FILTER (state = 'delivered') AS last_delivered,
            max(finished) FILTER (state = 'abandoned' AND error IS NOT NULL) AS last_given_up
        FROM outbox GROUP BY ALL ORDER BY owner, receiver
    """
    return rows.load(RouteTotals, sql)


def receivers_reached(rows: Rows) -> dict[str, list[str]]:
    """Return, for each alert, who has had a notice of it since it last opened."""
    sql = """
        SELECT alert, list_sort(list(DISTINCT receiver))
        FROM (
            SELECT unnest(alerts) AS alert, receiver, created FROM outbox WHERE state = 'delivered'
        ) JOIN alerts ON id = alert AND created >= opened_at
        GROUP BY alert
    """
    return dict(rows.tuples(sql))


def acknowledgements(rows: Rows) -> AcknowledgementTotals:
    """Return how many alerts were ever acknowledged, and when the last was."""
    sql = """
        SELECT count(DISTINCT alert) AS alerts, max(time) AS last
        FROM timeline WHERE kind = 'acknowledged'
    """
    return rows.load(AcknowledgementTotals, sql)[0]
