"""Hourly failures for the trend rules: of a tag as a whole, and on a host, service or release.

An untagged fingerprint stands in for a tag. Lock errors that are a specimen's collateral are left
out, since they are its symptom.
"""

from collections.abc import Collection
from datetime import datetime

from swallowtail.alerting.context import epoch_hour
from swallowtail.alerting.series import FEWEST_FAILURES, HISTORY, RECENT, WHOLE, Scope, Series
from swallowtail.store.rows import Row, Rows, as_json

# Every query takes the start of the history as $1, and the start of what is recent as $2.
# `epoch` gives a DOUBLE, which `//` does not floor and a cast would round.
_COUNTED = """
counted AS NOT MATERIALIZED (
    SELECT coalesce(tag, fingerprint) AS key, tag, epoch_ms(hour) // 3600000 AS hour, host, service,
        version, feed, failures, last_failure, hourly.hour >= $2 AND failures > 0 AS is_recent
    FROM hourly WHERE hourly.hour >= $1
    UNION ALL
    SELECT key, NULL, epoch_ms(minute) // 3600000, host, service, version, NULL,
        -events, NULL, false
    FROM locks WHERE specimen IS NOT NULL AND key IS NOT NULL AND minute >= $1
)"""
# A release has a baseline from its first hour, because it inherits a history. Where it took over
# from earlier releases on a host, it inherits theirs. On a new host it inherits that of another
# host of its service: the busiest first, so as to err towards calm. Where it runs beside another
# release, its share of the work is unknown, and it has only its own history.
_RELEASES = """
runs AS (
    SELECT *, row_number() OVER in_order = 1 AS is_new_host,
        coalesce(max(last) OVER earlier <= first_hour + 1, false) AS took_over,
        min(first_hour) OVER in_order AS host_first_hour,
        max(last) OVER (PARTITION BY host, service) AS host_last_hour
    FROM (
        SELECT host, service, version, epoch_ms(min(hour)) // 3600000 AS first_hour,
            min(first_seen) AS first, epoch_ms(max(hour)) // 3600000 AS last, sum(events) AS events
        FROM hourly WHERE hour >= $1 AND version IS NOT NULL GROUP BY host, service, version
    )
    WINDOW in_order AS (PARTITION BY host, service ORDER BY first, version),
        earlier AS (in_order ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), versions AS (
    SELECT service, version, min(first_hour) AS began, count(*) AS members,
        bool_or(last = host_last_hour AND last >= epoch_ms($2) // 3600000) AS is_current
    FROM runs GROUP BY service, version
), stand_ins AS (
    SELECT v.service, v.version, host, host_first_hour, count(*) OVER of_version AS stand_ins,
        row_number() OVER (of_version ORDER BY sum(events) DESC, host) - 1 AS place
    FROM versions v JOIN runs r ON r.service = v.service AND r.version <> v.version
        AND r.first_hour < v.began AND r.last >= v.began - 1
    GROUP BY v.service, v.version, host, host_first_hour
    WINDOW of_version AS (PARTITION BY v.service, v.version)
), heirs AS (
    SELECT r.host, r.service, r.version, members, is_current,
        if(took_over, r.host, s.host) AS inherits_from,
        if(took_over, first_hour + 1, first_hour) AS inherits_until,
        max(if(took_over, r.host_first_hour, coalesce(s.host_first_hour, first_hour)))
            OVER (PARTITION BY r.version) AS known_from
    FROM (
        SELECT *, row_number() OVER (
            PARTITION BY service, version, is_new_host ORDER BY first, host
        ) - 1 AS place FROM runs
    ) r JOIN versions USING (service, version)
    LEFT JOIN stand_ins s ON r.is_new_host AND s.service = r.service AND s.version = r.version
        AND s.place = r.place % s.stand_ins
), releases AS MATERIALIZED (
    SELECT *, host AS source, false AS inherited FROM heirs UNION ALL
    SELECT *, inherits_from, true FROM heirs WHERE inherits_from IS NOT NULL
)"""
# The counted rows `c` of each release `r`. What it inherited is its history, but not its failure.
_IN_RELEASES = """
SELECT c.* REPLACE (
    r.host AS host, r.version AS version, is_recent AND NOT inherited AS is_recent,
    if(inherited, NULL, last_failure) AS last_failure
), known_from, members
FROM {counted} c JOIN releases r ON r.source = c.host AND r.service = c.service
WHERE if(inherited, c.version <> r.version AND c.hour < inherits_until, c.version = r.version)
"""
# A host or a service that shares its feed with others may have joined it at any time, so the hours
# before its first event are unknown. One that has a feed to itself was watched with that feed.
_FIRST_HOURS = """
{column}s AS (
    SELECT {column}, min(if(shared, first_hour, 0)) AS known_from FROM (
        SELECT {column}, epoch_ms(min(hour)) // 3600000 AS first_hour,
            count(*) OVER (PARTITION BY feed) > 1 AS shared
        FROM hourly GROUP BY feed, {column}
    ) GROUP BY {column}
)"""
_PLACES = ",".join(
    [_RELEASES, _FIRST_HOURS.format(column="host"), _FIRST_HOURS.format(column="service")]
)
# `wanted` holds the rows of each series, which a `key`, a `kind` and a `name` identify.
_AS_SERIES = """
SELECT * FROM (
    SELECT key, kind, name, any_value(tag) AS tag, max(last_failure) AS last_seen,
        max(known_from) AS known_from, any_value(peers) AS peers, max(members) AS members,
        min(hash(host, service, version)) <> max(hash(host, service, version)) AS has_parts,
        list(DISTINCT feed) FILTER (feed IS NOT NULL) AS feeds,
        list(DISTINCT host) FILTER (is_recent) AS hosts,
        list(DISTINCT service) FILTER (is_recent) AS services
    FROM wanted GROUP BY key, kind, name
) JOIN (
    SELECT key, kind, name, list(hour) AS hours, list(failures) AS failures FROM (
        SELECT key, kind, name, hour, sum(failures)::BIGINT AS failures FROM wanted GROUP BY ALL
    ) GROUP BY key, kind, name
) USING (key, kind, name) ORDER BY key, kind, name
"""
# Most untagged fingerprints fail once or twice, which neither rule can fire for.
_WHOLES = f"""
WITH {_COUNTED}, wanted AS NOT MATERIALIZED (
    SELECT *, '' AS kind, '' AS name, 0 AS known_from, 0 AS peers, 1 AS members
    FROM counted SEMI JOIN (
        SELECT key FROM counted WHERE failures > 0 GROUP BY key
        HAVING key IN (SELECT unnest(from_json($3, '["VARCHAR"]'))) OR (
            bool_or(is_recent)
            AND (sum(failures) >= {FEWEST_FAILURES} OR count(DISTINCT hour // 24) >= $4)
        )
    ) USING (key) WHERE failures <> 0
) {_AS_SERIES}
"""
# A fleet has far more parts than tags, so only those that are up at all reach the real test.
# Each stretch is set against the same hours of earlier days, which cancels the daily cycle.
_IS_UP = """(
    sum(if({now}, failures, 0)) - {usual} >= greatest(5, 2 * sqrt({usual}), 0.15 * {usual})
)"""
_USUAL = """(
    greatest(sum(if({then}, failures, 0)), 0) * {days} / greatest(max(age) // 24 + 1 - {days}, 1)
)"""
_RISING = " OR ".join(
    _IS_UP.format(now=now, usual=_USUAL.format(then=then, days=days))
    for now, then, days in (
        ("age < 6", "age >= 24 AND age % 24 < 6", 1),
        ("age < 24", "age >= 24", 1),
        ("age < 168", "age >= 168", 7),
    )
)
_HELD = as_json([dict.fromkeys(("key", "kind", "name"), "VARCHAR")])
_PARTS = f"""
WITH {_COUNTED}, {_PLACES}, held AS (
    SELECT unnest(from_json($3, '{_HELD}'), max_depth := 2)
), failing AS NOT MATERIALIZED (
    SELECT *, $4 - hour AS age FROM counted WHERE failures <> 0 AND hour <= $4
), parts AS NOT MATERIALIZED (
    SELECT failing.*, known_from, 1 AS members, 'host' AS kind, host AS name
    FROM failing JOIN hosts USING (host)
    UNION ALL
    SELECT failing.*, known_from, 1, 'service', service FROM failing JOIN services USING (service)
    UNION ALL
    SELECT *, 'version', version FROM (
        {_IN_RELEASES.format(counted="failing")}
        AND (is_current OR r.version IN (SELECT name FROM held WHERE kind = 'version'))
    )
), chosen AS MATERIALIZED (
    SELECT key, kind, name, peers FROM (
        SELECT key, kind, name, sum(failures) AS total, {_RISING} AS is_rising,
            count(*) OVER (PARTITION BY key) AS peers
        FROM parts GROUP BY key, kind, name
    ) JOIN (SELECT key, sum(failures) AS whole FROM failing GROUP BY key) USING (key)
    WHERE (is_rising AND total <> whole)
        OR (key, kind, name) IN (SELECT (key, kind, name) FROM held)
), wanted AS MATERIALIZED (
    FROM parts JOIN chosen USING (key, kind, name)
) {_AS_SERIES}
"""
_NARROWED = f"""
WITH {_COUNTED}, {_PLACES}, own AS (
    FROM counted WHERE key = $3
), wanted AS (
    SELECT c.* REPLACE (greatest(
        c.known_from,
        if($4::VARCHAR IS NULL, 0, hosts.known_from),
        if($5::VARCHAR IS NULL, 0, services.known_from)
    ) AS known_from), '' AS kind, '' AS name, 0 AS peers
    FROM (
        SELECT *, 0 AS known_from, 1 AS members FROM own WHERE $6::VARCHAR IS NULL UNION ALL
        {_IN_RELEASES.format(counted="own")} AND r.version = $6
    ) c JOIN hosts USING (host) JOIN services USING (service)
    WHERE ($4 IS NULL OR c.host = $4) AND ($5 IS NULL OR c.service = $5)
) {_AS_SERIES}
"""


def wholes(rows: Rows, now: datetime, also: Collection[str], fewest_days: int) -> list[Series]:
    recent = "SELECT count(*) FROM hourly WHERE hour >= ? AND failures > 0"
    if not also and not rows.value(recent, now - RECENT):
        return []  # the real query takes far longer to plan than this one to run
    found = rows.dicts(_WHOLES, *_times(now), as_json(list(also)), fewest_days)
    return [_series(row, WHOLE) for row in found]


def rising_parts(rows: Rows, now: datetime, also: Collection[tuple[str, Scope]]) -> list[Series]:
    held = [
        {"key": key, "kind": kind, "name": name}
        for key, scope in also
        for kind, name in scope.names.items()
    ]
    found = rows.dicts(_PARTS, *_times(now), as_json(held), epoch_hour(now))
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
        has_parts=row["has_parts"],
    )
