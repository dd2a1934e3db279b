"""Queries for events, specimens, and the state of reading."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from swallowtail.model.alerts import Specimen
from swallowtail.model.events import Event
from swallowtail.model.outputs import StoreOut
from swallowtail.model.reading import Cursor, Gap, Ledger, SourceState
from swallowtail.store import range_counts
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.merged_issues import with_survivors
from swallowtail.store.rows import Rows
from swallowtail.store.sql import Sql, all_of
from swallowtail.store.tables import EXPIRED


class ListPosition(NamedTuple):
    """An event's place in a list, which is ordered by time and then by id."""

    time: datetime
    id: int

    def beyond(self, *, oldest_first: bool) -> Sql:
        """Return the test that an event comes after this one in the list."""
        sign = ">" if oldest_first else "<"
        test = f"time {sign}= ? AND (time {sign} ? OR id {sign} ?)"
        return Sql(test, [self.time, self.time, self.id])


class StoredAmount(Struct):
    """How many records are stored, and how many occurrences they stand for."""

    records: int
    occurrences: int


def events(
    rows: Rows,
    filter: EventFilter,
    limit: int,
    after: ListPosition | None = None,
    *,
    oldest_first: bool = False,
) -> list[Event]:
    """Return one page of events, each with the issue that has survived any merge.

    `after` is the last event of the page before.
    """
    in_order = list_order(oldest_first=oldest_first)
    if rows.archive:
        page = rows.archive.events(filter, limit, after, oldest_first=oldest_first)
        return rows.load(Event, f"FROM {page} {in_order}")
    where = filter.where()
    if after:
        where = all_of(where, after.beyond(oldest_first=oldest_first))
    page = f"(FROM events WHERE {where.text} {in_order} LIMIT {limit:d})"
    return rows.load(Event, f"FROM {with_survivors(page)} {in_order}", *where.values)


def list_order(*, oldest_first: bool) -> str:
    """Return the ORDER BY of a list of events."""
    return "ORDER BY time, id" if oldest_first else "ORDER BY time DESC, id DESC"


def latest_of_each(rows: Rows, filter: EventFilter) -> str:
    """Return the name of a table of events, for a query that sums up those that are alike.

    The query applies the filter itself. It may tell failures and swallows apart by their issue,
    fingerprint, tag, level, site and corruption, and read the texts of only the latest of each.
    """
    if rows.archive:
        return rows.archive.latest_events(filter)
    return "events"


def stored_amount(rows: Rows, filter: EventFilter) -> StoredAmount:
    if rows.archive:
        counted = Sql(rows.archive.counts(filter, []), [])
    else:
        where, values = filter.where()
        counted = Sql(f"(SELECT 1 AS records, weight AS events FROM events WHERE {where})", values)
    (amount,) = rows.load(
        StoredAmount,
        "SELECT coalesce(sum(records), 0) AS records, coalesce(sum(events), 0) AS occurrences "
        f"FROM {counted.text}",
        *counted.values,
    )
    return amount


def count(rows: Rows, filter: EventFilter) -> int:
    """Return how many stored records the filter selects, whatever their weights."""
    return stored_amount(rows, filter).records


def expired(rows: Rows, filter: EventFilter) -> int:
    """Return how many of the filter's events retention has deleted.

    If their counts cannot tell which the filter would select, it is of all in its range.
    """
    if filter.needs_events:
        filter = EventFilter(since=filter.since, until=filter.until, horizon=filter.horizon)
    if not rows.value("SELECT count(*) FROM marks WHERE id = ?", EXPIRED):
        return 0
    counted, values = range_counts.subquery(rows, filter, [])
    total = rows.value(f"SELECT coalesce(sum(events), 0) FROM {counted}", *values)
    return int(total) - stored_amount(rows, filter).occurrences


def tag_names(rows: Rows) -> set[str]:
    """Return every tag that has ever been stored."""
    hourly = range_counts.rollup(rows, EventFilter(), ["tag"])
    sql = f"SELECT DISTINCT tag FROM {hourly} WHERE tag IS NOT NULL"
    return {tag for (tag,) in rows.tuples(sql)}


def latest_errors(rows: Rows, tags: list[str]) -> dict[str, str | None]:
    """Return the start of each tag's latest error."""
    if not tags:
        return {}
    sql = "SELECT tag, arg_max(left(error, 300), time) FROM events"
    return dict(rows.tuples(f"{sql} WHERE list_contains(?::VARCHAR[], tag) GROUP BY tag", tags))


def specimens(rows: Rows) -> list[Specimen]:
    if rows.archive:
        rows.archive.fill_specimens()
    return rows.load(Specimen, "FROM specimens ORDER BY first_seen, host, id")


def cursors(rows: Rows) -> list[Cursor]:
    return rows.load(Cursor, "FROM cursors")


def ledgers(rows: Rows) -> list[Ledger]:
    return rows.load(Ledger, "FROM ledgers ORDER BY id")


def sources(rows: Rows) -> list[SourceState]:
    return rows.load(SourceState, "FROM sources ORDER BY id")


def gaps(rows: Rows) -> list[Gap]:
    return rows.load(Gap, "FROM gaps ORDER BY time DESC")


def unread(rows: Rows) -> dict[str, int]:
    """Return how many bytes of each log are waiting to be read."""
    sql = "SELECT family, sum(unread)::BIGINT FROM cursors WHERE gone_at IS NULL GROUP BY family"
    return dict(rows.tuples(sql))


def store_totals(rows: Rows, *, size: int, path: str) -> StoreOut:
    """Describe the store. SQL cannot see its file, so the caller gives the size and the path."""
    (totals,) = rows.load(
        StoreOut,
        "SELECT (SELECT count(*) FROM events) AS events, "
        "(SELECT max(version) FROM format) AS format, "
        "min(first_seen) AS first_seen, max(last_seen) AS last_seen, ? AS bytes, ? AS path "
        "FROM hourly",
        size,
        path,
    )
    return totals
