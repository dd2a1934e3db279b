"""One step of the collector: reload, read, commit, deliver. `loop.py` repeats it."""

import itertools
import os
import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from typing import Protocol

from swallowtail import __version__
from swallowtail.alerting.rules.health import Facts
from swallowtail.alerting.telling import Reading
from swallowtail.classify.sharing import SharingClassifier
from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.reload import LiveConfig
from swallowtail.config.sources import Source
from swallowtail.errors import StoreDamagedError, StoreError, SwallowtailError
from swallowtail.logs import log
from swallowtail.model.batch import Batch
from swallowtail.model.outputs import CollectorOut, JobOut
from swallowtail.notify.outbox import Outbox
from swallowtail.notify.watch import Heartbeat, StallAlarm
from swallowtail.pipeline import Work, commit
from swallowtail.runtime.jobs import Job
from swallowtail.runtime.schedule import Schedule
from swallowtail.sources.discovery import Wanted
from swallowtail.sources.shipper import Positions, Shipper
from swallowtail.sources.tail import CHUNK
from swallowtail.store import queries
from swallowtail.store.database import Store

_HUNG_AFTER = timedelta(seconds=60)
_REMEMBERED_JOBS = 100


class Intake(Protocol):
    """Events that arrive over the network. The loop's own thread calls these."""

    @property
    def has_more(self) -> bool: ...

    @property
    def is_catching_up(self) -> bool:
        """Whether a shipper has more of a catch-up to send."""

    def fill(self, batch: Batch, now: datetime) -> None:
        """Add what is waiting. The batch is retried until it is stored."""

    def committed(self) -> None:
        """What was last added is durable."""


