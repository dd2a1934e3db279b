"""The deliveries that are owed, indexed so that no step has to look at all of a backlog."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Reversible
from itertools import islice
from typing import get_args

from swallowtail.model.alerts import State
from swallowtail.model.notices import AlertReport, Delivery
from swallowtail.model.table import Table

STATES = get_args(State)
_Key = tuple[str, ...]
_END = 16  # how many deliveries count as the front, or the back, of a queue


class Owed(Table[Delivery]):
    """Every look-up gives the oldest first, and takes no longer when more is owed."""

    def __init__(self, rows: Iterable[Delivery] = ()) -> None:
        super().__init__(rows)
        self._index: dict[_Key, OrderedDict[str, Delivery]] = {}
        self._keys: dict[str, set[_Key]] = {}
        self._receivers: dict[str, None] = {}
        for delivery in self:
            self._reindex(delivery, _keys_of(delivery))

    def put(self, row: Delivery) -> Delivery:
        self._reindex(row, _keys_of(row))
        return super().put(row)

    def receivers(self) -> list[str]:
        """Return those that are owed anything."""
        return [name for name in self._receivers if ("queue", name) in self._index]

    def ends_of_queue(self, receiver: str) -> list[Delivery]:
        """Return the receiver's oldest and newest few. The rest move up as these leave."""
        queue = self._find("queue", receiver)
        ends = [*islice(queue, _END), *islice(reversed(queue), _END)]
        return sorted({each.id: each for each in ends}.values(), key=position)

    def not_stuck(self, receiver: str) -> list[Delivery]:
        return list(self._find("not stuck", receiver))

    def of_notice(self, id: str) -> list[Delivery]:
        return list(self._find("notice", id))

    def earlier(self, delivery: Delivery, subject: str, state: str) -> Iterator[Delivery]:
        """Yield what its receiver was owed before it that says `subject` is in `state`."""
        for other in self._find("subject", delivery.receiver, subject, state):
            if position(other) >= position(delivery):
                return
            yield other

    def stuck(self) -> dict[str, Delivery]:
        """Return, for each receiver with stuck deliveries, the one that has been so longest."""
        return self._first_by_receiver("stuck")

    def failing(self) -> dict[str, Delivery]:
        """Like `stuck`, without refused notices: their receiver is up, and may take others."""
        return self._first_by_receiver("failing")

    @property
    def is_flowing(self) -> bool:
        """Whether delivery works. A refused notice that another receiver has is no sign against."""
        return ("unheard",) not in self._index and not self.failing()

    def _first_by_receiver(self, kind: str) -> dict[str, Delivery]:
        return {
            name: first for name in self._receivers for first in islice(self._find(kind, name), 1)
        }

    def _find(self, *key: str) -> Reversible[Delivery]:
        found = self._index.get(key)
        return found.values() if found else ()

    def _reindex(self, delivery: Delivery, keys: set[_Key]) -> None:
        for key in self._keys.pop(delivery.id, set()) - keys:
            del self._index[key][delivery.id]
            if not self._index[key]:
                del self._index[key]
        for key in keys:
            self._index.setdefault(key, OrderedDict())[delivery.id] = delivery
        if keys:
            self._keys[delivery.id] = keys
            self._receivers[delivery.receiver] = None


def position(delivery: Delivery) -> tuple[int, str]:
    """The order in which deliveries were queued. Numbered ids sort by length first."""
    return len(delivery.id), delivery.id


def subjects(alert: AlertReport) -> set[str]:
    """What a report speaks for: its alert, and the incident that a pager shows as one page."""
    return {alert.id, alert.incident}


def _keys_of(delivery: Delivery) -> set[_Key]:
    if delivery.state != "owed":
        return set()
    receiver = delivery.receiver
    keys: set[_Key] = {("queue", receiver), ("notice", delivery.notice.id)}
    for alert in delivery.notice.alerts:
        keys.update(("subject", receiver, subject, alert.state) for subject in subjects(alert))
    if not delivery.stuck:
        return keys | {("not stuck", receiver)}
    keys.add(("stuck", receiver))
    if not delivery.refused:
        keys.add(("failing", receiver))
    if not delivery.covered:
        keys.add(("unheard",))
    return keys
