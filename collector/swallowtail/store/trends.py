"""Counts over time, for the dashboard. They come from the hourly rollup wherever it can answer."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from math import ceil

from swallowtail.store.queries import EventFilter, Where
from swallowtail.store.rows import Row, Rows

HOUR, DAY = 3600, 86400
_MOST_BUCKETS = 96
_KEY = "coalesce(tag, fingerprint)"  # a tag, or the fingerprint of untagged failures
_EVENTS_AS_ROLLUP = """(
    SELECT *, time AS hour, weight AS events, if(failure, weight, 0) AS failures,
        if(failure, time, NULL) AS last_failure
    FROM events
) events"""


@dataclass(frozen=True)
class Window:
    """A stretch of time in equal buckets. The last may still be filling."""

    start: int  # in epoch seconds, like `end`
    step: int
    buckets: int
    end: int

    @classmethod
    def covering(cls, since: datetime, until: datetime, now: datetime, offset: int) -> "Window":
        """Buckets begin on the hours and days of a zone `offset` seconds east of UTC."""
        span = (until - since).total_seconds()
        steps = (60, 300) if span <= 6 * HOUR else (HOUR, 3 * HOUR, 6 * HOUR)
        days = DAY * ceil(span / DAY / _MOST_BUCKETS)
        step = next((each for each in steps if span / each <= _MOST_BUCKETS), days)
        shift = offset // HOUR * HOUR  # the rollup knows only whole hours
        stop = ceil((until.timestamp() + shift) / step) * step - shift
        buckets = ceil(span / step) if until == now else ceil((stop - since.timestamp()) / step)
        return cls(stop - buckets * step, step, buckets, min(stop, ceil(now.timestamp())))

    @property
    def span(self) -> int:
        return self.step * self.buckets

    def edge(self, bucket: int) -> datetime:
        return datetime.fromtimestamp(self.start, UTC) + timedelta(seconds=bucket * self.step)


def _source(window: Window, filter: EventFilter, *, previous: bool = False) -> Where:
    """The FROM and WHERE for the window, and if asked, for the period before it."""
    detailed = (
        filter.text
        or filter.corruption
        or filter.engine
        or filter.database
        or filter.specimen
        or (filter.fingerprint and filter.tagged is not False)
    )
    table = _EVENTS_AS_ROLLUP if window.step < HOUR or detailed else "hourly"
    since, until = window.edge(-window.buckets if previous else 0), window.edge(window.buckets)
    where, values = replace(filter, since=since, until=until, failure=None).where("hour")
    return f"FROM {table} WHERE {where}", values


def _bucket(window: Window) -> str:
    """Negative in the period before."""
    origin = window.start - window.span
    return f"((epoch_ms(hour) // 1000 - {origin}) // {window.step} - {window.buckets})"


def _comparable(window: Window) -> str:
    """Failures in the period before, cut off as far into it as this one has got."""
    cut, grain = window.end - window.span, HOUR if window.step >= HOUR else 1
    return f"failures * greatest(0, least(1, ({cut} - epoch_ms(hour) // 1000) / {grain}))"


def by_domain(
    rows: Rows, window: Window, filter: EventFilter, domains: Mapping[str, str], *, previous: bool
) -> list[Row]:
    """`domain` is null for a tag that `domains` lacks, and for no tag."""
    source, values = _source(window, filter, previous=previous)
    return rows.dicts(
        "SELECT domain, tag IS NOT NULL AS tagged, bucket, sum(events)::BIGINT AS events, "
        "sum(failures)::BIGINT AS failures, sum(comparable) AS comparable FROM ("
        f"SELECT tag, {_bucket(window)} AS bucket, sum(events) AS events, "
        f"sum(failures) AS failures, sum({_comparable(window)}) AS comparable {source} GROUP BY ALL"
        ") LEFT JOIN (SELECT unnest(?::VARCHAR[]) AS tag, unnest(?::VARCHAR[]) AS domain) "
        "USING (tag) GROUP BY ALL",
        *values,
        list(domains),
        list(domains.values()),
    )


def ranked(rows: Rows, window: Window, filter: EventFilter, limit: int) -> list[Row]:
    """What failed most. Each row's `of` is how many there are without the limit."""
    source, values = _source(window, filter, previous=True)
    return rows.dicts(
        f'SELECT {_KEY} AS key, any_value(tag) AS tag, count(*) OVER () AS "of", '
        "sum(if(hour >= ?, failures, 0))::BIGINT AS total, "
        f"round(sum({_comparable(window)}))::BIGINT AS previous, max(last_failure) AS last_failure "
        f"{source} GROUP BY key HAVING total > 0 ORDER BY total DESC, key LIMIT {int(limit)}",
        window.edge(0),
        *values,
    )


