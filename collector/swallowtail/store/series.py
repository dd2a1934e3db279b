"""Reads hourly failures for the trend rules: of a whole tag or untagged issue, and of its parts.

A part is a host, a service, a release or, under a tag, an issue.
"""

from collections.abc import Collection
from datetime import datetime

from msgspec import Struct

from swallowtail.model.bars import HOUR, whole_hour
from swallowtail.model.issues import is_archived
from swallowtail.rules.context import epoch_hour
from swallowtail.rules.trend.series import (
    FEWEST_FAILURES,
    HISTORY,
    RECENT,
    WHOLE,
    FailureSeries,
    SeriesScope,
)
from swallowtail.store import releases, series_rows
from swallowtail.store.archive_tables import Key
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.rows import Rows, as_json

# Every query takes the start of the history as $1, and the start of what is recent as $2.
_AMONG_KEYS = """key IN (SELECT unnest(from_json($3, '["VARCHAR"]')))"""
_SERIES = "key, environment, part, name"

# The end of a query, which makes one row for each series.
# The query's `wanted` has the hourly rows, with a `part` (such as 'host') and its `name`.
_AS_SERIES = f"""
FROM (
    SELECT {_SERIES}, any_value(tag) AS tag, max(last_failure) AS last_seen,
        max(greatest(known_from, counted_from)) AS known_from, max(members) AS members,
        max(peers) AS peers, min(released) AS released, bool_or(may_rise) AS may_rise,
        count(DISTINCT (host, service, version, issue)) > 1 AS has_parts,
        list(DISTINCT logged_in) AS logged_in, list(DISTINCT feed) AS feeds,
        list(DISTINCT host) FILTER (last_failure >= $2) AS hosts,
        list(DISTINCT service) FILTER (last_failure >= $2) AS services
    FROM (
        SELECT * EXCLUDE (hour, failures, last_failure), max(last_failure) AS last_failure
        FROM wanted GROUP BY ALL
    ) GROUP BY {_SERIES}
) JOIN (
    SELECT {_SERIES}, list(hour) AS hours, list(failures) AS failures FROM (
        SELECT {_SERIES}, hour, sum(failures)::BIGINT AS failures FROM wanted GROUP BY ALL
    ) GROUP BY {_SERIES}
) USING ({_SERIES}) ORDER BY {_SERIES}
"""

# There are far more issues and parts than tags, so only those that are up at all reach the real
# test. Each stretch is set against the same hours of earlier days, which cancels the daily cycle.
# These take the present epoch hour as $5.
_SUMS = """
sum(failures) AS total,
sum(if($5 - hour < 6, failures, 0)) AS in_hours,
sum(if(($5 - hour) % 24 < 6, failures, 0)) AS at_those_hours,
sum(if($5 - hour < 24, failures, 0)) AS in_day,
sum(if($5 - hour < 168, failures, 0)) AS in_week
"""


def _is_up(first_hour: str, deviations: int) -> str:
    """Return a test of whether a group of `_SUMS` is up at all, in a history from that hour on."""
    stretches = [
        ("in_hours", "at_those_hours - in_hours", 1),
        ("in_day", "total - in_day", 1),
        ("in_week", "total - in_week", 7),
    ]
    tests = []
    for latest, before, days in stretches:
        days_before = f"greatest(($5 - {first_hour}) // 24 + 1 - {days}, 1)"
        usual = f"(greatest(sum({before}), 0) * {days} / {days_before})"
        margin = f"greatest(5, {deviations} * sqrt({usual}), 0.15 * {usual})"
        tests.append(f"sum({latest}) - {usual} >= {margin}")
    return " OR ".join(tests)


def _begins_run(days: str) -> str:
    """Return a test that the latest days have failures, at least $4, and the $6 before have none.

    `days` has a bit for each day with a failure, and the latest day's is the lowest.
    """
    run = f"bit_count({days} & ~({days} + 1))"
    return f"({run} >= $4 AND ({days} >> {run}) & ((1::BIGINT << $6) - 1) = 0)"


