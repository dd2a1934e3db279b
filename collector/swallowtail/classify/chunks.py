"""Hold what the classifier is told about a chunk of records, and what it returns for one."""

import socket
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cache
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from swallowtail.config.sources import Source
from swallowtail.model.containers import Container
from swallowtail.model.events import Event
from swallowtail.model.reading import Flaw

if TYPE_CHECKING:  # Arrow is slow to import
    from swallowtail.model.blocks import EventBlock


@dataclass(slots=True)
class ReadContext:
    """Say where some records come from, and what holds for those that do not say otherwise."""

    source: Source
    path: str
    service: str
    received: datetime
    written: datetime  # the latest that a record can have been written
    first_line: int = 1
    catch_up: bool = False
    feed: str = ""
    old_before: datetime | None = None  # an event from before this is backlog, and so catch-up
    rereading: bool = False  # the first record has been stored before
    is_inside_prefix: bool = False  # each record has a prefix, which may have a stamp too
    host: str = ""
    container: Container | None = None  # the one that all of the records are from
    zone: tzinfo = field(init=False)

    def __post_init__(self) -> None:
        self.service = self.source.service or self.service
        self.host = self.source.host or self.host or _machine_name()
        self.zone = _zone(self.source.timezone)


@dataclass
class ClassifiedChunk:
    """Hold a chunk's events and flaws. Lines are numbered as in the file, and ids are still 0."""

    lines: int = 0
    events: list[Event] = field(default_factory=list)
    blocks: list["EventBlock"] = field(default_factory=list)  # more events, all from closed lines
    flaws: list[tuple[int, Flaw]] = field(default_factory=list)  # each with its line
    # The first and last lines of longer records, if the chunk is being read again.
    spans: list[tuple[int, int]] = field(default_factory=list)
    open_lines: int = 0  # how many lines at the end more lines may change

    @property
    def size(self) -> int:
        """Return the number of events, with those in blocks."""
        return len(self.events) + sum(map(len, self.blocks))


@cache
def _machine_name() -> str:
    return socket.gethostname()


@cache
def _zone(name: str | None) -> tzinfo:
    if name is None:
        return _local_zone()
    return UTC if name == "UTC" else ZoneInfo(name)


def _local_zone() -> tzinfo:
    import tzlocal  # it costs start-up time, and only a source with no `timezone` needs it

    try:
        local = tzlocal.get_localzone()
    except (LookupError, ValueError, OSError):  # domain: info - TZ holds a rule, not a name
        return datetime.now().astimezone().tzinfo or UTC
    if str(local) in ("UTC", "Etc/UTC"):
        return UTC
    return local
