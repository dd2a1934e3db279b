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
from msgspec import Struct, field

from swallowtail.errors import StoreError
from swallowtail.otlp.progress import Checkpoint
from swallowtail.otlp.whole import Parcel

T = TypeVar("T")
Changes = Mapping[str, Mapping[str, object]]  # by kind and id; None removes

REQUEST_EVENTS, REQUEST_BYTES = 1000, 512 << 10  # a proxy's usual limit is 1 MiB
_SETUP = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA journal_size_limit = {4 << 20};
"""
# Each takes the format before it to the next, and is never edited once released.
_MIGRATIONS = (
    """
    CREATE TABLE IF NOT EXISTS state (kind TEXT, id TEXT, value BLOB, PRIMARY KEY (kind, id));
    CREATE TABLE IF NOT EXISTS segments (id INTEGER PRIMARY KEY AUTOINCREMENT, parcels BLOB);
    """,
    # A spool that has been briefed has begun to read, and so takes over no other's positions.
    """
    ALTER TABLE segments ADD COLUMN positions BLOB;
    INSERT INTO state VALUES ('name', 'spool', json_quote(lower(hex(randomblob(8)))));
    INSERT INTO state SELECT 'joined', 'collector', 'true' FROM state WHERE kind = 'briefing';
    """,
)
_SIZE = "length(parcels) + coalesce(length(positions), 0)"
_DAMAGE = re.compile("malformed|not a database")


class Segment(Struct):
    """Events, and the read positions that hold once those and all before them are stored."""

    parcels: list[Parcel] = field(default_factory=list)
    positions: Checkpoint = field(default_factory=dict)

    @property
    def size(self) -> int:
        positions = sum(len(each.value) for each in self.positions.values() if each)
        return positions + sum(parcel.size for parcel in self.parcels)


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
            found = self._db.execute("PRAGMA user_version").fetchone()[0]
            if found > len(_MIGRATIONS):
                raise StoreError(f"{self.path} was written by a newer Swallowtail. Upgrade.")
            self._db.executescript(_SETUP)
            if self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("its pages are malformed")
            for version, script in enumerate(_MIGRATIONS[found:], found + 1):
                self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {version}; COMMIT;")
            return self._measure()

    def _measure(self) -> int:
        return int(self._db.execute(f"SELECT total({_SIZE}) FROM segments").fetchone()[0])

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def load(self, kind: str, shape: type[T]) -> dict[str, T]:
        with self._translated():
            rows = self._db.execute("SELECT id, value FROM state WHERE kind = ?", [kind])
            return {id: msgspec.json.decode(value, type=shape) for id, value in rows}

    def get(self, kind: str, id: str, shape: type[T]) -> T | None:
        with self._translated():
            sql = "SELECT value FROM state WHERE kind = ? AND id = ?"
            row = self._db.execute(sql, [kind, id]).fetchone()
            return msgspec.json.decode(row[0], type=shape) if row else None

    def save(self, changes: Changes, parcels: Sequence[Parcel] = ()) -> None:
        self.append(changes, segments_of(parcels, {}))

    def append(self, changes: Changes, segments: Sequence[Segment]) -> None:
        rows = [_packed(segment) for segment in segments]
        with self._translated():
            with self._db:
                self._db.executemany("INSERT INTO segments VALUES (NULL, ?, ?)", rows)
                self._apply(changes)
            self.size += sum(len(blob) for row in rows for blob in row)

    def start_over(self, changes: Changes, positions: Checkpoint) -> None:
        """Send these positions before anything else, in place of all that are waiting."""
        rows = [_packed(segment) for segment in segments_of((), positions)]
        with self._translated():
            with self._db:
                self._db.execute("UPDATE segments SET positions = NULL")
                lowest = self._db.execute("SELECT min(id) FROM segments").fetchone()[0] or 0
                numbered = [(id, *row) for id, row in enumerate(rows, lowest - len(rows))]
                self._db.executemany("INSERT INTO segments VALUES (?, ?, ?)", numbered)
                self._apply(changes)
            self.size = self._measure()

    def oldest(self) -> tuple[int, Segment] | None:
        """Return about one request's worth, with the number by which to remove it."""
        last, size, joined = None, 0, Segment()
        with self._translated():
            rows = self._db.execute("SELECT id, parcels, positions FROM segments ORDER BY id")
            for id, parcels, positions in rows:
                more = _unpacked(parcels, positions)
                size += more.size
                count = len(joined.parcels) + len(more.parcels)
                if last is not None and (count > REQUEST_EVENTS or size > REQUEST_BYTES):
                    break
                last = id
                joined.parcels += more.parcels
                joined.positions |= more.positions
            rows.close()
        return None if last is None else (last, joined)

    def remove(self, last: int, changes: Changes) -> None:
        with self._translated():
            with self._db:
                sql = f"DELETE FROM segments WHERE id <= ? RETURNING {_SIZE}"
                freed = sum(length for (length,) in self._db.execute(sql, [last]).fetchall())
                self._apply(changes)
            self.size -= freed

    def forget(self, kind: str, values: Mapping[str, object], changes: Changes) -> None:
        """Remove those values that have not changed since they were loaded."""
        rows = [(kind, id, msgspec.json.encode(value)) for id, value in values.items()]
        with self._translated(), self._db:
            self._db.executemany("DELETE FROM state WHERE kind = ? AND id = ? AND value = ?", rows)
            self._apply(changes)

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


def segments_of(parcels: Sequence[Parcel], positions: Checkpoint) -> list[Segment]:
    """Divide events, and then the positions after them, into segments that each fit a request."""
    segments, size = [Segment()], 0
    for parcel in parcels:
        held = len(segments[-1].parcels)
        if held == REQUEST_EVENTS or (held and size + parcel.size > REQUEST_BYTES):
            segments.append(Segment())
            size = 0
        segments[-1].parcels.append(parcel)
        size += parcel.size
    size = 0  # the first positions always go with the last events, whose record may still grow
    for key, shared in positions.items():
        if size > REQUEST_BYTES // 2:
            segments.append(Segment())
            size = 0
        segments[-1].positions[key] = shared
        size += len(shared.value) if shared else len(key)
    return [each for each in segments if each.parcels or each.positions]


def _packed(segment: Segment) -> tuple[bytes, bytes]:
    parcels = zlib.compress(msgspec.msgpack.encode(segment.parcels), 1)
    return parcels, zlib.compress(msgspec.msgpack.encode(segment.positions), 1)


def _unpacked(parcels: bytes, positions: bytes | None) -> Segment:
    segment = Segment(msgspec.msgpack.decode(zlib.decompress(parcels), type=list[Parcel]))
    if positions:
        segment.positions = msgspec.msgpack.decode(zlib.decompress(positions), type=Checkpoint)
    return segment
