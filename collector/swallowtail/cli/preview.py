"""`preview`."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import print_rows
from swallowtail.cli.reading import split_paths
from swallowtail.clock import system_clock

_SHOWN = "time host service tag failure level error_type error traceback corruption database"


def preview(
    path: Annotated[str, typer.Argument(metavar="FILE")],
    kept: Annotated[bool, typer.Option("--kept", help="Leave out what is passed over.")] = False,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="0 is all.")] = 0,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Show what a file would give, and why each record is kept or passed over. Stores nothing."""
    from swallowtail.config import ConfigFiles
    from swallowtail.sources.preview import Explained
    from swallowtail.sources.preview import preview as explain

    loaded = ConfigFiles.at(config).load(credentials=False)

    def row(note: Explained) -> dict[str, Any]:
        shown: dict[str, Any] = msgspec.to_builtins(note)
        if event := shown.pop("event"):
            shown |= {key: event[key] for key in _SHOWN.split()}
            shown["domain"] = loaded.registry.domain_of(event["tag"])
            shown["fields"] = msgspec.json.decode(event["fields"])
        return shown

    with _as_file(path) as file:
        notes = explain(loaded, file, system_clock())
        wanted = (note for note in notes if not kept or note.verdict != "passed")
        print_rows(
            map(row, itertools.islice(wanted, limit or None)),
            ("line", "verdict", "tag", "domain", "failure", "corruption", "reason", "message"),
            as_json=as_json,
            empty="The file has no records.",
        )


@contextmanager
def _as_file(path: str) -> Iterator[str]:
    """A pipe is saved for the length of the command."""
    _, pipes = split_paths([path])
    if not pipes:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "stdin")
        source = os.dup(0) if path == "-" else os.open(path, os.O_RDONLY)
        with os.fdopen(source, "rb") as pipe, saved.open("wb") as copy:
            shutil.copyfileobj(pipe, copy)
        yield str(saved)
