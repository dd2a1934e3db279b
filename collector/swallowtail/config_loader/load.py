"""Loads both files into one `Config`, and checks them against each other."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from swallowtail.common.settings_file import settings_path
from swallowtail.config.config import Config
from swallowtail.config.files import config_error, expand_variables, read_toml, validate
from swallowtail.config.registry import Registry
from swallowtail.config.rules import RuleLimits
from swallowtail.config.settings import Settings
from swallowtail.config_loader.models import RegistryModel, SettingsModel

# Keys that hold credentials, which a command that delivers nothing can do without.
_CREDENTIALS = (
    "pair.secret",
    "pair.peer",
    "receivers.",
    "heartbeat.",
    "forward.",
    "dashboard.",
    "server.",
    "archive.",
)


@dataclass(frozen=True)
class ConfigFiles:
    """Where the configuration is. With no `--config`, a missing file means the defaults."""

    path: Path
    required: bool
    rule_limits: RuleLimits = field(default_factory=RuleLimits)

    @classmethod
    def at(cls, path: Path | None) -> "ConfigFiles":
        """Return the files of `--config PATH`, or with None, those of the current folder."""
        return cls(settings_path(path), required=path is not None)

    def load(self, *, credentials: bool = True, archive: bool = False) -> Config:
        """Read and check both files, or raise a ConfigError that lists the mistakes.

        Without `credentials`, an environment variable that only a credential needs may be unset.
        With `archive`, the archive's are needed all the same.
        """
        folder = self.path.parent
        settings = self._load_settings(credentials, archive)
        registry_path = Config(settings, folder=folder).path(settings.registry)
        registry = Registry()
        # A registry that the settings name must exist. The default one need not.
        if "registry" in settings.model_fields_set or registry_path.exists():
            registry = load_registry(registry_path)
        _refuse(self.path, settings.retention.mistakes(registry))
        return Config(settings, registry, folder, self.rule_limits)

    def _load_settings(self, credentials: bool, archive: bool) -> Settings:
        if not self.required and not self.path.exists():
            return Settings()
        unset: list[tuple[str, str]] = []
        data = expand_variables(read_toml(self.path), (), unset)
        missing = [
            f"{key}: the environment variable {name} is not set. Set it, or write the value here."
            for key, name in unset
            if credentials
            or not key.startswith(_CREDENTIALS)
            or (archive and key.startswith("archive."))
        ]
        _refuse(self.path, missing)
        settings = validate(SettingsModel, data, self.path)
        _refuse(self.path, settings.mistakes())
        return settings


def load_registry(path: Path) -> Registry:
    """Read and check a tag registry, or raise a ConfigError that lists the mistakes."""
    registry = validate(RegistryModel, read_toml(path), path)
    _refuse(path, registry.mistakes())
    return registry


def _refuse(path: Path, mistakes: Iterable[str]) -> None:
    found = list(mistakes)
    if found:
        raise config_error(path, found)
