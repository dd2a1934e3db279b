"""Finds the stored records that may be of the same crash as one that is being stored."""

from collections.abc import Collection
from datetime import datetime

from swallowtail.model.events import Event
from swallowtail.model.requests import RESPONSE, TRACED_CRASH, UNTRACED_CRASH, RequestRecord
from swallowtail.model.spans import SPAN_SOURCE
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.sql import AMONG, Sql

_RECORDS = f"SELECT {', '.join(RequestRecord.__struct_fields__)} FROM events"
_IS_CRASH = (
    f"issue NOTNULL AND if(origin NOTNULL, regexp_matches(message, '{TRACED_CRASH}'), "
    f"regexp_matches(message, '{UNTRACED_CRASH}'))"
)
_IS_RESPONSE = f"tag IS NULL AND origin IS NULL AND regexp_matches(message, '{RESPONSE}')"
_IS_TRACED_BETWEEN = "time BETWEEN ? AND ? AND issue NOTNULL AND origin NOTNULL"
_IS_COUNTED_RESPONSE = f"issue NOTNULL AND weight = 1 AND {_IS_RESPONSE}"


class StoredCrashes:
    """Implements `model.issue_table.SavedCrashes`, whose methods say what each answers."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows

    def crashes_between(self, since: datetime, until: datetime) -> list[RequestRecord]:
        return self._records(_IS_CRASH, Sql("time BETWEEN ? AND ?", [since, until]))

    def responses_between(self, since: datetime, until: datetime) -> list[RequestRecord]:
        return self._records(_IS_COUNTED_RESPONSE, Sql("time BETWEEN ? AND ?", [since, until]))

    def crashes_received(
        self, since: datetime, *, only_unstamped: bool, unanswered_in: Collection[str]
    ) -> list[RequestRecord]:
        unanswered = Sql(
            f"{_received(only_unstamped)} AND id NOT IN (SELECT echo_of FROM events "
            f"WHERE received >= ? AND echo_of NOTNULL AND source {AMONG} AND {_IS_RESPONSE} "
            "GROUP BY echo_of HAVING count(DISTINCT source) = ?)",
            [since, since, as_json(list(unanswered_in)), len(unanswered_in)],
        )
        return self._records(_IS_CRASH, unanswered)

    def responses_received(self, since: datetime, *, only_unstamped: bool) -> list[RequestRecord]:
        return self._records(_IS_COUNTED_RESPONSE, Sql(_received(only_unstamped), [since]))

    def answers(self, crashes: Collection[int]) -> set[tuple[int, str, str]]:
        echoes = _echoes_of(crashes)
        sql = f"SELECT echo_of, host, source FROM events WHERE {echoes} AND {_IS_RESPONSE}"
        return set(self._rows.tuples(sql))

    def echoes(self, events: Collection[int]) -> list[int]:
        found = self._rows.tuples(f"SELECT id, echo_of FROM events WHERE {_echoes_of(events)}")
        return [id for id, echo_of in found if echo_of in events]

    def failures(self, issues: Collection[str], since: datetime, until: datetime) -> list[Event]:
        sql = f"FROM events WHERE time BETWEEN ? AND ? AND issue {AMONG} AND NOT ({_IS_RESPONSE})"
        return self._rows.load(Event, sql, since, until, as_json(list(issues)))

    def origins_by_source(self, since: datetime, until: datetime) -> tuple[set[str], set[str]]:
        sql = f"SELECT DISTINCT origin, source = ? FROM events WHERE {_IS_TRACED_BETWEEN}"
        found = self._rows.tuples(sql, SPAN_SOURCE, since, until)
        of_spans = {origin for origin, is_span in found if is_span}
        return of_spans, {origin for origin, is_span in found if not is_span}

    def raised_at(self, origins: Collection[str], since: datetime, until: datetime) -> list[Event]:
        sql = f"FROM events WHERE {_IS_TRACED_BETWEEN} AND weight <= 1 AND origin {AMONG}"
        return self._rows.load(Event, sql, since, until, as_json(list(origins)))

    def _records(self, sort: str, test: Sql) -> list[RequestRecord]:
        sql = f"{_RECORDS} WHERE {test.text} AND {sort}"
        return self._rows.load(RequestRecord, sql, *test.values)


def _received(only_unstamped: bool) -> str:
    return "received >= ? AND unstamped" if only_unstamped else "received >= ?"


def _echoes_of(ids: Collection[int]) -> str:
    """Return the test for an echo of any event in the range of these ids."""
    return f"echo_of BETWEEN {min(ids):d} AND {max(ids):d}"
