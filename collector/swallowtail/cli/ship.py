"""The `ship` command: checks its arguments, and runs a shipper."""

import os
import re
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer
from pydantic import TypeAdapter, ValidationError

from swallowtail.cli.options import ConfigOption, duration
from swallowtail.cli.output import cell, say
from swallowtail.cli.paths import Paths, split_paths
from swallowtail.common.data_folder import FileLock
from swallowtail.common.errors import UsageError
from swallowtail.common.logs import log
from swallowtail.common.text import plural
from swallowtail.config import Config
from swallowtail.config.files import read_text
from swallowtail.config.network import fits_header
from swallowtail.config.sources import Source
from swallowtail.config.values import Url, checked_environment, is_loopback
from swallowtail.config_loader import ConfigFiles
from swallowtail.otlp import event_codec, heartbeats
from swallowtail.otlp.client import OtlpClient, SendError, logs_url
from swallowtail.otlp.progress import HOST_NAME
from swallowtail.ship.loop import ShipperLoop
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.pipes.folders import PipeFolders, pipe_shipper_name
from swallowtail.sources.protocol import WantedSources
from swallowtail.sources.stdin.source import STDIN

_TOKEN = "SWALLOWTAIL_TOKEN"
_USUAL_EXPECTATION = timedelta(minutes=5)
_SIZES = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def ship(
    to: Annotated[
        list[str], typer.Option(metavar="URL", help="A collector's address. Repeat it for a pair.")
    ],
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
    environment: Annotated[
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
    """Follow each PATH (- for a pipe), or the configured sources, and send their events on."""
    name = host or socket.gethostname()
    if not re.fullmatch(HOST_NAME, name):
        raise UsageError(f'{name!a} cannot name a host. Give one like --host "web-1".')
    names = {"host": host, "service": service, "environment": _environment(environment)}
    token = _token(token_file)
    _check_addresses(to, token)
    connect = partial(_clients, to, token, ca_file)
    if retire:
        with connect() as clients:
            _retire(clients, name)
        return
    local = ConfigFiles.at(config).load(credentials=False)
    files, pipes = split_paths(paths)
    if files and pipes:
        raise UsageError("One `ship` reads either files or pipes. Start one for each.")
    folder = Path(os.path.abspath(state or local.data_dir.path / "ship"))
    options = ShipOptions(
        wanted=_wanted(local, [STDIN] if pipes else files, folder, names, once=once),
        host=name,
        folder=folder,
        expect_every=_expectation(expect_every, once=once or bool(pipes)),
        spool_limit=_size(spool_size),
        once=once,
        pipes=tuple(pipes),
    )
    with connect() as clients, ExitStack() as stack:
        lock = None
        if pipes:
            options = replace(options, host=pipe_shipper_name(name, service))
        if pipes and state is None:
            family = PipeFolders(options, clients, local.data_dir.path, service)
            options, lock = family.take()
            stack.enter_context(family.sending_leftovers(connect))
        _run(options, clients, lock)


def _run(options: ShipOptions, clients: list[OtlpClient], lock: FileLock | None) -> None:
    shipper = ShipperLoop(options, clients)
    shipper.stop_on_signals()
    if not options.once:
        peers = ", ".join(client.peer for client in clients)
        log.info("shipper_started", to=peers, host=options.host, state=options.folder)
    sent, problems = shipper.run(lock)
    if options.ends:
        say(f"Sent {plural(sent, 'event')}.")
    else:
        log.info("shipper_stopped", sent=sent)
    if shipper.replayed:
        say(f"Passed over {plural(shipper.replayed, 'event')} that an earlier run had read.")
    for problem in problems:
        say(f"Problem: {cell(problem)}")
    if problems:
        raise typer.Exit(1)


def _retire(clients: list[OtlpClient], host: str) -> None:
    """Tell every collector at once, so that one which is down keeps it from no other."""
    retiring = heartbeats.ShipperHeartbeat(retiring=True)
    request = heartbeats.encode(retiring, host, {event_codec.SHIPPER: host})
    with ThreadPoolExecutor(len(clients)) as pool:
        answers = {client: pool.submit(client.export, request) for client in clients}
    for client, answer in answers.items():
        if not answer.exception():
            say(f"The collector {client.peer} no longer expects to hear from {host}.")
    errors = [str(answer.exception()) for answer in answers.values() if answer.exception()]
    if errors:
        raise SendError(" ".join(errors))


def _wanted(
    local: Config,
    files: list[str],
    folder: Path,
    names: dict[str, str | None],
    *,
    once: bool,
) -> WantedSources:
    """Return what to read: the paths that were given, or else the configured sources.

    `names` holds settings for the sources that lack them.
    """

    def named(source: Source) -> Source:
        lacking = {key: name for key, name in names.items() if not getattr(source, key)}
        return source.model_copy(update=lacking)

    sources = tuple(map(named, local.sources))
    settings_from: tuple[Source, ...] = ()
    if files:
        settings_from = sources
        sources = (named(Source(paths=tuple(files))),)
    if not sources:
        raise UsageError(
            "There is nothing to ship. Name a file, or add [[sources]] to swallowtail.toml."
        )
    return WantedSources(
        sources=sources,
        settings_from=settings_from,
        read_once=frozenset(pattern for each in sources for pattern in each.patterns if once),
        own_paths=(*local.own_paths, os.path.realpath(folder)),
    )


@contextmanager
def _clients(
    urls: list[str], token: str | None, ca_file: Path | None
) -> Iterator[list[OtlpClient]]:
    headers = {"authorization": f"Bearer {token}"} if token else {}
    authorities = str(ca_file) if ca_file else None
    clients = [OtlpClient(logs_url(url), headers, ca_file=authorities) for url in urls]
    try:
        if len({client.address for client in clients}) < len(clients):
            raise UsageError("--to names the same collector twice.")
        yield clients
    finally:
        for client in clients:
            client.close()


def _check_addresses(urls: list[str], token: str | None) -> None:
    for url in urls:
        try:
            TypeAdapter(Url).validate_python(url.replace("${", " "))
        except ValidationError:
            text = '--to is not a web address. Write it like "https://host:4318", once for each.'
            raise UsageError(text) from None
        parts = urlsplit(url)
        if token and parts.scheme == "http" and not is_loopback(parts.hostname or ""):
            say("Warning: over http, the token and the events travel in clear.")


def _token(file: Path | None) -> str | None:
    token = os.environ.get(_TOKEN, "")
    if file:
        token = read_text(file)
    token = token.strip()
    if (token or file) and not fits_header(token):
        raise UsageError(f"{file or _TOKEN} must hold the token alone, on one line.")
    return token or None


def _environment(text: str | None) -> str | None:
    try:
        return checked_environment(text) if text else None
    except ValueError as error:
        raise UsageError(f"--environment: {text!a} {error}") from None


def _size(text: str) -> int:
    found = re.fullmatch(r"([1-9]\d{0,8}) ?([KMG])I?B?", text.strip().upper())
    if not found:
        raise UsageError(f'--spool-size: "{text}" is not a size. Write it like "256MB" or "2GB".')
    return int(found[1]) * _SIZES[found[2]]


def _expectation(text: str | None, *, once: bool) -> timedelta | None:
    """Return the silence that raises an alert, or None if the host is not to be expected."""
    if text == "never" or (once and not text):
        return None
    if not text:
        return _USUAL_EXPECTATION
    span = duration("--expect-every", text)
    if span < timedelta(seconds=1):
        raise UsageError('--expect-every must be at least "1s", or "never".')
    return span
