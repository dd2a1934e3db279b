"""A pair and its shippers as real processes, with a relay on every connection between them."""

import json
import signal
import subprocess
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from urllib.parse import urlsplit

from tests.support import wait_for
from tests.support.processes import COMMAND, Running
from tests.support.wire import Wire

_SETTINGS = """
[server]
listen = "127.0.0.1:0"
grpc_listen = "off"

[pair]
role = "{role}"
peer = "{peer}"
secret = "a-secret-for-the-campaign"
{takeover}

[notifications]
storm_limit = 100000
"""


def loud_tag(number):
    return f"loud_{number}_failed"


class Member:
    """One collector. Its port changes at each start, and those of its relays do not."""

    def __init__(self, folder, role):
        self.folder, self.role = folder / role, role
        self.folder.mkdir()
        self.from_shippers, self.from_peer = Wire(), Wire()
        self.running = None

    def start(self):
        self.running = Running(self.folder, "--no-dashboard")

    def connect(self):
        wait_for(self.running.find, f"the {self.role} to listen")
        port = urlsplit(self.running.url).port
        self.from_shippers.target = self.from_peer.target = port
        wait_for(self.running.is_ready, f"the {self.role} to be ready")

    def kill(self):
        if self.running:
            self.running.kill()
        self.from_shippers.cut()  # another process may be given its port
        self.from_peer.cut()

    def freeze(self):
        self.running.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.running.process.send_signal(signal.SIGCONT)

    def close(self):
        self.kill()
        self.from_shippers.close()
        self.from_peer.close()

    def status(self):
        return self.running.get("status")

    def pair(self):
        return self.status()["collector"]["pair"]

    def has(self, events, tag=None):
        return self.running.get(f"count?tag={tag}" if tag else "count") >= events


class Shipper:
    def __init__(self, folder, name):
        self.folder, self.name = folder / name, name
        self.folder.mkdir()
        self.log = self.folder / "app.log"
        self.log.touch()
        self.process = None

    def start(self, members):
        command = [*COMMAND, "ship", "app.log", "--host", self.name]
        for member in members:
            command += ["--to", member.from_shippers.url]
        with (self.folder / "stderr").open("ab") as stderr:
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=stderr)

    def write(self, tag, number, *, is_stamped=True):
        record = {"event": tag, "n": number}
        if is_stamped:
            record["ts"] = datetime.now(UTC).isoformat()
        with self.log.open("a") as log:
            log.write(json.dumps(record) + "\n")

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class PairSite:
    """`receivers` gives the settings of a member's receivers, from its role."""

    def __init__(self, folder, receivers, *, loud_tags, shippers=3, takeover_after=None):
        self.primary, self.standby = self.members = [
            Member(folder, role) for role in ("primary", "standby")
        ]
        self.shippers = [Shipper(folder, f"web-{number + 1}") for number in range(shippers)]
        registry = '[tags.tick]\ndomain = "info"\n'
        registry += "".join(
            f'[tags.{loud_tag(number)}]\ndomain = "fail-loudly"\n' for number in range(loud_tags)
        )
        takeover = f'takeover_after = "{takeover_after}s"' if takeover_after else ""
        for member, peer in (self.members, self.members[::-1]):
            settings = _SETTINGS.format(
                role=member.role, peer=peer.from_peer.url, takeover=takeover
            )
            (member.folder / "swallowtail.toml").write_text(settings + receivers(member.role))
            (member.folder / "tags.toml").write_text(registry)

    def __enter__(self):
        with ExitStack() as stack:
            for each in (*self.members, *self.shippers):
                stack.enter_context(closing(each))
            for member in self.members:
                member.start()
            for member in self.members:
                member.connect()
            for shipper in self.shippers:
                shipper.start(self.members)
            # What is in a file when its shipper first sees it is catch-up, and pages nobody.
            wait_for(self._follows_every_log, "the shippers' first heartbeats")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def cut_link(self, *members):
        """Refuse the calls of these members' peers."""
        for member in members or self.members:
            member.from_peer.cut()

    def mend_link(self):
        for member in self.members:
            member.from_peer.cut()  # a connection that has lost bytes is of no use
            member.from_peer.swallows = False
            member.from_peer.target = member.from_shippers.target

    def is_in_step(self):
        """Return whether each sees the other, and neither holds a notice back."""
        return all(each["peer_ok"] and not each["held"] for each in map(Member.pair, self.members))

    def _follows_every_log(self):
        for member in self.members:
            sources = [each["source"] for each in member.status()["sources"]]
            if sum(source.endswith("app.log") for source in sources) < len(self.shippers):
                return False
        return True
