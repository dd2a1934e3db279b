import json
from datetime import timedelta

import msgspec
import pytest

from swallowtail.audit import scan
from swallowtail.review import gate, gate_table
from swallowtail.review.compose import compose
from swallowtail.review.evidence import Evidence
from swallowtail.review.sides import Sides


class Reviewer:
    """Writes a world's past, and asks about it as the commands do."""

    def __init__(self, world):
        self.world = world

    @property
    def config(self):
        return self.world.collector.live_config.current

    def past(self, tag, start, end=0, per_hour=1, file="app.log", **fields):
        """Evenly spaced records, from `start` hours ago until `end` hours ago."""
        for index in range(round((start - end) * per_hour)):
            time = self.world.now - timedelta(hours=start - index / per_hour)
            record = {"ts": time.isoformat(), "event": tag, **fields}
            self.world.write(json.dumps(record) + "\n", file)

    def report(self, previous=None, source=None, since="7d"):
        self.world.step()
        evidence = msgspec.convert(self.world.api.get("review", since=since), Evidence)
        if source is not None:
            (self.world.folder / "app.py").write_text(source)
        scanned = None if source is None else scan(self.config, [self.world.folder], workers=0)
        return compose(evidence, self.config, scanned, previous and previous.edition)

    def compare(self, baseline=None, candidate=None, **scope):
        """The verdict, the lines by tag, and the Markdown."""
        self.world.step()
        answer = self.world.api.get("compare", baseline=baseline, candidate=candidate, **scope)
        sides = msgspec.convert(answer, Sides)
        lines = gate.judge(sides, self.config.registry)
        verdict, _ = gate_table.verdict(sides, lines)
        return verdict, {line.tag: line for line in lines}, gate_table.render(sides, lines)


@pytest.fixture
def reviewer(world, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(world.folder / ".cache"))
    return Reviewer(world)