_WHOLES = f"""
WITH {series_rows.TABLES}, sums AS MATERIALIZED (
    SELECT key, environment, host, service, any_value(tag) AS tag, min(hour) AS hour,
        max(last_failure) AS last_failure, {_SUMS},
        bit_or(if(failures > 0, 1::BIGINT << ($5 // 24 - hour // 24), 0)) AS days
    FROM failing WHERE hour <= $5 GROUP BY key, environment, host, service
), recent AS MATERIALIZED (
    SELECT key, environment, any_value(tag) AS tag, bit_or(days) AS days, sum(total) AS whole
    FROM sums GROUP BY key, environment
    HAVING {_AMONG_KEYS} OR (max(last_failure) >= $2 AND whole >= $4)
), up AS (
    SELECT DISTINCT key, environment, true AS is_up
    FROM sums SEMI JOIN (FROM recent WHERE whole >= {FEWEST_FAILURES}) USING (key, environment)
    GROUP BY key, environment, GROUPING SETS ((), (host), (service))
    HAVING {_is_up("(SELECT min(hour) FROM sums)", deviations=3)}
), chosen AS MATERIALIZED (
    SELECT key, environment,
        tag IS NOT NULL OR is_up IS NOT NULL OR {_AMONG_KEYS} AS may_rise
    FROM recent LEFT JOIN up USING (key, environment)
    WHERE may_rise OR {_begins_run("if(days & 1 = 1, days, days >> 1)")}
), wanted AS MATERIALIZED (
    SELECT *, '' AS part, '' AS name, 0 AS known_from, 1 AS members, NULL AS released, 0 AS peers
    FROM failing JOIN chosen USING (key, environment)
) {_AS_SERIES}
"""
_ANY_WORTH_A_LOOK = f"""
SELECT max(hour) >= $2 AND (sum(failures) >= {FEWEST_FAILURES} OR count(DISTINCT hour::DATE) >= $3)
FROM hourly WHERE hour >= $1 AND failures > 0
"""
# Without an environment as $7, it is of them all together.
_NARROWED = f"""
WITH {series_rows.TABLES}, {releases.TABLES}, own AS (
    FROM counted WHERE $3 IN (key, issue) AND ($7::VARCHAR IS NULL OR environment = $7)
), wanted AS MATERIALIZED (
    SELECT c.* REPLACE (
        $3 AS key,
        if(min(environment) OVER () = max(environment) OVER (), environment, '') AS environment,
        greatest(
            c.known_from,
            if($4::VARCHAR IS NULL, 0, hosts.known_from),
            if($5::VARCHAR IS NULL, 0, services.known_from),
            if(issue = $3, issue_from, 0)
        ) AS known_from
    ), '' AS part, '' AS name, 0 AS peers, true AS may_rise
    FROM (
        SELECT *, 0 AS known_from, 1 AS members, NULL AS released
        FROM own WHERE $6::VARCHAR IS NULL UNION ALL
        {releases.rows_of_releases("own")} AND r.version = $6
    ) c JOIN hosts USING (host) JOIN services USING (service)
    WHERE ($4 IS NULL OR c.host = $4) AND ($5 IS NULL OR c.service = $5)
) {_AS_SERIES}
"""


def _by_part(counted: str) -> str:
    """Return a query that has each row of `counted` under its host, service, issue and releases."""
    return f"""
    SELECT c.*, known_from, 1 AS members, NULL AS released, 'host' AS part, host AS name
    FROM {counted} c JOIN hosts USING (host)
    UNION ALL
    SELECT c.*, known_from, 1, NULL, 'service', service
    FROM {counted} c JOIN services USING (service)
    UNION ALL
    SELECT *, issue_from, 1, NULL, 'issue', issue FROM {counted} WHERE issue <> key
    UNION ALL
    SELECT *, 'version', version FROM (
        {releases.rows_of_releases(counted)}
        AND (is_current OR r.version IN (SELECT name FROM held WHERE part = 'version'))
    )
    """


_HELD = as_json([dict.fromkeys(("key", "part", "name"), "VARCHAR")])
_PARTS = f"""
WITH {series_rows.TABLES}, {releases.TABLES}, held AS (
    SELECT unnest(from_json($4, '{_HELD}'), max_depth := 2)
), sums AS MATERIALIZED (
    SELECT key, environment, host, service, version, issue, min(hour) AS hour, 0 AS issue_from,
        NULL AS last_failure, {_SUMS}
    FROM failing WHERE hour <= $5 AND ({_AMONG_KEYS} OR key IN (SELECT key FROM held))
    GROUP BY key, environment, host, service, version, issue
), chosen AS MATERIALIZED (
    SELECT {_SERIES}, true AS may_rise,
        count(*) FILTER (part <> 'issue' OR total <> whole)
            OVER (PARTITION BY key, environment) AS peers
    FROM (
        SELECT {_SERIES}, sum(total) AS total, {_is_up("min(hour)", deviations=2)} AS is_up
        FROM ({_by_part("sums")}) GROUP BY {_SERIES}
    ) JOIN (
        SELECT key, environment, sum(total) AS whole FROM sums GROUP BY key, environment
    ) USING (key, environment)
    QUALIFY (is_up AND total <> whole AND {_AMONG_KEYS})
        OR (key, part, name) IN (SELECT (key, part, name) FROM held)
), of_chosen AS MATERIALIZED (
    FROM failing SEMI JOIN chosen USING (key, environment)
), wanted AS MATERIALIZED (
    FROM ({_by_part("of_chosen")}) JOIN chosen USING ({_SERIES})
) {_AS_SERIES}
"""


