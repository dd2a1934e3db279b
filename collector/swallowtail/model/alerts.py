"""Alerts, specimens, silences and the other things that the rules remember."""

from collections.abc import Callable
from datetime import datetime
from fnmatch import fnmatchcase
from functools import partial
from typing import Any, Literal

from msgspec import Struct, field

Severity = Literal["info", "warning", "critical"]
State = Literal["firing", "acknowledged", "resolved"]
Reason = Literal[
    "first",
    "regression",
    "follow-up",
    "reminder",
    "escalation",
    "acknowledged",
    "resolved",
    "digest",
    "test",
]

RANK: dict[str, int] = {"info": 0, "warning": 1, "critical": 2}
MATCHER_KEYS = ("id", "rule", "tag", "domain", "owner", "host", "service", "severity")


class Alert(Struct, kw_only=True):
    """One rule firing for one subject. A regression reopens the same alert."""

    id: str
    rule: str
    subject: str
    severity: Severity
    state: State = "firing"
    tag: str | None = None
    domain: str | None = None
    owner: str = "default"
    summary: str = ""
    details: list[str] = field(default_factory=list)
    count: int = 0
    hosts: list[str] = field(default_factory=list)
    services: list[str] = field(default_factory=list)
    first_seen: datetime  # in event time, like `last_seen`
    last_seen: datetime
    opened_at: datetime  # by the collector's clock, like every time below
    last_arrival: datetime
    sample: str | None = None
    traceback: str | None = None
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

    @property
    def is_open(self) -> bool:
        return self.state != "resolved"


class Entry(Struct, kw_only=True):
    """One line of an alert's timeline."""

    id: int = 0
    alert: str
    time: datetime
    kind: str
    text: str
    by: str | None = None


class Specimen(Struct, kw_only=True):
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
    repeat: bool = False  # it follows another of its family


class Damage(Struct):
    """The corruption events of one minute that agree in all of these."""

    first_seen: datetime
    last_seen: datetime
    database: str | None
    tag: str | None
    service: str
    events: int


class Run(Struct, kw_only=True):
    """Failures in a row of a never-lose-data tag, for one entity."""

    id: str
    tag: str
    entity: str | None
    failures: int = 0
    first_seen: datetime
    last_seen: datetime
    last_arrival: datetime


class TagState(Struct, kw_only=True):
    """What production has shown of a never-lose-data tag's retries."""

    id: str
    succeeded: bool = False
    healed: int = 0
    last_healed: datetime | None = None


class Window(Struct, kw_only=True):
    """Recent arrivals for one group of a user's rule: [epoch second, events, failures] each."""

    id: str
    rule: str
    arrivals: list[list[int]] = field(default_factory=list)
    tag: str | None = None


class OwnerState(Struct, kw_only=True):
    id: str
    sent: list[datetime] = field(default_factory=list)  # recent messages, for the cap on storms


class Silence(Struct, kw_only=True):
    id: str
    matchers: dict[str, str]
    reason: str
    by: str
    starts: datetime
    ends: datetime

    def covers(self, alert: Alert, now: datetime) -> bool:
        return self.starts <= now < self.ends and matches(self.matchers, partial(getattr, alert))


def matches(matchers: dict[str, str], value_of: Callable[[str], Any]) -> bool:
    """A silence for one host does not hide an alert that has spread to another."""
    for key, pattern in matchers.items():
        values = value_of(f"{key}s") if key in ("host", "service") else [value_of(key)]
        if not values or not all(value and fnmatchcase(value, pattern) for value in values):
            return False
    return True
