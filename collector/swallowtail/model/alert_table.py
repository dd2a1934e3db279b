"""The alerts that are in use, with their indexes. Resolved ones stay in the store until needed."""

from collections import OrderedDict
from collections.abc import Iterable
from typing import Protocol

from swallowtail.model.alerts import Alert
from swallowtail.model.table import Table

RECENT = 1000  # how many resolved alerts stay at hand, since a rule may ask for one at each tick
_Key = tuple[str, ...]


class ResolvedAlerts(Protocol):
    """The resolved alerts in the store."""

    def add(self, alert: Alert) -> None:
        """Take note that this one is among them."""

    def by_id(self, id: str) -> Alert | None: ...

    def by_subject(self, rule: str, subject: str) -> Alert | None: ...


class AlertTable(Table[Alert]):
    """Its rows are the open alerts, and the resolved ones that still owe a notice."""

    def __init__(self, rows: Iterable[Alert] = (), resolved: ResolvedAlerts | None = None) -> None:
        super().__init__(rows)
        self.touched = dict(self.rows)  # put since the dispatcher last looked
        self._resolved = resolved
        self._recent: OrderedDict[str, Alert] = OrderedDict()
        self._by_subject: dict[tuple[str, str], Alert] = {}
        self._index: dict[_Key, dict[str, Alert]] = {}
        self._keys: dict[str, set[_Key]] = {}
        for alert in self:
            self._file(alert)

    def put(self, row: Alert) -> Alert:
        self._recent.pop(row.id, None)
        self._file(row)
        self.touched[row.id] = row
        return super().put(row)

    def get(self, id: str | None) -> Alert | None:
        if id is None:
            return None
        found = self.rows.get(id) or self._recent.get(id)
        if found is None and self._resolved:
            found = self._resolved.by_id(id)
        return self._keep_at_hand(found)

    def about(self, rule: str, subject: str) -> Alert | None:
        found = self._by_subject.get((rule, subject))
        if found is None and self._resolved:
            found = self._resolved.by_subject(rule, subject)
        return self._keep_at_hand(found)

    def open_about(self, rule: str, subject: str) -> Alert | None:
        found = self._by_subject.get((rule, subject))
        return found if found and found.is_open else None

    def open_of_rule(self, rule: str) -> list[Alert]:
        return list(self._index.get(("rule", rule), {}).values())

    def first_open_of_tag(self, rule: str, tag: str) -> Alert | None:
        return next(iter(self._index.get(("tag", rule, tag), {}).values()), None)

    def of_incident(self, incident: str) -> list[Alert]:
        return list(self._index.get(("incident", incident), {}).values())

    def shelve(self, changed: Iterable[Alert]) -> None:
        """Let go of those among these alerts that are over and owe nothing. They are saved."""
        if self._resolved is None:
            return
        for alert in changed:
            if not alert.is_open and not alert.due:
                del self.rows[alert.id]
                self.touched.pop(alert.id, None)
                self._reindex(alert, set())
                self._resolved.add(alert)
                self._keep_at_hand(alert)
        while len(self._recent) > RECENT:
            _, oldest = self._recent.popitem(last=False)
            del self._by_subject[oldest.rule, oldest.subject]

    def _keep_at_hand(self, alert: Alert | None) -> Alert | None:
        if alert and alert.id not in self.rows:
            self._recent[alert.id] = self._by_subject[alert.rule, alert.subject] = alert
            self._recent.move_to_end(alert.id)
        return alert

    def _file(self, alert: Alert) -> None:
        self._by_subject[alert.rule, alert.subject] = alert
        keys: set[_Key] = {("incident", alert.incident)}
        if alert.is_open:
            keys |= {("rule", alert.rule), ("tag", alert.rule, alert.tag or "")}
        self._reindex(alert, keys)

    def _reindex(self, alert: Alert, keys: set[_Key]) -> None:
        for key in self._keys.pop(alert.id, set()) - keys:
            del self._index[key][alert.id]
            if not self._index[key]:
                del self._index[key]
        for key in keys:
            self._index.setdefault(key, {})[alert.id] = alert
        if keys:
            self._keys[alert.id] = keys
