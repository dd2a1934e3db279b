"""Everything that the rules and the outbox remember, held in memory and saved with each batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar, cast

from msgspec import Struct

from swallowtail.model.alert_table import AlertTable
from swallowtail.model.alerts import (
    Alert,
    AlertIdentity,
    ArrivalWindow,
    FailureRun,
    OwnerState,
    RetryHistory,
    Silence,
    Specimen,
    TimelineEntry,
)
from swallowtail.model.environments import KnownEnvironment
from swallowtail.model.evidence import LogEvidence
from swallowtail.model.issue_table import IssueTable
from swallowtail.model.outbox import DeliveryTable
from swallowtail.model.peer_actions import PAIRED, HeldAction
from swallowtail.model.peer_names import PeerNames
from swallowtail.model.reading import Gap, Ledger, SourceState
from swallowtail.model.tracked_table import TrackedTable

D = TypeVar("D")


class Mark(Struct):
    """A counter or a position."""

    id: str
    value: str


@dataclass
class State:
    """The tables that are held in memory, and what is derived from them."""

    alerts: AlertTable = field(default_factory=AlertTable)
    issues: IssueTable = field(default_factory=IssueTable)
    specimens: TrackedTable[Specimen] = field(default_factory=TrackedTable)
    runs: TrackedTable[FailureRun] = field(default_factory=TrackedTable)
    retries: TrackedTable[RetryHistory] = field(default_factory=TrackedTable)
    windows: TrackedTable[ArrivalWindow] = field(default_factory=TrackedTable)
    owners: TrackedTable[OwnerState] = field(default_factory=TrackedTable)
    silences: TrackedTable[Silence] = field(default_factory=TrackedTable)
    outbox: DeliveryTable = field(default_factory=DeliveryTable)  # only what is owed
    ledgers: TrackedTable[Ledger] = field(default_factory=TrackedTable)
    evidence: TrackedTable[LogEvidence] = field(default_factory=TrackedTable)
    sources: TrackedTable[SourceState] = field(default_factory=TrackedTable)
    gaps: TrackedTable[Gap] = field(default_factory=TrackedTable)
    environments: TrackedTable[KnownEnvironment] = field(default_factory=TrackedTable)
    owed_actions: TrackedTable[HeldAction] = field(default_factory=TrackedTable)  # oldest first
    waiting_actions: TrackedTable[HeldAction] = field(default_factory=TrackedTable)
    peer_names: PeerNames = field(default_factory=PeerNames)
    marks: TrackedTable[Mark] = field(default_factory=TrackedTable)
    entries: list[TimelineEntry] = field(default_factory=list)  # new lines of timelines
    health_checked_at: datetime | None = None  # not saved, so a new process checks at once
    doubted_feeds: set[str] = field(default_factory=set)  # those with a log that is not heard

    def __post_init__(self) -> None:
        self._derived: dict[object, object] = {}
        self.issues.next_entry = lambda: self.next_number("entry")

    @property
    def is_paired(self) -> bool:
        return PAIRED in self.marks.rows

    def derived(self, build: Callable[["State"], D]) -> D:
        """Return an index over this state. It is built at first use, and never saved."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast(D, self._derived[build])

    def tables(self) -> Iterator[tuple[str, TrackedTable[Any]]]:
        return ((name, each) for name, each in vars(self).items() if isinstance(each, TrackedTable))

    def alert(self, rule: str, subject: str, environment: str | None = None) -> Alert | None:
        """Return the subject's alert in any state. A resolved one may be read from the store."""
        return self.alerts.about(AlertIdentity(rule, subject, environment))

    def open_alert(self, rule: str, subject: str, environment: str | None = None) -> Alert | None:
        return self.alerts.open_about(AlertIdentity(rule, subject, environment))

    def open_alerts(self, rule: str | None = None) -> list[Alert]:
        if rule is None:
            return [each for each in self.alerts if each.is_open]
        return self.alerts.open_of_rule(rule)

    def incident(self, alert: Alert) -> list[Alert]:
        """Return the alert, and those of its incident that are open or owe a notice."""
        members = self.alerts.of_incident(alert.incident)
        if alert.id not in self.alerts.rows:
            members.append(alert)
        return members

    def mark(self, name: str) -> str | None:
        """Return the value of a counter or a position, or None if it was never set."""
        mark = self.marks.get(name)
        return mark.value if mark else None

    def set_mark(self, name: str, value: object) -> None:
        self.marks.put(Mark(name, str(value)))

    def next_number(self, name: str) -> int:
        """Advance a counter, and return its new value. The first is 1."""
        number = int(self.mark(name) or 0) + 1
        self.set_mark(name, number)
        return number

    def reserve(self, name: str, id: str) -> None:
        """Keep a counter from giving out an id, such as I7, that was taken over from the peer."""
        if id[1:].isdigit() and int(id[1:]) > int(self.mark(name) or 0):
            self.set_mark(name, id[1:])

    def note(
        self, alert: Alert, now: datetime, kind: str, text: str, by: str | None = None
    ) -> None:
        """Add a line to the alert's timeline, and save the alert."""
        number = self.next_number("entry")
        self.entries.append(
            TimelineEntry(id=number, alert=alert.id, time=now, kind=kind, text=text, by=by)
        )
        self.alerts.put(alert)
