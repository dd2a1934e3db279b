"""Finds out which records from the network are stored already."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy

from swallowtail.model.batch import Receipt
from swallowtail.model.events import Event
from swallowtail.store.database import Store
from swallowtail.store.rows import as_json
from swallowtail.store.transaction import among_ids

_BITS = 1 << 28
_PROBES = 4
_LOW_HALF = "(id::UHUGEINT & 18446744073709551615)::UBIGINT"
_AMONG_IDS = "IN (SELECT unnest(from_json(?, '[\"UUID\"]')))"
_MENTIONS = f"""
SELECT event, list(mention ORDER BY revision) FROM (
    FROM receipts WHERE id {_AMONG_IDS} AND mention NOTNULL
    QUALIFY row_number() OVER (PARTITION BY id ORDER BY received DESC, event DESC) <= ?
) GROUP BY event
"""
# However long a shipper is away or its log is quiet, two things may still come: a later version
# of a log's last record, and its last requests again, if their answers were lost.
_EXPIRE = """
DELETE FROM receipts WHERE received < $1
    AND id NOT IN (SELECT unnest(open_receipts)::UUID FROM shipper_positions)
    AND NOT EXISTS (
        FROM shippers WHERE holds_feed AND last_stored < $1 + INTERVAL 1 HOUR
            AND received BETWEEN last_stored - INTERVAL 10 MINUTES AND last_stored
    )
"""


class ReceiptIndex:
    """Look up receipts by id.

    The table has no index, so a Bloom filter spares new records a scan of it. The filter has a
    fixed size. As it fills, look-ups get slower and stay right.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._filter: Any = None
        self._expired = 0  # receipts that the filter holds and the table no longer does

    def latest(self, ids: Sequence[str]) -> dict[str, Receipt]:
        """Return the latest receipt for each id that has one. An id is 32 hexadecimal digits."""
        likely = self._likely(ids)
        if not likely:
            return {}
        with self._store.reader(deadline=None) as rows:
            found = rows.load(
                Receipt,
                "SELECT * REPLACE (replace(id::VARCHAR, '-', '') AS id) FROM receipts "
                f"WHERE receipts.id {_AMONG_IDS} ORDER BY revision",
                as_json(likely),
            )
        return {receipt.id: receipt for receipt in found}

    def mentions(self, traces: Sequence[str], most: int) -> list[tuple[Event, list[str]]]:
        """Return the stored events of these traces, each with its mentions in order of revision.

        Only the `most` latest mentions of a trace are looked at.
        """
        likely = self._likely(traces)
        if not likely:
            return []
        with self._store.reader(deadline=None) as rows:
            by_event = dict(rows.tuples(_MENTIONS, as_json(likely), most))
            if not by_event:
                return []
            events = rows.load(Event, f"FROM events WHERE {among_ids(by_event)} ORDER BY id")
        return [(event, by_event[event.id]) for event in events]

    def note(self, added: Sequence[Receipt]) -> None:
        """Add to the filter the receipts that are about to be stored."""
        if added and self._filter is not None:
            _add(self._filter, _keys([receipt.id for receipt in added]))

    def expire(self, before: datetime) -> None:
        """Delete the receipts from before a time, except those that may still be needed."""
        with self._store.transaction() as tx:
            self._expired += tx.rows.value(_EXPIRE, before)
        if self._expired > _BITS // 64:
            self._filter = None  # a Bloom filter cannot forget, so it is built again
            self._expired = 0

    def _likely(self, ids: Sequence[str]) -> list[str]:
        """Return the ids that have a receipt, and a few that have none."""
        if not ids:
            return []
        if self._filter is None:
            self._filter = self._load()
        places, masks = _probes(_keys(ids))
        likely = ((self._filter[places] & masks) != 0).all(axis=0).nonzero()[0]
        return [ids[index] for index in likely]

    def _load(self) -> Any:
        bits = numpy.zeros(_BITS // 8, numpy.uint8)
        with self._store.reader(deadline=None) as rows:
            keys: Any = rows.connection.sql(f"SELECT {_LOW_HALF} FROM receipts")
            for piece in keys.to_arrow_reader(1 << 18):
                _add(bits, numpy.from_dlpack(piece.column(0)))  # `to_numpy` would import pandas
        return bits


def _keys(ids: Sequence[str]) -> Any:
    """Return the low 64 bits of each id."""
    return numpy.frombuffer(bytes.fromhex("".join(ids)), ">u8")[1::2].astype(numpy.uint64)


def _probes(keys: Any) -> tuple[Any, Any]:
    """Return, for each probe and key, a byte of the filter and a bit of that byte."""
    steps = numpy.arange(_PROBES, dtype=numpy.uint64)[:, None]
    bits = (keys + steps * (keys >> 32 | 1)) % _BITS
    return bits >> 3, (1 << (bits & 7)).astype(numpy.uint8)


def _add(bits: Any, keys: Any) -> None:
    places, masks = _probes(keys)
    numpy.bitwise_or.at(bits, places.ravel(), masks.ravel())
