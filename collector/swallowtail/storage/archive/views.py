"""Builds each relation from the rollups that are current, and from events for the other days."""

from collections.abc import Sequence
from datetime import date
from itertools import count

import pyarrow

from swallowtail.storage import event_columns
from swallowtail.storage.archive.catalog import Catalog, DayFiles, MonthFiles
from swallowtail.storage.archive.requests import Days
from swallowtail.store.archive import relations
from swallowtail.store.archive.engine import Engine

NAMES = ("events", *relations.ROLLUPS, *relations.MONTHLY, "activity")
REPEATS = "repeats"  # the kind of rollup that lists the copies that are not counted
_BUNDLE_SHARE = 0.3  # of a month's days; for fewer, their own files are quicker
_VIEW_NUMBERS = count()


class Views:
    """Writes the relations' queries for one engine, and notes the files that they read."""

    def __init__(self, engine: Engine, catalog: Catalog) -> None:
        self.files: set[str] = set()
        self._engine = engine
        self._catalog = catalog
        self._schema = event_columns.schema(archived=True)

    def define(self, name: str, ranges: Sequence[Days], wrapper: str | None = None) -> None:
        """Create the view of one relation, over these days."""
        if name == "activity":
            files = sorted({file for days in ranges for file in self._catalog.activity(*days)})
            query = relations.union(self._stored(files, relations.ACTIVITY), relations.ACTIVITY)
        elif name == "events":
            query = self._events(self._catalog.days(ranges))
        elif name in relations.MONTHLY:
            query = self._monthly(name, ranges)
        else:
            query = self._rollup(name, self._catalog.days(ranges))
        if wrapper:
            query = wrapper.replace("{relation}", f"({query})")
        self._engine.define(name, query)

    def _monthly(self, name: str, ranges: Sequence[Days]) -> str:
        """Return a query in which no row has events of two of the ranges."""
        rollup = relations.MONTHLY[name]
        months = [
            month
            for month in self._catalog.months()
            if any(map(month.lies_within, ranges)) and self._catalog.has(month.rollup(name))
        ]
        parts = self._stored([month.rollup(name) for month in months], rollup.schema)
        rest = _outside(self._catalog.days(ranges), months)
        if rest:
            parts.append(relations.columns_of(self._rollup(rollup.source, rest), rollup.schema))
        return relations.union(parts, rollup.schema)

    def _rollup(self, kind: str, days: list[DayFiles]) -> str:
        rollup = relations.ROLLUPS[kind]
        wanted = {each.day for each in days}
        months = self._bundled(kind, wanted)
        unwanted = {each.day for month in months for each in month.days} - wanted
        bundles = self._stored([month.rollup(kind) for month in months], rollup.schema)
        parts = [relations.without_days(query, unwanted) for query in bundles]
        files, lacking = self._rolled_up(kind, _outside(days, months))
        parts += self._stored(files, rollup.schema)
        if lacking:
            name = f"_events_{next(_VIEW_NUMBERS)}"
            self._engine.define(name, self._events(lacking))
            parts.append(rollup.of(name))
        return relations.union(parts, rollup.schema)

    def _bundled(self, kind: str, wanted: set[date]) -> list[MonthFiles]:
        """Return the months whose days are best read from one file."""
        if kind not in relations.BUNDLES:
            return []
        return [
            month
            for month in self._catalog.months()
            if sum(each.day in wanted for each in month.days) > len(month.days) * _BUNDLE_SHARE
            and self._catalog.has(month.rollup(kind))
        ]

    def _events(self, days: list[DayFiles]) -> str:
        single = [each for each in days if not each.may_repeat]
        paired = [each for each in days if each.may_repeat]
        parts = []
        if single:
            parts.append(relations.dated(self._scan_events(single), self._schema))
        if paired:
            repeats = self._repeats(paired)
            parts.append(relations.dated(self._scan_events(paired), self._schema, repeats))
        return relations.union(parts, self._schema.append(pyarrow.field("date", "date32")))

    def _repeats(self, days: list[DayFiles]) -> str:
        files, lacking = self._rolled_up(REPEATS, days)
        parts = self._stored(files, relations.REPEATS)
        if lacking:
            standbys = {store for each in lacking for store in each.standbys}
            copies = relations.copies(self._scan_events(lacking), self._catalog.pairs, standbys)
            parts.append(relations.repeats(copies))
        return relations.union(parts, relations.REPEATS)

    def _rolled_up(self, kind: str, days: list[DayFiles]) -> tuple[list[str], list[DayFiles]]:
        """Return the current rollups of a kind, and the days that have none."""
        files = []
        lacking = []
        for each in days:
            if self._catalog.has(each.rollup(kind)):
                files.append(each.rollup(kind))
            else:
                lacking.append(each)
        return files, lacking

    def _scan_events(self, days: list[DayFiles]) -> str:
        names = [name for each in days for name in each.names]
        self.files.update(names)
        return self._engine.scan(names, self._schema)

    def _stored(self, files: list[str], schema: pyarrow.Schema) -> list[str]:
        """Return a query for these files, in a list that is empty if there are none."""
        if not files:
            return []
        self.files.update(files)
        return [relations.whole(self._engine.scan(files, schema))]


def _outside(days: list[DayFiles], months: list[MonthFiles]) -> list[DayFiles]:
    covered = {each.day for month in months for each in month.days}
    return [each for each in days if each.day not in covered]
