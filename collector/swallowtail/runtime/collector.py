"""One step of the collector: reload, read, commit, deliver. `loop.py` repeats it."""

import itertools
import os
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from typing import Protocol

from swallowtail import __version__
from swallowtail.alerting.promotions import Lingering
from swallowtail.alerting.rules.health import Facts
from swallowtail.alerting.telling import Reading
from swallowtail.classify.sharing import SharingClassifier
from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.links import leave_out_links
from swallowtail.config.reload import LiveConfig
from swallowtail.config.sources import Source
from swallowtail.errors import StoreDamagedError, StoreError
from swallowtail.logs import log
from swallowtail.model.batch import Batch
from swallowtail.model.outputs import CollectorOut, JobOut
from swallowtail.notify.outbox import Outbox
from swallowtail.notify.watch import Heartbeat, StallAlarm
from swallowtail.pipeline import Work, commit
from swallowtail.runtime.jobs import Job, Jobs
from swallowtail.runtime.schedule import Schedule
from swallowtail.scrubbing.upgrade import finish_upgrade
from swallowtail.sources.discovery import Discovery, Wanted
from swallowtail.sources.inlet import Inlet
from swallowtail.sources.shipper import Positions, Shipper
from swallowtail.sources.tail import CHUNK
from swallowtail.store import queries
from swallowtail.store.database import Store

