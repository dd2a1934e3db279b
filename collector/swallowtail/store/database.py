"""Opens the store, and hands out its one writer and its readers."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import duckdb

from swallowtail.datadir import give_to_owner, sync_folder
from swallowtail.errors import StoreBusyError, StoreDamagedError, StoreError
from swallowtail.model.state import State
from swallowtail.store.migrations import migrate, too_new
from swallowtail.store.rows import Rows
from swallowtail.store.transaction import Transaction, load_state

DEADLINE = 20.0  # seconds for one query
_READERS = 4
# DuckDB keeps a few hundred bytes for each column that a statement touches, and every block that
# it has written or read, until it is closed. Checkpoints free neither.
REOPEN_AFTER = 1000  # commits and queries
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    # With this off, no query can open another file or download an extension.
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "400MB",
    # Left alone, one checkpoint rewrites every part-filled row group, and stalls the pager.
    "max_vacuum_tasks": 1,
}
# Matched from the start, so that a user's query cannot pass for damage by quoting these words.
_DAMAGE = re.compile(
    r"(?:(?:FATAL|TransactionContext) Error: .*?|IO Error: |Data Corruption Error: )?"
    r"(?:Corrupt database file|Corrupt WAL|Could not read enough bytes|Failure while replaying WAL"
    r"|The file .* exists, but it is not a valid DuckDB database)"
)


class Store:
    def __init__(self, path: Path | None, *, format: int | None = None) -> None:
        """With no path, the store lives in memory."""
        self.path = path
        self.name = str(path or "The store")
        self.damage: StoreDamagedError | None = None  # once any query has met it
        self._format = format
        self._writing = threading.RLock()
        self._reading = threading.BoundedSemaphore(_READERS)
        self._lending = threading.Condition()  # guards the counts, and is held while reopening
        self._open_readers = 0
        self._uses = 0  # since DuckDB was opened
        self._state: State | None = None
        self._database: duckdb.DuckDBPyConnection | None = None
        self._open()

    def _open(self) -> duckdb.DuckDBPyConnection:
        with self._translated():
            if self.path and self.path.exists() and not self.path.stat().st_size:
                self.path.unlink()  # its creation was cut short
            database = duckdb.connect(str(self.path or ":memory:"), config=_SETTINGS)
            try:
                migrate(database, self.name, self._format)
            except BaseException:
                database.close()
                raise
            self._database, self._writer = database, Rows(database.cursor())
            self._uses = 0
        return database

    def shed_memory(self) -> None:
        """Close DuckDB and open it again, if it has been used enough and nobody is reading."""
        with self._writing, self._lending:
            if self.path and self._uses >= REOPEN_AFTER and not self._open_readers:
                state = self._state
                self.close()
                self._open()
                self._state = state

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Everything done inside, to tables and to `state`, is kept together or not at all."""
        with self._writing, self._translated():
            if self._database is None:
                self._open()
            transaction = Transaction(self._writer, self.state())
            try:
                yield transaction
                transaction.commit()
                self._uses += 1
            except BaseException as error:
                self._state = None  # it may hold changes that were never saved
                with suppress(duckdb.Error):  # domain: info - a failed commit has rolled back
                    self._writer.run("ROLLBACK")
                if isinstance(error, duckdb.FatalException | duckdb.InternalException):
                    self.close()  # DuckDB refuses all work until it is opened again
                raise

    def state(self) -> State:
        """To be changed only inside a transaction."""
        with self._writing, self._translated():
            if self._database is None:
                self._open()
            if self._state is None:
                self._state = load_state(self._writer)
            return self._state

    @contextmanager
    def reader(self, deadline: float | None = DEADLINE) -> Iterator[Rows]:
        """One consistent view. It neither waits for the writer nor holds it up."""
        if deadline and not self._reading.acquire(timeout=deadline):
            raise StoreError("The store is busy with other queries. Try again shortly.")
        with self._lending:
            self._open_readers += 1
            self._uses += 1
        try:
            if (database := self._database) is None:
                raise StoreError(
                    f"{self.name} is being reopened after an error. Try again shortly."
                )
            with self._translated(), database.cursor() as cursor:
                if deadline:
                    cursor.execute(f"SET max_execution_time = {int(deadline * 1000)}")
                cursor.execute("BEGIN TRANSACTION READ ONLY")
                yield Rows(cursor)
        finally:
            with self._lending:
                self._open_readers -= 1
                self._lending.notify_all()
            if deadline:
                self._reading.release()

    @contextmanager
    def replacing(self, fresh: Path) -> Iterator[None]:
        """Hold up all writing while the block copies the store to `fresh`, then use that copy."""
        assert self.path is not None
        with self._writing:
            yield
            with self._lending:
                self._lending.wait_for(lambda: not self._open_readers, DEADLINE)
                self.close()
                for log in _files(self.path)[1:]:
                    log.unlink(missing_ok=True)
                give_to_owner(fresh, self.path.parent)
                fresh.replace(self.path)
                sync_folder(self.path.parent)
                self._open()

    def forget_state(self) -> None:
        """Load the state again at its next use, for a caller that changed its tables with SQL."""
        with self._writing:
            self._state = None

    def favour_writing(self) -> None:
        """For a backlog that is read on another thread. Compacting is left to a later opening."""
        with self._writing, self._translated():
            self._writer.run("SET threads = 1; SET max_vacuum_tasks = 0")

    def size(self) -> int:
        return (
            sum(each.stat().st_size for each in _files(self.path) if each.exists())
            if self.path
            else 0
        )

    def close(self) -> None:
        with self._writing:
            database, self._database, self._state = self._database, None, None
            if database is not None:
                with suppress(duckdb.Error):  # domain: info - the log is replayed at the next start
                    database.close()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except duckdb.InterruptException:
            raise StoreError(
                "The query took too long. Narrow its time range or its filters."
            ) from None
        except duckdb.Error as error:
            raise self._explained(str(error).partition("\n")[0]) from error

    def _explained(self, cause: str) -> StoreError:
        if "Could not set lock" in cause:
            return StoreBusyError(f"Another program has {self.name} open. Close it, and try again.")
        if "Trying to read a database file with version number" in cause:
            return too_new(self.name, "of a newer DuckDB")
        if _DAMAGE.match(cause):
            self.damage = StoreDamagedError(self.name, cause)
            return self.damage
        return StoreError(f"{self.name}: {cause}")


def _files(path: Path) -> list[Path]:
    return [path, path.with_name(path.name + ".wal")]


def set_aside(path: Path, label: str, now: datetime) -> Path:
    """Keep a closed store, with its log, under another name."""
    kept = path.with_name(f"{path.stem}.{label}-{now:%Y%m%dT%H%M%S}-{os.getpid()}{path.suffix}")
    for old, new in zip(_files(path)[::-1], _files(kept)[::-1], strict=True):
        if old.exists():
            old.rename(new)
    return kept
