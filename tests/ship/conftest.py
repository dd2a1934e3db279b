import os
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from swallowtail.config.sources import Source
from tests.ship.site import Site
from tests.support import program, wait_for
from tests.support.commands import call
from tests.support.otlp import served
from tests.support.processes import COMMAND
from tests.support.servers import Inbox
from tests.support.wire import Wire
from tests.support.world import World

LOG = ("logs/app.log",)


class Host:
    """A machine with logs, and a real `ship` process."""

    def __init__(self, folder, name):
        self.folder, self.name = folder / name, name
        self.log = self.folder / "logs" / "app.log"
        self.log.parent.mkdir(parents=True)
        self.log.touch()
        self.state = self.folder / ".swallowtail" / "ship"
        self.process = None
        self._rotations = 0

    def start(self, url, *arguments, paths=LOG):
        command = [*COMMAND, "ship", *paths, "--to", url, "--host", self.name, *arguments]
        with (self.folder / "stderr").open("ab") as stderr:
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=stderr)

    def once(self, url, *arguments, status=0, paths=LOG):
        """Run `ship --once` in the test's own process, and return what it said."""
        command = ["ship", *paths, "--to", url, "--host", self.name, "--once", *arguments]
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            return call(self.folder, *command, status=status).stderr
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    def write(self, text):
        with self.log.open("a") as log:
            log.write(text)

    def spooled(self, sql):
        try:
            uri = f"file:{self.state}/spool.sqlite?mode=ro"
            with closing(sqlite3.connect(uri, uri=True)) as spool:
                return spool.execute(sql).fetchone()[0]
        except sqlite3.OperationalError:  # domain: info - it is not there yet
            return None

    def has_read(self, lines):
        sql = "SELECT sum(CAST(value AS TEXT) ->> 'lines') FROM state WHERE kind = 'ledger'"
        wait_for(lambda: self.spooled(sql) == lines, f"{lines} lines to be read")

    def wipe(self):
        shutil.rmtree(self.state)

    def delete_oldest(self):
        """Return what the oldest rotated file held, if there is one."""
        if not self._rotations:
            return None
        oldest = self.log.with_name(f"app.log.{self._rotations}")
        self._rotations -= 1
        text = oldest.read_text()
        oldest.unlink()
        return text

    def rotate(self):
        for number in range(self._rotations, 0, -1):
            self.log.with_name(f"app.log.{number}").rename(f"{self.log}.{number + 1}")
        self._rotations += 1
        self.log.rename(f"{self.log}.1")
        self.log.touch()


class Journal:
    """A folder of real journal files."""

    def __init__(self, folder):
        program("journalctl")
        self._importer = program("systemd-journal-remote")
        self._folder, self._count = folder, 0
        folder.mkdir()
        self.source = Source(type="journal", directory=str(folder))

    def record(self, *messages, file="first"):
        entries = ""
        for message in messages:
            self._count += 1
            entries += (
                f"__REALTIME_TIMESTAMP={1777896000_000000 + self._count}\n"
                f"__MONOTONIC_TIMESTAMP={self._count}\n_BOOT_ID={'a' * 32}\n"
                f"_HOSTNAME=atlas\nMESSAGE={message.strip()}\n\n"
            )
        command = [self._importer, "-o", self._folder / f"{file}.journal", "-"]
        subprocess.run(command, input=entries.encode(), check=True, capture_output=True)

    def vacuum(self, file="first"):
        (self._folder / f"{file}.journal").unlink()


@pytest.fixture
def hosts(tmp_path):
    made = [Host(tmp_path, name) for name in ("atlas", "mini", "pico")]
    yield made
    for each in made:
        each.kill()
        assert each.process is None or "Traceback" not in each.stderr, each.stderr


@pytest.fixture
def host(hosts):
    return hosts[0]


@pytest.fixture
def wire():
    relay = Wire()
    yield relay
    relay.close()


@pytest.fixture
def server(world):
    with served(world) as running:
        yield running


@pytest.fixture
def site(world):
    made = Site(world)
    yield made
    made.stop()


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "other").mkdir()
    with Inbox() as inbox:
        made = Site(World(tmp_path / "other", inbox))
        yield made
        made.stop()


@pytest.fixture
def journal(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/lib/systemd:/lib/systemd")
    return Journal(tmp_path / "journal")
