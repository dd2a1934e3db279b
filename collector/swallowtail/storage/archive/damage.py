"""Tells a damaged file from one that merely cannot be fetched."""

import zlib
from collections.abc import Iterator
from typing import Any

import pyarrow
from pyarrow import parquet

from swallowtail.storage.archive import layout
from swallowtail.storage.archive.destinations import ArchiveDestination
from swallowtail.store.archive.engine import empty_batch

_MAGIC = b"PAR1"
_IN_EVERY_RELEASE = {"id", "time", "host", "service", "failure", "weight", "store"}


class DamagedFileError(Exception):
    """A file's own bytes are at fault."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name


def read_checked(destination: ArchiveDestination, name: str) -> Iterator[Any]:
    """Yield a file's rows as Arrow batches, after an empty one that gives its schema."""
    return _batches(name, _fetch(destination, name))


def _batches(name: str, content: bytes) -> Iterator[Any]:
    try:
        file = parquet.ParquetFile(pyarrow.BufferReader(content), page_checksum_verification=True)
        schema = file.schema_arrow
        if layout.event_file(name) and not _IN_EVERY_RELEASE.issubset(schema.names):
            raise DamagedFileError(name)
        yield empty_batch(schema)
        rows = 0
        for batch in file.iter_batches(2048, use_threads=False):
            batch.validate(full=True)
            rows += batch.num_rows
            yield batch
        if rows != file.metadata.num_rows or not content.startswith(_MAGIC):
            raise DamagedFileError(name)
    except MemoryError:
        raise
    except (OSError, ValueError, pyarrow.ArrowException):
        raise DamagedFileError(name) from None


def checksum_if_sound(destination: ArchiveDestination, name: str) -> int | None:
    """Read all of a file. Return its checksum, or None if any of it is bad."""
    content = _fetch(destination, name)
    try:
        for _ in _batches(name, content):
            pass
    except DamagedFileError:  # domain: info - the caller names the file
        return None
    return zlib.crc32(content)


def is_damaged(destination: ArchiveDestination, name: str, checksum: int | None = None) -> bool:
    """Return whether any of a file is bad. The checksum that it had when sound makes that quick."""
    if checksum is not None and zlib.crc32(_fetch(destination, name)) == checksum:
        return False
    return checksum_if_sound(destination, name) is None


def checksums_batch(checksums: dict[str, int]) -> Any:
    """Return the rows of the rollup that vouches for these files."""
    columns = {"name": list(checksums), "checksum": list(checksums.values())}
    return pyarrow.RecordBatch.from_pydict(columns)


def read_checksums(destination: ArchiveDestination, name: str) -> dict[str, int]:
    try:
        rows = [row for batch in read_checked(destination, name) for row in batch.to_pylist()]
    except DamagedFileError:  # domain: info - the files are then checked in full
        return {}
    return {row.get("name"): row.get("checksum") for row in rows}


def _fetch(destination: ArchiveDestination, name: str) -> bytes:
    """Return a whole file. Arrow would raise the same error for a bad page as for a bad request."""
    with destination.open(name) as source:
        content: bytes = source.read()
    return content
