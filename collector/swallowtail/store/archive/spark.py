"""Reads the archive on a Spark cluster, through Spark Connect."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from swallowtail.common.errors import ArchiveError, QueryError
from swallowtail.store.archive.engine import MAX_ANSWER, SQL_TYPES, TOO_LARGE, ScanError

_SESSION = {
    "spark.sql.session.timeZone": "UTC",
    # A cluster that is set to pass over files would give a wrong answer without a word.
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    # The files are named one by one, so a job to find them would only cost time.
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "1000000",
    "spark.sql.files.openCostInBytes": "262144",  # rollups are small; a task should take many
}
_FAULTS_OF_A_FILE = re.compile(r"FAILED_READ_FILE|PATH_NOT_FOUND|CANNOT_READ_FILE|FileNotFound")
_PATTERN_CHARACTER = re.compile(r"[\\*?\[\]{}]")
_LOWER = re.compile(r"\blower\(((?:[^()]|\([^()]*\))*)\)")  # its argument may hold a call


class SparkEngine:
    """One session on a Spark Connect server. `root` is the archive's address for the cluster."""

    def __init__(self, address: str, root: str) -> None:
        self.name = f"Spark at {address.partition('/;')[0].rstrip('/')}"  # the rest holds a token
        self._secrets = re.findall(r";token=([^;]+)", address)
        self._root = _PATTERN_CHARACTER.sub(r"\\\g<0>", root)
        self._numbers = count()
        try:
            from pyspark.sql.connect.client.retries import DefaultPolicy
            from pyspark.sql.connect.session import SparkSession
        except ImportError:
            raise ArchiveError(
                f"[archive] engine names {self.name}, but Spark's client is not installed. "
                "Install it with: pip install '.[spark]', in a clone of Swallowtail."
            ) from None
        with self._translated_errors():
            self._session = SparkSession(address)
            # Left alone, the client tries an absent server for ten minutes.
            self._session.client.set_retry_policies([DefaultPolicy(max_retries=3)])
            for key, value in _SESSION.items():
                self._session.conf.set(key, value)

    def scan(self, files: Sequence[str], schema: Any) -> str:
        name = f"_files_{next(self._numbers)}"
        columns = ", ".join(f"`{each.name}` {SQL_TYPES[each.type]}" for each in schema)
        paths = [f"{self._root}/{each}" for each in files]
        with self._translated_errors():
            # The option keeps Spark from taking `date=` in a path for a column.
            reader = self._session.read.schema(columns).option("recursiveFileLookup", "true")
            reader.parquet(*paths).createOrReplaceTempView(name)
        return name

    def define(self, name: str, sql: str) -> None:
        with self._translated_errors():
            self._session.sql(f"CREATE OR REPLACE TEMP VIEW {name} AS {sql}")

    def load(self, name: str, table: Any) -> None:
        with self._translated_errors():
            self._session.createDataFrame(table).createOrReplaceTempView(name)

    def run(self, sql: str, values: Sequence[object], limit: int | None) -> Any:
        # Spark would carry out a command, such as DROP. In brackets, only a query can be parsed.
        query = f"(\n{_with_plain_case(sql).rstrip().rstrip(';')}\n)"
        with self._translated_errors():
            frame = self._session.sql(query, args=list(values))
            if limit is not None:
                frame = frame.limit(limit)
            table = frame.toArrow()
        if table.nbytes > MAX_ANSWER:
            raise ArchiveError(TOO_LARGE)
        return table

    def close(self) -> None:
        with self._translated_errors():
            self._session.stop()  # the server then cancels the session's jobs

    @contextmanager
    def _translated_errors(self) -> Iterator[None]:
        from pyspark.errors import AnalysisException

        try:
            yield
        except MemoryError:
            raise ArchiveError(TOO_LARGE) from None
        except Exception as error:  # the client raises gRPC's errors as well as its own
            text = str(error).partition("\nJVM stacktrace")[0].strip()
            for secret in self._secrets:
                text = text.replace(secret, "***")
            if _FAULTS_OF_A_FILE.search(text):
                raise ScanError(text) from None
            if isinstance(error, AnalysisException):
                raise QueryError(text.partition(";\n")[0]) from None  # the plan follows
            if "UNAVAILABLE" in text or "RETRIES_EXCEEDED" in text:
                raise ArchiveError(
                    f"{self.name} cannot be reached. Start its Connect server, or remove "
                    "[archive] engine to use DuckDB."
                ) from None
            raise ArchiveError(f"{self.name} failed: {' '.join(text.split())[:500]}") from None


def _with_plain_case(sql: str) -> str:
    """Make `lower` change one letter at a time, as DuckDB's does, so that searches agree.

    Spark's makes two characters of "İ", and a "ς" of the "Σ" that ends a word.
    """
    return _LOWER.sub(r"lower(translate(\1, 'İΣ', 'iσ'))", sql)
