"""Copies each event to the archive once, in the files that `layout.py` names.

A range of ids is planned in the store before any of its files is written, and marked as done after
the last. A crash in between repeats the plan, which replaces the same files.
"""

import socket
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

import msgspec
from msgspec.structs import replace
from pyarrow import ArrowInvalid, parquet

from swallowtail.config import Config
from swallowtail.config.storage import Archive
from swallowtail.storage.archive import catalog, destinations, layout, progress
from swallowtail.storage.archive.cards import Card, read_card
from swallowtail.storage.archive.destinations import ArchiveDestination
from swallowtail.storage.archive.layout import EventFile
from swallowtail.storage.archive.progress import Announcement, ArchivePlan, ArchiveProgress
from swallowtail.storage.event_columns import published, without_zones
from swallowtail.storage.parquet_files import write_parquet
from swallowtail.storage.staging import scratch
from swallowtail.store import event_ranges, issue_news
from swallowtail.store.archive.relations import ACTIVITY
from swallowtail.store.database import Store
from swallowtail.store.event_ranges import DaySlice, IdRange, MicrosecondSpan

_CARD_EVERY = timedelta(minutes=1)  # at most, while no event is written


class Archiver:
    """Archives one store under one configuration.

    A plan takes at most `max_events`, and so many are written without waiting for `archive.every`.
    """

    def __init__(
        self,
        store: Store,
        config: Config,
        archive: Archive,
        *,
        max_events: int,
        is_stopped: Callable[[], bool],
    ) -> None:
        self._store = store
        self._config = config
        self._archive = archive
        self._max_events = max_events
        self._is_stopped = is_stopped
        self._location = destinations.location_of(config, archive)

    def step(self, now: datetime) -> bool:
        """Carry out one plan if one is due. Return whether there may be more to do at once."""
        with self._store.reader(deadline=None) as rows:
            saved = progress.load(rows, self._location.name)
            settled = event_ranges.settled_through(rows, now)
        state = self._in_its_role(saved, now)
        if state != saved:
            self._save(state)
        plan = state.plan or self._next_plan(state, settled, now)
        has_more = False
        if plan:
            self._carry_out(state, plan)
            if self._is_stopped():
                return False  # the plan may be unfinished, and the store closed
            has_more = plan.last < settled
            caught_up_at = None if has_more else now
            state = replace(state, through=plan.last, plan=None, written=caught_up_at)
            self._save(state)
        self._announce(state, now)
        return has_more

    def _in_its_role(self, saved: ArchiveProgress | None, now: datetime) -> ArchiveProgress:
        """Return the progress, under a new name if the store has become or ceased to be a standby.

        A standby that was begun from a copy of its primary's folder must not keep that name.
        """
        pair = self._config.settings.pair
        is_standby = pair is not None and pair.role == "standby"
        if saved is None:
            return replace(progress.begin(self._location.name, now), is_standby=is_standby)
        if saved.is_standby != is_standby:
            return replace(progress.renamed(saved, now), is_standby=is_standby)
        return saved

    def _next_plan(self, state: ArchiveProgress, settled: int, now: datetime) -> ArchivePlan | None:
        with self._store.reader(deadline=None) as rows:
            first = event_ranges.first_after(rows, state.through)
        if first is None or first > settled:
            return None
        waiting = settled - first + 1
        # The lower bound keeps a clock that was set back from holding up the archive.
        is_early = state.written and state.written <= now < state.written + self._archive.every
        if is_early and waiting < self._max_events:
            return None
        return ArchivePlan(first=first, last=first + min(waiting, self._max_events) - 1, days=[])

    def _carry_out(self, state: ArchiveProgress, plan: ArchivePlan) -> None:
        """Save the plan with its days, and then write a file for each of them."""
        ids = IdRange(plan.first, plan.last)
        with self._store.reader(deadline=None) as rows:  # one view for all the plan's files
            # An event that was replaced since an earlier attempt may have changed its day, so
            # the days of that attempt are written again too.
            days = sorted({*plan.days, *event_ranges.days(rows, ids)})
            self._save(replace(state, plan=replace(plan, days=days)))
            with self._location.naming_errors():
                destination = self._location.open()
                for day in days:
                    if self._is_stopped():
                        return
                    self._write_day(destination, state, DaySlice(rows, ids, day))

    def _write_day(
        self, destination: ArchiveDestination, state: ArchiveProgress, events: DaySlice
    ) -> None:
        name = EventFile(events.day, state.store, *events.ids, state.is_standby).name
        peers = progress.peers(events.rows)
        archived = _archived_by_other_stores(destination, state, peers, events)
        batches = published(events.read(without=archived), self._config.registry, state.store)
        # What only the standby had may be among these events. Its file is made again later, and
        # until then users miss those events and do not count them twice.
        outdated = [layout.standby_only(events.day, each) for each in peers]
        if state.is_standby:
            outdated = []
        with scratch(self._config.data_dir.path) as folder:
            draft = folder / "day.parquet"
            if write_parquet(draft, batches):
                destination.remove(*outdated)
                destination.put(name, draft)
                destination.remove(*outdated)  # in case it was made again meanwhile
            else:  # an earlier attempt may have written events that have left this day since
                destination.remove(name)

    def _announce(self, state: ArchiveProgress, now: datetime) -> None:
        """Write the store's card if it is out of date, which says that a quiet store is alive."""
        last = state.announced
        with self._store.reader(deadline=None) as rows:
            peers = progress.peers(rows)
            is_recent = last and last.at <= now < last.at + max(self._archive.every, _CARD_EVERY)
            if last and is_recent and (last.through, last.peers) == (state.through, peers):
                return
            active_hours = event_ranges.active_hours(rows)
            card = Card(
                store=state.store,
                collector=f"{socket.gethostname()}:{self._config.data_dir.path.absolute()}",
                since=state.since,
                fresh_as_of=event_ranges.first_arrival_after(rows, state.through) or now,
                peers=peers,
                formerly=state.formerly,
                regressions=issue_news.regressions(rows),
            )
            with self._location.naming_errors(), scratch(self._config.data_dir.path) as folder:
                destination = self._location.open()
                draft = folder / "draft"
                for month, count in active_hours.items():
                    if last is None or last.active_hours.get(month) != count:
                        batches = event_ranges.activity(rows, state.store, month)
                        write_parquet(draft, (each.cast(ACTIVITY) for each in batches))
                        destination.put(layout.activity(state.store, month), draft)
                draft.write_bytes(msgspec.json.encode(card))
                destination.put(layout.card(state.store), draft)
        if not self._is_stopped():
            announced = Announcement(now, state.through, peers, active_hours)
            self._save(replace(state, announced=announced))

    def _save(self, state: ArchiveProgress) -> None:
        with self._store.transaction() as tx:
            progress.save(tx.state, state)


