"""An issue, its timeline, and what one batch shows of it."""

import re
from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from swallowtail.model.events import Event, Origin

OVERFLOW = "I0"  # the id of the issue that stands for the failures that there was no room for
ARCHIVED_OVERFLOW = "H0"  # the same, of all the stores in the archive
MAX_NAMES = 50  # services, or environments, that one issue lists
MAX_FINGERPRINTS = 100  # of one issue, apart from merges
MAX_ISSUES = 60_000  # caches are this large, so that they serve however many issues are failing
_ARCHIVED_ID = re.compile(f"{ARCHIVED_OVERFLOW}|H[0-9A-F]{{12}}")

IssueState = Literal["open", "resolved", "muted"]
IssueSort = Literal["attention", "last_seen", "first_seen", "count"]
IssueChange = Literal[
    "new",
    "new-environment",  # it is known, and has not failed in this environment before
    "regressed",  # once for each environment in which it fails again
    "unmuted",  # its time ran out, or it got worse
    "now-error",  # it had been a mere warning
    "grew",  # a failure that was counted has more of its trace
    "withdrawn",  # the failure behind its last change has proved to be another issue's
]


def is_archived(id: str) -> bool:
    """Return whether an id is one that the archive gives an issue. No store has such an id."""
    return _ARCHIVED_ID.fullmatch(id) is not None


class Counted(Struct):
    """The failures that the other collector of a pair had counted when it resolved an issue."""

    count: int
    last_seen: datetime


class Resolution(Struct, omit_defaults=True):
    """When an issue was resolved, and which failures are still expected of it."""

    at: datetime
    # For "in the next release": the versions that each service had been seen to run.
    versions: dict[str, list[str]] | None = None
    counted: Counted | None = None


class Worsening(Struct):
    """Measures how far a muted issue has outrun the rate that is tolerated of it."""

    per_hour: float  # the tolerated rate
    limit: int  # it has got worse once `excess` reaches this
    excess: float
    at: datetime  # the event time up to which it is measured


class Mute(Struct):
    """When an issue was muted, and what ends that. With nothing to end it, it is for good."""

    at: datetime
    until: datetime | None = None
    worsening: Worsening | None = None


class Standing(Struct):
    """The parts of an issue that one more failure can change, besides its count."""

    state: IssueState
    is_mere_warning: bool
    services: list[str]
    environments: list[str]
    quiet_environments: list[str]
    first_seen: datetime
    last_seen: datetime
    regressed_at: datetime | None
    seen_at: datetime | None
    mute: Mute | None


class Provisional(Struct):
    """An issue's latest failures, whose records may still grow into another issue's."""

    events: list[int]
    since: datetime
    before: Standing | None  # None if they opened the issue
    was_news: bool = False  # whether they gave a sighting with a change


class Decisions(Struct):
    """In a pair, what settles which of two people's decisions about an issue stands."""

    # For each of "state", "assignee", "link" and "merge", a text that is greater for a later one.
    stamps: dict[str, str] = field(default_factory=dict)
    merged_into: str | None = None  # as it was decided, although that one may be merged too


class Issue(Struct, kw_only=True):
    """One thing that is wrong, however often it happens."""

    id: str
    title: str
    state: IssueState = "open"
    tag: str | None = None
    error_type: str | None = None
    is_mere_warning: bool = False  # it has only been logged as a warning, with no exception
    origin: Origin | None = None
    site: Origin | None = None
    has_app_frame: bool = False
    swallowed: bool = False  # of its failures that spans have recorded, the latest was
    fingerprints: list[str] = field(default_factory=list)
    # The fingerprints that its records have had while they were still being written.
    heads: list[str] = field(default_factory=list)
    # The fingerprints that it would have, were a word that may be a name masked. One that is also
    # among its own is of a slot that has proved to hold names.
    slots: list[str] = field(default_factory=list)
    services: list[str] = field(default_factory=list)
    environments: list[str] = field(default_factory=list)
    # Those of its environments in which it has not failed since it came back.
    quiet_environments: list[str] = field(default_factory=list)
    count: int = 0  # by weight, and without the issues that are merged into it
    first_seen: datetime  # in event time, like `last_seen`
    last_seen: datetime
    opened_at: datetime  # by the collector's clock, like every time below
    last_arrival: datetime | None = None
    regressed_at: datetime | None = None  # None again once it is resolved
    seen_at: datetime | None = None  # when a person looked at it, since it opened or regressed
    assignee: str | None = None
    link: str | None = None
    merged_into: str | None = None  # the issue that speaks for it, which is itself not merged
    is_overflow: bool = False  # it stands for the failures that there was no room for
    is_remnant: bool = False  # it holds counts whose events had expired before an upgrade
    counted_from: datetime | None = None  # a remnant may hold some of its failures before this
    resolution: Resolution | None = None  # it is kept when the issue regresses
    mute: Mute | None = None
    provisional: Provisional | None = None
    requests: list[str] = field(default_factory=list)  # the latest that have changed it
    number: int | None = None  # in the order of opening, where a pair's id does not say that
    decisions: Decisions | None = None

    @property
    def ordinal(self) -> int:
        """Return a number that no other issue has, and that is greater for a younger one."""
        return self.number or int(self.id[1:], 16 if is_archived(self.id) else 10)

    def state_at(self, now: datetime) -> IssueState:
        """Return its state. A mute that has run out stays stored until the next failure."""
        if self.mute and self.mute.until and self.mute.until <= now:
            return "open"
        return self.state


class IssueCounters(Struct, gc=False):
    """The parts of an issue that change whenever it fails."""

    id: str
    count: int
    first_seen: datetime
    last_seen: datetime
    last_arrival: datetime | None


class IssueEntry(Struct, kw_only=True):
    """One line of an issue's timeline."""

    id: int = 0  # rises with the lines of all timelines
    issue: str
    time: datetime
    kind: str
    text: str
    by: str | None = None


class Sighting(Struct, kw_only=True, gc=False):
    """One batch's failures of one issue, in one environment."""

    issue: Issue  # never a merged one
    environment: str | None
    change: IssueChange | None  # what these failures have done to it
    count: int
    first_seen: datetime
    last_seen: datetime
    hosts: list[str]
    services: list[str]
    feeds: list[str]
    catch_up: bool  # all are from a backlog
    sample: Event  # the latest
    may_grow: bool = False  # each is a log's last record, and its trace may be yet to come


class ListedIssue(Struct):
    """An issue as a list shows it: with the failures of those that are merged into it."""

    issue: Issue
    members: list[str]
    is_rising: bool


class IssueCounts(Struct):
    """How many issues there are of each sort. The last three are among the open ones."""

    total: int
    open: int
    resolved: int
    muted: int
    unseen: int
    regressed: int
    rising: int


class Split(Struct):
    """An issue's failures on one host, or in one release, environment or service."""

    value: str | None
    count: int
    last_seen: datetime


class FilterChoices(Struct):
    """The values by which the list of issues can be narrowed."""

    services: list[str]
    environments: list[str]
    assignees: list[str]
