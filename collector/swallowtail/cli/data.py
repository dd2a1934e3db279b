"""`sql`, `export`, `backup` and `restore`."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import IO, Annotated, Any

import msgspec
import typer

from swallowtail.cli import options
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import print_rows, say
from swallowtail.clock import format_moment, system_clock
from swallowtail.datadir import DataDir, Lock
from swallowtail.errors import (
    StoreBusyError,
    StoreDamagedError,
    StoreError,
    SwallowtailError,
    UsageError,
)
from swallowtail.text import plural

_STDOUT = Path("-")
_BACKUP_NAME = "swallowtail-{}.tar"
Force = Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")]


class Format(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    parquet = "parquet"


_SUFFIXES = {
    ".csv": Format.csv,
    ".jsonl": Format.jsonl,
    ".ndjson": Format.jsonl,
    ".json": Format.jsonl,
    ".parquet": Format.parquet,
}


def sql(
    query: Annotated[str, typer.Argument(help='One query in DuckDB\'s SQL, or "-" for stdin.')],
    limit: Annotated[
        int, typer.Option(min=1, max=1_000_000, metavar="N", help="The most rows to print.")
    ] = 10_000,
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="When to give up.")] = "20s",
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Run a read-only query on the store. SHOW TABLES lists what there is."""
    from swallowtail.cli.access import open_access
    from swallowtail.keeping.query import ask
    from swallowtail.keeping.staging import taken

    seconds = max(options.duration("--timeout", timeout).total_seconds(), 0.001)  # 0 is no timer
    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace") if query == "-" else query
    try:
        with open_access(config, hint=True) as access:
            staged = access.post("stage-query")
            with taken(Path(staged["folder"])):
                answer = ask(
                    staged["store"], staged["registry"], text, limit=limit, seconds=seconds
                )
    except StoreDamagedError:
        # The query ran in another process, so whoever holds the store has yet to find out.
        with open_access(config) as access:
            access.post("check-store")
        raise
    rows = answer.rows if as_json else map(_flat, answer.rows)
    print_rows(rows, answer.columns, as_json=as_json, empty="No rows.")
    if answer.cut:
        say(f"There is more than {plural(limit, 'row')}. Raise --limit, or use `export`.")


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    return {
        name: msgspec.json.encode(value).decode() if isinstance(value, dict | list) else value
        for name, value in row.items()
    }


def export(
    file: Annotated[Path, typer.Argument(help='Where to write; "-" is stdout.')] = _STDOUT,
    format: Annotated[
        Format | None, typer.Option(help="By default, the file's suffix; jsonl on stdout.")
    ] = None,
    tag: options.Tag = None,
    domain: options.Domain = None,
    host: options.Host = None,
    service: options.Service = None,
    since: options.Since = None,
    until: options.Until = None,
    search: options.Search = None,
    failures: options.Failures = False,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="The newest N; 0 is all.")] = 0,
    force: Force = False,
    config: ConfigOption = None,
) -> None:
    """Write events as CSV, JSON Lines or Parquet."""
    from swallowtail.keeping.export import convert

    format = format or (Format.jsonl if file == _STDOUT else _SUFFIXES.get(file.suffix.lower()))
    if format is None:
        raise UsageError(f"{file}: end the name in .csv, .jsonl or .parquet, or give --format.")
    filters = options.event_filters(tag, domain, host, service, since, until, search, failures)
    with (
        _writing(file, force=force, binary=format == Format.parquet) as out,
        _staged(config, "stage-export", limit=limit, **filters) as staged,
    ):
        convert(Path(staged["folder"]), format, out)
    if file != _STDOUT:
        say(f"Wrote {plural(staged['events'], 'event')} to {file}.")


