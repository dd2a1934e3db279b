"""Writes files that appear whole or not at all, and Parquet in bounded memory."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from swallowtail.datadir import sync_folder
from swallowtail.keeping.staging import require_room

_GROUP_ROWS = 100_000
_GROUP_BYTES = 24 << 20


@contextmanager
def replacing(path: Path, *, mode: int = 0o600, draft: str | None = None) -> Iterator[IO[bytes]]:
    """The file is durable when the block ends. A draft's leading dot hides it from Spark."""
    hidden = path.with_name(f".{draft or secrets.token_hex(8)}.part")
    try:
        with open(hidden, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
            if mode != 0o600:
                os.fchmod(file.fileno(), mode)
            file.flush()
            os.fsync(file.fileno())
        hidden.replace(path)
        sync_folder(path.parent)
    finally:
        hidden.unlink(missing_ok=True)


def write_parquet(path: Path, batches: Iterator[Any]) -> int:
    """Gives the number of rows. There must be one batch at least, for the schema."""
    from pyarrow import parquet

    first, rows = next(batches), 0
    with parquet.ParquetWriter(path, first.schema, compression="zstd") as writer:
        for table in gathered(chain([first], batches)):
            require_room(path.parent)
            writer.write_table(table)
            rows += table.num_rows
    return rows


def read_parquet(path: Path) -> Iterator[Any]:
    from pyarrow import parquet

    with parquet.ParquetFile(path, pre_buffer=False) as file:
        yield from file.iter_batches(2048, use_threads=False)


def gathered(batches: Iterable[Any]) -> Iterator[Any]:
    """Small batches as tables that are the size of a row group."""
    from pyarrow import Table

    held, rows, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + batch.num_rows, size + batch.nbytes
        if rows >= _GROUP_ROWS or size >= _GROUP_BYTES:
            yield Table.from_batches(held)
            held, rows, size = [], 0, 0
    if rows:
        yield Table.from_batches(held)
