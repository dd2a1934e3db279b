"""`tags`."""

import contextlib
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from swallowtail.cli import options
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import print_rows
from swallowtail.errors import ConfigError


class Format(StrEnum):
    TEXT = "text"
    CSV = "csv"
    MARKDOWN = "markdown"


def tags(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Source to search. The default is [audit] paths."),
    ] = None,
    since: options.Since = None,
    format: Annotated[
        Format, typer.Option("--format", help="For a spreadsheet or a wiki.")
    ] = Format.TEXT,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List every tag: declared, found in source, and seen in production."""
    from swallowtail.audit import inventory, scan
    from swallowtail.cli.access import open_access
    from swallowtail.config import ConfigFiles

    with open_access(config) as access:
        rows = access.get("tags", since=since)
    # `open_access` has warned of a broken file, which leaves no [audit] paths to go by.
    with contextlib.suppress(ConfigError):  # domain: info - the rest of the inventory still stands
        loaded = ConfigFiles.at(config).load(credentials=False)
        if paths or loaded.settings.audit.paths:
            rows = inventory.with_sites(rows, scan(loaded, paths))
    if as_json or format is Format.TEXT:
        empty = "No tag is registered or has been seen. `swallowtail init` starts a registry."
        print_rows(rows, inventory.COLUMNS, as_json=as_json, empty=empty)
    elif format is Format.CSV:
        sys.stdout.write(inventory.as_csv(rows, (*inventory.COLUMNS, "description")))
    else:
        print("\n".join(inventory.as_markdown(rows)))
