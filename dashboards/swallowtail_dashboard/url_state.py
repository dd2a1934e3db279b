"""Reads and writes the URL, which holds the time range, the zone and every filter."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from math import ceil
from typing import NamedTuple
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from swallowtail.common.clock import format_duration, parse_duration, system_clock
from swallowtail.model.issues import is_archived
from swallowtail.model.search import LONGEST
from swallowtail_dashboard.formatting import TimeFormat

RANGES = ("1h", "6h", "24h", "7d", "30d", "90d")
ARCHIVE_RANGES = ("24h", "7d", "30d", "90d", "365d")  # its last hour is seldom written yet
FIRST_PAGE = {"after": None, "before": None, "page": None}  # these take a list back to its start
_DEFAULT_RANGE = "7d"
_RANGE_NAMES = {"1h": "hour", "6h": "6 hours", "24h": "24 hours"}
_LAST_PAGE = 10**9
_MARGIN = timedelta(minutes=10)
_CARRIED = ("range", "from", "to", "tz")  # from page to page
_HISTORY_PAGES = ("issues", "trends", "corruption", "events")  # the archive can answer for these
# Each of these means something only in the source that gave it.
_OF_ONE_SOURCE = ("id", "at", "issue", "specimen", "state", "assignee", "make")


class FixedRange(NamedTuple):
    """A range that starts at a given time. With no end, it runs up to the present."""

    since: datetime
    until: datetime | None


class ListPage(NamedTuple):
    """The part of a list that is shown."""

    rows: Sequence[object]
    number: int
    pages: int
    total: int  # rows, on all pages


class UrlState:
    """The page and the parameters that the reader is looking at.

    A value that makes no sense is replaced by the default, and named in `complaints`.
    """

    def __init__(self, path: str, query: Mapping[str, str], browser_zone: str | None) -> None:
        self.path = path
        self.query = {key: value[:LONGEST] for key, value in query.items() if value}
        self.complaints: list[str] = []
        self.from_archive = self._read_source()
        self.zone = self._read_zone(browser_zone)
        self.fixed = self._read_fixed_range()
        self.range = None if self.fixed else self._read_range()  # a length, up to the present

    def get(self, name: str) -> str | None:
        return self.query.get(name)

    def given(self, *names: str) -> dict[str, str]:
        """Return those of these parameters that the URL has."""
        return {name: self.query[name] for name in names if name in self.query}

    def one_of(self, name: str, options: Sequence[str]) -> str:
        """Return a parameter that has a few fixed options. The first is its default."""
        chosen = self.query.get(name, "")
        return chosen if chosen in options else options[0]

    @property
    def page_number(self) -> int:
        """Which page of a list is asked for, from 1."""
        asked = self.query.get("page", "")
        if not asked.isdecimal():
            return 1
        return min(max(int(asked), 1), _LAST_PAGE)

    def page_of(self, rows: Sequence[object], size: int) -> ListPage:
        """Return the page of a list that is asked for, or its last one if it is not that long."""
        pages = max(ceil(len(rows) / size), 1)
        number = min(self.page_number, pages)
        return ListPage(rows[(number - 1) * size : number * size], number, pages, len(rows))

    @property
    def period(self) -> dict[str, str | None]:
        """The range and the zone, as the parameters of a call."""
        params = {"since": self.range, "zone": self.zone.key}
        if self.fixed:
            params["since"] = self.fixed.since.isoformat()
            if self.fixed.until:
                params["until"] = self.fixed.until.isoformat()
        return params

    @property
    def period_name(self) -> str:
        """The range in words, such as "last 7 days"."""
        if self.fixed:
            since, until = self.fixed
            if until is None:
                return f"since {self._name_of(since)}"
            return f"{self._name_of(since)} to {self._name_of(until)}"
        if self.range in _RANGE_NAMES:
            return f"last {_RANGE_NAMES[self.range]}"
        span = parse_duration(self.range or _DEFAULT_RANGE)
        if span.days > 1 and not span.seconds:
            return f"last {span.days} days"
        return f"last {format_duration(span)}"

    def link(self, path: str, /, **params: object) -> str:
        """Return a link to a page, in the same range and zone. None takes a parameter out."""
        carried = (*_CARRIED, "source") if path in _HISTORY_PAGES else _CARRIED
        merged = {**self.given(*carried), **params}
        query = {key: value for key, value in merged.items() if value is not None}
        if not query:
            return f"./{path}"
        return f"./{path}?{urlencode(query, safe=':/')}"

    def here(self, /, **changes: object) -> str:
        """Return a link to this page with some parameters changed, from the start of its list."""
        return self.link(self.path, **{**self.query, **FIRST_PAGE, **changes})

    @property
    def has_history(self) -> bool:
        """Whether the archive can answer for this page."""
        return self.path in _HISTORY_PAGES

    def in_source(self, *, archive: bool, **changes: object) -> str:
        """Return a link to this page as the archive has it, or as this collector does."""
        if archive == self.from_archive:
            return self.here()
        source = "archive" if archive else None
        return self.here(**{**dict.fromkeys(_OF_ONE_SOURCE), "source": source, **changes})

    def _read_source(self) -> bool:
        """Return whether the page is of the archive, as it is when it names one of its issues."""
        names = self.given("id", "issue").values()
        if any(is_archived(name.upper()) for name in names):
            self.query["source"] = "archive"
        if self.get("source") not in (None, "archive"):
            self._drop("source", "a source")
        if not self.has_history:
            self.query.pop("source", None)
        return "source" in self.query

    def _name_of(self, time: datetime) -> str:
        return TimeFormat(self.zone, system_clock()).short(time, seconds=bool(time.second))

    def _read_zone(self, browser_zone: str | None) -> ZoneInfo:
        for name in filter(None, (self.get("tz"), browser_zone)):
            try:
                return ZoneInfo(name)
            except (KeyError, ValueError, OSError):  # domain: info - the page says so
                if name == self.get("tz"):
                    self._drop("tz", "a time zone")
        return ZoneInfo("UTC")

    def _read_range(self) -> str:
        written = self.get("range") or _DEFAULT_RANGE
        try:
            if parse_duration(written):
                return written
        except ValueError:  # domain: info - the page says so
            pass
        self._drop("range", "a time range")
        return _DEFAULT_RANGE

    def _read_fixed_range(self) -> FixedRange | None:
        since = self._read_time("from")
        until = self._read_time("to")
        if since:
            return FixedRange(since, until)
        if until:
            self.complaints.append('A time range with "to" needs "from" as well.')
        return None

    def _read_time(self, name: str) -> datetime | None:
        if name not in self.query:
            return None
        # Never the browser's zone: a link must mean the same range to all who open it.
        written_in = self.zone if self.get("tz") else UTC
        try:
            time = datetime.fromisoformat(self.query[name])
            time = time.replace(tzinfo=time.tzinfo or written_in)
            return time.astimezone(UTC).astimezone(self.zone)
        except (ValueError, OverflowError):  # domain: info - the page says so
            self._drop(name, "a time")
            return None

    def _drop(self, name: str, expected: str) -> None:
        """Take a parameter out, and complain that it is not what was expected."""
        self.complaints.append(f'"{self.query.pop(name)}" is not {expected}, so it was left out.')


def fixed_range(since: datetime, until: datetime | None) -> dict[str, str | None]:
    """Return the URL parameters for a range with a fixed start."""
    return {"range": None, "from": _written(since), "to": _written(until) if until else None}


def range_around(first: datetime, last: datetime) -> dict[str, str | None]:
    """Return the URL parameters for a range of whole minutes that holds these times with room."""
    try:
        since = first.replace(second=0, microsecond=0) - _MARGIN
        until = last.replace(second=0, microsecond=0) + _MARGIN
    except OverflowError:  # domain: info - events dated year 1 or 9999 get no range of their own
        return {}
    return fixed_range(since, until)


def _written(time: datetime) -> str:
    precision = "auto" if time.second or time.microsecond else "minutes"
    return time.astimezone(UTC).replace(tzinfo=None).isoformat(timespec=precision) + "Z"
