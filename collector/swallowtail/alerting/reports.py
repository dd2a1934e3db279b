"""An alert as users see it."""

from swallowtail.config import Config
from swallowtail.config.rules import CustomRule
from swallowtail.model.alerts import Alert, Reason
from swallowtail.model.notices import AlertReport

_AT_RISK = {
    "corruption": "The database is damaged. Whatever reads or writes it may be skipping work.",
    "corruption-repeat": "Corruption keeps coming back, so its cause has not been fixed.",
    "source-silent": "Its failures cannot be seen, and the service may have stopped.",
    "pipeline": "Swallowtail may be missing failures, or failing to report them.",
    "unregistered": "Nobody has said what this failure puts at risk.",
}


def dashboard_url(config: Config) -> str:
    dashboard = config.settings.dashboard
    return (dashboard.public_url or dashboard.listen.url()).rstrip("/")


def report(alert: Alert, config: Config, reason: Reason | None = None) -> AlertReport:
    entry, rule = config.registry.entry(alert.tag), config.rule(alert.rule, alert.tag)
    own = rule if isinstance(rule, CustomRule) else None
    domain = config.registry.all_domains.get(alert.domain or "")
    described = [each.description for each in (own, entry, domain) if each and each.description]
    return AlertReport(
        id=alert.id,
        rule=alert.rule,
        severity=alert.severity,
        state=alert.state,
        tag=alert.tag,
        domain=alert.domain,
        owner=alert.owner,
        count=alert.count,
        hosts=alert.hosts,
        first_seen=alert.first_seen,
        last_seen=alert.last_seen,
        summary=alert.summary,
        url=f"{dashboard_url(config)}/alerts?id={alert.id}",
        incident=alert.incident,
        services=alert.services,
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
    )
