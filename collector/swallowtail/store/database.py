"""Opens the store, and hands out its one writer and its readers."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from swallowtail.datadir import PRIVATE_FILES, give_to_owner, sync_folder
from swallowtail.errors import StoreDamagedError, StoreError
from swallowtail.model.state import State
from swallowtail.store import memory, tables
from swallowtail.store.files import explain, is_missing, logs_of
from swallowtail.store.migrations import migrate
from swallowtail.store.rows import Rows
from swallowtail.store.transaction import load_state
from swallowtail.store.witness import Witness, WitnessedTransaction

DEADLINE = 20.0  # seconds for one query
_READERS = 4
# DuckDB keeps a few hundred bytes for each column that a statement touches, and every block that
# it has written or read, until it is closed. Checkpoints free neither.
REOPEN_AFTER = 1000  # commits and queries
SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    # With this off, no query can open another file or download an extension.
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "400MB",
    # Left alone, one checkpoint rewrites every part-filled row group, and stalls the pager.
    "max_vacuum_tasks": 1,
}


class Store:
    def __init__(
        self, path: Path | None, *, format: int | None = None, witnessed: bool = False
    ) -> None:
        """With no path, the store lives in memory. A witnessed one refuses to open after a loss."""
        self.path = path
        self.name = str(path or "The store")
        self.damage: StoreDamagedError | None = None  # once any query has met it
        self.was_mended = False  # just before this opening
        self._format = format
        self._writing = threading.RLock()
        self._reading = threading.BoundedSemaphore(_READERS)
        self._lending = threading.Condition()  # guards the counts, and is held while reopening
        self._open_readers = 0
        self._uses = 0  # since DuckDB was opened
        self._state: State | None = None
        self._database: duckdb.DuckDBPyConnection | None = None
        self._witness = Witness(path) if path and witnessed else None
        try:
            self._open()
            if self._witness:
                self._introduce_to_witness()
        except BaseException:
            self.close()
            raise

    def _introduce_to_witness(self) -> None:
        try:
            with self.transaction() as tx:
                if not tx.began_at.number:
                    tx.began_at.following().save(tx.state)
        except StoreDamagedError:
            raise
        except StoreError:  # domain: info - a full disk; reading works, and each write tries again
            return

    def _open(self) -> None:
        with self._translated():
            self._refuse_if_missing()
            if self.path:
                PRIVATE_FILES.hold(self)
            database = duckdb.connect(str(self.path or ":memory:"), config=SETTINGS)
            try:
                migrate(database, self.name, self._format)
                self._writer = Rows(database.cursor())
                if self._witness and (cause := self._witness.objection(self._writer)):
                    raise StoreDamagedError(self.name, cause)
            except BaseException:
                database.close()
                raise
            self._database, self._uses = database, 0
            self._inode = self._inode_at_path()

    def _refuse_if_missing(self) -> None:
        """DuckDB would start a new store, and delete the log of the old one."""
        if self.path and self._witness and is_missing(self.path):
            has_traces = self.path.exists() or logs_of(self.path)[0].exists()
            if has_traces or self._witness.testimony():
                raise StoreDamagedError(self.name, "its file is empty or has been deleted")

    def shed_memory(self, *, at_once: bool = False) -> None:
        """Close DuckDB and open it again, if it has been used enough and nobody is reading."""
        with self._writing, self._lending:
            # DuckDB would go on writing to a file that was deleted, and only opening shows that.
            is_due = at_once or self._uses >= REOPEN_AFTER or self._inode != self._inode_at_path()
            if self.path and is_due and not self._open_readers:
                state = self._state
                self.close()
                memory.release()
                self._open()
                self._state = state

    def _inode_at_path(self) -> int | None:
        return self.path.stat().st_ino if self.path and self.path.exists() else None

    @contextmanager
    def transaction(self) -> Iterator[WitnessedTransaction]:
        """Everything done inside, to tables and to `state`, is kept together or not at all."""
        with self._writing, self._translated():
            if self._database is None:
                self._open()
            transaction = WitnessedTransaction(self._writer, self.state())
            try:
                yield transaction
                if self._witness:
                    transaction.seal()
                transaction.commit()
                self._uses += 1
            except BaseException as error:
                self._state = None  # it may hold changes that were never saved
                with suppress(duckdb.Error):  # domain: info - a failed commit has rolled back
                    self._writer.run("ROLLBACK")
                if isinstance(error, duckdb.FatalException | duckdb.InternalException):
                    self.close()  # DuckDB refuses all work until it is opened again
                raise
            if self._witness:
                self._witness.hear(transaction, self._writer)

    def fill(self, table: str, columns: dict[str, str], parts: Iterable[Any]) -> None:
        """Replace a table's rows with Arrow tables. It needs no state, so any format will do."""
        with self._writing, self._translated():
            tables.prepare(self._writer, table, columns)
            for part in parts:
                tables.append(self._writer, table, part)
            self._state = None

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
                for log in logs_of(self.path):
                    log.unlink(missing_ok=True)
                give_to_owner(fresh, self.path.parent)
                fresh.replace(self.path)
                sync_folder(self.path.parent)
                self._open()

    def forget_state(self) -> None:
        """Load the state again at its next use, for a caller that changed its tables with SQL."""
        with self._writing:
            self._state = None
            if self._witness:
                self._witness.forget()

    def favour_writing(self) -> None:
        """For a backlog that is read on another thread. Compacting is left to a later opening."""
        with self._writing, self._translated():
            self._writer.run("SET threads = 1; SET max_vacuum_tasks = 0")

    def size(self) -> int:
        files = [self.path, *logs_of(self.path)] if self.path else []
        return sum(each.stat().st_size for each in files if each.exists())

    def close(self) -> None:
        with self._writing:
            database, self._database, self._state = self._database, None, None
            if database is not None:
                with suppress(duckdb.Error):  # domain: info - the log is replayed at the next start
                    database.close()
            if self._witness:
                if self.damage:
                    with suppress(StoreError):  # domain: info - a query will meet it again
                        self._witness.note_damage(self.damage.cause)
                self._witness.close()
            PRIVATE_FILES.release(self)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except duckdb.InterruptException:
            raise StoreError(
                "The query took too long. Narrow its time range or its filters."
            ) from None
        except duckdb.Error as error:
            explained = explain(self.name, error)
            if isinstance(explained, StoreDamagedError):
                self.damage = explained
            raise explained from error
        except StoreDamagedError as error:
            if error.name == self.name:  # and not another store's, met inside this one's block
                self.damage = error
            raise
