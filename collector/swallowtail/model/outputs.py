"""The answers that users' programs read. Keys may be added, and never renamed or removed.

The answers that only the dashboard and the commands read are in `answers/`, and may change.
"""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from msgspec import Struct, field

from swallowtail.common.text import plural
from swallowtail.model.alerts import TimelineEntry
from swallowtail.model.events import EventOut, Origin
from swallowtail.model.issues import IssueEntry, IssueState, Split
from swallowtail.model.notices import AlertReport
from swallowtail.model.pair import PairOut
from swallowtail.model.reading import Flaw, Ledger, Outcome
from swallowtail.model.recognition import UnrecognisedOut

ListedEvent = TypeVar("ListedEvent")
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


class EventList(Struct, Generic[ListedEvent]):
    """One page of events."""

    events: list[ListedEvent]
    next: str | None  # pass it as `after` to get the following page; null on the last


class TagOut(Struct, kw_only=True):
    """A tag, as declared, as found in source and as seen in production."""

    tag: str
    domain: str | None
    owner: str
    registered: bool
    draft: bool = False  # its entry only guesses a domain, which is in force only if it is loud
    description: str | None = None
    sites: list[str] = field(default_factory=list)
    count: int = 0
    failures: int = 0
    first_seen: datetime | None = None
    last_seen: datetime | None = None


class IssueOut(Struct, kw_only=True):
    """An issue, with the failures of those that are merged into it."""

    id: str
    title: str
    state: IssueState | None  # null from the archive, which does not know it
    regressed: bool
    count: int
    first_seen: datetime
    last_seen: datetime
    fingerprints: list[str]
    tag: str | None
    services: list[str]
    environments: list[str]
    origin: Origin | None
    site: Origin | None
    assignee: str | None
    link: str | None
    domain: str | None
    owners: list[str]  # several only if its environments have different ones
    muted_until: datetime | None
    seen: bool  # by a person, since it opened or regressed
    ref: str  # an id that does not reach a later regression
    swallowed: bool = False  # its latest exception from a span was


class IssueList(Struct):
    """One page of issues."""

    issues: list[IssueOut]
    next: str | None  # pass it as `after` to get the following page; null on the last


class IssueHistory(Struct, kw_only=True):
    """One issue, with where it fails and what has happened to it."""

    issue: IssueOut
    merged: list[str]  # the ids of the issues that are merged into it
    first_event: EventOut | None  # null once its events have expired, like `latest_event`
    latest_event: EventOut | None
    splits: dict[str, list[Split]]  # by environment, service, version and host; the largest of each
    timeline: list[IssueEntry]


class TriageOut(Struct, kw_only=True):
    """What an action did to the issues that it named."""

    changed: list[IssueOut] = field(default_factory=list)
    unchanged: list[IssueOut] = field(default_factory=list)  # they were so already
    outdated: list[IssueOut] = field(default_factory=list)  # left alone: regressed since the ref
    remarks: list[str] = field(default_factory=list)  # what the person may not expect


class IssueEntryOut(Struct, kw_only=True):
    """A registry entry that claims an issue."""

    issue: str
    tag: str  # the name that was asked for, or else a suggestion
    domains: dict[str, str]  # those to choose from, each with its description
    toml: str | None  # null until a domain is chosen
    remarks: list[str]  # what the entry will do that its author may not expect


class DeliveryOut(Struct, kw_only=True):
    """A notice's way to one receiver. It leaves out the notice, which can be large."""

    id: str
    receiver: str
    owner: str
    state: Literal["owed", "delivered", "abandoned"]
    attempts: int
    created: datetime
    next_attempt: datetime
    finished: datetime | None
    error: str | None
    stuck: bool


class AlertHistory(Struct, kw_only=True):
    """One alert, with what has happened to it and who was told."""

    alert: AlertReport
    subject: str
    timeline: list[TimelineEntry]
    deliveries: list[DeliveryOut]


class FlawOut(Struct):
    """The lines of one log that were rejected, cut or repaired for one reason."""

    outcome: Outcome
    reason: str
    count: int
    path: str  # of the latest
    line: int

    def describe(self) -> str:
        """Return how many lines there are, where the latest is, and why."""
        lines = "1 line" if self.count == 1 else f"{self.count:,} lines, the latest"
        return f"{lines} at {self.path}:{self.line}: {self.reason}"


class GapOut(Struct):
    """A stretch of a log that was lost."""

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
    unrecognised: UnrecognisedOut | None = None  # null if its levels and times are recognised


