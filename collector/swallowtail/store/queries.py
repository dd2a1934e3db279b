"""Reading for people: listings of events, tags, alerts and the pipeline's state."""

from dataclasses import dataclass
from datetime import datetime

from swallowtail.model.alerts import Alert, Entry, Silence, Specimen
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor, Gap, Ledger, SourceState
from swallowtail.store.rows import Row, Rows

Where = tuple[str, list[object]]
_EQUAL = ("id", "tag", "host", "service", "fingerprint", "version", "failure", "database")
_SEARCHED = ("tag", "message", "error_type", "error", "fields")
_SIFTED_WORDS = 4
# One service may log a database's relative path, another the absolute one, and a third no name.
_IN_SPECIMEN = """corruption IS NOT NULL AND EXISTS (
    FROM specimens s WHERE s.id = ? AND s.host = events.host AND s.engine = events.corruption
    AND events.time BETWEEN s.first_seen AND s.last_seen
    AND (events.database IS NULL OR events.database = s.database
        OR ends_with(events.database, '/' || s.database)
        OR ends_with(s.database, '/' || events.database))
)"""


@dataclass(frozen=True)
class EventFilter:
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
    text: str | None = None
    among: list[str] | None = None  # tags; a domain is looked up as its tags
    not_among: list[str] | None = None
    tagged: bool | None = None

    def where(self, time: str = "time") -> Where:
        """Only `id`, `fingerprint`, `failure`, `corruption` and `text` need the events table."""
        tests = [(f"{name} = ?", getattr(self, name)) for name in _EQUAL]
        tests += [
            (f"{time} >= ?", self.since),
            (f"{time} < ?", self.until),
            ("list_contains(?::VARCHAR[], tag)", self.among),
            ("NOT list_contains(?::VARCHAR[], tag)", self.not_among),
            ("(tag IS NOT NULL) = ?", self.tagged),
            ("(corruption IS NOT NULL) = ?", self.corruption or None),
            ("corruption = ?", self.engine),
            (_IN_SPECIMEN, self.specimen),
        ]
        given: list[Where] = [(sql, [value]) for sql, value in tests if value not in (None, "")]
        if self.text:
            given.append(_search(self.text.lower()))
        return _all_of(given)


def _search(text: str) -> Where:
    """Whether the searched columns, joined by spaces and in lower case, contain `text`.

    Joining costs far more than searching. A word cannot span two columns, so only the rows that
    hold the longest words are joined.
    """
    in_a_column = f"({' OR '.join(f'contains(lower({name}), ?)' for name in _SEARCHED)})"
    words = sorted(text.split(), key=len, reverse=True)[:_SIFTED_WORDS]
    sieve, values = _all_of([(in_a_column, [word] * len(_SEARCHED)) for word in words])
    if words == [text]:
        return sieve, values
    joined = f"lower(concat_ws(' ', {', '.join(_SEARCHED)}))"
    # DuckDB may reorder an AND, but not a CASE.
    return f"CASE WHEN {sieve} THEN contains({joined}, ?) ELSE false END", [*values, text]


def _all_of(tests: list[Where]) -> Where:
    sql = " AND ".join(["true", *(sql for sql, _ in tests)])
    return sql, [value for _, values in tests for value in values]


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


def tags(rows: Rows, since: datetime | None = None) -> list[Row]:
    where, values = EventFilter(tagged=True, since=since).where("last_seen")
    return rows.dicts(
        "SELECT tag, sum(events)::BIGINT AS count, sum(failures)::BIGINT AS failures, "
        f"min(first_seen) AS first_seen, max(last_seen) AS last_seen FROM hourly WHERE {where} "
        "GROUP BY tag",
        *values,
    )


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
