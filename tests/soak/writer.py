"""Writes and rotates logs, and keeps its own ledger of what it wrote."""

import gzip
import json
import random
import shutil
import threading
from collections import Counter

LOUD_TAGS = [f"loud_{n}_failed" for n in range(400)]
_TRACE = (
    'Traceback (most recent call last):\n  File "job.py", line 3, in run\n    step()\nOSError: no\n'
)
_NOISE = {
    "json.log": json.dumps({"event": "request", "path": "/a" * 33}) + "\n",
    "text.log": f"INFO:app:GET {'/a' * 43}\n",
}


class Writer(threading.Thread):
    def __init__(self, logs, seed):
        super().__init__(daemon=True)
        self._logs, self._rng = logs, random.Random(seed)
        self.stopping = threading.Event()
        self.flood = threading.Event()  # asks for 30 MB at once, and is cleared when it is written
        self.written = 0  # each record has the next number
        self.loud = Counter()
        self.rotations = 0

    def run(self):
        while not self.stopping.wait(0.02):
            name = self._rng.choice(("json.log", "text.log"))
            is_flood = self.flood.is_set()
            count = 20_000 if is_flood else self._rng.randrange(1, 30)
            noise = _NOISE[name] * 14 * is_flood
            data = "".join(self._record(name) + noise for _ in range(count)).encode()
            cut = self._rng.randrange(len(data))
            with (self._logs / name).open("ab", buffering=0) as log:
                log.write(data[:cut])
                self.stopping.wait(0.003)  # the collector may read, or die, in mid-line
                log.write(data[cut:])
            if is_flood:
                self.flood.clear()
            if self._rng.random() < 0.01:
                self._rotate(self._logs / name)

    def _record(self, name):
        self.written += 1
        tag = "logo_fetch_failed"
        if self._rng.random() < (0.0003 if self.flood.is_set() else 0.003):
            tag = self._rng.choice(LOUD_TAGS)
            self.loud[tag] += 1
        if name == "json.log":
            return json.dumps({"event": tag, "n": self.written, "error": "no"}) + "\n"
        return f"ERROR:app:{tag} n={self.written}\n{_TRACE}INFO:app:served\n"

    def _rotate(self, log):
        self.rotations += 1
        old = log.with_name(f"{log.name}-20260101-{self.rotations:06}")
        if self._rng.random() < 0.5:
            log.rename(old)
        else:
            shutil.copy(log, old)
            log.write_bytes(b"")
        if self._rng.random() < 0.5:
            old.with_name(old.name + ".gz").write_bytes(gzip.compress(old.read_bytes()))
            old.unlink()
