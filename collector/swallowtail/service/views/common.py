"""What the dashboard's calls share: the time range, counts, and what is getting worse."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import msgspec

from swallowtail.alerting.rules import decay
from swallowtail.config.registry import Registry
from swallowtail.errors import UsageError
from swallowtail.model.alerts import Alert
from swallowtail.service.calls import Service
from swallowtail.service.listings import UNREGISTERED, UNTAGGED, Filters
from swallowtail.store import digests, trends
from swallowtail.store.queries import EventFilter
from swallowtail.store.rows import Row, Rows
from swallowtail.store.trends import Window

View = dict[str, Any]
OPEN = ("firing", "acknowledged")
_RARE = 0.05  # failures an hour; a baseline below this would make any rise look endless
_LONGEST = timedelta(days=3660)


class Ranged(Filters):
    offset: Annotated[int, msgspec.Meta(ge=-86400, le=86400)] = 0  # the reader's, from UTC


def window_of(service: Service, params: Ranged) -> Window:
    now = service.clock()
    stopped = replace(service, clock=lambda: now)  # so that "24h" is exactly that long
    since, until = stopped.moment(params.since), stopped.moment(params.until) or now
    if since is None or not 1970 < since.year <= until.year < 9000 or since >= until:
        raise UsageError("A time range must begin after 1970, and before it ends.")
    if until - since > _LONGEST:
        raise UsageError("A time range can be ten years at most.")
    return Window.covering(since, until, now, params.offset)


def domain_of(registry: Registry, tag: str | None) -> str:
    return registry.domain_of(tag) or (UNREGISTERED if tag else UNTAGGED)


def domain_names(registry: Registry) -> list[str]:
    return [*registry.all_domains, UNREGISTERED, UNTAGGED]


def can_compare(rows: Rows, window: Window) -> bool:
    """Whether the logs reach back through the period before."""
    first = trends.began(rows)
    return first is not None and first <= window.edge(1 - window.buckets)


def counts(
    rows: Rows, registry: Registry, window: Window, filter: EventFilter, *, previous: bool = True
) -> View:
    """Each domain's counts by bucket. `before` is null if the logs begin too late to compare."""
    compare = previous and can_compare(rows, window)
    size = window.buckets
    before = [0] * size
    domains: dict[str, Row] = {
        name: {"failures": [0] * size, "events": [0] * size, "previous": 0 if compare else None}
        for name in domain_names(registry)
    }
    for row in trends.by_domain(rows, window, filter, registry.tag_domains, previous=compare):
        domain = domains[row["domain"] or (UNREGISTERED if row["tagged"] else UNTAGGED)]
        if (bucket := row["bucket"]) < 0:
            before[bucket] += row["failures"]
            domain["previous"] += row["comparable"]
        else:
            domain["failures"][bucket] += row["failures"]
            domain["events"][bucket] += row["events"]
    return {"domains": domains, "before": before if compare else None}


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
    since = memo.get("since")
    return {
        "key": alert.subject,
        "tag": alert.tag,
        "alert": alert.id,
        "kind": memo.get("kind") or "persistent",
        "since": datetime.fromtimestamp(since * 3600, UTC) if since else alert.first_seen,
        "rate": memo.get("rate", 0),
        "baseline": memo.get("baseline", 0),
        "ratio": memo.get("ratio"),
        "count": alert.count,
        "last_failure": alert.last_seen,
    }
