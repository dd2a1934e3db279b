"""Requests to read some files and pipes once, whether the collector was started for them or not."""

import secrets
import threading
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import msgspec

from swallowtail.config.sources import Source
from swallowtail.model.outputs import FlawOut, JobOut, flaws_of
from swallowtail.model.reading import Ledger
from swallowtail.sources.discovery import Discovery
from swallowtail.sources.inlet import Inlet
from swallowtail.sources.polling import Pace
from swallowtail.sources.shipper import Shipper
from swallowtail.sources.streams import Input

Counts = tuple[int, int, dict[str, int]]
_NOTHING: Counts = (0, 0, {})
_REMEMBERED_JOBS = 100


@dataclass(eq=False)
class Job:
    sources: tuple[Source, ...]
    inlets: list[Inlet] = field(default_factory=list)
    notify: bool = True
    out: JobOut = field(default_factory=lambda: JobOut(id=secrets.token_hex(8)))
    is_collected: bool = False  # whoever asked for it has seen that it is done
    _inputs: list[Input] = field(default_factory=list)
    _before: dict[str, Counts] = field(default_factory=dict)
    _measuring: Pace = field(default_factory=lambda: Pace(0))
    _feeds: tuple[Discovery, set[str]] | None = None

    @cached_property
    def patterns(self) -> set[str]:
        return {pattern for source in self.sources for pattern in source.patterns}

    @property
    def has_open_pipe(self) -> bool:
        return not all(each.stream.is_done for each in self._inputs)

    def begin(self, shipper: Shipper, now: datetime) -> None:
        if self.sources:
            self._before = {ledger.id: _counts(ledger) for ledger in shipper.ledgers()}
        self._inputs = [
            shipper.add_input(inlet.pieces(), now, quiet=not self.notify) for inlet in self.inlets
        ]

    def has_unread_files(self, shipper: Shipper) -> bool:
        return bool(self.sources) and not shipper.is_done_with(self.patterns)

    def feeds(self, shipper: Shipper) -> set[str]:
        """Return the feeds of the events that it gives."""
        discovery = shipper.files.discovery
        if self._feeds is None or self._feeds[0] is not discovery:
            found = (each for each in discovery.families.values() if each.via & self.patterns)
            self._feeds = discovery, self.patterns | {each.pattern for each in found}
        return self._feeds[1] | {each.share.pattern for each in self._inputs}

    def measure(self, shipper: Shipper, *, is_stored: bool, leaving: bool) -> None:
        """`is_stored` says that all that was read is stored. Files need no draining to leave."""
        has_work = self.has_open_pipe or (not leaving and self.has_unread_files(shipper))
        done = is_stored and not has_work
        if done or leaving or self._measuring.is_due:
            with self._measuring.turn():
                self.out = self._count(shipper, done=done, leaving=leaving)

    def _count(self, shipper: Shipper, *, done: bool, leaving: bool) -> JobOut:
        families = shipper.files.families(self.patterns) if self.sources else []
        left = sum(family.unread for family in families)
        out = JobOut(id=self.out.id, done=done, leaving=leaving)
        out.bytes_left, out.bytes_total = left, max(self.out.bytes_total, left)
        for ledger in shipper.ledgers(self.patterns) if self.sources else ():
            _add(out, ledger, self._before.get(ledger.id, _NOTHING))
        named = [pattern for source in self.sources for pattern in source.paths]
        matched = shipper.files.discovery.matched
        out.problems += [f"{each}: it matches no file" for each in named if each not in matched]
        if leaving:
            out.problems.clear()  # whoever reads the files next finds these again
        for each in self._inputs:
            _add(out, each.share, _NOTHING)
        return out


class Jobs:
    """Any thread may add a job or ask about one. The loop's own thread does the rest."""

    def __init__(self) -> None:
        self.active: list[Job] = []
        self.is_leaving = False  # the process is giving up the store, and takes no more
        self._lock = threading.Lock()
        self._waiting: list[Job] = []
        self._known: dict[str, Job] = {}

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    @property
    def uncollected(self) -> list[Job]:
        with self._lock:
            return [job for job in self._known.values() if not job.is_collected]

    def add(self, job: Job) -> JobOut:
        with self._lock:
            if self.is_leaving:
                return JobOut(id=job.out.id, done=True, leaving=True)
            finished = [id for id, old in self._known.items() if old.out.done]
            for id in finished[:-_REMEMBERED_JOBS]:
                del self._known[id]
            self._known[job.out.id] = job
            self._waiting.append(job)
        return job.out

    def report(self, id: str) -> JobOut | None:
        job = self._known.get(id)
        if job is None:
            return None
        out = job.out
        job.is_collected = out.done
        return out

    def leave(self) -> None:
        with self._lock:
            self.is_leaving = True

    def begin_waiting(self, shipper: Shipper, now: datetime) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, []
        for job in waiting:
            job.begin(shipper, now)
            self.active.append(job)

    def measure(self, shipper: Shipper, *, is_stored: bool) -> None:
        for job in self.active:
            job.measure(shipper, is_stored=is_stored, leaving=self.is_leaving)
        self.active = [job for job in self.active if not job.out.done]


def _counts(ledger: Ledger) -> Counts:
    return ledger.lines, ledger.events, {flaw.reason: flaw.count for flaw in flaws_of(ledger)}


def _add(out: JobOut, ledger: Ledger, before: Counts) -> None:
    lines, events, flaws = before
    out.lines += ledger.lines - lines
    out.events += ledger.events - events
    if ledger.flaws:
        out.flaws += _new_flaws(ledger, flaws)
    if ledger.error:
        out.problems.append(f"{ledger.id}: {ledger.error}")


def _new_flaws(ledger: Ledger, before: dict[str, int]) -> list[FlawOut]:
    return [
        msgspec.structs.replace(flaw, count=flaw.count - before.get(flaw.reason, 0))
        for flaw in flaws_of(ledger)
        if flaw.count > before.get(flaw.reason, 0)
    ]
