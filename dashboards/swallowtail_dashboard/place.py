"""Where the reader is. The time range, the zone and every filter live in the URL."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from swallowtail.clock import format_duration, parse_duration, system_clock
from swallowtail.model.search import LONGEST
from swallowtail_dashboard.wording import Times, moment

RANGES = ("1h", "6h", "24h", "7d", "30d", "90d")
DEFAULT_RANGE = "7d"
FIRST_PAGE = {"after": None, "before": None, "page": None}  # where a reader is in a list
_MARGIN = timedelta(minutes=10)
_CARRIED = ("range", "from", "to", "tz")  # from page to page


class Place:
    """A value that makes no sense is replaced by the default, and named in `complaints`."""

    def __init__(self, page: str, query: Mapping[str, str], browser_zone: str | None) -> None:
        self.page = page
        self.query = {key: value[:LONGEST] for key, value in query.items() if value}
        self.complaints: list[str] = []
        self.zone = self._zone(browser_zone)
        self.between = self._between()
        self.range = None if self.between else self._range()

    def get(self, name: str) -> str | None:
        return self.query.get(name)

    def given(self, *names: str) -> dict[str, str]:
        return {name: self.query[name] for name in names if name in self.query}

    @property
    def period(self) -> dict[str, Any]:
        """The range as the collector's calls take it."""
        if not self.between:
            return {"since": self.range, "zone": self.zone.key}
        since, until = self.between
        return {
            "since": since.isoformat(),
            "until": until and until.isoformat(),
            "zone": self.zone.key,
        }

    @property
    def period_name(self) -> str:
        if self.between:
            since, until = self.between
            if until is None:
                return f"since {self._name_of(since)}"
            return f"{self._name_of(since)} to {self._name_of(until)}"
        span = parse_duration(self.range or DEFAULT_RANGE)
        names = {"1h": "hour", "6h": "6 hours", "24h": "24 hours"}
        whole = f"{span.days} days" if span.days > 1 and not span.seconds else format_duration(span)
        return f"last {names.get(self.range or '', whole)}"

    def _name_of(self, time: datetime) -> str:
        return Times(self.zone, system_clock()).short(time, seconds=bool(time.second))

    def link(self, page: str, /, **params: object) -> str:
        """To another page, in the same range and zone. None takes a parameter out."""
        kept: dict[str, object] = {**self.given(*_CARRIED), **params}
        query = urlencode({k: v for k, v in kept.items() if v is not None}, safe=":/")
        return f"./{page}{'?' if query else ''}{query}"

    def here(self, /, **changes: object) -> str:
        """To this page with some parameters changed, from the start of its list."""
        return self.link(self.page, **{**self.query, **FIRST_PAGE, **changes})

    def _zone(self, browser_zone: str | None) -> ZoneInfo:
        for name in filter(None, (self.get("tz"), browser_zone)):
            try:
                return ZoneInfo(name)
            except (KeyError, ValueError, OSError):  # domain: info - the page says so
                if name == self.get("tz"):
                    self._complain("tz", "a time zone")
        return ZoneInfo("UTC")

    def _range(self) -> str:
        try:
            if parse_duration(written := self.get("range") or DEFAULT_RANGE):
                return written
        except ValueError:  # domain: info - the page says so
            pass
        self._complain("range", "a time range")
        return DEFAULT_RANGE

    def _between(self) -> tuple[datetime, datetime | None] | None:
        since, until = self._moment("from"), self._moment("to")
        if until and not since:
            self.complaints.append('A time range with "to" needs "from" as well.')
        return (since, until) if since else None

    def _moment(self, name: str) -> datetime | None:
        if name not in self.query:
            return None
        try:
            time = datetime.fromisoformat(self.query[name])
            # Never in the browser's zone: a link must mean the same range to all who open it.
            written_in = self.zone if self.get("tz") else UTC
            time = time.replace(tzinfo=time.tzinfo or written_in)
            return time.astimezone(UTC).astimezone(self.zone)
        except (ValueError, OverflowError):  # domain: info - the page says so
            self._complain(name, "a time")
            return None

    def _complain(self, name: str, kind: str) -> None:
        self.complaints.append(f'"{self.query.pop(name)}" is not {kind}, so it was left out.')


def between(since: datetime, until: datetime | None) -> dict[str, str | None]:
    """Return the parameters of a range with a fixed start. With no end, it runs on."""
    return {"range": None, "from": _written(since), "to": _written(until) if until else None}


def _written(time: datetime) -> str:
    precision = "auto" if time.second or time.microsecond else "minutes"
    return time.astimezone(UTC).replace(tzinfo=None).isoformat(timespec=precision) + "Z"


def around(episode: Mapping[str, Any]) -> dict[str, str | None]:
    """The range of an alert's or a specimen's events."""
    first, last = (
        moment(episode[key]).replace(second=0, microsecond=0) for key in ("first_seen", "last_seen")
    )
    try:
        return between(first - _MARGIN, last + _MARGIN)
    except OverflowError:  # domain: info - events dated year 1 or 9999 get no range of their own
        return {}
