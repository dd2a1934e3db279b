"""Describes the archive's issues. It keeps no titles, so they are worked out from failures."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import datetime
from typing import Any

from msgspec import Struct

from swallowtail.classify.origins import origin_text
from swallowtail.issues import old_events, opening
from swallowtail.issues.grouping import is_current
from swallowtail.model.events import Event, Origin
from swallowtail.model.issues import Issue
from swallowtail.storage.history import questions
from swallowtail.storage.history.issue_identity import PartCount
from swallowtail.storage.history.questions import Question

Ask = Callable[[Question], Any]  # returns an Arrow table

_PARTS_AT_ONCE = 2000


class Description(Struct):
    """The columns of an issue that come from the texts of its failures."""

    id: str
    title: str
    error_type: str | None
    is_mere_warning: bool
    origin: Origin | None
    site: Origin | None
    has_app_frame: bool


class Samples:
    """The latest failures of issues' parts, one for each fingerprint and level."""

    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._of_part: dict[str, list[tuple[str, Event]]] = {}  # each with its stored fingerprint

    def regrouped(self, counts: Iterable[PartCount]) -> dict[tuple[str, str], str]:
        """Return the present fingerprint for each part and outdated fingerprint among these."""
        parts = {count.part for count in counts if count.is_outdated}
        self._load(parts)
        return {
            (part, stored): event.fingerprint
            for part in parts
            for stored, event in self._of_part[part]
        }

    def describe(self, issues: Collection[Issue], parts: dict[str, list[str]]) -> list[Description]:
        """Return the descriptions of issues. `parts` has each one's parts."""
        self._load({part for issue in issues for part in parts[issue.id]})
        return [
            _description(
                issue, [event for part in parts[issue.id] for _, event in self._of_part[part]]
            )
            for issue in issues
        ]

    def _load(self, parts: set[str]) -> None:
        missing = sorted(parts - self._of_part.keys())
        for start in range(0, len(missing), _PARTS_AT_ONCE):
            some = missing[start : start + _PARTS_AT_ONCE]
            found = defaultdict(list)
            for row in self._rows(some):
                part = row.pop("part")
                found[part].append((row["fingerprint"], _as_read_today(row)))
            self._of_part |= {part: found[part] for part in some}

    def _rows(self, parts: Collection[str]) -> Iterator[dict[str, Any]]:
        """Yield the samples, oldest first. Finding their times first spares reading most texts."""
        times: list[datetime] = self._ask(questions.sample_times(parts))["time"].to_pylist()
        if times:
            rows = self._ask(questions.samples(parts, times)).to_pylist()
            yield from sorted(rows, key=lambda row: (row["time"], row["message"]))


def _as_read_today(row: dict[str, Any]) -> Event:
    """Return a sample as an event, with the origin and the fingerprint that it would get today."""
    event = Event(
        **row,
        id=0,
        received=row["time"],
        host="",
        service="",
        failure=True,
        corruption=None,
        database=None,
        fields="{}",
        version=None,
        weight=1,
        source="",
        line=0,
        cut=False,
    )
    if is_current(event.fingerprint):
        return event
    event = old_events.regrouped(event)
    event.origin = origin_text(event.traceback)
    return event


def _description(issue: Issue, failures: list[Event]) -> Description:
    """Describe an issue by its latest failure, and by one with a trace if it has any."""
    described = Issue(
        id=issue.id,
        title="Repeats of failures that the archive does not hold",
        first_seen=issue.first_seen,
        last_seen=issue.last_seen,
        opened_at=issue.opened_at,
    )
    if failures:
        best = max(failures, key=lambda event: (bool(event.origin), event.time, event.fingerprint))
        opening.describe(described, best)
    return Description(
        id=issue.id,
        title=described.title,
        error_type=described.error_type,
        is_mere_warning=bool(failures) and all(map(opening.is_mere_warning, failures)),
        origin=described.origin,
        site=described.site,
        has_app_frame=described.has_app_frame,
    )
