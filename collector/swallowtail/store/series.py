"""Hourly failures for the trend rules: of a tag as a whole, and on a host, service or release.

An untagged fingerprint stands in for a tag. Lock errors that are a specimen's collateral are left
out, since they are its symptom.
"""

from collections.abc import Collection
from datetime import datetime

from swallowtail.alerting.context import epoch_hour
from swallowtail.alerting.series import HISTORY, RECENT, WHOLE, Scope, Series
from swallowtail.store import releases
from swallowtail.store.rows import Row, Rows, as_json

# Every query takes the start of the history as $1, and the start of what is recent as $2.
# `epoch` gives a DOUBLE, which `//` does not floor and a cast would round.
_COUNTED = """
counted AS NOT MATERIALIZED (
    SELECT coalesce(tag, fingerprint) AS key, tag, epoch_ms(hour) // 3600000 AS hour, host, service,
        version, feed, failures, last_failure
    FROM hourly WHERE hourly.hour >= $1
    UNION ALL
    SELECT key, NULL, epoch_ms(minute) // 3600000, host, service, version, NULL, -events, NULL
    FROM locks WHERE specimen IS NOT NULL AND key IS NOT NULL AND minute >= $1
)"""
_AMONG_KEYS = """key IN (SELECT unnest(from_json($3, '["VARCHAR"]')))"""


def _as_series(having: str = "true") -> str:
    """Return the end of a query. Its `wanted` has the rows of each `key`, `kind` and `name`."""
    return f""", about AS MATERIALIZED (
        SELECT key, kind, name, any_value(tag) AS tag, max(last_failure) AS last_seen,
            max(known_from) AS known_from, max(members) AS members, max(peers) AS peers,
            min(released) AS released,
            count(DISTINCT (host, service, version)) > 1 AS has_parts,
            list(DISTINCT feed) FILTER (feed IS NOT NULL) AS feeds,
            list(DISTINCT host) FILTER (last_failure >= $2) AS hosts,
            list(DISTINCT service) FILTER (last_failure >= $2) AS services
        FROM (
            SELECT * EXCLUDE (hour, failures, last_failure), sum(failures) AS failures,
                max(last_failure) AS last_failure
            FROM wanted GROUP BY ALL
        ) GROUP BY key, kind, name HAVING {having}
    )
    FROM about JOIN (
        SELECT key, kind, name, list(hour) AS hours, list(failures) AS failures FROM (
            SELECT key, kind, name, hour, sum(failures)::BIGINT AS failures FROM wanted GROUP BY ALL
        ) SEMI JOIN about USING (key, kind, name) GROUP BY key, kind, name
    ) USING (key, kind, name) ORDER BY key, kind, name
    """


_WHOLES = f"""
WITH {_COUNTED}, wanted AS NOT MATERIALIZED (
    SELECT *, '' AS kind, '' AS name, 0 AS known_from, 1 AS members, NULL AS released,
        0 AS peers
    FROM counted WHERE failures <> 0
) {_as_series(f"{_AMONG_KEYS} OR (last_seen >= $2 AND sum(failures) >= $4)")}
"""
_NARROWED = f"""
WITH {_COUNTED}, {releases.TABLES}, own AS (
    FROM counted WHERE key = $3
), wanted AS (
    SELECT c.* REPLACE (greatest(
        c.known_from,
        if($4::VARCHAR IS NULL, 0, hosts.known_from),
        if($5::VARCHAR IS NULL, 0, services.known_from)
    ) AS known_from), '' AS kind, '' AS name, 0 AS peers
    FROM (
        SELECT *, 0 AS known_from, 1 AS members, NULL AS released
        FROM own WHERE $6::VARCHAR IS NULL UNION ALL
        {releases.rows_of_releases("own")} AND r.version = $6
    ) c JOIN hosts USING (host) JOIN services USING (service)
    WHERE ($4 IS NULL OR c.host = $4) AND ($5 IS NULL OR c.service = $5)
) {_as_series()}
"""


def _by_part(counted: str) -> str:
    """Return a query that has each row of `counted` under its host, service and releases."""
    return f"""
    SELECT c.*, known_from, 1 AS members, NULL AS released, 'host' AS kind, host AS name
    FROM {counted} c JOIN hosts USING (host)
    UNION ALL
    SELECT c.*, known_from, 1, NULL, 'service', service
    FROM {counted} c JOIN services USING (service)
    UNION ALL
    SELECT *, 'version', version FROM (
        {releases.rows_of_releases(counted)}
        AND (is_current OR r.version IN (SELECT name FROM held WHERE kind = 'version'))
    )
    """


def _is_up(latest: str, before: str, days: int) -> str:
    """Return a test of whether the failures of the latest days are up at all on those before."""
    days_before = f"greatest(($5 - min(hour)) // 24 + 1 - {days}, 1)"
    usual = f"(greatest(sum({before}), 0) * {days} / {days_before})"
    return f"sum({latest}) - {usual} >= greatest(5, 2 * sqrt({usual}), 0.15 * {usual})"


