"""The wording of a notice: what broke, what is at stake, and what to do next.

A message is a list of parts, each marked with where its text came from, so that a receiver can keep
log text inert in its own way. Nothing here knows any service's markup.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from swallowtail.clock import format_moment
from swallowtail.model.notices import AlertReport, Notice
from swallowtail.notify.excerpts import clip, is_link, shorten_traceback
from swallowtail.notify.incidents import Incident, incidents
from swallowtail.text import plural

STALL = "stall-"  # begins the id of an alert that could not be stored, and so cannot be acted on
_TITLE_WIDTH = 120


class Part(NamedTuple):
    """`log` and `traceback` hold text from the logs, and are the only kinds with several lines."""

    kind: Literal["heading", "note", "log", "traceback", "link", "command"]
    text: str
    label: str = ""

    @property
    def is_log_text(self) -> bool:
        return self.kind in ("log", "traceback")

    @property
    def lead_in(self) -> str:
        return f"{self.label}: " if self.label else ""


@dataclass(frozen=True)
class Message:
    title: str  # one line, with log text in it, for a subject or a lock screen
    paragraphs: list[list[Part]]  # complete without the title

    @property
    def text(self) -> str:
        return self.render(lambda part: part.lead_in + part.text)

    def render(self, show: Callable[[Part], str]) -> str:
        return "\n\n".join("\n".join(map(show, parts)) for parts in self.paragraphs)


class _Room(NamedTuple):
    in_full: int  # incidents
    in_brief: int  # further incidents, at one line each
    width: int  # characters of one value
    listed: int  # hosts, services, details and other alerts of one incident
    traceback: int  # characters
    link: int = 1000  # characters; a longer link is left out, since a cut one leads nowhere


# From roomy to tight. The last fits in 2,000 UTF-16 units whatever the alerts hold.
_ROOMS = (
    _Room(3, 40, 1000, 12, 2500),
    _Room(3, 10, 400, 8, 1000),
    _Room(3, 10, 300, 6, 400),
    _Room(1, 10, 300, 6, 700),
    _Room(1, 5, 240, 5, 400),
    _Room(1, 3, 160, 4, 240),
    _Room(1, 0, 100, 3, 160, link=300),
    _Room(1, 0, 40, 1, 80, link=150),
)


def compose(notice: Notice, fits: Callable[[Message], bool] = lambda _: True) -> Message:
    """The fullest wording that `fits`, or failing that the shortest.

    A receiver measures the message as it would send it, so text is always cut before it is escaped.
    """
    items = incidents(notice)
    title = _title(notice, items)
    for room in _ROOMS:
        message = Message(title, list(_paragraphs(notice, items, room)))
        if fits(message):
            break
    return message


def utf16_length(text: str) -> int:
    """Never less than the count of characters, so it is safe for a limit in either unit."""
    return len(text.encode("utf-16-le")) // 2


def _title(notice: Notice, items: list[Incident]) -> str:
    if not items:
        return "No alerts"
    first = items[0]
    marks = [first.status, *(["catch-up"] if notice.catch_up else []), *first.marks]
    more = f" (and {len(items) - 1:,} more)" if len(items) > 1 else ""
    return f"[{', '.join(marks)}] {first.lead.id}: {clip(first.lead.summary, _TITLE_WIDTH)}{more}"


def _paragraphs(notice: Notice, items: list[Incident], room: _Room) -> Iterator[list[Part]]:
    if opening := list(_opening(notice, items)):
        yield opening
    for item in items[: room.in_full]:
        yield list(_in_full(item, room))
    shown = room.in_full + room.in_brief
    closing = []
    if brief := items[room.in_full : shown]:
        closing.append(Part("log", "\n".join(_in_brief(item, room) for item in brief)))
    if len(items) > shown:
        closing.append(Part("note", f"… and {len(items) - shown:,} more."))
    if len(items) > room.in_full:
        yield [*closing, Part("command", "swallowtail alerts", "See them all")]


def _opening(notice: Notice, items: list[Incident]) -> Iterator[Part]:
    if len(items) != 1:
        tally = Counter(item.status.lower() for item in items)
        counts = ", ".join(f"{count:,} {status}" for status, count in tally.items())
        digest = "Daily digest of " if all("digest" in item.marks for item in items) else ""
        heading = f"{digest}{plural(len(items), 'incident')}: {counts}"
        yield Part("heading", heading if items else "No alerts")
    if notice.catch_up:
        yield Part("note", "Catch-up: this comes from older log lines, not from live traffic.")


def _label(item: Incident) -> str:
    marks = f" ({', '.join(item.marks)})" if item.marks else ""
    return f"{item.status} {item.lead.id}{marks}"


def _in_brief(item: Incident, room: _Room) -> str:
    lead = item.lead
    count = f" ({plural(lead.count, 'time')})" if lead.count > 1 else ""
    return f"{_label(item)}: {clip(lead.summary, min(room.width, _TITLE_WIDTH))}{count}"


def _in_full(item: Incident, room: _Room) -> Iterator[Part]:
    lead = item.lead
    yield Part("heading", _label(item))
    if lead.reason == "test":
        yield Part("note", "This is a test of the receiver. Nothing is wrong.")
    if lead.state != "firing":  # the reader has had the whole story already
        lines = [clip(lead.summary, room.width), _changed(lead, room), *_facts(item, room)]
        yield Part("log", "\n".join(lines))
    else:
        yield Part("log", "\n".join(_story(item, room)))
        if traceback := _first(alert.traceback for alert in item.alerts):
            yield Part("traceback", shorten_traceback(traceback, room.traceback))
    yield from _next_steps(item, room)


def _story(item: Incident, room: _Room) -> Iterator[str]:
    yield clip(item.lead.summary, room.width)
    if item.news:
        yield f"New: {clip(' '.join(item.news), room.width)}"
    if at_risk := _first(alert.at_risk for alert in item.alerts):
        yield f"At risk: {clip(at_risk, room.width)}"
    yield from _facts(item, room)
    if "late" in item.marks:
        yield "Late: its log lines arrived well after they were written."
    if sample := _first(alert.sample for alert in item.alerts):
        yield f"Error: {clip(sample, room.width)}"
    yield from _some([clip(line, room.width) for line in item.details], room)
    yield from _some([_companion(alert, room) for alert in item.alerts[1:]], room)


def _facts(item: Incident, room: _Room) -> Iterator[str]:
    hosts = _names(item.hosts, room, unlisted=max(alert.more_hosts for alert in item.alerts))
    services = _names(item.services, room)
    if hosts or services:
        yield "Where: " + " on ".join(filter(None, [services, hosts]))
    since = format_moment(min(alert.first_seen for alert in item.alerts))
    last = format_moment(max(alert.last_seen for alert in item.alerts))
    # The alerts of an incident count many of the same events, so a sum would overstate it.
    count = max(alert.count for alert in item.alerts)
    often = f"{plural(count, 'time')} " if count else ""
    yield f"When: {often}since {since}" + (f", last at {last}" if last != since else "")
    if tags := item.tags:
        yield f"{'Tag' if len(tags) == 1 else 'Tags'}: {_names(tags, room)}"


def _companion(alert: AlertReport, room: _Room) -> str:
    if alert.state != "firing":
        return f"{alert.id}: {_changed(alert, room)}"
    return f"Also {alert.id}: {clip(alert.summary, min(room.width, _TITLE_WIDTH))}"


def _changed(alert: AlertReport, room: _Room) -> str:
    by = f" by {clip(alert.changed_by, room.width)}" if alert.changed_by else ""
    has_ended_by_itself = alert.state == "resolved" and not by
    why = [clip(line, room.width) for line in alert.details[:1] if has_ended_by_itself]
    return " ".join([f"{alert.state.capitalize()}{by}.", *why])


def _next_steps(item: Incident, room: _Room) -> Iterator[Part]:
    lead = item.lead
    firing = lead.state == "firing"
    runbook = _first(alert.runbook for alert in item.alerts) if firing else None
    for label, target in (("Runbook", runbook), ("Alert", lead.url)):
        if target and not is_link(target):  # a runbook may be a path or a sentence
            yield Part("log", f"{label}: {clip(target, room.width)}")
        elif target and len(target) <= room.link:
            yield Part("link", target, label)
    if firing and lead.reason != "test" and not lead.id.startswith(STALL):
        yield Part("command", f"swallowtail ack {item.ref}", "To acknowledge")


def _names(names: list[str], room: _Room, unlisted: int = 0) -> str:
    shown = clip(", ".join(names[: room.listed]), room.width)
    more = len(names[room.listed :]) + unlisted
    return f"{shown} and {more:,} more" if more else shown


def _some(lines: list[str], room: _Room) -> list[str]:
    hidden = len(lines) - room.listed
    return lines if hidden <= 0 else [*lines[: room.listed], f"… and {hidden:,} more"]


def _first(values: Iterable[str | None]) -> str | None:
    return next((value for value in values if value and not value.isspace()), None)
