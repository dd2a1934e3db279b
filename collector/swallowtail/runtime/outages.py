"""Turns a background task's failures into one `pipeline` alert, and one line in the log."""

from datetime import datetime, timedelta

from swallowtail.logs import log
from swallowtail.runtime.collector import Collector

_GRACE = timedelta(minutes=1)


class Outage:
    def __init__(
        self, collector: Collector, subject: str, consequence: str, grace: timedelta = _GRACE
    ) -> None:
        """What may pass by itself gets `grace` to do so, or `rules.pipeline.after` if shorter."""
        self._collector, self._subject, self._consequence = collector, subject, consequence
        self._grace = grace
        self._since: datetime | None = None

    @property
    def is_ongoing(self) -> bool:
        return self._since is not None

    def failed(self, cause: str, *, transient: bool, traceback: bool = False) -> None:
        """The alert keeps the cause that it was raised with, since each may have a request id."""
        collector, now = self._collector, self._collector.clock()
        if self._since is None:
            self._since = now
            log.warning(f"{self._subject}_failed", error=cause, exc_info=traceback)
        grace = min(self._grace, collector.config.settings.rules.pipeline.after)
        is_due = not transient or now - self._since >= grace
        if is_due and self._subject not in collector.troubles:
            collector.note_trouble(self._subject, f"{self._consequence} {cause}")

    def over(self) -> None:
        if self._since:
            self._since = None
            self._collector.note_trouble(self._subject, None)
            log.info(f"{self._subject}_recovered")
