"""The pages that count over a range of time: Overview, Trends and Events.

A subject is what a trend is of: a tag, or the issue of untagged failures. Its key is that tag or
that issue's id. Each list of counts has one for each bar of the page's `window`.
"""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from swallowtail.model.answers.failures import IssueSummary
from swallowtail.model.bars import BarRange
from swallowtail.model.clock_skew import ClockSkew
from swallowtail.model.events import EventOut
from swallowtail.model.issues import IssueCounts
from swallowtail.model.notices import AlertReport
from swallowtail.model.outputs import IssueOut

LONGEST_RANGE = timedelta(days=3660)


class RangePage(Struct, kw_only=True):
    """What every page with a range has."""

    window: BarRange
    ahead: ClockSkew | None  # the counted events that are stamped ahead of the clock


class DomainCounts(Struct, kw_only=True):
    """One domain's counts."""

    failures: list[int]
    events: list[int]
    previous: int | None  # failures in the period before; null if the logs begin too late for it


class Facets(Struct, kw_only=True):
    """The names that a page's filters can offer."""

    tag: list[str]
    host: list[str]
    service: list[str]
    environment: list[str]


class SubjectRow(Struct, kw_only=True):
    """A subject in a list, with its small chart."""

    key: str
    name: str  # its tag, or its issue's title
    tag: str | None
    domain: str
    failures: list[int]


class RankedSubject(SubjectRow, kw_only=True):
    """One of the subjects that failed most."""

    total: int
    previous: int  # failures in the period before
    last_failure: datetime | None


class Rise(Struct, kw_only=True):
    """How a subject has got worse."""

    shape: Literal["step", "creep"] | None  # null if it is not rising, but fails every day
    since: datetime
    ratio: float | None  # to the baseline; null if that is zero
    so_far: int | None  # its failures while it is under an hour old, when the ratio is a guess
    scope: str | None  # such as "on web-1", if it is confined to a host, a service or a release


class WorseningSubject(SubjectRow, kw_only=True):
    """A subject that has an open trend alert."""

    rise: Rise
    within: dict[str, str]  # the filters that select the rise's scope
    rate: float  # failures an hour, like `baseline`
    baseline: float
    count: int


class IssueRow(Struct, kw_only=True):
    """An issue in a list."""

    issue: IssueOut
    is_rising: bool
    sparkline: list[int]  # its failures in each of the last 24 hours


class OverviewPage(RangePage, kw_only=True):
    """The front page."""

    issues: list[IssueRow]  # the first few of the open ones, as the Issues page has them
    issue_counts: IssueCounts
    domains: dict[str, DomainCounts]
    before: list[int] | None  # all failures of the period before, if the logs reach back so far
    alerts: list[AlertReport]  # the first few of the open ones
    open: int
    worsening: list[WorseningSubject]  # the steepest few
    worsening_count: int
    top: list[RankedSubject]


class HeatMapPage(RangePage, kw_only=True):
    """The subjects that failed most, over time."""

    subjects: list[RankedSubject]
    subject_count: int  # with those that are not shown
    compared: bool  # whether the logs reach back through the period before
    worsening: list[str]  # keys
    facets: Facets


class UsualFailures(Struct):
    """How many failures a bar has by the baseline, and the limits of what is usual."""

    expected: float
    low: float
    high: float


class SplitShare(Struct):
    """A subject's counts on one host, or in one service, environment or version."""

    name: str
    events: int
    failures: int


class ReleaseMark(Struct):
    """When a version was first seen."""

    version: str
    time: datetime


class SubjectPage(RangePage, kw_only=True):
    """One subject in depth, or its part on one host, or in one service, environment or version."""

    tag: str | None
    issue: IssueOut | None  # only where there is no tag
    domain: str
    owner: str
    description: str | None
    runbook: str | None
    first_seen: datetime | None  # in any range, like `last_failure`
    last_failure: datetime | None
    failures: list[int]
    events: list[int]
    previous: int | None  # failures in the period before; null if the logs begin too late for it
    trend: str  # the trend's state, such as "steady"
    change: Rise | None
    band: list[UsualFailures | None]  # null for a bar that has no baseline
    unwatched: list[int]  # the bars in which its sources were silent
    releases: list[ReleaseMark]
    splits: dict[str, list[SplitShare]]  # by "host", "service", "environment" and "version"
    alerts: list[AlertReport]
    issues: list[IssueSummary]  # those that failed most
    latest: list[EventOut]


class EventsPage(RangePage, kw_only=True):
    """One filter's count, its chart, and a page of its rows."""

    domains: dict[str, DomainCounts]
    total: int  # what the chart adds up to
    kept: int  # how much of the total retention has left
    records: int  # the rows of all pages; a throttled one stands for several events
    events: list[EventOut]
    newer: str | None  # pass it as `before` to get the newer page
    older: str | None  # pass it as `after` to get the older page
    issue_title: str | None  # of the issue that the filter names, by its id or a fingerprint
    issue_fingerprint: str | None  # by which the archive knows the filter's `issue`
    only_archived: bool  # the range has events that have expired here, and there is an archive
    facets: Facets
