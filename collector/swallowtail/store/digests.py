"""What kinds of failure there are, each with an example. For the dashboard."""

from collections.abc import Collection
from datetime import datetime

from swallowtail.model.alerts import Alert
from swallowtail.store.queries import EventFilter
from swallowtail.store.rows import Row, Rows


def examples(rows: Rows, last_failures: Collection[datetime | None]) -> dict[str, Row]:
    """The failures at these instants, under their fingerprints and under their tags.

    Knowing the instants lets DuckDB skip nearly all of the table.
    """
    times = [time for time in set(last_failures) if time]
    if not times:
        return {}
    found = rows.dicts(
        "SELECT tag, fingerprint, left(message, 1000) AS message, error_type, "
        "left(error, 1000) AS error FROM events "
        f"WHERE failure AND time IN ({', '.join('?' * len(times))}) "
        "QUALIFY row_number() OVER (PARTITION BY tag, fingerprint ORDER BY time DESC, id DESC) = 1 "
        "ORDER BY time, id",
        *times,
    )
    return {key: row for row in found for key in (row["tag"], row["fingerprint"]) if key}


def fingerprints(rows: Rows, filter: EventFilter, limit: int) -> list[Row]:
    where, values = filter.where()
    return rows.dicts(
        "SELECT fingerprint, sum(weight)::BIGINT AS failures, min(time) AS first_seen, "
        f"max(time) AS last_failure FROM events WHERE failure AND {where} GROUP BY fingerprint "
        f"ORDER BY failures DESC, fingerprint LIMIT {int(limit)}",
        *values,
    )


def unclaimed(rows: Rows, registered: Collection[str], limit: int) -> list[Row]:
    """The `limit` unregistered tags that fail most, and as many untagged fingerprints."""
    return rows.dicts(
        "SELECT tag, fingerprint, sum(failures)::BIGINT AS failures, "
        'max(last_failure) AS last_failure, count(*) OVER (PARTITION BY tag IS NULL) AS "of" '
        "FROM hourly GROUP BY tag, fingerprint HAVING sum(failures) > 0 "
        "AND (tag IS NULL OR NOT list_contains(?::VARCHAR[], tag)) "
        "QUALIFY row_number() OVER (PARTITION BY tag IS NULL ORDER BY sum(hourly.failures) DESC) "
        f"<= {int(limit)} ORDER BY failures DESC, tag, fingerprint",
        registered,
    )


def alert_counts(rows: Rows) -> list[Row]:
    return rows.dicts("SELECT state, severity, count(*) AS alerts FROM alerts GROUP BY ALL")


def alerts(rows: Rows, states: Collection[str]) -> list[Alert]:
    """In an order that further events do not change, so that a list stays still."""
    return rows.load(
        Alert,
        "FROM alerts WHERE list_contains(?::VARCHAR[], state) "
        "ORDER BY list_position(['firing', 'acknowledged', 'resolved'], state), "
        "list_position(['critical', 'warning', 'info'], severity) * (state <> 'resolved')::INT, "
        "opened_at DESC, length(id), id",
        states,
    )


def related(rows: Rows, alert: Alert) -> list[Alert]:
    sql = "FROM alerts WHERE incident = ? AND id <> ? ORDER BY length(id), id LIMIT 50"
    return rows.load(Alert, sql, alert.incident, alert.id)


def specimen_alerts(rows: Rows) -> list[Row]:
    return rows.dicts(
        "SELECT id, specimen, state FROM alerts WHERE specimen IS NOT NULL ORDER BY length(id), id"
    )


def recent_deliveries(rows: Rows, limit: int) -> list[Row]:
    """Those still owed come first."""
    return rows.dicts(
        "SELECT id, receiver, owner, alerts, state, attempts, created, next_attempt, finished, "
        f"error, stuck FROM outbox ORDER BY state <> 'owed', created DESC, id LIMIT {int(limit)}"
    )