class _SeriesRow(Struct):
    """One row of a query that ends with `_AS_SERIES`."""

    key: str
    environment: str
    part: str
    name: str
    tag: str | None
    last_seen: datetime | None
    known_from: int
    members: int
    peers: int
    released: int | None
    may_rise: bool
    has_parts: bool
    logged_in: list[str]
    feeds: list[str]
    hosts: list[str] | None
    services: list[str] | None
    hours: list[int]
    failures: list[int]  # for each of `hours`


class _FailuresFrom(Struct):
    first: datetime
    failures: int


def wholes(
    rows: Rows, now: datetime, also: Collection[str], fewest: int, quiet_days: int
) -> list[FailureSeries]:
    """Return the series of the keys in `also`, and of the others that are worth a look."""
    if not also and not rows.value(_ANY_WORTH_A_LOOK, *_first_parameters(now), fewest):
        return []  # the real query takes far longer to plan than this one to run
    keys = as_json(list(also))
    values = (keys, fewest, epoch_hour(now), min(quiet_days, HISTORY.days))
    found = rows.load(_SeriesRow, _WHOLES, *_first_parameters(now), *values)
    return [_series(row, WHOLE) for row in found]


def rising_parts(
    rows: Rows, now: datetime, keys: Collection[str], also: Collection[tuple[str, SeriesScope]]
) -> list[FailureSeries]:
    """Return each part in which one of `keys` may be up, and `also`."""
    held = [
        {"key": key, "part": part, "name": name}
        for key, scope in also
        for part, name in scope.names.items()
    ]
    found = rows.load(
        _SeriesRow,
        _PARTS,
        *_first_parameters(now),
        as_json(list(keys)),
        as_json(held),
        epoch_hour(now),
    )
    return [_series(row, SeriesScope(**{row.part: row.name})) for row in found]


def narrowed(
    rows: Rows, now: datetime, key: str, environment: str | None, scope: SeriesScope
) -> FailureSeries | None:
    """Return a key's series within a scope, or None if it has had no event in the history."""
    _fill_hourly(rows, now, key)
    found = rows.load(
        _SeriesRow,
        _NARROWED,
        *_first_parameters(now),
        key,
        scope.host,
        scope.service,
        scope.version,
        environment,
    )
    if not found:
        return None
    return _series(found[0], scope)


def failure_times(
    rows: Rows, series: FailureSeries, since: datetime, until: datetime
) -> list[tuple[datetime, int]]:
    """Return the failures of each second. Once events have expired, return those of each hour."""
    events, values = series_rows.of_series("events", series)
    hours, _ = series_rows.of_series("hourly", series)
    for sql in (
        f"SELECT min(time) AS first, sum(weight) AS failures {events} AND failure "
        "AND time >= ? AND time < ? GROUP BY date_trunc('second', time) ORDER BY first",
        f"SELECT min(first_seen) AS first, sum(failures) AS failures {hours} AND failures > 0 "
        "AND hour >= ? AND hour < ? GROUP BY hour ORDER BY first",
    ):
        found = rows.load(_FailuresFrom, sql, *values, since, until)
        if found:
            return [(row.first, row.failures) for row in found]
    return []


def _fill_hourly(rows: Rows, now: datetime, key: str) -> None:
    """Give an archive's scratch store as much of the rollup as one key's series is made from.

    That is the key's own hours, and for each place only its events, and when it began and ended.
    """
    if not rows.archive:
        return
    since = whole_hour(now - HISTORY)
    keys: list[Key] = ["host", "service", "version", "feed", "environment"]
    own = (
        EventFilter(issue=key, since=since)
        if is_archived(key)
        else EventFilter(tag=key, since=since)
    )
    hours = rows.archive.counts(own, [*keys, "tag", "issue"], each_hour=True)
    places = rows.archive.counts(EventFilter(), keys, [since + HOUR])
    columns = f"{', '.join(keys)}, first_seen, last_seen"
    rows.run(
        f"""
        INSERT INTO hourly BY NAME
        SELECT {columns}, hour, 0 AS events, failures, tag, issue, last_failure FROM {hours}
        UNION ALL SELECT {columns}, hour, events, 0, NULL, NULL, NULL FROM {places}
        UNION ALL SELECT {columns}, date_trunc('hour', last_seen), 0, 0, NULL, NULL, NULL
        FROM {places}
        """
    )


def _first_parameters(now: datetime) -> tuple[datetime, datetime]:
    return now - HISTORY, now - RECENT


def _series(row: _SeriesRow, scope: SeriesScope) -> FailureSeries:
    return FailureSeries(
        key=row.key,
        tag=row.tag,
        environment=row.environment or None,
        logged_in=row.logged_in,
        scope=scope,
        failures=dict(zip(row.hours, row.failures, strict=True)),
        feeds=sorted(row.feeds),
        hosts=sorted(row.hosts or ()),
        services=sorted(row.services or ()),
        last_seen=row.last_seen,
        known_from=row.known_from,
        peers=row.peers,
        members=row.members,
        released=row.released,
        may_rise=row.may_rise,
        has_parts=row.has_parts,
    )
