"""Runs the dashboard as a child process, so that it can neither block nor crash the pager."""

import json
import os
import subprocess
import sys
import threading
import time
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path

from pydantic import SecretStr

from swallowtail.config import Config
from swallowtail.config.values import Address
from swallowtail.errors import ConfigError
from swallowtail.logs import log

_LONGEST_PAUSE = 30.0


class DashboardChild:
    """The child exits when its standard input closes, so even `kill -9` leaves no orphan."""

    def __init__(self, config: Config, config_file: Path, address: Address) -> None:
        settings = config.settings.dashboard
        if settings.oidc and not find_spec("authlib"):
            raise ConfigError(
                "dashboard.oidc: needs the Authlib package. Install it with "
                '`pip install "streamlit[auth]"`, or use a password.'
            )
        self.address = address
        self._config_file = config_file
        self._environment = _environment(config, config_file)
        self._stopping = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._thread = threading.Thread(target=self._supervise, daemon=True, name="dashboard")
        self._thread.start()

    def _supervise(self) -> None:
        command = [sys.executable, "-P", "-m", "swallowtail_dashboard", *map(str, self.address)]
        pause = 0.5
        while not self._stopping.is_set():
            started, environment = time.monotonic(), self._environment
            with subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,
            ) as self._process:
                if self._stopping.is_set() or environment is not self._environment:
                    self._process.kill()
                status = self._process.wait()
            if not self._stopping.is_set() and environment is self._environment:
                was_stable = time.monotonic() - started > _LONGEST_PAUSE
                pause = 0.5 if was_stable else min(pause * 2, _LONGEST_PAUSE)
                log.error("dashboard_crashed", status=status, restart_in=f"{pause:g}s")
                self._stopping.wait(pause)

    def restart(self, config: Config) -> None:
        """Start the child again with these settings, without waiting for it."""
        self._environment = _environment(config, self._config_file)
        if process := self._process:
            process.kill()

    def stop(self) -> None:
        self._stopping.set()
        if process := self._process:
            process.terminate()
            self._thread.join(3)
            process.kill()
        self._thread.join(3)


def _environment(config: Config, config_file: Path) -> dict[str, str]:
    settings = config.settings.dashboard.model_dump(exclude={"listen"})
    return os.environ | {
        "SWALLOWTAIL_CONFIG": str(config_file),
        "SWALLOWTAIL_DATA_DIR": str(config.data_dir.path),
        "SWALLOWTAIL_DASHBOARD": json.dumps(settings, default=_written),
    }


def _written(value: SecretStr | timedelta) -> str:
    """As in the settings file. The child needs the secrets, and only its own user can read them."""
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    return f"{value.days}d {value.seconds}s {value.microseconds / 1000:.3f}ms"
