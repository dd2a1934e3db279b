"""The pipeline's pulse, the overview and the heat map."""

from typing import Annotated

import msgspec

from swallowtail.alerting.reports import report
from swallowtail.service.calls import Params, Service, call
from swallowtail.service.listings import event_filter
from swallowtail.service.status import status
from swallowtail.service.views.common import (
    OPEN,
    Ranged,
    View,
    can_compare,
    counts,
    describe,
    domain_names,
    window_of,
    worsening,
)
from swallowtail.store import digests, trends
from swallowtail.store.queries import EventFilter

_SHOWN = 8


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
        return {
            "window": window,
            "subjects": subjects,
            "compared": can_compare(rows, window),
            "worsening": [each["key"] for each in worsening(digests.alerts(rows, OPEN))],
            "facets": trends.facets(rows, window),
        }