class RefusalOut(Struct, kw_only=True):
    """A sender that has lately been turned away, for one cause."""

    sender: str  # its address
    agent: str | None  # the product and version in its User-Agent
    listener: str  # "http" or "grpc"
    reason: str  # "token", "caller", "path", "protocol", "content-type", "size" or "malformed"
    summary: str
    remedy: str
    count: int
    first_seen: datetime
    last_seen: datetime

    @property
    def who(self) -> str:
        """Return the sender, its software if that is known, and the port that it called."""
        agent = f" ({self.agent})" if self.agent else ""
        port = "gRPC" if self.listener == "grpc" else "HTTP"
        return f"{self.sender}{agent} at the {port} port"


class SpanCounts(Struct, kw_only=True):
    """The spans that have been sent since the start. Only their exceptions are stored."""

    received: int = 0
    exceptions: int = 0  # with each span that repeats one
    expected: int = 0  # further exceptions, which only steered the program, and were dropped


class OtlpOut(Struct, kw_only=True):
    """Where the collector listens for senders, and those that it turns away."""

    http: str
    grpc: str | None  # null if it is off, or its default port is taken
    tls: bool
    warning: str | None  # why gRPC senders may not get through
    refusals: list[RefusalOut]  # of the last day, the latest first
    spans: SpanCounts = field(default_factory=SpanCounts)
    metric_exports: int = 0  # since the start; each was answered, and none is stored

    def describe(self) -> str:
        grpc = f"gRPC on {self.grpc}" if self.grpc else "no gRPC"
        tls = ", with TLS" if self.tls else ""
        return f"HTTP on {self.http}, {grpc}{tls}"

    def unstored(self) -> dict[str, str]:
        """Return a sentence for spans and one for metrics, if any have been sent."""
        said = {}
        if self.spans.received:
            said["spans"] = (
                f"{self.spans.received:,} received since the start, with "
                f"{plural(self.spans.exceptions, 'exception')}, and {self.spans.expected:,} more "
                "that were only control flow. The spans themselves are not stored."
            )
        if self.metric_exports:
            said["metrics"] = (
                f"{plural(self.metric_exports, 'export')} answered since the start. Metrics are "
                "not stored: send them elsewhere, or set OTEL_METRICS_EXPORTER=none."
            )
        return said


class CollectorOut(Struct, kw_only=True):
    """The running collector."""

    pid: int
    version: str
    started: datetime
    last_step: datetime
    working: bool
    ready: bool
    watcher: str
    following: list[str]
    dashboard: str | None = None
    otlp: OtlpOut | None = None  # null for an `ingest`, which hears no senders
    pair: PairOut | None = None
    problems: list[str] = field(default_factory=list)


class StoreOut(Struct, kw_only=True):
    """The store's size and the span of its history."""

    events: int
    format: int
    first_seen: datetime | None
    last_seen: datetime | None
    bytes: int
    path: str


class OutboxOut(Struct, kw_only=True):
    """How many deliveries are in each state. Those that are stuck are also owed."""

    owed: int
    stuck: int
    delivered: int
    abandoned: int


class PairActionsOut(Struct, kw_only=True):
    """People's actions that have not taken effect on both collectors of a pair."""

    owed: int  # made here, and not yet stored by the peer
    owed_since: datetime | None
    waiting: int  # made on the peer, on something that has not arrived here
    dropped: int  # there was no room for them; the peer will be told only how things stand


class Status(Struct, kw_only=True):
    """`status --json`."""

    time: datetime
    healthy: bool
    health: Health
    condition: Condition  # the gravest
    problems: list[str]  # every reason why it is not healthy
    collector: CollectorOut | None  # null when none is running
    store: StoreOut
    outbox: OutboxOut
    deliveries: list[DeliveryOut]  # those still owed
    sources: list[SourceOut]
    pair_actions: PairActionsOut | None = None  # null outside a pair

    @property
    def unrecognised(self) -> list[UnrecognisedOut]:
        """Return what there is to say of each log that is not understood."""
        return [source.unrecognised for source in self.sources if source.unrecognised]


class FoundIssue(Struct, kw_only=True):
    """An issue that an `ingest` has read failures of."""

    id: str
    title: str
    failures: int  # in what was read
    is_new: bool
    has_regressed: bool


class JobOut(Struct, kw_only=True):
    """How far an `ingest` has got."""

    id: str
    done: bool = False
    leaving: bool = False  # its reader is giving up the store, and the next one takes the rest
    bytes_total: int = 0
    bytes_left: int = 0
    lines: int = 0
    events: int = 0
    issues: list[FoundIssue] | None = None  # null until it is done
    flaws: list[FlawOut] = field(default_factory=list)
    unrecognised: list[UnrecognisedOut] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def flaws_of(ledger: Ledger) -> list[FlawOut]:
    """Return a ledger's flaws, each with its outcome and reason spelled out."""
    return [
        FlawOut(Flaw[name].outcome, Flaw[name].reason, flaw.count, flaw.path, flaw.line)
        for name, flaw in ledger.flaws.items()
    ]
