"""What production has shown, as it travels from the store to `report`.

A key is a tag, the id of an issue that has no tag, or `UNTAGGED`.
"""

from datetime import datetime

from msgspec import Struct, field

from swallowtail.common.api_client import Call
from swallowtail.model.alerts import Alert, FailureRun, RetryHistory, Specimen
from swallowtail.model.answers.archive import Provenance
from swallowtail.model.answers.handlers import HandlerEvidence
from swallowtail.model.clock_skew import ClockSkew
from swallowtail.model.events import Origin, describe_failure
from swallowtail.model.issues import Issue, IssueState
from swallowtail.model.outputs import SourceOut

UNTAGGED = ""  # the key of the untagged issues that there is no room to describe
_HALF = 0.5
_ALIKE = 0.1  # two periods whose watched shares differ by more cannot be compared


class ErrorExample(Struct, kw_only=True):
    """The latest record of one issue under one key."""

    key: str
    issue: str | None
    failures: int
    time: datetime
    error_type: str | None
    error: str | None
    message: str
    origin: Origin | None
    corruption: str | None
    contention: bool
    source: str
    line: int

    @property
    def description(self) -> str:
        """Return its type and its error, or else its message."""
        return describe_failure(self.error_type, self.error, self.message)


class ReviewedIssue(Struct, kw_only=True):
    """An issue, and its failures in the period under one key."""

    key: str
    issue: Issue
    failures: int
    environments: dict[str, int]  # the failures in each that is named
    news: str | None  # "new" or "regressed", if it became so in the period


class IssueTally(Struct, kw_only=True):
    """How many issues have failed in the period, by the state that they are in."""

    open: int
    new: int  # among the open ones, like the next
    regressed: int
    resolved: int
    muted: int


class FailureActivity(Struct, kw_only=True):
    """One key's figures. Counts include what a throttled record stands for."""

    key: str
    failures: int = 0
    last_failure: datetime | None = None
    hosts: list[str] = field(default_factory=list)
    failures_before: int = 0  # in an equal period just before
    failures_ever: int = 0
    daily: list[int] = field(default_factory=list)  # oldest first, ending with the last 24 hours
    feeds: list[str] = field(default_factory=list)


class FeedCoverage(Struct, kw_only=True):
    """How well one feed was watched."""

    id: str
    watched: float  # the share of the period in which its silence can be trusted
    watched_before: float
    days: list[bool]  # whether each day of `FailureActivity.daily` was watched at all
    last_heard: datetime | None
    expected: bool  # it has `expect_every`


class FollowingRelease(Struct):
    """A release that came after another of the same service."""

    service: str
    version: str
    first_seen: datetime
    follows: str
    hosts: list[str]  # that have run it


class RouteTotals(Struct):
    """What has become of one owner's notices to one receiver."""

    owner: str
    receiver: str
    delivered: int
    escalations: int
    failing: int
    last_delivered: datetime | None
    last_given_up: datetime | None

    @property
    def is_failing(self) -> bool:
        """Whether a notice is owed after an error, or was given up with none delivered since."""
        if self.failing:
            return True
        if self.last_given_up is None:
            return False
        return self.last_delivered is None or self.last_delivered < self.last_given_up


class AcknowledgementTotals(Struct):
    """How many alerts were ever acknowledged, and when the last one was."""

    alerts: int
    last: datetime | None


class ReviewEvidence(Struct, kw_only=True):
    """Everything that `report` needs from the store."""

    since: datetime
    now: datetime
    days: int  # the length of each daily series
    environment: str | None  # the one that was asked for
    environments: list[str]  # those that the period's events name
    unplaced: int  # failures that are left out for naming no environment
    activity: dict[str, FailureActivity]  # by key
    issues: list[ReviewedIssue]  # those that matter most, in that order
    tally: IssueTally
    states: dict[str, IssueState]  # of every key that failed, also the issues in `UNTAGGED`
    moved_keys: dict[str, str]  # the keys of merged and tagged issues, and of old fingerprints
    examples: list[ErrorExample]  # commonest first
    older_examples: list[ErrorExample]  # of alerts and specimens that did not fail in the period
    categories: dict[str, int]  # the failures of each category, among those that retention has left
    ahead: ClockSkew | None
    feeds: list[FeedCoverage]
    ledgers: list[SourceOut]
    releases: list[FollowingRelease]
    alerts: list[Alert]  # of every rule but `new-issue`
    announcements: list[Alert]  # that rule's, for the issues that are described; latest first
    reached: dict[str, list[str]]  # by alert, the receivers that accepted its notice
    routes: list[RouteTotals]
    acknowledged: AcknowledgementTotals
    specimens: list[Specimen]
    damage_feeds: dict[str, list[str]]  # by engine
    retries: dict[str, RetryHistory]  # by tag
    unhealed: list[FailureRun]
    handlers: HandlerEvidence  # empty unless it was asked for
    archive: Provenance | None = None  # if it is from there, and so has nothing about alerts

    def key_of(self, subject: str) -> str:
        """Return the key under which a tag, an issue or a fingerprint is counted."""
        return self.moved_keys.get(subject, subject)

    def activity_of(self, key: str) -> FailureActivity:
        return self.activity.get(key) or FailureActivity(key=key, daily=[0] * self.days)

    def alerts_of(self, rule: str) -> list[Alert]:
        return [alert for alert in self.alerts if alert.rule == rule]

    def coverage_of(self, feeds: list[str]) -> list[FeedCoverage]:
        """Return the coverage of these feeds, or of all if none is named."""
        return [feed for feed in self.feeds if not feeds or feed.id in feeds]

    def watched_days(self, feeds: list[str]) -> list[bool]:
        """Return, for each charted day, whether any of these feeds was watched on it."""
        coverage = self.coverage_of(feeds)
        return [any(feed.days[day] for feed in coverage) for day in range(self.days)]

    def is_half_watched(self, feeds: list[str]) -> bool:
        """Return whether any of these feeds was watched for half of the period."""
        return any(feed.watched >= _HALF for feed in self.coverage_of(feeds))

    def can_compare(self, feeds: list[str]) -> bool:
        """Return whether the period before was watched about as well as this one."""
        coverage = self.coverage_of(feeds)
        was_watched = any(feed.watched_before >= _HALF for feed in coverage)
        is_alike = all(abs(feed.watched - feed.watched_before) <= _ALIKE for feed in coverage)
        return was_watched and is_alike


REVIEW = Call("review", ReviewEvidence)
