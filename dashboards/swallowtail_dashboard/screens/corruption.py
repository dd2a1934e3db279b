"""Each family of corruption as a timeline of specimens by host, and the stopgaps."""

from dataclasses import dataclass, field
from datetime import timedelta
from math import ceil

from swallowtail_dashboard import controls
from swallowtail_dashboard.charts import Axis, Data
from swallowtail_dashboard.place import around
from swallowtail_dashboard.visit import Visit
from swallowtail_dashboard.wording import Times, moment

_SHORTEST, _LONGEST = timedelta(days=30), timedelta(days=730)
_LISTED = 100  # specimens of each family, the latest first
# The share of a lane, in percent, that a marker's label may need on a narrow screen.
_LABEL = 30


@dataclass
class _Marker:
    specimen: Data
    left: float
    right: float

    @property
    def is_labelled_after(self) -> bool:
        """Say whether it is too near the start for its label to go before it."""
        return self.left < _LABEL

    def crowds(self, other: "_Marker") -> bool:
        (start, end), (other_start, other_end) = self._room(), other._room()
        return start <= other_end and other_start <= end

    def _room(self) -> tuple[float, float]:
        if self.is_labelled_after:
            return self.left, self.right + _LABEL
        return self.left - _LABEL, self.right + 2


@dataclass
class _Lane:
    host: str
    database: str | None
    markers: list[_Marker] = field(default_factory=list)


def show(visit: Visit) -> None:
    controls.heading(visit, "Corruption", ranged=False)
    data = visit.ask("view-corruption")
    visit.show(
        "corruption",
        families=data["families"],
        stopgaps=data["stopgaps"],
        axis_of=lambda specimens: _axis(specimens, visit.times),
        progress=lambda stopgap: _progress(stopgap, visit.times),
        lanes_of=_lanes,
        events_of=lambda specimen: visit.place.link(
            "events", specimen=specimen["id"], **around(specimen["with_collateral"])
        ),
        listed=_LISTED,
    )


def _axis(specimens: list[Data], times: Times) -> Axis:
    """A family's whole history, whatever the range: a repeat is the point."""
    age = times.now - min(moment(each["first_seen"]) for each in specimens)
    days = min(max(age * 1.05, _SHORTEST), _LONGEST).days + 2
    end = (int(times.now.timestamp()) // 86400 + 2) * 86400
    return Axis.of_days(days, end, times)


def _lanes(specimens: list[Data], axis: Axis) -> list[_Lane]:
    """Give each database a lane, and further ones where a marker would hide another."""
    lanes: list[_Lane] = []
    for each in specimens:
        if axis.at(each["last_seen"]) < 0:
            continue
        left = min(max(axis.at(each["first_seen"]), 0), 99)
        marker = _Marker(each, left, min(axis.at(each["last_seen"]), 100))
        place = (each["host"], each["database"])
        own = (lane for lane in lanes if (lane.host, lane.database) == place)
        lane = next((lane for lane in own if not any(map(marker.crowds, lane.markers))), None)
        if lane is None:
            lane = _Lane(*place)
            lanes.append(lane)
        lane.markers.append(marker)
    return sorted(lanes, key=lambda lane: (lane.host, lane.database or ""))


def _progress(stopgap: Data, times: Times) -> Data | None:
    if not stopgap["due_at"]:
        return None
    since, due = moment(stopgap["quiet_since"]), moment(stopgap["due_at"])
    return {
        "share": round(100 * min(max((times.now - since) / (due - since), 0), 1), 1),
        "days_left": max(ceil((due - times.now) / timedelta(days=1)), 0),
    }
