"""Reads the common spellings of time."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from swallowtail.model.reading import Flaw

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# Only abbreviations with one meaning in common use; "CST" and "IST" have several.
_OFFSETS = {
    **dict.fromkeys(("Z", "UTC", "GMT", "WET"), 0),
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
    "EET": 2,
    "EEST": 3,
    "MSK": 3,
    "JST": 9,
    "KST": 9,
    "AEST": 10,
    "AEDT": 11,
    "EST": -5,
    "EDT": -4,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
}
_MONTH = "(?i:" + "|".join(MONTHS) + r")[a-z]{0,6}"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_ZONE = rf"Z\b| ?[+-]\d\d(?::?\d\d)?\b| (?:{'|'.join(list(_OFFSETS)[1:])}|CST|CDT|IST)\b"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,:]\d{1,9})?)?(?:[ \u202f]?[AaPp][Mm]\b)?"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|{_WEEKDAY}(?:\d\d?[-/ ]{_MONTH}[-/ ]\d{{4}}|{_MONTH} {{1,2}}\d\d?(?:,? \d{{4}})?)"
)
# A stamp at the start of a text line. It has no groups, so that layouts can embed it.
STAMP = (
    rf"[A-Z][a-z]{{2}} {_MONTH} {{1,2}}\d\d? {_TIME}(?:{_ZONE})? 20\d\d\b|"  # `date` and `ctime`
    rf"(?:{_DATE})(?:[T:_]|,? {{1,2}}){_TIME}(?:{_ZONE}){{0,2}}"
    r"|\d\d:\d\d:\d\d(?:[.,]\d{1,9})?|1\d{9}(?:\.\d{1,9}|\d{3}|\d{6}|\d{9})?(?![\w.])"
)

_PARTS = re.compile(
    rf"(?:(?P<date>{_DATE})(?:[T:_]|,? +))?(?P<time>{_TIME})(?: (?:GMT|UTC)(?=[+-]))?"
    rf"(?P<zone>{_ZONE})?(?:{_ZONE})?"
    r"(?: (?P<year>20\d\d)\b)?"
)
_NUMBER = re.compile(r"\d{9,19}(?:\.\d+)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST, _LATEST = 1971, 2200


class _Ambiguous(ValueError):
    pass


def read_time(stamp: object, zone: tzinfo, order: str | None, near: datetime) -> datetime | Flaw:
    """The moment in UTC. What the stamp leaves out is taken to be nearest to `near`."""
    try:
        moment = _read(stamp, zone, order, near)
        if moment.tzinfo is not UTC:
            moment = (moment if moment.tzinfo else _place(moment, zone, near)).astimezone(UTC)
    except _Ambiguous:  # domain: info - the flaw is counted and shown
        return Flaw.AMBIGUOUS_DATE
    except (ValueError, OverflowError):  # domain: info - the flaw is counted and shown
        return Flaw.BAD_TIME
    return moment if _EARLIEST <= moment.year <= _LATEST else Flaw.BAD_TIME


def _read(stamp: object, zone: tzinfo, order: str | None, near: datetime) -> datetime:
    if isinstance(stamp, str):
        if stamp[4:5] == "-" or stamp[8:9] == "T":
            try:
                return datetime.fromisoformat(stamp)
            except ValueError:  # domain: info - the slower reading below knows more spellings
                pass
        stamp = stamp.strip()
        if not _NUMBER.fullmatch(stamp):
            return _spelled_out(stamp, zone, order, near)
        stamp = float(stamp) if "." in stamp else int(stamp)
    if isinstance(stamp, int | float):
        return _from_epoch(stamp)
    if isinstance(stamp, datetime):
        return stamp
    raise ValueError(stamp)


def _from_epoch(number: float) -> datetime:
    """Seconds, milliseconds, microseconds or nanoseconds, told apart by size."""
    if number >= 1e17:
        return _EPOCH + timedelta(microseconds=number // 1000)
    scale = 1 if number >= 1e14 else 1000 if number >= 1e11 else 1_000_000
    return _EPOCH + timedelta(microseconds=round(number * scale))


def _spelled_out(stamp: str, zone: tzinfo, order: str | None, near: datetime) -> datetime:
    parts = _PARTS.match(stamp)
    if not parts:
        raise ValueError(stamp)
    clock = _time_of_day(parts["time"])
    days = _days(parts["date"], parts["year"], order, near)
    moments = [(day + clock).replace(tzinfo=_zone(parts["zone"])) for day in days]
    placed = [moment if moment.tzinfo else _place(moment, zone, near) for moment in moments]
    return min(placed, key=lambda moment: abs(moment - near))


def _time_of_day(text: str) -> timedelta:
    hour, minute, second, fraction = [*re.findall(r"\d+", text), "0", "0"][:4]
    hours = int(hour)
    if text[-1] in "Mm":
        hours = hours % 12 + (12 if text[-2] in "Pp" else 0)
    if hours > 24 or int(minute) > 59 or int(second) > 60:
        raise ValueError(text)
    micro = int(fraction[:6].ljust(6, "0"))
    return timedelta(hours=hours, minutes=int(minute), seconds=int(second), microseconds=micro)


def _days(date: str | None, year: str | None, order: str | None, near: datetime) -> list[datetime]:
    """The midnights that the date may mean."""
    if date is None:
        today = _midnight(near.year, near.month, near.day)
        return [today + timedelta(days=step) for step in (-1, 0, 1)]
    numbers = [int(number) for number in re.findall(r"\d+", date)]
    if not (name := re.search(_MONTH, date)):
        return [_numeric_day(numbers, order)]
    month = MONTHS.index(name[0][:3].lower()) + 1
    if year or len(numbers) > 1:
        return [_midnight(int(year or numbers[1]), month, numbers[0])]
    leap_day = (month, numbers[0]) == (2, 29)
    years = [near.year // 4 * 4] if leap_day else range(near.year - 1, near.year + 2)
    return [_midnight(each, month, numbers[0]) for each in years]


def _numeric_day(numbers: list[int], order: str | None) -> datetime:
    first, second, third = numbers
    if first > 31:
        return _midnight(first, second, third)
    if order is None and first != second and max(first, second) <= 12:
        raise _Ambiguous
    day_first = order == "dmy" if order else first > 12
    day, month = (first, second) if day_first else (second, first)
    return _midnight(third if third > 99 else 2000 + third, month, day)


def _midnight(year: int, month: int, day: int) -> datetime:
    return datetime(year, month, day)  # noqa: DTZ001 - its zone is added with its time of day


def _zone(text: str | None) -> tzinfo | None:
    text = (text or "").strip()
    if text in _OFFSETS:
        return timezone(timedelta(hours=_OFFSETS[text]))
    if not text.startswith(("+", "-")):
        return None
    offset = timedelta(hours=int(text[1:3]), minutes=int(text[3:].lstrip(":") or 0))
    return timezone(-offset if text[0] == "-" else offset)


def _place(naive: datetime, zone: tzinfo, near: datetime) -> datetime:
    """In the hour that repeats when summer time ends, the nearer reading wins."""
    first = naive.replace(tzinfo=zone)
    if zone is UTC:
        return first
    second = first.replace(fold=1)
    if first.utcoffset() == second.utcoffset():
        return first
    return min(first.astimezone(UTC), second.astimezone(UTC), key=lambda each: abs(each - near))
