"""A small record, outside DuckDB, of what the store holds. Losses are measured against it.

It is written after each commit and before any sender is answered, so it knows of all work that
was acknowledged. It has counts, positions and silences, and none of the events' text.
"""

import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, field

from swallowtail.alerting.rules.health import DAMAGED_STORE
from swallowtail.datadir import give_to_owner
from swallowtail.errors import StoreError
from swallowtail.logs import log
from swallowtail.model.alerts import Alert, Silence
from swallowtail.model.batch import Batch
from swallowtail.model.reading import Cursor, Gap, Ledger, SourceState
from swallowtail.model.state import Mark, State
from swallowtail.store.rows import Rows, aware
from swallowtail.store.transaction import Transaction

_COMMIT = "commit"  # the mark
_COPIED = ("marks", "gaps", "ledgers", "sources", "silences")  # tables of the state
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS facts (kind TEXT, id TEXT, value BLOB, PRIMARY KEY (kind, id));
"""
_TALLIES = """
SELECT feed AS id, sum(stored)::BIGINT AS stored, sum(stored - held)::BIGINT AS expired,
    min(first) AS first, max(last) AS last
FROM (
    SELECT feed, events AS stored, 0 AS held, NULL AS first, NULL AS last FROM hourly
    UNION ALL SELECT feed, 0, weight, received, received FROM events
) GROUP BY feed
"""

Changes = dict[tuple[str, str], object]  # by kind and id; None removes a fact


class Commit(NamedTuple):
    """Names one state of one store."""

    store: str
    number: int

    @classmethod
    def parse(cls, mark: str | None) -> "Commit":
        store, _, number = (mark or " 0").partition(" ")
        return cls(store, int(number))

    @classmethod
    def of(cls, state: State) -> "Commit":
        return cls.parse(state.mark(_COMMIT))

    def save(self, state: State) -> None:
        state.set_mark(_COMMIT, f"{self.store} {self.number}")

    def following(self) -> "Commit":
        return Commit(self.store or secrets.token_hex(8), self.number + 1)

    def includes(self, other: "Commit") -> bool:
        return self.store == other.store and self.number >= other.number


class Tally(Struct):
    """The events of one feed, each counted with its weight."""

    id: str
    stored: int = 0
    expired: int = 0  # of those, deleted by retention
    first: datetime | None = None  # arrivals
    last: datetime | None = None


class Announcement(Struct):
    """An alert about damage that nobody has resolved."""

    id: str  # its subject
    summary: str
    details: list[str]
    sample: str | None
    time: datetime


class Testimony(Struct):
    """All that the witness knows, each kind by id."""

    marks: dict[str, Mark]
    gaps: dict[str, Gap] = field(default_factory=dict)
    ledgers: dict[str, Ledger] = field(default_factory=dict)
    sources: dict[str, SourceState] = field(default_factory=dict)
    silences: dict[str, Silence] = field(default_factory=dict)
    cursors: dict[str, Cursor] = field(default_factory=dict)
    tallies: dict[str, Tally] = field(default_factory=dict)
    announcements: dict[str, Announcement] = field(default_factory=dict)

    @property
    def commit(self) -> Commit:
        return Commit.parse(self.marks[_COMMIT].value)


def tallies(rows: Rows) -> dict[str, Tally]:
    """Count each feed's events in the store itself."""
    return {tally.id: tally for tally in rows.load(Tally, _TALLIES)}


class WitnessedTransaction(Transaction):
    """A transaction that also gathers what the witness must learn once it is durable."""

    def __init__(self, rows: Rows, state: State) -> None:
        super().__init__(rows, state)
        self.began_at = Commit.of(state)
        self.changes: Changes = {}
        self.counted: list[Tally] = []  # to be added to the feeds' tallies

    def roll_up(self, events: str, *, damage: bool, sign: str = "+") -> None:
        super().roll_up(events, damage=damage, sign=sign)
        sql = f"SELECT feed, {sign} sum(weight), min(received), max(received) FROM {events}"
        for feed, weight, first, last in self.rows.tuples(f"{sql} GROUP BY feed"):
            self.counted.append(Tally(feed, stored=weight, first=aware(first), last=aware(last)))

    def advance(self, batch: Batch) -> None:
        super().advance(batch)
        self.changes |= _facts("cursors", batch.cursors.values())
        self.changes |= {("cursors", id): None for id in batch.forgotten_cursors}

    def seal(self) -> None:
        """Number this commit, and gather its changes to the state. Nothing may change after."""
        tables = dict(self.state.tables())
        has_changed_state = any(table.changed or table.removed for table in tables.values())
        if self._begun or has_changed_state:
            Commit.of(self.state).following().save(self.state)
        for kind in _COPIED:
            self.changes |= _facts(kind, tables[kind].changed.values())
            self.changes |= {(kind, id): None for id in tables[kind].removed}
        self.changes |= _announcements(self.state.alerts.changed.values())


@dataclass
class _Heard:
    """The witness's place, kept in memory while it is in step with the store."""

    commit: Commit
    tallies: dict[str, Tally]


