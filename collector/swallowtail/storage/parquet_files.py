"""Writes and reads Parquet in bounded memory.

pyarrow is imported inside the functions, because `backup` imports this module and does without it
when a collector writes the files.
"""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from swallowtail.storage.staging import require_room
from swallowtail.store.arrow_batches import row_groups


def write_parquet(path: Path, batches: Iterator[Any]) -> int:
    """Write Arrow batches, and return the number of rows. The first batch gives the schema."""
    from pyarrow import parquet, types

    first = next(batches)
    rows = 0
    # Times seldom repeat, so a dictionary of them would only slow their reading.
    repeating = [each.name for each in first.schema if not types.is_timestamp(each.type)]
    options = {"compression": "zstd", "write_page_checksum": True, "use_dictionary": repeating}
    with parquet.ParquetWriter(path, first.schema, **options) as writer:
        for group in row_groups(chain([first], batches)):
            require_room(path.parent)
            writer.write_table(group)
            rows += group.num_rows
    return rows


def read_parquet(path: Path) -> Iterator[Any]:
    """Yield a file's rows as small Arrow batches."""
    from pyarrow import parquet

    with parquet.ParquetFile(path, pre_buffer=False) as file:
        yield from file.iter_batches(2048, use_threads=False)
