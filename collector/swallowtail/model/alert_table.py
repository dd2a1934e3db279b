"""The alerts that are in use, with their indexes. Resolved ones stay in the store until needed."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Protocol

from swallowtail.model.alerts import Alert, AlertIdentity
from swallowtail.model.row_index import IndexKey, RowIndex
from swallowtail.model.tracked_table import TrackedTable


class ResolvedAlerts(Protocol):
    """The resolved alerts in the store."""

    def add(self, alert: Alert) -> None:
        """Take note that this one is among them."""

    def has_id(self, id: str) -> bool: ...

    def by_id(self, id: str) -> Alert | None: ...

    def by_identity(self, identity: AlertIdentity) -> Alert | None: ...


class AlertTable(TrackedTable[Alert]):
    """Holds the open alerts, and the resolved ones that still owe a notice."""

    def __init__(self, rows: Iterable[Alert] = (), resolved: ResolvedAlerts | None = None) -> None:
        super().__init__(rows)
        self.touched = dict(self.rows)  # put since the dispatcher last looked
        self.unshared: dict[str, Alert] | None = None  # in a pair, put since the peer was offered
        # How many resolved alerts stay in memory, since a rule may ask for one at each tick.
        self.max_recent = 1000
        self._resolved = resolved
        self._recent: OrderedDict[str, Alert] = OrderedDict()
        self._by_identity: dict[AlertIdentity, Alert] = {}
        self._index: RowIndex[Alert] = RowIndex()
        for alert in self:
            self._index_alert(alert)

    def put(self, row: Alert) -> Alert:
        self._recent.pop(row.id, None)
        self._index_alert(row)
        self.touched[row.id] = row
        if self.unshared is not None:
            self.unshared[row.id] = row
        return super().put(row)

    def get(self, id: str | None) -> Alert | None:
        if id is None:
            return None
        found = self.rows.get(id) or self._recent.get(id)
        if found is None and self._resolved:
            found = self._resolved.by_id(id)
        return self._keep_recent(found)

    def is_taken(self, id: str) -> bool:
        """Return whether an alert has this id. Unlike `get`, it needs no query each time."""
        return id in self.rows or bool(self._resolved and self._resolved.has_id(id))

    def about(self, identity: AlertIdentity) -> Alert | None:
        """Return the alert that has this identity, from the store if it is not in memory."""
        found = self._by_identity.get(identity)
        if found is None and self._resolved:
            found = self._resolved.by_identity(identity)
        return self._keep_recent(found)

    def open_about(self, identity: AlertIdentity) -> Alert | None:
        found = self._by_identity.get(identity)
        if found and found.is_open:
            return found
        return None

    def open_of_rule(self, rule: str) -> list[Alert]:
        return list(self._index.find("rule", rule))

    def first_open_of_tag(self, rule: str, tag: str, environment: str | None) -> Alert | None:
        return self._index.first("tag", rule, tag, environment or "")

    def of_incident(self, incident: str) -> list[Alert]:
        return list(self._index.find("incident", incident))

    def of_page(self, page: str) -> list[Alert]:
        """Return the open alerts that share a page. They are indexed only in a pair."""
        return list(self._index.find("page", page))

    def shelve(self, changed: Iterable[Alert]) -> None:
        """Drop from the table those of these saved alerts that are resolved and owe no notice."""
        if self._resolved is None:
            return
        for alert in changed:
            if not alert.is_open and not alert.due:
                del self.rows[alert.id]
                self.touched.pop(alert.id, None)
                self._index.file(alert.id, alert, set())
                self._resolved.add(alert)
                self._keep_recent(alert)
        while len(self._recent) > self.max_recent:
            _, oldest = self._recent.popitem(last=False)
            del self._by_identity[oldest.identity]

    def _keep_recent(self, alert: Alert | None) -> Alert | None:
        if alert and alert.id not in self.rows:
            self._recent[alert.id] = self._by_identity[alert.identity] = alert
            self._recent.move_to_end(alert.id)
        return alert

    def _index_alert(self, alert: Alert) -> None:
        self._by_identity[alert.identity] = alert
        keys: set[IndexKey] = {("incident", alert.incident)}
        if alert.is_open:
            keys.add(("rule", alert.rule))
            keys.add(("tag", alert.rule, alert.tag or "", alert.environment or ""))
            if alert.pairing:
                keys.add(("page", alert.page))
        self._index.file(alert.id, alert, keys)
