"""What a file would give, record by record, with the reason. Nothing is stored."""

import itertools
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from swallowtail.classify.classifier import Classifier, Origin, Reading
from swallowtail.config import Config
from swallowtail.config.sources import Source
from swallowtail.errors import SwallowtailError
from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor, Ledger
from swallowtail.parsing.records import Record
from swallowtail.sources.content import OpenFile
from swallowtail.sources.discovery import Wanted, discover, family_of, printable
from swallowtail.sources.rotation import service_name
from swallowtail.sources.tail import Step, Tail
from swallowtail.text import shorten


class Explained(Struct, kw_only=True):
    line: int
    verdict: Literal["kept", "passed", "rejected", "cut", "repaired"]
    reason: str
    message: str | None = None
    event: Event | None = None


class _Explainer(Classifier):
    """Reads as the shipper does, without the sieve, and notes each decision."""

    def __init__(self, config: Config) -> None:
        super().__init__(config, set(), sieve=False)
        self.notes: list[Explained] = []

    def read(self, data: bytes, origin: Origin) -> Reading:
        self.notes = []
        reading = super().read(data, origin)
        self.notes += [
            Explained(line=line, verdict=flaw.outcome, reason=flaw.reason)
            for line, flaw in reading.flaws
        ]
        self.notes.sort(key=lambda note: note.line)
        return reading

    def keep(self, records: list[Record], origin: Origin, reading: Reading) -> None:
        for record in records:
            verdict, before = self.judge.judge(record), len(reading.events)
            super().keep([record], origin, reading)
            event = reading.events[-1] if len(reading.events) > before else None
            note = Explained(
                line=origin.first_line + record.line,
                verdict="kept" if event else "passed",
                reason=verdict.reason,
                event=event,
            )
            note.message = shorten(self.redactor.text(record.message), 300)
            self.notes.append(note)


def preview(config: Config, path: str, now: datetime) -> Iterator[Explained]:
    family = family_of(os.path.realpath(path))
    lent = discover(Wanted(config.sources), ()).families.get(family)
    try:
        file = OpenFile(path)
    except OSError as error:
        raise SwallowtailError(f"{path}: {error.strerror}.") from None
    try:
        if file.is_binary:
            raise SwallowtailError(f"{path}: it is a binary file, and no log.")
        source = lent.source if lent else Source(paths=("preview",))
        written = min(now, datetime.fromtimestamp(file.mtime_ns / 1e9, UTC))
        origin = Origin(
            source, printable(path), service_name(os.path.basename(printable(family))), now, written
        )
        yield from _explain(file, _Explainer(config), origin)
        if file.problem:
            raise SwallowtailError(f"{path}: {file.problem}.")
    finally:
        file.close()


def _explain(file: OpenFile, explainer: _Explainer, origin: Origin) -> Iterator[Explained]:
    tail, at_end = Tail(Cursor(id="", family="", pattern="", path="")), False
    while not at_end:
        step = Step(explainer, itertools.count(1), origin.received, Batch())
        _, at_end = tail.advance(file, step, origin, Ledger(id="", pattern=""), flush=True)
        # Notes on the last record wait, because the next chunk reads it again.
        yield from (note for note in explainer.notes if at_end or note.line <= tail.cursor.line)
        explainer.notes = [note for note in explainer.notes if note.line > tail.cursor.line]
