"""Events, what the registry lacks, and the outbox."""

from dataclasses import replace

from swallowtail.service.calls import Params, Service, call
from swallowtail.service.listings import Page, event_filter, event_out, page_of
from swallowtail.service.unclaimed import awaiting_entries
from swallowtail.service.views.common import Ranged, View, counts, window_of
from swallowtail.store import digests, trends

_PAGE, _DELIVERIES = 50, 25


class EventPage(Ranged):
    after: str | None = None


@call("view-events")
def events(service: Service, params: EventPage) -> View:
    """A search for text gets no counts: they would cost a second pass over every event."""
    registry, window = service.config.registry, window_of(service, params)
    given = {
        name: getattr(params, name) for name in EventPage.__struct_fields__ if name != "offset"
    }
    if params.id is not None:
        given = {"id": params.id}
    elif not params.until:
        given["since"] = window.edge(0).isoformat()  # so that the list and the chart agree
    found, following = page_of(service, Page(**given, limit=_PAGE))
    filter = replace(event_filter(service, params), id=None)
    with service.store.reader() as rows:
        counted = not params.search and params.id is None
        return {
            "window": window,
            "events": [event_out(event, registry) for event in found],
            "next": following,
            "counts": counts(rows, registry, window, filter, previous=False) if counted else None,
            "facets": trends.facets(rows, window),
        }


@call("view-unclaimed")
def unclaimed(service: Service, params: Params) -> list[View]:
    return awaiting_entries(service)


@call("view-outbox")
def outbox(service: Service, params: Params) -> list[View]:
    with service.store.reader() as rows:
        return digests.recent_deliveries(rows, _DELIVERIES)
