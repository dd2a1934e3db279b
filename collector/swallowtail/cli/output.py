"""Listings: a table on a terminal, tab-separated lines in a pipe, JSON Lines on request."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec

from swallowtail.text import one_line, shorten

Row = Mapping[str, Any]
_COPIED = ("id", "tag", "time", "last_seen")  # so these are never split over two lines


def print_rows(rows: Iterable[Row], columns: Sequence[str], *, as_json: bool, empty: str) -> None:
    """`empty` tells a person at a terminal what an empty listing means."""
    if as_json:
        print_json(rows)
    elif sys.stdout.isatty():
        _print_table(list(rows), columns, empty)
    else:
        sys.stdout.writelines(
            "\t".join(cell(row.get(column)) for column in columns) + "\n" for row in rows
        )


def print_json(rows: Iterable[object]) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.writelines(msgspec.json.encode(row) + b"\n" for row in rows)
    sys.stdout.buffer.flush()


def say(text: str) -> None:
    """Diagnostics go to stderr, so that a pipe gets only the listing."""
    print(text, file=sys.stderr)


def cell(value: object) -> str:
    if value is None or value == []:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return one_line(",".join(map(str, value)) if isinstance(value, list) else str(value))


def to_the_second(time: str) -> str:
    """An RFC 3339 time in UTC, without its fraction."""
    return time[:19] + "Z"


def _print_table(rows: list[Row], columns: Sequence[str], empty: str) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    if not rows:
        say(empty)
        return
    styles = {"critical": "bold red", "warning": "yellow", "firing": "red", "resolved": "dim"}
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column in columns:
        table.add_column(column.replace("_", " "), overflow="fold", no_wrap=column in _COPIED)
    for row in rows:
        texts = (_brief(cell(row.get(column))) for column in columns)
        table.add_row(*(Text(text, styles.get(text, "")) for text in texts))
    Console().print(table)


def _brief(text: str) -> str:
    is_time = len(text) >= 20 and text[:4].isdigit() and text[10] == "T" and text.endswith("Z")
    return to_the_second(text) if is_time else shorten(text, 160)
