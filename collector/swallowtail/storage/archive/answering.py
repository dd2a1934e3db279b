"""Answers questions from the archive's files. It runs as the child of `reader.py`."""

import gc
import re
from collections.abc import Iterable
from typing import Any

from swallowtail.common.errors import ArchiveError, QueryError
from swallowtail.model.answers.archive import Provenance
from swallowtail.storage.archive import child, layout, views
from swallowtail.storage.archive.catalog import Catalog
from swallowtail.storage.archive.damage import is_damaged, read_checksums
from swallowtail.storage.archive.requests import Opening, Question
from swallowtail.store.archive.engine import Engine, ScanError, in_common_types

_CHECKED_AHEAD = 16 << 20  # bytes for each question
_QUICKER = 16  # times as many are checked by their checksums
_COST_OF_A_FILE = 256 << 10  # bytes that take as long as opening one
_WORD = re.compile(r"\w+")
# The rollups have a column of that name, and the relation is costly to define.
_COLUMN_EVENTS = re.compile(r"\b(sum\(|as )events\b")


class Answerer:
    """One listing of the archive, and an engine to read it with."""

    def __init__(self, opening: Opening) -> None:
        self._location = opening.location
        self._sound: set[str] = set()
        self._defined: dict[str, tuple[object, set[str]]] = {}  # each view's shape and files
        with self._location.naming_errors():
            self._destination = self._location.open()
            self._catalog = self._list()
            self.engine = self._open_engine(opening)

    def provenance(self) -> Provenance:
        # The events stand in for a damaged rollup, so it takes nothing from an answer.
        damaged = [name for name in self._catalog.damaged if not layout.ROLLUP.fullmatch(name)]
        return Provenance(
            engine=self.engine.name,
            stores=self._catalog.stores,
            damaged=sorted(damaged),
            version=self._catalog.version,
        )

    def answer(self, question: Question) -> Any:
        """Return a question's rows. It is asked again after each failure that a file caused."""
        for name, table in question.tables.items():
            self.engine.load(name, table)
        with self._location.naming_errors():
            while True:
                files: set[str] = set()
                try:
                    self._define_views(question, files)
                    if self._check_ahead(files):
                        continue
                    table = self.engine.run(question.sql, question.values, question.limit)
                    return in_common_types(table)
                except (ScanError, FileNotFoundError) as error:
                    # domain: info - the question is asked again, or the error is raised
                    if not self._explain(str(error), files):
                        raise self._unexplained(str(error)) from None

    def _list(self) -> Catalog:
        catalog = Catalog(self._destination)
        if not catalog.stores:
            # A share that is not mounted looks like this too, and must not pass for a zero.
            raise self._location.error("nothing has been archived there.")
        return catalog

    def _open_engine(self, opening: Opening) -> Engine:
        if opening.spark:
            from swallowtail.store.archive.spark import SparkEngine

            scheme = "s3a://" if self._location.is_bucket else "file://"
            root = opening.path_on_spark or scheme + self._location.root
            return SparkEngine(opening.spark, root.rstrip("/"))
        from swallowtail.store.archive.embedded import EmbeddedEngine

        destination = self._destination
        filesystem = destination.filesystem
        if opening.is_confined and filesystem is None:
            from pyarrow import fs

            # A folder that DuckDB may read, it may also write, and any file in it is fair game.
            filesystem = fs.LocalFileSystem()
        return EmbeddedEngine(destination.root, filesystem, opening.scratch)

    def _define_views(self, question: Question, files: set[str]) -> None:
        """Define the relations that a question names, and add their files to `files`."""
        words = set(_WORD.findall(_COLUMN_EVENTS.sub("", question.sql.lower())))
        # One that names none may be asking which there are.
        for name in words.intersection(views.NAMES) or views.NAMES:
            wrapper = question.wrappers.get(name)
            shape = (question.days_of(name), wrapper)
            if name not in self._defined or self._defined[name][0] != shape:
                builder = views.Views(self.engine, self._catalog)
                try:
                    builder.define(name, question.days_of(name), wrapper)
                finally:
                    files.update(builder.files)
                self._defined[name] = (shape, builder.files)
            files.update(self._defined[name][1])

    def _check_ahead(self, files: set[str]) -> bool:
        """Check the files that changed last, as far as is quick. Return whether any is damaged.

        An engine notices only the damage that stops it, and DuckDB reads no checksum.
        """
        listing = self._catalog.listing
        unchecked = sorted(files - self._sound, key=lambda name: -listing[name].modified_ns)
        vouchers = self._catalog.vouchers(unchecked)
        chosen = []
        room = _CHECKED_AHEAD
        for name in unchecked:
            if room <= 0:
                break
            if name in vouchers and self._location.is_bucket:
                continue  # a bucket guards against decay itself, and fetching is slow
            chosen.append(name)
            cost = max(listing[name].size, _COST_OF_A_FILE)
            room -= cost // _QUICKER if name in vouchers else cost
        return self._find_damage(chosen)

    def _explain(self, complaint: str, files: set[str]) -> bool:
        """Look for what made a query fail. Return whether another attempt would be different."""
        while True:
            if self._list_again():
                return True
            try:
                named = [name for name in files if name in complaint]
                return self._find_damage(named) or self._find_damage(files)
            except FileNotFoundError:  # domain: info - the next listing shows what became of it
                return self._list_again()

    def _list_again(self) -> bool:
        """Take a new listing if a file of the present one is gone, and return whether one is."""
        old = self._catalog
        new = self._list()
        if old.listing.keys() <= new.listing.keys():
            return False
        new.damaged.update(
            name for name in old.damaged if new.listing.get(name) == old.listing[name]
        )
        self._catalog = new
        self._defined.clear()
        return True

    def _find_damage(self, names: Iterable[str]) -> bool:
        """Read these files, and return whether any was newly found to be damaged."""
        was_found = False
        unchecked = sorted(set(names) - self._sound - self._catalog.damaged)
        checksums: dict[str, int] = {}
        for voucher in set(self._catalog.vouchers(unchecked).values()):
            checksums.update(read_checksums(self._destination, voucher))
        for name in unchecked:
            if is_damaged(self._destination, name, checksums.get(name)):
                self._catalog.damaged.add(name)
                self._defined.clear()
                was_found = True
            else:
                self._sound.add(name)
        return was_found

    def _unexplained(self, complaint: str) -> ArchiveError | QueryError:
        if complaint.startswith("Invalid Input Error") and "_files_" not in complaint:
            return QueryError(complaint)  # every file is sound, so it is the query's own input
        advice = ""
        if "PATH_NOT_FOUND" in complaint or "FILE_NOT_EXIST" in complaint:
            advice = " Every Spark node must see the archive there, or at [archive] engine_path."
        return self._location.error(f"{self.engine.name} failed: {complaint[:500]}{advice}")


class _Session:
    """Takes an `Opening` first, and then `Question`s."""

    def __init__(self) -> None:
        self._answerer: Answerer | None = None

    def answer(self, request: Opening | Question) -> tuple[Any, Provenance]:
        if isinstance(request, Opening):
            if not request.spark:
                child.do_without_pandas()
            self._answerer = Answerer(request)
            return None, self._answerer.provenance()
        assert self._answerer is not None
        table = self._answerer.answer(request)
        return table, self._answerer.provenance()

    def leave(self) -> None:
        if self._answerer:
            self._answerer.engine.close()


if __name__ == "__main__":
    gc.freeze()
    gc.set_threshold(200_000)  # a listing makes many objects and no garbage
    session = _Session()
    child.serve(session.answer, session.leave, nice=10)
