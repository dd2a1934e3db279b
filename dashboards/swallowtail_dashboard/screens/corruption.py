"""Each family of corruption as a timeline of specimens by host, and the stopgaps."""

from datetime import timedelta
from math import ceil

from swallowtail_dashboard import controls
from swallowtail_dashboard.charts import Axis, Data
from swallowtail_dashboard.place import around
from swallowtail_dashboard.visit import Visit
from swallowtail_dashboard.wording import Times, moment

_SHORTEST, _LONGEST = timedelta(days=30), timedelta(days=730)


def show(visit: Visit) -> None:
    controls.heading(visit, "Corruption", ranged=False)
    data = visit.ask("view-corruption")
    visit.show(
        "corruption",
        families=data["families"],
        stopgaps=data["stopgaps"],
        axis_of=lambda specimens: _axis(specimens, visit.times),
        progress=lambda stopgap: _progress(stopgap, visit.times),
        around=around,
    )


def _axis(specimens: list[Data], times: Times) -> Axis:
    """A family's whole history, whatever the range: a repeat is the point."""
    age = times.now - min(moment(each["first_seen"]) for each in specimens)
    days = min(max(age * 1.05, _SHORTEST), _LONGEST).days + 2
    end = (int(times.now.timestamp()) // 86400 + 2) * 86400
    return Axis.of_days(days, end, times)


def _progress(stopgap: Data, times: Times) -> Data | None:
    if not stopgap["due_at"]:
        return None
    since, due = moment(stopgap["quiet_since"]), moment(stopgap["due_at"])
    return {
        "share": round(100 * min(max((times.now - since) / (due - since), 0), 1), 1),
        "days_left": max(ceil((due - times.now) / timedelta(days=1)), 0),
    }
