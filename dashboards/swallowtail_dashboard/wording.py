"""Numbers, times and examples as the pages word them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Any

from swallowtail.clock import format_duration
from swallowtail.model.ahead import Ahead

_NAMED = 3


def number(value: float) -> str:
    """Exact while that is easy to read."""
    for size, unit in ((1e9, "B"), (1e6, "M")):
        if value >= size:
            return (
                f"{value / size:.3g}{unit}" if value < 999 * size else f"{value / size:,.0f}{unit}"
            )
    return f"{value:,.0f}"


def rate(value: float) -> str:
    return number(value) if value >= 100 else f"{value:.3g}" if value >= 10 else f"{value:.2g}"


def percent(part: float, whole: float) -> str:
    """It says 0% and 100% only when they are exact."""
    if not whole:
        return "–"
    share = 100 * part / whole
    return "<1%" if 0 < share < 1 else ">99%" if 99 < share < 100 else f"{share:.0f}%"


def size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def change(now: float, before: float | None) -> tuple[str, str]:
    """The direction and the words. A change that chance explains has no direction."""
    if before is None:
        return "flat", "–"
    before = round(before)
    if not before:
        return ("up", "▲ new") if now else ("flat", "–")
    ratio = now / before
    words = f"{ratio:,.1f}×" if ratio >= 2 else f"{ratio - 1:+.0%}".replace("-", "−")
    if abs(now - before) <= max(3 * (now + before) ** 0.5, 0.1 * before):
        return "flat", "0%" if abs(ratio - 1) < 0.005 else words
    return ("up", f"▲ {words}") if ratio > 1 else ("down", f"▼ {words}")


def gist(event: Mapping[str, Any] | None) -> str:
    """What went wrong, in a line."""
    if not event:
        return ""
    error = ": ".join(filter(None, (event["error_type"], event["error"])))
    message = "" if event["message"] in (event["tag"], event["error"]) else event["message"]
    return " · ".join(filter(None, (message, error)))[:300]


def some(names: Sequence[str]) -> str:
    """Return the first few names whole, and how many more there are."""
    rest = len(names) - _NAMED
    return ", ".join(names[:_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")


def clock_note(ahead: Mapping[str, Any]) -> str:
    return Ahead(**ahead).describe(some(ahead["hosts"]))


def moment(value: str | datetime) -> datetime:
    return datetime.fromisoformat(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Times:
    zone: tzinfo
    now: datetime

    def local(self, value: str | datetime) -> datetime:
        try:
            return moment(value).astimezone(self.zone)
        except OverflowError:  # domain: info - a log's year 1 or 9999 stays in UTC
            return moment(value)

    def short(self, value: str | datetime, seconds: bool = False) -> str:
        local = self.local(value)
        year = "" if local.year == self.local(self.now).year else f" {local.year}"
        return f"{local:%b %-d}{year}, {local:%H:%M}" + (f":{local:%S}" if seconds else "")

    def full(self, value: str | datetime) -> str:
        return f"{self.local(value):%a %Y-%m-%d %H:%M:%S %Z}"

    def ago(self, value: str | datetime) -> str:
        span = self.now - moment(value)
        if abs(span.total_seconds()) < 60:
            return "just now" if span.total_seconds() > -2 else "in under a minute"
        words = format_duration(span).split()[0]
        return f"{words} ago" if span.total_seconds() > 0 else f"in {words}"

    def days_since(self, value: str | datetime) -> int:
        return max((self.now - moment(value)).days, 0)
