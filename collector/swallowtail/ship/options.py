"""What a shipper was asked to do."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

from swallowtail.otlp.heartbeats import MAX_ENTRIES, ShipperHeartbeat
from swallowtail.sources.protocol import WantedSources

_USUAL_HEARTBEAT = timedelta(seconds=10)
_HEARTBEATS_PER_SILENCE = 4  # so that several must go missing before the host counts as silent


@dataclass(frozen=True, kw_only=True)
class ShipOptions:
    """The command's arguments, and the size of its requests."""

    wanted: WantedSources
    host: str
    folder: Path
    spool_limit: int  # in bytes
    expect_every: timedelta | None = None
    once: bool = False
    pipes: tuple[str, ...] = ()  # read in place of files, with the settings of the one source
    siblings: tuple[Path, ...] = ()  # the state folders of other pipes of the same service
    patience: float = 15.0  # seconds that a shipper which ends waits for a failing collector
    disk_reserve: int = 32 << 20  # bytes; with less free, nothing is kept for a laggard
    request_events: int = 1000
    heartbeat_entries: int = MAX_ENTRIES

    @property
    def ends(self) -> bool:
        """Return whether the shipper exits by itself, at the end of its input."""
        return self.once or bool(self.pipes)

    @property
    def patterns(self) -> set[str]:
        return {pattern for source in self.wanted.sources for pattern in source.patterns}

    @cached_property
    def journals(self) -> set[str]:
        return {each.patterns[0] for each in self.wanted.sources if each.type == "journal"}

    @property
    def environment(self) -> str | None:
        """Return the environment of its sources, if they all have the same."""
        sources = (*self.wanted.sources, *self.wanted.settings_from)
        names = {source.environment for source in sources}
        return names.pop() if len(names) == 1 else None

    def bare_heartbeat(self) -> ShipperHeartbeat:
        """Return a heartbeat with only what every one says of the shipper."""
        return ShipperHeartbeat(expect_every=self.expect_seconds, environment=self.environment)

    @property
    def expect_seconds(self) -> float | None:
        if self.expect_every is None:
            return None
        return self.expect_every.total_seconds()

    @property
    def heartbeat_seconds(self) -> float:
        """Return the time between two heartbeats."""
        interval = _USUAL_HEARTBEAT
        if self.expect_every:
            interval = min(interval, self.expect_every / _HEARTBEATS_PER_SILENCE)
        return interval.total_seconds()
