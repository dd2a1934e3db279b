"""Finds the events that are ready for the archive, and deletes those past their retention."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from swallowtail.store import queries
from swallowtail.store.arrow_batches import batches, event_batches
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.tables import EXPIRED
from swallowtail.store.transaction import registered
from swallowtail.store.witness import FeedCount, WitnessedTransaction

_SETTLE = timedelta(minutes=10)  # how long a record that may still grow is waited for
# What tells one record from another, whichever store read it and under whatever file name. A
# fingerprint does not, because each version of the grouping gives a record another.
IDENTITY = ("time", "host", "service", "line", "message", "error", "fields")
_IDS = "(SELECT unnest(from_json(?, '[\"BIGINT\"]')))"


class IdRange(NamedTuple):
    """Event ids from `first` to `last`, both included."""

    first: int
    last: int


class MicrosecondSpan(NamedTuple):
    """Two times since the epoch, as Parquet's statistics give them. Both are included."""

    first: int
    last: int


def mark(rows: Rows, name: str) -> str | None:
    """Return a mark's value, as this reader sees it."""
    value: str | None = rows.value("SELECT max(value) FROM marks WHERE id = ?", name)
    return value


def settled_through(rows: Rows, now: datetime) -> int:
    """Return the id up to which no event is expected to be replaced.

    A file's last record may still be growing, here or on a shipper's host. It cannot be waited
    for without end, because a quiet file's last record stays open until the next is written.
    """
    growing = [each.id for cursor in queries.cursors(rows) for each in cursor.open_events]
    # The upper bound keeps a clock that was set back from holding everything up.
    recent = (now - _SETTLE, now + _SETTLE)
    unsettled = rows.value(
        f"SELECT min(id) FROM events WHERE received > ? AND received < ? AND (id IN {_IDS} "
        "OR id IN (SELECT event FROM receipts WHERE received > ? AND received < ?))",
        *recent,
        as_json(growing),
        *recent,
    )
    if unsettled is None:
        return int(mark(rows, "event") or 0)
    return int(unsettled) - 1


def first_after(rows: Rows, id: int) -> int | None:
    """Return the lowest id of a stored event that is above this one."""
    first: int | None = rows.value("SELECT min(id) FROM events WHERE id > ?", id)
    return first


def first_arrival_after(rows: Rows, id: int) -> datetime | None:
    """Return when the earliest of the events above this id was received."""
    first: datetime | None = rows.value("SELECT min(received) FROM events WHERE id > ?", id)
    return first


def active_hours(rows: Rows) -> dict[str, int]:
    """Return the number of rows that `activity` has for each month, such as "2026-05"."""
    sql = "SELECT date_trunc('month', hour), count(*) FROM activity GROUP BY ALL"
    return {month.isoformat()[:7]: count for month, count in rows.tuples(sql)}


def activity(rows: Rows, store: str, month: str) -> Iterator[Any]:
    """Yield the hours of one month in which each source wrote, as Arrow batches."""
    return batches(
        rows,
        "SELECT DISTINCT ? AS store, feed, hour FROM activity "
        "WHERE date_trunc('month', hour) = ?::DATE",
        store,
        f"{month}-01",
    )


def days(rows: Rows, ids: IdRange) -> list[date]:
    """Return the days, in UTC, on which these events happened."""
    sql = "SELECT DISTINCT time::DATE FROM events WHERE id BETWEEN ? AND ? ORDER BY 1"
    return [day for (day,) in rows.tuples(sql, *ids)]


@dataclass(frozen=True)
class DaySlice:
    """The events of one day within a range of ids, which make one file of the archive."""

    rows: Rows
    ids: IdRange
    day: date

    def _where(self) -> tuple[str, list[object]]:
        return (
            "id BETWEEN ? AND ? AND time >= ?::DATE AND time < ?::DATE + 1",
            [*self.ids, self.day, self.day],
        )

    def read(self, without: Collection[int]) -> Iterator[Any]:
        """Yield the events as Arrow batches, leaving out those with these ids."""
        where, values = self._where()
        if without:
            where += f" AND id NOT IN {_IDS}"
            values.append(as_json(list(without)))
        return event_batches(self.rows, f"FROM events WHERE {where}", *values)

    def span_before(self, moment: datetime) -> MicrosecondSpan | None:
        """Return the span of the events that happened or arrived before `moment`."""
        where, values = self._where()
        ((first, last),) = self.rows.tuples(
            "SELECT epoch_us(min(time)), epoch_us(max(time)) FROM events "
            f"WHERE {where} AND least(time, received) <= ?",
            *values,
            moment,
        )
        if first is None:
            return None
        return MicrosecondSpan(first, last)

    def among(self, others: Any) -> list[int]:
        """Return the ids of the events that an Arrow table of the `IDENTITY` columns also holds."""
        where, values = self._where()
        same = " AND ".join(f"ours.{name} IS NOT DISTINCT FROM others.{name}" for name in IDENTITY)
        with registered(self.rows, "others", others):
            found = self.rows.tuples(
                f"SELECT id FROM (FROM events WHERE {where}) ours SEMI JOIN others ON {same}",
                *values,
            )
        return [id for (id,) in found]


@dataclass(frozen=True)
class Expiry:
    """Events that match, and that happened or arrived before a moment."""

    filter: EventFilter
    before: datetime

    def where(self) -> tuple[str, list[object]]:
        where, values = self.filter.where()
        return f"{where} AND (time < ? OR received < ?)", [*values, self.before, self.before]


def next_expired(rows: Rows, expiry: Expiry, through: int, limit: int) -> IdRange | None:
    """Return the ids between which the first `limit` expired events lie."""
    where, values = expiry.where()
    ((first, last),) = rows.tuples(
        f"SELECT min(id), max(id) FROM (SELECT id FROM events WHERE id <= ? AND {where} "
        f"ORDER BY id LIMIT {limit:d})",
        through,
        *values,
    )
    if first is None:
        return None
    return IdRange(first, last)


def delete_expired(tx: WitnessedTransaction, expiry: Expiry, ids: IdRange) -> int:
    """Delete the expired events among these ids, and return how many. The rollups stay."""
    where, values = expiry.where()
    chosen = f"FROM events WHERE id BETWEEN ? AND ? AND {where}"
    values = [*ids, *values]
    by_feed = tx.rows.tuples(f"SELECT feed, sum(weight) {chosen} GROUP BY feed", *values)
    tx.counted += [FeedCount(feed, expired=weight) for feed, weight in by_feed]
    expired = sum(weight for _, weight in by_feed)
    tx.state.set_mark(EXPIRED, int(tx.state.mark(EXPIRED) or 0) + expired)
    return int(tx.rows.value(f"DELETE {chosen}", *values))
