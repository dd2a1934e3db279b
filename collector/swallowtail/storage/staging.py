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

from swallowtail.common.data_folder import give_to_owner
from swallowtail.common.errors import StoreError

_RESERVE = 128 << 20  # bytes of the disk that are left for the store
_HANDOVER = 60.0  # seconds for which a folder may wait for its command


@contextmanager
def staged(data: Path | None) -> Iterator[Path]:
    """Yield a new folder. If the block succeeds, the folder stays until a command has `taken` it.

    With no data folder, it is made among the system's temporary files.
    """
    try:
        folder = _new_folder(data)
        try:
            with _locked(folder, fcntl.LOCK_SH):
                yield folder
                os.utime(folder)  # the wait for its command starts here
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    except OSError as error:
        raise StoreError(
            f"Cannot write in {data or tempfile.gettempdir()}: {error.strerror or error}. "
            "Give Swallowtail room and access there."
        ) from error


@contextmanager
def taken(folder: Path) -> Iterator[Path]:
    """Use a staged folder, and then remove it."""
    try:
        with _locked(folder, fcntl.LOCK_SH):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def scratch(data: Path | None) -> Iterator[Path]:
    """Yield a new folder for this process's own use, and then remove it."""
    with staged(data) as folder:
        pass
    with taken(folder):
        yield folder


def sweep(data: Path) -> None:
    """Remove the folders that killed processes left behind."""
    for folder in data.glob("staging/*"):
        alone = _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with suppress(OSError), alone:  # domain: info - it is in use, or has just been removed
            if time.time() - folder.stat().st_mtime > _HANDOVER:
                shutil.rmtree(folder)


def has_room(folder: Path, size: int) -> bool:
    """Return whether so many bytes can be written, and still leave the store its reserve."""
    return shutil.disk_usage(folder).free >= size + _RESERVE


def require_room(folder: Path, size: int = 0) -> None:
    """Raise unless there is room for so many bytes, since a full disk would stop the collector."""
    if not has_room(folder, size):
        free = shutil.disk_usage(folder).free
        raise StoreError(
            f"The disk of {folder} has {free / 1e6:,.0f} MB free, and this needs at least "
            f"{(size + _RESERVE) / 1e6:,.0f} MB. Make room there, and try again."
        )


def _new_folder(data: Path | None) -> Path:
    if data is None:
        return Path(tempfile.mkdtemp())
    sweep(data)
    parent = data / "staging"
    parent.mkdir(mode=0o700, exist_ok=True)
    give_to_owner(parent, data)
    return Path(tempfile.mkdtemp(dir=parent))


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
