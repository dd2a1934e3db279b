"""What every page of the dashboard shows around its content."""

from msgspec import Struct

from swallowtail.model.alerts import AlertState, Severity
from swallowtail.model.outputs import Status


class AlertCount(Struct):
    """How many alerts have one state and one severity."""

    state: AlertState
    severity: Severity
    alerts: int


class PageFrame(Struct, kw_only=True):
    """The pipeline's status, the counts of alerts and issues, and the registry's domains."""

    status: Status
    alerts: list[AlertCount]
    unseen_issues: int
    domains: list[str]
    has_archive: bool

    def count_alerts(self, state: AlertState, *severities: Severity) -> int:
        """Return how many alerts are in this state with any of these severities."""
        return sum(
            count.alerts
            for count in self.alerts
            if count.state == state and count.severity in severities
        )
