"""Finds issues in the store, so that memory need not hold them all."""

from collections.abc import Collection
from datetime import datetime

from swallowtail.model.issue_table import Holding
from swallowtail.model.issues import Issue
from swallowtail.store.merged_issues import OF_ISSUE
from swallowtail.store.rows import Rows, as_json, aware
from swallowtail.store.sql import AMONG
from swallowtail.store.stored_crashes import StoredCrashes

_MAX_VERSIONS = 200  # of one service, the latest to be seen
_RECENT_EVENTS = 1_000_000  # among which a log's arrivals are looked for
_MAX_ARRIVALS = 100


class StoredIssues:
    """Implements `model.issue_table.SavedIssues`, whose methods say what each answers."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.crashes = StoredCrashes(rows)

    def load(self, ids: Collection[str]) -> list[Issue]:
        return self._rows.load(Issue, f"FROM issues WHERE id {AMONG}", as_json(list(ids)))

    def ids(self) -> set[str]:
        return {id for (id,) in self._rows.tuples("SELECT id FROM issues")}

    def owners(self, column: str) -> dict[str, str]:
        return dict(self._rows.tuples(f"SELECT unnest({column}), id FROM issues"))

    def slots(self) -> list[tuple[str, str]]:
        return self._rows.tuples("SELECT unnest(slots), id FROM issues ORDER BY length(id), id")

    def merges(self) -> dict[str, str]:
        sql = "SELECT id, merged_into FROM issues WHERE merged_into IS NOT NULL"
        return dict(self._rows.tuples(sql))

    def holdings(self) -> list[Holding]:
        found = self._rows.tuples(
            "SELECT coalesce(services[1], ''), count(*), count(*) FILTER (has_app_frame) "
            "FROM issues WHERE NOT is_overflow GROUP BY ALL"
        )
        return [Holding(*row) for row in found]

    def versions(self, services: Collection[str]) -> dict[str, list[str]]:
        found = self._rows.tuples(
            f"SELECT service, max_by(version, last_seen, {_MAX_VERSIONS}) FROM ("
            "SELECT service, version, max(last_seen) AS last_seen FROM hourly "
            f"WHERE version IS NOT NULL AND service {AMONG} GROUP BY ALL"
            ") GROUP BY service ORDER BY service",
            as_json(list(services)),
        )
        return dict(found)

    def arrivals(self, host: str, source: str) -> list[tuple[datetime, datetime]]:
        found = self._rows.tuples(
            "SELECT received, max(time) FROM events WHERE host = ? AND source = ? "
            f"AND id > (SELECT value::BIGINT FROM marks WHERE id = 'event') - {_RECENT_EVENTS} "
            f"GROUP BY received ORDER BY received DESC LIMIT {_MAX_ARRIVALS}",
            host,
            source,
        )
        return [(aware(received), aware(stamp)) for received, stamp in found]

    def busiest_hour(self, id: str, since: datetime) -> int:
        most = self._rows.value(
            "SELECT max(failures) FROM (SELECT sum(failures) AS failures FROM hourly "
            f"WHERE hour >= ? AND {OF_ISSUE} GROUP BY hour)",
            since,
            id,
        )
        return int(most or 0)
