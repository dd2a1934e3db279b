"""Takes a shipper's state folder for one process, and gets past a damaged spool."""

import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from swallowtail.common.clock import system_clock
from swallowtail.common.data_folder import DataDir, FileLock
from swallowtail.common.errors import StoreBusyError, StoreError
from swallowtail.common.logs import log
from swallowtail.otlp.heartbeats import Loss
from swallowtail.ship.spool import Spool, SpoolDamagedError

SPOOL_FILE = "spool.sqlite"
_ALIVE_FILE = "alive"
_SHOW_LIFE_EVERY = 5.0  # seconds
_DAMAGED = (
    "the spool was damaged, so the logs are being read again from where the collector has them"
)


class SignOfLife:
    """A file whose age tells a probe whether reading goes round, whatever the collectors do."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / _ALIVE_FILE
        self._due = 0.0

    def show(self) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + _SHOW_LIFE_EVERY
            with suppress(OSError):  # domain: info - the probe fails, which is its report
                self._path.touch(0o600)

    def close(self) -> None:
        with suppress(OSError):  # domain: info - it grows old instead
            self._path.unlink()


def peek(folder: Path, sql: str) -> list[Any]:
    """Query a spool that another shipper may be using. One that cannot be read gives no rows."""
    uri = f"{(folder / SPOOL_FILE).as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as spool:
            return spool.execute(sql).fetchall()
    except sqlite3.Error:  # domain: info - it is new, or its own shipper reports the damage
        return []


def try_to_lock(folder: Path) -> FileLock | None:
    """Make the folder, and return its lock, or None if another shipper has it."""
    DataDir(folder).create()
    lock = FileLock(folder / "ship.lock")
    if lock.acquire():
        return lock
    return None


@contextmanager
def locked_spool(folder: Path, lock: FileLock | None = None) -> Iterator[Spool]:
    """Lock the folder, and yield its spool. One that proves damaged is replaced.

    `lock` is the folder's, if it was taken beforehand.
    """
    lock = lock or try_to_lock(folder)
    if lock is None:
        raise StoreBusyError(f"Another shipper is using {folder}. Give this one its own --state.")
    try:
        spool = _open(folder / SPOOL_FILE)
        try:
            yield spool
        except SpoolDamagedError as error:
            spool.close()
            _replace(spool.path).close()
            raise StoreError(f"{error} It has been set aside. Start the shipper again.") from None
        finally:
            spool.close()
    finally:
        lock.release()


def _open(path: Path) -> Spool:
    try:
        return Spool(path)
    except SpoolDamagedError:  # domain: fail-loudly - it is reported as a gap
        return _replace(path)


def _replace(path: Path) -> Spool:
    """Set a damaged spool aside, and return a new one that announces the loss."""
    kept = path.with_name(f"spool.damaged-{system_clock():%Y%m%dT%H%M%S}.sqlite")
    for suffix in ("-wal", "-shm", ""):
        file = Path(f"{path}{suffix}")
        if file.exists():
            file.rename(f"{kept}{suffix}")
    log.critical("spool_damaged", kept=kept)
    spool = Spool(path)
    loss = Loss(id=secrets.token_hex(8), path=str(path.parent), bytes=None, reason=_DAMAGED)
    spool.save(spool.for_each_collector("loss", {loss.id: loss}))
    return spool
