"""`run` and `ingest`."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
    from swallowtail.config import Config, ConfigFiles

_GIVE_WAY = 0.5  # seconds, for whoever asked for the store to take it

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
    from swallowtail.config import ConfigFiles

    where = ConfigFiles.at(config)
    loaded = where.load(credentials=not no_notify)
    files, pipes = split_paths(paths)
    if not (files or pipes or loaded.sources):
        raise UsageError(
            "There is nothing to read. Name a file, or add [[sources]] to swallowtail.toml."
        )
    with _progress() as show:
        out = _read_in_turns(where, loaded, files, pipes, show, notify=not no_notify)
    say(f"Read {plural(out.lines, 'new line')}, and kept {plural(out.events, 'event')}.")
    for flaw in msgspec.to_builtins(out.flaws):
        say(f"{flaw['outcome'].capitalize()} {cell(describe_flaw(flaw))}")
    for problem in out.problems:
        say(f"Problem: {cell(problem)}")
    raise typer.Exit(1 if out.problems else 0)


def _read_in_turns(
    where: "ConfigFiles",
    config: "Config",
    files: list[str],
    pipes: list[str],
    show: Callable[[JobOut], None],
    *,
    notify: bool,
) -> JobOut:
    """Whoever holds the store does the reading. That may change before a pipe has ended."""
    from swallowtail.cli.access import claim
    from swallowtail.config.reload import LiveConfig
    from swallowtail.sources.inlet import Inlet

    # A pipe that has ended gives nothing in a later turn, and a file is read from its position.
    inlets, total = [Inlet(pipe) for pipe in pipes], JobOut(id="")
    while True:
        with claim(config.data_dir) as client:
            if client:
                from swallowtail.runtime.handover import hand_over

                out = hand_over(client, config.data_dir.path, files, inlets, show, notify=notify)
            else:
                from swallowtail.runtime.ingest import ingest as read_here
                from swallowtail.runtime.loop import Stop, on_signals

                with on_signals(stop := Stop()):
                    live = LiveConfig(where, config)
                    out = read_here(live, files, inlets, stop, show, notify=notify)
        total.lines += out.lines
        total.events += out.events
        total.flaws += out.flaws
        total.problems += out.problems
        if not out.leaving:
            return total
        time.sleep(0.05 if client else _GIVE_WAY)
        config = where.load(credentials=notify)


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
