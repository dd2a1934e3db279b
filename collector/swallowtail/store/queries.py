"""Reading for people: listings of events, tags, alerts and the pipeline's state."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from swallowtail.model.alerts import Alert, Entry, Silence, Specimen
from swallowtail.model.bars import whole_hour
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor, Gap, Ledger, SourceState
from swallowtail.model.search import Search
from swallowtail.store.rows import Row, Rows
from swallowtail.store.search import matching
from swallowtail.store.specimens import OF_SPECIMEN

Where = tuple[str, list[object]]
_EQUAL = ("id", "tag", "host", "service", "fingerprint", "version", "failure", "database")
FURTHEST_ZONE = timedelta(hours=27)  # a wrong time zone is off by 26 hours at most


class Horizon(NamedTuple):
    """Where a range that runs up to the present stops trusting a stamp.

    It takes in events that are stamped ahead of the clock. One dated years ahead would be in
    every such range for good, so beyond `at` it counts only if it arrived during the range.
    """

    at: datetime  # a whole hour
    arrived_since: datetime

    @classmethod
    def of(cls, since: datetime, now: datetime) -> "Horizon | None":
        if since > now:  # such a range asks for the very events that are dated ahead
            return None
        return cls(trusted_until(now), since)


def trusted_until(now: datetime) -> datetime:
    """Return the hour up to which a stamp may be a matter of a wrong clock or zone."""
    return whole_hour(now + FURTHEST_ZONE)


@dataclass(frozen=True)
class EventFilter:
    """Which events a count, a chart or a list is of. The range is [since, until)."""

    id: int | None = None
    tag: str | None = None
    host: str | None = None
    service: str | None = None
    fingerprint: str | None = None
    version: str | None = None
    failure: bool | None = None
    corruption: bool = False
    engine: str | None = None
    database: str | None = None
    specimen: str | None = None  # its id
    since: datetime | None = None
    until: datetime | None = None
    horizon: Horizon | None = None
    search: Search | None = None
    among: list[str] | None = None  # tags; a domain is looked up as its tags
    not_among: list[str] | None = None
    tagged: bool | None = None

    @property
    def needs_events(self) -> bool:
        """Whether it asks about something that the hourly rollup does not keep."""
        return bool(
            self.id is not None
            or self.failure is False
            or self.search
            or self.corruption
            or self.engine
            or self.database
            or self.specimen
            # The rollup keeps the fingerprints of untagged failures alone.
            or (self.fingerprint and self.tagged is not False)
        )

    def at_any_time(self) -> "EventFilter":
        return replace(self, since=None, until=None, horizon=None)

    def where(self, time: str = "time") -> Where:
        """Return the SQL test and its values. `time` names the column that the range is of."""
        tests = [(f"{name} = ?", getattr(self, name)) for name in _EQUAL]
        tests += [
            (f"{time} >= ?", self.since),
            (f"{time} < ?", self.until),
            ("list_contains(?::VARCHAR[], tag)", self.among),
            ("NOT list_contains(?::VARCHAR[], tag)", self.not_among),
            ("(tag IS NOT NULL) = ?", self.tagged),
            ("(corruption IS NOT NULL) = ?", self.corruption or None),
            ("corruption = ?", self.engine),
            (OF_SPECIMEN, self.specimen),
        ]
        given: list[Where] = [(sql, [value]) for sql, value in tests if value not in (None, "")]
        if self.horizon:
            given.append((f"({time} < ? OR received >= ?)", list(self.horizon)))
        if self.search:
            given.append(matching(self.search))
        sql = " AND ".join(["true", *(sql for sql, _ in given)])
        return sql, [value for _, values in given for value in values]


def events(
    rows: Rows,
    filter: EventFilter,
    limit: int,
    after: tuple[datetime, int] | None = None,
    *,
    oldest_first: bool = False,
) -> list[Event]:
    """One page. `after` is the time and id of the last event on the page before."""
    where, values = filter.where()
    beyond, order = (">", "ASC") if oldest_first else ("<", "DESC")
    if after:
        where += f" AND time {beyond}= ? AND (time {beyond} ? OR id {beyond} ?)"
        values += [after[0], *after]
    sql = f"FROM events WHERE {where} ORDER BY time {order}, id {order} LIMIT {int(limit)}"
    return rows.load(Event, sql, *values)


def count(rows: Rows, filter: EventFilter) -> int:
    where, values = filter.where()
    return int(rows.value(f"SELECT count(*) FROM events WHERE {where}", *values))


def kept(rows: Rows, filter: EventFilter) -> tuple[int, int]:
    """Return how many records are stored, and how many occurrences they stand for."""
    where, values = filter.where()
    sql = f"SELECT count(*), coalesce(sum(weight), 0) FROM events WHERE {where}"
    ((records, occurrences),) = rows.tuples(sql, *values)
    return records, occurrences


def tag_names(rows: Rows) -> set[str]:
    return {tag for (tag,) in rows.tuples("SELECT DISTINCT tag FROM hourly WHERE tag IS NOT NULL")}


def latest_errors(rows: Rows, tags: list[str]) -> dict[str, str | None]:
    sql = "SELECT tag, arg_max(left(error, 300), time) FROM events"
    return dict(rows.tuples(f"{sql} WHERE list_contains(?::VARCHAR[], tag) GROUP BY tag", tags))


def alerts(rows: Rows) -> list[Alert]:
    """What needs someone first."""
    return rows.load(
        Alert,
        "FROM alerts ORDER BY list_position(['firing', 'acknowledged', 'resolved'], state), "
        "list_position(['critical', 'warning', 'info'], severity), last_seen DESC, id",
    )


def alert(rows: Rows, id: str) -> Alert | None:
    return next(iter(rows.load(Alert, "FROM alerts WHERE id = ?", id)), None)


def timeline(rows: Rows, alert: str, limit: int = 500) -> list[Entry]:
    sql = f"FROM timeline WHERE alert = ? ORDER BY id DESC LIMIT {int(limit)}"
    return rows.load(Entry, sql, alert)[::-1]


def deliveries(rows: Rows, alert: str | None = None, limit: int = 200) -> list[Row]:
    """An alert's deliveries, or those still owed. Without their notices, which can be large."""
    where, values = ("list_contains(alerts, ?)", [alert]) if alert else ("state = 'owed'", [])
    return rows.dicts(
        "SELECT id, receiver, owner, state, attempts, created, next_attempt, finished, error, "
        f"stuck FROM outbox WHERE {where} ORDER BY created DESC, id LIMIT {int(limit)}",
        *values,
    )


