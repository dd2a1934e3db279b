"""Writes the rollups of days and of months, and the copy for users of what only a standby has.

A rollup's name holds the signature of the files that it was made from. So any collector may write
one at any time: it is either right, or never read.
"""

import zlib
from collections.abc import Iterable, Iterator
from datetime import date
from typing import Any

from swallowtail.storage import event_columns
from swallowtail.storage.archive import catalog as catalogs
from swallowtail.storage.archive import layout
from swallowtail.storage.archive.catalog import Catalog, DayFiles, MonthFiles
from swallowtail.storage.archive.damage import checksum_if_sound, checksums_batch, is_damaged
from swallowtail.storage.archive.destinations import ArchiveDestination
from swallowtail.storage.archive.requests import Tidying
from swallowtail.storage.archive.views import REPEATS
from swallowtail.storage.parquet_files import write_parquet
from swallowtail.store.archive import relations
from swallowtail.store.archive.embedded import EmbeddedEngine
from swallowtail.store.archive.engine import ScanError

_OF_MONTHS = relations.MONTHLY | relations.BUNDLES


class RollupWriter:
    """Brings the rollups up to date with one catalog. It adds to that one's `damaged`."""

    def __init__(self, destination: ArchiveDestination, catalog: Catalog, request: Tidying) -> None:
        self._destination = destination
        self._catalog = catalog
        self._request = request
        self._checksums: dict[str, int] = {}  # of the sound files that it has read or written
        self._schema = event_columns.schema(archived=True)
        self._engine = EmbeddedEngine(
            destination.root, destination.filesystem, request.scratch, threads=1
        )

    def drop_damaged(self) -> int:
        """Check the rollups that are new since the last pass, and return the time of the newest."""
        newest = self._request.checked_ns
        for name in list(filter(layout.ROLLUP.fullmatch, self._catalog.listing)):
            modified = self._catalog.listing[name].modified_ns
            if modified <= self._request.checked_ns:
                continue
            newest = max(newest, modified)
            try:
                if is_damaged(self._destination, name):
                    self._destination.remove(name)
                    del self._catalog.listing[name]
            except FileNotFoundError:  # domain: info - another collector has found it stale
                continue
        return newest

    def update(self) -> int:
        """Write what is lacking, and drop what is stale. Return how many days were rolled up."""
        written = self.update_days()
        for month in self._catalog.months():
            self._roll_up_month(month)
        self._drop_stale()
        return written

    def update_days(self) -> int:
        """Roll up the days that lack it, newest first, and return how many."""
        lacking = [each for each in self._catalog.days() if self._is_lacking(each)]
        lacking.sort(key=lambda each: each.day, reverse=True)
        written = 0
        for files in lacking:
            try:
                written += self._roll_up(files)
            except (ScanError, FileNotFoundError):
                # domain: info - their collector has merged them since, and rolls them up itself
                if self._is_unchanged(files):
                    raise
        return written

    def _is_lacking(self, files: DayFiles) -> bool:
        return not all(map(self._catalog.has, _derived_from(files)))

    def _roll_up(self, files: DayFiles) -> bool:
        damaged = set()
        for name in files.names:
            checksum = checksum_if_sound(self._destination, name)
            if checksum is None:
                damaged.add(name)
            else:
                self._checksums[name] = checksum
        if damaged:
            self._catalog.damaged.update(damaged)
            sound = set(files.names) - damaged
            of_day = self._catalog.days([(files.day, files.day)])
            rest = [each for each in of_day if sound.intersection(each.names)]
            if not rest or not self._is_lacking(rest[0]):
                return False
            (files,) = rest
        events = self._engine.scan(files.names, self._schema)
        repeats = None
        if files.may_repeat or files.standbys:
            self._engine.keep(
                "copies", relations.copies(events, self._catalog.pairs, files.standbys)
            )
            self._write_standby_only(files, events)
        if files.may_repeat:
            repeats = relations.repeats(relations.whole("copies"))
            self._write(files.rollup(REPEATS), repeats, relations.REPEATS)
        self._engine.define("events", relations.dated(events, self._schema, repeats))
        self._engine.keep("hourly", relations.ROLLUPS["hourly"].of("events"))
        for kind, rollup in relations.ROLLUPS.items():
            query = relations.whole(kind) if kind == "hourly" else rollup.of("events", "hourly")
            self._write(files.rollup(kind), relations.in_order(query, rollup.schema), rollup.schema)
        self._vouch(files.rollup(layout.CHECKSUMS), [*files.names, *_derived_from(files)])
        return True

    def _roll_up_month(self, month: MonthFiles) -> None:
        if all(map(self._catalog.has, _derived_from_month(month))):
            return
        needed = {name for each in month.days for name in map(each.rollup, relations.ROLLUPS)}
        if not all(name in self._checksums or self._catalog.has(name) for name in needed):
            return  # a day has changed since it was listed
        try:
            for kind, rollup in _OF_MONTHS.items():
                sources = [each.rollup(rollup.source) for each in month.days]
                days = self._engine.scan(sources, relations.ROLLUPS[rollup.source].schema)
                query = relations.in_order(rollup.of(days), rollup.schema)
                self._write(month.rollup(kind), query, rollup.schema)
        except ScanError:  # domain: info - a collector that dropped one does the month itself
            if self._destination.listing(layout.ROLLUPS).keys() >= needed:
                raise
            return
        self._vouch(month.rollup(layout.CHECKSUMS), _derived_from_month(month))

    def _vouch(self, name: str, files: Iterable[str]) -> None:
        """Record the checksums of files that this pass has read or written."""
        checksums = {each: self._checksums[each] for each in files if each != name}
        self._put(name, iter([checksums_batch(checksums)]))

    def _write_standby_only(self, files: DayFiles, events: str) -> None:
        for store in files.standbys:
            name = layout.standby_only(files.day, store)
            query = relations.only_on_standby(events, self._schema, "copies", store)
            self._write(name, query, self._schema)
            # Users read this file whatever it was made from, so it must not be left stale.
            if not self._is_unchanged(files):
                self._destination.remove(name)

    def _write(self, name: str, query: str, schema: Any) -> None:
        self._put(name, (batch.cast(schema) for batch in self._engine.batches(query)))

    def _put(self, name: str, batches: Iterator[Any]) -> None:
        draft = self._request.scratch / "rollup"
        write_parquet(draft, batches)
        self._destination.put(name, draft, self._request.store)
        self._checksums[name] = zlib.crc32(draft.read_bytes())

    def _is_unchanged(self, files: DayFiles) -> bool:
        """Return whether the files of that day, of that collector or pair, are still as listed."""
        listing = catalogs.steady_listing(self._destination, layout.folders_of(files.day))
        pairs = self._catalog.pairs
        pair = pairs.get(files.files[0].store, files.files[0].store)
        now = catalogs.current(catalogs.event_files(listing), self._catalog.damaged)
        return files.files == [
            file
            for file in now
            if file.day == files.day and pairs.get(file.store, file.store) == pair
        ]

    def _drop_stale(self) -> None:
        wanted = {name for each in self._catalog.days() for name in _derived_from(each)}
        wanted.update(*map(_derived_from_month, self._catalog.months()))
        # A standby's copy is kept if its own files are damaged: it may be all that is left.
        standbys: set[tuple[date, str]] = {
            (file.day, file.store) for file in self._catalog.event_files if file.is_standby
        }
        wanted.update(layout.standby_only(*each) for each in standbys)
        self._destination.remove(
            *(
                name
                for name in self._catalog.listing.keys() - wanted
                if layout.ROLLUP.fullmatch(name) or layout.STANDBY_ONLY.fullmatch(name)
            )
        )


def _derived_from(files: DayFiles) -> Iterator[str]:
    """Yield the names of all that is made from a day's files."""
    yield from map(files.rollup, [*relations.ROLLUPS, layout.CHECKSUMS])
    if files.may_repeat:
        yield files.rollup(REPEATS)
    for store in files.standbys:
        yield layout.standby_only(files.day, store)


def _derived_from_month(month: MonthFiles) -> list[str]:
    return [month.rollup(kind) for kind in (*_OF_MONTHS, layout.CHECKSUMS)]
