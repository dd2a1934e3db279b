"""`export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from swallowtail.cli import options
from swallowtail.cli.options import ConfigOption
from swallowtail.cli.output import say
from swallowtail.cli.staged_output import STDOUT, ForceOption, open_output, staged_by
from swallowtail.common.errors import UsageError
from swallowtail.common.text import plural
from swallowtail.config_loader import ConfigFiles
from swallowtail.model.storage_calls import STAGE_EXPORT
from swallowtail.storage.export import convert


class ExportFormat(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    parquet = "parquet"


_SUFFIXES = {
    ".csv": ExportFormat.csv,
    ".jsonl": ExportFormat.jsonl,
    ".ndjson": ExportFormat.jsonl,
    ".json": ExportFormat.jsonl,
    ".parquet": ExportFormat.parquet,
}


def export(
    file: Annotated[Path, typer.Argument(help='Where to write; "-" is stdout.')] = STDOUT,
    format: Annotated[
        ExportFormat | None, typer.Option(help="By default, the file's suffix; jsonl on stdout.")
    ] = None,
    tag: options.Tag = None,
    domain: options.Domain = None,
    host: options.Host = None,
    service: options.Service = None,
    environment: options.Environment = None,
    namespace: options.Namespace = None,
    pod: options.Pod = None,
    container: options.Container = None,
    node: options.Node = None,
    issue: options.Issue = None,
    fingerprint: options.Fingerprint = None,
    since: options.Since = None,
    until: options.Until = None,
    search: options.Search = None,
    failures: options.Failures = False,
    limit: Annotated[int, typer.Option(min=0, metavar="N", help="The newest N; 0 is all.")] = 0,
    force: ForceOption = False,
    config: ConfigOption = None,
) -> None:
    format = format or _format_for(file)
    filters = options.event_filters(
        tag=tag,
        domain=domain,
        host=host,
        service=service,
        environment=environment,
        namespace=namespace,
        pod=pod,
        container=container,
        node=node,
        issue=issue,
        fingerprint=fingerprint,
        since=since,
        until=until,
        search=search,
        failures=failures,
    )
    with (
        open_output(file, force=force, binary=format == ExportFormat.parquet) as out,
        staged_by(STAGE_EXPORT, config, limit=limit, **filters) as staged,
    ):
        settings = ConfigFiles.at(config).load(credentials=False).settings
        convert(Path(staged.folder), format, out, settings)
    if file != STDOUT:
        say(f"Wrote {plural(staged.events, 'event')} to {file}.")


def _format_for(file: Path) -> ExportFormat:
    if file == STDOUT:
        return ExportFormat.jsonl
    suffix = file.suffix.lower()
    if suffix not in _SUFFIXES:
        raise UsageError(f"{file}: end the name in .csv, .jsonl or .parquet, or give --format.")
    return _SUFFIXES[suffix]
