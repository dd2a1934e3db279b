"""Each family of corruption as a timeline of specimens by host, and the stopgaps."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from math import ceil

from swallowtail.charts.geometry import TrackSpan
from swallowtail.common.text import plural
from swallowtail.model import calls
from swallowtail.model.answers.corruption import SpecimenRow, StopgapCountdown
from swallowtail.model.bars import DAY
from swallowtail_dashboard import controls
from swallowtail_dashboard.formatting import number
from swallowtail_dashboard.page_context import PageContext
from swallowtail_dashboard.time_axis import TimeAxis
from swallowtail_dashboard.url_state import UrlState, range_around

_SHORTEST_AXIS = timedelta(days=30)
_LONGEST_AXIS = timedelta(days=730)
_LISTED = 100  # specimens of each family, the latest first
_LABEL_ROOM = 30  # the share of a lane, in percent, that a label may need on a narrow screen


@dataclass
class _Lane:
    """One line of a timeline, with specimens of one database."""

    environment: str | None
    host: str
    database: str | None
    spans: list[TrackSpan] = field(default_factory=list)

    def has_room_for(self, span: TrackSpan) -> bool:
        start, end = _extent(span)
        return all(end < left or right < start for left, right in map(_extent, self.spans))


@dataclass(frozen=True)
class _Family:
    """One engine's specimens, the latest first, and their timeline."""

    engine: str
    rows: list[SpecimenRow]
    axis: TimeAxis
    lanes: list[_Lane]


@dataclass(frozen=True)
class _Progress:
    """How far a stopgap has got towards its review."""

    share: float  # in percent
    days_left: int


def show(page: PageContext) -> None:
    controls.heading(page, "Corruption", ranged=False)
    data = page.history(calls.VIEW_CORRUPTION)
    page.show(
        "corruption",
        families=[_family(page, engine, rows) for engine, rows in data.families.items()],
        stopgaps=data.stopgaps,
        progress=partial(_progress, now=page.times.now),
        events_of=partial(_events_link, page.url),
        listed=_LISTED,
    )


def _family(page: PageContext, engine: str, rows: list[SpecimenRow]) -> _Family:
    # The axis holds a family's whole history, because a repeat is what the page is there to show.
    now = page.times.now
    age = now - min(row.specimen.first_seen for row in rows)
    days = min(max(age * 1.05, _SHORTEST_AXIS), _LONGEST_AXIS).days + 2
    today = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    axis = TimeAxis.of_days(days, today + 2 * DAY, page.times)
    return _Family(engine, rows, axis, _lanes(page, rows[:_LISTED], axis))


def _lanes(page: PageContext, rows: list[SpecimenRow], axis: TimeAxis) -> list[_Lane]:
    """Give each database a lane, and further ones where a specimen would hide another."""
    lanes: list[_Lane] = []
    for row in rows:
        specimen = row.specimen
        if axis.at(specimen.last_seen) < 0:
            continue
        span = _span(page, row, axis)
        place = (specimen.environment, specimen.host, specimen.database)
        for lane in lanes:
            if (lane.environment, lane.host, lane.database) == place and lane.has_room_for(span):
                lane.spans.append(span)
                break
        else:
            lanes.append(_Lane(*place, [span]))
    return sorted(lanes, key=lambda lane: (lane.environment or "", lane.host, lane.database or ""))


def _span(page: PageContext, row: SpecimenRow, axis: TimeAxis) -> TrackSpan:
    specimen = row.specimen
    left = min(max(axis.at(specimen.first_seen), 0), 99)
    right = min(axis.at(specimen.last_seen), 100)
    label = specimen.id
    if specimen.collateral:
        label += f" +{plural(specimen.collateral, 'lock')}"
    tip = (
        f"{specimen.id}, from {page.times.short(specimen.first_seen)}\n"
        f"Events\t{number(specimen.events)}\n"
        f"Collateral\t{number(specimen.collateral)}"
    )
    style = "specimen"
    if row.active:
        style += " active"
    if left < _LABEL_ROOM:  # there is no room for the label before it, so it goes after
        style += " early"
    return TrackSpan(
        left=left,
        width=round(right - left, 2),
        tip=tip,
        label=label,
        href=_events_link(page.url, row),
        style=style,
    )


def _extent(span: TrackSpan) -> tuple[float, float]:
    """Return where a span begins and ends, together with its label."""
    right = span.left + span.width
    if span.left < _LABEL_ROOM:
        return span.left, right + _LABEL_ROOM
    return span.left - _LABEL_ROOM, right + 2


def _events_link(url: UrlState, row: SpecimenRow) -> str:
    period = range_around(row.collateral_since, row.collateral_until)
    if url.from_archive:  # its specimens are numbered afresh for each answer
        specimen = row.specimen
        place = {"host": specimen.host, "environment": specimen.environment}
        return url.link("events", engine=specimen.engine, **place, **period)
    return url.link("events", specimen=row.specimen.id, **period)


def _progress(stopgap: StopgapCountdown, now: datetime) -> _Progress | None:
    since, due = stopgap.quiet_since, stopgap.due_at
    if since is None or due is None:
        return None
    share = min(max((now - since) / (due - since), 0), 1)
    return _Progress(share=round(100 * share, 1), days_left=max(ceil((due - now) / DAY), 0))
