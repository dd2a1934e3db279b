"""Reads a tree of source into a `Scan`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from swallowtail.audit.cache import Cache
from swallowtail.audit.facts import Dialect, Facts, Problem, access_problem
from swallowtail.audit.files import find_sources, printable
from swallowtail.audit.literals import Literals
from swallowtail.audit.resolve import Resolver
from swallowtail.audit.results import Emission, Handler, Scan, is_within
from swallowtail.audit.workers import read_all
from swallowtail.errors import UsageError

if TYPE_CHECKING:
    from swallowtail.config import Config

Problems = dict[str, Problem]


def scan(
    config: "Config",
    paths: Iterable[str | Path] | None = None,
    *,
    base: Path | None = None,
    workers: int | None = None,
) -> Scan:
    """Scan `paths`, or else `[audit] paths`. With neither, the scan is empty and not complete.

    Paths in the result are relative to `base`, by default the configuration's folder. A large
    job is shared among fresh processes, and `workers=0` keeps it in the calling thread.
    """
    base = base or config.folder
    configured = [config.path(path) for path in config.settings.audit.paths]
    roots = tuple(_existing(path) for path in list(paths or ()) or configured)
    sources = find_sources(roots, config.folder, config.settings.audit.exclude)
    problems = sources.unreadable
    handlers, emissions = _resolve(config, _facts(config, sources.python, problems, workers), base)
    emissions += _literals(config, sources.other, problems, base)
    return Scan(
        base=base,
        roots=roots,
        registry_path=shown(str(config.path(config.settings.registry)), base),
        complete=bool(roots) and all(is_within(path, roots) for path in configured),
        files=len({*sources.python, *sources.other, *problems}),
        handlers=handlers,
        emissions=emissions,
        unreadable={shown(path, base): problem for path, problem in sorted(problems.items())},
        sites=_sites(emissions),
    )


def shown(path: str, base: Path) -> str:
    return printable(path.removeprefix(os.path.join(base, "")))


def _existing(path: str | Path) -> Path:
    if not os.path.lexists(path):
        raise UsageError(f"{path}: no such file or folder. Correct the path, or [audit] paths.")
    return Path(os.path.abspath(path))


def _contents(paths: list[str], problems: Problems) -> Iterator[tuple[str, bytes]]:
    for path in paths:
        try:
            yield path, Path(path).read_bytes()
        except OSError as error:  # domain: info - it becomes a finding
            problems[path] = access_problem(error)


def _facts(
    config: "Config", paths: list[str], problems: Problems, workers: int | None
) -> dict[str, Facts]:
    dialect = Dialect(config.settings.audit.wrappers, config.settings.parsing.tag_fields)
    cache = Cache(config.folder, dialect)
    known: dict[str, Facts] = {}
    changed: dict[str, int] = {}
    for path, content in _contents(paths, problems):
        if facts := cache.get(path, content):
            known[path] = facts
        else:
            changed[path] = len(content)
    fresh = read_all(changed, dialect, workers)
    cache.add(fresh)
    known |= fresh
    problems.update((path, facts.problem) for path, facts in known.items() if facts.problem)
    return known


def _resolve(
    config: "Config", files: dict[str, Facts], base: Path
) -> tuple[list[Handler], list[Emission]]:
    resolver = Resolver(config.registry, files.values())
    results = [resolver.resolve(shown(path, base), files[path]) for path in sorted(files)]
    return (
        [handler for handlers, _ in results for handler in handlers],
        [emission for _, emissions in results for emission in emissions],
    )


def _literals(config: "Config", paths: list[str], problems: Problems, base: Path) -> list[Emission]:
    if not paths or not config.registry.tags:
        return []
    literals = Literals(config.registry.tags)
    return [
        Emission(tag, shown(path, base), line)
        for path, content in _contents(paths, problems)
        for tag, line in literals.find(path, content)
    ]


def _sites(emissions: list[Emission]) -> dict[str, list[tuple[str, int]]]:
    sites: dict[str, list[tuple[str, int]]] = {}
    for tag, path, line in sorted({(each.tag, each.path, each.line) for each in emissions}):
        sites.setdefault(tag, []).append((path, line))
    return sites
