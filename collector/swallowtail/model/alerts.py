"""Alerts, specimens, silences and the other things that the rules remember."""

from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from swallowtail.model.events import Origin
from swallowtail.model.occurrences import Occurrence
from swallowtail.model.pair import Pairing
from swallowtail.model.shared_ids import derived_id, is_shared
from swallowtail.model.shown import AlertInPair

Severity = Literal["info", "warning", "critical"]
AlertState = Literal["firing", "acknowledged", "resolved"]
Reason = Literal[
    "first",
    "regression",
    "news",
    "follow-up",
    "reminder",
    "escalation",
    "acknowledged",
    "resolved",
    "digest",
    "test",
]
# What an alert of `new-issue` announces.
IssueNews = Literal["new", "new-environment", "regressed", "unmuted", "now-error"]

SEVERITY_RANK: dict[str, int] = {"info": 0, "warning": 1, "critical": 2}
CAME_BACK = "It came back after being resolved."  # the news that makes a true regression
MATCHER_KEYS = (
    *("id", "rule", "tag", "domain", "owner"),
    *("host", "service", "environment", "severity"),
)
# The reasons for a notice that says something which no earlier one has said.
ANNOUNCEMENTS = ("first", "regression", "news", "digest")
STATE_CHANGES = ("acknowledged", "resolved")  # the reasons that only give an alert's new state


class AlertIdentity(NamedTuple):
    """What tells one alert from another. No two alerts have the same."""

    rule: str
    subject: str
    environment: str | None


class News(Struct, kw_only=True):
    """Why an alert needs someone again. The lists of names may be cut, but the counts are whole."""

    causes: list[str] = field(default_factory=list)  # sentences, for all but hosts and entities
    hosts: list[str] = field(default_factory=list)
    host_count: int = 0
    entities: list[str] = field(default_factory=list)
    entity_count: int = 0


class Alert(Struct, kw_only=True):
    """One rule firing for one subject in one environment. A regression reopens the same alert."""

    id: str
    rule: str
    subject: str
    environment: str | None = None
    severity: Severity
    state: AlertState = "firing"
    tag: str | None = None
    domain: str | None = None
    owner: str = "default"
    summary: str = ""
    details: list[str] = field(default_factory=list)
    count: int = 0
    hosts: list[str] = field(default_factory=list)  # all of them, so that a new one is known
    services: list[str] = field(default_factory=list)
    first_seen: datetime  # in event time, like `last_seen`
    last_seen: datetime
    opened_at: datetime  # by the collector's clock, like every time below
    last_arrival: datetime
    sample: str | None = None
    traceback: str | None = None
    origin: Origin | None = None  # the sample's
    occurrence: Occurrence = Occurrence()  # the sample's
    awaits_trace: bool = False  # the sample's traceback may be about to be written
    issue: str | None = None  # the issue that it is about, or else the sample's
    issue_change: IssueNews | None = None  # what it announces of that issue
    specimen: str | None = None
    incident: str = ""  # alerts with the same one share a ladder, a page and an acknowledgement
    regressions: int = 0
    late: bool = False
    catch_up: bool = False
    memo: dict[str, Any] | None = None  # what its rule wants back at the next evaluation
    changed_by: str | None = None  # who acknowledged or resolved it
    changed_at: datetime | None = None

    due: Reason | None = None  # what the owner has yet to hear
    due_since: datetime | None = None
    withheld: str | None = None  # why nobody has been told, if that is so
    first_told_at: datetime | None = None
    told_at: datetime | None = None
    told_count: int = 0
    told: list[str] = field(default_factory=list)  # receivers that have not heard of its end
    rung: int = 0  # how many rungs of the ladder it has climbed
    handed_to: str | None = None  # a receiver that does its own escalating

    key: str = ""  # random; tells it from an alert that had the same id in a lost store
    version: int = 0  # the number of its latest news; all alerts share one series
    told_version: int = 0  # the version that its last announcement showed
    news: News | None = None  # the latest, gathered until it is announced
    unheard_hosts: list[str] = field(default_factory=list)  # their next failure is news
    announced_at: datetime | None = None
    spread_told_at: datetime | None = None  # when new hosts or entities were last announced
    rewound: str | None = None  # the store's REWOUND mark, as of its last news or action
    page: str = ""  # its incident's name at PagerDuty, which no other incident ever has
    labels: dict[str, str] = field(default_factory=dict)  # its name at Alertmanager
    requests: list[str] = field(default_factory=list)  # the tokens of its last few notes
    in_pair: AlertInPair | None = None  # for its ref, and for the actions of the peer's users
    pairing: Pairing | None = None  # None outside a pair

    @property
    def identity(self) -> AlertIdentity:
        return AlertIdentity(self.rule, self.subject, self.environment)

    @property
    def is_open(self) -> bool:
        return self.state != "resolved"

    @property
    def is_untold(self) -> bool:
        """Return whether it has news that no message has carried yet."""
        return self.due in ANNOUNCEMENTS

    @property
    def ref(self) -> str:
        """Return its name in a message or on a page, which also says what version was shown."""
        return f"{self.shared_id}-{self.key}-{self.version}"

    @property
    def shared_id(self) -> str:
        """Return the id that also means this alert on the other collector of a pair."""
        return self.in_pair.id if self.in_pair else self.id

    def set_due(self, reason: Reason | None, since: datetime | None = None) -> None:
        """Record what the owner has yet to hear, or with None that there is nothing."""
        self.due = reason
        self.due_since = since

    def add_told(self, receivers: list[str]) -> None:
        self.told = list(dict.fromkeys([*self.told, *receivers]))


