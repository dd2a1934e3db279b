"""The lines that describe one item of a message: the error and its place first, then the rest."""

from collections.abc import Iterable, Iterator
from enum import IntEnum

from swallowtail.common.clock import format_moment
from swallowtail.common.text import plural
from swallowtail.model.events import Origin
from swallowtail.model.notices import AlertReport
from swallowtail.model.spans import SWALLOWED_MEANS
from swallowtail.notify.excerpts import clip
from swallowtail.notify.incidents import Incident
from swallowtail.notify.rooms import TITLE_WIDTH, Room


class _Need(IntEnum):
    """How much the reader needs a line. Where not all fit, the last of these go first."""

    ESSENTIAL = 0
    HIGH = 1
    MIDDLING = 2
    LOW = 3


def story(item: Incident, room: Room) -> list[str]:
    """Return as many of the item's lines as there is room for."""
    is_firing = item.lead.state == "firing"
    lines = list(_firing(item, room) if is_firing else _ended(item, room))
    by_need = sorted(range(len(lines)), key=lambda position: lines[position][0])
    return [lines[position][1] for position in sorted(by_need[: room.story])]


def headline(item: Incident, width: int) -> str:
    """Return the item in one line: its summary, its error, and the file and line of that."""
    example = item.example
    parts = []
    if _shows_summary(item):
        parts.append(item.lead.summary)
    is_firing = item.lead.state == "firing"
    if is_firing and example.sample and example.sample not in "".join(parts):
        parts.append(example.sample)
    line = " — ".join(clip(part, width) for part in parts)
    frame = example.origin or example.site
    if is_firing and frame and frame.place:
        line += f" at {clip(_file_and_line(frame.place), min(width, 60))}"
    if is_firing and example.swallowed:
        line += ", swallowed"
    return line


def _file_and_line(place: str) -> str:
    """Return a place without its folders, but for the last if every package has such a file."""
    parts = place.replace("\\", "/").split("/")
    if parts[-1].startswith(("__init__.py", "index.")):
        return "/".join(parts[-2:])
    return parts[-1]


def first_text(values: Iterable[str | None]) -> str | None:
    """Return the first value that is not blank."""
    return next((value for value in values if value and not value.isspace()), None)


def _shows_summary(item: Incident) -> bool:
    """Return False where the summary is an issue's title, which only repeats its error."""
    lead = item.lead
    return not (lead.issue_change and lead.sample and lead.state == "firing")


def _firing(item: Incident, room: Room) -> Iterator[tuple[_Need, str]]:
    example = item.example
    if example.sample:
        yield _Need.ESSENTIAL, f"Error: {clip(example.sample, room.width)}"
    if example.origin:
        yield _Need.ESSENTIAL, f"Raised at: {_frame(example.origin, room)}"
    if example.site:
        yield _Need.HIGH, f"Swallowed at: {_frame(example.site, room)}"
    elif example.swallowed:
        yield _Need.HIGH, f"Swallowed: {SWALLOWED_MEANS}"
    if _shows_summary(item):
        yield _Need.ESSENTIAL, clip(item.lead.summary, room.width)
    if item.news:
        yield _Need.HIGH, f"New: {clip(' '.join(item.news), room.width)}"
    yield from _deployment(item, room)
    if example.pod or example.container:
        yield _Need.HIGH, _container(example, room)
    if example.request:
        yield _Need.HIGH, f"Request: {clip(example.request, room.width)}"
    if example.trace_id:
        yield _Need.MIDDLING, f"Trace: {clip(example.trace_id, room.width)}"
    at_risk = first_text(alert.at_risk for alert in item.alerts)
    if at_risk:
        yield _Need.MIDDLING, f"At risk: {clip(at_risk, room.width)}"
    yield from _facts(item, room)
    if "late" in item.marks:
        yield _Need.LOW, "Late: its log lines arrived well after they were written."
    for line in _first_lines([clip(line, room.width) for line in item.details], room):
        yield _Need.MIDDLING, line
    for line in _first_lines([_companion(alert, room) for alert in item.alerts[1:]], room):
        yield _Need.MIDDLING, line


