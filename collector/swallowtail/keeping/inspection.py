"""Reads the whole store back, so that damage is found while the logs can still make up for it."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from swallowtail.store import tables
from swallowtail.store.database import Store

ROWS = 500_000  # in one part; what DuckDB reads stays in memory until it is reopened
_EVERY = timedelta(days=1)


def inspect(store: Store) -> Iterator[None]:
    """Read every value, pausing after each part. Raises `StoreDamagedError` at a bad block."""
    with store.reader(deadline=None) as rows:
        ends = {table: tables.end_of(rows, table) for table in tables.columns(rows)}
    read = 0
    for table, end in ends.items():
        for start in range(0, end, ROWS):
            with store.reader(deadline=None) as rows:
                tables.scan(rows, table, range(start, start + ROWS))
            read += min(ROWS, end - start)
            if read >= ROWS:
                read = 0
                store.shed_memory(at_once=True)
                yield


class Inspector:
    """Inspects a store a part at a time: after each start, and then daily."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._parts: Iterator[None] = iter(())
        self._began: datetime | None = None

    def step(self, now: datetime) -> None:
        if self._began is None or abs(now - self._began) >= _EVERY:
            self._began, self._parts = now, inspect(self._store)
        next(self._parts, None)
