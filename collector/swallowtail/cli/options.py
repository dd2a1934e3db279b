"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="Use this instead of ./swallowtail.toml."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON Lines.")]
