"""Every question that is put to the archive, in the SQL that DuckDB and Spark share.

Each reduces the archive to a small table, over which the store's own queries then run. A user's
text is always a value, and never part of a question's text.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import NamedTuple

from swallowtail.model.bars import DAY, HOUR, whole_hour
from swallowtail.model.events import EVENT_FIELDS
from swallowtail.store.archive.relations import MONTHLY, ROLLUPS, counts_with
from swallowtail.store.archive_tables import Key
from swallowtail.store.event_filter import EventFilter
from swallowtail.store.queries import ListPosition, list_order
from swallowtail.store.sql import Sql, all_of, joined, placeholders

# An issue as one store knows it. Files from before issues have only a fingerprint to go by.
PART = "concat(store, '/', coalesce(issue, fingerprint))"
# Files from before feeds were archived have their host stand in.
_FEED = "coalesce(feed, concat('host ', host))"
_KEYS = {"issue": f"if(failure, {PART}, NULL)", "feed": _FEED}
# Each store numbers its own events, so an event's id here begins with digits from its store's name.
# It stays small enough to be exact as a number in JSON.
_STORE_NUMBER = " + ".join(
    f"instr('123456789abcdef', substr(store, {place + 1}, 1)) * {16 ** (3 - place)}"
    for place in range(4)
)
_IDS_A_STORE = 10**11
EVENT_ID = f"(CAST({_STORE_NUMBER} + 1 AS BIGINT) * {_IDS_A_STORE} + id % {_IDS_A_STORE})"
_PUBLIC = [name for name, field in EVENT_FIELDS.items() if field.is_public]
_EVENT_COLUMNS = [
    f"{EVENT_ID} AS id",
    *(name for name in _PUBLIC if name not in ("id", "issue")),
    "coalesce(contention, false) AS contention",
    *(f"{expression} AS {key}" for key, expression in _KEYS.items()),
]
_EVENTS = f"(SELECT {', '.join(_EVENT_COLUMNS)}, date FROM events) archived"
_ROLLED_UP = "first_seen, last_seen, last_failure, events, failures, records"
_ONE_EVENT = (
    "time AS first_seen, time AS last_seen, if(failure, time, NULL) AS last_failure, "
    "weight AS events, if(failure, weight, 0) AS failures, 1 AS records"
)
_SUMS = (
    "min(first_seen) AS first_seen, max(last_seen) AS last_seen, "
    "max(last_failure) AS last_failure, CAST(sum(events) AS BIGINT) AS events, "
    "CAST(sum(failures) AS BIGINT) AS failures, CAST(sum(records) AS BIGINT) AS records"
)
_ONLY_FAILURES = "min(first_seen) AS first_seen, CAST(sum(failures) AS BIGINT) AS failures"
_ALIKE = ("issue", "fingerprint", "tag", "level", "corruption", "contention", "site", "failure")
# The database that a lock error's fields name, as JSON spells it.
_LOCKED = '"(?:db|database|db_path)":"([^"]*)"'


DayRange = tuple[date | None, date | None]  # both ends are included


class Question(NamedTuple):
    """A query, a value for each `?` in it, and the days whose files it needs."""

    text: str
    values: list[object]
    days: DayRange = (None, None)
    only: Mapping[str, list[DayRange]] | None = None  # fewer days, for some of the relations


class Selection(NamedTuple):
    """Which events a question is about. `parts` takes the place of the filter's issue."""

    filter: EventFilter
    parts: Sequence[str] | None = None
    # Tags, and stores' own names for untagged issues. The rollups' other rows may be left out.
    subjects: Sequence[str] | None = None

    @property
    def days(self) -> DayRange:
        since, until = self.filter.since, self.filter.until
        return (_day(since) if since else None), (_day(until) if until else None)

    def day_tests(self) -> list[Sql]:
        """Return the bounds on `date`, by which an engine skips whole files."""
        bounds = zip(("date >= ?", "date <= ?"), self.days, strict=True)
        return [Sql(test, [day]) for test, day in bounds if day]

    @property
    def keys(self) -> set[str]:
        """Return the columns that it tests, of those that only some of the rollups have."""
        filter = self.filter
        lists = (filter.among, filter.not_among, filter.tagged, self.parts, self.subjects)
        is_tested = {
            "tag": filter.tag or any(each is not None for each in lists),
            "fingerprint": filter.fingerprint,
            "corruption": filter.corruption or filter.engine,
            "host": filter.host,
            "version": filter.version or filter.versioned is not None,
        }
        return {key for key, tested in is_tested.items() if tested}

    def where(self, time: str = "time") -> Sql:
        tests = [replace(self.filter, issue=None).where(time), *self.day_tests()]
        if self.parts is not None:
            tests.append(_among("issue", self.parts))
        return all_of(*tests)


