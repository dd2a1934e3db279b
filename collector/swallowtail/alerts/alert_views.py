"""Builds an alert as users see it, with its links and its names at pagers."""

import hashlib
import socket
from urllib.parse import urlsplit

from msgspec.structs import replace

from swallowtail.alerts.news import MAX_NAMES, sentences
from swallowtail.config import Config
from swallowtail.config.rules import CustomRule
from swallowtail.config.values import is_loopback
from swallowtail.config_loader.links import UnservedDashboard
from swallowtail.model.alerts import ANNOUNCEMENTS, Alert, Reason
from swallowtail.model.notices import AlertReport
from swallowtail.rules import catalog


def dashboard_url(config: Config) -> str:
    """Return the dashboard's address, or "" if none is served."""
    dashboard = config.settings.dashboard
    if isinstance(dashboard, UnservedDashboard):
        return ""
    return (dashboard.public_url or dashboard.listen.url()).rstrip("/")


def dashboard_link(config: Config, path: str) -> str:
    """Return the address of one of the dashboard's pages, or "" if none is served."""
    url = dashboard_url(config)
    if not url:
        return ""
    return url + path


def with_peer_link(view: AlertReport, peer_dashboard: str | None) -> AlertReport:
    """Add the address of the alert's page at the peer, for when this collector does not answer."""
    page = view.url.rpartition("/")[2]
    if not (peer_dashboard and page) or view.url == f"{peer_dashboard}/{page}":
        return view
    return replace(view, peer_url=f"{peer_dashboard}/{page}")


def installation_id(config: Config) -> str:
    """Return a short name for this collector, which tells its A17 from another's.

    A public address survives a move to another machine. A loopback one is the same everywhere.
    """
    name = (config.settings.dashboard.public_url or "").rstrip("/")
    if is_loopback(urlsplit(name).hostname or "localhost"):
        name = f"{socket.gethostname()}:{config.data_dir.path}"
    pair = config.settings.pair
    if pair and pair.role == "standby":  # the two may share one public address
        name += " standby"
    return hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:12]


def alertmanager_labels(alert: Alert, config: Config) -> dict[str, str]:
    """Return a new name for the alert at Alertmanager, which notifies only when a name is new."""
    labels = {
        "incident": alert.incident,
        "severity": alert.severity,
        "owner": alert.owner,
        "tag": tag_label(alert.rule, alert.tag),
        "ref": alert.ref,
        "installation": installation_id(config),
    }
    if alert.environment:
        labels["environment"] = alert.environment
    return labels


def tag_label(rule: str, tag: str | None) -> str:
    """Return the value of Alertmanager's label `tag`, or "" to leave it out."""
    # A specimen has no tag of its own: any number of them may come to report it.
    if catalog.rule_named(rule).about_specimen:
        return ""
    return tag or ""


def _listed_hosts(alert: Alert) -> list[str]:
    """Return the hosts to show. Where not all of them fit, the new ones come first."""
    hosts = alert.hosts[:MAX_NAMES]
    if alert.news:
        hosts = list(dict.fromkeys([*alert.news.hosts, *hosts]))
    return sorted(hosts[:MAX_NAMES])


def _custom_rule(alert: Alert, config: Config) -> CustomRule | None:
    settings = catalog.settings_named(config, alert.rule, alert.tag)
    if isinstance(settings, CustomRule):
        return settings
    return None


def _at_risk(alert: Alert, config: Config, custom: CustomRule | None) -> str | None:
    """Return what is at risk: in the words of the rule, or else of the tag, or of its domain."""
    at_risk = catalog.rule_named(alert.rule).at_risk
    if at_risk:
        return at_risk
    entry = config.registry.entry(alert.tag)
    domain = config.registry.all_domains.get(alert.domain or "")
    for described in (custom, entry, domain):
        if described and described.description:
            return described.description
    return None


def _runbook(alert: Alert, config: Config, custom: CustomRule | None) -> str | None:
    for documented in (custom, config.registry.entry(alert.tag)):
        if documented and documented.runbook:
            return documented.runbook
    return None


def _page_of(alert: Alert) -> str:
    """Return the page on which a person deals with the alert."""
    if alert.issue_change:
        return _issue_page(alert)
    return f"/alerts?id={alert.shared_id}"


def _issue_page(alert: Alert) -> str:
    id = (alert.in_pair and alert.in_pair.issue) or alert.issue
    if id:
        return f"/issues?id={id}"
    return "/issues"


def alert_view(alert: Alert, config: Config, reason: Reason | None = None) -> AlertReport:
    """Return the alert as a notice with this reason shows it, or with no reason as a listing."""
    custom = _custom_rule(alert, config)
    hosts = _listed_hosts(alert)
    news = []
    if alert.state == "firing" and reason in (None, *ANNOUNCEMENTS):
        news = sentences(alert.news)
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
        url=dashboard_link(config, _page_of(alert)),
        incident=alert.incident,
        services=alert.services[:MAX_NAMES],
        environment=alert.environment,
        at_risk=_at_risk(alert, config, custom),
        details=alert.details,
        sample=alert.sample,
        traceback=alert.traceback,
        origin=alert.origin,
        site=alert.occurrence.site,
        release=alert.occurrence.release,
        request=alert.occurrence.request,
        trace_id=alert.occurrence.trace_id,
        trace_url=config.settings.trace_link(alert.occurrence.trace_id),
        swallowed=alert.occurrence.swallowed,
        namespace=alert.occurrence.namespace,
        pod=alert.occurrence.pod,
        container=alert.occurrence.container,
        node=alert.occurrence.node,
        issue=alert.issue,
        issue_url=dashboard_link(config, _issue_page(alert)) if alert.issue else "",
        issue_change=alert.issue_change,
        runbook=_runbook(alert, config, custom),
        specimen=alert.specimen,
        regressions=alert.regressions,
        late=alert.late,
        changed_by=alert.changed_by,
        withheld=alert.withheld,
        reason=reason,
        ref=alert.ref,
        news=news,
        more_hosts=len(alert.hosts) - len(hosts),
        page=alert.page,
        labels=alert.labels,
    )
