"""The list of alerts, and one alert's page."""

from datetime import timedelta
from math import ceil
from typing import Annotated, Literal

import msgspec

from swallowtail.alerting.reports import report
from swallowtail.alerting.rules import decay
from swallowtail.model.search import Search
from swallowtail.service.calls import Params, Service, call
from swallowtail.service.listings import ById, unknown_alert
from swallowtail.service.views.common import OPEN, View
from swallowtail.store import alert_list, digests, queries

_PAGE = 50
_ENDED_SHOWN_FOR = timedelta(minutes=1)
_INSTANT = timedelta(microseconds=1)


class AlertList(Params):
    state: Literal["open", "firing", "acknowledged", "resolved", "all"] = "open"
    severity: str | None = None
    owner: str | None = None
    search: str = ""
    page: Annotated[int, msgspec.Meta(ge=1, le=10**9)] = 1


@call("view-alerts")
def alerts(service: Service, params: AlertList) -> View:
    config, now = service.config, service.clock()
    states = {"open": OPEN, "all": (*OPEN, "resolved")}.get(params.state, (params.state,))
    wanted = alert_list.AlertFilter(states, params.severity, params.owner, Search.of(params.search))
    with service.store.reader() as rows:
        page = alert_list.alerts(rows, wanted, _PAGE, (params.page - 1) * _PAGE)
        total = alert_list.count(rows, wanted)
        owners = alert_list.owners(rows, states)
        silences = alert_list.silences_ending_after(rows, now - _ENDED_SHOWN_FOR)
    return {
        "alerts": [report(each, config) for each in page],
        "silenced": [each.id for each in page if any(s.covers(each, now) for s in silences)],
        "total": total,
        "pages": ceil(total / _PAGE),
        "owners": owners,
        "silences": [each for each in silences if each.ends > now],
        "ended_silences": [each for each in silences if each.ends <= now],
    }


@call("view-alert")
def alert(service: Service, params: ById) -> View:
    config, now = service.config, service.clock()
    with service.store.reader() as rows:
        if (found := queries.alert(rows, params.id.upper())) is None:
            raise unknown_alert(params.id)
        untagged = found.rule in decay.RULES and not found.tag
        silences = alert_list.silences_ending_after(rows, now - _ENDED_SHOWN_FOR)
        ended = [each for each in silences if each.ends <= now]
        return {
            "alert": report(found, config),
            "fingerprint": found.subject if untagged else None,
            "timeline": queries.timeline(rows, found.id),
            "deliveries": queries.deliveries(rows, found.id),
            "related": [report(each, config) for each in digests.related(rows, found)],
            "silences": [each for each in silences if each.covers(found, now)],
            "ended_silences": [each for each in ended if each.covers(found, each.ends - _INSTANT)],
        }
