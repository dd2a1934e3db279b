"""`tags`."""

import contextlib
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from swallowtail.audit import inventory, scan
from swallowtail.cli import options
from swallowtail.cli.history import ArchiveOption, open_history
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import print_listing
from swallowtail.common.errors import ConfigError
from swallowtail.config_loader import ConfigFiles
from swallowtail.model import calls
from swallowtail.model.outputs import TagOut


class InventoryFormat(StrEnum):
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
        InventoryFormat, typer.Option("--format", help="For a spreadsheet or a wiki.")
    ] = InventoryFormat.TEXT,
    archive: ArchiveOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    with open_history(config, archive=archive, hint=False) as access:
        listed = access.ask(calls.TAGS, since=since)
        if archive:  # it is printed first, since an incomplete answer ends the command
            _print(_with_sites(listed, config, paths), format, as_json=as_json)
            return
    _print(_with_sites(listed, config, paths), format, as_json=as_json)


def _with_sites(
    listed: list[TagOut], config: Path | None, paths: list[Path] | None
) -> list[TagOut]:
    # `open_access` has warned of a broken file, which leaves no [audit] paths to go by.
    with contextlib.suppress(ConfigError):  # domain: info - the rest of the inventory still stands
        loaded = ConfigFiles.at(config).load(credentials=False)
        if paths or loaded.settings.audit.paths:
            return inventory.with_sites(listed, scan(loaded, paths))
    return listed


def _print(listed: list[TagOut], format: InventoryFormat, *, as_json: bool) -> None:
    if as_json or format is InventoryFormat.TEXT:
        empty = "No tag is registered or has been seen. `swallowtail init` starts a registry."
        print_listing(listed, inventory.as_row, as_json=as_json, empty=empty)
    elif format is InventoryFormat.CSV:
        sys.stdout.write(inventory.as_csv(listed))
    else:
        print("\n".join(inventory.as_markdown(listed)))
