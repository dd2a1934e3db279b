"""A shipper's disk: the events that a collector has yet to acknowledge, and how far it has read.

One transaction holds both, so after a crash each event is in the spool or still in its file. The
events are in the table `segments`, once for all collectors, and `collectors` has each one's
position among them. The tables `readings`, `old_ids` and `seen` are for `first_readings`,
`old_ids` and `pipes.replays`. The table `state` has everything else, in these sections:

- `cursor`, `count`, `ledger`, `source`: the `ReadState`.
- `unshared`: the keys of positions that are not yet on their way to the collectors.
- `debt`: inherited files that are being read from their start.
- `joined`: set once earlier positions were asked for.
- `name`, `mark`: the names of the spool and the host, and single numbers.

Each collector has sections of its own, such as `loss@1`. `ship.backlog` lists them.
"""

import re
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from swallowtail.common.errors import StoreError
from swallowtail.otlp.event_codec import Parcel
from swallowtail.otlp.progress import Checkpoint, size_of

T = TypeVar("T")
Changes = dict[str, dict[str, object]]  # by section and id; None removes
Statement = tuple[str, Sequence[Sequence[object]]]  # SQL, and the rows to run it for

_REQUEST_BYTES = 512 << 10  # a proxy's usual limit is 1 MiB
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
    # A spool that has the collector's settings has begun to read, and so inherits no positions.
    """
    ALTER TABLE segments ADD COLUMN positions BLOB;
    INSERT INTO state VALUES ('name', 'spool', json_quote(lower(hex(randomblob(8)))));
    INSERT INTO state SELECT 'joined', 'collector', 'true' FROM state WHERE kind = 'briefing';
    """,
    # What was known of the only collector becomes that of the first, whose address is not known.
    """
    CREATE TABLE collectors (slot INTEGER PRIMARY KEY AUTOINCREMENT, address TEXT, position INT);
    INSERT INTO collectors SELECT 1, '', min(coalesce(min(id), 1), 1) - 1 FROM segments;
    UPDATE state SET kind = kind || '@1'
        WHERE kind IN ('acknowledged', 'loss', 'told', 'briefing')
        OR (kind = 'mark' AND id IN ('after', 'sequence'));
    INSERT INTO state SELECT 'mark@1', id, value FROM state
        WHERE kind = 'mark' AND id = 'forgotten';
    INSERT INTO state SELECT kind, 'reached', 'true' FROM state WHERE id = 'sequence';
    CREATE TABLE readings (stream TEXT, line INT, path TEXT, time INT, PRIMARY KEY (stream, line));
    CREATE TABLE old_ids (key INT, id INT, PRIMARY KEY (key, id)) WITHOUT ROWID;
    CREATE TABLE seen (fingerprint INT, run TEXT);
    """,
)
_SIZE = "length(parcels) + coalesce(length(positions), 0)"
_POSITION = "(SELECT position FROM collectors WHERE slot = ?)"
_DAMAGE = re.compile("malformed|not a database")


class SpoolSegment(Struct):
    """Events, and the read positions that hold once those and all before them are stored."""

    parcels: list[Parcel] = field(default_factory=list)
    positions: Checkpoint = field(default_factory=dict)
    id: int = 0  # in the spool; of the last, if this joins several

    @property
    def size(self) -> int:
        return size_of(self.positions) + sum(parcel.size for parcel in self.parcels)


class SpoolDamagedError(StoreError):
    """The spool's file cannot be read."""


