"""What a verdict is worked out from, and what it consists of."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from swallowtail.config.sources import Source
from swallowtail.model.alerts import Severity
from swallowtail.model.evidence import Evidence
from swallowtail.model.outputs import Health
from swallowtail.model.reading import Gap, Ledger, SourceState

LOSS_LASTS = timedelta(hours=24)  # how long a loss that has ended counts as a problem


@dataclass(frozen=True)
class Observations:
    """All that is known of the sources. The rules and `status` each fill it in."""

    now: datetime
    sources: Sequence[Source]  # those being read here
    ledgers: Mapping[str, Ledger]
    states: Mapping[str, SourceState]
    evidence: Mapping[str, Evidence]
    gaps: Collection[Gap]
    listening_since: datetime  # shippers and senders could not be heard before this
    alerted_silences: Collection[str]  # the subjects of the open `source-silent` alerts
    after: timedelta  # how long a fault must last before someone is told


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One reason why something is not healthy. A problem with a `rule` becomes its alert."""

    summary: str
    condition: str  # a word or two, for the rows of the logs that it bears on
    since: datetime
    health: Health = "problem"
    advice: str | None = None
    rule: Literal["pipeline", "source-silent"] | None = None
    subject: str = ""
    alerts_at: datetime | None = None  # None is at once
    severity: Severity | None = None  # None is the rule's own
    feed: str | None = None  # the source that must be read to know whether it still holds
    hosts: list[str] = field(default_factory=list)
    count: int | None = None  # for losses, which are over, unlike a state of affairs
    is_learned: bool = False  # from the log's own rhythm, so a person can overrule it


@dataclass(frozen=True)
class Verdict:
    """One log's health."""

    health: Health | None  # None if nobody follows it, and nothing is wrong with it
    condition: str
    reason: str | None = None


def host_of(feed: str) -> list[str]:
    """Return the host in the name of a shipper or a sender, or nothing for a local source."""
    kind, _, rest = feed.partition(":")
    return [re.split("[ #]", rest)[0]] if kind in ("ship", "otlp") else []
