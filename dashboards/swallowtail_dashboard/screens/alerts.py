"""The list of alerts, and the silences in force."""

from swallowtail_dashboard import actions, controls
from swallowtail_dashboard.screens import alert
from swallowtail_dashboard.visit import Visit

_STATES = ("open", "firing", "acknowledged", "resolved", "all")


def show(visit: Visit) -> None:
    place = visit.place
    if id := place.get("id"):
        alert.show(visit, id)
        return
    controls.heading(visit, "Alerts", ranged=False)
    bar = controls.toolbar()
    with bar:
        state = controls.switch(visit, "state", _STATES)
        controls.search(visit, "Search alerts")
        controls.choice(visit, "severity", ("critical", "warning", "info"))
    filters = place.given("severity", "owner", "page")
    data = visit.ask("view-alerts", state=state, search=place.get("q"), **filters)
    with bar:
        controls.choice(visit, "owner", data["owners"])
    page = int(float(place.get("page") or 1))
    visit.show_forms("alerts", actions.handle, data=data, state=state, page=page)
