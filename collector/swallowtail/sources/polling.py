"""Paces the look at every file, which finds the writes that no watcher reports."""

import time

POLL = 1.0
_POLLING_SHARE = 0.1  # of the time, however many files there are


class PollTimer:
    """Says when every file is due to be looked at."""

    def __init__(self) -> None:
        self._next = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def polled(self, began: float, cost: float) -> None:
        """A poll that began at `began` took `cost` seconds of processor time."""
        # A little early, so that a loop which sleeps for `POLL` finds the next one due.
        self._next = began + max(POLL * 0.9, cost / _POLLING_SHARE)
