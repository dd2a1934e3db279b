"""The totals behind `report` and `compare`. They come from the rollups, which outlive events."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from swallowtail.model.alerts import Run, TagState
from swallowtail.model.bars import HOUR
from swallowtail.store import counted
from swallowtail.store.queries import FURTHEST_ZONE, EventFilter
from swallowtail.store.rows import Row, Rows

_CAUSES_PER_KEY, _CAUSES = 20, 5000
# A tag, or a fingerprint that was asked for, or "" for the rest of the untagged.
_KEY = "coalesce(tag, if(list_contains(?::VARCHAR[], fingerprint), fingerprint, ''))"

_CAUSES_SQL = f"""
WITH counted AS (
    SELECT {_KEY} AS key, sum(weight)::BIGINT AS failures, arg_max(id, (time, id)) AS id
    FROM events WHERE failure AND {{where}} GROUP BY key, fingerprint, corruption, contention
), chosen AS (
    FROM counted
    QUALIFY row_number() OVER (PARTITION BY key ORDER BY failures DESC, id) <= {_CAUSES_PER_KEY}
    ORDER BY failures DESC, id LIMIT {_CAUSES}
)
SELECT key, failures, time, error_type, left(error, 300) AS error, left(message, 300) AS message,
    if(traceback LIKE 'Traceback%', right(traceback, 1500), left(traceback, 1500)) AS traceback,
    corruption, contention, source, line
