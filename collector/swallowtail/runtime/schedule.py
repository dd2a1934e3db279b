"""Which rules a step runs besides those on its events."""

from datetime import datetime, timedelta
from typing import NamedTuple

from swallowtail.alerting.evaluate import REVIEW_EVERY
from swallowtail.alerting.telling import CATCH_UP_HOLD

_TICK_EVERY = timedelta(seconds=1)


class Due(NamedTuple):
    tick: bool = False
    review: bool = False
    catching_up: bool = False  # what they find belongs in the catch-up summary


class Schedule:
    """Half-read history would mislead the rules that watch the clock, so they wait for the rest."""

    def __init__(self, *, resident: bool) -> None:
        self._resident = resident
        self._ticked: datetime | None = None
        self._reviewed: datetime | None = None
        self._behind_since: datetime | None = None

    def due(self, now: datetime, *, behind: bool, read_old: bool, finishing: bool) -> Due:
        if behind or read_old:
            self._behind_since = self._behind_since or now
        if self._behind_since and not behind:
            self._behind_since = None
            due = Due(tick=True, review=True, catching_up=True)
        elif self._behind_since:
            # A long catch-up must not hide a fault for ever.
            since = max(self._behind_since, self._ticked or self._behind_since)
            overdue = _has_passed(CATCH_UP_HOLD, since, now)
            due = Due(tick=self._resident and overdue, catching_up=True)
        elif finishing:
            due = Due(tick=True, review=True)
        else:
            due = Due(
                tick=self._resident and _has_passed(_TICK_EVERY, self._ticked, now),
                review=self._resident and _has_passed(REVIEW_EVERY, self._reviewed, now),
            )
        self._ticked = now if due.tick else self._ticked
        self._reviewed = now if due.review else self._reviewed
        return due


def _has_passed(span: timedelta, last: datetime | None, now: datetime) -> bool:
    """A clock that was set back counts too."""
    return last is None or abs(now - last) >= span
