"""Reads the archive with a DuckDB of its own, which has nothing to do with the store's."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import duckdb
import pyarrow

from swallowtail.common.errors import ArchiveError, QueryError
from swallowtail.store.archive.engine import (
    MAX_ANSWER,
    SQL_TYPES,
    TOO_LARGE,
    ScanError,
    empty_batch,
)

_PATTERN_CHARACTERS = frozenset("*?[\\")
_BATCH = 8192  # rows
_READING_STATEMENTS = ("SELECT", "EXPLAIN", "MULTI")  # the last is PIVOT
_FAULTS_OF_THE_QUERY = (
    duckdb.ParserException,
    duckdb.BinderException,
    duckdb.CatalogException,
    duckdb.ConversionException,
    duckdb.OutOfRangeException,
)
_SETTINGS: dict[str, Any] = {
    "memory_limit": "1GB",
    "preserve_insertion_order": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "disabled_optimizers": "projection_pullup",  # it can lose rows, as `database.SETTINGS` says
}


class EmbeddedEngine:
    """DuckDB, able to open no file outside the archive and its own scratch folder.

    A bucket is read through Arrow's `filesystem`, since DuckDB would have to download an
    extension for it.
    """

    name = "DuckDB"

    def __init__(self, root: str, filesystem: Any, scratch: Path, threads: int = 4) -> None:
        self._root = root
        self._filesystem = filesystem
        self._numbers = count()
        own: dict[str, Any] = {
            "threads": min(threads, os.cpu_count() or 1),
            "temp_directory": str(scratch / "spill"),
            # The store may be on the same disk.
            "max_temp_directory_size": f"{shutil.disk_usage(scratch).free // 2}B",
        }
        self._connection = duckdb.connect(config=_SETTINGS | own)
        self._connection.execute("SET GLOBAL TimeZone = 'UTC'")
        if filesystem is None and _PATTERN_CHARACTERS.isdisjoint(root):
            self._connection.execute(f"SET allowed_directories = {_texts([root])}")
        elif filesystem is None:  # DuckDB would take the folder's name for a pattern
            from pyarrow import fs

            self._filesystem = fs.LocalFileSystem()
        self._connection.execute("SET enable_external_access = false")
        self._connection.execute("SET lock_configuration = true")

    def scan(self, files: Sequence[str], schema: Any) -> str:
        name = f"_files_{next(self._numbers)}"
        paths = [f"{self._root}/{each}" for each in files]
        if self._filesystem is None:
            self.define(name, _read_parquet(paths, schema))
            return name
        from pyarrow import dataset

        with _translated_errors():
            self.load(
                f"{name}_zoned",
                dataset.FileSystemDataset.from_paths(
                    paths, schema, dataset.ParquetFileFormat(), self._filesystem
                ),
            )
        self.define(name, f"SELECT {', '.join(map(_without_zone, schema))} FROM {name}_zoned")
        return name

    def define(self, name: str, sql: str) -> None:
        with _translated_errors():
            self._connection.execute(f"CREATE OR REPLACE TEMP VIEW {name} AS {sql}")

    def load(self, name: str, table: Any) -> None:
        self._connection.register(name, table)

    def keep(self, name: str, sql: str) -> None:
        """Run a query once, and keep its rows as a table."""
        with _translated_errors():
            self._connection.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS {sql}")

    def run(self, sql: str, values: Sequence[object], limit: int | None) -> Any:
        batches = []
        size = 0
        for batch in self.batches(sql, values, limit):
            size += batch.nbytes
            if size > MAX_ANSWER:
                raise ArchiveError(TOO_LARGE)
            batches.append(batch)
        return pyarrow.Table.from_batches(batches)

    def batches(
        self, sql: str, values: Sequence[object] = (), limit: int | None = None
    ) -> Iterator[Any]:
        """Yield a query's rows. The first batch is empty, so that there is always a schema."""
        with _translated_errors():
            relation = self._relation(sql, values)
            if limit is not None:
                relation = relation.limit(limit)
            with closing(relation.to_arrow_reader(_BATCH)) as reader:
                yield empty_batch(reader.schema)
                yield from reader

    def _relation(self, sql: str, values: Sequence[object]) -> duckdb.DuckDBPyRelation:
        statements = self._connection.extract_statements(sql)
        if len(statements) != 1:
            raise QueryError(f"Give one query; this is {len(statements)}.")
        relation = None
        if statements[0].type.name in _READING_STATEMENTS:
            relation = self._connection.sql(sql, params=[_bound(each) for each in values] or None)
        if relation is None:
            raise QueryError("The archive is only read. Start the query with SELECT or WITH.")
        return relation

    def close(self) -> None:
        self._connection.interrupt()


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (duckdb.OutOfMemoryException, MemoryError):
        raise ArchiveError(TOO_LARGE) from None
    except duckdb.PermissionException:
        raise QueryError("A query reads only the archive's tables, and no other file.") from None
    except _FAULTS_OF_THE_QUERY as error:
        raise QueryError(str(error)) from None
    except (duckdb.Error, OSError, pyarrow.ArrowException, UnicodeDecodeError) as error:
        raise ScanError(str(error)) from None


def _read_parquet(paths: list[str], schema: Any) -> str:
    # A given schema spares DuckDB from opening every file to find their columns.
    columns = ", ".join(
        f"'{each.name}': {{name: '{each.name}', type: '{SQL_TYPES[each.type]}', "
        "default_value: NULL}"
        for each in schema
    )
    options = f"schema = MAP {{{columns}}}, hive_partitioning = false"
    return f"FROM read_parquet({_texts(paths)}, {options})"


def _texts(texts: list[str]) -> str:
    """Return a list as SQL, for the statements that take no parameter."""
    return "['" + "', '".join(each.replace("'", "''") for each in texts) + "']"


def _without_zone(column: Any) -> str:
    """Select a column. With a zone, each use of a time would go through DuckDB's slow calendar.

    Arrow cannot leave the zone off itself, as it then fails to compare times with statistics.
    """
    if pyarrow.types.is_timestamp(column.type):
        return f"make_timestamp(epoch_us({column.name})) AS {column.name}"
    return str(column.name)


def _bound(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None)
    return value
