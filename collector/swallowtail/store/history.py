"""The questions that the rules ask of stored events."""

from collections.abc import Callable, Collection
from datetime import datetime, timedelta

from swallowtail.alerting.context import Sample, Series, Span, TagHistory
from swallowtail.alerting.lifecycle import describe
from swallowtail.model.alerts import Damage
from swallowtail.store.rows import Rows, aware

MAX_SERIES = 5000  # the busiest are watched; only untagged fingerprints can be more than this

# `epoch` gives a DOUBLE, which `//` does not floor and a cast would round.
_EPOCH_HOUR = "(epoch_ms({}) // 3600000)"
_SERIES = f"""
WITH failing AS (
    SELECT coalesce(tag, fingerprint) AS key, * FROM hourly WHERE hour >= ? AND failures > 0
), chosen AS (
    SELECT key, any_value(tag) AS tag, list(DISTINCT feed) AS feeds,
        list(DISTINCT host) FILTER (hour >= ?) AS hosts,
        list(DISTINCT service) FILTER (hour >= ?) AS services, max(last_failure) AS last_seen
    FROM failing GROUP BY key
    HAVING hosts IS NOT NULL OR list_contains(?::VARCHAR[], key)
    ORDER BY any_value(tag) IS NULL, sum(failures) DESC LIMIT ?
), counts AS (
    SELECT key, list(hour) AS hours, list(failures) AS failures FROM (
        SELECT key, {_EPOCH_HOUR.format("hour")} AS hour, sum(failures)::BIGINT AS failures
        FROM failing SEMI JOIN chosen USING (key) GROUP BY ALL
    ) GROUP BY key
)
SELECT key, tag, hours, failures, feeds, hosts, services, last_seen
FROM chosen JOIN counts USING (key) ORDER BY key
"""
_SPANS = "(SELECT unnest(?::TIMESTAMP[]) AS first, unnest(?::TIMESTAMP[]) AS last)"
_LOCKS_IN_SPANS = f"""
FROM (FROM events WHERE contention AND host = ? AND time BETWEEN ? AND ?)
JOIN {_SPANS} ON time BETWEEN first AND last
"""


class StoredHistory:
    def __init__(self, rows: Rows, writer: Callable[[], Rows] | None = None) -> None:
        self._rows = rows
        self._writer = writer

    def damage(self, host: str, engine: str) -> list[Damage]:
        return self._rows.load(
            Damage,
            "SELECT first_seen, last_seen, database, tag, service, events FROM damage "
            "WHERE host = ? AND engine = ? ORDER BY first_seen, database, tag, service",
            host,
            engine,
        )

    def contention(self, host: str, spans: list[Span]) -> int:
        sql = f"SELECT coalesce(sum(weight), 0) {_LOCKS_IN_SPANS}"
        return int(self._rows.value(sql, *_within(host, spans)))

    def series(
        self,
        since: datetime,
        recent: datetime,
        also: Collection[str],
        leave_out: dict[str, list[Span]],
    ) -> list[Series]:
        found = {
            key: Series(
                key,
                tag,
                dict(zip(hours, failures, strict=True)),
                sorted(feeds),
                sorted(hosts or ()),
                sorted(services or ()),
                aware(last_seen),
            )
            for key, tag, hours, failures, feeds, hosts, services, last_seen in self._rows.tuples(
                _SERIES, since, recent, recent, also, MAX_SERIES
            )
        }
        for host, spans in leave_out.items():
            if found and spans:
                self._subtract_locks(found, host, spans)
        return list(found.values())

    def _subtract_locks(self, series: dict[str, Series], host: str, spans: list[Span]) -> None:
        sql = (
            f"SELECT coalesce(tag, fingerprint), {_EPOCH_HOUR.format('time')}, sum(weight) "
            f"{_LOCKS_IN_SPANS} GROUP BY ALL"
        )
        for key, hour, count in self._rows.tuples(sql, *_within(host, spans)):
            if key in series and hour in series[key].failures:
                series[key].failures[hour] -= count

    def active_hours(self, since: datetime) -> dict[str, list[int]]:
        return dict(
            self._rows.tuples(
                f"SELECT feed, list({_EPOCH_HOUR.format('hour')} ORDER BY hour) FROM ("
                "SELECT feed, hour FROM hourly WHERE hour >= ? UNION "
                "SELECT feed, hour FROM activity WHERE hour >= ?) GROUP BY feed",
                since,
                since,
            )
        )

    def sample(self, series: Series) -> Sample | None:
        found = self._rows.tuples(
            "SELECT error_type, error, message, traceback FROM events WHERE failure AND time "
            "BETWEEN ? AND ? AND coalesce(tag, fingerprint) = ? ORDER BY time DESC LIMIT 1",
            series.last_seen - timedelta(hours=1),
            series.last_seen,
            series.key,
        )
        return Sample(describe(*found[0][:3]), found[0][3]) if found else None

    def tag_history(self, tag: str, engines: Collection[str]) -> TagHistory:
        ((last_failure, feeds),) = self._rows.tuples(
            "SELECT max(last_failure), list(DISTINCT feed) FROM ("
            "SELECT last_failure, feed FROM hourly WHERE tag = ? UNION ALL "
            "SELECT last_seen, feed FROM damage WHERE list_contains(?::VARCHAR[], engine))",
            tag,
            engines,
        )
        return TagHistory(aware(last_failure), sorted(feeds or ()))


def _within(host: str, spans: list[Span]) -> tuple[object, ...]:
    firsts, lasts = zip(*spans, strict=True)
    return host, min(firsts), max(lasts), firsts, lasts
