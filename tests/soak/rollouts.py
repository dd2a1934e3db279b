"""Pods that are rolled under load, in a kubelet's folder, read by `run` or through `ship`."""

import json
import os
import random
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from tests.support import wait_for
from tests.support.kubelet import Node, generated_name, template_hash
from tests.support.processes import ANY_PORT, COMMAND, Running, listing

PATTERN = "var/pods/*/*/*.log"
NODE = "node-1"
SOURCE = f'[[sources]]\npaths = ["{PATTERN}"]\nhost = "{NODE}"\n'
# Any problem with a source alerts at once, and not after some minutes.
SETTINGS = '[rules.pipeline]\nafter = "1s"\n[receivers.ops]\ntype = "webhook"\nurl = "{url}"\n'
REGISTRY = (
    '[tags.logo_fetch_failed]\ndomain = "degrade-silently"\n'
    '[tags.ledger_open_failed]\ndomain = "fail-loudly"\n'
)
TRACEBACK = """ERROR:app:logo_fetch_failed n={n}
Traceback (most recent call last):
  File "/app/logos.py", line 12, in fetch
    return client.get(url)
TimeoutError: no answer to {n}"""
LONG_NAME = "observability-platform-ingestion-gateway-europe-west"
WORKLOADS = (
    ("prod", "shop", "deployment"),
    ("staging", "shop", "deployment"),
    ("prod", "billing-v2", "deployment"),
    ("prod", LONG_NAME, "deployment"),
    ("prod", "db", "stateful"),
    ("kube-system", "agent", "daemon"),
    ("prod", "backup", "cron"),
)
_WAVES = 10  # in a rollout


