"""Events as CSV, JSON Lines or Parquet. The store's holder stages them; the command converts."""

import csv
import io
import shutil
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import msgspec

from swallowtail.config.registry import Registry
from swallowtail.keeping import columns
from swallowtail.keeping.files import read_parquet, write_parquet
from swallowtail.store import streams
from swallowtail.store.database import Store
from swallowtail.store.queries import EventFilter
from swallowtail.text import spreadsheet_text

_STAGED = "events.parquet"


def stage(store: Store, registry: Registry, filter: EventFilter, limit: int, folder: Path) -> int:
    with store.reader(deadline=None) as rows:
        found = streams.events(rows, filter, limit)
        return write_parquet(folder / _STAGED, columns.published(found, registry))


def convert(folder: Path, format: str, out: IO[bytes]) -> None:
    _WRITERS[format](folder / _STAGED, out)


def _pages(staged: Path) -> Iterator[list[dict[str, Any]]]:
    for batch in read_parquet(staged):
        events = columns.without_zones(batch).to_pylist()
        for event in events:
            event["time"], event["received"] = _stamp(event["time"]), _stamp(event["received"])
        yield events


def _stamp(moment: datetime) -> str:
    return moment.isoformat() + "Z"


def _parquet(staged: Path, out: IO[bytes]) -> None:
    with staged.open("rb") as file:
        shutil.copyfileobj(file, out)


def _json_lines(staged: Path, out: IO[bytes]) -> None:
    encode = msgspec.json.Encoder().encode_lines
    for events in _pages(staged):
        out.write(encode(event | {"fields": msgspec.Raw(event["fields"])} for event in events))


def _csv(staged: Path, out: IO[bytes]) -> None:
    out.write(_csv_lines([columns.schema(archived=False).names]))
    for events in _pages(staged):
        out.write(_csv_lines([[_cell(value) for value in event.values()] for event in events]))


def _csv_lines(rows: list[list[Any]]) -> bytes:
    # All text is quoted, so a spreadsheet that splits on ";" finds no new cell inside it.
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue().encode()


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return "true" if value else "false"
    return spreadsheet_text(value) if isinstance(value, str) else value


_WRITERS: dict[str, Callable[[Path, IO[bytes]], None]] = {
    "csv": _csv,
    "jsonl": _json_lines,
    "parquet": _parquet,
}
