"""The collector's step: reload the settings, read a batch, commit it, deliver what is owed.

    sources.reader  ->  pipeline.commit  ->  notify.outbox

`loop.py` repeats the step for `swallowtail run`, and `ingest.py` for `swallowtail ingest`.
"""

import itertools
import os
import threading
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from swallowtail import __version__
from swallowtail.alerts.check_queue import CheckQueue
from swallowtail.alerts.promotions import LingeringTags
from swallowtail.classify.classifier import Classifier
from swallowtail.common.clock import Clock
from swallowtail.common.errors import StoreDamagedError, StoreError
from swallowtail.common.logs import log
from swallowtail.config import Config
from swallowtail.config.sources import Source
from swallowtail.config_loader.links import leave_out_links
from swallowtail.config_loader.reload import LiveConfig
from swallowtail.model.outputs import CollectorOut, JobOut, OtlpOut
from swallowtail.notify.outbox import Outbox
from swallowtail.notify.self_monitoring import HeartbeatPinger, StallAlarm
from swallowtail.pipeline import Work, commit
from swallowtail.rules import pipeline
from swallowtail.rules.evidence.health import ProcessFacts
from swallowtail.runtime.jobs import IngestJob, IngestJobs
from swallowtail.runtime.planner import StepPlanner
from swallowtail.runtime.trend_passes import TrendPasses
from swallowtail.sharing import membership
from swallowtail.sources.protocol import ReadLimits
from swallowtail.sources.reader import SavedPositions, SourceReader
from swallowtail.sources.stdin.pipe_input import PipeInput
from swallowtail.storage.upgrade.steps import finish_upgrade
from swallowtail.store import queries
from swallowtail.store.database import Store

if TYPE_CHECKING:  # a collector on its own need not import it
    from swallowtail.pair.member import PairMember

_HUNG_AFTER = timedelta(seconds=60)
_CLOSING_PATIENCE = 3  # seconds, for deliveries that are under way
_USES_BEFORE_REOPENING = 16  # in a backlog, since DuckDB keeps in memory what it has written


class CollectorFault(NamedTuple):
    """Something wrong with the process itself, which `status` shows and a rule alerts on."""

    subject: str
    summary: str
    since: datetime