def series(
    rows: Rows, window: Window, filter: EventFilter, keys: Collection[str]
) -> dict[str, list[int]]:
    """Each key's failures in each bucket."""
    found = {key: [0] * window.buckets for key in keys}
    source, values = _source(window, filter)
    sql = (
        f"SELECT {_KEY}, {_bucket(window)}, sum(failures)::BIGINT {source} "
        f"AND {_KEY} IN (SELECT unnest(?::VARCHAR[])) GROUP BY ALL"
    )
    for key, bucket, failures in rows.tuples(sql, *values, list(found)) if found else ():
        found[key][bucket] = failures
    return found


def splits(rows: Rows, window: Window, filter: EventFilter) -> dict[str, list[Row]]:
    """Events and failures by host, by service and by version, most failures first."""
    source, values = _source(window, filter)
    found: dict[str, list[Row]] = {"host": [], "service": [], "version": []}
    for row in rows.dicts(
        "SELECT if(grouping(host) = 0, 'host', if(grouping(service) = 0, 'service', 'version')) "
        "AS kind, coalesce(host, service, version) AS name, sum(events)::BIGINT AS events, "
        f"sum(failures)::BIGINT AS failures {source} "
        "GROUP BY GROUPING SETS (host, service, version) ORDER BY 4 DESC, name",
        *values,
    ):
        if row["name"] is not None:
            found[row.pop("kind")].append(row)
    return found


def hours(rows: Rows, filter: EventFilter) -> dict[int, int]:
    """Failures by epoch hour."""
    where, values = filter.where("hour")
    sql = "SELECT epoch_ms(hour) // 3600000, sum(failures)::BIGINT FROM hourly"
    return dict(rows.tuples(f"{sql} WHERE {where} GROUP BY ALL", *values))


def lifetime(rows: Rows, filter: EventFilter) -> Row:
    where, values = filter.where("hour")
    return rows.dicts(
        "SELECT min(first_seen) AS first_seen, max(last_failure) AS last_failure, "
        "list(DISTINCT feed) AS feeds FROM (SELECT feed, min(first_seen) AS first_seen, "
        f"max(last_failure) AS last_failure FROM hourly WHERE {where} GROUP BY feed)",
        *values,
    )[0]


def releases(rows: Rows, window: Window, services: Collection[str]) -> list[Row]:
    """When each version was first seen. A service's first is where its logs begin, no release."""
    return rows.dicts(
        "SELECT version, min(time) AS time FROM ("
        "SELECT version, min(first_seen) AS time FROM hourly WHERE version IS NOT NULL "
        "AND service IN (SELECT unnest(?::VARCHAR[])) GROUP BY service, version "
        "QUALIFY row_number() OVER (PARTITION BY service ORDER BY time) > 1"
        ") GROUP BY version HAVING min(time) BETWEEN ? AND ? ORDER BY 2 DESC LIMIT 12",
        services,
        window.edge(0),
        window.edge(window.buckets),
    )[::-1]


def began(rows: Rows) -> datetime | None:
    first: datetime | None = rows.value("SELECT min(first_seen) FROM hourly")
    return first


def facets(rows: Rows, window: Window, limit: int = 1000) -> dict[str, list[str]]:
    """The tags, hosts and services that a filter can offer."""
    since, until = window.edge(0) - timedelta(hours=1), window.edge(window.buckets)
    sql = f"FROM hourly WHERE hour BETWEEN ? AND ? ORDER BY 1 LIMIT {int(limit)}"
    return {
        column: [n for (n,) in rows.tuples(f"SELECT DISTINCT {column} {sql}", since, until) if n]
        for column in ("tag", "host", "service")
    }