def counts(
    selection: Selection, by: Sequence[Key], cuts: Iterable[datetime], *, each_hour: bool
) -> Question:
    """Count events by some keys, and between one cut and the next. Of subjects, only failures."""
    cuts = sorted(set(cuts))
    columns = "".join(f"{key}, " for key in by)
    only = None
    if selection.filter.needs_events:
        counted = _from_events(selection, columns)
    else:
        counted, only = _from_rollups(selection, by, cuts, each_hour=each_hour)
    sums = _ONLY_FAILURES if selection.subjects else _SUMS
    span = _span_of(cuts, 0)
    if each_hour:
        span = Sql("date_trunc('hour', first_seen)", [])
    return Question(
        f"SELECT {columns}{sums} FROM ("
        f"SELECT *, {span.text} AS span FROM ({counted.text}) counted"
        f") spanned GROUP BY {columns}span",
        [*span.values, *counted.values],
        selection.days,
        only,
    )


def days_with(selection: Selection) -> Question:
    """Count, by day, the records among which the selected events must be."""
    filter = selection.filter
    wider = EventFilter(
        tag=filter.tag,
        host=filter.host,
        service=filter.service,
        environment=filter.environment,
        version=filter.version,
        failure=filter.failure,
        corruption=filter.corruption,
        engine=filter.engine,
        among=filter.among,
        not_among=filter.not_among,
        tagged=filter.tagged,
    )
    widened = Selection(wider, selection.parts)
    where, values = all_of(widened.where(), *selection.day_tests())
    rollup = _rollup(counts_with("daily", widened.keys))
    return Question(
        "SELECT date, CAST(sum(records) AS BIGINT) AS records "
        f"FROM {rollup} WHERE {where} GROUP BY date ORDER BY date",
        values,
        selection.days,
        {"events": []},
    )


def events(
    selection: Selection,
    days: Collection[date],
    limit: int,
    after: ListPosition | None,
    *,
    oldest_first: bool,
) -> Question:
    """List the first events of some days."""
    where = all_of(selection.where(), _among("date", days))
    if after:
        where = all_of(where, after.beyond(oldest_first=oldest_first))
    in_order = list_order(oldest_first=oldest_first)
    text = f"SELECT * FROM {_EVENTS} WHERE {where.text} {in_order} LIMIT {limit:d}"
    return Question(text, where.values, _range_of(days), {"events": _each(days)})


def latest_events(selection: Selection) -> Question:
    """List the latest of each sort of failure or swallow, with the weight of them all."""
    where, values = all_of(selection.where(), Sql("(failure OR site IS NOT NULL)", []))
    chosen = f"(SELECT *, weight > 0 AS counts FROM {_EVENTS} WHERE {where})"
    keys = (*_ALIKE, "counts")
    same = " AND ".join(f"one.{key} IS NOT DISTINCT FROM alike.{key}" for key in keys)
    # The times are found first, so that only a few rows' texts are kept and sorted.
    return Question(
        f"""
        SELECT * FROM (
            SELECT one.*, alike.total, row_number() OVER (
                PARTITION BY {", ".join(f"one.{key}" for key in keys)} ORDER BY one.id DESC
            ) AS place
            FROM {chosen} one JOIN (
                SELECT {", ".join(keys)}, max(time) AS time, CAST(sum(weight) AS BIGINT) AS total
                FROM {chosen} every GROUP BY {", ".join(keys)}
            ) alike ON one.time = alike.time AND {same}
        ) ranked WHERE place = 1
        """,
        values * 2,
        selection.days,
    )


