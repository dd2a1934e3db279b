"""Declares the archive's relations, in SQL that DuckDB and Spark both understand.

A rollup's file holds the answer to the same query that stands in for it while it is missing.
"""

from collections.abc import Collection, Iterable, Mapping
from datetime import date
from typing import Any, NamedTuple

import pyarrow

from swallowtail.model.issues import OVERFLOW
from swallowtail.store.archive.engine import SQL_TYPES, TIME

_DATE = ("date", pyarrow.date32())
_FINGERPRINT = (
    f"CASE WHEN NOT failure THEN NULL WHEN issue = '{OVERFLOW}' THEN 'overflow' "
    "ELSE fingerprint END"
)
_SUBJECT = ("tag", "fingerprint", "issue", "corruption")
_PLACE = ("host", "version", "feed")
_ALWAYS = ("store", "service", "environment")
# Subjects times places make many rows, so a question that needs only one of them has its own.
_KEYS = {"": (*_SUBJECT, *_PLACE), "_by_subject": _SUBJECT, "_by_place": _PLACE}
_SAMPLED = ("tag", "message", "error_type", "error", "traceback", "origin", "site")
_SUMS = """
    CAST(sum(events) AS BIGINT) AS events, CAST(sum(failures) AS BIGINT) AS failures,
    CAST(sum(records) AS BIGINT) AS records, min(first_seen) AS first_seen,
    max(last_seen) AS last_seen, max(last_failure) AS last_failure
"""
# Each event as a row of `hourly`.
_ONE_BY_ONE = f"""(
    SELECT date, date_trunc('hour', time) AS hour, {", ".join(_ALWAYS + _PLACE)},
        tag, {_FINGERPRINT} AS fingerprint, issue, corruption, failure, weight AS events,
        CASE WHEN failure THEN weight ELSE 0 END AS failures, 1 AS records, time AS first_seen,
        time AS last_seen, CASE WHEN failure THEN time END AS last_failure
    FROM {{events}}
) one_by_one"""


class Rollup(NamedTuple):
    """A summary of events. Its query reads either `{events}` or `{hourly}`."""

    schema: Any
    query: str

    def of(self, events: str, hourly: str = _ONE_BY_ONE) -> str:
        """Return the query over a table of events. `hourly` may name their counts, for speed."""
        return self.query.replace("{hourly}", hourly).replace("{events}", events)


def _texts(names: Iterable[str]) -> list[tuple[str, Any]]:
    return [(name, pyarrow.string()) for name in names]


class MonthRollup(NamedTuple):
    """A summary of a month's rollups of one kind. In its query, `{days}` stands for them."""

    source: str
    schema: Any
    query: str

    def of(self, days: str) -> str:
        return self.query.replace("{days}", days)


def _counts(period: list[tuple[str, Any]], dimensions: Iterable[str]) -> Rollup:
    keys = [*period, *_texts([*_ALWAYS, *dimensions]), ("failure", pyarrow.bool_())]
    sums = [(name, pyarrow.int64()) for name in ("events", "failures", "records")]
    times = [(name, TIME) for name in ("first_seen", "last_seen", "last_failure")]
    grouped = ", ".join(name for name, _ in keys)
    query = f"SELECT {grouped}, {_SUMS} FROM {{hourly}} GROUP BY {grouped}"
    return Rollup(pyarrow.schema([*keys, *sums, *times]), query)


def _samples() -> Rollup:
    keys = [_DATE, *_texts(["store", "issue", "fingerprint", "level"])]
    schema = pyarrow.schema([*keys, ("time", TIME), *_texts(_SAMPLED)])
    # The texts are joined afterwards, so that they need not be sorted.
    query = f"""
        SELECT date, store, issue, {_FINGERPRINT} AS fingerprint, level, time,
            {", ".join(_SAMPLED)}
        FROM {{events}} whole SEMI JOIN (
            SELECT store, id FROM (
                SELECT store, id, row_number() OVER (
                    PARTITION BY date, store, issue, {_FINGERPRINT}, level
                    ORDER BY time DESC, id DESC
                ) AS age
                FROM {{events}} WHERE failure AND weight > 0
            ) aged WHERE age = 1
        ) latest USING (store, id)
    """
    return Rollup(schema, query)


ROLLUPS = {
    name + suffix: _counts(period, keys)
    for name, period in {"hourly": [_DATE, ("hour", TIME)], "daily": [_DATE]}.items()
    for suffix, keys in _KEYS.items()
} | {"samples": _samples()}


def _month_of(source: str, last_key: str, sums: str, sum_count: int) -> MonthRollup:
    """Declare a rollup that sums up a month's days, under the first of them."""
    columns = list(ROLLUPS[source].schema)
    key_count = ROLLUPS[source].schema.get_field_index(last_key) + 1
    keys = ", ".join(column.name for column in columns[1:key_count])
    query = f"SELECT min(date) AS date, {keys}, {sums} FROM {{days}} GROUP BY {keys}"
    return MonthRollup(source, pyarrow.schema(columns[: key_count + sum_count]), query)


# In these relations a row stands for a month where the question's days allow, and else for a day.
MONTHLY = {
    f"monthly{suffix}": _month_of(f"daily{suffix}", "failure", _SUMS, 6) for suffix in _KEYS
} | {"monthly_samples": _month_of("samples", "level", "max(time) AS time", 1)}
# These hold a month's daily rows as they are, since opening a file costs more than its rows do.
BUNDLES = {
    kind: MonthRollup(kind, ROLLUPS[kind].schema, "SELECT * FROM {days}")
    for kind in ("daily_by_subject", "daily_by_place")
}
REPEATS = pyarrow.schema([("store", pyarrow.string()), ("id", pyarrow.int64())])
ACTIVITY = pyarrow.schema([*_texts(["store", "feed"]), ("hour", TIME)])

