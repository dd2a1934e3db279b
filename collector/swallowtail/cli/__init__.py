"""The `swallowtail` command. Each command imports what it needs when called, so help is quick."""

import gc
import os
import sys
from typing import Annotated

import typer

from swallowtail import __version__
from swallowtail.cli import (
    adoption,
    audit,
    check,
    data,
    demo,
    inventory,
    listings,
    oncall,
    preview,
    reading,
    review,
    scrub,
    ship,
    trying,
)
from swallowtail.errors import SwallowtailError

app = typer.Typer(
    help="Turns swallowed exceptions into telemetry, alerts and trends.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
rules = typer.Typer(
    help="Try the rules before trusting them.", no_args_is_help=True, rich_markup_mode=None
)
notify = typer.Typer(help="Try the receivers.", no_args_is_help=True, rich_markup_mode=None)

for command in (
    demo.demo,
    adoption.init,
    reading.run,
    reading.ingest,
    preview.preview,
    listings.events,
    listings.alerts,
    listings.specimens,
    listings.status,
    oncall.ack,
    oncall.resolve,
    oncall.note,
    oncall.silence,
    oncall.silences,
    check.check,
    inventory.tags,
    audit.audit,
    adoption.draft,
    review.report,
    review.compare,
    ship.ship,
    data.sql,
    data.export,
    data.backup,
    data.restore,
    scrub.scrub,
):
    app.command()(command)
rules.command("test")(trying.try_rules)
rules.command("replay")(trying.replay)
notify.command("test")(trying.try_receivers)
app.add_typer(rules, name="rules")
app.add_typer(notify, name="notify")


@app.callback(invoke_without_command=True)
def _root(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    if version:
        print(f"swallowtail {__version__}")
        raise typer.Exit


def main() -> None:
    gc.set_threshold(50_000)  # imports make many objects and no garbage
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # quicker, and gives memory back
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin
    try:
        app(prog_name="swallowtail")
    except SwallowtailError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except BrokenPipeError:  # domain: info - the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
