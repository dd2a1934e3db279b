"""Names the archive's files.

    date=DAY/STORE-FIRST-LAST.parquet               events
    date=DAY/standby-STORE.parquet                  a copy of those that only that standby has
    _standby/DAY/STORE-FIRST-LAST.events            all of a standby's events
    _merging/DAY.STORE-FIRST-LAST.COUNT.primary     COUNT files in one, on its way to their place
    _rollups/v1.PERIOD.SIGNATURE.KIND               a summary of a day's or a month's files
    _stores/STORE.json, STORE.MONTH.activity        whose store it is, and when its sources wrote

Users read `*/*.parquet`, or the folder as a Spark table. So whatever they must not count has
another suffix, in a folder that Spark passes over for its `_`.
"""

import re
from datetime import date
from typing import NamedTuple

ROLLUPS = "_rollups"
MERGING = "_merging"
CHECKSUMS = "checksums"  # the kind of rollup that vouches for the others, and for their events
STORES = "_stores"
_ROLLUPS = f"{ROLLUPS}/v1"  # a release that changes what a rollup holds takes the next number

_DAY = r"(?P<day>\d{4}-\d\d-\d\d)"
_STORE = r"(?P<store>[0-9a-f]+)"
_RANGE = rf"{_STORE}-(?P<first>\d+)-(?P<last>\d+)"
_EVENT_FILES = (
    re.compile(rf"date={_DAY}/{_RANGE}\.parquet"),
    re.compile(rf"_(?P<role>standby)/{_DAY}/{_RANGE}\.events"),
    re.compile(rf"{MERGING}/{_DAY}\.{_RANGE}\.(?P<count>\d+)\.(?P<role>primary|standby)"),
)
STORE_NAME = re.compile(_STORE)
ROLLUP = re.compile(rf"{_ROLLUPS}\.[\d-]+\.[0-9a-f]+\.\w+")
STANDBY_ONLY = re.compile(rf"date={_DAY}/standby-{_STORE}\.parquet")
CARD = re.compile(rf"{STORES}/{_STORE}\.json")
ACTIVITY = re.compile(rf"{STORES}/{_STORE}\.(?P<month>\d{{4}}-\d\d)\.activity")


class EventFile(NamedTuple):
    """One store's events of one day, within a range of ids."""

    day: date
    store: str
    first: int
    last: int
    is_standby: bool = False
    merges: int = 0  # how many files it is about to replace

    @property
    def name(self) -> str:
        stem = f"{self.store}-{self.first:012}-{self.last:012}"
        if self.merges:
            role = "standby" if self.is_standby else "primary"
            return f"{MERGING}/{self.day}.{stem}.{self.merges}.{role}"
        if self.is_standby:
            return f"_standby/{self.day}/{stem}.events"
        return f"date={self.day}/{stem}.parquet"

    @property
    def in_place(self) -> "EventFile":
        """Return what a merged file is once it has replaced the others."""
        return self._replace(merges=0)

    def covers(self, other: "EventFile") -> bool:
        is_alike = (self.day, self.store) == (other.day, other.store)
        return is_alike and self.first <= other.first and other.last <= self.last


def event_file(name: str) -> EventFile | None:
    """Return what a name says of a file of events, or None if it is another file's."""
    for pattern in _EVENT_FILES:
        match = pattern.fullmatch(name)
        if match is None:
            continue
        parts = match.groupdict()
        try:
            day = date.fromisoformat(parts["day"])
        except ValueError:  # domain: info - Swallowtail wrote no such folder
            return None
        file = EventFile(
            day,
            parts["store"],
            int(parts["first"]),
            int(parts["last"]),
            is_standby=parts.get("role") == "standby",
            merges=int(parts.get("count", 0)),
        )
        return file if file.name == name else None
    return None


def folders_of(day: date) -> list[str]:
    """Return the folders that may hold events of a day."""
    return [MERGING, f"_standby/{day}", f"date={day}"]


def rollup(period: str, signature: str, kind: str) -> str:
    return f"{_ROLLUPS}.{period}.{signature}.{kind}"


def standby_only(day: date, store: str) -> str:
    return f"date={day}/standby-{store}.parquet"


def card(store: str) -> str:
    return f"{STORES}/{store}.json"


def activity(store: str, month: str) -> str:
    return f"{STORES}/{store}.{month}.activity"
