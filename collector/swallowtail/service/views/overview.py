"""The pipeline's pulse, the overview and the heat map."""

from dataclasses import replace
from typing import Annotated

import msgspec

from swallowtail.alerting.reports import report
from swallowtail.service.calls import Params, Service, call
from swallowtail.service.status import status
from swallowtail.service.views.common import (
    OPEN,
    Ranged,
    View,
    can_compare,
    concerns,
    counts,
    describe,
    domain_names,
    selection,
    worsening,
)
from swallowtail.store import counted, digests, trends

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
    config = service.config
    window, filter = selection(service, params)
    # A creep takes weeks, and would look level in a shorter range.
    month, recent = selection(service, Ranged(since="30d", zone=params.zone))
    with service.store.reader() as rows:
        alerts = digests.alerts(rows, OPEN)
        worse = worsening(alerts)
        top = trends.ranked(rows, window, filter, _SHOWN)
        describe(rows, config.registry, window, filter, top)
        for each in worse[:_SHOWN]:
            own = replace(recent, tag=each["tag"], **each["within"])
            describe(rows, config.registry, month, own, [each])
        return counts(rows, config.registry, window, filter) | {
            "window": window,
            "alerts": [report(each, config) for each in alerts[:_SHOWN]],
            "open": len(alerts),
            "worsening": worse[:_SHOWN],
            "worsening_count": len(worse),
            "top": top,
        }


@call("view-heat")
def heat(service: Service, params: Heat) -> View:
    window, filter = selection(service, params)
    with service.store.reader() as rows:
        subjects = trends.ranked(rows, window, filter, params.limit)
        describe(rows, service.config.registry, window, filter, subjects)
        alerts = [each for each in digests.alerts(rows, OPEN) if concerns(each, params)]
        return {
            "window": window,
            "subjects": subjects,
            "compared": can_compare(rows, window),
            "worsening": [each["key"] for each in worsening(alerts)],
            "ahead": counted.ahead(rows, filter, window.now),
            "facets": trends.facets(rows, window),
        }
