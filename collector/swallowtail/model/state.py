"""Everything that the rules and the outbox remember, held in memory and saved with each batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar, cast

from msgspec import Struct

from swallowtail.model.alert_table import AlertTable
from swallowtail.model.alerts import (
    Alert,
    Entry,
    OwnerState,
    Run,
    Silence,
    Specimen,
    TagState,
    Window,
)
from swallowtail.model.evidence import Evidence
from swallowtail.model.outbox import Owed
from swallowtail.model.reading import Gap, Ledger, SourceState
from swallowtail.model.table import Table

D = TypeVar("D")


class Mark(Struct):
    """A counter or a position."""

    id: str
    value: str


@dataclass
class State:
    alerts: AlertTable = field(default_factory=AlertTable)
    specimens: Table[Specimen] = field(default_factory=Table)
    runs: Table[Run] = field(default_factory=Table)
    retries: Table[TagState] = field(default_factory=Table)
    windows: Table[Window] = field(default_factory=Table)
    owners: Table[OwnerState] = field(default_factory=Table)
    silences: Table[Silence] = field(default_factory=Table)
    outbox: Owed = field(default_factory=Owed)  # only what is owed
    ledgers: Table[Ledger] = field(default_factory=Table)
    evidence: Table[Evidence] = field(default_factory=Table)
    sources: Table[SourceState] = field(default_factory=Table)
    gaps: Table[Gap] = field(default_factory=Table)
    marks: Table[Mark] = field(default_factory=Table)
    entries: list[Entry] = field(default_factory=list)  # new lines of timelines
    health_checked_at: datetime | None = None  # not saved, so a new process checks at once
    doubted_feeds: set[str] = field(default_factory=set)  # those with a log that is not heard

    def __post_init__(self) -> None:
        self._derived: dict[object, object] = {}

    def derived(self, kind: Callable[["State"], D]) -> D:
        """An index that a rule keeps over this state. It is built at first use, and never saved."""
        if kind not in self._derived:
            self._derived[kind] = kind(self)
        return cast(D, self._derived[kind])

    def tables(self) -> Iterator[tuple[str, Table[Any]]]:
        return ((name, each) for name, each in vars(self).items() if isinstance(each, Table))

    def alert(self, rule: str, subject: str) -> Alert | None:
        """Return the subject's alert in any state. A resolved one may be read from the store."""
        return self.alerts.about(rule, subject)

    def open_alert(self, rule: str, subject: str) -> Alert | None:
        return self.alerts.open_about(rule, subject)

    def open_alerts(self, rule: str | None = None) -> list[Alert]:
        if rule is None:
            return [each for each in self.alerts if each.is_open]
        return self.alerts.open_of_rule(rule)

    def incident(self, alert: Alert) -> list[Alert]:
        """Return the alert, and those of its incident that are open or owe a notice."""
        members = self.alerts.of_incident(alert.incident)
        return members if alert.id in self.alerts.rows else [*members, alert]

    def mark(self, name: str) -> str | None:
        mark = self.marks.get(name)
        return mark.value if mark else None

    def set_mark(self, name: str, value: object) -> None:
        self.marks.put(Mark(name, str(value)))

    def next_number(self, name: str) -> int:
        number = int(self.mark(name) or 0) + 1
        self.set_mark(name, number)
        return number

    def note(
        self, alert: Alert, now: datetime, kind: str, text: str, by: str | None = None
    ) -> None:
        """Add a line to the alert's timeline, and save the alert."""
        number = self.next_number("entry")
        self.entries.append(Entry(id=number, alert=alert.id, time=now, kind=kind, text=text, by=by))
        self.alerts.put(alert)
