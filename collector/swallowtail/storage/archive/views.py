"""Builds each relation from the rollups that are current, and from events for the other days."""

from collections.abc import Sequence

import pyarrow

from swallowtail.storage import event_columns
from swallowtail.storage.archive.catalog import Catalog, DayFiles
from swallowtail.storage.archive.requests import Days
from swallowtail.store.archive import relations
from swallowtail.store.archive.engine import Engine

NAMES = ("events", *relations.ROLLUPS, "activity")
REPEATS = "repeats"  # the kind of rollup that lists the copies that are not counted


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
        else:
            query = self._rollup(name, self._catalog.days(ranges))
        if wrapper:
            query = wrapper.replace("{relation}", f"({query})")
        self._engine.define(name, query)

    def _rollup(self, kind: str, days: list[DayFiles]) -> str:
        rollup = relations.ROLLUPS[kind]
        files, lacking = self._rolled_up(kind, days)
        parts = self._stored(files, rollup.schema)
        if lacking:
            self._engine.define(f"_events_for_{kind}", self._events(lacking))
            parts.append(rollup.of(f"_events_for_{kind}"))
        return relations.union(parts, rollup.schema)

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