class Spool:
    """A SQLite file, shared by the thread that reads and the threads that send."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lock = threading.RLock()  # held by whoever needs several calls to agree
        self.size = 0  # of the segments, in bytes
        self.waiting: dict[int, int] = {}  # the bytes that each collector lacks, by its slot
        with self._access():
            path.touch(0o600)
            self._db = sqlite3.connect(path, check_same_thread=False)
        try:
            self._prepare()
        except StoreError:
            self._db.close()
            raise

    def _prepare(self) -> None:
        """Check, migrate and measure the file."""
        with self._access():
            found = self._db.execute("PRAGMA user_version").fetchone()[0]
            if found > len(_MIGRATIONS):
                raise StoreError(f"{self.path} was written by a newer Swallowtail. Upgrade.")
            self._db.executescript(_SETUP)
            if self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("its pages are malformed")
            for version, script in enumerate(_MIGRATIONS[found:], found + 1):
                self._db.executescript(f"BEGIN; {script} PRAGMA user_version = {version}; COMMIT;")
            self.measure()

    def measure(self) -> None:
        """Drop the segments that every collector has, and count the rest afresh."""
        with self._access(), self._db:
            self._drop_sent()
            sql = f"SELECT slot, (SELECT total({_SIZE}) FROM segments WHERE id > position)"
            rows = self._db.execute(f"{sql} FROM collectors")
            self.waiting = {slot: int(size) for slot, size in rows}
            self.size = max(self.waiting.values())

    def close(self) -> None:
        with self.lock:
            self._db.close()

    def load(self, section: str, shape: type[T]) -> dict[str, T]:
        with self._access():
            rows = self._db.execute("SELECT id, value FROM state WHERE kind = ?", [section])
            return {id: msgspec.json.decode(value, type=shape) for id, value in rows}

    def get(self, section: str, id: str, shape: type[T]) -> T | None:
        with self._access():
            sql = "SELECT value FROM state WHERE kind = ? AND id = ?"
            row = self._db.execute(sql, [section, id]).fetchone()
            return msgspec.json.decode(row[0], type=shape) if row else None

    def query(self, sql: str, *values: object) -> list[Any]:
        with self._access():
            return self._db.execute(sql, values).fetchall()

    def for_each_collector(self, section: str, values: Mapping[str, object]) -> Changes:
        """Return the changes that put the same values into every collector's own section."""
        return {own_section(section, slot): dict(values) for slot in self.waiting}

    def save(
        self,
        changes: Changes,
        segments: Sequence[SpoolSegment] = (),
        statements: Sequence[Statement] = (),
    ) -> None:
        """Run statements, append segments and apply changes, in one transaction."""
        rows = [_packed(segment) for segment in segments]
        with self._access():
            with self._db:
                for sql, values in statements:
                    self._db.executemany(sql, values)
                self._db.executemany("INSERT INTO segments VALUES (NULL, ?, ?)", rows)
                self._apply(changes)
            added = sum(len(blob) for row in rows for blob in row)
            self.size += added
            for slot in self.waiting:
                self.waiting[slot] += added

    def oldest(self, slot: int, most_events: int) -> SpoolSegment | None:
        """Return the oldest segments that a collector lacks, joined into about one request."""
        joined = None
        size = 0
        sql = f"SELECT id, parcels, positions FROM segments WHERE id > {_POSITION} ORDER BY id"
        with self._access(), closing(self._db.execute(sql, [slot])) as rows:
            for id, parcels, positions in rows:
                segment = _unpacked(parcels, positions)
                size += segment.size
                if joined is None:
                    joined = segment
                elif (
                    len(joined.parcels) + len(segment.parcels) > most_events
                    or size > _REQUEST_BYTES
                ):
                    break
                else:
                    joined.parcels += segment.parcels
                    joined.positions |= segment.positions
                joined.id = id
                # In a backlog the next would not fit, and unpacking it to find that out is costly.
                if len(joined.parcels) > most_events // 2 or size > _REQUEST_BYTES // 2:
                    break
        return joined

    def all_after(self, slot: int) -> Iterator[SpoolSegment]:
        """Yield every segment that a collector lacks."""
        sql = f"SELECT parcels, positions FROM segments WHERE id > {_POSITION}"
        with self._access(), closing(self._db.execute(sql, [slot])) as rows:
            for parcels, positions in rows:
                yield _unpacked(parcels, positions)

    def has_passed(self, slot: int, id: int) -> bool:
        """Return whether a collector's position is at a segment's end, or later."""
        return bool(self.query(f"SELECT {_POSITION} >= ?", slot, id)[0][0])

    def advance(self, slot: int, last: int, changes: Changes) -> None:
        """Move a collector past the segments up to an id and apply changes, in one transaction."""
        with self._access():
            with self._db:
                sql = f"SELECT total({_SIZE}) FROM segments WHERE id > {_POSITION} AND id <= ?"
                passed = self._db.execute(sql, [slot, last]).fetchone()[0]
                sql = "UPDATE collectors SET position = max(position, ?) WHERE slot = ?"
                self._db.execute(sql, [last, slot])
                self._drop_sent()
                self._apply(changes)
            self.waiting[slot] -= int(passed)
            self.size = max(self.waiting.values())

    def _drop_sent(self) -> None:
        self._db.execute("DELETE FROM segments WHERE id <= (SELECT min(position) FROM collectors)")

    def remove_unchanged(
        self, section: str, values: Mapping[str, object], changes: Changes
    ) -> None:
        """Remove those values that have not changed since they were loaded, and apply changes."""
        rows = [(section, id, msgspec.json.encode(value)) for id, value in values.items()]
        with self._access(), self._db:
            self._db.executemany("DELETE FROM state WHERE kind = ? AND id = ? AND value = ?", rows)
            self._apply(changes)

    def _apply(self, changes: Changes) -> None:
        for section, values in changes.items():
            for id, value in values.items():
                if value is None:
                    self._db.execute("DELETE FROM state WHERE kind = ? AND id = ?", [section, id])
                else:
                    row = [section, id, msgspec.json.encode(value)]
                    self._db.execute("INSERT OR REPLACE INTO state VALUES (?, ?, ?)", row)

    @contextmanager
    def _access(self) -> Iterator[None]:
        """Hold the lock, and turn what can go wrong into a `StoreError`."""
        with self.lock:
            try:
                yield
            except (sqlite3.Error, OSError, zlib.error, msgspec.DecodeError) as error:
                garbled = isinstance(error, zlib.error | msgspec.DecodeError)
                if garbled or _DAMAGE.search(str(error)):
                    raise SpoolDamagedError(f"{self.path} is damaged.") from error
                cause = getattr(error, "strerror", None) or error
                raise StoreError(f"Cannot write to {self.path}: {cause}.") from error


