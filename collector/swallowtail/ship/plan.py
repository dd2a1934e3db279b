"""What a shipper was asked to do."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from swallowtail.sources.discovery import Wanted

_BEAT = timedelta(seconds=10)


@dataclass(frozen=True)
class Plan:
    wanted: Wanted
    host: str
    folder: Path
    spool_limit: int  # in bytes
    expect_every: timedelta | None
    once: bool = False

    @property
    def beat_every(self) -> float:
        """Several heartbeats must go missing before the host counts as silent."""
        return min(_BEAT, (self.expect_every or 4 * _BEAT) / 4).total_seconds()
