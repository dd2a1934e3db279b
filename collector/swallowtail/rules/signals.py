"""What a rule yields: a signal that opens or updates an alert, or the end of an alert."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct, field

from swallowtail.model.alerts import Alert, IssueNews, Severity
from swallowtail.model.events import Event, Origin, describe_failure
from swallowtail.model.occurrences import Occurrence, occurrence_of
from swallowtail.rules.context import Context

LATE_AFTER = timedelta(hours=1)


class Signal(Struct, kw_only=True):
    """A rule's finding about one subject. It opens the subject's alert, or adds to it."""

    rule: str
    subject: str
    environment: str | None = None  # each environment has its own alert for a subject
    summary: str
    first_seen: datetime
    last_seen: datetime
    tag: str | None = None
    added: int = 0  # failures that have just arrived
    total: int | None = None  # the count, where the rule works it out itself
    hosts: list[str] = field(default_factory=list)
    services: list[str] = field(default_factory=list)
    entities: list[str] = field(default_factory=list)  # those that have just got stuck
    details: list[str] = field(default_factory=list)
    sample: str | None = None
    traceback: str | None = None
    origin: Origin | None = None  # for a sample with no traceback
    occurrence: Occurrence = Occurrence()  # the sample's
    awaits_trace: bool = False  # the sample's traceback may be about to be written
    issue: str | None = None  # the issue that it is about, or else the sample's
    issue_change: IssueNews | None = None  # what its alert announces of that issue
    is_announcement: bool = False  # that change has just happened
    severity: Severity | None = None  # None is that of the rule's settings
    owner: str | None = None  # None is the tag's
    specimen: str | None = None  # the specimen that it is about
    caused_by: str | None = None  # the specimen that it is a symptom of
    memo: dict[str, Any] | None = None  # kept with the alert, for the rule's next run
    catch_up: bool = False
    muted: bool = False
    late: bool = False
    is_unstamped: bool = False  # its failures are dated by when they were read
    is_tally: bool = False  # it shows only the failures that took a count over its limit
    lasting: bool = False  # a state of affairs, which brings no new event however long it lasts


class Ending(Struct):
    """An open alert's condition is over."""

    alert: Alert
    why: str


class BetterSample(Struct):
    """More is known of a failure that an open alert has counted. Nothing is counted again."""

    alert: Alert
    signal: Signal


Output = Signal | Ending | BetterSample
Outputs = Iterator[Output]


def from_events(
    context: Context, rule: str, subject: str, summary: str, events: Sequence[Event]
) -> Signal:
    """Return a signal that counts these events of one environment. The last is its sample."""
    latest = events[-1]
    times = [event.time for event in events]
    catch_up = all(event.catch_up for event in events)
    signal = Signal(
        rule=rule,
        subject=subject,
        environment=latest.environment,
        summary=summary,
        first_seen=min(times),
        last_seen=max(times),
        tag=latest.tag,
        added=sum(event.weight for event in events),
        hosts=sorted({event.host for event in events}),
        services=sorted({event.service for event in events}),
        issue=latest.issue,
        catch_up=catch_up,
        is_unstamped=any(event.unstamped for event in events),
        muted=all(event.feed in context.muted_feeds for event in events),
        late=not catch_up and context.now - max(times) > LATE_AFTER,
    )
    take_sample(signal, latest)
    return signal


def take_sample(signal: Signal, event: Event) -> None:
    """Make the event the signal's example of the failure."""
    signal.sample = describe_failure(event.error_type, event.error, event.message)
    signal.traceback = event.traceback
    signal.occurrence = occurrence_of(event)


def from_condition(
    context: Context, rule: str, subject: str, summary: str, since: datetime
) -> Signal:
    """Return a signal for a condition that no single event shows."""
    return Signal(
        rule=rule,
        subject=subject,
        summary=summary,
        first_seen=since,
        last_seen=since,
        total=1,
        catch_up=context.catching_up,
        muted=context.muted,
    )
