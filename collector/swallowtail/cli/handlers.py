"""`handlers`: every place that swallows, in the order of the evidence against it."""

import os
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from swallowtail.audit.handlers import handler_list, wording
from swallowtail.audit.results import Scan, is_within
from swallowtail.cli import options
from swallowtail.cli.access import mention_missing_store, open_access
from swallowtail.cli.audit import SourcePaths, mention_unreadable, scan_source
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import Row, cell, print_json, print_listing, say, to_the_second
from swallowtail.common.errors import UsageError
from swallowtail.common.text import plural
from swallowtail.config import Config
from swallowtail.config_loader import ConfigFiles
from swallowtail.model import calls
from swallowtail.model.answers.handler_list import HandlerList, HandlerRow, ModuleTotals
from swallowtail.model.answers.handlers import HandlerEvidence

_ALIGNED = 60  # characters; a longer cell pushes the rest of its own line to the right


def handlers(
    paths: SourcePaths = None,
    with_set_aside: Annotated[
        bool, typer.Option("--all", help="Also list harmless idioms and test code, as JSON does.")
    ] = False,
    modules: Annotated[
        bool, typer.Option("--modules", help="List the totals by module, and no handlers.")
    ] = False,
    since: options.Since = None,
    service: options.Service = None,
    environment: options.Environment = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    filters = {"since": options.pinned(since), "service": service, "environment": environment}
    loaded = ConfigFiles.at(config).load(credentials=False)
    named = [Path(os.path.abspath(path)) for path in paths or ()]
    scanned = _scan(loaded, named)
    if loaded.data_dir.path.exists():
        with open_access(config) as access:
            evidence = access.ask(calls.HANDLER_EVIDENCE, **filters)
    else:  # the light install could not even open an empty store
        mention_missing_store(loaded.data_dir)
        evidence = HandlerEvidence()
    listed = handler_list(scanned, loaded.registry, evidence, named)
    if modules:
        print_listing(listed.modules, _module_row, as_json=as_json, empty="")
    elif as_json:
        print_json(listed.rows + listed.set_aside)
    else:
        _print_lines(listed.rows + listed.set_aside if with_set_aside else listed.rows)
    sys.stdout.flush()
    mention_unreadable(scanned)
    for sentence in filter(None, _summary(listed)):
        say(sentence)


def _scan(config: Config, named: list[Path]) -> Scan:
    """Scan the named paths, with the rest of the application if they are a part of it."""
    configured = [config.path(path) for path in config.settings.audit.paths]
    around = [root for root in configured if root.exists()]
    if not any(is_within(path, around) for path in named):
        around = []
    scanned = scan_source(config, named + around)
    asked = named or scanned.roots
    found = (*scanned.python_files, *scanned.unreadable)
    if not any(is_within(scanned.base / path, asked) for path in found):
        places = ", ".join(map(str, asked))
        raise UsageError(f"{places}: no Python files. Check the path, .gitignore and [audit].")
    return scanned


def _print_lines(rows: list[HandlerRow]) -> None:
    """Print one line for each handler. A table would fold it, and hide it from `grep`."""
    lines = [[cell(value) for value in _cells(row).values()] for row in rows]
    if not rows or not sys.stdout.isatty():
        sys.stdout.writelines("\t".join(line) + "\n" for line in lines)
        return
    lines.insert(0, list(_cells(rows[0])))
    columns = zip(*lines, strict=True)
    widths = [max(len(text) for text in column if len(text) <= _ALIGNED) for column in columns]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def _cells(row: HandlerRow) -> Row:
    return {
        "place": row.place,
        "status": row.set_aside or wording.status_word(row),
        "failures": row.failures,
        "last seen": row.last_seen and to_the_second(row.last_seen),
        "issues": row.issues + [f"{id}?" for id in row.uncertain_issues if id not in row.issues],
        "heard": row.heard,
        "function": row.function,
        "clause": row.clause,
        "tags": row.tags,
        "why": wording.explanation(row) or None,
    }


def _module_row(totals: ModuleTotals) -> Row:
    return msgspec.structs.asdict(totals)


def _summary(listed: HandlerList) -> list[str]:
    if not listed.rows and not listed.set_aside:
        return ["Nothing that was read swallows an error.", *wording.failures_sentences(listed)]
    statuses = Counter(wording.status_word(row) for row in listed.rows)
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.items())
    heard = listed.heard
    total = f"{plural(len(listed.rows), 'handler')} in {plural(len(listed.modules), 'module')}"
    return [
        f"{total}: {counts}. {heard.heard:,} of {heard.handlers:,} would be heard."
        if listed.rows
        else "",
        wording.set_aside_sentence(listed),
        *wording.failures_sentences(listed),
    ]
