"""The configuration of a running collector: the last version that was good."""

from collections.abc import Callable
from pathlib import Path

from swallowtail.config.files import shown
from swallowtail.config.load import Config, ConfigFiles
from swallowtail.errors import ConfigError
from swallowtail.logs import log

_NEED_RESTART = ("data_dir", "server", "dashboard")


class LiveConfig:
    def __init__(self, files: ConfigFiles, config: Config | None = None) -> None:
        self._files = files
        self.current = config or files.load()
        self.error: str | None = None
        self.unapplied: list[str] = []
        self.on_new_login: Callable[[Config], None] | None = None
        self._started_with = self.current.settings
        self._pinned = {key: getattr(self._started_with, key) for key in _NEED_RESTART}
        self._configured = bool(self._started_with.model_fields_set)
        self._loaded = self._seen = self._contents()

    @property
    def paths(self) -> tuple[Path, Path]:
        return self._files.path, self.current.path(self.current.settings.registry)

    @property
    def settling(self) -> bool:
        return self._seen != self._loaded

    def refresh(self) -> None:
        """Load an edit once it has stood still between two calls.

        Editors empty a file before they write it. Loading that instant would drop every tag.
        """
        before, self._seen = self._seen, self._contents()
        if self._seen != before or not (self.settling or self.error):
            return
        try:
            config = self._load()
        except ConfigError as error:  # domain: fail-loudly - the pipeline rule alerts on it
            if self.error != str(error):
                log.error("config_rejected", error=error, kept="the last good version")
            self.error, self._loaded = str(error), self._seen
            return
        self._apply_login(config)
        self.unapplied = [
            key
            for key in _NEED_RESTART
            if getattr(config.settings, key) != getattr(self._started_with, key)
        ]
        if self.unapplied:
            log.warning("config_needs_restart", keys=",".join(self.unapplied))
        self._configured = bool(config.settings.model_fields_set)
        self._adopt(config)
        self.error = None
        self._loaded = self._seen = self._contents()
        log.info("config_reloaded", tags=len(config.registry.tags), sources=len(config.sources))

    def pin(self, **settings: object) -> None:
        """Keep these settings, whatever the file says from now on."""
        self._pinned |= settings
        self._adopt(self.current)

    def _apply_login(self, config: Config) -> None:
        """Let a new password or list of addresses shut people out without a restart."""
        before, edited = self._started_with.dashboard, config.settings.dashboard
        # Another kind of login, or none, needs a restart: half an edit must not open the door.
        is_same_kind = (before.password and edited.password) or (before.oidc and edited.oidc)
        if not is_same_kind or edited.login == before.login:
            return
        applied = before.model_copy(update=edited.login)
        self._started_with = self._started_with.model_copy(update={"dashboard": applied})
        self.pin(dashboard=self.current.settings.dashboard.model_copy(update=edited.login))
        if self.on_new_login:
            self.on_new_login(self.current)

    def _adopt(self, config: Config) -> None:
        settings = config.settings.model_copy(update=self._pinned)
        self.current = Config(settings, config.registry, config.folder)

    def _load(self) -> Config:
        in_use = (self._configured, bool(self.current.registry.tags))
        for path, content, used in zip(self.paths, self._seen, in_use, strict=True):
            if used and not content and (path == self._files.path or self._names(path)):
                raise ConfigError(
                    f"{shown(path)}: is missing or empty. Restore it, or restart the collector "
                    "to run without it."
                )
        return self._files.load()

    def _names(self, registry: Path) -> bool:
        """Whether the settings on disk still point at this registry."""
        config = self._files.load()
        return config.path(config.settings.registry) == registry

    def _contents(self) -> list[bytes | None]:
        return [_read(path) for path in self.paths]


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:  # domain: info - loading reports the cause
        return None
