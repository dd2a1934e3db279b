"""The commands `report` and `compare`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from swallowtail.audit import scan
from swallowtail.cli import options
from swallowtail.cli.access import open_access
from swallowtail.cli.history import ArchiveOption, archive_access, lead_to_archive, say_source
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import print_json, say
from swallowtail.common import user_files
from swallowtail.common.data_folder import write_private
from swallowtail.common.errors import UsageError
from swallowtail.config_loader import ConfigFiles
from swallowtail.model.answers.comparison import COMPARE
from swallowtail.model.answers.review import REVIEW
from swallowtail.reports.compare import staleness, table
from swallowtail.reports.prose import as_markdown
from swallowtail.reports.review import render
from swallowtail.reports.review.compose import compose
from swallowtail.reports.review.earlier_reports import read_memory


class ReportFormat(StrEnum):
    MARKDOWN = "markdown"
    HTML = "html"


_SUFFIXES = {
    ".md": ReportFormat.MARKDOWN,
    ".markdown": ReportFormat.MARKDOWN,
    ".html": ReportFormat.HTML,
    ".htm": ReportFormat.HTML,
}
_RENDERERS = {ReportFormat.MARKDOWN: render.markdown, ReportFormat.HTML: render.html}


def report(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Source to scan. The default is [audit] paths."),
    ] = None,
    since: Annotated[
        str, typer.Option(metavar="WHEN", help='The period\'s start, as "30d" or "2026-05-01".')
    ] = "7d",
    environment: options.Environment = None,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write a .md or .html file. Repeatable."
        ),
    ] = None,
    format: Annotated[
        ReportFormat | None,
        typer.Option("--format", help="Where no suffix says. The default is markdown."),
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="Findings to give in full; 0 is all.")] = 30,
    memory: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Remember reports here instead of in the data folder."),
    ] = None,
    save: Annotated[
        bool, typer.Option("--save/--no-save", help="Remember this report for the next one.")
    ] = True,
    archive: ArchiveOption = False,
    config_path: ConfigOption = None,
) -> None:
    formats = {path: _format_of(path, format) for path in outputs or ()}
    config = ConfigFiles.at(config_path).load(credentials=False)
    memory_file = memory or config.data_dir.review
    remembered = read_memory(memory_file)
    # The archive's findings are of other events, so they are held only against its own.
    scope = f"{environment or ''} in the archive" if archive else environment
    own_memory = remembered.of(scope)
    scanned = None
    if paths or config.settings.audit.paths:
        scanned = scan(config, paths)
    with archive_access(config_path) if archive else open_access(config_path) as access:
        evidence = access.ask(
            REVIEW,
            since=since,
            environment=environment,
            fingerprints=" ".join(own_memory.fingerprints),
            handlers=scanned is not None,
        )
        if not archive:
            lead_to_archive(access, since=since, environment=environment)
    review = compose(evidence, config, scanned, own_memory.previous_at(evidence.now))

    for path, its_format in formats.items():
        _write(path, _RENDERERS[its_format](review, limit).encode(errors="replace"))
        say(f"Wrote {path}.")
    if not formats:
        _print(_RENDERERS[format or ReportFormat.MARKDOWN](review, limit))
    if evidence.archive:
        say_source(evidence.archive)  # an incomplete report ends here, and is not remembered
    if save:
        updated = remembered.replacing(scope, own_memory.adding(review.saved()))
        content = msgspec.json.encode(updated)
        if memory:
            _write(memory, content)
        else:
            config.data_dir.create()
            write_private(memory_file, content)


def _format_of(path: Path, asked: ReportFormat | None) -> ReportFormat:
    """Return the format that a file's suffix names, or else the one that was asked for."""
    named = _SUFFIXES.get(path.suffix.lower(), asked)
    if named is None:
        raise UsageError(f"{path}: which format? End its name with .md or .html, or add --format.")
    if asked and named is not asked:
        raise UsageError(f"{path} and --format {asked} disagree. Leave out --format.")
    return named


def _write(path: Path, content: bytes) -> None:
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise UsageError(f"{path} is not a regular file. Leave out --output to use a pipe.")
    if not user_files.create(path, content):
        user_files.replace(path, content)


def _print(text: str) -> None:
    """Print as UTF-8 whatever the locale, since that is what the HTML declares."""
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.buffer.flush()


def compare(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[[BASELINE] CANDIDATE]",
            help='Releases, or windows such as "14d..7d" and "7d..". The default candidate is the '
            "newest release, and the default baseline is what came before the candidate.",
        ),
    ] = None,
    service: options.Service = None,
    host: options.Host = None,
    environment: options.Environment = None,
    fail_on_new_issue: Annotated[
        bool | None,
        typer.Option(
            "--fail-on-new-issue/--no-fail-on-new-issue",
            help="Fail on a new or regressed issue. The default is [compare] fail_on_new_issue.",
            show_default=False,
        ),
    ] = None,
    archive: ArchiveOption = False,
    allow_stale: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="With --archive, judge without this collector's latest events. Repeatable.",
        ),
    ] = None,
    as_json: JsonOption = False,
    config_path: ConfigOption = None,
) -> None:
    names = names or []
    if allow_stale and not archive:
        raise UsageError("--allow-stale needs --archive.")
    if len(names) > 2 or not all(names):
        raise UsageError("Give a baseline and a candidate, a candidate alone, or neither.")
    baseline, candidate = [None, None, *names][-2:]  # a single name is the candidate
    config = ConfigFiles.at(config_path).load(credentials=False)
    if fail_on_new_issue is None:
        fail_on_new_issue = config.settings.compare.fail_on_new_issue
    with archive_access(config_path) if archive else open_access(config_path) as access:
        comparison = access.ask(
            COMPARE,
            baseline=baseline,
            candidate=candidate,
            service=service,
            host=host,
            environment=environment,
        )
    stale = {}
    if config.settings.archive:
        every = config.settings.archive.every
        stale = staleness.stale_collectors(comparison, every, allow_stale or [])
    judged = table.judge(
        comparison, config.registry, fail_on_new_issue=fail_on_new_issue, stale=stale
    )
    verdict = table.verdict(judged)
    if as_json:
        print_json(judged.rows)
        say(f"{verdict.word}. {as_markdown(verdict.reason)}")
    else:
        _print(table.render(judged))
    raise typer.Exit(int(verdict.fails_the_build))
