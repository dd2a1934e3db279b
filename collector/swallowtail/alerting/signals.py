"""What a rule hands to the life cycle."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct, field

from swallowtail.alerting.context import Context
from swallowtail.model.alerts import Severity
from swallowtail.model.events import Event

LATE_AFTER = timedelta(hours=1)


class Signal(Struct, kw_only=True):
    """A rule's finding about one subject."""

    rule: str
    subject: str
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
    severity: Severity | None = None
    owner: str | None = None
    specimen: str | None = None
    memo: dict[str, Any] | None = None
    catch_up: bool = False
    muted: bool = False
    late: bool = False
    lasting: bool = False  # a state of affairs, which brings no new event however long it lasts


def from_events(
    context: Context, rule: str, subject: str, summary: str, events: Sequence[Event]
) -> Signal:
    latest, times = events[-1], [event.time for event in events]
    catch_up = all(event.catch_up for event in events)
    return Signal(
        rule=rule,
        subject=subject,
        summary=summary,
        first_seen=min(times),
        last_seen=max(times),
        tag=latest.tag,
        added=sum(event.weight for event in events),
        hosts=sorted({event.host for event in events}),
        services=sorted({event.service for event in events}),
        sample=describe(latest.error_type, latest.error, latest.message),
        traceback=latest.traceback,
        catch_up=catch_up,
        muted=bool(context.muted_feeds) and all(e.feed in context.muted_feeds for e in events),
        late=not catch_up and context.now - max(times) > LATE_AFTER,
    )


def from_condition(
    context: Context, rule: str, subject: str, summary: str, since: datetime
) -> Signal:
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


def describe(error_type: str | None, error: str | None, message: str) -> str:
    return ": ".join(filter(None, [error_type, error])) or message
