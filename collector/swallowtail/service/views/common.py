"""What the dashboard's calls share: the time range, and counts by domain and by tag."""

from dataclasses import replace
from datetime import timedelta
from typing import Annotated, Any

import msgspec

from swallowtail.config.registry import Registry
from swallowtail.errors import UsageError
from swallowtail.service.calls import Service
from swallowtail.service.listings import UNREGISTERED, UNTAGGED, Filters
from swallowtail.store import digests, trends
from swallowtail.store.queries import EventFilter
from swallowtail.store.rows import Row, Rows
from swallowtail.store.trends import Window

View = dict[str, Any]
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


def counts(
    rows: Rows, registry: Registry, window: Window, filter: EventFilter, *, previous: bool = True
) -> View:
    """Each domain's counts by bucket. `before` is null if the logs begin too late to compare."""
    first = trends.began(rows) if previous else None
    compare = first is not None and first <= window.edge(1 - window.buckets)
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