class Collector:
    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        clock: Clock,
        *,
        extra: tuple[Source, ...] = (),
        resident: bool = True,
        chunk: int = CHUNK,
    ) -> None:
        """A collector that is not `resident` reads only its jobs. `extra` are more sources."""
        self.live_config, self.store, self.clock, self.resident = config, store, clock, resident
        self.woken = threading.Event()
        self.outbox = Outbox(store, clock, self.wake)
        self.alarm, self.heartbeat = StallAlarm(clock), Heartbeat()
        self.intake: Intake | None = None
        self.watcher = "polling"
        self.dashboard: str | None = None
        self.troubles: dict[str, tuple[str, datetime]] = {}  # by subject: what, and since when
        self._extra = extra
        self._started = self._last_step = clock()
        self._ready = False
        self._reads_ahead = not resident
        self._unmatched: set[str] = set()
        self._schedule = Schedule(resident=resident)
        self._pending: Work | None = None
        self._ahead: Work | None = None
        self._filled: Work | None = None
        self._submitted: deque[Job] = deque()
        self._active: list[Job] = []
        self._jobs: dict[str, Job] = {}
        with store.reader(deadline=None) as rows:
            saved = Positions(queries.cursors(rows), queries.ledgers(rows), queries.sources(rows))
            self._stored_tags = queries.tag_names(rows)
        self.ids = itertools.count(int(store.state().mark("event") or 0) + 1)
        self.shipper = Shipper(saved, self.ids, self.wake, chunk)
        self.shipper.is_awaited = self.woken.is_set
        self.classifier = self._new_classifier()

    @property
    def config(self) -> Config:
        return self.live_config.current

    @property
    def has_more(self) -> bool:
        """Whether the next step has work even if nothing more is written."""
        waiting = self._submitted or self._pending or (self.intake and self.intake.has_more)
        return not self.alarm.cause and bool(waiting or self.shipper.has_more)

    def step(self, *, thorough: bool = True) -> None:
        """A step that fails is tried again whole, and no more is read until it has worked."""
        if self.resident:
            self._reload()
        try:
            work = self._pending = self._pending or self._read(thorough)
            if self.intake and self._filled is not work:
                self.intake.fill(work.batch, self.clock())
                self._filled = work
                if self.intake.is_catching_up:
                    work.reading = work.reading._replace(unfinished=True)
            self._commit(work)
            self._pending, self._ahead, self._filled = self._ahead, None, None
            if self.intake:
                self.intake.committed()
            if not work.muted:
                self.outbox.step(self.config)
            owed = list(self.store.state().outbox)
        except StoreError as error:  # domain: fail-loudly - the alarm needs no disk
            if isinstance(error, StoreDamagedError) or not self.resident:
                raise
            if self.alarm.cause != str(error):
                log.critical("pipeline_stalled", error=error, reading="paused")
            self.alarm.stalled(self.config, str(error))
            return
        if not work.muted:
            self.alarm.recovered(self.config)
        self._conclude()
        self._warn_of_unmatched()
        # One refused notice that another receiver has does not mean that delivery is down.
        if self.resident and not any(e.stuck and not (e.refused and e.covered) for e in owed):
            self.heartbeat.beat(self.config, self._last_step)

    def _commit(self, work: Work) -> None:
        if not (self._reads_ahead and self.shipper.has_more):
            commit(self.store, self.config, work, self.clock())
            return
        # No live line can be waiting on an ingest, so it reads on while DuckDB writes.
        work.batch.detach()
        self.store.favour_writing()
        with ThreadPoolExecutor(1) as writer:
            written = writer.submit(commit, self.store, self.config, work, self.clock())
            self.classifier.is_writing = lambda: not written.done()
            self._ahead = self._read(thorough=False)
        written.result()

    def store_what_is_read(self) -> None:
        """For an ingest that is stopped, so that it reports no more than it has stored."""
        self._reads_ahead = False
        if self._pending:
            self.step()

    def close(self) -> None:
        self.shipper.close()
        self.classifier.close()
        self.outbox.finish(self.config, timeout=3)
        self.alarm.wait(3)

    def wake(self) -> None:
        self.woken.set()

    def submit(self, paths: list[str], pipes: list[str], *, notify: bool) -> JobOut:
        """No path and no pipe means the configured sources."""
        if self._jobs and not self.resident:
            raise SwallowtailError("Another ingest is under way. Run this one when it has ended.")
        named = (Source(paths=tuple(paths)),) if paths else ()
        job = Job(named if paths or pipes else self.config.sources, pipes, notify)
        for old in list(self._jobs)[:-_REMEMBERED_JOBS]:
            del self._jobs[old]
        self._jobs[job.out.id] = job
        self._submitted.append(job)
        self.wake()
        return job.out

    def job(self, id: str) -> JobOut | None:
        return self._jobs[id].out if id in self._jobs else None

    def describe(self) -> CollectorOut:
        working = not self.alarm.cause and self.clock() - self._last_step < _HUNG_AFTER
        return CollectorOut(
            pid=os.getpid(),
            version=__version__,
            started=self._started,
            last_step=self._last_step,
            working=working,
            ready=self._ready and working,
            watcher=self.watcher,
            following=[pattern for source in self._following() for pattern in source.patterns],
            dashboard=self.dashboard,
            problems=list(self._problems(working)),
        )

    def _problems(self, working: bool) -> Iterator[str]:
        if self.alarm.cause:
            yield f"Reading is paused, because events cannot be stored: {self.alarm.cause}"
        elif not working:
            yield "The collector has made no progress for over a minute."
        yield from (summary for summary, _ in list(self.troubles.values()))
        if keys := self.live_config.unapplied:
            yield f"A restart is needed to apply the changes to {', '.join(keys)}."
        if self.heartbeat.error:
            yield f"The heartbeat cannot be sent: {self.heartbeat.error}."

    def note_trouble(self, subject: str, summary: str | None) -> None:
        """A fault for the `pipeline` rule and for `status`. None says that it is over."""
        if summary is None:
            self.troubles.pop(subject, None)
        elif self.troubles.get(subject, ("",))[0] != summary:
            self.troubles[subject] = summary, self.clock()

    def _reload(self) -> None:
        self.live_config.refresh()
        error = self.live_config.error
        rejected = f"The configuration was rejected, and the last good one is in use. {error}"
        self.note_trouble("configuration", error and rejected)
        if self.classifier.config is not self.config:
            self._stored_tags |= self.classifier.config.registry.tags.keys()
            self.classifier.close()
            self.classifier = self._new_classifier()

    def _new_classifier(self) -> SharingClassifier:
        self._stored_tags -= self.config.registry.tags.keys()
        return SharingClassifier(self.config, self._stored_tags)

    def _following(self) -> tuple[Source, ...]:
        return (*self.config.sources, *self._extra) if self.resident else ()

    def _read(self, thorough: bool) -> Work:
        now, following = self.clock(), self._following()
        while self._submitted:
            self._active.append(self._submitted.popleft())
            self._active[-1].begin(self.shipper, now)
        once = tuple(source for job in self._active for source in job.sources)
        wanted = Wanted(
            sources=(*following, *once),
            lenders=self.config.sources if once and not self.resident else (),
            final=frozenset(
                p for s in once if s.type == "file" or s not in following for p in s.patterns
            ),
            ours=self.config.own_paths,
        )
        batch = self.shipper.step(self.classifier, wanted, now, thorough=thorough)
        return self._work(batch, wanted, now)

    def _work(self, batch: Batch, wanted: Wanted, now: datetime) -> Work:
        unfinished = [job for job in self._active if not self.shipper.is_done_with(job.patterns)]
        behind = self.shipper.is_catching_up or bool(unfinished and not self.resident)
        due = self._schedule.due(
            now,
            behind=behind,
            read_old=batch.holds_catch_up,
            finishing=len(unfinished) < len(self._active),
        )
        troubles = tuple((subject, *what) for subject, what in list(self.troubles.items()))
        quiet = [job for job in self._active if not job.notify]
        followed = {pattern for source in self._following() for pattern in source.patterns}
        muted_feeds = {feed for job in quiet for feed in self.shipper.feeds(job.patterns)}
        lasting = followed.union(*(source.patterns for source in self.config.sources))
        read_once = wanted.final - lasting
        facts = Facts(wanted.sources, self._started, self.resident, troubles, read_once)
        return Work(
            batch,
            facts if due.tick else None,
            due.review,
            Reading(behind, patient=not self.resident),
            due.catching_up,
            muted=bool(quiet) and not self.resident,
            muted_feeds=frozenset(muted_feeds - followed),
        )

    def _warn_of_unmatched(self) -> None:
        named = {pattern for source in self._following() for pattern in source.paths}
        unmatched = named - self.shipper.files.discovery.matched
        for pattern in sorted(unmatched - self._unmatched):
            log.warning("source_matches_no_file", path=pattern, advice="it is read if it appears")
        self._unmatched |= unmatched  # once, since a log is missing for a moment at each rotation

    def _conclude(self) -> None:
        self._last_step = self.clock()
        self._ready = self._ready or not self.shipper.is_catching_up
        for job in self._active:
            job.measure(
                self.shipper, done=not self._pending and self.shipper.is_done_with(job.patterns)
            )
        self._active = [job for job in self._active if not job.out.done]
