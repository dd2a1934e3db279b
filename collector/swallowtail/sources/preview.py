"""Shows what a file would give, record by record, with the reason. Nothing is stored."""

import itertools
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from swallowtail.classify.chunks import ClassifiedChunk, ReadContext
from swallowtail.classify.classifier import Classifier, RecordOutcome
from swallowtail.common.errors import SwallowtailError
from swallowtail.common.text import shorten
from swallowtail.config import Config
from swallowtail.config.sources import Source
from swallowtail.issues.claims import claim_event
from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor, Ledger
from swallowtail.sources.files.container_logs import ContainerOfLog
from swallowtail.sources.files.discovery import discover, live_path_of
from swallowtail.sources.files.file_stat import printable
from swallowtail.sources.files.open_files import OpenFile
from swallowtail.sources.files.rotation.names import service_name
from swallowtail.sources.protocol import ReadStep, WantedSources
from swallowtail.sources.tail import Tail


class PreviewRow(Struct, kw_only=True):
    """What became of one record or one flawed line, and why."""

    line: int
    verdict: Literal["kept", "passed", "rejected", "cut", "repaired"]
    reason: str
    message: str | None = None
    format: str | None = None  # the declaration's name, or "general"; null for a flawed line
    prefixes: tuple[str, ...] = ()  # what stood around the record, the outermost first
    event: Event | None = None


class _Explainer:
    """Read as the collector does, but without the sieve, and note each decision."""

    def __init__(self, config: Config) -> None:
        self.classifier = Classifier(config, set(), sieve=False, explain=self._note)
        self._registry = config.registry
        self.notes: list[PreviewRow] = []

    def _note(self, chunk: ClassifiedChunk, outcomes: list[RecordOutcome]) -> None:
        self.notes = [
            PreviewRow(
                line=outcome.line,
                verdict="kept" if outcome.event else "passed",
                reason=outcome.reason,
                message=shorten(outcome.message, 300),
                format=outcome.format or "general",
                prefixes=outcome.prefixes,
                event=outcome.event,
            )
            for outcome in outcomes
        ]
        for note in self.notes:
            self._claim(note)
        self.notes += [
            PreviewRow(line=line, verdict=flaw.outcome, reason=flaw.reason)
            for line, flaw in chunk.flaws
        ]
        self.notes.sort(key=lambda note: note.line)

    def _claim(self, note: PreviewRow) -> None:
        """Tag the note's event as the collector would when it stores it."""
        registry = self._registry
        if note.event and claim_event(note.event, registry, registry.fingerprint_claims):
            note.reason += ", and the registry claims its fingerprint"


def preview(config: Config, path: str, now: datetime, ledger: Ledger) -> Iterator[PreviewRow]:
    """Yield a file's rows, read with the settings of the source that names it, if one does.

    What reading finds out about the file as a whole goes into `ledger`.
    """
    live_path = live_path_of(os.path.realpath(path))
    configured = discover(WantedSources(config.sources), ()).logs.get(live_path)
    source = configured.source if configured else Source(paths=("preview",))
    try:
        file = OpenFile(path, source.encoding)
    except OSError as error:
        raise SwallowtailError(f"{path}: {error.strerror}.") from None
    try:
        file.check_encoding()
        if file.is_binary:
            raise SwallowtailError(f"{path}: it is a binary file, and no log.")
        written = min(now, datetime.fromtimestamp(file.mtime_ns / 1e9, UTC))
        context = ReadContext(
            source=source,
            path=printable(path),
            service=service_name(os.path.basename(printable(live_path))),
            received=now,
            written=written,
        )
        context.container = ContainerOfLog().find(live_path, context.host)
        yield from _explain(file, _Explainer(config), context, ledger)
        if file.problem:
            raise SwallowtailError(f"{path}: {file.problem}.")
    except OSError as error:
        raise SwallowtailError(f"{path}: {error.strerror}.") from None
    finally:
        file.close()


def _explain(
    file: OpenFile, explainer: _Explainer, context: ReadContext, ledger: Ledger
) -> Iterator[PreviewRow]:
    tail = Tail(Cursor(id="", family="", pattern="", path=""))
    at_end = False
    while not at_end:
        step = ReadStep(explainer.classifier, itertools.count(1), context.received, Batch())
        _, at_end = tail.advance(file, step, context, ledger, flush=True)
        # Notes on the last record wait, because the next chunk reads it again.
        yield from (note for note in explainer.notes if at_end or note.line <= tail.cursor.line)
        explainer.notes = [note for note in explainer.notes if note.line > tail.cursor.line]
