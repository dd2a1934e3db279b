"""The totals that `compare` judges, as they travel from the store to the command."""

from datetime import datetime
from typing import Literal

from msgspec import Struct, field

from swallowtail.common.api_client import Call
from swallowtail.model.answers.archive import Provenance
from swallowtail.model.clock_skew import ClockSkew
from swallowtail.model.events import Origin
from swallowtail.model.issues import IssueState

# What an issue is to a period or a release. An "old" one is absent from the baseline, but not new.
IssueNovelty = Literal["overflow", "regressed", "new", "old"]


class ReleaseRun(Struct):
    """An unbroken run of one release of one service on one host."""

    host: str
    service: str
    version: str
    first_seen: datetime
    last_seen: datetime
    feeds: list[str]


class ServiceCount(Struct):
    """One tag's events in one service."""

    key: str  # the tag, or "" for untagged events
    service: str
    events: int
    failures: int
    unversioned: int  # failures that name no release
    feeds: list[str]
    environments: list[str]


class ComparedIssue(Struct, kw_only=True):
    """An issue of the candidate that the baseline did not have, or that has regressed."""

    id: str
    title: str
    news: IssueNovelty
    state: IssueState
    awaits_release: bool  # it is resolved "in the next release"
    failures: int  # in the candidate
    first_seen: datetime
    environments: list[str]
    tag: str | None
    error_type: str | None
    origin: Origin | None
    assignee: str | None
    link: str | None
    is_mere_warning: bool
    is_programming_error: bool = False  # the command sets this and the next
    fails: bool = False


class ComparedSide(Struct, kw_only=True):
    """The baseline or the candidate: a release or a period, and what failed in it."""

    release: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    hosts: int | None = None
    counts: list[ServiceCount] = field(default_factory=list)
    bursts: dict[str, int] = field(default_factory=dict)  # by tag: its worst two hours, if over
    hours: dict[str, float] = field(default_factory=dict)  # of exposure, by service
    watched: float = 0  # hours in which any source was watched
    thin: list[str] = field(default_factory=list)  # feeds that were not watched throughout

    @property
    def has_evidence(self) -> bool:
        return bool(self.watched or self.counts)


class Comparison(Struct, kw_only=True):
    """Both sides, and what a reader must know in order to trust them."""

    baseline: ComparedSide
    candidate: ComparedSide
    issues: list[ComparedIssue] = field(default_factory=list)
    environment: str | None = None  # the one that was asked for
    unplaced: int = 0  # failures while the candidate ran that are left out for naming none
    releases: list[str] = field(default_factory=list)  # all that are known, oldest first
    unversioned: int = 0  # failures while the candidate ran that name no release
    ahead: ClockSkew | None = None  # among the candidate's events
    archive: Provenance | None = None  # if it is from there

    @property
    def environments(self) -> list[str]:
        """Return those that the events of either side name."""
        counts = (*self.baseline.counts, *self.candidate.counts)
        return sorted({name for count in counts for name in count.environments})


COMPARE = Call("compare", Comparison)