class Collector:
    """Joins the sources, the store and the outbox of the one process that holds the store."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        clock: Clock,
        *,
        extra: tuple[Source, ...] = (),
        resident: bool = True,
        trends_aside: bool = False,
        limits: ReadLimits | None = None,
    ) -> None:
        """Prepare to read from where the store has come to.

        A `resident` collector follows the configured sources and the `extra` ones. Any other reads
        only what its ingest jobs name. With `trends_aside`, no step waits for the trend rules.
        """
        if not resident:
            leave_out_links(config)  # only `run` serves the dashboard
        self.live_config = config
        self.store = store
        self.clock = clock
        self.resident = resident
        self.woken = threading.Event()
        finish_upgrade(store, config.current, clock())
        membership.begin(store, config.current, clock())

        # Reading
        with store.reader(deadline=None) as rows:
            saved = SavedPositions(
                queries.cursors(rows), queries.ledgers(rows), queries.sources(rows)
            )
            self._stored_tags = queries.tag_names(rows)
        self.ids = itertools.count(int(store.state().mark("event") or 0) + 1)
        self._limits = limits or ReadLimits()
        self.reader = SourceReader(saved, self.ids, self.wake, self._limits)
        self.reader.is_awaited = self.woken.is_set
        self.jobs = IngestJobs(store)
        self.trends = TrendPasses(store, self.wake) if trends_aside else None
        self._planner = StepPlanner(self.reader, self.jobs, extra, self.trends, resident=resident)
        self._lingering = LingeringTags()
        # What records are read with: it still holds the tags that have just left the registry.
        self.reading_config = self._lingering.config(self.config, store.state())
        self.classifier = self._new_classifier()

        # Committing
        self._pending: Work | None = None  # read, and not yet stored
        self._may_read_ahead = not resident

        # Delivering
        self.outbox = Outbox(store, clock, self.wake)
        self.wake_at: datetime | None = None  # when a notice that is held for a moment is due
        self.pair: PairMember | None = None
        self.pass_on_actions: Callable[[], None] = lambda: None
        self.is_muted = False  # for `ingest --no-notify`, which has loaded no credentials

        # Watching itself
        self.alarm = StallAlarm(clock)
        self.heartbeat = HeartbeatPinger()
        self.faults: dict[str, CollectorFault] = {}  # by subject
        self.watcher = "polling"
        self.dashboard: str | None = None
        self.describe_otlp: Callable[[], OtlpOut | None] = lambda: None
        self._started = self._last_step = clock()
        self._has_caught_up = False

    @property
    def config(self) -> Config:
        return self.live_config.current

    @property
    def followed(self) -> tuple[Source, ...]:
        """Return the sources that are read for as long as the process runs."""
        return self._planner.followed(self.config)

    @property
    def has_more(self) -> bool:
        """Return whether the next step has work even if nothing more is written."""
        if self.alarm.cause:
            return False
        return bool(self._pending) or self.jobs.has_waiting or self.reader.has_more

    def step(self, *, thorough: bool = True, touched: Collection[str] | None = None) -> None:
        """Read one batch, commit it, and deliver what is owed.

        If the commit fails, the next step tries the same batch again, and nothing more is read
        until it is stored. `thorough` and `touched` say where to look, as in `ReadStep`.
        """
        self._reload_config()
        if self.pair:
            for subject, summary in self.pair.faults():
                self.note_fault(subject, summary)
        try:
            self._renew_classifier()
            if self._pending is None:
                self._pending = self._read(thorough=thorough, touched=touched)
            self._commit(self._pending)
            if not self.is_muted:
                self.outbox.step(self.config)
            if self.pair:
                self.pair.publish(self.store, self.config, self.outbox)
            is_delivering = self.store.state().outbox.is_flowing
            self.wake_at = self.store.state().derived(CheckQueue).wake_at
        except StoreError as error:  # domain: fail-loudly - the alarm needs no disk
            if isinstance(error, StoreDamagedError) or not self.resident:
                raise
            if self.alarm.cause != str(error):  # domain: info - a repeat has been logged already
                log.critical("pipeline_stalled", error=error, reading="paused")
            self.alarm.stalled(self.config, str(error))
            if self.pair:
                self.pair.stalled(str(error))
            return
        self._note_progress(is_delivering=is_delivering)

    def _reload_config(self) -> None:
        # An ingest of a pipe may last for days, and other ingests rely on its settings.
        is_lasting = self.resident or (self.reader.has_streams and not self.is_muted)
        if not is_lasting:
            return
        self.live_config.refresh()
        error = self.live_config.error
        rejected = f"The configuration was rejected, and the last good one is in use. {error}"
        self.note_fault("configuration", error and rejected)

    def _renew_classifier(self) -> None:
        """Make a new classifier if the settings or the registry have changed."""
        self.reading_config = self._lingering.config(self.config, self.store.state())
        if self.classifier.config is not self.reading_config:
            self._stored_tags |= self.classifier.config.registry.tags.keys()
            self.classifier = self._new_classifier()

    def _new_classifier(self) -> Classifier:
        self._stored_tags -= self.reading_config.registry.tags.keys()
        return Classifier(
            self.reading_config, self._stored_tags, bulk=True, limits=self._limits.classifier
        )

    def _read(self, *, thorough: bool, touched: Collection[str] | None) -> Work:
        now, config = self.clock(), self.config
        judged = None
        if self.trends:
            judged = self.trends.advance(config, now, is_behind=self.reader.is_catching_up)
            self.note_fault("trends", self.trends.fault)
        self.jobs.begin_waiting(self.reader, now)
        wanted = self._planner.wanted(config)
        batch = self.reader.step(self.classifier, wanted, now, thorough=thorough, touched=touched)
        facts = ProcessFacts(
            sources=wanted.sources,
            started=self._started,
            resident=self.resident,
            faults=tuple(self.faults.values()),
            read_once=self._planner.not_awaited(config, wanted),
        )
        work = self._planner.work(batch, config, facts, now, judged)
        work.muted = self.is_muted
        if self.pair:
            work.peer_view = self.pair.view_with_changes
            work.left_to_peer = self.pair.left_to_peer()
        return work

    def _commit(self, work: Work) -> None:
        is_lone_ingest = self._may_read_ahead and len(self.jobs.active) == 1
        if is_lone_ingest and self.reader.has_more:
            self._pending = self._commit_and_read_ahead(work)
            return
        commit(self.store, self.config, work, self.clock())
        self._pending = None
        self.reader.committed()

    def _commit_and_read_ahead(self, work: Work) -> Work:
        """Return the next batch, read while DuckDB writes. No live line can be waiting on it."""
        work.batch.detach()
        with ThreadPoolExecutor(1) as writer:
            written = writer.submit(self._commit_backlog, work, self.clock())
            ahead = self._read(thorough=False, touched=())
        written.result()
        return ahead

    def _commit_backlog(self, work: Work, now: datetime) -> None:
        self.store.favour_writing()
        commit(self.store, self.config, work, now)
        self.store.reopen_if_idle(min_uses=_USES_BEFORE_REOPENING)

    def _note_progress(self, *, is_delivering: bool) -> None:
        if not self.is_muted:
            self.alarm.recovered(self.config)
        self._last_step = self.clock()
        has_judged = self.trends is None or self.trends.has_judged
        if has_judged and not self.reader.is_catching_up:
            self._has_caught_up = True
        self.jobs.measure(self.reader, is_stored=self._pending is None)
        if self.resident and is_delivering:
            self.heartbeat.beat(self.config, self._last_step)

    def join(self, pair: "PairMember") -> None:
        """Take the peer into account from the next step on."""
        self.pair = pair
        self.outbox.peer_view = pair.view
        pair.publish(self.store, self.config, self.outbox)  # so that no answer says "nothing sent"
        # What was wrong with the pair before a restart stands until the peer has been asked.
        for alert in self.store.state().open_alerts(pipeline.RULE.name):
            if alert.subject.startswith("pair "):
                self.note_fault(alert.subject, alert.summary)

    def hand_over(self) -> None:
        """Before a stop, let the peer learn of the last deliveries, and that it is on its own."""
        if self.pair and not self.alarm.cause:
            self.outbox.finish(self.config, timeout=_CLOSING_PATIENCE)
            self.pair.publish(self.store, self.config, self.outbox)
            self.pair.take_leave()

    def close(self) -> None:
        if self.trends:
            self.trends.close()
        self.reader.close()
        self.outbox.finish(self.config, timeout=_CLOSING_PATIENCE)
        self.alarm.wait(_CLOSING_PATIENCE)

    # Any thread may call the rest.

    def unchanged_settings_file(self) -> Path | None:
        """Return the settings' file, if the configuration on disk is the one in use."""
        return self.live_config.unchanged_settings_file()

    def wake(self) -> None:
        """Have the loop take its next step at once."""
        self.woken.set()

    def read_once(self, paths: list[str], pipes: list[PipeInput], *, notify: bool) -> JobOut:
        """Begin an ingest. With no path and no pipe, it reads the configured sources."""
        sources: tuple[Source, ...] = ()
        if paths:
            sources = (Source(paths=tuple(paths)),)
        elif not pipes:
            sources = self.config.sources
        progress = self.jobs.add(IngestJob(sources, pipes, notify))
        self.wake()
        return progress

    def submit(self, paths: list[str], pipes: list[str], *, notify: bool) -> JobOut:
        """Take on another process's ingest."""
        if notify and self.is_muted:
            self.begin_to_leave()  # this one could tell nobody, so the other gets the store
        return self.read_once(paths, [PipeInput(path) for path in pipes], notify=notify)

    def job(self, id: str) -> JobOut | None:
        """Return how far an ingest has come, or None if it is not known."""
        return self.jobs.progress_of(id)

    def begin_to_leave(self) -> None:
        """Take no more ingests. Those under way end as soon as their pipes have been drained."""
        self._may_read_ahead = False
        self.jobs.leave()

    def note_fault(self, subject: str, summary: str | None) -> None:
        """Record a fault of the process, or with None that it is over."""
        known = self.faults.get(subject)
        if summary is None:
            self.faults.pop(subject, None)
        elif known is None or known.summary != summary:
            self.faults[subject] = CollectorFault(subject, summary, self.clock())

    def describe(self) -> CollectorOut:
        """Return what `status` says of this process."""
        is_working = not self.alarm.cause and self.clock() - self._last_step < _HUNG_AFTER
        return CollectorOut(
            pid=os.getpid(),
            version=__version__,
            started=self._started,
            last_step=self._last_step,
            working=is_working,
            ready=self._has_caught_up and is_working,
            watcher=self.watcher,
            following=[pattern for source in self.followed for pattern in source.patterns],
            dashboard=self.dashboard,
            otlp=self.describe_otlp(),
            pair=self.pair.describe() if self.pair else None,
            problems=list(self._problems(is_working=is_working)),
        )

    def _problems(self, *, is_working: bool) -> Iterator[str]:
        if self.alarm.cause:
            yield f"Reading is paused, because events cannot be stored: {self.alarm.cause}"
        elif not is_working:
            yield "The collector has made no progress for over a minute."
        for fault in list(self.faults.values()):
            yield fault.summary
        unapplied = self.live_config.unapplied
        if unapplied:
            yield f"A restart is needed to apply the changes to {', '.join(unapplied)}."
        if self.heartbeat.error:
            yield f"The heartbeat cannot be sent: {self.heartbeat.error}."
