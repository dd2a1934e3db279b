"""What production has shown, as it travels from the store to `report`."""

from datetime import datetime

from msgspec import Struct, field

from swallowtail.model.ahead import Ahead
from swallowtail.model.alerts import Alert, Run, Specimen, TagState
from swallowtail.model.outputs import SourceOut

UNTAGGED = ""  # the key of every untagged failure that has no alert of its own


class Cause(Struct, kw_only=True):
    """One error of one key, and its latest record."""

    key: str
    failures: int
    time: datetime
    error_type: str | None
    error: str | None
    message: str
    traceback: str | None
    corruption: str | None
    contention: bool
    source: str
    line: int


class Activity(Struct, kw_only=True):
    """A tag's or a fingerprint's figures. Counts include what a throttled record stands for."""

    key: str
    failures: int = 0
    last_failure: datetime | None = None
    hosts: list[str] = field(default_factory=list)
    failures_before: int = 0  # in an equal period just before
    failures_ever: int = 0
    daily: list[int] = field(default_factory=list)  # oldest first, ending with the last 24 hours
    feeds: list[str] = field(default_factory=list)


class Feed(Struct, kw_only=True):
    id: str
    watched: float  # the share of the period in which its silence can be trusted
    watched_before: float
    days: list[bool]  # whether each day of `Activity.daily` was watched at all
    last_heard: datetime | None
    expected: bool  # it has `expect_every`


class Release(Struct):
    service: str
    version: str
    first_seen: datetime
    follows: str
    hosts: list[str]  # that have run it


class Route(Struct):
    """What one owner's notices to one receiver have come to."""

    owner: str
    receiver: str
    delivered: int
    escalations: int
    failing: int
    last_delivered: datetime | None


class Evidence(Struct, kw_only=True):
    since: datetime
    now: datetime
    days: int  # the length of each daily series
    activity: dict[str, Activity]
    causes: list[Cause]
    older_causes: list[Cause]  # of alerts and specimens that have not failed in the period
    kinds: dict[str, int]  # the failures of each kind, among those that retention has left
    ahead: Ahead | None
    feeds: list[Feed]
    ledgers: list[SourceOut]
    releases: list[Release]
    alerts: list[Alert]
    reached: dict[str, list[str]]  # by alert, the receivers that accepted its notice
    routes: list[Route]
    acknowledged: int
    last_acknowledged: datetime | None
    specimens: list[Specimen]
    damage_feeds: dict[str, list[str]]  # by engine
    retries: dict[str, TagState]
    unhealed: list[Run]

    def of(self, key: str) -> Activity:
        return self.activity.get(key) or Activity(key=key, daily=[0] * self.days)

    def among(self, feeds: list[str]) -> list[Feed]:
        """With no feeds named, every feed counts."""
        return [feed for feed in self.feeds if not feeds or feed.id in feeds]

    def watched_days(self, feeds: list[str]) -> list[bool]:
        among = self.among(feeds)
        return [any(feed.days[day] for feed in among) for day in range(self.days)]

    def can_compare(self, feeds: list[str]) -> bool:
        """Whether the period before was watched about as well as this one."""
        among = self.among(feeds)
        return any(feed.watched_before >= 0.5 for feed in among) and all(
            abs(feed.watched - feed.watched_before) <= 0.1 for feed in among
        )