class Witness:
    """The caller holds the store's lock, and uses this from one thread at a time."""

    def __init__(self, store: Path) -> None:
        self._path = store.with_name("witness.sqlite")
        self._connection: sqlite3.Connection | None = None
        self._heard: _Heard | None = None

    def testimony(self) -> Testimony | None:
        """Return what it knows, or None if it is missing or damaged."""
        facts = self._read("kind <> 'damage'")
        try:
            return msgspec.convert(facts, Testimony) if facts else None
        except msgspec.ValidationError as error:  # domain: degrade-silently - it is written afresh
            self._discard(error)
            return None

    def objection(self, rows: Rows) -> str | None:
        """Say what is wrong with a store that has just been opened, if anything."""
        known = self._read(f"kind IN ('damage', 'tallies') OR id = '{_COMMIT}'")
        if "marks" not in known:
            return None
        found = Commit.parse(rows.value("SELECT max(value) FROM marks WHERE id = ?", _COMMIT))
        expected = Commit.parse(known["marks"][_COMMIT].get("value"))
        if not found.includes(expected):
            return "it lacks what was last written to it"
        if found != expected:
            return None  # it was repaired, or the process died between the two writes
        if "damage" in known:
            return str(known["damage"]["cause"])
        self._heard = _Heard(found, msgspec.convert(known.get("tallies", {}), dict[str, Tally]))
        return None

    def note_damage(self, cause: str) -> None:
        """Leave word for the next opening, which might not come upon the damage by itself."""
        self._write({("damage", "cause"): cause})

    def forget(self) -> None:
        """Make the next transaction copy everything afresh."""
        self._heard = None

    def hear(self, tx: WitnessedTransaction, rows: Rows) -> None:
        """Record a transaction that has been committed."""
        heard, commit = self._heard, Commit.of(tx.state)
        self._heard = None  # until the write has worked
        if heard is None or heard.commit != tx.began_at:
            self._heard = _Heard(commit, self._copy(tx.state, rows))
            return
        for count in tx.counted:
            tally = heard.tallies.setdefault(count.id, Tally(count.id))
            tally.stored += count.stored
            tally.expired += count.expired
            tally.first = min(filter(None, (tally.first, count.first)), default=None)
            tally.last = max(filter(None, (tally.last, count.last)), default=None)
            tx.changes["tallies", tally.id] = tally
        if tx.changes:
            self._write(tx.changes)
        self._heard = _Heard(commit, heard.tallies)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _copy(self, state: State, rows: Rows) -> dict[str, Tally]:
        counts, tables = tallies(rows), dict(state.tables())
        facts = _facts("tallies", counts.values())
        facts |= _facts("cursors", rows.load(Cursor, "FROM cursors"))
        facts |= _facts("silences", rows.load(Silence, "FROM silences"))  # the ended ones too
        facts |= _announcements(state.open_alerts("pipeline"))
        for kind in _COPIED:
            facts |= _facts(kind, tables[kind])
        self._write(facts, afresh=True)
        return counts

    def _read(self, where: str) -> dict[str, dict[str, Any]]:
        facts: dict[str, dict[str, Any]] = defaultdict(dict)
        try:
            with self._connected() as connection:
                for kind, id, value in connection.execute(f"SELECT * FROM facts WHERE {where}"):
                    facts[kind][id] = msgspec.json.decode(value)
        except _Discarded:  # domain: degrade-silently - it was logged, and is written afresh
            return {}
        return dict(facts)

    def _write(self, changes: Changes, *, afresh: bool = False) -> None:
        kept = [(*key, msgspec.json.encode(v)) for key, v in changes.items() if v is not None]
        removed = [key for key, value in changes.items() if value is None]
        with self._connected() as connection:
            with connection:
                if afresh:
                    connection.execute("DELETE FROM facts")
                connection.executemany("REPLACE INTO facts VALUES (?, ?, ?)", kept)
                connection.executemany("DELETE FROM facts WHERE kind = ? AND id = ?", removed)
            if afresh:  # a scrub must leave nothing old in the log
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._connection is None:
                self._path.touch(0o600)
                give_to_owner(self._path, self._path.parent)
                self._connection = sqlite3.connect(self._path, check_same_thread=False)
                self._connection.executescript(_SETUP)
            yield self._connection
        except (OSError, sqlite3.OperationalError) as error:
            self.close()
            raise StoreError(f"{self._path}: {error}") from error
        except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
            self._discard(error)
            raise _Discarded(f"{self._path} was damaged, and is being written afresh.") from error

    def _discard(self, error: Exception) -> None:
        log.warning("witness_damaged", file=self._path, error=error)
        self.close()
        for file in self._path.parent.glob(f"{self._path.name}*"):
            file.unlink()


class _Discarded(StoreError):
    """The witness itself was damaged, and its file has been removed."""


def _facts(kind: str, rows: Iterable[Any]) -> Changes:
    return {(kind, row.id): row for row in rows}


def _announcements(alerts: Iterable[Alert]) -> Changes:
    changes: Changes = {}
    for alert in alerts:
        if alert.rule == "pipeline" and alert.subject.startswith(DAMAGED_STORE):
            said = Announcement(
                alert.subject, alert.summary, alert.details, alert.sample, alert.first_seen
            )
            changes["announcements", alert.subject] = said if alert.is_open else None
    return changes