def active_hours(since: datetime) -> Question:
    """List the hours in which each feed wrote."""
    return Question(
        f"SELECT DISTINCT {_FEED} AS feed, hour FROM hourly_by_place "
        "WHERE date >= ? AND hour >= ? UNION SELECT feed, hour FROM activity WHERE hour >= ?",
        [_day(since), since, since],
        (_day(since), None),
    )


def issue_parts() -> Question:
    """Count every failure there has been, by all that tells one issue from another."""
    keys = "store, issue, fingerprint, tag, service, environment"
    return Question(
        f"SELECT {PART} AS part, fingerprint, tag, service, environment, "
        "CAST(sum(failures) AS BIGINT) AS failures, min(first_seen) AS first_seen, "
        f"max(last_seen) AS last_seen FROM monthly_by_subject WHERE failure GROUP BY {keys}",
        [],
    )


def sample_times(parts: Collection[str]) -> Question:
    """Find when these parts of issues last failed with each fingerprint and level."""
    where, values = _among(PART, parts)
    return Question(
        f"SELECT DISTINCT max(time) AS time FROM monthly_samples WHERE {where} "
        "GROUP BY store, issue, fingerprint, level",
        values,
    )


def samples(parts: Collection[str], times: Collection[datetime]) -> Question:
    """List these parts' failures at these times."""
    days = set(map(_day, times))
    where, values = all_of(_among("date", days), _among("time", times), _among(PART, parts))
    return Question(
        f"SELECT {PART} AS part, fingerprint, time, tag, level, message, error_type, error, "
        f"traceback, origin, site FROM samples WHERE {where}",
        values,
        _range_of(days),
        {"samples": _each(days)},
    )


def damage(days: Collection[date]) -> Question:
    """Count these days' corruption by the minute."""
    keys = "host, corruption, database, tag, service, environment"
    where, values = _among("date", days)
    return Question(
        f"SELECT {keys}, feed, CAST(sum(weight) AS BIGINT) AS events, min(time) AS first_seen, "
        f"max(time) AS last_seen FROM {_EVENTS} WHERE {where} AND corruption IS NOT NULL "
        f"GROUP BY {keys}, feed, date_trunc('minute', time)",
        values,
        _range_of(days),
        {"events": _each(days)},
    )


def lock_errors(days: Collection[date]) -> Question:
    """Count these days' lock errors by the minute."""
    keys = "host, environment, subject, locked"
    where, values = _among("date", days)
    return Question(
        f"SELECT {keys}, CAST(sum(weight) AS BIGINT) AS events, min(time) AS first_seen, "
        "max(time) AS last_seen FROM ("
        "SELECT host, environment, time, weight, coalesce(tag, fingerprint) AS subject, "
        f"regexp_extract(fields, '{_LOCKED}', 1) AS locked FROM events WHERE {where} AND contention"
        f") locks GROUP BY {keys}, date_trunc('minute', time)",
        values,
        _range_of(days),
        {"events": _each(days)},
    )


