"""Which events a count, a chart or a list is of."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from swallowtail.model.bars import whole_hour
from swallowtail.model.marker_tags import MARKER_KEY
from swallowtail.model.search import Search
from swallowtail.store.merged_issues import OF_ISSUE
from swallowtail.store.search import matching
from swallowtail.store.specimens import OF_SPECIMEN
from swallowtail.store.sql import Sql, all_of

FURTHEST_ZONE = timedelta(hours=27)  # a wrong time zone is off by 26 hours at most
_AMONG = f"(array_contains(?, tag) OR (contains(tag, '#') AND array_contains(?, {MARKER_KEY})))"


def trusted_until(now: datetime) -> datetime:
    """Return the latest hour that a wrong clock or time zone can explain in a stamp."""
    return whole_hour(now + FURTHEST_ZONE)


class Horizon(NamedTuple):
    """The hour beyond which a range that runs up to the present stops trusting a stamp.

    Such a range takes in events that are stamped ahead of the clock. One that is dated years ahead
    would be in every such range for good, so beyond `at` it counts only if it arrived in the range.
    """

    at: datetime  # a whole hour
    arrived_since: datetime

    @classmethod
    def of(cls, since: datetime, now: datetime) -> "Horizon | None":
        """Return the horizon of the range from `since` up to the present."""
        if since > now:  # such a range asks for the very events that are dated ahead
            return None
        return cls(trusted_until(now), since)


@dataclass(frozen=True)
class EventFilter:
    """Selects the events that pass every test that is set. The range is [since, until)."""

    id: int | None = None
    tag: str | None = None
    host: str | None = None
    service: str | None = None
    environment: str | None = None
    namespace: str | None = None
    pod: str | None = None
    container: str | None = None
    node: str | None = None
    issue: str | None = None  # with those that are merged into it
    fingerprint: str | None = None
    version: str | None = None
    failure: bool | None = None
    corruption: bool = False
    engine: str | None = None
    database: str | None = None
    specimen: str | None = None  # its id
    since: datetime | None = None
    until: datetime | None = None
    horizon: Horizon | None = None
    search: Search | None = None
    among: list[str] | None = None  # tags, and keys of markers; a domain is looked up as these
    not_among: list[str] | None = None
    tagged: bool | None = None
    versioned: bool | None = None
    traced: bool = False

    @property
    def needs_events(self) -> bool:
        """Whether it asks about something that the hourly rollup does not keep."""
        return bool(
            self.id is not None
            or self.failure is False
            or self.search
            or self.traced
            or self.corruption
            or self.engine
            or self.database
            or self.specimen
            or self.namespace
            or self.pod
            or self.container
            or self.node
            # The rollup keeps the fingerprints of untagged failures alone.
            or (self.fingerprint and self.tagged is not False)
        )

    def at_any_time(self) -> "EventFilter":
        return replace(self, since=None, until=None, horizon=None)

    def where(self, time: str = "time") -> Sql:
        """Return the SQL test. `time` names the column that the range is of.

        But for the tests of `issue` and `specimen`, it is also valid on Spark.
        """
        candidates: dict[str, object] = {
            "id = ?": self.id,
            "tag = ?": self.tag,
            "host = ?": self.host,
            "service = ?": self.service,
            "environment = ?": self.environment,
            "namespace = ?": self.namespace,
            "pod = ?": self.pod,
            "container = ?": self.container,
            "node = ?": self.node,
            OF_ISSUE: self.issue,
            "fingerprint = ?": self.fingerprint,
            "version = ?": self.version,
            "failure = ?": self.failure,
            "database = ?": self.database,
            f"{time} >= ?": self.since,
            f"{time} < ?": self.until,
            "(tag IS NOT NULL) = ?": self.tagged,
            "(version IS NOT NULL) = ?": self.versioned,
            "(origin IS NOT NULL) = ?": self.traced or None,
            "(corruption IS NOT NULL) = ?": self.corruption or None,
            "corruption = ?": self.engine,
            OF_SPECIMEN: self.specimen,
        }
        tests = [
            Sql(test, [value]) for test, value in candidates.items() if value not in (None, "")
        ]
        # No tag is empty, and a list needs a member to have a type.
        if self.among is not None:
            tests.append(Sql(_AMONG, [["", *self.among]] * 2))
        if self.not_among is not None:
            tests.append(Sql(f"NOT {_AMONG}", [["", *self.not_among]] * 2))
        if self.horizon:
            tests.append(Sql(f"({time} < ? OR received >= ?)", list(self.horizon)))
        if self.search:
            tests.append(matching(self.search))
        return all_of(*tests)
