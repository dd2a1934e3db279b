"""A store's files, and what DuckDB's errors say about them."""

import os
import re
from datetime import datetime
from pathlib import Path

import duckdb

from swallowtail.errors import StoreBusyError, StoreDamagedError, StoreError
from swallowtail.store.migrations import too_new

# The last two exist only while a checkpoint, or the recovery from one, is under way.
_LOG_SUFFIXES = (".wal", ".wal.checkpoint", ".wal.recovery")
# Matched from the start, so that a user's query cannot pass for damage by quoting these words.
_DAMAGE = re.compile(
    r"(?:(?:FATAL|TransactionContext) Error: .*?|IO Error: |Data Corruption Error: )?"
    r"(?:[Cc]orrupt(?:ed)? |Could not read enough bytes|Failure while replaying WAL"
    r"|Could not read from file .*: Input/output error"
    r"|The file .* exists, but it is not a valid DuckDB database)"
)
_NEWER_DUCKDB = re.compile(r"newer version of DuckDB|Trying to read a database file with")


def explain(name: str, error: duckdb.Error) -> StoreError:
    """Turn one of DuckDB's errors into one for the user."""
    cause = str(error).partition("\n")[0]
    if "Could not set lock" in cause:
        return StoreBusyError(f"Another program has {name} open. Close it, and try again.")
    if _NEWER_DUCKDB.search(cause):
        return too_new(name, "of a newer DuckDB")
    if is_damage(cause):
        return StoreDamagedError(name, cause)
    return StoreError(f"{name}: {cause}")


def is_damage(message: str) -> bool:
    return _DAMAGE.match(message) is not None


def logs_of(store: Path) -> list[Path]:
    """Return the names that a store's write-ahead logs can have, the usual one first."""
    return [store.with_name(store.name + suffix) for suffix in _LOG_SUFFIXES]


def is_missing(store: Path) -> bool:
    return not store.exists() or not store.stat().st_size


def name_for_keeping(store: Path, label: str, now: datetime) -> Path:
    """Return an unused name under which a store, or only its logs, can be kept."""
    name = f"{store.stem}.{label}-{now:%Y%m%dT%H%M%S}-{os.getpid()}"
    if earlier := len(list(store.parent.glob(f"{name}*"))):
        name += f"-{earlier}"
    return store.with_name(name + store.suffix)


def set_aside(store: Path, kept: Path) -> None:
    """Rename a closed store with its logs. A log that is kept already is the fuller one."""
    for log, kept_log in zip(logs_of(store), logs_of(kept), strict=True):
        if kept_log.exists():
            log.unlink(missing_ok=True)
        elif log.exists():
            log.rename(kept_log)
    if store.exists():
        store.rename(kept)
