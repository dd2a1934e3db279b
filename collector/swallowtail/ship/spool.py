"""A shipper's disk: the events that no collector has acknowledged, and how far it has read.

One transaction holds both, so after a crash each event is in the spool or still in its file.
"""

import re
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from swallowtail.errors import StoreError
from swallowtail.otlp.whole import Parcel

T = TypeVar("T")
Changes = Mapping[str, Mapping[str, object]]  # by kind and id; None removes

FORMAT = 1
REQUEST_EVENTS, REQUEST_BYTES = 1000, 512 << 10  # a proxy's usual limit is 1 MiB
_SETUP = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA journal_size_limit = {4 << 20};
CREATE TABLE IF NOT EXISTS state (kind TEXT, id TEXT, value BLOB, PRIMARY KEY (kind, id));
CREATE TABLE IF NOT EXISTS segments (id INTEGER PRIMARY KEY AUTOINCREMENT, parcels BLOB);
PRAGMA user_version = {FORMAT};
"""
_DAMAGE = re.compile("malformed|not a database")
_unpack = msgspec.msgpack.Decoder(list[Parcel]).decode


class SpoolDamagedError(StoreError):
    pass


class Spool:
    """Shared by the thread that reads and the thread that sends."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()
        with self._translated():
            path.touch(0o600)
            self._db = sqlite3.connect(path, check_same_thread=False)
        try:
            self.size = self._prepare()  # of the segments, in bytes
        except StoreError:
            self._db.close()
            raise

    def _prepare(self) -> int:
        with self._translated():
            if self._db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise StoreError(f"{self.path} was written by a newer Swallowtail. Upgrade.")
            self._db.executescript(_SETUP)
            if self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("its pages are malformed")
            return int(
                self._db.execute("SELECT total(length(parcels)) FROM segments").fetchone()[0]
            )

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def load(self, kind: str, shape: type[T]) -> dict[str, T]:
        with self._translated():
            rows = self._db.execute("SELECT id, value FROM state WHERE kind = ?", [kind])
            return {id: msgspec.json.decode(value, type=shape) for id, value in rows}

    def save(self, changes: Changes, parcels: Sequence[Parcel] = ()) -> None:
        segments = [zlib.compress(msgspec.msgpack.encode(each), 1) for each in _split(parcels)]
        with self._translated():
            with self._db:
                self._db.executemany("INSERT INTO segments VALUES (NULL, ?)", zip(segments))
                self._apply(changes)
            self.size += sum(map(len, segments))

    def oldest(self) -> tuple[int, list[Parcel]]:
        """About one request's worth, and the number by which to remove it."""
        last, size = 0, 0
        parcels: list[Parcel] = []
        with self._translated():
            rows = self._db.execute("SELECT id, parcels FROM segments ORDER BY id")
            for id, content in rows:
                more = _unpack(zlib.decompress(content))
                size += sum(parcel.size for parcel in more)
                if parcels and (len(parcels) + len(more) > REQUEST_EVENTS or size > REQUEST_BYTES):
                    break
                last, parcels = id, parcels + more
            rows.close()
        return last, parcels

    def remove(self, last: int, changes: Changes) -> None:
        with self._translated():
            with self._db:
                sql = "DELETE FROM segments WHERE id <= ? RETURNING length(parcels)"
                freed = sum(length for (length,) in self._db.execute(sql, [last]).fetchall())
                self._apply(changes)
            self.size -= freed

    def forget(self, kind: str, values: Mapping[str, object]) -> None:
        """Those that have not changed since they were loaded."""
        rows = [(kind, id, msgspec.json.encode(value)) for id, value in values.items()]
        with self._translated(), self._db:
            self._db.executemany("DELETE FROM state WHERE kind = ? AND id = ? AND value = ?", rows)

    def _apply(self, changes: Changes) -> None:
        for kind, values in changes.items():
            for id, value in values.items():
                if value is None:
                    self._db.execute("DELETE FROM state WHERE kind = ? AND id = ?", [kind, id])
                else:
                    row = [kind, id, msgspec.json.encode(value)]
                    self._db.execute("INSERT OR REPLACE INTO state VALUES (?, ?, ?)", row)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError, zlib.error, msgspec.DecodeError) as error:
                garbled = isinstance(error, zlib.error | msgspec.DecodeError)
                if garbled or _DAMAGE.search(str(error)):
                    raise SpoolDamagedError(f"{self.path} is damaged.") from error
                cause = getattr(error, "strerror", None) or error
                raise StoreError(f"Cannot write to {self.path}: {cause}.") from error


def _split(parcels: Sequence[Parcel]) -> Iterator[list[Parcel]]:
    segment: list[Parcel] = []
    size = 0
    for parcel in parcels:
        if segment and (len(segment) == REQUEST_EVENTS or size + parcel.size > REQUEST_BYTES):
            yield segment
            segment, size = [], 0
        segment.append(parcel)
        size += parcel.size
    if segment:
        yield segment
