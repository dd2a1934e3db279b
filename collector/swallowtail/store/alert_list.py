"""One page of the list of alerts, so that the resolved ones are never all loaded."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from swallowtail.model.alerts import Alert, Silence
from swallowtail.model.search import Search
from swallowtail.store.queries import Where
from swallowtail.store.rows import Rows

# Further events do not change this order, so a list stays still.
_ORDER = (
    "list_position(['firing', 'acknowledged', 'resolved'], state), "
    "list_position(['critical', 'warning', 'info'], severity) * (state <> 'resolved')::INT, "
    "opened_at DESC, length(id), id"
)
# In the order in which a row shows them, so that a phrase copied from one is found.
_SEARCHED = (
    "concat_ws(' ', summary, id, rule, owner, array_to_string(hosts, ', '), tag, "
    "array_to_string(services, ', '), array_to_string(details, ' '), sample)"
)


@dataclass(frozen=True)
class AlertFilter:
    states: Collection[str]
    severity: str | None = None
    owner: str | None = None
    search: Search | None = None

    def where(self) -> Where:
        tests: dict[str, object] = {
            "list_contains(?::VARCHAR[], state)": self.states,
            "severity = ?": self.severity,
            "owner = ?": self.owner,
            f"regexp_matches({_SEARCHED}, ?)": self.search and self.search.pattern,
        }
        given = {sql: value for sql, value in tests.items() if value is not None}
        return " AND ".join(given), list(given.values())


def alerts(rows: Rows, filter: AlertFilter, limit: int, offset: int) -> list[Alert]:
    where, values = filter.where()
    sql = f"FROM alerts WHERE {where} ORDER BY {_ORDER} LIMIT {limit:d} OFFSET {offset:d}"
    return rows.load(Alert, sql, *values)


def count(rows: Rows, filter: AlertFilter) -> int:
    where, values = filter.where()
    return int(rows.value(f"SELECT count(*) FROM alerts WHERE {where}", *values))


def owners(rows: Rows, states: Collection[str]) -> list[str]:
    where, values = AlertFilter(states).where()
    sql = f"SELECT DISTINCT owner FROM alerts WHERE {where} ORDER BY owner"
    return [owner for (owner,) in rows.tuples(sql, *values)]


def silences_ending_after(rows: Rows, moment: datetime) -> list[Silence]:
    return rows.load(Silence, "FROM silences WHERE ends > ? ORDER BY length(id), id", moment)
