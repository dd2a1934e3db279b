"""The configuration of a running collector: the last version that was good."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from swallowtail.common.errors import ConfigError
from swallowtail.common.logs import log
from swallowtail.config import Config
from swallowtail.config.files import display_path
from swallowtail.config_loader.load import ConfigFiles

_NEED_RESTART = ("data_dir", "server", "dashboard", "pair")


class LiveConfig:
    """Holds the configuration in use, and replaces it when an edit of the files loads."""

    def __init__(self, files: ConfigFiles, config: Config | None = None) -> None:
        self._files = files
        self.current = config or files.load()
        self.error: str | None = None  # why the files as they stand were rejected
        self.unapplied: list[str] = []  # the edited settings that need a restart
        self.on_new_login: Callable[[Config], None] | None = None
        self._started_with = self.current.settings
        self._pinned = {key: getattr(self._started_with, key) for key in _NEED_RESTART}
        self._has_settings = bool(self._started_with.model_fields_set)
        self._last_seen = self._contents()
        self._last_loaded = self._last_seen

    @property
    def paths(self) -> tuple[Path, Path]:
        """The settings' file and the registry's."""
        return self._files.path, self.current.path(self.current.settings.registry)

    @property
    def settling(self) -> bool:
        """Whether an edit has been seen, and not yet loaded."""
        return self._last_seen != self._last_loaded

    def unchanged_settings_file(self) -> Path | None:
        """Return the settings' file, if both files as they stand are what is in use."""
        if self.error or self.unapplied or self._contents() != self._last_loaded:
            return None
        return self._files.path

    def refresh(self) -> None:
        """Load an edit once it has stood still between two calls.

        Editors empty a file before they write it. Loading that instant would drop every tag.
        """
        seen_before = self._last_seen
        self._last_seen = self._contents()
        if self._last_seen != seen_before:
            return
        # A rejected edit is tried again, since its mistake may lie in a file that is not watched.
        if not self.settling and not self.error:
            return
        try:
            config = self._load()
        except ConfigError as error:  # domain: fail-loudly - the pipeline rule alerts on it
            if self.error != str(error):  # domain: info - a repeat has been logged already
                log.error("config_rejected", error=error, kept="the last good version")
            self.error = str(error)
        else:
            self._accept(config)
        self._last_loaded = self._last_seen

    def pin(self, **settings: object) -> None:
        """Keep these settings, whatever the file says from now on."""
        self._pinned |= settings
        self._adopt(self.current)

    def _accept(self, config: Config) -> None:
        self._apply_login(config)
        self.unapplied = [
            key
            for key in _NEED_RESTART
            if getattr(config.settings, key) != getattr(self._started_with, key)
        ]
        if self.unapplied:
            log.warning("config_needs_restart", keys=",".join(self.unapplied))
        self._has_settings = bool(config.settings.model_fields_set)
        self._adopt(config)
        self.error = None
        self._last_seen = self._contents()  # the edit may name another registry
        log.info("config_reloaded", tags=len(config.registry.tags), sources=len(config.sources))

    def _apply_login(self, config: Config) -> None:
        """Let a new password or list of addresses shut people out without a restart."""
        before = self._started_with.dashboard
        edited = config.settings.dashboard
        # Another method of login, or none, needs a restart: half an edit must not open the door.
        is_same_method = (before.password and edited.password) or (before.oidc and edited.oidc)
        if not is_same_method or edited.login == before.login:
            return
        applied = before.model_copy(update=edited.login)
        self._started_with = self._started_with.model_copy(update={"dashboard": applied})
        self.pin(dashboard=self.current.settings.dashboard.model_copy(update=edited.login))
        if self.on_new_login:
            self.on_new_login(self.current)

    def _adopt(self, config: Config) -> None:
        settings = config.settings.model_copy(update=self._pinned)
        self.current = replace(config, settings=settings)

    def _load(self) -> Config:
        """Load the files. One that was in use and is now missing or empty is a mistake."""
        settings_path, registry_path = self.paths
        settings_content, registry_content = self._last_seen
        if self._has_settings and not settings_content:
            raise _emptied(settings_path)
        config = self._files.load()
        is_same_registry = config.path(config.settings.registry) == registry_path
        if self.current.registry.tags and is_same_registry and not registry_content:
            raise _emptied(registry_path)
        return config

    def _contents(self) -> list[bytes | None]:
        return [_read(path) for path in self.paths]


def _emptied(path: Path) -> ConfigError:
    return ConfigError(
        f"{display_path(path)}: is missing or empty. Restore it, or restart the collector "
        "to run without it."
    )


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:  # domain: info - loading reports the cause
        return None