# A record from a log is known by its place, since its text may have grown on one collector only.
# One of the two may have read it after a rotation. Any other record is known by its text.
_RECORD = """
    md5(concat_ws(chr(31), host, service, CASE WHEN line > 0
        THEN concat_ws(chr(31), CAST(line AS STRING),
            regexp_replace(source, '([.-][0-9]+)*([.](gz|bz2|xz|zst))?$', ''))
        ELSE concat_ws(chr(31), message, coalesce(error_type, ''), coalesce(error, ''), fields)
    END))
"""
# A record with no time of its own got another on each collector, unless a shipper gave it one.
# Such copies are compared within a run in which none is over five minutes from the next.
_COPIES = """
WITH copies AS (
    SELECT store, id, time, source, {pair} AS pair, {is_standby} AS is_standby,
        {record} AS record,
        length(message) + length(coalesce(error, '')) + length(coalesce(traceback, '')) AS size,
        coalesce(unstamped AND feed NOT LIKE 'ship:%', false) AS has_no_time
    FROM {events}
), placed AS (
    SELECT store, id, source, pair, is_standby, record, size, time AS moment
    FROM copies WHERE NOT has_no_time
    UNION ALL
    SELECT store, id, source, pair, is_standby, record, size,
        max(CASE WHEN previous IS NULL OR time > previous + INTERVAL 5 MINUTES THEN time END)
            OVER (PARTITION BY pair, record ORDER BY time) AS moment
    FROM (
        SELECT *, lag(time) OVER (
            PARTITION BY pair, record, CAST(time AS DATE) ORDER BY time
        ) AS previous
        FROM copies WHERE has_no_time
    ) spaced
), numbered AS (
    SELECT *, row_number() OVER (
        PARTITION BY pair, record, moment, store ORDER BY source, id
    ) AS occurrence
    FROM placed
)
SELECT store, id,
    row_number() OVER (
        PARTITION BY pair, record, moment, occurrence ORDER BY size DESC, is_standby, store
    ) > 1 AS is_repeat,
    min(is_standby) OVER (PARTITION BY pair, record, moment, occurrence) AS is_only_on_standby
FROM numbered
"""


def counts_with(period: str, keys: Collection[str]) -> str:
    """Return the name of the smallest relation of a period, such as "daily", with these keys."""
    for suffix in ("_by_place", "_by_subject"):
        if set(keys).issubset(_ALWAYS + _KEYS[suffix]):
            return period + suffix
    return period


def copies(events: str, pairs: Mapping[str, str], standbys: Collection[str]) -> str:
    """Return a query that says of each event whether it repeats one in another store of its pair.

    A store's third identical record is matched with the other's third, so identical records from
    one source still count separately. The fullest copy is the one that is no repeat.
    """
    cases = " ".join(f"WHEN '{store}' THEN '{pair}'" for store, pair in pairs.items())
    listed = "', '".join(standbys)  # a store's name is hexadecimal
    return _COPIES.format(
        events=events,
        record=_RECORD,
        pair=f"CASE store {cases} ELSE store END" if pairs else "store",
        is_standby=f"store IN ('{listed}')",
    )


def repeats(copies: str) -> str:
    return f"SELECT store, id FROM ({copies}) compared WHERE is_repeat"


def only_on_standby(events: str, schema: Any, copies: str, store: str) -> str:
    """Return a query for a standby's events that no primary has archived."""
    return (
        f"SELECT {', '.join(schema.names)} FROM {events} SEMI JOIN (SELECT store, id FROM {copies} "
        f"WHERE is_only_on_standby AND NOT is_repeat AND store = '{store}') own USING (store, id)"
    )


def dated(events: str, schema: Any, repeats: str | None = None) -> str:
    """Return a query for events with their day, leaving out any that are repeats."""
    query = f"SELECT {', '.join(schema.names)}, CAST(time AS DATE) AS date FROM {events}"
    if repeats:
        query += f" ANTI JOIN ({repeats}) repeats USING (store, id)"
    return query


def in_order(query: str, schema: Any) -> str:
    """Sort a rollup's rows by subject, so that a question about a few passes over the rest."""
    if "tag" not in schema.names:
        return query
    return f"SELECT * FROM ({query}) unsorted ORDER BY tag, issue"


def columns_of(query: str, schema: Any) -> str:
    return f"SELECT {', '.join(schema.names)} FROM ({query}) wider"


def without_days(query: str, days: Collection[date]) -> str:
    if not days:
        return query
    listed = ", ".join(f"DATE '{day}'" for day in sorted(days))
    return f"SELECT * FROM ({query}) bundled WHERE date NOT IN ({listed})"


def whole(table: str) -> str:
    return f"SELECT * FROM {table}"


def union(queries: list[str], schema: Any) -> str:
    """Return a query for the rows of all these, which has its columns even if there is none."""
    if queries:
        return " UNION ALL ".join(f"({query})" for query in queries)
    columns = [f"CAST(NULL AS {SQL_TYPES[each.type]}) AS {each.name}" for each in schema]
    return f"SELECT {', '.join(columns)} WHERE false"