def own_section(section: str, slot: int) -> str:
    """Return the name of a section that belongs to one collector."""
    return f"{section}@{slot}"


def segments_of(
    parcels: Sequence[Parcel], positions: Checkpoint, most_events: int
) -> list[SpoolSegment]:
    """Divide events, and then the positions after them, into segments that each fit a request."""
    segments = [SpoolSegment()]
    size = 0
    for parcel in parcels:
        held = len(segments[-1].parcels)
        parcel_size = parcel.size
        if held == most_events or (held and size + parcel_size > _REQUEST_BYTES):
            segments.append(SpoolSegment())
            size = 0
        segments[-1].parcels.append(parcel)
        size += parcel_size
    size = 0  # the first positions always go with the last events, whose record may still grow
    for key, position in positions.items():
        if size > _REQUEST_BYTES // 2:
            segments.append(SpoolSegment())
            size = 0
        segments[-1].positions[key] = position
        size += len(position.value) if position else len(key)
    return [each for each in segments if each.parcels or each.positions]


def _packed(segment: SpoolSegment) -> tuple[bytes, bytes]:
    parcels = zlib.compress(msgspec.msgpack.encode(segment.parcels), 1)
    return parcels, zlib.compress(msgspec.msgpack.encode(segment.positions), 1)


def _unpacked(parcels: bytes, positions: bytes | None) -> SpoolSegment:
    segment = SpoolSegment(msgspec.msgpack.decode(zlib.decompress(parcels), type=list[Parcel]))
    if positions:
        segment.positions = msgspec.msgpack.decode(zlib.decompress(positions), type=Checkpoint)
    return segment
