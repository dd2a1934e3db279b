"""What a report about one environment must know of the others."""

from dataclasses import replace

from swallowtail.store import range_counts
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.rows import Rows


def named(rows: Rows, filter: EventFilter) -> list[str]:
    """Return the environments that these events name."""
    counted, values = range_counts.subquery(rows, filter, ["environment"])
    sql = f"SELECT DISTINCT environment FROM {counted} WHERE environment IS NOT NULL ORDER BY 1"
    return [name for (name,) in rows.tuples(sql, *values)]


def unplaced_failures(rows: Rows, filter: EventFilter) -> int:
    """Return the failures that the filter leaves out only because they name no environment."""
    if not filter.environment:
        return 0
    anywhere = replace(filter, environment=None)
    counted, values = range_counts.subquery(rows, anywhere, ["environment"])
    sql = f"SELECT coalesce(sum(failures), 0) FROM {counted} WHERE environment IS NULL"
    return int(rows.value(sql, *values))


def of_feeds(rows: Rows) -> dict[str, list[str]]:
    """Return the environments that each feed has ever carried, if it has carried any."""
    hourly = range_counts.rollup(rows, EventFilter(), ["feed", "environment"])
    sql = f"SELECT feed, list(DISTINCT environment) FROM {hourly} WHERE environment <> ''"
    return dict(rows.tuples(f"{sql} GROUP BY 1"))
