"""`swallowtail init` and `swallowtail draft`: from nothing, or from a wiki table, to a registry."""

from pathlib import Path
from typing import Annotated

import typer

from swallowtail.cli.audit import SourcePaths, mention_unreadable, scan_source
from swallowtail.cli.options import ConfigOption
from swallowtail.cli.output import say
from swallowtail.text import one_line, plural


def init(
    table: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Import a Markdown or CSV table of tags."),
    ] = None,
    config_path: ConfigOption = None,
) -> None:
    """Write a starter swallowtail.toml and tags.toml. Nothing is ever overwritten."""
    from swallowtail.audit.adoption.starter import start
    from swallowtail.config import ConfigFiles

    for note in start(ConfigFiles.at(config_path).path, table):
        say(one_line(note))


def draft(
    paths: SourcePaths = None,
    write: Annotated[
        bool, typer.Option("--write", help="Add the entries to the registry; do not print them.")
    ] = False,
    config_path: ConfigOption = None,
) -> None:
    """Draft registry entries for the unregistered tags in source and in production."""
    from swallowtail.audit.adoption.drafts import drafts
    from swallowtail.audit.adoption.entries import add_entries, as_toml
    from swallowtail.cli.access import unregistered_tags
    from swallowtail.config import ConfigFiles
    from swallowtail.config.files import shown

    config = ConfigFiles.at(config_path).load(credentials=False)
    scanned = scan_source(config, paths)
    mention_unreadable(scanned)
    entries = drafts(scanned, unregistered_tags(config_path), config.registry)
    path = config.path(config.settings.registry)
    if not entries:
        say("Nothing to draft: no unregistered tag was found in source or in production.")
    elif write:
        add_entries(path, entries)
        say(f"Added {plural(len(entries), 'tag')} to {shown(path)}. Review each domain.")
    else:
        print(as_toml(entries), end="", flush=True)
        say(f"Drafted {plural(len(entries), 'tag')}. Run with --write to add to {shown(path)}.")
