"""Which events are ready for the archive, and which have outlived their retention."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from swallowtail.store import queries
from swallowtail.store.queries import EventFilter, Where
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.streams import batches
from swallowtail.store.tables import EXPIRED
from swallowtail.store.transaction import registered
from swallowtail.store.witness import Tally, WitnessedTransaction

SETTLE = timedelta(minutes=10)
# What tells one record from another, whichever store read it and under whatever file name.
IDENTITY = ("time", "host", "service", "line", "fingerprint", "message", "fields")
_IDS = "(SELECT unnest(from_json(?, '[\"BIGINT\"]')))"


class Ids(NamedTuple):
    first: int
    last: int


def mark(rows: Rows, name: str) -> str | None:
    value: str | None = rows.value("SELECT max(value) FROM marks WHERE id = ?", name)
    return value


def settled_through(rows: Rows, now: datetime) -> int:
    """The id up to which no event is expected to be replaced.

    A file's last record may still be growing, here or on a shipper's host. It cannot be waited
    for without end, because a quiet file's last record stays open until the next is written.
    """
    growing = [each.id for cursor in queries.cursors(rows) for each in cursor.open_events]
    # The upper bound keeps a clock that was set back from holding everything up.
    recent = (now - SETTLE, now + SETTLE)
    unsettled = rows.value(
        f"SELECT min(id) FROM events WHERE received > ? AND received < ? AND (id IN {_IDS} "
        "OR id IN (SELECT event FROM receipts WHERE received > ? AND received < ?))",
        *recent,
        as_json(growing),
        *recent,
    )
    return int(mark(rows, "event") or 0) if unsettled is None else int(unsettled) - 1


def first_after(rows: Rows, id: int) -> int | None:
    first: int | None = rows.value("SELECT min(id) FROM events WHERE id > ?", id)
    return first


def days(rows: Rows, ids: Ids) -> list[date]:
    sql = "SELECT DISTINCT time::DATE FROM events WHERE id BETWEEN ? AND ? ORDER BY 1"
    return [day for (day,) in rows.tuples(sql, *ids)]


@dataclass(frozen=True)
class Slice:
    """The events that make one file of the archive."""

    rows: Rows
    ids: Ids
    day: date

    def _where(self) -> Where:
        return (
            "id BETWEEN ? AND ? AND time >= ?::DATE AND time < ?::DATE + 1",
            [*self.ids, self.day, self.day],
        )

    def read(self, without: Collection[int]) -> Iterator[Any]:
        where, values = self._where()
        if without:
            where, values = f"{where} AND id NOT IN {_IDS}", [*values, as_json(list(without))]
        return batches(self.rows, f"FROM events WHERE {where}", *values)

    def span_before(self, moment: datetime) -> tuple[int, int] | None:
        """The times, in microseconds, of the events that happened or arrived before `moment`."""
        where, values = self._where()
        ((first, last),) = self.rows.tuples(
            "SELECT epoch_us(min(time)), epoch_us(max(time)) FROM events "
            f"WHERE {where} AND least(time, received) <= ?",
            *values,
            moment,
        )
        return None if first is None else (first, last)

    def among(self, others: Any) -> list[int]:
        """The ids of the events that an Arrow table of the `IDENTITY` columns also holds."""
        where, values = self._where()
        with registered(self.rows, "others", others):
            found = self.rows.tuples(
                f"SELECT id FROM (FROM events WHERE {where}) "
                f"SEMI JOIN others USING ({', '.join(IDENTITY)})",
                *values,
            )
        return [id for (id,) in found]


@dataclass(frozen=True)
class Expiry:
    """Events that match, and that happened or arrived before a moment."""

    filter: EventFilter
    before: datetime

    def where(self) -> Where:
        where, values = self.filter.where()
        return f"{where} AND (time < ? OR received < ?)", [*values, self.before, self.before]


def next_expired(rows: Rows, expiry: Expiry, through: int, limit: int) -> Ids | None:
    """The ids between which the first `limit` expired events lie."""
    where, values = expiry.where()
    ((first, last),) = rows.tuples(
        f"SELECT min(id), max(id) FROM (SELECT id FROM events WHERE id <= ? AND {where} "
        f"ORDER BY id LIMIT {limit:d})",
        through,
        *values,
    )
    return None if first is None else Ids(first, last)


def delete_expired(tx: WitnessedTransaction, expiry: Expiry, ids: Ids) -> int:
    """The rollups stay as they are."""
    where, values = expiry.where()
    chosen, values = f"FROM events WHERE id BETWEEN ? AND ? AND {where}", [*ids, *values]
    by_feed = tx.rows.tuples(f"SELECT feed, sum(weight) {chosen} GROUP BY feed", *values)
    tx.counted += [Tally(feed, expired=weight) for feed, weight in by_feed]
    expired = sum(weight for _, weight in by_feed)
    tx.state.set_mark(EXPIRED, int(tx.state.mark(EXPIRED) or 0) + expired)
    return int(tx.rows.value(f"DELETE {chosen}", *values))