def split_ref(ref: str) -> tuple[str, int]:
    """Return the part of a ref that names the alert, and the version."""
    name, _, version = ref.rpartition("-")
    return name, int(version)


class TimelineEntry(Struct, kw_only=True):
    """One line of an alert's timeline."""

    id: int = 0
    alert: str
    time: datetime
    kind: str
    text: str
    by: str | None = None


class Specimen(Struct, kw_only=True):
    """One episode of corruption, in one database on one host, in one environment."""

    id: str
    engine: str
    host: str
    database: str | None
    first_seen: datetime
    last_seen: datetime
    events: int
    collateral: int = 0
    tags: list[str] = field(default_factory=list)
    services: list[str] = field(default_factory=list)
    environment: str | None = None
    repeat: bool = False  # it follows another of its family

    @property
    def shared_id(self) -> str:
        """Return the id that a pair gives this episode."""
        if is_shared(self.id):
            return self.id
        place = (self.engine, self.host, self.database, self.environment)
        return derived_id("S", *place, int(self.first_seen.timestamp()) // 60)


class FailureRun(Struct, kw_only=True):
    """Failures in a row of a never-lose-data tag, for one entity in one environment."""

    id: str
    tag: str
    entity: str | None
    environment: str | None = None
    feed: str | None = None  # that of its latest failure, if known
    failures: int = 0
    first_seen: datetime
    last_seen: datetime
    last_arrival: datetime
    overflow: bool = False  # it stands for the tag's runs that there was no room for
    reported: bool = False  # its alert has had it as news


class RetryHistory(Struct, kw_only=True):
    """What production has shown of a never-lose-data tag's retries."""

    id: str
    succeeded: bool = False
    healed: int = 0
    last_healed: datetime | None = None


class ArrivalWindow(Struct, kw_only=True):
    """Recent arrivals for one group of a user's rule: [epoch second, events, failures] each."""

    id: str
    rule: str
    arrivals: list[list[int]] = field(default_factory=list)
    tag: str | None = None
    environment: str | None = None


class OwnerState(Struct, kw_only=True):
    """When one audience of an owner last got messages, for the cap on storms."""

    id: str
    sent: list[datetime] = field(default_factory=list)
    sent_critical: list[datetime] = field(default_factory=list)  # those with a critical alert


class Silence(Struct, kw_only=True):
    """A person's request to hold back the notices of matching alerts for a time."""

    id: str
    matchers: dict[str, str]
    reason: str
    by: str
    starts: datetime
    ends: datetime
    # A silence that names one alert covers that alert's incident, as the person saw it.
    incident: str | None = None
    version: int | None = None
    severity: Severity | None = None

    def covers(self, alert: Alert, now: datetime) -> bool:
        return self.covers_hosts(alert, alert.hosts, now)

    def covers_hosts(self, alert: Alert, hosts: list[str], now: datetime) -> bool:
        """Return whether it would cover the alert if these were all of its hosts."""
        if not self.starts <= now < self.ends:
            return False
        if self.incident and not self._was_shown(alert):
            return False
        for key, pattern in self.matchers.items():
            if key == "id" and self.incident:
                continue  # the rest of the incident is covered too
            if key == "host":
                values = hosts
            elif key == "service":
                values = alert.services
            else:
                values = [getattr(alert, key)]
            if not all_match(values, pattern):
                return False
        return True

    def _was_shown(self, alert: Alert) -> bool:
        """Return whether the person who named an alert had seen what this one has to say."""
        is_named = alert.id == self.matchers["id"]
        if not is_named and alert.incident != self.incident:
            return False
        if alert.version <= (self.version or 0):
            return True
        # A lesser alert that joins the incident later tells the person nothing new.
        return (
            not is_named and SEVERITY_RANK[alert.severity] < SEVERITY_RANK[self.severity or "info"]
        )


def all_match(values: list[str], pattern: str) -> bool:
    """Return whether there are values, and the pattern matches every one.

    A silence for one host therefore does not hide an alert that has spread to another.
    """
    return bool(values) and all(value and fnmatchcase(value, pattern) for value in values)
