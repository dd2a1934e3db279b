"""What the registry lacks, and the outbox."""

from swallowtail.service.calls import Params, Service, call
from swallowtail.service.unclaimed import awaiting_entries
from swallowtail.service.views.common import View
from swallowtail.store import digests

_DELIVERIES = 25


@call("view-unclaimed")
def unclaimed(service: Service, params: Params) -> list[View]:
    return awaiting_entries(service)


@call("view-outbox")
def outbox(service: Service, params: Params) -> list[View]:
    with service.store.reader() as rows:
        return digests.recent_deliveries(rows, _DELIVERIES)
