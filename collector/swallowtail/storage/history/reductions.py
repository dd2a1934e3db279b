"""Puts questions to the archive, and keeps each answer as a table of a scratch store."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date, datetime
from itertools import count
from typing import Any, get_args

import msgspec

from swallowtail.classify.event_masking import EventMasker
from swallowtail.common.clock import Clock
from swallowtail.common.errors import UsageError
from swallowtail.config import Config
from swallowtail.model.answers.archive import Provenance
from swallowtail.model.events import EVENT_FIELDS
from swallowtail.storage.archive.reader import ArchiveReader
from swallowtail.storage.event_columns import without_zones
from swallowtail.storage.history import questions
from swallowtail.storage.history.descriptions import Samples
from swallowtail.storage.history.issue_identity import ArchivedIssues, PartCount
from swallowtail.storage.history.masking import masked
from swallowtail.storage.history.questions import Question, Selection
from swallowtail.storage.history.specimens import fill_specimens
from swallowtail.store.archive_tables import Key
from swallowtail.store.database import Store
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.queries import ListPosition
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.transaction import registered

_ISSUE = "(SELECT issue FROM parts WHERE part = answer.issue)"
_PARTS = '[{"part": "VARCHAR", "issue": "VARCHAR"}]'
_WIDENING = 4  # how many times more days are searched, when some have not filled a page


class Reductions:
    """Implements `store.archive_tables.ArchiveTables`, whose methods say what each returns."""

    def __init__(
        self, store: Store, scratch: Rows, archive: ArchiveReader, config: Config, clock: Clock
    ) -> None:
        """`scratch` is the connection with which the scratch store `store` writes."""
        self._store = store
        self._scratch = scratch
        self._archive = archive
        self._config = config
        self._clock = clock
        self._masker = EventMasker(config)
        self._samples = Samples(self._ask)
        self._has_specimens = False
        self._numbers = count(1)
        self._tables: dict[str, str] = {}  # by question; a report asks several of them twice
        self._described: set[str] = set()
        counts = msgspec.convert(self._ask(questions.issue_parts()).to_pylist(), list[PartCount])
        self.issues = ArchivedIssues(counts, self._samples.regrouped(counts), config.registry)
        self.issues.mark_regressed(self.provenance.stores)
        self._store_issues()

    @property
    def provenance(self) -> Provenance:
        return self._archive.provenance

    def counts(
        self,
        filter: EventFilter,
        by: Collection[Key],
        cuts: Iterable[datetime] = (),
        *,
        each_hour: bool = False,
        subjects: Collection[str] | None = None,
    ) -> str:
        keys = [key for key in get_args(Key) if key in by or getattr(filter, key, None)]
        selection = self._selection(filter)
        if subjects is not None:
            parts = [part for id in subjects for part in self.issues.parts.get(id, [])]
            own_names = [part.partition("/")[2] for part in parts]
            selection = selection._replace(subjects=sorted({*subjects, *own_names}))
        question = questions.counts(selection, keys, cuts, each_hour=each_hour)
        columns = f"* REPLACE ({_ISSUE} AS issue)" if "issue" in keys else "*"
        return self._table(question, f"{columns}, date_trunc('hour', first_seen) AS hour")

    def events(
        self, filter: EventFilter, limit: int, after: ListPosition | None, *, oldest_first: bool
    ) -> str:
        table = f"page_{next(self._numbers)}"
        self._scratch.run(f"CREATE TABLE {table} AS FROM events LIMIT 0")
        selection = self._selection(filter)
        days = self._days_of_list(selection, after, oldest_first=oldest_first)
        # Sorting the whole range would read all its texts, so the nearest days are tried first.
        wanted = limit
        while days and limit:
            nearest = _take_days(days, wanted)
            found = self._ask(
                questions.events(selection, nearest, limit, after, oldest_first=oldest_first)
            )
            self._run_on(found, f"INSERT INTO {table} BY NAME SELECT {_event_columns(found)}")
            limit -= found.num_rows
            wanted = _WIDENING * max(wanted, sum(nearest.values()))
        return table

    def latest_events(self, filter: EventFilter) -> str:
        question = questions.latest_events(self._selection(filter))
        return self._table(question, f"* REPLACE ({_ISSUE} AS issue, total AS weight)")

    def activity(self, since: datetime) -> str:
        return self._table(questions.active_hours(since), "*")

    def fill_specimens(self) -> None:
        if not self._has_specimens:
            fill_specimens(self._store, self._ask, self._config, self._clock())
            self._has_specimens = True

    def issue_id(self, name: str) -> str:
        return self.issues.id_of(name)

    def present_ids(self, ids: Collection[str]) -> dict[str, str]:
        return self.issues.present_ids(ids)

    def describe_issues(self, ids: Collection[str] | None = None) -> None:
        known = self.issues.issues
        wanted = (known.keys() if ids is None else known.keys() & ids) - self._described
        issues = [known[id] for id in wanted if not known[id].is_overflow]
        if issues:
            self._scratch.update("issues", self._samples.describe(issues, self.issues.parts))
        self._described |= wanted

    def _ask(self, question: Question) -> Any:
        answer = self._archive.ask(
            question.text, question.values, days=question.days, only=question.only
        )
        return masked(answer, self._masker)

    def _store_issues(self) -> None:
        self._scratch.insert("issues", list(self.issues.issues.values()))
        parts = [
            {"part": part, "issue": id} for id, own in self.issues.parts.items() for part in own
        ]
        self._scratch.run(
            f"CREATE TABLE parts AS SELECT unnest(from_json(?, '{_PARTS}'), max_depth := 2)",
            as_json(parts),
        )

    def _selection(self, filter: EventFilter) -> Selection:
        if filter.specimen:
            raise UsageError(
                "The archive cannot list events by specimen. Give its host and its time instead."
            )
        if filter.issue:
            return Selection(filter, self.issues.parts.get(filter.issue, []))
        return Selection(filter)

    def _days_of_list(
        self, selection: Selection, after: ListPosition | None, *, oldest_first: bool
    ) -> list[tuple[date, int]]:
        """Return the days that a list has yet to go through, each with its most records."""
        if after and oldest_first:
            selection = selection._replace(filter=replace(selection.filter, since=after.time))
        elif after:
            selection = selection._replace(filter=replace(selection.filter, until=after.time))
        found = self._ask(questions.days_with(selection)).to_pylist()
        return sorted(((row["date"], row["records"]) for row in found), reverse=oldest_first)

    def _table(self, question: Question, columns: str) -> str:
        """Return the name of a table that holds these columns of a question's answer."""
        key = repr((question, columns))
        if key not in self._tables:
            table = f"answer_{next(self._numbers)}"
            self._run_on(self._ask(question), f"CREATE TABLE {table} AS SELECT {columns}")
            self._tables[key] = table
        return self._tables[key]

    def _run_on(self, answer: Any, statement: str) -> None:
        """Run a statement that lacks only its FROM clause on an answer."""
        with registered(self._scratch, "answer", without_zones(answer)):
            self._scratch.run(f"{statement} FROM answer")


def _event_columns(answer: Any) -> str:
    names = [name for name in answer.column_names if name in EVENT_FIELDS and name != "issue"]
    return f"{', '.join(names)}, {_ISSUE} AS issue, false AS unstamped, false AS catch_up"


def _take_days(days: list[tuple[date, int]], records: int) -> dict[date, int]:
    """Take days off the end of the list, until they hold so many records."""
    taken = {}
    while days and records > 0:
        day, held = days.pop()
        taken[day] = held
        records -= held
    return taken
