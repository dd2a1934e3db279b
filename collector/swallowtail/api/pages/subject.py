"""One subject in depth: a tag, or one issue of untagged failures."""

from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from swallowtail.alerts.alert_views import alert_view
from swallowtail.api.backend import Backend, call
from swallowtail.api.events import events_out
from swallowtail.api.issues import issue_out
from swallowtail.api.pages import worsening
from swallowtail.api.pages.ranges import (
    RangeParams,
    count_by_bar,
    domain_of,
    filtered_issue,
    select_range,
)
from swallowtail.common.errors import NotFoundError, UsageError, suggest
from swallowtail.config.registry import Registry
from swallowtail.issues.ownership import owners_of
from swallowtail.model import calls
from swallowtail.model.alerts import Alert
from swallowtail.model.answers.ranges import Rise, SubjectPage, UsualFailures
from swallowtail.model.bars import HOUR, BarRange, whole_hour
from swallowtail.model.issues import Issue
from swallowtail.model.state import State
from swallowtail.rules.context import Context, epoch_hour
from swallowtail.store import alert_queries, chart_queries, failure_queries, queries, range_counts
from swallowtail.store.history import StoredHistory
from swallowtail.store.rows import Rows

if TYPE_CHECKING:
    from swallowtail.rules.trend.outlook import Outlook

_ISSUES_SHOWN = 6
_EVENTS_SHOWN = 15
_ALERTS_SHOWN = 20


@call(calls.VIEW_SUBJECT)
def subject(backend: Backend, params: RangeParams) -> SubjectPage:
    # It imports NumPy, which would slow every command that opens the store.
    from swallowtail.rules.trend.outlook import outlook

    config = backend.config
    registry = config.registry
    entry = registry.entry(params.tag)
    domain = domain_of(registry, params.tag)
    window, filter = select_range(backend, params)

    with backend.store.reader() as rows:
        issue = None
        if params.tag:
            key = params.tag
        else:
            issue = _named_issue(rows, params, window.now)
            key = issue.id
            filter = replace(filter, issue=key, fingerprint=None, tagged=False)
        lifetime = chart_queries.lifetime(rows, filter)
        if params.tag and not (lifetime.first_seen or entry):
            _check_ever_seen(rows, registry, params.tag)
        alerts = [
            alert for alert in alert_queries.open_alerts(rows) if key in (alert.tag, alert.subject)
        ]
        own_alerts = [alert for alert in alerts if worsening.concerns(alert, params)]
        counts = count_by_bar(rows, registry, window, filter, compare=True).domains[domain]
        splits = chart_queries.splits(rows, filter)
        services = [share.name for share in splits["service"]]
        issues = failure_queries.top_issues(rows, filter, _ISSUES_SHOWN)
        # Successes are listed only where there is no failure to show.
        listed = replace(filter, failure=True if issues else None)
        judged = outlook(
            Context(config, State(), StoredHistory(rows), window.now),
            key,
            params.tag,
            alerts,
            host=params.host,
            service=params.service,
            version=params.version,
            environment=params.environment,
        )
        bar_hours = [_hours_of(window, bar) for bar in range(window.bars)]
        return SubjectPage(
            window=window,
            ahead=range_counts.ahead(rows, filter, window.now),
            tag=params.tag,
            issue=issue_out(config, issue) if issue else None,
            domain=domain,
            owner=", ".join(owners_of(config, issue)) if issue else registry.owner_of(params.tag),
            description=entry.description if entry else None,
            runbook=entry.runbook if entry else None,
            first_seen=lifetime.first_seen,
            last_failure=lifetime.last_failure,
            failures=counts.failures,
            events=counts.events,
            previous=counts.previous,
            trend=judged.trend.state,
            change=_rise(params, own_alerts, judged),
            band=[_band(hours, judged) for hours in bar_hours],
            unwatched=[bar for bar, hours in enumerate(bar_hours) if _was_silent(hours, judged)],
            releases=chart_queries.releases(rows, window, filter, services),
            splits=splits,
            alerts=[alert_view(alert, config) for alert in own_alerts[:_ALERTS_SHOWN]],
            issues=issues,
            latest=events_out(queries.events(rows, listed, _EVENTS_SHOWN), backend.config),
        )


def _named_issue(rows: Rows, params: RangeParams, now: datetime) -> Issue:
    if not (params.issue or params.fingerprint):
        raise UsageError("Name a tag or an issue.")
    issue = filtered_issue(rows, params, now)
    if issue is None:
        raise NotFoundError(f'There is no issue "{params.issue or params.fingerprint}".')
    return issue


def _check_ever_seen(rows: Rows, registry: Registry, tag: str) -> None:
    """Raise unless the tag has been seen on some host, in some service and version."""
    seen = queries.tag_names(rows)
    if tag not in seen:
        hint = suggest(tag, {*registry.tags, *seen})
        if not hint.startswith("Did"):  # the alternative is a list of every tag
            hint = "It is not registered, and has never been seen."
        raise NotFoundError(f'There is no tag "{tag}". {hint}')


def _rise(params: RangeParams, alerts: list[Alert], judged: "Outlook") -> Rise | None:
    """Return how the subject has got worse, in the part that the page shows."""
    if not (params.host or params.service or params.version):
        return next(map(worsening.rise_of, worsening.steepest_first(alerts)), None)
    # An alert's figures would be of the whole tag, or of another part of it.
    if judged.began is None:
        return None
    return Rise(
        shape=judged.trend.kind,
        since=judged.began,
        ratio=judged.trend.ratio,
        so_far=judged.so_far,
        scope=None,
    )


def _hours_of(window: BarRange, bar: int) -> dict[int, float]:
    """Return the epoch hours that a bar has covered so far, each with the share covered."""
    shares = {}
    start, end = window.passed(bar)
    while start < end:
        following = min(whole_hour(start) + HOUR, end)
        shares[epoch_hour(start)] = (following - start) / HOUR
        start = following
    return shares


def _band(hours: dict[int, float], judged: "Outlook") -> UsualFailures | None:
    usual = judged.band(hours)
    return usual and UsualFailures(usual.expected, usual.low, usual.high)


def _was_silent(hours: dict[int, float], judged: "Outlook") -> bool:
    """Return whether the sources were silent throughout, so that no failure proves nothing."""
    return all(hour >= judged.first_hour and hour not in judged.heard for hour in hours)