FROM chosen JOIN events USING (id) ORDER BY failures DESC, id
"""
_HISTORIES = f"""
WITH days AS (
    -- Hours stamped up to a time zone's error ahead of the clock go in the last day.
    SELECT {_KEY} AS key,
        least(if(ago BETWEEN -{FURTHEST_ZONE // HOUR} AND 0, 0, floor(ago / 24)), ?)::BIGINT AS age,
        sum(failures)::BIGINT AS failures, list(DISTINCT feed) AS feeds
    FROM (SELECT *, ? - epoch(hour) / 3600 AS ago FROM hourly) GROUP BY key, age
)
SELECT key, sum(failures)::BIGINT AS failures, list_distinct(flatten(list(feeds))) AS feeds,
    list([age, failures]) FILTER (age >= 0 AND age < ?) AS recent
FROM days GROUP BY key ORDER BY key
"""
_STINTS = """
WITH hours AS (
    SELECT host, service, version, hour, min(first_seen) AS first, max(last_seen) AS last,
        list(DISTINCT feed) AS feeds
    FROM hourly WHERE version IS NOT NULL AND {where} GROUP BY ALL
), numbered AS (
    SELECT *, dense_rank() OVER (PARTITION BY host, service ORDER BY hour)
        - row_number() OVER (PARTITION BY host, service, version ORDER BY hour) AS stint
    FROM hours
)
SELECT host, service, version, min(first) AS first_seen, max(last) AS last_seen,
    list_distinct(flatten(list(feeds))) AS feeds
FROM numbered GROUP BY host, service, version, stint ORDER BY first_seen, host, service, version
"""


def totals(rows: Rows, filter: EventFilter, fingerprints: Collection[str]) -> list[Row]:
    source, values = counted.source(filter)
    return rows.dicts(
        f"SELECT {_KEY} AS key, sum(failures)::BIGINT AS failures, "
        "max(last_failure) AS last_failure, "
        "coalesce(list_sort(list(DISTINCT host) FILTER (failures > 0)), []) AS hosts "
        f"FROM {source} GROUP BY key",
        fingerprints,
        *values,
    )


def by_service(rows: Rows, filter: EventFilter) -> list[Row]:
    source, values = counted.source(filter)
    return rows.dicts(
        "SELECT coalesce(tag, '') AS key, service, sum(events)::BIGINT AS events, "
        "sum(failures)::BIGINT AS failures, list(DISTINCT feed) AS feeds, "
        "coalesce(sum(failures) FILTER (version IS NULL), 0)::BIGINT AS unversioned "
        f"FROM {source} GROUP BY ALL ORDER BY key, service",
        *values,
    )


def bursts(rows: Rows, filter: EventFilter) -> list[Row]:
    """Return each tag's failures in its worst two hours running, and the later of those hours.

    It takes two, because a burst may fall on the turn of an hour.
    """
    source, values = counted.source(filter)
    return rows.dicts(
        f"""
        SELECT key, max(pair)::BIGINT AS failures, arg_max(hour, (pair, hour)) AS hour FROM (
            SELECT key, hour, sum(failures) OVER (
                PARTITION BY key ORDER BY hour RANGE INTERVAL 1 HOUR PRECEDING
            ) AS pair FROM (
                SELECT coalesce(tag, '') AS key, date_trunc('hour', time) AS hour,
                    sum(failures) AS failures
                FROM {source} WHERE failures > 0 GROUP BY ALL
            )
        ) GROUP BY key
        """,
        *values,
    )


def histories(rows: Rows, last_hour: int, days: int, fingerprints: Collection[str]) -> list[Row]:
    """For each key ever seen: its feeds, and its failures in each 24 hours up to `last_hour`."""
    return rows.dicts(_HISTORIES, fingerprints, days, last_hour, days)


def causes(rows: Rows, filter: EventFilter, fingerprints: Collection[str]) -> list[Row]:
    """Each key's commonest errors, with the latest record of each."""
    where, values = filter.where()
    return rows.dicts(_CAUSES_SQL.format(where=where), fingerprints, *values)


def errors(rows: Rows, filter: EventFilter) -> Iterator[tuple[Any, ...]]:
    """Yield every distinct error: its failures, corruption, contention, type, text and tag."""
    where, values = filter.where()
    found = rows.run(
        f"""
        SELECT failures, corruption, contention, error_type,
            left(coalesce(nullif(error, ''), message), 300), coalesce(tag, '')
        FROM events JOIN (
            SELECT max(id) AS id, sum(weight)::BIGINT AS failures FROM events
            WHERE failure AND {where} GROUP BY tag, fingerprint, corruption, contention
        ) USING (id)
        """,
        *values,
    )
    while some := found.fetchmany(2048):
        yield from some


def stints(rows: Rows, filter: EventFilter) -> list[Row]:
    """Each unbroken run of one release of one service on one host. A rollback starts another."""
    where, values = filter.where("hour")
    return rows.dicts(_STINTS.format(where=where), *values)


def releases(rows: Rows) -> list[Row]:
    """Those that followed another release of their service."""
    return rows.dicts(
        "SELECT service, version, min(first_seen) AS first_seen, list(DISTINCT host) AS hosts, "
        "lag(version) OVER (PARTITION BY service ORDER BY min(first_seen), version) AS follows "
        "FROM hourly WHERE version IS NOT NULL GROUP BY service, version "
        "QUALIFY follows IS NOT NULL ORDER BY 3 DESC LIMIT 1000"
    )


def damage_feeds(rows: Rows) -> dict[str, list[str]]:
    return dict(rows.tuples("SELECT engine, list(DISTINCT feed) FROM damage GROUP BY engine"))


def retries(rows: Rows) -> list[TagState]:
    return rows.load(TagState, "FROM retries")


def unhealed(rows: Rows) -> list[Run]:
    """Each tag's longest runs of failures that no success has ended."""
    sql = "FROM runs QUALIFY row_number() OVER (PARTITION BY tag ORDER BY failures DESC, id) <= 5"
    return rows.load(Run, f"{sql} ORDER BY failures DESC, id")


def routes(rows: Rows) -> list[Row]:
    return rows.dicts(
        "SELECT owner, receiver, count(*) FILTER (state = 'delivered') AS delivered, "
        "count(*) FILTER (state = 'delivered' AND list_contains("
        "json_extract_string(notice, '$.alerts[*].reason'), 'escalation')) AS escalations, "
        "count(*) FILTER (state = 'owed' AND error IS NOT NULL) AS failing, "
        "max(finished) FILTER (state = 'delivered') AS last_delivered "
        "FROM outbox GROUP BY ALL ORDER BY owner, receiver"
    )


def receivers_reached(rows: Rows) -> dict[str, list[str]]:
    """For each alert, who has had a notice of it since it last opened."""
    return dict(
        rows.tuples(
            "SELECT alert, list_sort(list(DISTINCT receiver)) FROM ("
            "SELECT unnest(alerts) AS alert, receiver, created FROM outbox "
            "WHERE state = 'delivered') JOIN alerts ON id = alert AND created >= opened_at "
            "GROUP BY alert"
        )
    )


def acknowledgements(rows: Rows) -> tuple[int, datetime | None]:
    """How many alerts were ever acknowledged, and when the last was."""
    (row,) = rows.dicts(
        "SELECT count(DISTINCT alert) AS alerts, max(time) AS last FROM timeline "
        "WHERE kind = 'acknowledged'"
    )
    return row["alerts"], row["last"]
