"""The deliveries that are owed, indexed so that no step has to look at all of a backlog."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import get_args

from swallowtail.model.alerts import AlertState
from swallowtail.model.notices import AlertReport, Delivery
from swallowtail.model.row_index import IndexKey, RowIndex
from swallowtail.model.tracked_table import TrackedTable

STATES = get_args(AlertState)
_END = 16  # how many deliveries count as the front, or the back, of a queue


class DeliveryTable(TrackedTable[Delivery]):
    """Holds what is owed. A look-up gives the oldest first, and is as quick for any backlog."""

    def __init__(self, rows: Iterable[Delivery] = ()) -> None:
        super().__init__(rows)
        self._index: RowIndex[Delivery] = RowIndex()
        self._receivers: dict[str, None] = {}
        self.unshared: set[str] | None = None  # in a pair, the alerts whose deliveries have changed
        for delivery in self:
            self._reindex(delivery)

    def put(self, row: Delivery) -> Delivery:
        self._reindex(row)
        return super().put(row)

    def receivers(self) -> list[str]:
        """Return the receivers that are owed anything."""
        return [name for name in self._receivers if self._index.first("queue", name)]

    def ends_of_queue(self, receiver: str) -> list[Delivery]:
        """Return the receiver's oldest and newest few. The rest move up as these leave."""
        queue = self._index.find("queue", receiver)
        ends = [*islice(queue, _END), *islice(reversed(queue), _END)]
        return sorted({each.id: each for each in ends}.values(), key=position)

    def not_stuck(self, receiver: str) -> list[Delivery]:
        return list(self._index.find("not stuck", receiver))

    def of_notice(self, id: str) -> list[Delivery]:
        return list(self._index.find("notice", id))

    def earlier(self, delivery: Delivery, subject: str, state: str) -> Iterator[Delivery]:
        """Yield what its receiver was owed before it that says `subject` is in `state`."""
        for other in self._index.find("subject", delivery.receiver, subject, state):
            if position(other) >= position(delivery):
                return
            yield other

    def oldest_about(self, alert: str) -> list[Delivery]:
        """Return, for each receiver that is owed word of the alert, the first such delivery."""
        firsts = (self._index.first("alert", name, alert) for name in self._receivers)
        return list(filter(None, firsts))

    def stuck(self) -> dict[str, Delivery]:
        """Return, for each receiver with stuck deliveries, the one that has been so longest."""
        return self._first_by_receiver("stuck")

    def failing(self) -> dict[str, Delivery]:
        """Return the same without refused notices, whose receiver is up and may take others."""
        return self._first_by_receiver("failing")

    @property
    def is_flowing(self) -> bool:
        """Return whether delivery works. A refused notice that another receiver has may stay."""
        return not self._index.first("unheard") and not self.failing()

    def _first_by_receiver(self, condition: str) -> dict[str, Delivery]:
        firsts = {name: self._index.first(condition, name) for name in self._receivers}
        return {name: first for name, first in firsts.items() if first}

    def _reindex(self, delivery: Delivery) -> None:
        keys = _keys_of(delivery)
        self._index.file(delivery.id, delivery, keys)
        if self.unshared is not None:
            self.unshared.update(alert.id for alert in delivery.notice.alerts)
        if keys:
            self._receivers[delivery.receiver] = None


def position(delivery: Delivery) -> tuple[int, str]:
    """Return a sort key for the order of queueing. Numbered ids sort by length first."""
    return len(delivery.id), delivery.id


def subjects(alert: AlertReport) -> set[str]:
    """Return the alert's id, and its incident, which a pager shows as one page."""
    return {alert.id, alert.incident}


def _keys_of(delivery: Delivery) -> set[IndexKey]:
    if delivery.state != "owed":
        return set()
    receiver = delivery.receiver
    keys: set[IndexKey] = {("queue", receiver), ("notice", delivery.notice.id)}
    for alert in delivery.notice.alerts:
        keys.update(("subject", receiver, subject, alert.state) for subject in subjects(alert))
    keys.update(("alert", receiver, alert.id) for alert in delivery.notice.alerts)
    if not delivery.stuck:
        return keys | {("not stuck", receiver)}
    keys.add(("stuck", receiver))
    if not delivery.refused:
        keys.add(("failing", receiver))
    if not delivery.covered:
        keys.add(("unheard",))
    return keys
