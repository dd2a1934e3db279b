"""Counts over time, for the dashboard. Each filter here holds the range of its window."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise

from swallowtail.model.bars import HOUR, Window, whole_hour
from swallowtail.store import counted
from swallowtail.store.queries import EventFilter, Where
from swallowtail.store.rows import Row, Rows

_KEY = "coalesce(tag, fingerprint)"  # a tag, or the fingerprint of untagged failures
_RELEASES, _FACETS = 12, 1000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _bucket(window: Window, time: str) -> str:
    """Return the SQL for the bar of a time in the range. What is later goes in the last bar."""
    edges = [(edge - _EPOCH) // timedelta.resolution for edge in window.edges]
    cases, first = [], 0
    for length, alike in groupby(end - start for start, end in pairwise(edges)):
        following = first + len(list(alike))
        bucket = f"{first} + (epoch_us({time}) - {edges[first]}) // {length}"
        cases.append(f"WHEN epoch_us({time}) < {edges[following]} THEN {bucket}")
        first = following
    return f"(CASE {' '.join(cases)} ELSE {window.buckets - 1} END)"


def _with_period_before(window: Window, filter: EventFilter, cuts: list[datetime]) -> Where:
    """Return the source for the range and an equal one before it, with two more columns.

    `is_before` tells them apart. `comparable` is the failures of the period before, cut off as far
    into it as this one has got.
    """
    reached = window.end - window.span
    both = replace(filter, since=window.since - window.span)
    source, values = counted.source(both, [window.since, reached, *cuts])
    sql = (
        f"(SELECT *, time < ? AS is_before, if(time < ?, failures, 0) AS comparable FROM {source})"
    )
    return sql, [window.since, reached, *values]


def by_domain(
    rows: Rows, window: Window, filter: EventFilter, domains: Mapping[str, str], *, previous: bool
) -> list[Row]:
    """Return each domain's counts in each bar, and if `previous`, in the period before.

    `domain` is null for a tag that `domains` lacks, and for no tag. `records` counts stored events
    only if the filter `needs_events`.
    """
    cuts = window.edges[1:-1]
    if previous:
        if window.step < HOUR:  # longer bars of the period before make do with whole hours
            cuts += [cut - window.span for cut in cuts]
        source, values = _with_period_before(window, filter, cuts)
    else:
        source, values = counted.source(filter, cuts)
        source = f"(SELECT *, false AS is_before, 0 AS comparable FROM {source})"
    return rows.dicts(
        f"""
        SELECT domain, tag IS NOT NULL AS tagged, is_before, bucket,
            sum(events)::BIGINT AS events, sum(failures)::BIGINT AS failures,
            sum(comparable)::BIGINT AS comparable, sum(records)::BIGINT AS records
        FROM (
            SELECT tag, is_before, {_bucket(window, "shifted")} AS bucket, sum(events) AS events,
                sum(failures) AS failures, sum(comparable) AS comparable, count(*) AS records
            FROM (SELECT *, if(is_before, time + ?, time) AS shifted FROM {source}) GROUP BY ALL
        ) LEFT JOIN (SELECT unnest(?::VARCHAR[]) AS tag, unnest(?::VARCHAR[]) AS domain) USING (tag)
        GROUP BY ALL
        """,
        window.span,
        *values,
        list(domains),
        list(domains.values()),
    )


def ranked(rows: Rows, window: Window, filter: EventFilter, limit: int) -> list[Row]:
    """Return what failed most. Each row's `of` is how many there are without the limit."""
    source, values = _with_period_before(window, filter, [])
    return rows.dicts(
        f'SELECT {_KEY} AS key, any_value(tag) AS tag, count(*) OVER () AS "of", '
        "sum(if(is_before, 0, failures))::BIGINT AS total, sum(comparable)::BIGINT AS previous, "
        f"max(last_failure) AS last_failure FROM {source} "
        f"GROUP BY key HAVING total > 0 ORDER BY total DESC, key LIMIT {int(limit)}",
        *values,
    )


def series(
    rows: Rows, window: Window, filter: EventFilter, keys: Collection[str]
) -> dict[str, list[int]]:
    """Return each key's failures in each bar."""
    found = {key: [0] * window.buckets for key in keys}
    if not found:
        return found
    source, values = counted.source(filter, window.edges[1:-1])
    sql = (
        f"SELECT {_KEY}, {_bucket(window, 'time')}, sum(failures)::BIGINT FROM {source} "
        f"WHERE {_KEY} IN (SELECT unnest(?::VARCHAR[])) GROUP BY ALL"
    )
    for key, bucket, failures in rows.tuples(sql, *values, list(found)):
        found[key][bucket] = failures
    return found


def splits(rows: Rows, filter: EventFilter) -> dict[str, list[Row]]:
    """Return events and failures by host, by service and by version, most failures first."""
    source, values = counted.source(filter)
    found: dict[str, list[Row]] = {"host": [], "service": [], "version": []}
    for row in rows.dicts(
        "SELECT if(grouping(host) = 0, 'host', if(grouping(service) = 0, 'service', 'version')) "
        "AS kind, coalesce(host, service, version) AS name, sum(events)::BIGINT AS events, "
        f"sum(failures)::BIGINT AS failures FROM {source} "
        "GROUP BY GROUPING SETS (host, service, version) ORDER BY 4 DESC, name",
        *values,
    ):
        if row["name"] is not None:
            found[row.pop("kind")].append(row)
    return found


def lifetime(rows: Rows, filter: EventFilter) -> Row:
    """Return the first event and the last failure that the filter selects, in any range."""
    source, values = counted.source(filter.at_any_time())
    sql = f"SELECT min(time) AS first_seen, max(last_failure) AS last_failure FROM {source}"
    return rows.dicts(sql, *values)[0]


def releases(
    rows: Rows, window: Window, filter: EventFilter, services: Collection[str]
) -> list[Row]:
    """Return when each version reached these services, on the filter's host if it names one.

    A service's first version is where its logs begin, and no release.
    """
    on_host, host = EventFilter(host=filter.host).where()
    wanted, values = EventFilter(
        version=filter.version, since=window.since, until=window.until
    ).where()
    return rows.dicts(
        f"""
        SELECT version, min(time) AS time FROM (
            SELECT version, min(first_seen) AS time FROM hourly
            WHERE version IS NOT NULL AND {on_host} AND service IN (SELECT unnest(?::VARCHAR[]))
            GROUP BY service, version
            QUALIFY row_number() OVER (PARTITION BY service ORDER BY time) > 1
        ) WHERE {wanted} GROUP BY version ORDER BY 2 DESC LIMIT {_RELEASES}
        """,
        *host,
        services,
        *values,
    )[::-1]


def began(rows: Rows) -> datetime | None:
    first: datetime | None = rows.value("SELECT min(first_seen) FROM hourly")
    return first


def facets(rows: Rows, window: Window) -> dict[str, list[str]]:
    """Return the tags, hosts and services that a filter can offer."""
    where, values = EventFilter(since=whole_hour(window.since), until=window.until).where("hour")
    found = {}
    for column in ("tag", "host", "service"):
        sql = f"SELECT DISTINCT {column} FROM hourly WHERE {where} ORDER BY 1 LIMIT {_FACETS}"
        found[column] = [name for (name,) in rows.tuples(sql, *values) if name]
    return found
