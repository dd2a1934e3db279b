"""Scratch folders inside the data folder, through which the collector hands files to a command.

The collector chooses the name, so no caller can make it write elsewhere. Whoever is using a folder
holds a lock on it, and one that nobody holds is swept away.
"""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from swallowtail.datadir import give_to_owner
from swallowtail.errors import StoreError

RESERVE = 128 << 20  # bytes of the disk that are left for the store
_HANDOVER = 60.0  # seconds for which a folder may wait for its command


@contextmanager
def staged(data: Path | None) -> Iterator[Path]:
    """A new folder. It stays if the block succeeds, for `taken`."""
    folder = None
    try:
        if data:
            sweep(data)
            (data / "staging").mkdir(mode=0o700, exist_ok=True)
            give_to_owner(data / "staging", data)
        folder = Path(tempfile.mkdtemp(dir=data and data / "staging"))
        with _locked(folder, fcntl.LOCK_SH):
            yield folder
            os.utime(folder)
        folder = None
    except OSError as error:
        raise StoreError(
            f"Cannot write in {data or tempfile.gettempdir()}: {error.strerror or error}. "
            "Give Swallowtail room and access there."
        ) from error
    finally:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def taken(folder: Path) -> Iterator[Path]:
    """Use a staged folder, and remove it."""
    try:
        with _locked(folder, fcntl.LOCK_SH):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch(data: Path) -> Iterator[Path]:
    """A folder for this process's own use."""
    with staged(data) as folder:
        pass
    with taken(folder):
        yield folder


def sweep(data: Path) -> None:
    """Remove what killed processes left behind."""
    for folder in data.glob("staging/*"):
        alone = _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with suppress(OSError), alone:  # domain: info - it is in use, or has just been removed
            if time.time() - folder.stat().st_mtime > _HANDOVER:
                shutil.rmtree(folder)


def free_room(folder: Path) -> int:
    return shutil.disk_usage(folder).free


def require_room(folder: Path, size: int = 0) -> None:
    """Filling the disk would stop the collector."""
    if (free := free_room(folder)) < size + RESERVE:
        raise StoreError(
            f"The disk of {folder} has {free / 1e6:,.0f} MB free, and this needs at least "
            f"{(size + RESERVE) / 1e6:,.0f} MB. Make room there, and try again."
        )


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
