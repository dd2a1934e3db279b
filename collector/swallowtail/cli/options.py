"""Options that several commands share."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

import typer

from swallowtail.common.clock import parse_duration, parse_moment, system_clock
from swallowtail.common.errors import UsageError

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="Use this instead of ./swallowtail.toml."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
Tag = Annotated[str | None, typer.Option("--tag", metavar="TAG", help="Only this tag.")]
Domain = Annotated[str | None, typer.Option(help='A domain, "unregistered" or "untagged".')]
Host = Annotated[str | None, typer.Option(help="Only this host.")]
Service = Annotated[str | None, typer.Option(help="Only this service.")]
Environment = Annotated[str | None, typer.Option(help="Only this environment.")]
Namespace = Annotated[str | None, typer.Option(help="Only this namespace or Compose project.")]
Pod = Annotated[str | None, typer.Option(help="Only this pod.")]
Container = Annotated[str | None, typer.Option(help="Only containers of this name.")]
Node = Annotated[str | None, typer.Option(help="Only the containers on this machine.")]
Issue = Annotated[str | None, typer.Option(metavar="ID", help="Only this issue's, such as I7.")]
Fingerprint = Annotated[str | None, typer.Option(help="Only this fingerprint.")]
Since = Annotated[str | None, typer.Option(metavar="WHEN", help='Such as "24h" or "2026-05-01".')]
Until = Annotated[str | None, typer.Option(metavar="WHEN", help="Written like --since.")]
Search = Annotated[str | None, typer.Option(help="Text in the message, error, trace or fields.")]
Failures = Annotated[bool, typer.Option("--failures", help="Leave out successes.")]


def event_filters(
    *, since: Since, until: Until, failures: Failures, **as_given: str | None
) -> dict[str, Any]:
    """Return the options of `events` and `export` as the parameters of a call."""
    return as_given | {"since": pinned(since), "until": pinned(until), "failure": failures or None}


def duration(flag: str, text: str) -> timedelta:
    """Return a flag's value as a duration, or raise an error that names the flag."""
    try:
        return parse_duration(text)
    except ValueError as error:
        raise UsageError(f"{flag}: {error}") from None


def pinned(when: str | None) -> str | None:
    """Return a relative time as an exact one, so that it does not move from page to page."""
    try:
        return when and parse_moment(when, system_clock()).isoformat()
    except ValueError as error:
        raise UsageError(str(error)) from None
