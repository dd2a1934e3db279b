"""Opens the store, and hands out its one writer and its readers."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import duckdb

from swallowtail.errors import StoreBusyError, StoreDamagedError, StoreError
from swallowtail.model.state import State
from swallowtail.store.migrations import migrate, too_new
from swallowtail.store.rows import Rows
from swallowtail.store.transaction import Transaction, load_state

DEADLINE = 20.0  # seconds for one query
_READERS = 4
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
        return database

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
            if deadline:
                self._reading.release()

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
