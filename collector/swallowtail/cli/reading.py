"""`run` and `ingest`."""

import os
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from swallowtail.cli.listings import describe_flaw
from swallowtail.cli.options import ConfigOption
from swallowtail.cli.output import cell, say
from swallowtail.errors import UsageError
from swallowtail.model.outputs import JobOut
from swallowtail.text import plural

if TYPE_CHECKING:
    from swallowtail.client import Client

Paths = Annotated[
    list[str] | None, typer.Argument(metavar="[PATH]...", help="Files, folders or globs.")
]


def run(
    paths: Paths = None,
    no_dashboard: Annotated[bool, typer.Option("--no-dashboard", help="Leave it off.")] = False,
    config: ConfigOption = None,
) -> None:
    """Follow the configured sources and any PATH, alert, and serve the dashboard."""
    from swallowtail.config import ConfigFiles
    from swallowtail.runtime.loop import Stop, on_signals

    files, pipes = split_paths(paths)
    if pipes:
        raise UsageError("`run` follows files. Give a pipe to `swallowtail ingest -`.")
    with on_signals(stop := Stop()):
        from swallowtail.runtime.run import run as follow

        follow(ConfigFiles.at(config), tuple(files), stop, dashboard=not no_dashboard)


def ingest(
    paths: Paths = None,
    no_notify: Annotated[
        bool, typer.Option("--no-notify", help="Tell nobody, now or later.")
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Read once, alert, deliver and exit. "-" is stdin; no PATH is the configured sources."""
    from swallowtail.cli.access import claim
    from swallowtail.config import ConfigFiles
    from swallowtail.config.reload import LiveConfig

    where = ConfigFiles.at(config)
    loaded = where.load(credentials=not no_notify)
    files, pipes = split_paths(paths)
    if not (files or pipes or loaded.sources):
        raise UsageError(
            "There is nothing to read. Name a file, or add [[sources]] to swallowtail.toml."
        )
    with claim(loaded.data_dir, resident_only=True) as client, _progress() as show:
        if client:
            out = _hand_over(client, files, pipes, show, notify=not no_notify)
        else:
            from swallowtail.runtime.ingest import ingest as read_here
            from swallowtail.runtime.loop import Stop, on_signals

            with on_signals(stop := Stop()):
                out = read_here(
                    LiveConfig(where, loaded), files, pipes, stop, show, notify=not no_notify
                )
    say(f"Read {plural(out.lines, 'new line')}, and kept {plural(out.events, 'event')}.")
    for flaw in msgspec.to_builtins(out.flaws):
        say(f"{flaw['outcome'].capitalize()} {cell(describe_flaw(flaw))}")
    for problem in out.problems:
        say(f"Problem: {cell(problem)}")
    raise typer.Exit(1 if out.problems else 0)


def split_paths(paths: list[str] | None) -> tuple[list[str], list[str]]:
    """Files, which have positions, and pipes, which have none."""
    files, pipes = [], []
    for path in paths or ():
        if path == "-" or (os.path.exists(path) and _is_stream(os.stat(path).st_mode)):
            pipes.append(path)
        elif path != os.fsencode(path).decode(errors="replace"):
            raise UsageError(f"The name {path!a} is not UTF-8. Name its folder, or use a glob.")
        else:
            files.append(os.path.abspath(os.path.expanduser(path)))
    return files, pipes


def _is_stream(mode: int) -> bool:
    return stat.S_ISFIFO(mode) or stat.S_ISCHR(mode) or stat.S_ISSOCK(mode)


def _hand_over(
    client: "Client",
    files: list[str],
    pipes: list[str],
    show: Callable[[JobOut], None],
    *,
    notify: bool,
) -> JobOut:
    """The running collector does the reading. A pipe of ours reaches it through a named one."""
    folder = client.get("ping")["data_dir"]
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        named = [os.path.join(scratch, str(number)) for number in range(len(pipes))]
        for pipe, name in zip(pipes, named, strict=True):
            os.mkfifo(name, 0o600)
            threading.Thread(target=copy_pipe, args=[pipe, Path(name)], daemon=True).start()
        job = client.post("ingest", paths=files, pipes=named, notify=notify)
        while not job["done"]:
            time.sleep(0.05)
            job = client.get("job", id=job["id"])
            show(msgspec.convert(job, JobOut))
    return msgspec.convert(job, JobOut)


def copy_pipe(pipe: str, named: Path) -> None:
    source = os.dup(0) if pipe == "-" else os.open(pipe, os.O_RDONLY)
    with os.fdopen(source, "rb", buffering=0) as reading, named.open("wb") as writing:
        while data := reading.read(1 << 16):
            writing.write(data)
            writing.flush()


@contextmanager
def _progress() -> Iterator[Callable[[JobOut], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress
    from rich.console import Console

    columns: list[str | progress.ProgressColumn] = [
        "{task.description}",
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TimeRemainingColumn(),
    ]
    with progress.Progress(
        *columns, console=Console(stderr=True, soft_wrap=True), transient=True
    ) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda job: bar.update(
            task,
            description=f"{job.lines:,} lines, {job.events:,} events",
            total=job.bytes_total or None,
            completed=job.bytes_total - job.bytes_left,
        )
