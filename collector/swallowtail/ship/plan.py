"""What a shipper was asked to do."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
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
    def patterns(self) -> set[str]:
        return {pattern for source in self.wanted.sources for pattern in source.patterns}

    @cached_property
    def journals(self) -> set[str]:
        return {each.patterns[0] for each in self.wanted.sources if each.type == "journal"}

    @property
    def expected(self) -> float | None:
        """`expect_every` in seconds."""
        return self.expect_every.total_seconds() if self.expect_every else None

    @property
    def beat_every(self) -> float:
        """Several heartbeats must go missing before the host counts as silent."""
        return min(_BEAT, (self.expect_every or 4 * _BEAT) / 4).total_seconds()
