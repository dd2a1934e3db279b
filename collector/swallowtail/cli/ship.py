"""`ship`."""

import os
import re
import socket
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from swallowtail.cli.options import ConfigOption, duration
from swallowtail.cli.output import cell, say
from swallowtail.cli.reading import Paths, split_paths
from swallowtail.errors import UsageError
from swallowtail.text import plural

if TYPE_CHECKING:
    from swallowtail.config import Config
    from swallowtail.otlp.client import Client
    from swallowtail.ship.plan import Plan
    from swallowtail.sources.discovery import Wanted

_TOKEN = "SWALLOWTAIL_TOKEN"
_USUAL_EXPECTATION = "5m"
_SIZES = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def ship(
    to: Annotated[str, typer.Option(metavar="URL", help="The collector's address.")],
    paths: Paths = None,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help=f"An ingest token. Or set {_TOKEN}.")
    ] = None,
    ca_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Trust these authorities for TLS.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(metavar="NAME", help="This host's name, if not the machine's.")
    ] = None,
    service: Annotated[
        str | None, typer.Option(metavar="NAME", help="For records that name none.")
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="For positions and the spool. [default: .swallowtail/ship]"
        ),
    ] = None,
    spool_size: Annotated[
        str, typer.Option(metavar="SIZE", help="Pause reading when this much is unsent.")
    ] = "256MB",
    expect_every: Annotated[
        str | None,
        typer.Option(metavar="TIME", help='Alert after such a silence, or "never". [default: 5m]'),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Send what there is, and exit.")] = False,
    retire: Annotated[
        bool, typer.Option("--retire", help="Tell the collector not to expect this host, and exit.")
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Follow each PATH, or the configured sources, and send their events to a collector."""
    from swallowtail.config import ConfigFiles
    from swallowtail.otlp.progress import HOST_NAME
    from swallowtail.ship.plan import Plan

    name = host or socket.gethostname()
    if not re.fullmatch(HOST_NAME, name):
        raise UsageError(f'{name!a} cannot name a host. Give one like --host "web-1".')
    client = _client(to, _token(token_file), ca_file)
    if retire:
        _retire(client, name)
        return
    local = ConfigFiles.at(config).load(credentials=False)
    folder = Path(os.path.abspath(state)) if state else local.data_dir.path / "ship"
    wanted = _wanted(local, paths, folder, {"host": host, "service": service}, once=once)
    every = _expectation(expect_every or ("never" if once else _USUAL_EXPECTATION))
    _run(Plan(wanted, name, folder, _size(spool_size), every, once), client)


def _run(plan: "Plan", client: "Client") -> None:
    from swallowtail.logs import log
    from swallowtail.ship.loop import Shipping

    shipping = Shipping(plan, client)
    shipping.stop_on_signals()
    if not plan.once:
        log.info("shipper_started", to=client.peer, host=plan.host, state=plan.folder)
    sent, problems = shipping.run()
    if plan.once:
        say(f"Sent {plural(sent, 'event')}.")
    else:
        log.info("shipper_stopped", sent=sent)
    for problem in problems:
        say(f"Problem: {cell(problem)}")
    raise typer.Exit(1 if problems else 0)


def _retire(client: "Client", host: str) -> None:
    from swallowtail.otlp import heartbeats, whole

    client.export(
        heartbeats.encode(heartbeats.Heartbeat(retiring=True), host, {whole.SHIPPER: host})
    )
    say(f"The collector no longer expects to hear from {host}.")


def _wanted(
    local: "Config",
    paths: list[str] | None,
    folder: Path,
    names: dict[str, str | None],
    *,
    once: bool,
) -> "Wanted":
    from swallowtail.config.sources import Source
    from swallowtail.sources.discovery import Wanted

    def named(source: Source) -> Source:
        return source.model_copy(update={k: getattr(source, k) or v for k, v in names.items()})

    files, pipes = split_paths(paths)
    if pipes:
        raise UsageError("`ship` follows files, because a pipe has no position to go on from.")
    configured = tuple(map(named, local.sources))
    sources = (named(Source(paths=tuple(files))),) if files else configured
    if not sources:
        raise UsageError(
            "There is nothing to ship. Name a file, or add [[sources]] to swallowtail.toml."
        )
    return Wanted(
        sources=sources,
        lenders=configured if files else (),
        final=frozenset(pattern for each in sources for pattern in each.patterns if once),
        ours=(*local.own_paths, os.path.realpath(folder)),
    )


def _client(url: str, token: str | None, ca_file: Path | None) -> "Client":
    from pydantic import TypeAdapter, ValidationError

    from swallowtail.config.values import Url, is_loopback
    from swallowtail.otlp.client import Client, logs_url

    try:
        TypeAdapter(Url).validate_python(url.replace("${", " "))
    except ValidationError:
        raise UsageError('--to is not a web address. Write it like "https://host:4318".') from None
    parts = urlsplit(url)
    if token and parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        say("Warning: over http, the token and the events travel in clear.")
    headers = {"authorization": f"Bearer {token}"} if token else {}
    return Client(logs_url(url), headers, ca_file=str(ca_file) if ca_file else None)


def _token(file: Path | None) -> str | None:
    from swallowtail.config.files import read_text
    from swallowtail.config.network import fits_header

    token = (read_text(file) if file else os.environ.get(_TOKEN, "")).strip()
    if (token or file) and not fits_header(token):
        raise UsageError(f"{file or _TOKEN} must hold the token alone, on one line.")
    return token or None


def _size(text: str) -> int:
    found = re.fullmatch(r"([1-9]\d{0,8}) ?([KMG])I?B?", text.strip().upper())
    if not found:
        raise UsageError(f'--spool-size: "{text}" is not a size. Write it like "256MB" or "2GB".')
    return int(found[1]) * _SIZES[found[2]]


def _expectation(text: str) -> timedelta | None:
    if text == "never":
        return None
    if (span := duration("--expect-every", text)) < timedelta(seconds=1):
        raise UsageError('--expect-every must be at least "1s", or "never".')
    return span