def _archived_by_other_stores(
    destination: ArchiveDestination, state: ArchiveProgress, peers: list[str], events: DaySlice
) -> set[int]:
    """Return the ids of the events that the archive has already, under another store's name.

    A new or restored store reads logs again that the store before it has archived. A pair's
    copies are not left out here: readers match them one by one.
    """
    span = events.span_before(state.since)
    if span is None:
        return set()
    listing = catalog.steady_listing(destination, layout.folders_of(events.day))
    unrelated = _running_alongside(destination, state) - {*peers, *state.formerly}
    passed_over = {state.store, *unrelated}
    ids = set()
    for file in catalog.current(catalog.event_files(listing)):
        is_copy = file.store in peers if state.is_standby else file.is_standby
        if file.day == events.day and file.store not in passed_over and not is_copy:
            for identities in _identities(destination, file.name, span):
                ids.update(events.among(identities))
    return ids


def _running_alongside(destination: ArchiveDestination, state: ArchiveProgress) -> set[str]:
    """Return the stores that have been alive since this one began, so that it replaces none."""
    names = filter(layout.CARD.fullmatch, destination.listing(layout.STORES))
    cards = filter(None, (read_card(destination, name) for name in names))
    return {card.store for card in cards if card.fresh_as_of > state.since}


def _identities(destination: ArchiveDestination, name: str, span: MicrosecondSpan) -> Iterator[Any]:
    """Yield the identifying columns of each of a file's row groups that reaches into the span."""
    with destination.open(name) as source:
        try:
            file = parquet.ParquetFile(source, pre_buffer=False)
        except ArrowInvalid as error:
            raise OSError(f"{name} is damaged; move it out of the archive ({error})") from None
        time_column = file.schema_arrow.get_field_index("time")
        for number in range(file.num_row_groups):
            times = file.metadata.row_group(number).column(time_column).statistics
            if times is None or (times.min_raw <= span.last and span.first <= times.max_raw):
                group = file.read_row_group(number, list(event_ranges.IDENTITY), use_threads=False)
                yield without_zones(group)
