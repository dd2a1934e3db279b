"""The command line, as typer reads it.

A command's module is imported only when that command is run. So `--help` is quick, and each module
can have its imports at the top.
"""

import gc
import os
import pkgutil
import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from swallowtail import __version__
from swallowtail.cli.commands import COMMANDS, GROUPS, Command
from swallowtail.common.errors import SwallowtailError, UsageError

_NEEDS_FULL_INSTALL = (
    "This needs the full install of Swallowtail: the light one has no {module}. Run it where the "
    "collector runs. Or run `pip uninstall swallowtail-light`, and then `pip install .` in a clone."
)


def load_command(name: str) -> Any:
    """Import the command of this name, such as "rules test", and return it with its parameters."""
    (command,) = (each for each in COMMANDS if each.name == name)
    function = pkgutil.resolve_name(f"swallowtail.cli.{command.function}")
    alone = typer.Typer(add_completion=False, rich_markup_mode=None)
    alone.command(help=command.help)(function)
    return typer.main.get_command(alone)


class _Placeholder(TyperCommand):
    """Stands for a command in the listing. Its callback loads the real one, which then runs."""

    def make_context(self, *args: Any, **kwargs: Any) -> Any:
        assert self.callback is not None
        return self.callback().make_context(*args, **kwargs)


def _loader(command: Command) -> Callable[[], Any]:
    return lambda: load_command(command.name)


def _root(version: Annotated[bool, typer.Option("--version", help="Print it.")] = False) -> None:
    if version:
        print(f"swallowtail {__version__}")
        raise typer.Exit


def _create_app() -> typer.Typer:
    root = typer.Typer(
        help="Turns swallowed exceptions into telemetry, alerts and trends.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    root.callback(invoke_without_command=True)(_root)
    groups = {"": root}
    for name, help in GROUPS.items():
        groups[name] = typer.Typer(help=help, no_args_is_help=True, rich_markup_mode=None)
        root.add_typer(groups[name], name=name)
    for command in COMMANDS:
        group, _, name = command.name.rpartition(" ")
        groups[group].command(name, cls=_Placeholder, help=command.help)(_loader(command))
    return root


app = _create_app()


def run() -> None:
    """Run the command line, and turn an expected error into a message and an exit status."""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    if sys.argv[1:2] != ["probe"]:  # whose program would inherit them
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # quicker, and frees memory
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin
    try:
        app(prog_name="swallowtail")
    except SwallowtailError as error:
        print(error, file=sys.stderr)
        sys.exit(error.exit_status)
    except ModuleNotFoundError as error:
        if find_spec("duckdb"):  # it is the full install, and broken
            raise
        print(_NEEDS_FULL_INSTALL.format(module=error.name), file=sys.stderr)
        sys.exit(UsageError.exit_status)
    except BrokenPipeError:  # domain: info - the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
