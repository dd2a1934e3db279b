"""How long another server has asked us to wait."""

import math
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

_LONGEST_WAIT = 24 * 3600.0


def retry_after(header: str | None, now: datetime) -> float | None:
    """Return the seconds that a `Retry-After` header asks for, as a number or as a date."""
    try:
        moment = parsedate_to_datetime(header or "")
    except (ValueError, OverflowError):  # domain: info - not a date, so seconds or nothing
        return seconds_to_wait(header)
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return seconds_to_wait((moment - now).total_seconds())


def seconds_to_wait(value: Any) -> float | None:
    """Return `value` as a wait of a day at most, or None if it is no number."""
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):  # domain: info - the caller's backoff applies
        return None
    if not math.isfinite(seconds):
        return None
    return min(max(seconds, 0.0), _LONGEST_WAIT)
