"""Exact counts for any range: the hourly rollup for whole hours, and events for the rest.

Every total on a page or in a report is a sum over `source`, so all agree with the list of the
same filter.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from swallowtail.model.ahead import TOLERANCE, Ahead
from swallowtail.model.bars import whole_hour
from swallowtail.store.queries import EventFilter, Where
from swallowtail.store.rows import Row, Rows

_KEYS = "tag, fingerprint, host, service, version, feed"
_EVENT_KEYS = "tag, if(tag IS NULL, fingerprint, NULL) AS fingerprint, host, service, version, feed"
_FAILURES = "if(failure, weight, 0)"


def source(filter: EventFilter, cuts: Iterable[datetime] = ()) -> Where:
    """Return a subquery, and its values, whose rows add up to the events that `filter` selects.

    Its columns are the rollup's keys, `time`, `last_seen`, `last_failure`, `events` and
    `failures`. A row's events all lie on the same side of each of `cuts` as its `time` does.
    """
    if filter.needs_events:
        return _union([_events(filter)])

    moments = filter.since, filter.until, *cuts
    split = sorted({whole_hour(each) for each in moments if each and each != whole_hour(each)})
    parts = [_whole_hours(filter, split)]
    if split:
        parts.append(_and(_events(filter), _in_hours("time", split)))
        parts.append(_expired(filter, split))
    if filter.horizon:
        parts.append(_and(_events(filter), ("time >= ?", [filter.horizon.at])))
    return _union(parts)


def _events(filter: EventFilter) -> Where:
    where, values = filter.where()
    sql = (
        f"SELECT {_EVENT_KEYS}, time, time AS last_seen, if(failure, time, NULL) AS last_failure, "
        f"weight AS events, {_FAILURES} AS failures FROM events WHERE {where}"
    )
    return sql, values


def _whole_hours(filter: EventFilter, split: list[datetime]) -> Where:
    until = filter.horizon.at if filter.horizon else filter.until
    where, values = replace(filter, until=until, horizon=None, failure=None).where("hour")
    sql = (
        f"SELECT {_KEYS}, first_seen AS time, last_seen, last_failure, "
        f"{_rolled_up(filter)} AS events, failures FROM hourly WHERE {where}"
    )
    if not split:
        return sql, values
    is_split, hours = _in_hours("hour", split)
    return f"{sql} AND NOT {is_split}", [*values, *hours]


def _expired(filter: EventFilter, split: list[datetime]) -> Where:
    """Select what the rollup counts in these hours beyond the events that retention has left.

    Their own times are gone. They count at the time of the first of them, so that ranges which
    meet in such an hour count each exactly once.
    """
    timeless = filter.at_any_time()
    rolled_where, rolled_values = replace(timeless, failure=None).where()
    kept_where, kept_values = timeless.where()
    rolled_hours, hours = _in_hours("hour", split)
    kept_hours, _ = _in_hours("time", split)
    in_range, bounds = EventFilter(since=filter.since, until=filter.until).where("min(first_seen)")
    sql = f"""
        SELECT {_KEYS}, min(first_seen), min(first_seen),
            if(sum(failures) > 0, min(first_seen), NULL), sum(events)::BIGINT, sum(failures)::BIGINT
        FROM (
            SELECT hour, {_KEYS}, first_seen, {_rolled_up(filter)} AS events, failures
            FROM hourly WHERE {rolled_where} AND {rolled_hours}
            UNION ALL
            SELECT date_trunc('hour', time), {_EVENT_KEYS}, NULL, -weight, -{_FAILURES}
            FROM events WHERE {kept_where} AND {kept_hours}
        ) GROUP BY hour, {_KEYS} HAVING sum(events) > 0 AND {in_range}
    """
    return sql, [*rolled_values, *hours, *kept_values, *hours, *bounds]


def _rolled_up(filter: EventFilter) -> str:
    """Name the rollup's column that counts the filter's events."""
    return "failures" if filter.failure else "events"


def _in_hours(time: str, hours: list[datetime]) -> Where:
    """The outer bounds say nothing more, but let DuckDB skip most of a table."""
    among = f"date_trunc('hour', {time}) IN ({', '.join('?' * len(hours))})"
    bounds = f"{time} >= ? AND {time} < ? + INTERVAL 1 HOUR"
    return f"({bounds} AND {among})", [hours[0], hours[-1], *hours]


def _and(query: Where, test: Where) -> Where:
    return f"{query[0]} AND {test[0]}", [*query[1], *test[1]]


def _union(parts: list[Where]) -> Where:
    sql = " UNION ALL ".join(sql for sql, _ in parts)
    return f"({sql})", [value for _, values in parts for value in values]


def tags(rows: Rows, filter: EventFilter) -> list[Row]:
    counted, values = source(replace(filter, tagged=True))
    return rows.dicts(
        "SELECT tag, sum(events)::BIGINT AS count, sum(failures)::BIGINT AS failures, "
        f"min(time) AS first_seen, max(last_seen) AS last_seen FROM {counted} GROUP BY tag",
        *values,
    )


def ahead(rows: Rows, filter: EventFilter, now: datetime) -> Ahead | None:
    """Return what `filter` selects of the events that are stamped later than `now`, if any."""
    since = max(filter.since or now, now + TOLERANCE)
    if filter.until and filter.until <= since:
        return None
    counted, values = source(replace(filter, since=since))
    (found,) = rows.dicts(
        "SELECT sum(events)::BIGINT AS events, list_sort(list(DISTINCT host)) AS hosts, "
        f"max(last_seen) AS latest FROM {counted} WHERE events > 0",
        *values,
    )
    if not found["events"]:
        return None
    return Ahead(found["events"], found["hosts"], (found["latest"] - now).total_seconds())
