"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from swallowtail.clock import parse_moment, system_clock
from swallowtail.errors import UsageError

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="Use this instead of ./swallowtail.toml."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Tag = Annotated[str | None, typer.Option("--tag", metavar="TAG", help="Only this tag.")]
Domain = Annotated[str | None, typer.Option(help='A domain, "unregistered" or "untagged".')]
Host = Annotated[str | None, typer.Option(help="Only this host.")]
Service = Annotated[str | None, typer.Option(help="Only this service.")]
Since = Annotated[str | None, typer.Option(metavar="WHEN", help='Such as "24h" or "2026-05-01".')]
Until = Annotated[str | None, typer.Option(metavar="WHEN", help="Written like --since.")]


def pinned(when: str | None) -> str | None:
    """A relative time as an exact one, so that it does not move from page to page."""
    try:
        return when and parse_moment(when, system_clock()).isoformat()
    except ValueError as error:
        raise UsageError(str(error)) from None