# A fleet has far more parts than tags, so only those that are up at all reach the real test.
# Each stretch is set against the same hours of earlier days, which cancels the daily cycle.
_HELD = as_json([dict.fromkeys(("key", "kind", "name"), "VARCHAR")])
_PARTS = f"""
WITH {_COUNTED}, {releases.TABLES}, held AS (
    SELECT unnest(from_json($4, '{_HELD}'), max_depth := 2)
), sums AS MATERIALIZED (
    SELECT key, host, service, version, min(hour) AS hour, NULL AS last_failure,
        sum(failures) AS total,
        sum(if($5 - hour < 6, failures, 0)) AS in_hours,
        sum(if(($5 - hour) % 24 < 6, failures, 0)) AS at_those_hours,
        sum(if($5 - hour < 24, failures, 0)) AS in_day,
        sum(if($5 - hour < 168, failures, 0)) AS in_week
    FROM counted WHERE failures <> 0 AND hour <= $5 GROUP BY key, host, service, version
), chosen AS MATERIALIZED (
    SELECT key, kind, name, peers FROM (
        SELECT key, kind, name, sum(total) AS total, count(*) OVER (PARTITION BY key) AS peers,
            {_is_up("in_hours", "at_those_hours - in_hours", 1)}
            OR {_is_up("in_day", "total - in_day", 1)}
            OR {_is_up("in_week", "total - in_week", 7)} AS is_up
        FROM ({_by_part("sums")}) GROUP BY key, kind, name
    ) JOIN (SELECT key, sum(total) AS whole FROM sums GROUP BY key) USING (key)
    WHERE (is_up AND total <> whole AND {_AMONG_KEYS})
        OR (key, kind, name) IN (SELECT (key, kind, name) FROM held)
), of_chosen AS NOT MATERIALIZED (
    FROM counted SEMI JOIN chosen USING (key) WHERE failures <> 0
), wanted AS MATERIALIZED (
    FROM ({_by_part("of_chosen")}) JOIN chosen USING (key, kind, name)
) {_as_series()}
"""


def wholes(rows: Rows, now: datetime, also: Collection[str], fewest: int) -> list[Series]:
    recent = "SELECT count(*) FROM hourly WHERE hour >= ? AND failures > 0"
    if not also and not rows.value(recent, now - RECENT):
        return []  # the real query takes far longer to plan than this one to run
    found = rows.dicts(_WHOLES, *_times(now), as_json(list(also)), fewest)
    return [_series(row, WHOLE) for row in found]


def rising_parts(
    rows: Rows, now: datetime, keys: Collection[str], also: Collection[tuple[str, Scope]]
) -> list[Series]:
    held = [
        {"key": key, "kind": kind, "name": name}
        for key, scope in also
        for kind, name in scope.names.items()
    ]
    found = rows.dicts(_PARTS, *_times(now), as_json(list(keys)), as_json(held), epoch_hour(now))
    return [_series(row, Scope(**{row["kind"]: row["name"]})) for row in found]


def narrowed(rows: Rows, now: datetime, key: str, scope: Scope) -> Series | None:
    found = rows.dicts(_NARROWED, *_times(now), key, scope.host, scope.service, scope.version)
    return _series(found[0], scope) if found else None


def failure_times(
    rows: Rows, series: Series, since: datetime, until: datetime
) -> list[tuple[datetime, int]]:
    """Return the failures of each second. Once events have expired, return those of each hour."""
    where, values = selecting(series)
    for sql in (
        "SELECT min(time) AS first, sum(weight) AS failures FROM events WHERE failure AND "
        f"time >= ? AND time < ? AND {where} GROUP BY date_trunc('second', time) ORDER BY first",
        "SELECT min(first_seen) AS first, sum(failures) AS failures FROM hourly WHERE "
        f"hourly.failures > 0 AND hour >= ? AND hour < ? AND {where} GROUP BY hour ORDER BY first",
    ):
        if found := rows.dicts(sql, since, until, *values):
            return [(row["first"], row["failures"]) for row in found]
    return []


def selecting(series: Series) -> tuple[str, list[str]]:
    """Return a test for the series' rows in `events` or in `hourly`, and its values."""
    tests = {"coalesce(tag, fingerprint)": series.key, **series.scope.names}
    return " AND ".join(f"{column} = ?" for column in tests), list(tests.values())


def _times(now: datetime) -> tuple[datetime, datetime]:
    return now - HISTORY, now - RECENT


def _series(row: Row, scope: Scope) -> Series:
    return Series(
        key=row["key"],
        tag=row["tag"],
        scope=scope,
        failures=dict(zip(row["hours"], row["failures"], strict=True)),
        feeds=sorted(row["feeds"] or ()),
        hosts=sorted(row["hosts"] or ()),
        services=sorted(row["services"] or ()),
        last_seen=row["last_seen"],
        known_from=row["known_from"],
        peers=row["peers"],
        members=row["members"],
        released=row["released"],
        has_parts=row["has_parts"],
    )
