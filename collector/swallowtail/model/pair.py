"""What the two collectors of a pair say to each other, and remember of it.

The other may run another release. So a field is only ever added, with a default, and states
and severities are plain text.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, Protocol

from msgspec import Struct, field

Role = Literal["primary", "standby"]
KNOWN_ISSUE = "known"  # the state of a standing for an issue that has no open alert


class SharedName(Struct, frozen=True, array_like=True):
    """What both collectors call an alert. Its id is only one collector's."""

    rule: str
    subject: str
    environment: str | None = None


class Told(Struct, frozen=True, kw_only=True):
    """What people have been told of an alert, by either collector."""

    stamp: datetime  # of its latest announcement; it only ever rises, whatever the clocks do
    severity: str
    last_seen: datetime  # the latest failure that a notice has counted
    hosts: list[str] = field(default_factory=list)
    entities: list[str] = field(default_factory=list)
    editions: list[str] = field(default_factory=list)  # its names at pagers, the latest last
    ended: str | None = None  # "acknowledged" or "resolved", if that has been sent since
    ended_for: list[str] = field(default_factory=list)  # the receivers that it was sent to

    @property
    def edition(self) -> str:
        return self.editions[-1] if self.editions else ""


class Onset(Struct, frozen=True, kw_only=True):
    """How an alert's untold news arose, which is how the peer's notice of it is recognised."""

    seen: datetime | None = None  # its first failure, if failures brought it
    after: datetime | None = None  # an announcement with this stamp, or an older one, is not of it
    counted: int | None = None  # the count before it, if its failures are not the alert's latest
    entities: list[str] = field(default_factory=list)


class Pairing(Struct, kw_only=True):
    """What an alert remembers only in a pair."""

    told: Told | None = None
    onset: Onset = Onset()
    entities: list[str] = field(default_factory=list)  # the latest that have got stuck
    failed_at: datetime | None = None  # both collectors date its latest failure no earlier
    # A tally's first hosts are those that took it over its limit, which depends on their order.
    tipping_hosts: list[str] = field(default_factory=list)
    tipped_at: datetime | None = None
    is_timed_alike: bool = False  # its times are the events' own, and so the same on both


class Claim(Struct, frozen=True, kw_only=True):
    """What one notice has to say of one alert, apart from its wording."""

    reason: str
    severity: str
    version: int = 0
    onset: Onset = Onset()
    hosts: list[str] = field(default_factory=list)
    last_seen: datetime
    is_of_new_issue: bool = False  # it has nothing to say if the peer knew the issue before
    stamp: datetime | None = None  # that of the announcement which it follows
    edition: str = ""
    rung: int = 0  # how far an escalation climbs
    told_after: datetime | None = None  # any notice later than this does a reminder's job
    is_by_person: bool = False  # for the alert's end


class Owed(Struct, frozen=True):
    """A notice that waits in a collector's outbox."""

    since: datetime
    has_failed: bool = False


class Standing(Struct, frozen=True, kw_only=True):
    """One alert on one collector: what it has seen, what it has told, and what it is about to."""

    id: str
    names: list[SharedName]
    state: str  # an alert's state, or `KNOWN_ISSUE`
    severity: str
    first_seen: datetime
    last_seen: datetime
    count: int = 0
    hosts: list[str] = field(default_factory=list)
    entities: list[str] = field(default_factory=list)
    changed_by: str | None = None
    changed_at: datetime | None = None
    is_planned: bool = False  # a notice is due, and waits only for its moment
    owed: dict[str, Owed] = field(default_factory=dict)  # by receiver
    told: Told | None = None
    receivers: list[str] = field(default_factory=list)  # `Alert.told`; the rest are the alert's too
    first_told_at: datetime | None = None
    told_at: datetime | None = None
    announced_at: datetime | None = None
    spread_told_at: datetime | None = None
    rung: int = 0
    handed_to: str | None = None
    page: str = ""
    labels: dict[str, str] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        return self.state not in ("resolved", KNOWN_ISSUE)


class Pulse(Struct, frozen=True, kw_only=True):
    """How a collector is, as of its latest step."""

    run: str  # random; a process that reopens its store begins a new one
    role: str
    time: datetime  # by its own clock, like `delivered_at`
    started: datetime | None = None
    idle: float = 0.0  # the seconds since that step
    host: str = ""
    version: str = ""
    name: str = ""  # the pair's
    stalled: str | None = None  # why it cannot store
    is_leaving: bool = False  # it has been told to stop
    registry: str = ""  # a digest, like the next
    routing: str = ""
    delivered_at: dict[str, datetime] = field(default_factory=dict)  # by receiver
    failing: list[str] = field(default_factory=list)  # receivers whose last attempt failed
    unreached: list[str] = field(default_factory=list)  # those for which the peer must step in
    archive_store: str | None = None  # its name in the archive


class StandingsByName(Protocol):
    def named(self, names: Iterable[SharedName]) -> list[Standing]: ...


@dataclass(frozen=True, kw_only=True)
class PeerView:
    """What a collector knows of its peer at one moment."""

    role: Role  # of the collector that has this view
    patience: timedelta
    standings: StandingsByName
    changed: Sequence[Standing] = ()  # those that have arrived since the last view
    pulse: Pulse | None = None
    trouble: str | None = None  # why it cannot be relied on, such as "does not answer"
    is_current: bool = True  # False just after a start or a freeze, until the peer has been asked

    @property
    def peer_role(self) -> Role:
        return "standby" if self.role == "primary" else "primary"

    def is_stuck(self, receiver: str, owed: Owed) -> bool:
        """Return whether the peer has been trying too long to deliver a notice."""
        if self.pulse is None:
            return True
        since = owed.since
        if not owed.has_failed:  # it may only be waiting its turn
            since = max(since, self.pulse.delivered_at.get(receiver, since))
        return abs(self.pulse.time - since) >= self.patience


class PairOut(Struct, kw_only=True):
    """A collector's place in its pair, and how its peer is."""

    role: Role
    peer: str
    peer_ok: bool  # it answers, makes progress, can store, and has the other role
    peer_state: str  # in words, such as "is well" or "does not answer"
    sending: bool  # false for a standby that leaves the sending to its primary
    held: int  # notices that wait for the peer
    peer_host: str | None = None
    peer_role: str | None = None
    peer_version: str | None = None
    last_heard: datetime | None = None

    def describe(self) -> str:
        """Return it in one line."""
        role: str = self.role
        if self.role == "standby":
            role = "standby, and has taken over" if self.sending else "standby, and stands by"
        release = f", on release {self.peer_version}" if self.peer_ok else ""
        return f"{role}; its peer at {self.peer} {self.peer_state}{release}"
