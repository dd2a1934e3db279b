"""The wording of a notice: what broke, what is at stake, and what to do next.

A message is a list of parts, each marked with where its text came from, so that a receiver can keep
log text harmless in its own way. Nothing here knows any service's markup.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from swallowtail.common.text import plural
from swallowtail.model.notices import Notice
from swallowtail.notify.excerpts import clip, is_link, shorten_traceback
from swallowtail.notify.incidents import Incident, message_items
from swallowtail.notify.rooms import CHAT_LINES, CHAT_ROOMS, FULL_ROOMS, TITLE_WIDTH, Room
from swallowtail.notify.story import first_text, headline, story

STALL_PREFIX = (
    "stall-"  # begins the id of an alert that could not be stored, and so cannot be acted on
)
_NAME_WIDTH = 40  # of an environment or a release, in a title or an opening
_NAMED = 2  # releases there


class TextPart(NamedTuple):
    """A piece of a message. Only `log` and `traceback` hold log text, or several lines."""

    role: Literal["heading", "note", "log", "traceback", "link", "command"]
    text: str
    label: str = ""

    @property
    def is_log_text(self) -> bool:
        return self.role in ("log", "traceback")

    @property
    def lead_in(self) -> str:
        if not self.label:
            return ""
        return f"{self.label}: "


@dataclass(frozen=True)
class NoticeText:
    """A notice in words."""

    title: str  # one line, with log text in it, for a subject or a lock screen
    paragraphs: list[list[TextPart]]  # complete without the title

    @property
    def text(self) -> str:
        return self.render(lambda part: part.lead_in + part.text)

    def render(self, show: Callable[[TextPart], str]) -> str:
        """Return the paragraphs as one text, with each part written by `show`."""
        return "\n\n".join("\n".join(map(show, parts)) for parts in self.paragraphs)


def compose(notice: Notice, fits: Callable[[NoticeText], bool] = lambda _: True) -> NoticeText:
    """Return the fullest wording that `fits`, or failing that the shortest.

    A receiver measures the message as it would send it, so text is always cut before it is escaped.
    """
    return _first_that_fits(notice, FULL_ROOMS, fits)


def compose_for_chat(
    notice: Notice, fits: Callable[[NoticeText], bool] = lambda _: True
) -> NoticeText:
    """Return the fullest wording that `fits`, and that a phone shows on one screen."""

    def fits_a_phone(draft: NoticeText) -> bool:
        return len(draft.text.split("\n")) <= CHAT_LINES and fits(draft)

    return _first_that_fits(notice, CHAT_ROOMS, fits_a_phone)


def utf16_length(text: str) -> int:
    """Return the length in UTF-16 units, which is also safe for a limit in characters."""
    return len(text.encode("utf-16-le")) // 2


def _first_that_fits(
    notice: Notice, rooms: tuple[Room, ...], fits: Callable[[NoticeText], bool]
) -> NoticeText:
    items = message_items(notice)
    title = _title(notice, items)
    opening = list(_opening(notice, items))
    for room in rooms:
        paragraphs = [opening, *_paragraphs(items, room)]
        message = NoticeText(title, [parts for parts in paragraphs if parts])
        if fits(message):
            break
    return message


def _title(notice: Notice, items: list[Incident]) -> str:
    if not items:
        return "No alerts"
    first = items[0]
    marks = [first.status]
    if first.lead.environment:
        marks.append(clip(first.lead.environment, _NAME_WIDTH))
    if notice.catch_up:
        marks.append("catch-up")
    worst = f"{first.name}: {headline(first, TITLE_WIDTH)}"
    if _are_issues(items) and len(items) > 1:
        return f"[{', '.join(marks)}] {_issues_in_all(items)}{_in_release(items)}, led by {worst}"
    title = f"[{', '.join(marks + first.marks)}] {worst}"
    if len(items) > 1:
        title += f" (and {_size(items[1:]):,} more)"
    return title


def _are_issues(items: list[Incident]) -> bool:
    return all(item.announces_issue for item in items)


def _size(items: list[Incident]) -> int:
    return sum(item.size for item in items)


def _opening(notice: Notice, items: list[Incident]) -> Iterator[TextPart]:
    if not items:
        yield TextPart("heading", "No alerts")
    elif len(items) > 1:
        yield _overview(items)
    if notice.catch_up:
        yield TextPart("note", "Catch-up: this comes from older log lines, not from live traffic.")


def _overview(items: list[Incident]) -> TextPart:
    """Return the first line of a message that has several items."""
    issues = [item for item in items if item.announces_issue]
    others = [item for item in items if not item.announces_issue]
    counts = []
    if others:
        tally = Counter(item.status.lower() for item in others)
        by_status = ", ".join(f"{count:,} {status}" for status, count in tally.items())
        counts.append(f"{plural(len(others), 'incident')}: {by_status}")
    if issues:
        counts.append(_issues_in_all(issues))
    heading = "; ".join(counts)
    if all("digest" in item.marks for item in items):
        heading = f"Daily digest of {heading}"
    release = _in_release(issues)
    if release:
        return TextPart("log", heading + release)  # a release's name comes from the log
    return TextPart("heading", heading)


def _issues_in_all(issues: list[Incident]) -> str:
    """Return their number, as in "48 new issues and 1 returning issue"."""
    back = [item for item in issues if item.lead.issue_change not in ("new", "new-environment")]
    counts = {"new issue": _size(issues) - len(back), "returning issue": len(back)}
    return " and ".join(plural(count, noun) for noun, count in counts.items() if count)


def _in_release(issues: list[Incident]) -> str:
    """Return " in release 2.4.1", naming the commonest, or "" if no release is known."""
    tally = Counter(item.lead.release for item in issues if item.lead.release)
    names = ", ".join(clip(name, _NAME_WIDTH) for name, _ in tally.most_common(_NAMED))
    if len(tally) > _NAMED:
        return f" in releases {names} and {len(tally) - _NAMED:,} more"
    if len(tally) > 1:
        return f" in releases {names}"
    return names and f" in release {names}"


def _paragraphs(items: list[Incident], room: Room) -> Iterator[list[TextPart]]:
    for item in items[: room.in_full]:
        yield list(_in_full(item, room))
    rest = items[room.in_full :]
    if not rest:
        return
    brief = _chosen_for_a_line(rest, room.in_brief)
    closing = []
    if brief:
        lines = [_in_brief(item, items[0], room) for item in brief]
        closing.append(TextPart("log", "\n".join(lines)))
    if len(rest) > len(brief):
        closing.append(TextPart("note", f"… and {_size(rest) - _size(brief):,} more."))
    yield [*closing, _see_them_all(items, room)]


def _chosen_for_a_line(items: list[Incident], lines: int) -> list[Incident]:
    """Return the first items. Up to half of the lines are kept for the top issues."""
    issues = [item for item in items if item.announces_issue]
    others = [item for item in items if not item.announces_issue]
    kept_for_issues = min(len(issues), lines // 2)
    return [*others[: lines - kept_for_issues], *issues][:lines]


def _see_them_all(items: list[Incident], room: Room) -> TextPart:
    if not _are_issues(items):
        return TextPart("command", "swallowtail alerts", "See them all")
    issues_page = items[0].lead.url.partition("?")[0]
    if is_link(issues_page) and len(issues_page) <= room.link:
        return TextPart("link", issues_page, "See them all")
    return TextPart("command", "swallowtail issues", "See them all")


def _label(item: Incident) -> str:
    label = f"{item.status} {item.name}"
    if item.marks:
        label += f" ({', '.join(item.marks)})"
    return label


def _in_brief(item: Incident, first: Incident, room: Room) -> str:
    """Return the item's one line. It does not repeat what the message's first item has said."""
    label = _label(item)
    if item.announces_issue and (item.status, item.marks) == (first.status, first.marks):
        label = item.name
    environment = item.lead.environment
    if environment != first.lead.environment:
        label += f" in {clip(environment or 'no environment', _NAME_WIDTH)}"
    line = f"{label}: {headline(item, min(room.width // 3, TITLE_WIDTH))}"
    if item.lead.count > item.size:
        line += f" ({plural(item.lead.count, 'time')})"
    return line


def _in_full(item: Incident, room: Room) -> Iterator[TextPart]:
    yield TextPart("heading", _label(item))
    if item.lead.reason == "test":
        yield TextPart("note", "This is a test of the receiver. Nothing is wrong.")
    yield TextPart("log", "\n".join(story(item, room)))
    traceback = first_text([item.example.traceback])
    is_needless = room.frame_is_enough and item.example.origin
    if traceback and item.lead.state == "firing" and not is_needless:
        excerpt = shorten_traceback(traceback, room.traceback, max_lines=room.traceback_lines)
        yield TextPart("traceback", excerpt)
    yield from _next_steps(item, room)


def _next_steps(item: Incident, room: Room) -> Iterator[TextPart]:
    lead = item.lead
    firing = lead.state == "firing"
    runbook = None
    if firing:
        runbook = first_text(alert.runbook for alert in item.alerts)
    page = "Issue" if item.announces_issue else "Alert"
    targets = (("Runbook", runbook), (page, lead.url), ("If that is down", lead.peer_url))
    for label, target in targets:
        if target and not is_link(target):  # a runbook may be a path or a sentence
            yield TextPart("log", f"{label}: {clip(target, room.width)}")
        elif target and len(target) <= room.link:
            yield TextPart("link", target, label)
    trace_url = item.example.trace_url
    if firing and trace_url and is_link(trace_url) and len(trace_url) <= room.trace_link:
        yield TextPart("link", trace_url, "Its trace")
    if not firing or lead.reason == "test" or lead.id.startswith(STALL_PREFIX):
        return
    # An issue's alert sends no reminders, so only a ladder is a reason to acknowledge it.
    if lead.severity == "critical" or not item.announces_issue:
        yield TextPart("command", f"swallowtail ack {item.ref}", "To acknowledge")
    elif not lead.url:
        yield TextPart("command", f"swallowtail issues {lead.issue or ''}".strip(), "To see it")
