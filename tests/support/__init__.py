"""What several test modules share."""

import os
import shutil
import socket
import time
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent.parent / "samples"


def program(name):
    """The path of a system program. Without it a test skips, or in CI fails."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def free_port():
    """A loopback port for a server whose address must be known before it starts."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def wait_for(milestone, what="the milestone", timeout=60):
    """The first true value of `milestone()`. The timeout only turns a hang into a failure."""
    deadline = time.monotonic() + timeout
    while not (value := milestone()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value
