"""Faults against real processes, checked against the writer's own ledger."""

import json
import os
import random
import resource
import sys
import time
from collections import Counter
from pathlib import Path

from tests.soak.writer import LOUD_TAGS, Writer
from tests.support import wait_for
from tests.support.processes import Running, listing
from tests.support.servers import Reply

SOURCE = '[[sources]]\npaths = ["logs/*.log"]\n'
SETTINGS = (
    '[server]\nlisten = "{listen}"\ngrpc_listen = "off"\n[notifications]\nstorm_window = "1s"\n'
)
SETTINGS += '[receivers.ops]\ntype = "webhook"\nurl = "{url}"\ntimeout = "1s"\n'
REGISTRY = '[tags.logo_fetch_failed]\ndomain = "degrade-silently"\n'
REGISTRY += "".join(f'[tags.{tag}]\ndomain = "fail-loudly"\n' for tag in LOUD_TAGS)
COMMAND = [sys.executable, str(Path(__file__).with_name("shifted.py"))]


class Campaign:
    """Its pauses choose the random moments. Nothing that is checked depends on their length."""

    def __init__(self, folder, inbox, seed, listen="127.0.0.1:0"):
        self.folder, self.inbox, self.rng = folder, inbox, random.Random(seed)
        self.settings = SETTINGS.format(url=inbox.url, listen=listen)
        self.faults = Counter()
        self.collector, self.shift = None, 0
        (folder / "logs").mkdir()
        self.writer = Writer(folder / "logs", seed)
        self.mend()
        self.jump(0)

    def __enter__(self):
        self.start()
        wait_for(self.collector.is_ready)
        self.writer.start()
        return self

    def __exit__(self, *_):
        self.writer.stopping.set()
        self.collector.kill()

    def start(self):
        self.collector = Running(self.folder, "--no-dashboard", command=COMMAND)

    def replace(self, name, text):
        (self.folder / "new").write_text(text)
        (self.folder / "new").replace(self.folder / name)

    def mend(self):
        self.replace("swallowtail.toml", SOURCE + self.settings)
        self.replace("tags.toml", REGISTRY)

    def jump(self, seconds):
        self.shift += seconds
        self.replace("clock", str(self.shift))

    def pause(self, longest):
        time.sleep(self.rng.uniform(0, longest))

    def round(self, fault=None):
        """One life of the collector, with one other fault in it, ended by `kill -9`.

        A fault may return something more to do while the collector is dead.
        """
        fault = fault or self.rng.choice(FAULTS)
        self.faults[fault.__name__] += 1
        if fault is not Campaign.kill_at_start:
            wait_for(self.collector.find)
        afterwards = fault(self)
        self.pause(0.8)
        assert self.collector.process.poll() is None, self.collector.stderr[-3000:]
        self.collector.kill()
        if afterwards:
            afterwards()
        self.mend()
        self.start()

    def kill_at_start(self):
        pass

    def kill_at_work(self):
        pass

    def full_disk(self):
        """The kernel refuses every write that would grow a file."""
        pid, before = self.collector.process.pid, resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, before[1]))
        wait_for(lambda: not self.collector.is_ready(), "the collector to pause")
        self.pause(0.5)
        if self.rng.random() < 0.7:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, before)
            wait_for(self.collector.is_ready, "the collector to resume")

    def flood(self):
        """Write a backlog, which is read in bulk."""
        self.writer.flood.set()
        wait_for(lambda: not self.writer.flood.is_set(), "the flood")
        self.pause(2)

    def clock_jump(self):
        self.jump(self.rng.choice((-86400, -3600, 600, 7200, 86400)))

    def receiver_trouble(self):
        self.inbox.release()
        self.inbox.default = Reply(self.rng.choice((200, 200, 200, 500)))
        if self.rng.random() < 0.3:
            self.inbox.hang()

    def configuration_edit(self):
        edits = [
            ("tags.toml", "[tags.broken"),
            ("tags.toml", REGISTRY + '[tags.more]\ndomain = "info"\n'),
            ("swallowtail.toml", self.settings),
        ]
        self.replace(*self.rng.choice(edits))
        self.pause(0.6)

    def footprint(self):
        """Resident megabytes and open descriptors."""
        pid = self.collector.process.pid
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        return pages * resource.getpagesize() // 10**6, len(os.listdir(f"/proc/{pid}/fd"))

    def verify(self):
        self.writer.stopping.set()
        self.writer.join()
        self.inbox.release()
        self.inbox.default = Reply()
        collector, written = self.collector, self.writer.written
        wait_for(collector.is_ready)
        wait_for(lambda: collector.get("count") >= written, "every event")
        wait_for(self._all_told, "every loud alert", timeout=180)
        query = (
            "SELECT count(*) AS events, count(DISTINCT n) AS different, min(n) AS first, "
            "max(n) AS last, count(error) AS whole, (SELECT sum(events) FROM hourly) AS rolled_up "
            "FROM (SELECT try_cast(fields->>'n' AS BIGINT) AS n, error FROM events)"
        )
        (found,) = listing(self.folder, "sql", query)
        assert found == dict.fromkeys(found, written) | {"first": 1}, (found, written)
        counts = {a["tag"]: a["count"] for a in collector.get("alerts") if a["rule"] == "loud"}
        assert counts == self.writer.loud
        assert [gap for each in collector.get("status")["sources"] for gap in each["gaps"]] == []

    def _all_told(self):
        self.jump(20)  # past the backoff
        return self.told() == set(self.writer.loud)

    def told(self):
        """The loud tags that the receiver has heard of."""
        bodies = (json.loads(request.body) for request in self.inbox.accepted if request.body)
        return {a["tag"] for body in bodies for a in body["alerts"] if a["rule"] == "loud"}


FAULTS = [
    *(Campaign.kill_at_start, Campaign.kill_at_work, Campaign.kill_at_work, Campaign.full_disk),
    *(Campaign.clock_jump, Campaign.receiver_trouble, Campaign.configuration_edit),
    Campaign.flood,
]