def outbox_totals(rows: Rows) -> Row:
    return rows.dicts(
        "SELECT count(*) FILTER (state = 'owed') AS owed, "
        "count(*) FILTER (state = 'owed' AND stuck) AS stuck, "
        "count(*) FILTER (state = 'delivered') AS delivered, "
        "count(*) FILTER (state = 'abandoned') AS abandoned FROM outbox"
    )[0]


def specimens(rows: Rows) -> list[Specimen]:
    return rows.load(Specimen, "FROM specimens ORDER BY first_seen, host, id")


def silences(rows: Rows) -> list[Silence]:
    return rows.load(Silence, "FROM silences ORDER BY ends DESC")


def cursors(rows: Rows) -> list[Cursor]:
    return rows.load(Cursor, "FROM cursors")


def ledgers(rows: Rows) -> list[Ledger]:
    return rows.load(Ledger, "FROM ledgers ORDER BY id")


def sources(rows: Rows) -> list[SourceState]:
    return rows.load(SourceState, "FROM sources ORDER BY id")


def gaps(rows: Rows) -> list[Gap]:
    return rows.load(Gap, "FROM gaps ORDER BY time DESC")


def unread(rows: Rows) -> dict[str, int]:
    sql = "SELECT family, sum(unread)::BIGINT FROM cursors WHERE gone_at IS NULL GROUP BY family"
    return dict(rows.tuples(sql))


def totals(rows: Rows) -> Row:
    return rows.dicts(
        "SELECT (SELECT count(*) FROM events) AS events, "
        "(SELECT max(version) FROM format) AS format, "
        "min(first_seen) AS first_seen, max(last_seen) AS last_seen FROM hourly"
    )[0]
