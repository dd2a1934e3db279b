"""What one report leaves for the next, so that findings can be new, open or resolved."""

from datetime import datetime, timedelta
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

# Reports this close together are drafts of one edition, and share their previous report.
_SAME_EDITION = timedelta(hours=12)
Moment = Annotated[datetime, Meta(tz=True)]


class Remembered(Struct, kw_only=True, omit_defaults=True):
    key: str
    title: str
    since: Moment  # of the first report that had it
    last_reported: Moment
    period: timedelta  # a much shorter one cannot show that it has stopped
    feeds: list[str] = field(default_factory=list)  # to be heard before it can be called resolved
    paths: list[str] = field(default_factory=list)  # to be scanned, likewise


class Edition(Struct):
    time: Moment
    findings: list[Remembered]


class Memory(Struct):
    version: Literal[1]
    previous: Edition | None = None
    latest: Edition | None = None
    begun: Moment | None = None  # the first draft of `latest`

    def previous_at(self, now: datetime) -> Edition | None:
        return (self.previous if self._is_draft(now) else None) or self.latest

    def adding(self, edition: Edition) -> "Memory":
        begun = self.begun if self._is_draft(edition.time) else edition.time
        return Memory(1, self.previous_at(edition.time), edition, begun)

    def _is_draft(self, now: datetime) -> bool:
        return self.begun is not None and now - self.begun < _SAME_EDITION