def _from_rollups(
    selection: Selection, by: Sequence[Key], cuts: list[datetime], *, each_hour: bool
) -> tuple[Sql, dict[str, list[DayRange]]]:
    """Select each stretch of time from the coarsest table in which no row spans a cut.

    Also return the few days that are needed of the finer tables.
    """
    columns = "".join(f"{key}, " for key in by)
    monthly, hourly = (counts_with(each, {*by, *selection.keys}) for each in ("monthly", "hourly"))
    filter = selection.filter
    until = filter.horizon.at if filter.horizon else filter.until
    moments = [moment for moment in (filter.since, until, *cuts) if moment]
    split_days = {_day(moment) for moment in moments if not _is_midnight(moment)}
    split_hours = sorted({whole_hour(moment) for moment in moments if moment != whole_hour(moment)})
    rolled_up = selection._replace(filter=replace(filter, until=until, horizon=None))

    def from_rollup(table: str, *tests: Sql) -> Sql:
        if selection.subjects:
            tests = (*tests, _among("subject", selection.subjects))
        where, values = all_of(rolled_up.where("first_seen"), *tests)
        rollup = _rollup(table, has_exact_times=not selection.subjects)
        return Sql(f"SELECT {columns}{_ROLLED_UP} FROM {rollup} WHERE {where}", values)

    in_whole_hours = _not(_among("hour", split_hours))
    only = {"events": _each(set(map(_day, split_hours)))}
    if each_hour:
        parts = [from_rollup(hourly, in_whole_hours)]
    else:
        parts = [from_rollup(monthly)]
        only[monthly] = _whole_days(rolled_up.days, moments)
        if split_days:
            only[hourly] = _each(split_days)
            parts.append(from_rollup(hourly, in_whole_hours))
    if split_hours:
        hours = (Sql("(time >= ? AND time < ?)", [hour, hour + HOUR]) for hour in split_hours)
        any_hour, values = joined(" OR ", hours)
        days = _among("date", set(map(_day, split_hours)))
        parts.append(_from_events(rolled_up, columns, days, Sql(f"({any_hour})", values)))
    if filter.horizon:
        beyond = selection._replace(filter=replace(filter, since=filter.horizon.at))
        parts.append(_from_events(beyond, columns))
        only["events"].append(beyond.days)
    return joined(" UNION ALL ", parts), only


def _from_events(selection: Selection, columns: str, *tests: Sql) -> Sql:
    where, values = all_of(selection.where(), *tests)
    return Sql(f"SELECT {columns}{_ONE_EVENT} FROM {_EVENTS} WHERE {where}", values)


def _rollup(table: str, *, has_exact_times: bool = True) -> str:
    """Return a rollup for a FROM clause, with `issue` and `feed` as events have them.

    Its exact times take longest to read. Without them, a row is placed where its period begins.
    """
    keys = dict(_KEYS)
    if not has_exact_times:
        keys["first_seen"] = "hour" if table.startswith("hourly") else "CAST(date AS TIMESTAMP)"
    columns = [
        f"{keys[name]} AS {name}" if name in keys else name
        for name in (ROLLUPS | MONTHLY)[table].schema.names
    ]
    if "tag" in columns:
        columns.append("coalesce(tag, issue, fingerprint) AS subject")
    return f"(SELECT {', '.join(columns)} FROM {table}) rolled_up"


def _span_of(cuts: list[datetime], first: int) -> Sql:
    """Return the number of the span that `first_seen` lies in, found by halving the sorted cuts."""
    if not cuts:
        return Sql(str(first), [])
    middle = len(cuts) // 2
    before = _span_of(cuts[:middle], first)
    after = _span_of(cuts[middle + 1 :], first + middle + 1)
    return Sql(
        f"CASE WHEN first_seen < ? THEN {before.text} ELSE {after.text} END",
        [cuts[middle], *before.values, *after.values],
    )


def _among(expression: str, values: Collection[str] | Collection[date]) -> Sql:
    if not values:
        return Sql("false", [])
    return Sql(f"{expression} IN ({placeholders(len(values))})", [*sorted(values)])


def _not(test: Sql) -> Sql:
    return Sql(f"NOT ({test.text})", test.values)


def _day(moment: datetime) -> date:
    return moment.astimezone(UTC).date()


def _whole_days(days: DayRange, moments: list[datetime]) -> list[DayRange]:
    """Return the runs of whole days that lie between one of the moments and the next."""
    first, last = days
    runs: list[DayRange] = []
    for moment in sorted(moments):
        day = _day(moment)
        if (first and day < first) or (last and day > last):
            continue
        if day > (first or date.min):
            runs.append((first, day - DAY))
        if day == date.max:
            return runs
        first = day if _is_midnight(moment) else day + DAY
    return [*runs, (first, last)]


def _each(days: Collection[date]) -> list[DayRange]:
    return [(day, day) for day in sorted(days)]


def _range_of(days: Collection[date]) -> DayRange:
    return min(days), max(days)


def _is_midnight(moment: datetime) -> bool:
    return moment == whole_hour(moment).replace(hour=0)