def backup(
    path: Annotated[
        str, typer.Argument(help='A file, a folder to put a dated file in, or "-" for stdout.')
    ] = ".",
    force: Force = False,
    config: ConfigOption = None,
) -> None:
    """Write the whole store to one file, whether or not a collector is running."""
    from swallowtail.keeping.backup import pack

    file = Path(path)
    if file != _STDOUT and (path.endswith("/") or os.path.isdir(path)):
        file /= _BACKUP_NAME.format(f"{system_clock():%Y%m%dT%H%M%SZ}")
    with _writing(file, force=force, binary=True) as out, _staged(config, "stage-backup") as staged:
        manifest = pack(Path(staged["folder"]), out)
    say(f"Backed up {plural(manifest.events, 'event')}.")
    if file != _STDOUT:
        print(file)


@contextmanager
def _staged(config: Path | None, call: str, **params: Any) -> Iterator[dict[str, Any]]:
    """The store is let go before the files are used, so a slow reader keeps nobody waiting."""
    from swallowtail.cli.access import open_access
    from swallowtail.keeping.staging import taken

    with ExitStack() as stack:
        with open_access(config) as access:
            staged = access.post(call, **params)
            stack.enter_context(taken(Path(staged["folder"])))
        yield staged


@contextmanager
def _writing(path: Path, *, force: bool, binary: bool) -> Iterator[IO[bytes]]:
    from swallowtail.keeping.files import replacing

    if path == _STDOUT and binary and sys.stdout.isatty():
        raise UsageError("This is not text. Name a file, or redirect the output.")
    try:
        if path == _STDOUT:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            with path.open("wb") as out:
                yield out
        elif path.exists() and not force:
            raise UsageError(f"{path} exists. Name another file, or give --force to replace it.")
        else:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(path.resolve()) as out:
                yield out
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SwallowtailError(f"Cannot write {path}: {error.strerror or error}.") from None


def restore(
    path: Annotated[Path, typer.Argument(help="A backup, or a folder to take the newest from.")],
    check: Annotated[
        bool, typer.Option("--check", help="Only check it. A collector may be running.")
    ] = False,
    accept_inconsistent: Annotated[
        bool,
        typer.Option("--accept-inconsistent", help="Go on if rollups and events disagree."),
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Check a backup, and replace the store with it. The old store is kept."""
    from swallowtail.config import ConfigFiles
    from swallowtail.keeping.restore import install, rebuild
    from swallowtail.keeping.staging import scratch

    loaded, file = ConfigFiles.at(config).load(credentials=False), _backup_at(path)
    data = loaded.data_dir
    data.create()
    with ExitStack() as stack:
        if not check:
            stack.enter_context(_alone(data))
        rebuilt = rebuild(file, stack.enter_context(scratch(data.path)))
        for each in rebuilt.inconsistencies:
            say(f"{file}: {each}.")
        if rebuilt.inconsistencies and not accept_inconsistent:
            raise StoreError(
                "Nothing has been changed. --accept-inconsistent restores it as it is."
            )
        installed = None if check else install(rebuilt.path, loaded, system_clock())
    manifest = rebuilt.manifest
    what = f"{file}: {plural(manifest.events, 'event')}, as of {format_moment(manifest.created)}"
    say(f"{'Checked' if check else 'Restored'} {what}.")
    if installed is None:
        return
    if installed.kept:
        say(f"The store it replaces is kept as {installed.kept}.")
    if installed.missing != 0:
        later = "all later events"
        if installed.missing:
            later = plural(installed.missing, "later event")
        say(
            f"It lacks {later}. `run` reads again what logs and shippers still hold, and `status` "
            "shows the rest as gaps."
        )


def _backup_at(path: Path) -> Path:
    inside = max(path.glob(_BACKUP_NAME.format("*")), default=None)
    if inside is None and not os.path.isfile(path):
        raise UsageError(f"There is no backup at {path}. Name a file that `backup` wrote.")
    return inside or path


@contextmanager
def _alone(data: DataDir) -> Iterator[None]:
    from swallowtail.cli.access import claim

    running = StoreBusyError(f"A collector is running on {data.path}. Stop it, and restore then.")
    probe = Lock(data.collector_lock)
    if not probe.acquire():
        raise running
    probe.release()  # one that starts from now on waits for the store
    with claim(data, resident_only=True) as collector:
        if collector:
            raise running
        yield
