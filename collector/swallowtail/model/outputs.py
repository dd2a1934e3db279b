"""The shapes that users' programs read. Keys may be added here, and never renamed or removed."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct, field

from swallowtail.model.reading import Flaw, Ledger, Outcome

Health = Literal["healthy", "unknown", "problem"]
Condition = Literal[
    "working",
    "down",  # no collector runs
    "stalled",
    "undelivered",  # a receiver's deliveries are stuck
    "late",  # a delivery is being retried
    "faulty",  # a source or the collector has a problem
    "catching-up",
    "doubtful",  # a source's health is unknown
    "unheard",  # no source is alive
]


class EventOut(Struct, kw_only=True, gc=False):
    """An event, in `events --json` and the API."""

    id: int
    time: datetime
    received: datetime
    host: str
    service: str
    tag: str | None
    domain: str | None
    failure: bool
    level: str | None
    message: str
    error_type: str | None
    error: str | None
    traceback: str | None
    corruption: str | None
    database: str | None
    fingerprint: str
    fields: dict[str, Any]
    version: str | None
    weight: int
    source: str
    line: int
    cut: bool


class TagOut(Struct, kw_only=True):
    """A tag, as declared, as found in source and as seen in production."""

    tag: str
    domain: str | None
    owner: str | None
    registered: bool
    description: str | None = None
    sites: list[str] = field(default_factory=list)
    count: int = 0
    failures: int = 0
    first_seen: datetime | None = None
    last_seen: datetime | None = None


class FlawOut(Struct):
    outcome: Outcome
    reason: str
    count: int
    path: str  # of the latest
    line: int


class GapOut(Struct):
    time: datetime
    bytes: int | None
    reason: str
    events: int | None = None
    since: datetime | None = None  # the lost events had arrived between this and `time`


class SourceOut(Struct, kw_only=True):
    """The ledger of one log with its rotated siblings."""

    source: str
    pattern: str
    health: Health | None = None  # null if it is not followed, and nothing is wrong with it
    condition: str = ""  # a word or two, for people
    reason: str | None = None
    lines: int = 0
    events: int = 0
    rejected: int = 0
    cut: int = 0
    repaired: int = 0
    lag_bytes: int = 0
    last_write: datetime | None = None
    error: str | None = None
    flaws: list[FlawOut] = field(default_factory=list)
    gaps: list[GapOut] = field(default_factory=list)


class CollectorOut(Struct, kw_only=True):
    pid: int
    version: str
    started: datetime
    last_step: datetime
    working: bool
    ready: bool
    watcher: str
    following: list[str]
    dashboard: str | None = None
    problems: list[str] = field(default_factory=list)


class Status(Struct, kw_only=True):
    """`status --json`."""

    time: datetime
    healthy: bool
    health: Health
    condition: Condition  # the gravest
    problems: list[str]  # every reason why it is not healthy
    collector: CollectorOut | None  # null when none is running
    store: dict[str, Any]
    outbox: dict[str, int]
    deliveries: list[dict[str, Any]]  # those still owed
    sources: list[SourceOut]


class JobOut(Struct, kw_only=True):
    """How far an `ingest` has got."""

    id: str
    done: bool = False
    leaving: bool = False  # its reader is giving up the store, and the next one takes the rest
    bytes_total: int = 0
    bytes_left: int = 0
    lines: int = 0
    events: int = 0
    flaws: list[FlawOut] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def flaws_of(ledger: Ledger) -> list[FlawOut]:
    return [
        FlawOut(Flaw[name].outcome, Flaw[name].reason, each.count, each.path, each.line)
        for name, each in ledger.flaws.items()
    ]
