"""Every tag in one view: declared in the registry, found in source, seen in production."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from swallowtail.audit.results import Scan
from swallowtail.model.outputs import TagOut
from swallowtail.text import markdown_code, markdown_text, spreadsheet_text

COLUMNS = ("tag", "domain", "owner", "sites", "count", "failures", "last_seen")
Row = Mapping[str, Any]


def with_sites(known: Iterable[Row], scan: Scan) -> list[dict[str, Any]]:
    """`known` is the answer to the call "tags"."""
    rows = {row["tag"]: dict(row) for row in known}
    for tag in {each.tag for each in scan.emissions if each.needs_registering}:
        blank = TagOut(tag=tag, domain=None, owner="default", registered=False)
        rows.setdefault(tag, msgspec.to_builtins(blank))
    for tag, row in rows.items():
        row["sites"] = scan.places(tag)
    return [rows[tag] for tag in sorted(rows)]


def as_csv(rows: Iterable[Row], columns: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([spreadsheet_text(_text(row[column])) for column in columns] for row in rows)
    return text.getvalue()


def as_markdown(rows: Iterable[Row]) -> Iterator[str]:
    yield "| " + " | ".join(column.replace("_", " ").capitalize() for column in COLUMNS) + " |"
    yield "|" + " --- |" * len(COLUMNS)
    for row in rows:
        cells = [markdown_code(row["tag"]), row["domain"] and markdown_text(row["domain"])]
        cells += [markdown_text(row["owner"]), ", ".join(map(markdown_code, row["sites"]))]
        cells += [f"{row['count']:,}", f"{row['failures']:,}", (row["last_seen"] or "never")[:10]]
        yield "| " + " | ".join(cell or "-" for cell in cells) + " |"


def _text(value: object) -> str:
    return " ".join(value) if isinstance(value, list) else "" if value is None else str(value)
