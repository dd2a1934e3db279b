"""The real command, in real processes."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request

from tests.support import wait_for

COMMAND = [sys.executable, "-m", "swallowtail"]
ANY_PORT = '[server]\nlisten = "127.0.0.1:0"\n'


def swallowtail(folder, *arguments, status=0, input=None, env=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=folder,
        input=input,
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=120,
    )
    assert status in (None, done.returncode), done.stderr
    assert "Traceback (most recent call last)" not in _own_words(done.stderr), done.stderr
    return done


def _own_words(stderr):
    return "\n".join(line for line in stderr.split("\n") if not line.startswith("[swallowtail]"))


def listing(folder, *arguments):
    return [
        json.loads(line) for line in swallowtail(folder, *arguments, "--json").stdout.splitlines()
    ]


def fetch(url, data=None, headers=None):
    """The status and the body."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, data, headers or {}), timeout=30) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as reply:
        return reply.code, reply.read()


class Running:
    """`swallowtail run` in a folder whose settings hold `ANY_PORT`. Entering waits until ready."""

    def __init__(self, folder, *arguments, env=None, command=COMMAND):
        self.folder = folder
        self._log = folder / "collector.stderr"
        with self._log.open("ab") as stderr:
            self.process = subprocess.Popen(
                [*command, "run", *map(str, arguments)],
                cwd=folder,
                stderr=stderr,
                env=os.environ | (env or {}),
            )

    def __enter__(self):
        try:
            wait_for(self.is_ready, "the collector to be ready")
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def stderr(self):
        return self._log.read_text()

    def find(self):
        """Whether it has published its address, which is then in `url` and `token`."""
        assert self.process.poll() is None, self.stderr
        try:
            endpoint = json.loads((self.folder / ".swallowtail" / "collector.json").read_text())
        except FileNotFoundError:
            return False
        self.url, self.token = endpoint["url"], endpoint["token"]
        return endpoint["pid"] == self.process.pid

    def is_ready(self):
        return self.find() and fetch(f"{self.url}/readyz")[0] == 200

    def get(self, call):
        status, body = fetch(
            f"{self.url}/api/v1/{call}", headers={"Authorization": f"Bearer {self.token}"}
        )
        assert status == 200, body
        return json.loads(body)

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
