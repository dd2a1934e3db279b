"""What every rule is given."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Protocol

from msgspec import Struct

from swallowtail.alerting.episodes import Damage, Locks
from swallowtail.alerting.series import Scope, Series
from swallowtail.config import Config
from swallowtail.model.events import Event
from swallowtail.model.state import State

Span = tuple[datetime, datetime]


class Sample(Struct):
    text: str
    traceback: str | None


class TagHistory(Struct):
    last_failure: datetime | None
    feeds: list[str]


class DamageLog(Protocol):
    """Corruption and lock errors by the minute, each row with the specimen that it belongs to."""

    def unplaced(self) -> list[Damage]:
        """Return the damage that is new or has changed since it was last placed."""

    def beside_unnamed(self, quiet: timedelta) -> set[str]:
        """Return the specimens between which unplaced damage could move what names no database."""

    def placed_in(self, specimens: Collection[str]) -> list[Damage]:
        """Return their placed damage. What is older than all unplaced damage comes `settled`."""

    def place(self, damage: list[Damage], locks_within: Mapping[str, Span]) -> None:
        """Record each one's specimen, and have the lock errors in hosts' spans placed again."""

    def place_locks(
        self, margin: timedelta, also: Collection[str]
    ) -> tuple[list[Locks], dict[str, int]]:
        """Give each unplaced lock error to at most one specimen.

        Return those that are collateral, and the new total of each specimen involved. If any
        were placed, the specimens in `also` count as involved.
        """


class History(Protocol):
    """The questions that rules may ask of stored events, the current batch included."""

    @property
    def damage(self) -> DamageLog: ...

    def series(self, now: datetime, also: Collection[str], fewest: int) -> list[Series]:
        """Return the whole series of the keys in `also`, and of those that could raise an alert.

        These have failed recently, and at least `fewest` times in the history.
        """

    def rising_parts(
        self, now: datetime, keys: Collection[str], also: Collection[tuple[str, Scope]]
    ) -> list[Series]:
        """Return each host, service and release on which one of `keys` may be up, and `also`."""

    def narrowed(self, now: datetime, key: str, scope: Scope) -> Series | None:
        """Return one series, or None if it has had no event in the history."""

    def failure_times(
        self, series: Series, since: datetime, until: datetime
    ) -> list[tuple[datetime, int]]:
        """Return when it failed and how often, oldest first, as exactly as is still known."""

    def rejudged(
        self, config: Config, tags: Collection[str], ids: tuple[int, int], since: datetime
    ) -> Iterator[list[Event]]:
        """Yield pages of the recent events to which this configuration gives one of the tags.

        Their ids lie above the first of `ids`, up to the second. Each is judged afresh.
        """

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


def start_of(hour: int) -> datetime:
    """Return the moment at which an epoch hour begins."""
    return datetime.fromtimestamp(hour * 3600, UTC)
