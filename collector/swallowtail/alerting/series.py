"""A series of hourly failures, which the trend rules judge."""

from datetime import datetime, timedelta

from msgspec import Struct, field

HISTORY = timedelta(weeks=5)
# A series that has not failed for this long is looked at only while it has an open alert.
RECENT = timedelta(days=2)
# Fewer extra failures than this are a handful, however unlikely.
FEWEST_FAILURES = 10


class Scope(Struct, frozen=True, omit_defaults=True):
    """Which of a tag's failures a series counts. With nothing set, all of them."""

    host: str | None = None
    service: str | None = None
    version: str | None = None

    @property
    def names(self) -> dict[str, str]:
        given = {"host": self.host, "service": self.service, "version": self.version}
        return {kind: name for kind, name in given.items() if name is not None}

    def __str__(self) -> str:
        words = {"host": "on", "service": "in", "version": "in release"}
        return " ".join(f"{words[kind]} {name}" for kind, name in self.names.items())


WHOLE = Scope()


class Series(Struct, kw_only=True):
    """The failures of one tag, or of one fingerprint among the untagged, within a scope."""

    key: str
    tag: str | None
    scope: Scope = WHOLE
    failures: dict[int, int] = field(default_factory=dict)  # by epoch hour
    feeds: list[str] = field(default_factory=list)
    hosts: list[str] = field(default_factory=list)  # where it has failed recently
    services: list[str] = field(default_factory=list)
    last_seen: datetime | None = None
    known_from: int = 0  # the epoch hour before which its scope may not have existed
    peers: int = 0  # for a part, how many hosts, services and releases its tag is tested on
    members: int = 1  # for a release, how many hosts have run it
    released: int | None = None  # for a release, the epoch hour of its first event
    has_parts: bool = False  # whether its failures differ in host, service or version
