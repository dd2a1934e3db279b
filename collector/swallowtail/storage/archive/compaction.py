"""Merges a store's small files of one day, so that no reader ever finds an event twice.

1. The merged file is written to `_merging/`, where users' queries do not look, and is read back.
2. The small files are removed. From the first removal on, `catalog.current` takes the merged file.
3. The merged file is moved to their place.

After a crash, the next pass takes steps 2 and 3 again. Only a store's own collector takes step 1,
so no two merges share a file, and no lock is needed.
"""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import groupby
from typing import Any

import pyarrow

from swallowtail.storage.archive.catalog import Catalog
from swallowtail.storage.archive.damage import DamagedFileError, read_checked
from swallowtail.storage.archive.destinations import ArchiveDestination
from swallowtail.storage.archive.layout import EventFile
from swallowtail.storage.archive.requests import Tidying
from swallowtail.storage.parquet_files import write_parquet

_SMALL = 32 << 20  # bytes; a larger file is not written again
_LARGEST = 128 << 20  # of a merged file
_MANY = 50  # files of a day that is not over, at which they are merged all the same
_ABANDONED_AFTER = timedelta(minutes=10)  # another collector then finishes the merge
_REPLACED = b"swallowtail.replaces"  # in a merged file's footer: the names of the small files


class Compactor:
    """Compacts one store's files, as one catalog lists them. It adds to that one's `damaged`."""

    def __init__(self, destination: ArchiveDestination, catalog: Catalog, request: Tidying) -> None:
        self._destination = destination
        self._catalog = catalog
        self._request = request

    def finish_interrupted(self) -> None:
        """Finish the merges that a crash has cut short."""
        abandoned_ns = (self._request.now - _ABANDONED_AFTER).timestamp() * 1e9
        for merged in self._catalog.event_files:
            is_own = merged.store == self._request.store
            is_abandoned = self._catalog.listing[merged.name].modified_ns < abandoned_ns
            if not merged.merges or not (is_own or is_abandoned):
                continue
            try:
                self._replace_with(merged)
            except FileNotFoundError:  # domain: info - another collector has finished it
                continue
            except DamagedFileError:  # domain: info - it is dropped, or else reported
                self._give_up(merged)

    def compact(self) -> int:
        """Merge each run of small files, and return how many files were replaced."""
        own = [file for file in self._catalog.event_files if file.store == self._request.store]
        replaced = 0
        for day, of_day in groupby(own, lambda file: file.day):
            files = list(of_day)
            if not any(file.merges for file in files):  # or a damaged merge is in the way
                replaced += self._compact_day(day, files)
        return replaced

    def _compact_day(self, day: date, files: list[EventFile]) -> int:
        fewest = _MANY if day == self._request.now.date() else 2
        replaced = 0
        for run in self._runs(files):
            if len(run) < fewest:
                continue
            try:
                self._merge(run)
            except DamagedFileError as error:  # domain: info - it is reported, and left as it is
                self._catalog.damaged.add(error.name)
                if error.name in (file.name for file in run):
                    replaced += self._compact_day(day, run)
            else:
                replaced += len(run)
        return replaced

    def _runs(self, files: list[EventFile]) -> Iterator[list[EventFile]]:
        """Yield runs of neighbours, since a merged file's range of ids may cover no other file."""
        run: list[EventFile] = []
        total = 0
        for file in files:
            size = self._catalog.listing[file.name].size
            is_final = file.last <= self._request.through and self._catalog.has(file.name)
            can_merge = is_final and size < _SMALL and not _overlaps(file, files)
            if not can_merge or total + size > _LARGEST:
                yield run
                run = []
                total = 0
            if can_merge:
                run.append(file)
                total += size
        yield run

    def _merge(self, run: list[EventFile]) -> None:
        merged = run[0]._replace(last=run[-1].last, merges=len(run))
        draft = self._request.scratch / "merged"
        write_parquet(draft, self._rows_of(run))
        self._destination.put(merged.name, draft, self._request.store)
        self._replace_with(merged)

    def _rows_of(self, run: list[EventFile]) -> Iterator[Any]:
        """Yield the files' rows, with every column that any of them has."""
        schemas = [next(read_checked(self._destination, file.name)).schema for file in run]
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
        schema = schema.with_metadata({_REPLACED: " ".join(file.name for file in run)})
        for file in run:
            for batch in read_checked(self._destination, file.name):
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                for column in schema:
                    if column.name not in columns:
                        columns[column.name] = pyarrow.nulls(batch.num_rows, column.type)
                ordered = [columns[each.name].cast(each.type) for each in schema]
                yield pyarrow.RecordBatch.from_arrays(ordered, schema=schema)

    def _replace_with(self, merged: EventFile) -> None:
        """Put a merged file in the place of the small ones, once all of it has been read back."""
        batches = read_checked(self._destination, merged.name)
        footer = next(batches).schema.metadata or {}
        for _ in batches:
            pass
        if _REPLACED not in footer:
            raise DamagedFileError(merged.name)
        replaced = set(footer[_REPLACED].decode().split())
        covered = {file.name for file in self._covered_by(merged)}
        self._destination.remove(*sorted(replaced & covered))
        self._destination.move(merged.name, merged.in_place.name)

    def _give_up(self, merged: EventFile) -> None:
        """Drop a damaged merge if it is this store's, and all that it holds is elsewhere too."""
        is_spare = len(self._covered_by(merged)) >= merged.merges
        if is_spare and merged.store == self._request.store:
            self._destination.remove(merged.name)

    def _covered_by(self, merged: EventFile) -> list[EventFile]:
        files = self._catalog.event_files
        return [file for file in files if not file.merges and merged.covers(file)]


def _overlaps(file: EventFile, files: list[EventFile]) -> bool:
    """Return whether a file shares ids with another, as when a removed one was put back."""
    return any(
        other != file and other.first <= file.last and file.first <= other.last for other in files
    )
