"""Finds the collectors whose part of a comparison has not reached the archive."""

from collections.abc import Collection
from datetime import datetime, timedelta

from swallowtail.common.errors import UsageError
from swallowtail.model.answers.comparison import Comparison
from swallowtail.model.answers.history import freshness
from swallowtail.reports.compare.periods import WELL_WATCHED

# Beyond `archive.every`: the wait for records that may still grow, and the write itself.
_WRITING = timedelta(minutes=15)


def needed_through(since: datetime, until: datetime, every: timedelta) -> datetime:
    """Return up to when a collector must be archived, for a verdict on this period.

    An archive is always a little behind. That much may be missing, if it is little of the period.
    """
    small_part = (until - since) * (1 - WELL_WATCHED)
    return until - min(every + _WRITING, small_part)


def stale_collectors(
    comparison: Comparison, every: timedelta, allowed: Collection[str]
) -> dict[str, datetime]:
    """Return up to when each collector is archived that lacks too much of either side."""
    if comparison.archive is None:
        return {}
    fresh = freshness(comparison.archive)
    for name in allowed:
        if name not in fresh:
            known = ", ".join(f'"{each}"' for each in fresh)
            raise UsageError(f'The archive has no collector "{name}". It has {known}.')
    needed = [
        needed_through(side.since, side.until, every)
        for side in (comparison.baseline, comparison.candidate)
        if side.since and side.until
    ]
    return {
        name: time
        for name, time in fresh.items()
        if name not in allowed and any(time < each for each in needed)
    }
