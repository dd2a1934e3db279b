"""`report` and `compare`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from swallowtail.cli import options
from swallowtail.cli.options import ConfigOption, JsonOption
from swallowtail.cli.output import print_json, say
from swallowtail.datadir import give_to_owner, write_private
from swallowtail.errors import UsageError


class Format(StrEnum):
    MARKDOWN = "markdown"
    HTML = "html"


_SUFFIXES = {
    ".md": Format.MARKDOWN,
    ".markdown": Format.MARKDOWN,
    ".html": Format.HTML,
    ".htm": Format.HTML,
}


def report(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Source to scan. The default is [audit] paths."),
    ] = None,
    since: Annotated[
        str, typer.Option(metavar="WHEN", help='The period\'s start, as "30d" or "2026-05-01".')
    ] = "7d",
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write a .md or .html file. Repeatable."
        ),
    ] = None,
    format: Annotated[
        Format | None,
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
    config_path: ConfigOption = None,
) -> None:
    """Write the reliability review, in Markdown or as one HTML page with charts."""
    import msgspec

    from swallowtail.audit import scan
    from swallowtail.cli.access import open_access
    from swallowtail.config import ConfigFiles
    from swallowtail.review import files, render
    from swallowtail.review.compose import compose
    from swallowtail.review.evidence import Evidence

    formats = {path: _format_of(path, format) for path in outputs or ()}
    config = ConfigFiles.at(config_path).load(credentials=False)
    memory_file = memory or config.data_dir.path / "review.json"
    remembered = files.read_memory(memory_file)
    scanned = scan(config, paths) if paths or config.settings.audit.paths else None
    with open_access(config_path) as access:
        evidence = msgspec.convert(access.get("review", since=since), Evidence)
    review = compose(evidence, config, scanned, remembered.previous_at(evidence.now))
    renderers = {Format.MARKDOWN: render.markdown, Format.HTML: render.html}
    for path, its_format in formats.items():
        files.write(path, renderers[its_format](review, limit).encode(errors="replace"))
        say(f"Wrote {path}.")
    if not formats:
        _print(renderers[format or Format.MARKDOWN](review, limit))
    if save:
        content = msgspec.json.encode(remembered.adding(review.edition))
        if memory:
            files.write(memory, content)
        else:
            config.data_dir.create()
            write_private(memory_file, content)
            give_to_owner(memory_file, config.data_dir.path)


def _format_of(path: Path, asked: Format | None) -> Format:
    named = _SUFFIXES.get(path.suffix.lower())
    if named and asked and named is not asked:
        raise UsageError(f"{path} and --format {asked} disagree. Leave out --format.")
    if found := named or asked:
        return found
    raise UsageError(f"{path}: which format? End its name with .md or .html, or add --format.")


def _print(text: str) -> None:
    """As UTF-8 whatever the locale, which is what the HTML declares."""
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
    as_json: JsonOption = False,
    config_path: ConfigOption = None,
) -> None:
    """Compare two releases or windows. Exits 1 over a ceiling or on a new loud tag."""
    import msgspec

    from swallowtail.cli.access import open_access
    from swallowtail.config import ConfigFiles
    from swallowtail.review import gate, gate_table
    from swallowtail.review.prose import as_markdown
    from swallowtail.review.sides import Sides

    names = names or []
    if len(names) > 2 or not all(names):
        raise UsageError("Give a baseline and a candidate, a candidate alone, or neither.")
    baseline, candidate = [None, None, *names][-2:]
    registry = ConfigFiles.at(config_path).load(credentials=False).registry
    with open_access(config_path) as access:
        answer = access.get(
            "compare", baseline=baseline, candidate=candidate, service=service, host=host
        )
    sides = msgspec.convert(answer, Sides)
    lines = gate.judge(sides, registry)
    word, reason = gate_table.verdict(sides, lines)
    if as_json:
        print_json(lines)
        say(f"{word}. {as_markdown(reason)}")
    else:
        _print(gate_table.render(sides, lines))
    raise typer.Exit(int(word in ("Fail", "Unknown")))
