"""Runs the dashboard as a child process, so that it can neither block nor crash the pager."""

import json
import os
import subprocess
import sys
import threading
import time
from datetime import timedelta
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path

from pydantic import SecretStr

from swallowtail.common.backoff import Backoff
from swallowtail.common.errors import ConfigError
from swallowtail.common.logs import log
from swallowtail.config import Config
from swallowtail.config.values import Address

_BACKOFF = Backoff(first=0.5, longest=30)
_STABLE_SECONDS = 30  # a crash after this long is not one of a series


class DashboardProcess:
    """Starts the dashboard, and starts it again whenever it crashes.

    The child exits when its standard input closes, so even `kill -9` leaves no orphan.
    """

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
        crashes = 0
        while not self._stopping.is_set():
            started = time.monotonic()
            environment = self._environment
            status = self._run_child(environment)
            if self._is_unwanted(environment):
                continue
            if time.monotonic() - started > _STABLE_SECONDS:
                crashes = 0
            crashes += 1
            pause = _BACKOFF.pause_after(crashes)
            log.error("dashboard_crashed", status=status, restart_in=f"{pause:g}s")
            self._stopping.wait(pause)

    def _run_child(self, environment: dict[str, str]) -> int:
        """Run one child to its end, and return its exit status."""
        command = [sys.executable, "-P", "-m", "swallowtail_dashboard", *map(str, self.address)]
        with subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=environment,
            start_new_session=True,
        ) as self._process:
            # `stop` or `restart` may have come while it started, too early to find it.
            if self._is_unwanted(environment):
                self._process.kill()
            return self._process.wait()

    def _is_unwanted(self, environment: dict[str, str]) -> bool:
        """Return whether the child with this environment has been stopped or replaced."""
        return self._stopping.is_set() or environment is not self._environment

    def restart(self, config: Config) -> None:
        """Start the child again with these settings, without waiting for it."""
        self._environment = _environment(config, self._config_file)
        if self._process:
            self._process.kill()

    def stop(self) -> None:
        self._stopping.set()
        process = self._process
        if process:
            process.terminate()
            self._thread.join(3)
            process.kill()
        self._thread.join(3)


def _environment(config: Config, config_file: Path) -> dict[str, str]:
    settings = config.settings.dashboard.model_dump(exclude={"listen"})
    return os.environ | {
        "SWALLOWTAIL_CONFIG": str(config_file),
        "SWALLOWTAIL_DATA_DIR": str(config.data_dir.path),
        "SWALLOWTAIL_DASHBOARD": json.dumps(settings, default=_as_setting),
    }


def _as_setting(value: SecretStr | timedelta | IPv4Network | IPv6Network) -> str:
    """Return the value as the settings file writes it.

    The child needs the secrets, and only its own user can read its environment.
    """
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, timedelta):
        return f"{value.days}d {value.seconds}s {value.microseconds / 1000:.3f}ms"
    return str(value)
