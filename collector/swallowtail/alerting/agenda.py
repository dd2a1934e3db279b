"""Which alerts the dispatcher must look at, so that a step costs the same however many are open."""

import heapq
from collections import defaultdict
from datetime import datetime

from swallowtail.alerting.context import Context
from swallowtail.alerting.telling import Reading
from swallowtail.config import Config
from swallowtail.model.alerts import Alert
from swallowtail.model.state import State


class Agenda:
    """It is never saved: a state that has just been loaded has every alert looked at."""

    def __init__(self, state: State) -> None:
        self._alerts = state.alerts
        self._times: dict[str, datetime] = {}
        self._heap: list[tuple[datetime, str]] = []  # may hold times that `_times` has replaced
        self._held: dict[str, dict[str, None]] = defaultdict(dict)  # ids, by owner
        self._config: Config | None = None
        self._circumstances: object = None
        self._looked_at: datetime | None = None

    def take(self, context: Context, reading: Reading) -> list[Alert]:
        """Return, oldest first, the alerts whose verdict may have changed."""
        ids = set(self._alerts.touched)
        self._alerts.touched.clear()
        while self._heap and self._heap[0][0] <= context.now:
            moment, id = heapq.heappop(self._heap)
            if self._times.get(id) == moment:
                del self._times[id]
                ids.add(id)
        if self._has_everything_changed(context, reading):
            ids.update(self._alerts.rows)
        return self._in_use(sorted(ids, key=lambda id: (len(id), id)))

    def look_again(self, alert: Alert, moment: datetime | None) -> None:
        if moment is None:
            self._times.pop(alert.id, None)
        elif moment != self._times.get(alert.id):
            self._times[alert.id] = moment
            heapq.heappush(self._heap, (moment, alert.id))

    def hold(self, alert: Alert) -> None:
        """Remember an alert that may go along with its owner's next message."""
        self._held[alert.owner][alert.id] = None

    def release(self, owner: str) -> list[Alert]:
        held = self._in_use(list(self._held.pop(owner, ())))
        return [alert for alert in held if alert.owner == owner]

    def _in_use(self, ids: list[str]) -> list[Alert]:
        return [self._alerts.rows[id] for id in ids if id in self._alerts.rows]

    def _has_everything_changed(self, context: Context, reading: Reading) -> bool:
        circumstances = (reading, [(each.id, each.ends) for each in context.state.silences])
        has_changed = (
            context.config is not self._config
            or circumstances != self._circumstances
            or (self._looked_at is not None and context.now < self._looked_at)
        )
        self._config, self._circumstances = context.config, circumstances
        self._looked_at = context.now
        return has_changed
