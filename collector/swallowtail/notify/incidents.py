"""A notice's alerts, grouped as a reader or a pager takes them."""

from collections.abc import Iterable
from dataclasses import dataclass

from swallowtail.model.alerts import CAME_BACK, RANK, split_ref
from swallowtail.model.notices import AlertReport, Notice

_URGENCY = {"firing": 0, "acknowledged": 1, "resolved": 2}
_MARKED_REASONS = ("regression", "news", "escalation", "reminder", "follow-up", "digest")


@dataclass(frozen=True)
class Incident:
    """The alerts that read as one item and share one page, the most pressing first."""

    alerts: list[AlertReport]

    @property
    def lead(self) -> AlertReport:
        return self.alerts[0]

    @property
    def hosts(self) -> list[str]:
        return _distinct(host for alert in self.alerts for host in alert.hosts)

    @property
    def services(self) -> list[str]:
        return _distinct(service for alert in self.alerts for service in alert.services)

    @property
    def tags(self) -> list[str]:
        return _distinct(alert.tag for alert in self.alerts)

    @property
    def details(self) -> list[str]:
        return _distinct(line for alert in self.alerts for line in alert.details)

    @property
    def news(self) -> list[str]:
        return _distinct(line for alert in self.alerts if alert.reason for line in alert.news)

    @property
    def ref(self) -> str:
        """Return the name by which an action reaches these alerts as they are here."""
        if not self.lead.ref:
            return self.lead.id
        name, _ = split_ref(self.lead.ref)
        newest = max(split_ref(alert.ref)[1] for alert in self.alerts if alert.ref)
        return f"{name}-{newest}"

    @property
    def status(self) -> str:
        lead = self.lead
        if lead.reason == "test":
            return "TEST"
        return (lead.severity if lead.state == "firing" else lead.state).upper()

    @property
    def marks(self) -> list[str]:
        firing = [alert for alert in self.alerts if alert.state == "firing"]
        reasons = {_mark_of(alert) for alert in firing}
        marks: list[str] = [reason for reason in _MARKED_REASONS if reason in reasons]
        return [*marks, "late"] if any(alert.late for alert in firing) else marks


def incidents(notice: Notice) -> list[Incident]:
    groups: dict[str, list[AlertReport]] = {}
    for alert in sorted(notice.alerts, key=_precedence):
        groups.setdefault(alert.incident or alert.id, []).append(alert)
    return [Incident(alerts) for alerts in groups.values()]


def _mark_of(alert: AlertReport) -> str | None:
    """Return the alert's reason in a reader's words. To them, a regression is a fix that failed."""
    if alert.reason == "regression" and alert.news and CAME_BACK not in alert.news:
        return "news"
    return alert.reason


def _precedence(alert: AlertReport) -> tuple[int, int]:
    return _URGENCY[alert.state], -RANK[alert.severity]


def _distinct(values: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, values)))
