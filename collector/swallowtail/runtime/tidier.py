"""Has the archive compacted and rolled up after each write, by a process of its own."""

import threading
from contextlib import closing
from datetime import datetime, timedelta

from swallowtail.common.errors import SwallowtailError
from swallowtail.common.logs import log
from swallowtail.config import Config
from swallowtail.config.storage import Archive
from swallowtail.runtime.collector import Collector
from swallowtail.runtime.outages import Outage
from swallowtail.storage import staging
from swallowtail.storage.archive import destinations, progress
from swallowtail.storage.archive.child import Child
from swallowtail.storage.archive.progress import ArchiveProgress
from swallowtail.storage.archive.requests import Tidied, Tidying

_PAUSE = 5.0  # seconds between two looks at whether a pass is due
_RETRY = timedelta(minutes=1)
_AT_LEAST_EVERY = timedelta(hours=1)  # days end, and other collectors write
_REST = 4  # times as long as a pass took, so that a flood is not rolled up without end
_LONGEST_PASS = timedelta(hours=1)  # the next goes on where it ended
_NAMED = 5  # damaged files in an alert


class Tidier:
    """Starts each pass and waits for it. It holds no lock and no view of the store meanwhile."""

    def __init__(self, collector: Collector, stop: threading.Event) -> None:
        self._collector = collector
        self._stop = stop
        self._failing = Outage(
            collector,
            "archive_tidying",
            "The archive is not being compacted or rolled up, so history is slower:",
            grace=timedelta.max,
        )
        self._damage = Outage(collector, "archive_damage", "History is incomplete:")
        self._ended: datetime | None = None  # the last pass
        self._rest = timedelta()
        self._tidied_after: object = None  # what the archiver had done by the last pass
        self._checked_ns = 0

    def run(self) -> None:
        while not self._stop.wait(_PAUSE):
            self.step()

    def step(self) -> None:
        """Make a pass if one is due."""
        config = self._collector.config
        archive = config.settings.archive
        if archive is None:
            self._failing.over()
            self._damage.over()
            return
        began = self._collector.clock()
        if self._has_ended_within(self._rest, began):
            return
        try:
            if not self._tidy_if_due(config, archive, began):
                return
        except SwallowtailError as error:  # domain: info - logged, retried, alerted on if it lasts
            self._failing.failed(f"{str(error).rstrip('.')}.", transient=True)
        except Exception as error:  # domain: degrade-silently - the same, with the traceback
            self._failing.failed(f"a bug ({type(error).__name__}).", transient=True, traceback=True)
        else:
            self._failing.over()
        self._ended = self._collector.clock()
        self._rest = min((self._ended - began) * _REST, _AT_LEAST_EVERY)
        if self._failing.is_ongoing:
            self._rest = max(self._rest, _RETRY)

    def _has_ended_within(self, span: timedelta, now: datetime) -> bool:
        # The lower bound keeps a clock that was set back from holding it up.
        return self._ended is not None and self._ended <= now < self._ended + span

    def _tidy_if_due(self, config: Config, archive: Archive, now: datetime) -> bool:
        with self._collector.store.reader(deadline=None) as rows:
            state = progress.load(rows, destinations.name_of(config, archive))
        if state is None or state.announced is None:
            return False  # nothing has been written yet
        done = (state.store, state.through, state.announced.peers)
        interval = _AT_LEAST_EVERY
        if self._failing.is_ongoing or self._damage.is_ongoing:
            interval = _RETRY
        if done == self._tidied_after and self._has_ended_within(interval, now):
            return False
        tidied = self._tidy(config, archive, state, now)
        if tidied:
            self._tidied_after = done
            self._report(tidied, destinations.name_of(config, archive))
        return True

    def _tidy(
        self, config: Config, archive: Archive, state: ArchiveProgress, now: datetime
    ) -> Tidied | None:
        """Return what a pass has done, or None if the collector stops first."""
        location = destinations.location_of(config, archive)
        data = config.data_dir.path
        with (
            staging.scratch(data) as scratch,
            closing(Child("swallowtail.storage.archive.tidying")) as child,
        ):
            child.send(
                Tidying(location, data, scratch, state.store, state.through, now, self._checked_ns)
            )
            while not child.has_answered(0.2):
                if self._stop.is_set():
                    return None
                if self._collector.clock() - now > _LONGEST_PASS:
                    raise location.error("a pass has not ended within an hour.")
            tidied: Tidied = child.receive()
        return tidied

    def _report(self, tidied: Tidied, place: str) -> None:
        self._checked_ns = tidied.checked_ns
        if tidied.merged:
            log.info("archive_compacted", files=tidied.merged)
        if not tidied.damaged:
            self._damage.over()
            return
        names = ", ".join(tidied.damaged[:_NAMED])
        if len(tidied.damaged) > _NAMED:
            names += f" and {len(tidied.damaged) - _NAMED} more"
        self._damage.failed(
            f"the archive at {place} has damage in {names}. Put back a sound copy, or move what "
            "is damaged out of the archive.",
            transient=False,
        )
