"""What `init` does. An import is checked whole before any file is written."""

from collections.abc import Iterator
from pathlib import Path

from swallowtail.audit.adoption.entries import Entry, add_entries, starter
from swallowtail.audit.adoption.importing import import_table
from swallowtail.audit.saving import create
from swallowtail.config import Config
from swallowtail.config.files import expand, read_toml, shown
from swallowtail.config.load import load_registry
from swallowtail.config.registry import Registry
from swallowtail.text import plural


def start(settings_path: Path, table: Path | None) -> Iterator[str]:
    """Write what is missing, yielding a sentence for the user at each step."""
    path = _registry_path(settings_path)
    before = load_registry(path) if table and path.exists() else Registry()
    entries, remarks = import_table(table, before) if table else ([], [])
    for target, name in ((settings_path, "swallowtail.toml"), (path, "tags.toml")):
        wrote = create(target, starter(name))
        yield f"Wrote {shown(target)}." if wrote else f"Kept {shown(target)}, which already exists."
    if table is None:
        yield 'Next: "swallowtail draft PATH" proposes entries for the tags in your source.'
        return
    new = [entry for entry in entries if entry.tag not in before.tags]
    add_entries(path, new)
    yield f"Imported {plural(len(new), 'tag')} from {table} into {shown(path)}."
    for warning in (*remarks, *_conflicts(entries, before), *_gaps(load_registry(path))):
        yield f"Warning: {warning}"


def _registry_path(settings_path: Path) -> Path:
    """Loading the settings whole would fail on a registry that is named but not yet written."""
    config = Config(folder=settings_path.parent)
    written = read_toml(settings_path).get("registry") if settings_path.exists() else None
    return config.path(str(expand(written or config.settings.registry, (), [])))


def _conflicts(entries: list[Entry], registry: Registry) -> Iterator[str]:
    for entry in entries:
        kept, domain = registry.domain_of(entry.tag), entry.keys["domain"]
        if kept and kept != domain:
            yield f'"{entry.tag}" stays {kept}, as registered, though the table says {domain}.'


def _gaps(registry: Registry) -> Iterator[str]:
    if not registry.loud_tags:
        yield (
            "there is no loud tag, so no single failure will page anyone. Give "
            'domain = "fail-loudly" to those that someone must know of at once.'
        )
    ownerless = [
        name
        for name, tag in registry.tags.items()
        if not tag.owner and registry.owner_of(name) == "default"
    ]
    if ownerless:
        yield (
            f"there is no owner for {plural(len(ownerless), 'tag')}, such as "
            f'"{ownerless[0]}", so alerts go to [owners.default]. Add owner = "NAME".'
        )
