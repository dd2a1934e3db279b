"""The questions that the rules ask of stored events."""

from collections.abc import Callable, Collection, Iterator
from datetime import datetime, timedelta

from swallowtail.alerting.context import Sample, TagHistory
from swallowtail.alerting.lifecycle import describe
from swallowtail.alerting.series import Scope, Series
from swallowtail.config import Config
from swallowtail.model.events import Event
from swallowtail.store import series as hourly
from swallowtail.store.rows import Rows, aware
from swallowtail.store.specimens import StoredDamage


class StoredHistory:
    """The rules' `History`. `writer` begins a transaction, for the rules that write."""

    def __init__(self, rows: Rows, writer: Callable[[], Rows] | None = None) -> None:
        self._rows = rows
        self.damage = StoredDamage(rows, writer or (lambda: rows))

    def series(self, now: datetime, also: Collection[str], fewest: int) -> list[Series]:
        return hourly.wholes(self._rows, now, also, fewest)

    def rising_parts(
        self, now: datetime, keys: Collection[str], also: Collection[tuple[str, Scope]]
    ) -> list[Series]:
        return hourly.rising_parts(self._rows, now, keys, also)

    def narrowed(self, now: datetime, key: str, scope: Scope) -> Series | None:
        return hourly.narrowed(self._rows, now, key, scope)

    def failure_times(
        self, series: Series, since: datetime, until: datetime
    ) -> list[tuple[datetime, int]]:
        return hourly.failure_times(self._rows, series, since, until)

    def rejudged(
        self, config: Config, tags: Collection[str], ids: tuple[int, int], since: datetime
    ) -> Iterator[list[Event]]:
        from swallowtail.store.recent import events_of  # the classifier is slow to import

        return events_of(self._rows, config, tags, ids, since)

    def active_hours(self, since: datetime) -> dict[str, list[int]]:
        return dict(
            self._rows.tuples(
                "SELECT feed, list(epoch_ms(hour) // 3600000 ORDER BY hour) FROM ("
                "SELECT feed, hour FROM hourly WHERE hour >= ? UNION "
                "SELECT feed, hour FROM activity WHERE hour >= ?) GROUP BY feed",
                since,
                since,
            )
        )

    def sample(self, series: Series) -> Sample | None:
        if series.last_seen is None:
            return None
        where, values = hourly.selecting(series)
        found = self._rows.tuples(
            "SELECT error_type, error, message, traceback FROM events WHERE failure AND time "
            f"BETWEEN ? AND ? AND {where} ORDER BY time DESC LIMIT 1",
            series.last_seen - timedelta(hours=1),
            series.last_seen,
            *values,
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
