"""Answers the questions that the rules ask of stored events."""

from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta

from swallowtail.config import Config
from swallowtail.model.events import Event
from swallowtail.rules.context import TagHistory
from swallowtail.rules.trend.series import FailureSeries, SeriesScope
from swallowtail.store import series as hourly
from swallowtail.store import series_rows
from swallowtail.store.rows import Rows, aware
from swallowtail.store.specimens import StoredDamage


class StoredHistory:
    """Implements `rules.context.History`, whose methods say what each answers.

    `writer` returns the connection with its transaction begun, for the rules that write.
    """

    def __init__(self, rows: Rows, writer: Callable[[], Rows] | None = None) -> None:
        self._rows = rows
        self.damage = StoredDamage(rows, writer or (lambda: rows))

    def series(
        self, now: datetime, also: Collection[str], fewest: int, quiet_days: int
    ) -> list[FailureSeries]:
        return hourly.wholes(self._rows, now, also, fewest, quiet_days)

    def rising_parts(
        self, now: datetime, keys: Collection[str], also: Collection[tuple[str, SeriesScope]]
    ) -> list[FailureSeries]:
        return hourly.rising_parts(self._rows, now, keys, also)

    def narrowed(
        self, now: datetime, key: str, environment: str | None, scope: SeriesScope
    ) -> FailureSeries | None:
        return hourly.narrowed(self._rows, now, key, environment, scope)

    def failure_times(
        self, series: FailureSeries, since: datetime, until: datetime
    ) -> list[tuple[datetime, int]]:
        return hourly.failure_times(self._rows, series, since, until)

    def reclassified(
        self, config: Config, tags: Collection[str], *, after_id: int, last_id: int, since: datetime
    ) -> Iterator[list[Event]]:
        from swallowtail.store.reclassify import events_of  # the classifier is slow to import

        return events_of(self._rows, config, tags, after_id=after_id, last_id=last_id, since=since)

    def active_hours(self, since: datetime) -> dict[str, list[int]]:
        rows = self._rows
        tables = [rows.archive.activity(since)] if rows.archive else ["hourly", "activity"]
        hours = (f"SELECT DISTINCT feed, hour FROM {table} WHERE hour >= $1" for table in tables)
        return dict(
            rows.tuples(
                "SELECT feed, list(epoch_ms(hour) // 3600000 ORDER BY hour) "
                f"FROM ({' UNION '.join(hours)}) GROUP BY feed",
                since,
            )
        )

    def sample(self, series: FailureSeries) -> Event | None:
        if series.last_seen is None:
            return None
        events, values = series_rows.of_series("events", series)
        around = (series.last_seen - timedelta(hours=1), series.last_seen)
        found = self._rows.load(
            Event,
            "FROM events WHERE time BETWEEN ? AND ? AND id = ("
            f"SELECT arg_max(id, (time, id)) {events} AND failure AND time BETWEEN ? AND ?)",
            *around,
            *values,
            *around,
        )
        return next(iter(found), None)

    def tag_history(self, tag: str, engines: Collection[str]) -> TagHistory:
        ((last_failure, feeds),) = self._rows.tuples(
            "SELECT max(last_failure), list(DISTINCT feed) FROM ("
            "SELECT last_failure, feed FROM hourly WHERE tag = ? UNION ALL "
            "SELECT last_seen, feed FROM damage WHERE list_contains(?::VARCHAR[], engine))",
            tag,
            engines,
        )
        return TagHistory(aware(last_failure), sorted(feeds or ()))
