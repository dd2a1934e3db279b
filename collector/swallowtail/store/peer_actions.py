"""The SQL behind passing people's actions to the other collector of a pair."""

from collections.abc import Collection
from datetime import datetime, timedelta

from msgspec import Struct

from swallowtail.model.alerts import Alert
from swallowtail.model.events import Event
from swallowtail.model.issues import Issue
from swallowtail.model.outputs import PairActionsOut
from swallowtail.store.merged_issues import OF_ISSUE
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.sql import AMONG, Sql

_TABLES = {"A": "alerts", "I": "issues", "S": "specimens"}
_COUNTED = "failure AND weight > 0"
# A standing action that only gives a name is none of a person's.
_OF_A_PERSON = "(action ->> 'is_standing') IS NULL"


class StoredFailures(Struct):
    """An issue's failures in one environment, of one release."""

    environment: str | None
    service: str
    version: str | None
    count: int
    first_seen: datetime
    last_seen: datetime
    hosts: list[str]
    feeds: list[str]
    catch_up: bool
    latest: int  # the event's id


class LaterFailures(Struct):
    """An alert's failures after some moment."""

    first: datetime | None
    hosts: list[str]
    longest_pause: float  # in seconds, between two of them or before the first


def received(rows: Rows, ids: Collection[str]) -> set[str]:
    """Return those of these actions that have come before."""
    found = rows.tuples(f"SELECT id FROM received_actions WHERE id {AMONG}", as_json(list(ids)))
    return {id for (id,) in found}


def remember(rows: Rows, ids: Collection[str], now: datetime, span: timedelta) -> None:
    """Record that these actions have come, and forget those that came longer ago than `span`."""
    rows.run("DELETE FROM received_actions WHERE time < ?", now - span)
    rows.insert("received_actions", [{"id": id, "time": now} for id in ids])


def totals(rows: Rows, dropped_mark: str) -> PairActionsOut:
    (found,) = rows.load(
        PairActionsOut,
        f"SELECT count(*) AS owed, min(since) AS owed_since, "
        f"(SELECT count(*) FROM waiting_actions WHERE {_OF_A_PERSON}) AS waiting, "
        "(SELECT coalesce(max(value::BIGINT), 0) FROM marks WHERE id = ?) AS dropped "
        f"FROM owed_actions WHERE {_OF_A_PERSON}",
        dropped_mark,
    )
    return found


def exists(rows: Rows, ids: Collection[str]) -> bool:
    """Return whether each of these is the id of an alert, an issue or a specimen here."""
    for letter, table in _TABLES.items():
        wanted = list({id for id in ids if id.startswith(letter)})
        sql = f"SELECT count(*) FROM {table} WHERE id {AMONG}"
        if wanted and rows.value(sql, as_json(wanted)) < len(wanted):
            return False
    return True


def alert_with_shared_id(rows: Rows, id: str) -> str | None:
    found: str | None = rows.value("SELECT min(id) FROM alerts WHERE (in_pair ->> 'id') = ?", id)
    return found


def issue_ids_after(rows: Rows, id: str, limit: int) -> list[str]:
    found = rows.tuples(f"SELECT id FROM issues WHERE id > ? ORDER BY id LIMIT {limit:d}", id)
    return [each for (each,) in found]


def resolved_alert_ids_after(rows: Rows, id: str, since: datetime, limit: int) -> list[str]:
    """Return those that were resolved since a time, and those whose ids are numbers."""
    sql = (
        "SELECT id FROM alerts WHERE id > ? AND state = 'resolved' "
        "AND (changed_at >= ? OR regexp_full_match(id, 'A[0-9]+'))"
    )
    return [each for (each,) in rows.tuples(f"{sql} ORDER BY id LIMIT {limit:d}", id, since)]


def failures_since(rows: Rows, issue: Issue, since: datetime) -> list[StoredFailures]:
    return rows.load(
        StoredFailures,
        "SELECT environment, service, version, sum(weight)::BIGINT AS count, "
        "min(time) AS first_seen, max(time) AS last_seen, list(DISTINCT host) AS hosts, "
        "list(DISTINCT feed) AS feeds, bool_and(catch_up) AS catch_up, arg_max(id, time) AS latest "
        f"FROM events WHERE {_COUNTED} AND time >= ? AND {OF_ISSUE} "
        "GROUP BY ALL ORDER BY last_seen",
        since,
        issue.id,
    )


def failures_after(rows: Rows, alert: Alert, moment: datetime) -> LaterFailures:
    where, values = _of_alert(alert)
    (found,) = rows.load(
        LaterFailures,
        "SELECT min(time) AS first, coalesce(list(DISTINCT host), []) AS hosts, "
        "coalesce(max(pause), 0) AS longest_pause FROM ("
        "SELECT time, host, epoch(time - lag(time, 1, ?::TIMESTAMP) OVER (ORDER BY time)) AS pause "
        f"FROM events WHERE {_COUNTED} AND time > ? AND environment IS NOT DISTINCT FROM ? "
        f"AND {where})",
        moment,
        moment,
        alert.environment,
        *values,
    )
    return found


def _of_alert(alert: Alert) -> Sql:
    """Return the test for the failures that an alert is about, as nearly as they can be told."""
    on_hosts = "list_contains(?::VARCHAR[], host)"
    if alert.specimen == alert.subject:
        return Sql(f"corruption IS NOT NULL AND {on_hosts}", [alert.hosts])
    if alert.issue == alert.subject:
        return Sql(OF_ISSUE, [alert.issue])
    if alert.tag:
        return Sql(f"tag = ? AND {on_hosts}", [alert.tag, alert.hosts])
    return Sql(on_hosts, [alert.hosts])


def event(rows: Rows, id: int) -> Event:
    (found,) = rows.load(Event, "FROM events WHERE id = ?", id)
    return found
