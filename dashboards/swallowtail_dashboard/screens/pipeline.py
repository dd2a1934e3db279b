"""Swallowtail's own health: sources, lag, rejects, gaps, the outbox and the store."""

from swallowtail.text import lost_amount
from swallowtail_dashboard import controls
from swallowtail_dashboard.launch import launch
from swallowtail_dashboard.visit import Visit

_SOURCES_SHOWN = 200
_ORDER = ("problem", "unknown", "healthy", None)


def show(visit: Visit) -> None:
    controls.heading(visit, "Pipeline", ranged=False)
    deliveries = visit.ask("view-outbox")
    status, folder = visit.pulse["status"], f"{launch().config_file.parent}/"
    troubled_first = sorted(status["sources"], key=lambda row: _ORDER.index(row["health"]))
    visit.show(
        "pipeline",
        status=status,
        sources=troubled_first[:_SOURCES_SHOWN],
        deliveries=deliveries,
        lost_amount=lost_amount,
        short=lambda path: path.removeprefix(folder),
    )
