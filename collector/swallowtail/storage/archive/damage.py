"""Tells a damaged file from one that merely cannot be fetched."""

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
    """Yield a file's rows as Arrow batches, after an empty one that gives its schema.

    The file is fetched whole first, because Arrow raises the same error for a bad page as for a
    failed request.
    """
    with destination.open(name) as source:
        content = source.read()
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


def is_damaged(destination: ArchiveDestination, name: str) -> bool:
    """Read all of a file, and return whether any of it is bad."""
    try:
        for _ in read_checked(destination, name):
            pass
    except DamagedFileError:  # domain: info - the caller names the file
        return True
    return False
