"""Lets a command answer from the archive, and leads to it from an answer that lacks old events."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from swallowtail.cli.access import LocalAccess, open_access
from swallowtail.cli.output import say
from swallowtail.common.api_client import ApiAccess
from swallowtail.common.clock import system_clock
from swallowtail.common.errors import SwallowtailError
from swallowtail.common.text import plural
from swallowtail.model.answers.archive import Provenance
from swallowtail.model.answers.history import ONLY_ARCHIVED, describe_damage, describe_source

if TYPE_CHECKING:
    from swallowtail.config import Config

ArchiveOption = Annotated[
    bool,
    typer.Option("--archive", help="Answer from the archive: every collector, past retention."),
]


@contextmanager
def open_history(
    config_file: Path | None, *, archive: bool, hint: bool = True
) -> Iterator[ApiAccess]:
    """Yield a way to make calls on the store or, with `archive`, on the archive.

    The archive is read by this process, and needs neither a collector nor a data folder. When the
    block ends, its source is said. An answer that is incomplete then fails the command.
    """
    if not archive:
        with open_access(config_file, hint=hint) as access:
            yield access
        return
    with archive_access(config_file) as access:
        yield access
        source = access.backend.provenance
    say_source(source)


@contextmanager
def archive_access(config_file: Path | None) -> Iterator[LocalAccess]:
    """Yield a way to make calls on the archive, for a command that says their source itself."""
    from swallowtail.api.history import archive_backend  # it loads DuckDB

    with archive_backend(archive_config(config_file), system_clock) as backend:
        yield LocalAccess(backend)


def archive_config(config_file: Path | None) -> "Config":
    """Return the configuration, of whose credentials only the archive's must be set."""
    from swallowtail.config_loader import ConfigFiles  # a listing seldom needs it

    return ConfigFiles.at(config_file).load(credentials=False, archive=True)


def say_source(source: Provenance) -> None:
    """Say where an answer that has been printed came from, and fail if it was incomplete."""
    say(describe_source(source, system_clock()))
    damage = describe_damage(source)
    if damage:
        raise SwallowtailError(damage)


def lead_to_archive(access: ApiAccess, **filters: object) -> None:
    """Say if the store's answer lacks events that the archive has."""
    expired = access.ask(ONLY_ARCHIVED, **filters)
    if expired:
        say(f"Retention has deleted {plural(expired, 'event')} of this range. --archive has all.")
