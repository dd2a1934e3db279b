"""The list of alerts, and one alert's page."""

from math import ceil
from typing import Annotated, Literal

import msgspec

from swallowtail.alerting.reports import report
from swallowtail.alerting.rules import decay
from swallowtail.model.alerts import Alert
from swallowtail.service.calls import Params, Service, call
from swallowtail.service.listings import ById, unknown_alert
from swallowtail.service.views.common import OPEN, View
from swallowtail.store import digests, queries

_PAGE = 50


class AlertList(Params):
    state: Literal["open", "firing", "acknowledged", "resolved", "all"] = "open"
    severity: str | None = None
    owner: str | None = None
    search: str = ""
    page: Annotated[int, msgspec.Meta(ge=1)] = 1


@call("view-alerts")
def alerts(service: Service, params: AlertList) -> View:
    config, now = service.config, service.clock()
    states = {"open": OPEN, "all": (*OPEN, "resolved")}.get(params.state, (params.state,))
    with service.store.reader() as rows:
        every = digests.alerts(rows, states)
        silences = [each for each in queries.silences(rows) if each.ends > now]
    found = [each for each in every if _matches(each, params)]
    page = found[(params.page - 1) * _PAGE : params.page * _PAGE]
    return {
        "alerts": [report(each, config) for each in page],
        "silenced": [each.id for each in page if any(s.covers(each, now) for s in silences)],
        "total": len(found),
        "pages": ceil(len(found) / _PAGE),
        "owners": sorted({each.owner for each in every}),
        "silences": silences,
    }


def _matches(alert: Alert, params: AlertList) -> bool:
    words = [alert.id, alert.rule, alert.summary, alert.tag or "", *alert.hosts, *alert.services]
    return (
        params.severity in (None, alert.severity)
        and params.owner in (None, alert.owner)
        and params.search.lower() in " ".join(words).lower()
    )


@call("view-alert")
def alert(service: Service, params: ById) -> View:
    config, now = service.config, service.clock()
    with service.store.reader() as rows:
        if (found := queries.alert(rows, params.id.upper())) is None:
            raise unknown_alert(params.id)
        untagged = found.rule in decay.RULES and not found.tag
        return {
            "alert": report(found, config),
            "fingerprint": found.subject if untagged else None,
            "timeline": queries.timeline(rows, found.id),
            "deliveries": queries.deliveries(rows, found.id),
            "related": [report(each, config) for each in digests.related(rows, found)],
            "silences": [each for each in queries.silences(rows) if each.covers(found, now)],
        }
