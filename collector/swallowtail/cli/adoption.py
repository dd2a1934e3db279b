"""`swallowtail init` and `swallowtail draft`: from nothing, or from a wiki table, to a registry."""

from pathlib import Path
from typing import Annotated

import typer

from swallowtail.audit.adoption.drafts import drafts
from swallowtail.audit.adoption.registry_writer import add_entries, as_toml
from swallowtail.audit.adoption.starter import write_starter_files
from swallowtail.cli.access import unregistered_tags
from swallowtail.cli.audit import SourcePaths, mention_unreadable, scan_source
from swallowtail.cli.options import ConfigOption
from swallowtail.cli.output import say
from swallowtail.common.encodings import UTF_8, checked_encoding
from swallowtail.common.errors import UsageError
from swallowtail.common.text import one_line, plural
from swallowtail.config.files import display_path
from swallowtail.config_loader import ConfigFiles


def init(
    table: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Import a Markdown or CSV table of tags."),
    ] = None,
    encoding: Annotated[
        str, typer.Option(metavar="NAME", help="The table's encoding, such as windows-1252.")
    ] = UTF_8,
    config_path: ConfigOption = None,
) -> None:
    """Write a starter swallowtail.toml and tags.toml. Nothing is ever overwritten."""
    try:
        encoding = checked_encoding(encoding)
    except ValueError as error:
        raise UsageError(f'--encoding "{encoding}" {error}') from None
    for note in write_starter_files(ConfigFiles.at(config_path).path, table, encoding):
        say(one_line(note))


def draft(
    paths: SourcePaths = None,
    write: Annotated[
        bool, typer.Option("--write", help="Add the entries to the registry; do not print them.")
    ] = False,
    config_path: ConfigOption = None,
) -> None:
    """Draft registry entries for the unregistered tags in source and in production."""
    config = ConfigFiles.at(config_path).load(credentials=False)
    scanned = scan_source(config, paths)
    mention_unreadable(scanned)
    entries = drafts(scanned, unregistered_tags(config_path, config.data_dir), config.registry)
    path = config.path(config.settings.registry)
    if not entries:
        say("Nothing to draft: each tag that was found in source or in production has an entry.")
    elif write:
        add_entries(path, entries)
        say(f"Added {plural(len(entries), 'tag')} to {display_path(path)}.")
    else:
        print(as_toml(entries), end="", flush=True)
        count = plural(len(entries), "tag")
        say(f"Drafted {count}. Run with --write to add to {display_path(path)}.")
    guesses = {entry.tag for entry in entries if entry.draft}.union(config.registry.drafts)
    if guesses:
        say(
            f"The domain of {plural(len(guesses), 'tag')} is a guess. Each fails the audit until "
            'you choose its "domain" and delete its "draft = true".'
        )
