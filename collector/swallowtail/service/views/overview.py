"""The pipeline's pulse, the overview and the heat map."""

from datetime import UTC, datetime
from typing import Annotated

import msgspec

from swallowtail.alerting.reports import report
from swallowtail.alerting.rules import decay
from swallowtail.model.alerts import Alert
from swallowtail.service.calls import Params, Service, call
from swallowtail.service.listings import event_filter
from swallowtail.service.status import status
from swallowtail.service.views.common import Ranged, View, counts, describe, domain_names, window_of
from swallowtail.store import digests, trends
from swallowtail.store.queries import EventFilter
from swallowtail.store.rows import Row

OPEN = ("firing", "acknowledged")
_SHOWN = 8
_RARE = 0.05  # failures an hour; a baseline below this would make any rise look endless


class Heat(Ranged):
    limit: Annotated[int, msgspec.Meta(ge=1, le=500)] = 40


@call("view-pulse")
def pulse(service: Service, params: Params) -> View:
    """What every page shows around its content."""
    with service.store.reader() as rows:
        alerts = digests.alert_counts(rows)
    domains = domain_names(service.config.registry)
    return {"status": status(service, params), "alerts": alerts, "domains": domains}


@call("view-overview")
def overview(service: Service, params: Ranged) -> View:
    config, window, everything = service.config, window_of(service, params), EventFilter()
    # A creep takes weeks, and would look level in a shorter range.
    month = window_of(service, Ranged(since="30d", offset=params.offset))
    with service.store.reader() as rows:
        alerts = digests.alerts(rows, OPEN)
        worse = worsening(alerts)
        top = trends.ranked(rows, window, everything, _SHOWN)
        describe(rows, config.registry, window, everything, top)
        describe(rows, config.registry, month, everything, worse[:_SHOWN])
        return counts(rows, config.registry, window, everything) | {
            "window": window,
            "alerts": [report(each, config) for each in alerts[:_SHOWN]],
            "open": len(alerts),
            "worsening": worse[:_SHOWN],
            "worsening_count": len(worse),
            "top": top,
        }


@call("view-heat")
def heat(service: Service, params: Heat) -> View:
    window, filter = window_of(service, params), event_filter(service, params)
    with service.store.reader() as rows:
        subjects = trends.ranked(rows, window, filter, params.limit)
        describe(rows, service.config.registry, window, filter, subjects)
        first = trends.began(rows)
        return {
            "window": window,
            "subjects": subjects,
            "compared": first is not None and first <= window.edge(1 - window.buckets),
            "worsening": [each["key"] for each in worsening(digests.alerts(rows, OPEN))],
            "facets": trends.facets(rows, window),
        }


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
