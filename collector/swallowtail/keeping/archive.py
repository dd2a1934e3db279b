"""Copies each event to the archive once: `date=DAY/STORE-FIRST-LAST.parquet`.

A range of ids is planned in the store before any of its files is written, and marked as done after
the last. A crash in between repeats the plan, which replaces the same files.
"""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime
from typing import Any

from msgspec.structs import replace

from swallowtail.config import Config
from swallowtail.config.keeping import Archive
from swallowtail.errors import SwallowtailError
from swallowtail.keeping import places, progress
from swallowtail.keeping.files import write_parquet
from swallowtail.keeping.progress import Plan, Progress
from swallowtail.keeping.staging import scratch
from swallowtail.store import ageing
from swallowtail.store.ageing import Ids, Slice
from swallowtail.store.database import Store

MAX_EVENTS = 500_000  # in one plan; so many do not wait for `archive.every`
_FILE = re.compile(r"date=[\d-]+/(?P<store>[0-9a-f]+)-\d+-\d+\.parquet")


class ArchiveError(SwallowtailError):
    pass


class Archiver:
    """For one step, under one configuration."""

    def __init__(
        self, store: Store, config: Config, archive: Archive, stopped: Callable[[], bool]
    ) -> None:
        self._stopped = stopped
        self._store, self._config, self._archive = store, config, archive
        self._name = places.name_of(config, archive)

    def step(self, now: datetime) -> bool:
        """Carry out one plan if one is due. Gives whether there may be more to do at once."""
        with self._store.reader(deadline=None) as rows:
            state = progress.decode(ageing.mark(rows, progress.MARK))
            settled = ageing.settled_through(rows, now)
        if state is None or state.place != self._name:
            state = self._save(progress.begin(self._name, now))
        plan = state.plan or self._next_plan(state, settled, now)
        if plan is None:
            return False
        with self._store.reader(deadline=None) as rows:  # one view for all the plan's files
            # An event that was replaced since an earlier attempt may have changed its day.
            days = sorted({*plan.days, *ageing.days(rows, Ids(plan.first, plan.last))})
            state = self._save(replace(state, plan=replace(plan, days=days)))
            self._write(state, [Slice(rows, Ids(plan.first, plan.last), day) for day in days])
        if self._stopped():
            return False  # the plan may be unfinished, and the store closed
        more = plan.last < settled
        self._save(replace(state, through=plan.last, plan=None, written=None if more else now))
        return more

    def _next_plan(self, state: Progress, settled: int, now: datetime) -> Plan | None:
        with self._store.reader(deadline=None) as rows:
            first = ageing.first_after(rows, state.through)
        if first is None or first > settled:
            return None
        gathering = state.written and state.written <= now < state.written + self._archive.every
        if gathering and settled - first + 1 < MAX_EVENTS:
            return None
        return Plan(first, min(settled, first + MAX_EVENTS - 1), [])

    def _save(self, state: Progress) -> Progress:
        with self._store.transaction() as tx:
            progress.save(tx.state, state)
        return state

    def _write(self, state: Progress, slices: list[Slice]) -> None:
        from pyarrow import ArrowException

        try:
            place = places.open_place(self._config, self._archive)
            for each in slices:
                if self._stopped():
                    return
                self._write_day(place, state, each)
        except (OSError, ArrowException) as error:
            cause = places.without_credentials(" ".join(str(error).split()), self._archive)
            raise ArchiveError(f"{self._name}: {cause}") from None

    def _write_day(self, place: places.Place, state: Progress, events: Slice) -> None:
        from swallowtail.keeping.columns import published

        first, last = events.ids
        name = f"{_partition(events.day)}/{state.store}-{first:012}-{last:012}.parquet"
        present = place.names(_partition(events.day))
        known = _archived_by_others(place, present, state, events)
        batches = published(events.read(without=known), self._config.registry, state.store)
        with scratch(self._config.data_dir.path) as folder:
            if write_parquet(folder / "day.parquet", batches):
                place.put(name, folder / "day.parquet")
            elif name in present:
                place.remove(name)


def _partition(day: date) -> str:
    return f"date={day.isoformat()}"


def _archived_by_others(
    place: places.Place, present: list[str], state: Progress, events: Slice
) -> set[int]:
    """A new or restored store reads logs again that the store before it has archived."""
    others = [
        name
        for name in present
        if (found := _FILE.fullmatch(name)) and found["store"] != state.store
    ]
    span = events.span_before(state.since) if others else None
    if span is None:
        return set()
    groups = (group for name in others for group in _identities(place, name, span))
    return {id for group in groups for id in events.among(group)}


def _identities(place: places.Place, name: str, span: tuple[int, int]) -> Iterator[Any]:
    """The row groups of a file that reach into a span of time."""
    from pyarrow import ArrowInvalid, parquet

    from swallowtail.keeping.columns import without_zones

    with place.open(name) as source:
        try:
            file = parquet.ParquetFile(source, pre_buffer=False)
        except ArrowInvalid as error:
            raise OSError(f"{name} is damaged; move it out of the archive ({error})") from None
        time = file.schema_arrow.get_field_index("time")
        for number in range(file.num_row_groups):
            known = file.metadata.row_group(number).column(time).statistics
            if known is None or (known.min_raw <= span[1] and span[0] <= known.max_raw):
                group = file.read_row_group(number, list(ageing.IDENTITY), use_threads=False)
                yield without_zones(group)
