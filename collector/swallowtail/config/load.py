"""Loads both files into one `Config`, and checks them against each other."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from swallowtail.config import custom_rules
from swallowtail.config.files import expand, read_text, read_toml, rejected, validate
from swallowtail.config.registry import Registry
from swallowtail.config.rules import Rule, Rules
from swallowtail.config.settings import Owner, Settings
from swallowtail.config.sources import Source
from swallowtail.datadir import DataDir
from swallowtail.errors import ConfigError, suggest

SETTINGS_NAME = "swallowtail.toml"
# Keys that hold credentials, which a command that delivers nothing can do without.
_CREDENTIALS = ("receivers.", "heartbeat.", "forward.", "dashboard.", "server.", "archive.")


@dataclass(frozen=True)
class Config:
    settings: Settings = field(default_factory=Settings)
    registry: Registry = field(default_factory=Registry)
    folder: Path = field(default_factory=Path.cwd)

    def path(self, written: str) -> Path:
        return Path(os.path.abspath(self.folder / os.path.expanduser(written)))

    @property
    def data_dir(self) -> DataDir:
        return DataDir(self.path(self.settings.data_dir))

    @cached_property
    def own_paths(self) -> tuple[str, ...]:
        """What a folder or a glob among the sources must not take in."""
        own = [self.settings.data_dir, self.settings.registry, SETTINGS_NAME]
        if (archive := self.settings.archive) and not archive.bucket_path:
            own.append(archive.path)
        return tuple(os.path.realpath(self.path(each)) for each in own)

    @cached_property
    def sources(self) -> tuple[Source, ...]:
        """The configured sources, with absolute paths."""
        return tuple(
            source.model_copy(
                update={
                    "paths": tuple(str(self.path(path)) for path in source.paths),
                    "directory": source.directory and str(self.path(source.directory)),
                }
            )
            for source in self.settings.sources
        )

    @cached_property
    def _tag_rules(self) -> dict[str, Rules]:
        rules = self.settings.rules
        return {name: rules.changed_by(tag.rules) for name, tag in self.registry.tags.items()}

    def rules_for(self, tag: str | None) -> Rules:
        return self._tag_rules.get(tag or "", self.settings.rules)

    def rule(self, name: str, tag: str | None) -> Rule | None:
        """A rule's settings; None once a user's own rule has been removed."""
        return self.rules_for(tag).named(name) or self.settings.custom_rules.get(name)

    def owner(self, name: str) -> Owner:
        """An owner that has no receivers of its own is served by the default owner's."""
        return self.settings.owner(name)

    def keeps_state(self, receiver: str) -> bool:
        """Such a receiver mirrors each alert's state, and does its own reminding and escalating."""
        settings = self.settings.receivers.get(receiver)
        return settings is not None and settings.type in ("pagerduty", "alertmanager")

    def warnings(self) -> Iterator[str]:
        """What is legal, but probably not what the user wants."""
        yield from self.settings.warnings()
        # `check` refuses these. The collector only warns, so that it goes on with its other rules.
        yield from custom_rules.mistakes(self.settings.custom_rules, self.registry)
        owners = self.settings.owners
        for name in sorted({self.registry.owner_of(tag) for tag in self.registry.tags}):
            if owners and name != "default" and name not in owners:
                yield (
                    f'The registry names owner "{name}", but there is no [owners.{name}], so the '
                    f"default owner gets its alerts. {suggest(name, owners)}"
                )


@dataclass(frozen=True)
class ConfigFiles:
    """Where the configuration is. With no `--config`, a missing file means the defaults."""

    path: Path
    required: bool

    @classmethod
    def at(cls, path: Path | None) -> "ConfigFiles":
        return cls(Path(os.path.abspath(path or SETTINGS_NAME)), required=path is not None)

    def load(self, *, credentials: bool = True) -> Config:
        settings = self._settings(credentials)
        registry_path = Config(settings, folder=self.path.parent).path(settings.registry)
        wanted = "registry" in settings.model_fields_set or registry_path.exists()
        registry = load_registry(registry_path) if wanted else Registry()
        if mistakes := list(settings.retention.mistakes(registry)):
            raise rejected(self.path, mistakes)
        return Config(settings, registry, self.path.parent)

    def _settings(self, credentials: bool) -> Settings:
        if not self.required and not self.path.exists():
            return Settings()
        unset: list[tuple[str, str]] = []
        data = expand(read_toml(self.path), (), unset)
        if mistakes := [
            f"{key}: the environment variable {name} is not set. Set it, or write the value here."
            for key, name in unset
            if credentials or not key.startswith(_CREDENTIALS)
        ]:
            raise rejected(self.path, mistakes)
        settings = validate(Settings, data, self.path)
        if mistakes := list(settings.mistakes()):
            raise rejected(self.path, mistakes)
        return settings

    def data_dir_despite_mistakes(self) -> DataDir:
        """A broken edit must not cut on-call off from the collector that is still running."""
        try:
            found = re.search(r"""(?m)^\s*data_dir\s*=\s*["'](.+?)["']""", read_text(self.path))
        except ConfigError:  # domain: info - the default folder is tried
            found = None
        written = expand(found[1], (), []) if found else Settings().data_dir
        return DataDir(Config(folder=self.path.parent).path(written))


def load_registry(path: Path) -> Registry:
    registry = validate(Registry, read_toml(path), path)
    if mistakes := list(registry.mistakes()):
        raise rejected(path, mistakes)
    return registry
