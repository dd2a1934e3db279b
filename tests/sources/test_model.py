"""The reading of files against a model: seeded sequences of everything that happens to a log.

`MODEL_SEEDS=2000 make test ARGS=tests/sources/test_model.py` runs a long campaign.
"""

import gzip
import itertools
import os
import random
import re
from collections import Counter
from datetime import timedelta

import msgspec
import pytest

from swallowtail.classify.classifier import Classifier
from swallowtail.config import Config
from swallowtail.config.sources import Source
from swallowtail.model.reading import Cursor
from swallowtail.sources.protocol import ReadLimits, WantedSources
from swallowtail.sources.reader import SavedPositions, SourceReader
from tests.support.world import START

pytestmark = pytest.mark.long

CLASSIFIER = Classifier(Config(), set())
NUMBER = re.compile(rb'n"?[:=] ?(\d+),? "?end"?[:=] ?1[}\n]')


class Model:
    """It keeps what a store would, and only of steps that were committed."""

    def __init__(self, folder, rng):
        self.rng, self.log, self.now = rng, folder / "app.log", START
        self.source = Source(paths=(str(folder / rng.choice(["app.log", "app.log*"])),))
        self.numbers, self.rest = itertools.count(), b""
        self.written, self.seen = set(), set()
        self.events, self.gaps, self.saved = {}, {}, {"cursors": {}, "ledgers": {}, "sources": {}}
        self.following, self.reader = True, None
        self.is_watched = False
        self.log.touch()
        self.settle()

    def record(self):
        n = next(self.numbers)
        self.written.add(n)
        text = f"ERROR:app:job_failed n={n} end=1\n" + "  more\n" * self.rng.randrange(3)
        return self.rng.choice([text, f'{{"event": "job_failed", "n": {n}, "end": 1}}\n']).encode()

    def append(self, whole=True):
        data = self.rest + b"".join(self.record() for _ in range(self.rng.choice((1, 2, 40))))
        cut = len(data) if whole else self.rng.randrange(len(data) - 30, len(data))
        with self.log.open("ab") as file:
            file.write(data[:cut])
        self.rest = data[cut:]

    def half_write(self):
        self.append(whole=False)

    def finish_line(self):
        with self.log.open("ab") as file:
            file.write(self.rest)
        self.rest = b""

    def shift(self):
        self.finish_line()
        for number in range(4, 0, -1):
            for suffix in ("", ".gz"):
                if (old := self.log.with_name(f"app.log.{number}{suffix}")).exists():
                    old.unlink() if number == 4 else old.rename(f"{self.log}.{number + 1}{suffix}")

    def rotate(self):
        self.shift()
        self.log.rename(f"{self.log}.1")
        self.log.touch()

    def copy_and_truncate(self):
        self.shift()
        self.copy(self.log.read_bytes(), self.log.with_name("app.log.1"))
        self.truncate()

    def copy_write_and_truncate(self):
        """What is written between the two is lost, unless the reader reads it in time."""
        self.shift()
        self.copy(self.log.read_bytes(), self.log.with_name("app.log.1"))
        self.append()
        if self.rng.random() < 0.7:
            self.step()
        self.truncate()

    def truncate(self):
        self.finish_line()
        self.log.write_bytes(b"")

    def compress(self):
        if plain := list(self.log.parent.glob("app.log.?")):
            path = self.rng.choice(sorted(plain))
            self.copy(gzip.compress(path.read_bytes()), path.with_name(path.name + ".gz"))
            path.unlink()

    def copy(self, data, path):
        """The reader may look at any moment of a copy."""
        with path.open("wb", buffering=0) as file:
            cut = self.rng.randrange(len(data) + 1)
            for part in (data[:cut], data[cut:]):
                file.write(part)
                if self.rng.random() < 0.3:
                    self.step()

    def toggle_source(self):
        self.following = not self.following

    def wake(self):
        """A step that looks only at the file that the watcher names, and need not see the rest."""
        seen, self.is_watched = set(self.seen), True
        self.step()
        self.seen, self.is_watched = seen, False

    def crash(self):
        """Between reading a batch and committing it."""
        self.read()
        self.stop()

    def stop(self):
        if self.reader:
            self.reader.close()
        self.reader = None

    def read(self):
        if self.reader is None:
            saved = SavedPositions(
                *(list(map(copied, rows.values())) for rows in self.saved.values())
            )
            ids = itertools.count(max(self.events, default=0) + 1)
            self.reader = SourceReader(
                saved, ids, lambda: None, ReadLimits(chunk=self.rng.choice((400, 1 << 20)))
            )
        self.now += timedelta(seconds=self.rng.choice((0, 3, 100)))
        wanted = WantedSources((self.source,) * self.following)
        if self.is_watched:
            return self.reader.step(
                CLASSIFIER, wanted, self.now, thorough=False, touched=[str(self.log)]
            )
        return self.reader.step(CLASSIFIER, wanted, self.now)

    def step(self):
        batch = self.read()
        for id in batch.superseded:
            del self.events[id]
        self.events |= {event.id: event for event in batch.events}
        for name, rows in self.saved.items():
            rows |= {id: copied(row) for id, row in getattr(batch, name).items()}
        for id in batch.forgotten_cursors:
            del self.saved["cursors"][id]
        for id in batch.closed_gaps:
            self.gaps.pop(id, None)
        self.gaps |= {gap.id: gap for gap in batch.gaps}
        if self.following:
            self.seen |= self.on_disk()

    def settle(self):
        for _ in range(10_000):
            self.step()
            if not self.reader.has_more:
                return
        raise AssertionError("it never came to rest")

    def on_disk(self):
        found = set()
        for path in self.log.parent.iterdir():
            data = path.read_bytes()
            try:
                found.update(
                    map(
                        int, NUMBER.findall(gzip.decompress(data) if path.suffix == ".gz" else data)
                    )
                )
            except (EOFError, gzip.BadGzipFile):  # domain: info - it is being written
                continue
        return found


def copied(row: Cursor):
    return msgspec.json.decode(msgspec.json.encode(row), type=type(row))


ACTIONS = {
    "append": 8,
    "half_write": 3,
    "step": 8,
    "settle": 2,
    "rotate": 2,
    "copy_and_truncate": 2,
    "copy_write_and_truncate": 1,
    "truncate": 0.5,
    "compress": 2,
    "toggle_source": 1,
    "crash": 1,
    "stop": 1,
}


SEEDS = range(int(os.environ.get("MODEL_SEEDS", 60)))
RARE_RACES = {147, 784, 1293, 4541, 8302}


@pytest.mark.parametrize("seed", sorted({*SEEDS, *RARE_RACES}))
def test_what_still_exists_is_stored_once_and_what_was_seen_and_lost_is_a_gap(tmp_path, seed):
    actions = ACTIONS | {"wake": 8} if seed % 2 and seed not in RARE_RACES else ACTIONS
    rng = random.Random(seed)
    model = Model(tmp_path, rng)
    for action in rng.choices(list(actions), list(actions.values()), k=60):
        getattr(model, action)()
    model.finish_line()
    model.following = True
    model.settle()
    model.stop()

    fields = [msgspec.json.decode(event.fields) for event in model.events.values()]
    stored = Counter(each["n"] for each in fields if each.get("end") == 1)
    assert [n for n, times in stored.items() if times > 1] == []
    assert model.on_disk() <= set(stored) <= model.written
    if model.seen - set(stored):
        assert model.gaps
    if not any(gap.bytes for gap in model.gaps.values()):
        assert model.seen <= set(stored)
