"""`sql`."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from swallowtail.cli import options
from swallowtail.cli.access import open_access
from swallowtail.cli.history import ArchiveOption, archive_config, lead_to_archive, say_source
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import print_rows, say
from swallowtail.common.clock import system_clock
from swallowtail.common.encodings import decode
from swallowtail.common.errors import StoreDamagedError
from swallowtail.common.text import plural
from swallowtail.model.storage_calls import CHECK_STORE, STAGE_QUERY
from swallowtail.storage.staging import taken
from swallowtail.storage.user_sql import QueryResult, run_query

_SHORTEST_TIMEOUT = 0.001  # seconds; a timer of 0 would never go off


def sql(
    query: Annotated[str, typer.Argument(help='One query in DuckDB\'s SQL, or "-" for stdin.')],
    limit: Annotated[
        int, typer.Option(min=1, max=1_000_000, metavar="N", help="The most rows to print.")
    ] = 10_000,
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="When to give up.")] = "20s",
    archive: ArchiveOption = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    seconds = max(options.duration("--timeout", timeout).total_seconds(), _SHORTEST_TIMEOUT)
    if query == "-":
        query = decode(sys.stdin.buffer.read())
    if archive:
        from swallowtail.storage.history.user_queries import run_archive_query  # it loads Arrow

        result, source = run_archive_query(
            archive_config(config), system_clock, query, limit=limit, seconds=seconds
        )
        _print(result, limit, as_json=as_json)
        say_source(source)
    else:
        _print(_from_store(config, query, limit, seconds), limit, as_json=as_json)


def _from_store(config: Path | None, query: str, limit: int, seconds: float) -> QueryResult:
    try:
        # With no collector, the query reads the store's own file, so the store is held meanwhile.
        with open_access(config, hint=True) as access:
            if re.search(r"(?i)\bevents\b", query):
                lead_to_archive(access)
            staged = access.ask(STAGE_QUERY)
            with taken(Path(staged.folder)):
                return run_query(staged, query, limit=limit, seconds=seconds)
    except StoreDamagedError:
        # The query ran in another process, so whoever holds the store has yet to find out.
        with open_access(config) as access:
            access.ask(CHECK_STORE)
        raise


def _print(result: QueryResult, limit: int, *, as_json: bool) -> None:
    rows = result.rows if as_json else map(_with_json_cells, result.rows)
    print_rows(rows, result.columns, as_json=as_json, empty="No rows.")
    if result.cut:
        say(f"There is more than {plural(limit, 'row')}. Raise --limit, or use `export`.")


def _with_json_cells(row: dict[str, Any]) -> dict[str, Any]:
    """Return the row with its lists and objects as JSON text, which fits a table's cell."""
    cells = dict(row)
    for name, value in row.items():
        if isinstance(value, dict | list):
            cells[name] = msgspec.json.encode(value).decode()
    return cells
