"""What the dashboard's calls share: the time range, counts, and what is getting worse."""

from dataclasses import replace
from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo

from swallowtail.alerting.rules import decay
from swallowtail.alerting.series import Scope
from swallowtail.config.registry import Registry
from swallowtail.errors import UsageError
from swallowtail.model.alerts import Alert
from swallowtail.model.bars import Window
from swallowtail.service.calls import Service
from swallowtail.service.listings import UNREGISTERED, UNTAGGED, Filters, event_filter
from swallowtail.store import counted, digests, trends
from swallowtail.store.queries import EventFilter
from swallowtail.store.rows import Row, Rows

View = dict[str, Any]
OPEN = ("firing", "acknowledged")
_RARE = 0.05  # failures an hour; a baseline below this would make any rise look endless
_LONGEST = timedelta(days=3660)


class Ranged(Filters):
    zone: str = "UTC"  # the reader's. It places the bars, and changes no total.


def selection(service: Service, params: Ranged) -> tuple[Window, EventFilter]:
    """Return a page's bars and its filter, which hold one and the same range."""
    now = service.clock()
    filter = event_filter(replace(service, clock=lambda: now), params)
    since, until = filter.since, filter.until or now
    if since is None or not 1970 < since.year <= until.year < 9000 or since >= until:
        raise UsageError("A time range must begin after 1970, and before it ends.")
    if until - since > _LONGEST:
        raise UsageError("A time range can be ten years at most.")
    try:
        zone = ZoneInfo(params.zone)
    except (KeyError, ValueError, OSError):
        raise UsageError(f'"{params.zone}" is not a time zone.') from None
    return Window.of(since, filter.until, now, zone), filter


def domain_of(registry: Registry, tag: str | None) -> str:
    return registry.domain_of(tag) or (UNREGISTERED if tag else UNTAGGED)


def domain_names(registry: Registry) -> list[str]:
    return [*registry.all_domains, UNREGISTERED, UNTAGGED]


def can_compare(rows: Rows, window: Window) -> bool:
    """Whether the logs reach back through the period before."""
    first = trends.began(rows)
    return first is not None and first <= window.since - window.span + window.step


def counts(
    rows: Rows, registry: Registry, window: Window, filter: EventFilter, *, previous: bool = True
) -> View:
    """Return each domain's counts by bar. `before` is null if the logs begin too late for it."""
    compare = previous and can_compare(rows, window)
    size = window.buckets
    before = [0] * size
    records = [0] * size
    domains: dict[str, Row] = {
        name: {"failures": [0] * size, "events": [0] * size, "previous": 0 if compare else None}
        for name in domain_names(registry)
    }
    for row in trends.by_domain(rows, window, filter, registry.tag_domains, previous=compare):
        domain = domains[row["domain"] or (UNREGISTERED if row["tagged"] else UNTAGGED)]
        bucket = row["bucket"]
        if row["is_before"]:
            before[bucket] += row["failures"]
            domain["previous"] += row["comparable"]
        else:
            domain["failures"][bucket] += row["failures"]
            domain["events"][bucket] += row["events"]
            records[bucket] += row["records"]
    return {
        "domains": domains,
        "before": before if compare else None,
        "records": records if filter.needs_events else None,
        "ahead": counted.ahead(rows, filter, window.now),
    }


def describe(
    rows: Rows, registry: Registry, window: Window, filter: EventFilter, subjects: list[Row]
) -> None:
    """Give each subject its domain and its failures by bucket, and if untagged, an example."""
    series = trends.series(rows, window, filter, {each["key"] for each in subjects})
    examples = digests.examples(rows, [s["last_failure"] for s in subjects if not s["tag"]])
    for each in subjects:
        each["domain"] = domain_of(registry, each["tag"])
        each["failures"] = series[each["key"]]
        each["example"] = None if each["tag"] else examples.get(each["key"])


def concerns(alert: Alert, params: Filters) -> bool:
    """Say whether an alert is about the host and the service that a page is narrowed to."""
    asked = ((params.host, alert.hosts), (params.service, alert.services))
    # An alert that names no host, or no service, may be about any.
    return all(name in names for name, names in asked if name and names)


def worsening(alerts: list[Alert]) -> list[Row]:
    """What the rules have found, steepest first, so that the page and the pager agree."""
    found: dict[str, Row] = {}
    for rule in decay.RULES:
        for alert in alerts:
            if alert.rule == rule:
                found.setdefault(alert.subject, _change(alert))
    return sorted(found.values(), key=lambda each: -each["rate"] / max(each["baseline"], _RARE))


def _change(alert: Alert) -> Row:
    memo = alert.memo or {}
    return {
        "key": alert.subject,
        "tag": alert.tag,
        "alert": alert.id,
        "kind": memo.get("kind") or "persistent",
        "since": alert.first_seen,
        "scope": memo.get("scope"),
        "within": _within(memo),
        "rate": memo.get("rate", 0),
        "baseline": memo.get("baseline", 0),
        "ratio": memo.get("ratio"),
        "count": alert.count,
        "last_failure": alert.last_seen,
    }


def _within(memo: dict[str, Any]) -> dict[str, str]:
    """Return the filters for the host, service or release that a rise is confined to, if any."""
    scopes = (Scope(**part["scope"]) for part in memo.get("parts", ()))
    return next((scope.names for scope in scopes if str(scope) == memo["scope"]), {})
