"""An alert as users see it."""

import hashlib
import socket
from urllib.parse import urlsplit

from swallowtail.alerting.news import MAX_NAMES, sentences
from swallowtail.config import Config
from swallowtail.config.links import UnservedDashboard
from swallowtail.config.rules import CustomRule
from swallowtail.config.values import is_loopback
from swallowtail.model.alerts import ANNOUNCEMENTS, CORRUPTION_RULES, Alert, Reason
from swallowtail.model.notices import AlertReport

_AT_RISK = {
    "corruption": "The database is damaged. Whatever reads or writes it may be skipping work.",
    "corruption-repeat": "Corruption keeps coming back, so its cause has not been fixed.",
    "source-silent": "Its failures cannot be seen, and the service may have stopped.",
    "pipeline": "Swallowtail may be missing failures, or failing to report them.",
    "unregistered": "Nobody has said what this failure puts at risk.",
}


def dashboard_url(config: Config) -> str:
    """Return the dashboard's address, or "" if none is served."""
    dashboard = config.settings.dashboard
    if isinstance(dashboard, UnservedDashboard):
        return ""
    return (dashboard.public_url or dashboard.listen.url()).rstrip("/")


def dashboard_link(config: Config, path: str) -> str:
    url = dashboard_url(config)
    return url and url + path


def installation(config: Config) -> str:
    """Tells this collector's A17 from another's.

    A public address survives a move to another machine. A loopback one is the same everywhere.
    """
    name = (config.settings.dashboard.public_url or "").rstrip("/")
    if is_loopback(urlsplit(name).hostname or "localhost"):
        name = f"{socket.gethostname()}:{config.data_dir.path}"
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:12]


def labels_of(alert: Alert, config: Config) -> dict[str, str]:
    """Return a new name for the alert at Alertmanager, which notifies only when a name is new."""
    return {
        "incident": alert.incident,
        "severity": alert.severity,
        "owner": alert.owner,
        # A specimen has no tag of its own: any number of them may come to report it.
        "tag": "" if alert.rule in CORRUPTION_RULES else alert.tag or "",
        "ref": alert.ref,
        "installation": installation(config),
    }


def _listed_hosts(alert: Alert) -> list[str]:
    """Where not all of them fit, the new ones are the ones to show."""
    new = alert.news.hosts if alert.news else []
    return sorted(list(dict.fromkeys([*new, *alert.hosts[:MAX_NAMES]]))[:MAX_NAMES])


def report(alert: Alert, config: Config, reason: Reason | None = None) -> AlertReport:
    entry, rule = config.registry.entry(alert.tag), config.rule(alert.rule, alert.tag)
    own = rule if isinstance(rule, CustomRule) else None
    domain = config.registry.all_domains.get(alert.domain or "")
    described = [each.description for each in (own, entry, domain) if each and each.description]
    hosts = _listed_hosts(alert)
    shows_news = alert.state == "firing" and reason in (None, *ANNOUNCEMENTS)
    return AlertReport(
        id=alert.id,
        rule=alert.rule,
        severity=alert.severity,
        state=alert.state,
        tag=alert.tag,
        domain=alert.domain,
        owner=alert.owner,
        count=alert.count,
        hosts=hosts,
        first_seen=alert.first_seen,
        last_seen=alert.last_seen,
        summary=alert.summary,
        url=dashboard_link(config, f"/alerts?id={alert.id}"),
        incident=alert.incident,
        services=alert.services[:MAX_NAMES],
        at_risk=_AT_RISK.get(alert.rule) or next(iter(described), None),
        details=alert.details,
        sample=alert.sample,
        traceback=alert.traceback,
        runbook=(own and own.runbook) or (entry and entry.runbook) or None,
        specimen=alert.specimen,
        regressions=alert.regressions,
        late=alert.late,
        changed_by=alert.changed_by,
        withheld=alert.withheld,
        reason=reason,
        ref=alert.ref,
        news=sentences(alert.news) if shows_news else [],
        more_hosts=len(alert.hosts) - len(hosts),
        page=alert.page,
        labels=alert.labels,
    )
