"""Exports events as CSV, JSON Lines or Parquet.

The process that holds the store stages them as Parquet, and the command converts that file. So a
slow reader of the export never holds up the store.
"""

import csv
import io
import shutil
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import IO, Any

import msgspec

from swallowtail.classify.origins import bounded_stack
from swallowtail.common.text import spreadsheet_text
from swallowtail.config.registry import Registry
from swallowtail.config.settings import Settings
from swallowtail.model.occurrences import trace_in
from swallowtail.storage import event_columns
from swallowtail.storage.parquet_files import read_parquet, write_parquet
from swallowtail.store import arrow_batches
from swallowtail.store.database import Store
from swallowtail.store.event_filter import EventFilter

_STAGED = "events.parquet"


def stage(store: Store, registry: Registry, filter: EventFilter, limit: int, folder: Path) -> int:
    """Write the matching events to a folder, and return how many there are."""
    with store.reader(deadline=None) as rows:
        events = arrow_batches.events(rows, filter, limit)
        return write_parquet(folder / _STAGED, event_columns.published(events, registry))


def convert(folder: Path, format: str, out: IO[bytes], settings: Settings | None = None) -> None:
    """Write the events that are staged in a folder. `settings` give their traces' links."""
    writers: dict[str, Callable[[Path, IO[bytes]], None]] = {
        "csv": _write_csv,
        "jsonl": partial(_write_json_lines, settings),
        "parquet": _copy_parquet,
    }
    writers[format](folder / _STAGED, out)


def _pages(staged: Path) -> Iterator[list[dict[str, Any]]]:
    """Yield the staged events a batch at a time, with their times as text."""
    for batch in read_parquet(staged):
        events = event_columns.without_zones(batch).to_pylist()
        for event in events:
            event["time"] = _stamp(event["time"])
            event["received"] = _stamp(event["received"])
        yield events


def _stamp(moment: datetime) -> str:
    return moment.isoformat() + "Z"


def _copy_parquet(staged: Path, out: IO[bytes]) -> None:
    with staged.open("rb") as file:
        shutil.copyfileobj(file, out)


def _write_json_lines(settings: Settings | None, staged: Path, out: IO[bytes]) -> None:
    encode = msgspec.json.Encoder().encode_lines
    for events in _pages(staged):
        for event in events:
            event["trace_id"], event["swallowed"] = trace_in(event["fields"])
            event["trace_url"] = settings and settings.trace_link(event["trace_id"])
            event["fields"] = msgspec.Raw(event["fields"])
            event["origin"] = event["origin"] and msgspec.Raw(event["origin"])
            event["site"] = event["site"] and msgspec.Raw(event["site"])
            event["stack"] = bounded_stack(event["traceback"])
        out.write(encode(events))


def _write_csv(staged: Path, out: IO[bytes]) -> None:
    out.write(_csv_lines([event_columns.schema(archived=False).names]))
    for events in _pages(staged):
        out.write(_csv_lines([[_cell(value) for value in event.values()] for event in events]))


def _csv_lines(rows: list[list[Any]]) -> bytes:
    # All text is quoted, so a spreadsheet that splits on ";" finds no new cell inside it.
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return spreadsheet_text(value)
    return value
