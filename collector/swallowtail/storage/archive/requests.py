"""What is sent to the processes that answer from the archive and that tidy it."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple

from swallowtail.storage.archive.destinations import Location

Days = tuple[date | None, date | None]  # the first and the last, both included; None is no limit


class Opening(NamedTuple):
    location: Location
    scratch: Path
    spark: str | None = None  # a Spark Connect server's address
    path_on_spark: str | None = None
    is_confined: bool = False  # the engine is to open no file itself, since a user writes the SQL


class Question(NamedTuple):
    sql: str
    values: Sequence[object]
    days: Days
    tables: Mapping[str, Any]
    limit: int | None
    wrappers: Mapping[str, str]
    only: Mapping[str, Sequence[Days]]

    def days_of(self, relation: str) -> Sequence[Days]:
        return self.only.get(relation, [self.days])


class Tidying(NamedTuple):
    location: Location
    data: Path  # the collector's data folder
    scratch: Path
    store: str  # whose files may be merged
    through: int  # the id after which its files may yet be written again
    now: datetime
    checked_ns: int = 0  # the rollups that were written by then are known to be sound


class Tidied(NamedTuple):
    merged: int  # files that were replaced
    rolled_up: int  # days, of each collector or pair
    damaged: list[str]
    checked_ns: int
