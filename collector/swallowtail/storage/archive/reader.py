"""Asks the archive questions, on DuckDB or on Spark, in a process of its own and under a deadline.

| Relation | One row is |
| --- | --- |
| `events` | An event, with its `date`. Of a pair's two copies, it is the fuller. |
| `hourly`, `daily` | Counts of those events, by the columns in `store/archive/relations.py` |
| `hourly_by_subject`, `daily_by_place` and so on | The same, by fewer of the columns |
| `monthly`, `monthly_by_subject` and so on | The same by month, where a range holds it whole |
| `samples` | A day's latest failure of one issue, fingerprint and level, in one store |
| `activity` | An hour in which a store's source wrote |
"""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from swallowtail.common.errors import ArchiveError, UsageError
from swallowtail.config import Config
from swallowtail.model.answers.archive import Provenance
from swallowtail.storage import staging
from swallowtail.storage.archive import destinations
from swallowtail.storage.archive.child import Child
from swallowtail.storage.archive.requests import Days, Opening, Question

_READERS = threading.BoundedSemaphore(3)  # at once, since each may take a gigabyte


class ArchiveReader:
    """One view of the archive. All its questions together may take so many seconds.

    `provenance` gains each damaged file that a question meets, so read it after the last.
    """

    provenance: Provenance

    def __init__(self, child: Child, opening: Opening, seconds: float) -> None:
        self._child = child
        self._seconds = seconds
        self._seconds_left = seconds
        self._engine = "Spark" if opening.spark else "DuckDB"
        self._request(opening)

    def ask(
        self,
        sql: str,
        values: Sequence[object] = (),
        *,
        days: Days = (None, None),
        only: Mapping[str, Sequence[Days]] | None = None,
        tables: Mapping[str, Any] | None = None,
        wrappers: Mapping[str, str] | None = None,
        limit: int | None = None,
    ) -> Any:
        """Return a query's rows as an Arrow table, or raise `ArchiveError` or `QueryError`.

        The relations hold only these `days`, or those that `only` gives for one of them. No file of
        another day is opened. `tables` are further relations, as Arrow tables by name.
        `wrappers` has a query to take a relation's place, in which `{relation}` stands for it.
        """
        question = Question(sql, values, days, tables or {}, limit, wrappers or {}, only or {})
        return self._request(question)

    def _request(self, request: Opening | Question) -> Any:
        began = time.monotonic()
        if self._seconds_left > 0:
            self._child.send(request)
        if self._seconds_left <= 0 or not self._child.has_answered(self._seconds_left):
            self._seconds_left = 0  # a late answer must not be taken for the next question's
            raise ArchiveError(
                f"{self._engine} gave no answer from the archive within {self._seconds:g} s."
            )
        self._seconds_left -= time.monotonic() - began
        table, self.provenance = self._child.receive()
        return table


@contextmanager
def open_archive(
    config: Config, *, seconds: float | None = None, embedded: bool = False
) -> Iterator[ArchiveReader]:
    """Open the archive on its engine or, if `embedded`, on a DuckDB that opens no file."""
    archive = config.settings.archive
    if archive is None:
        raise UsageError("There is no archive. Set [archive] path in swallowtail.toml.")
    seconds = seconds or archive.timeout.total_seconds()
    if not archive.is_expanded:
        raise UsageError("[archive] needs an environment variable that is not set. Set it.")
    spark = None if embedded else archive.spark_address
    data = config.data_dir.path
    with ExitStack() as stack:
        if not _READERS.acquire(timeout=seconds):
            raise ArchiveError("The archive is busy with other questions. Try again.")
        stack.callback(_READERS.release)
        # A machine that only reads the archive has no data folder.
        scratch = stack.enter_context(staging.scratch(data if data.is_dir() else None))
        child = stack.enter_context(closing(Child("swallowtail.storage.archive.answering")))
        location = destinations.location_of(config, archive)
        yield ArchiveReader(
            child, Opening(location, scratch, spark, archive.engine_path, embedded), seconds
        )
