"""What every rule is given."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Protocol

from msgspec import Struct

from swallowtail.config import Config
from swallowtail.model.events import Event
from swallowtail.model.pair import PeerView
from swallowtail.model.state import State
from swallowtail.rules.specimens.episodes import Damage, LockErrors
from swallowtail.rules.trend.series import FailureSeries, SeriesScope

Span = tuple[datetime, datetime]


class TagHistory(Struct):
    """When a tag last failed, and the feeds that it has come through."""

    last_failure: datetime | None
    feeds: list[str]


class DamageLog(Protocol):
    """Corruption and lock errors by the minute, each row with the specimen that it belongs to."""

    def unplaced(self) -> list[Damage]:
        """Return the damage that is new or has changed since it was last placed."""

    def beside_unnamed(self, quiet: timedelta) -> set[str]:
        """Return the specimens on either side of damage that names no database.

        Such damage follows whatever came before it, so unplaced damage nearby could move it.
        """

    def placed_in(self, specimens: Collection[str]) -> list[Damage]:
        """Return these specimens' damage. What precedes all unplaced damage is `settled`."""

    def place(self, damage: list[Damage], locks_within: Mapping[str, Span]) -> None:
        """Record each damage's specimen, and unplace the lock errors within each host's span."""

    def place_locks(
        self, margin: timedelta, also: Collection[str]
    ) -> tuple[list[LockErrors], dict[str, int]]:
        """Give each unplaced lock error to at most one specimen.

        Return those that are collateral, and the new total of each specimen involved. If any
        were placed, the specimens in `also` count as involved.
        """


class History(Protocol):
    """The questions that rules may ask of stored events, the current batch included."""

    @property
    def damage(self) -> DamageLog: ...

    def series(
        self, now: datetime, also: Collection[str], fewest: int, quiet_days: int
    ) -> list[FailureSeries]:
        """Return the whole series of the keys in `also`, and of those that could raise an alert.

        These have failed recently, and at least `fewest` times in the history. An untagged issue
        must also be up at all, or have failed on `fewest` days running after `quiet_days`.
        """

    def rising_parts(
        self, now: datetime, keys: Collection[str], also: Collection[tuple[str, SeriesScope]]
    ) -> list[FailureSeries]:
        """Return each part in which one of `keys` may be up, and `also`."""

    def narrowed(
        self, now: datetime, key: str, environment: str | None, scope: SeriesScope
    ) -> FailureSeries | None:
        """Return the series of a tag or an issue, or None if it has had no event in the history.

        With no environment, it is of them all together.
        """

    def failure_times(
        self, series: FailureSeries, since: datetime, until: datetime
    ) -> list[tuple[datetime, int]]:
        """Return when it failed and how often, oldest first, as exactly as is still known."""

    def reclassified(
        self, config: Config, tags: Collection[str], *, after_id: int, last_id: int, since: datetime
    ) -> Iterator[list[Event]]:
        """Yield pages of the recent events to which this configuration gives one of the tags.

        Their ids lie above `after_id`, up to `last_id`. Each is classified afresh.
        """

    def active_hours(self, since: datetime) -> dict[str, list[int]]:
        """Return the epoch hours in which each feed is known to have written, in order."""

    def sample(self, series: FailureSeries) -> Event | None:
        """Return the series' latest failure, or None if its event has expired."""

    def tag_history(self, tag: str, engines: Collection[str]) -> TagHistory:
        """Return the history of the tag's own events together with these engines' corruption."""


@dataclass(frozen=True)
class Context:
    """All that a rule may look at. It has no other input, so any clock can drive it."""

    config: Config
    state: State
    history: History
    now: datetime
    catching_up: bool = False  # conditions found now belong in the catch-up summary
    muted: bool = False  # conditions found now are told to nobody
    muted_feeds: Collection[str] = ()  # nobody is told of these feeds' events
    peer: PeerView | None = None  # in a pair, and only for deciding who is told
    left_to_peer: Span | None = None  # this collector may have been away, while its peer was there

    def was_left_to_peer(self, moment: datetime) -> bool:
        """Return whether an event of this time is part of a backlog, which the peer had live."""
        span = self.left_to_peer
        return span is not None and span[0] <= moment < span[1]


def epoch_hour(moment: datetime) -> int:
    """Return the number of whole hours since 1970 began, in UTC."""
    return int(moment.timestamp() // 3600)


def start_of(hour: int) -> datetime:
    """Return the moment at which an epoch hour begins."""
    return datetime.fromtimestamp(hour * 3600, UTC)