class Rollouts:
    """One writer stands for every pod, so that it knows what was written under which service."""

    def __init__(self, folder, inbox, seed, *, pods, lines, is_shipped):
        """`lines` is how many each pod writes in one wave of a rollout, or about so many."""
        self.folder, self.inbox, self.rng = folder, inbox, random.Random(seed)
        self.lines, self.is_shipped = lines, is_shipped
        self.node = Node(folder / "var", seed=seed)
        self.written = {}  # the service and the pod of each event, by its number
        self.counts = Counter()
        self.shipper = None
        self._hashes = {}
        self.pods = [self._start(slot) for slot in range(pods)]
        settings = ANY_PORT + SETTINGS.format(url=inbox.url)
        (folder / "swallowtail.toml").write_text(settings if is_shipped else SOURCE + settings)
        (folder / "tags.toml").write_text(REGISTRY)

    def __enter__(self):
        self.collector = Running(self.folder, "--no-dashboard").__enter__()
        if self.is_shipped:
            home = self.folder / "shipper"
            home.mkdir()
            where = ["--to", self.collector.url, "--host", NODE, "--expect-every", "30s"]
            with (home / "stderr").open("ab") as stderr:
                command = [*COMMAND, "ship", self.folder / PATTERN, *where]
                self.shipper = subprocess.Popen(command, cwd=home, stderr=stderr)
        self._reader = self.shipper or self.collector.process
        self._await_open(self.pods)
        return self

    def __exit__(self, *_):
        if self.shipper:
            self.shipper.kill()
            self.shipper.wait()
        self.collector.kill()

    def raise_the_alarm(self):
        """Make every pod fail loudly and show damage, and acknowledge the alerts."""
        for slot in range(len(self.pods)):
            self._fail_loudly(slot)
        self._await_events()
        wait_for(lambda: self.inbox.accepted, "the first message")
        ids = [alert["id"] for alert in self._alerts()]
        done = subprocess.run([*COMMAND, "ack", *ids], cwd=self.folder, capture_output=True)
        assert done.returncode == 0, done.stderr
        self._acknowledged = {alert["id"]: alert["ref"] for alert in self._alerts()}
        self._specimens = len(self.collector.get("specimens"))

    def roll(self):
        """Replace every pod, a tenth at a time, while all of them write."""
        self._hashes.clear()
        for wave in range(_WAVES):
            for slot in range(len(self.pods)):
                self._work(slot)
            leaving = range(wave, len(self.pods), _WAVES)
            # A kubelet gives a pod some seconds to stop, in which its newest file is opened.
            self._await_open([self.pods[slot] for slot in leaving])
            for slot in leaving:
                self._write(slot, TRACEBACK, "stderr")  # its last words, with no time to read them
                self.pods[slot].delete()
                self.pods[slot] = self._start(slot)
                self._fail_loudly(slot)
                self.counts["replacements"] += 1

    def settled_state(self):
        """Return the size of each kind of state, once the removed pods have been forgotten."""
        self._await_events()
        wait_for(lambda: not self._remembered_removed(), "removed pods to be forgotten", 180)
        state = {name: len(texts) for name, texts in self._state().items()}
        state["megabytes"] = (
            int(Path(f"/proc/{self._reader.pid}/statm").read_text().split()[1]) >> 8
        )
        return state

    def verify(self):
        self._await_events()
        query = (
            "SELECT (fields->>'n')::BIGINT AS n, service, pod, node, cut, "
            "traceback IS NULL OR ends_with(traceback, ' ' || (fields->>'n')) AS is_whole, "
            "traceback IS NOT NULL AS has_trace FROM events"
        )
        stored = listing(self.folder, "sql", query, "--limit", "1000000", "--timeout", "2m")
        assert len(stored) == len(self.written)
        assert {row["n"]: (row["service"], row["pod"]) for row in stored} == self.written
        assert {(row["node"], row["cut"], row["is_whole"]) for row in stored} == {
            (NODE, False, True)
        }
        assert sum(row["has_trace"] for row in stored) == self.counts["tracebacks"]

        alerts = self._alerts()
        assert {alert["id"]: alert["ref"] for alert in alerts} == self._acknowledged, alerts
        assert {alert["state"] for alert in alerts} == {"acknowledged"}
        assert len(self.collector.get("specimens")) == self._specimens
        status = self.collector.get("status")
        assert status["problems"] == []
        assert [gap for each in status["sources"] for gap in each["gaps"]] == []
        wait_for(lambda: self._counted_events() == len(self.written), "the ledgers' totals")

    # Writing

    def _start(self, slot):
        namespace, name, kind = WORKLOADS[slot % len(WORKLOADS)]
        if kind == "stateful":
            return self.node.start(f"{name}-{slot // len(WORKLOADS)}", namespace)
        middle = {
            "deployment": self._hashes.setdefault((namespace, name), template_hash(self.rng)) + "-",
            "daemon": "",
            "cron": f"{29453760 + self.counts['replacements']}-",
        }
        return self.node.start(generated_name(f"{name}-{middle[kind]}", self.rng), namespace)

    def _number(self, slot):
        number = len(self.written) + 1
        self.written[number] = (WORKLOADS[slot % len(WORKLOADS)][1], self.pods[slot].name)
        return number

    def _write(self, slot, text, pipe):
        self.counts["tracebacks"] += text is TRACEBACK
        self.pods[slot].write(text.format(n=self._number(slot)), pipe)

    def _json(self, slot, tag, **fields):
        own = {"ts": datetime.now(UTC).isoformat(), "hostname": self.pods[slot].name}
        return json.dumps(own | {"event": tag, "n": self._number(slot), **fields}) + "\n"

    def _fail_loudly(self, slot):
        damage = {"db": "/data/app.db", "error": "database disk image is malformed"}
        self.pods[slot].write(self._json(slot, "ledger_open_failed", **damage))

    def _work(self, slot):
        pod, rng = self.pods[slot], self.rng
        count = rng.randrange(2 * self.lines)
        harmless = '{"level": "info", "msg": "request served", "status": 200}\n' * count
        failures = [self._json(slot, "logo_fetch_failed") for _ in range(count // 10)]
        pod.write(harmless + "".join(failures))
        self.counts["lines"] += count + len(failures)
        if rng.random() < 0.3:
            self._write(slot, TRACEBACK, "stderr")
        if rng.random() < 0.1:
            pod.write(self._json(slot, "logo_fetch_failed", body="lorem ipsum " * 3000))
            self.counts["split lines"] += 1
        if rng.random() < 0.2:
            self._await_open([pod])  # a file takes some time to fill
            pod.rotate()
            self.counts["rotations"] += 1
        elif rng.random() < 0.03:
            self._await_open([pod])
            pod.restart()
            self.counts["restarts"] += 1

    # Looking

    def _open_files(self):
        paths = []
        for link in Path(f"/proc/{self._reader.pid}/fd").iterdir():
            with suppress(FileNotFoundError):  # domain: info - it has just been closed
                paths.append(str(link.readlink()))
        return paths

    def _await_open(self, pods):
        logs = {os.path.realpath(pod.log) for pod in pods}
        wait_for(lambda: logs <= set(self._open_files()), "the logs to be opened", 120)

    def _await_events(self):
        wait_for(lambda: self.collector.get("count") >= len(self.written), "every event", 300)

    def _counted_events(self):
        return sum(each["events"] for each in self.collector.get("status")["sources"])

    def _alerts(self):
        """All but those of new issues, which are told once and are no one's to acknowledge."""
        return [alert for alert in self.collector.get("alerts") if alert["rule"] != "new-issue"]

    def _state(self):
        """Return a text for each piece of state, by its kind."""
        state = {"status": [each["source"] for each in self.collector.get("status")["sources"]]}
        state["open files"] = self._open_files()
        # The witness is locked while the collector runs, so a copy of it is read.
        copy = self.folder / "witness-copy"
        copy.mkdir(exist_ok=True)
        for file in copy.iterdir():
            file.unlink()
        for file in (self.folder / ".swallowtail").glob("witness.sqlite*"):
            (copy / file.name).write_bytes(file.read_bytes())
        state["witness"] = _rows(copy / "witness.sqlite", "facts")
        for spool in (self.folder / "shipper").rglob("spool.sqlite"):
            state["spool"] = state.get("spool", []) + _rows(spool, "state")
        return state

    def _remembered_removed(self):
        """Return the pieces of state that name a removed pod."""
        time.sleep(1)  # looking is costly, and would slow what it waits for
        present = {pod.folder.name for pod in self.pods}
        try:
            texts = [text for texts in self._state().values() for text in texts]
        except sqlite3.DatabaseError:  # domain: info - the copy was torn by a commit
            return ["no answer"]
        named = (text.split("/var/pods/")[1:] for text in texts)
        folders = {part.partition("/")[0] for parts in named for part in parts}
        return folders - present - {"*"}


def _rows(database, table):
    with closing(sqlite3.connect(database)) as connection:
        return list(map(str, connection.execute(f"SELECT * FROM {table}")))


def play(folder, inbox, seed, *, rollouts=3, **size):
    """Play the rollouts and check them. Return what was done, and the state after each."""
    with Rollouts(folder, inbox, seed, **size) as campaign:
        campaign.raise_the_alarm()
        states = []
        for _ in range(rollouts):
            campaign.roll()
            states.append(campaign.settled_state())
        campaign.verify()
    # The pods that are alive have more rotated files at one time than at another.
    allowance = size["pods"] // 4 + 30
    for kind in states[0].keys() - {"megabytes"}:
        assert states[-1][kind] <= states[0][kind] * 1.2 + allowance, (kind, states)
    return campaign.counts | Counter(events=len(campaign.written)), states
