"""The `swallowtail` command. Each command imports what it needs when called, so help is quick."""

import os
import sys
from typing import Annotated

import typer

from swallowtail import __version__
from swallowtail.cli import adoption, audit
from swallowtail.errors import SwallowtailError

app = typer.Typer(
    help="Turns swallowed exceptions into telemetry, alerts and trends.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(adoption.init)
app.command()(adoption.draft)
app.command()(audit.audit)


@app.callback(invoke_without_command=True)
def _root(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    if version:
        print(f"swallowtail {__version__}")
        raise typer.Exit


def main() -> None:
    try:
        app(prog_name="swallowtail")
    except SwallowtailError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except BrokenPipeError:  # domain: info - the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