def _ended(item: Incident, room: Room) -> Iterator[tuple[_Need, str]]:
    """Yield the lines of an item that is acknowledged or over. The reader has had its story."""
    yield _Need.ESSENTIAL, clip(item.lead.summary, room.width)
    yield _Need.ESSENTIAL, _state_change(item.lead, room)
    yield from _deployment(item, room)
    yield from _facts(item, room)


def _frame(origin: Origin, room: Room) -> str:
    """Return the frame. A long one loses the start of its path, and keeps its file and line."""
    text = origin.describe()
    if len(text) > room.width:
        text = "…" + text[1 - room.width :]
    return clip(text, room.width)


def _container(alert: AlertReport, room: Room) -> str:
    """Return the line that names the sample's container, with all that `kubectl logs` needs."""
    if not alert.pod:
        return f"Container: {clip(alert.container or '', room.width)}"
    others = {"container": alert.container, "namespace": alert.namespace, "node": alert.node}
    parts = [alert.pod, *(f"{label} {name}" for label, name in others.items() if name)]
    return f"Pod: {clip(', '.join(parts), room.width)}"


def _deployment(item: Incident, room: Room) -> Iterator[tuple[_Need, str]]:
    environment = clip(item.lead.environment or "", room.width // 2)
    release = clip(item.example.release or "", room.width // 2)
    if environment and release:
        yield _Need.ESSENTIAL, f"Environment: {environment}, release {release}"
    elif environment:
        yield _Need.ESSENTIAL, f"Environment: {environment}"
    elif release:
        yield _Need.ESSENTIAL, f"Release: {release}"


def _facts(item: Incident, room: Room) -> Iterator[tuple[_Need, str]]:
    hosts = _names(item.hosts, room, unlisted=max(alert.more_hosts for alert in item.alerts))
    services = _names(item.services, room)
    if hosts or services:
        yield _Need.MIDDLING, "Where: " + " on ".join(filter(None, [services, hosts]))
    yield _Need.HIGH, _when(item)
    tags = item.tags
    if len(tags) == 1:
        yield _Need.LOW, f"Tag: {_names(tags, room)}"
    elif tags:
        yield _Need.LOW, f"Tags: {_names(tags, room)}"


def _when(item: Incident) -> str:
    since = format_moment(min(alert.first_seen for alert in item.alerts))
    last = format_moment(max(alert.last_seen for alert in item.alerts))
    # The alerts of an incident count many of the same events, so a sum would overstate it.
    count = max(alert.count for alert in item.alerts)
    when = f"since {since}"
    if count:
        when = f"{plural(count, 'time')} {when}"
    if last != since:
        when += f", last at {last}"
    return f"When: {when}"


def _companion(alert: AlertReport, room: Room) -> str:
    """Return one line for an alert that shares the lead's incident."""
    if alert.state != "firing":
        return f"{alert.id}: {_state_change(alert, room)}"
    return f"Also {alert.id}: {clip(alert.summary, min(room.width, TITLE_WIDTH))}"


def _state_change(alert: AlertReport, room: Room) -> str:
    """Return who acknowledged or resolved the alert, or why it ended by itself."""
    state = alert.state.capitalize()
    if alert.changed_by:
        return f"{state} by {clip(alert.changed_by, room.width)}."
    if alert.state == "resolved" and alert.details:
        return f"{state}. {clip(alert.details[0], room.width)}"
    return f"{state}."


def _names(names: list[str], room: Room, unlisted: int = 0) -> str:
    shown = clip(", ".join(names[: room.listed]), room.width)
    more = len(names[room.listed :]) + unlisted
    if more:
        return f"{shown} and {more:,} more"
    return shown


def _first_lines(lines: list[str], room: Room) -> list[str]:
    hidden = len(lines) - room.listed
    if hidden <= 0:
        return lines
    return [*lines[: room.listed], f"… and {hidden:,} more"]