_HUNG_AFTER = timedelta(seconds=60)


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
        if not resident:
            leave_out_links(config)  # only `run` serves the dashboard
        self.live_config, self.store, self.clock, self.resident = config, store, clock, resident
        self.woken = threading.Event()
        self.outbox = Outbox(store, clock, self.wake)
        self.alarm, self.heartbeat = StallAlarm(clock), Heartbeat()
        self.intake: Intake | None = None
        self.watcher = "polling"
        self.dashboard: str | None = None
        self.troubles: dict[str, tuple[str, datetime]] = {}  # by subject: what, and since when
        self.jobs = Jobs()
        self.is_muted = False  # for `ingest --no-notify`, which has loaded no credentials
        self._extra = extra
        self._started = self._last_step = clock()
        self._ready = False
        self._reads_ahead = not resident
        self._unmatched: set[str] = set()
        self._warned_of: Discovery | None = None
        self._schedule = Schedule(resident=resident)
        self._pending: Work | None = None
        self._ahead: Work | None = None
        self._filled: Work | None = None
        finish_upgrade(store, config.current)
        with store.reader(deadline=None) as rows:
            saved = Positions(queries.cursors(rows), queries.ledgers(rows), queries.sources(rows))
            self._stored_tags = queries.tag_names(rows)
        self.ids = itertools.count(int(store.state().mark("event") or 0) + 1)
        self.shipper = Shipper(saved, self.ids, self.wake, chunk)
        self.shipper.is_awaited = self.woken.is_set
        self._lingering = Lingering()
        # What records are read with: it still holds the tags that have just left the registry.
        self.reading_config = self._lingering.config(self.config, store.state())
        self.classifier = self._new_classifier()

    @property
    def config(self) -> Config:
        return self.live_config.current

    @property
    def has_more(self) -> bool:
        """Whether the next step has work even if nothing more is written."""
        waiting = self.jobs.has_waiting or self._pending or (self.intake and self.intake.has_more)
        return not self.alarm.cause and bool(waiting or self.shipper.has_more)

    def step(self, *, thorough: bool = True, touched: Collection[str] | None = None) -> None:
        """A step that fails is tried again whole, and no more is read until it has worked.

        `thorough` and `touched` say where to look for new lines, as for `Follower.step`.
        """
        # An ingest of a pipe may last for days, and other ingests rely on its settings.
        if self.resident or (self.shipper.has_streams and not self.is_muted):
            self._reload()
        try:
            self._renew_classifier()
            work = self._pending = self._pending or self._read(thorough, touched)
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
            is_delivering = self.store.state().outbox.is_flowing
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
        if self.resident and is_delivering:
            self.heartbeat.beat(self.config, self._last_step)

    def _commit(self, work: Work) -> None:
        if not (self._reads_ahead and len(self.jobs.active) == 1 and self.shipper.has_more):
            commit(self.store, self.config, work, self.clock())
            return
        # No live line can be waiting on a lone ingest, so it reads on while DuckDB writes.
        work.batch.detach()
        self.store.favour_writing()
        with ThreadPoolExecutor(1) as writer:
            written = writer.submit(commit, self.store, self.config, work, self.clock())
            self.classifier.is_writing = lambda: not written.done()
            self._ahead = self._read(thorough=False, touched=())
        written.result()

    def begin_to_leave(self) -> None:
        """Take no more jobs. Those under way end as soon as their pipes have been drained."""
        self._reads_ahead = False
        self.jobs.leave()

    def close(self) -> None:
        self.shipper.close()
        self.classifier.close()
        self.outbox.finish(self.config, timeout=3)
        self.alarm.wait(3)

    def wake(self) -> None:
        self.woken.set()

    def submit(self, paths: list[str], pipes: list[str], *, notify: bool) -> JobOut:
        """Take on another process's ingest."""
        if notify and self.is_muted:
            self.begin_to_leave()  # it could tell nobody, so the other gets the store
        return self.read_once(paths, [Inlet(path) for path in pipes], notify=notify)

    def read_once(self, paths: list[str], inlets: list[Inlet], *, notify: bool) -> JobOut:
        """No path and no pipe means the configured sources."""
        named = (Source(paths=tuple(paths)),) if paths else ()
        out = self.jobs.add(Job(named if paths or inlets else self.config.sources, inlets, notify))
        self.wake()
        return out

    def job(self, id: str) -> JobOut | None:
        return self.jobs.report(id)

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

    def _renew_classifier(self) -> None:
        self.reading_config = self._lingering.config(self.config, self.store.state())
        if self.classifier.config is not self.reading_config:
            self._stored_tags |= self.classifier.config.registry.tags.keys()
            self.classifier.close()
            self.classifier = self._new_classifier()

    def _new_classifier(self) -> SharingClassifier:
        self._stored_tags -= self.reading_config.registry.tags.keys()
        return SharingClassifier(self.reading_config, self._stored_tags)

    def _following(self) -> tuple[Source, ...]:
        return (*self.config.sources, *self._extra) if self.resident else ()

    def _read(self, thorough: bool, touched: Collection[str] | None) -> Work:
        now, following = self.clock(), self._following()
        self.jobs.begin_waiting(self.shipper, now)
        once = tuple(source for job in self.jobs.active for source in job.sources)
        wanted = Wanted(
            sources=(*following, *once),
            lenders=self.config.sources if once and not self.resident else (),
            final=frozenset(
                p for s in once if s.type == "file" or s not in following for p in s.patterns
            ),
            ours=self.config.own_paths,
        )
        batch = self.shipper.step(self.classifier, wanted, now, thorough=thorough, touched=touched)
        return self._work(batch, wanted, now)

    def _work(self, batch: Batch, wanted: Wanted, now: datetime) -> Work:
        active = self.jobs.active
        reading_files = [job for job in active if job.has_unread_files(self.shipper)]
        finishing = [job for job in active if not (job in reading_files or job.has_open_pipe)]
        behind = self.shipper.is_catching_up or bool(reading_files and not self.resident)
        # The summary of an ingest that has ended does not wait for another's backlog.
        holds_summary = behind and not any(job.notify for job in finishing)
        due = self._schedule.due(
            now,
            behind=behind,
            read_old=batch.holds_catch_up,
            finishing=bool(finishing),
        )
        troubles = tuple((subject, *what) for subject, what in list(self.troubles.items()))
        quiet = [job for job in active if not job.notify]
        followed = {pattern for source in self._following() for pattern in source.patterns}
        muted_feeds = {feed for job in quiet for feed in job.feeds(self.shipper)}
        lasting = followed.union(*(source.patterns for source in self.config.sources))
        read_once = wanted.final - lasting
        facts = Facts(wanted.sources, self._started, self.resident, troubles, read_once)
        return Work(
            batch,
            facts if due.tick else None,
            due.review,
            Reading(holds_summary, patient=not self.resident),
            due.catching_up,
            muted=self.is_muted,
            muted_feeds=frozenset(muted_feeds - followed),
        )

    def _warn_of_unmatched(self) -> None:
        discovery = self.shipper.files.discovery
        if discovery is self._warned_of:
            return
        self._warned_of = discovery
        named = {pattern for source in self._following() for pattern in source.paths}
        unmatched = named - discovery.matched
        for pattern in sorted(unmatched - self._unmatched):
            log.warning("source_matches_no_file", path=pattern, advice="it is read if it appears")
        self._unmatched |= unmatched  # once, since a log is missing for a moment at each rotation

    def _conclude(self) -> None:
        self._last_step = self.clock()
        self._ready = self._ready or not self.shipper.is_catching_up
        self.jobs.measure(self.shipper, is_stored=not self._pending)
