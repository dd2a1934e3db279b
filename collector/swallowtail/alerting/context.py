"""What every rule is given."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from msgspec import Struct

from swallowtail.config import Config
from swallowtail.model.alerts import Damage
from swallowtail.model.state import State

Span = tuple[datetime, datetime]


class Series(Struct):
    """The failures of one tag, or of one fingerprint among the untagged."""

    key: str
    tag: str | None
    failures: dict[int, int]  # by epoch hour
    feeds: list[str]
    hosts: list[str]
    services: list[str]
    last_seen: datetime


class Sample(Struct):
    text: str
    traceback: str | None


class TagHistory(Struct):
    last_failure: datetime | None
    feeds: list[str]


class History(Protocol):
    """The questions that rules may ask of stored events, the current batch included."""

    def damage(self, host: str, engine: str) -> list[Damage]:
        """Oldest first."""

    def contention(self, host: str, spans: list[Span]) -> int: ...

    def series(
        self,
        since: datetime,
        recent: datetime,
        also: Collection[str],
        leave_out: dict[str, list[Span]],
    ) -> list[Series]:
        """Those that failed after `recent` or are in `also`, less lock errors in hosts' spans."""

    def active_hours(self, since: datetime) -> dict[str, list[int]]:
        """For each feed, the epoch hours in which it is known to have written, in order."""

    def sample(self, series: Series) -> Sample | None: ...

    def tag_history(self, tag: str, engines: Collection[str]) -> TagHistory:
        """Over the tag's own events, and all corruption of these engines."""


@dataclass(frozen=True)
class Context:
    config: Config
    state: State
    history: History
    now: datetime
    catching_up: bool = False  # conditions found now belong in the catch-up summary
    muted: bool = False  # conditions found now are told to nobody
    muted_feeds: Collection[str] = ()


def epoch_hour(moment: datetime) -> int:
    return int(moment.timestamp() // 3600)
