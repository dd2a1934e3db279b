"""A notice's alerts, grouped as a reader or a pager takes them."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from swallowtail.model.alerts import CAME_BACK, SEVERITY_RANK
from swallowtail.model.notices import AlertReport, Notice
from swallowtail.model.pair_keys import joint_ref

_URGENCY = {"firing": 0, "acknowledged": 1, "resolved": 2}
_MARKED_REASONS = ("regression", "news", "escalation", "reminder", "follow-up", "digest")
_ISSUE_MARKS = {
    "new": "new issue",
    "new-environment": "new in this environment",
    "regressed": "regression",
    "unmuted": "unmuted",
    "now-error": "now an error",
}


@dataclass(frozen=True)
class Incident:
    """The alerts that read as one item and share one page, the most pressing first."""

    alerts: list[AlertReport]

    @property
    def lead(self) -> AlertReport:
        """Return the alert that speaks for the incident."""
        return self.alerts[0]

    @property
    def example(self) -> AlertReport:
        """Return the alert whose failure is shown: its error, its frame and its request."""
        return min(self.alerts, key=lambda alert: (not alert.traceback, not alert.sample))

    @property
    def announces_issue(self) -> bool:
        return self.lead.issue_change is not None

    @property
    def name(self) -> str:
        """Return the id that a reader acts on."""
        if self.announces_issue and self.lead.issue:
            return self.lead.issue
        return self.lead.id

    @property
    def size(self) -> int:
        """Return 1, or for the alert that counts the issues beyond a burst's cap, their number."""
        if self.announces_issue and not self.lead.issue:
            return self.lead.count
        return 1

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
        return joint_ref(self.lead.ref, [alert.ref for alert in self.alerts if alert.ref])

    @property
    def status(self) -> str:
        """Return the word that heads the incident: its severity while it fires, then its state."""
        lead = self.lead
        if lead.reason == "test":
            return "TEST"
        if lead.state == "firing":
            return lead.severity.upper()
        return lead.state.upper()

    @property
    def marks(self) -> list[str]:
        """Return the words in brackets after its status, such as "reminder" or "late"."""
        firing = [alert for alert in self.alerts if alert.state == "firing"]
        reasons = {_mark_of(alert) for alert in firing}
        marks: list[str] = [reason for reason in _MARKED_REASONS if reason in reasons]
        if firing and self.lead.issue_change:
            repeats = [mark for mark in marks if mark not in ("regression", "news")]
            marks = [_ISSUE_MARKS[self.lead.issue_change], *repeats]
        if any(alert.late for alert in firing):
            marks.append("late")
        return marks


def incidents(notice: Notice) -> list[Incident]:
    """Return the notice's incidents, the most pressing first."""
    groups: dict[str, list[AlertReport]] = {}
    for alert in sorted(notice.alerts, key=_precedence):
        groups.setdefault(alert.incident or alert.id, []).append(alert)
    return [Incident(alerts) for alerts in groups.values()]


def pages(notice: Notice) -> list[Incident]:
    """Return the incidents as a pager has them. The other of a pair may have paged one in parts."""
    groups: dict[tuple[str, str | None], list[AlertReport]] = {}
    for alert in sorted(notice.alerts, key=_precedence):
        groups.setdefault((alert.incident or alert.id, alert.page), []).append(alert)
    return [Incident(alerts) for alerts in groups.values()]


def message_items(notice: Notice) -> list[Incident]:
    """Return the incidents, and each announced issue by itself, the most pressing first.

    The issues of a burst share an incident only so that they make one page.
    """
    ordered = sorted(notice.alerts, key=_precedence)
    others = incidents(replace(notice, alerts=[each for each in ordered if not each.issue_change]))
    # An issue is not listed again if another rule's item already shows its failure.
    shown = {
        (item.example.issue, item.lead.environment)
        for item in others
        if item.example.issue and item.lead.state == "firing"
    }
    issues = [
        Incident([each])
        for each in ordered
        if each.issue_change and (each.issue, each.environment) not in shown
    ]
    return sorted([*others, *issues], key=lambda item: _precedence(item.lead))


def _mark_of(alert: AlertReport) -> str | None:
    """Return the alert's reason in a reader's words. To them, a regression is a fix that failed."""
    if alert.reason == "regression" and alert.news and CAME_BACK not in alert.news:
        return "news"
    return alert.reason


def _precedence(alert: AlertReport) -> tuple[int, int]:
    return _URGENCY[alert.state], -SEVERITY_RANK[alert.severity]


def _distinct(values: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, values)))
