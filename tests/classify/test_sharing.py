"""The helper process, which must change nothing but the speed."""

import dataclasses
import json
import os
import random
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from swallowtail.classify import classifier, helper, sharing
from swallowtail.classify.classifier import Origin
from swallowtail.classify.sharing import BACKLOG, SharingClassifier
from swallowtail.config import Config
from swallowtail.config.sources import Source
from swallowtail.parsing.sieve import next_sure_start
from tests.support import mutation, program, wait_for
from tests.support.processes import COMMAND, listing, swallowtail
from tests.support.reading import NOW, REGISTRY, comparable, read

CASES = int(os.environ.get("FUZZ_CASES", 300))
ORIGIN = Origin(Source(paths=("app.log",), timezone="UTC"), "app.log", "app", NOW, NOW)
FROM_A_PEER = dataclasses.replace(ORIGIN, host="10.1.2.3")
LINES = b"".join(b'{"event": "job_%d_failed"}\n' % n for n in range(40))


@pytest.fixture
def shared(monkeypatch):
    monkeypatch.setattr(sharing, "_SMALLEST_SHARED", 0)
    monkeypatch.setattr(sharing, "_cores", lambda: 2)
    made = SharingClassifier(Config(registry=REGISTRY), set())
    made.expect(BACKLOG)
    wait_for(lambda: made.read(b"", ORIGIN) and made.readers(ORIGIN.source) == 2)
    yield made
    made.close()


def said(reading):
    return comparable(reading), Counter(reading.flaws), reading.lines, reading.open_lines


def test_sharing_a_chunk_never_changes_a_result(shared):
    cut = 0
    for seed in range(CASES):
        rng = random.Random(seed)
        data = mutation.log(rng, noise=rng.randrange(2))[: rng.choice([None, -1, -9])]
        shared._own_share, shared._wrapped = rng.random(), set()
        shared.is_writing = lambda seed=seed: seed % 10 == 0
        is_cut = next_sure_start(data, int(len(data) * shared._own_share))
        assert said(shared.read(data, ORIGIN)) == said(read(data)), f"seed {seed}"
        cut += bool(is_cut and not shared._wrapped)
    assert cut > CASES / 4
    assert shared.helper


def test_a_large_chunk_comes_back_by_column(shared):
    shared.is_writing = lambda: True
    reading = shared.read(LINES * 200, ORIGIN)
    assert reading.blocks
    assert said(reading) == said(read(LINES * 200))
    assert len(shared.unregistered) == 40


def test_both_parts_get_the_senders_host(shared):
    assert {event.host for event in shared.read(LINES, FROM_A_PEER).events} == {"10.1.2.3"}


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "hung"])
def test_a_failed_helper_is_logged_and_costs_nothing(monkeypatch, request, capfd, fault):
    monkeypatch.setattr(helper, "PATIENCE", 0.5)
    shared = request.getfixturevalue("shared")
    process = shared.helper.process
    process.send_signal(fault)
    assert said(shared.read(LINES, ORIGIN)) == said(read(LINES))
    assert "helper_failed" in capfd.readouterr().err
    assert process.returncode == -signal.SIGKILL
    shared.expect(BACKLOG)
    assert shared.helper is None
    shared.expect(0)
    shared.expect(BACKLOG)
    assert shared.helper


def test_the_limit_on_unregistered_tags_holds_across_both(shared, monkeypatch):
    for module in (sharing, classifier):
        monkeypatch.setattr(module, "MAX_UNREGISTERED_TAGS", 30)
    tags = [event.tag for event in shared.read(LINES, ORIGIN).events]
    assert tags == [f"job_{n}_failed" for n in range(30)] + [None] * 10


def test_the_helper_ends_with_the_backlog(shared):
    process = shared.helper.process
    shared.expect(1)
    assert process.poll() is None
    shared.expect(0)
    assert process.poll() is not None


def children(pid):
    found = subprocess.run([program("pgrep"), "-P", str(pid)], capture_output=True, check=False)
    return list(map(int, found.stdout.split()))


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.skipif(sharing._cores() < 2, reason="a helper needs a second core")
def test_a_killed_ingest_leaves_no_helper_and_goes_on_exactly(tmp_path):
    count = 300_000
    line = json.dumps({"event": "job_failed", "error": "timed out " * 14, "n": "N"}) + "\n"
    (tmp_path / "app.log").write_text("".join(line.replace('"N"', str(n)) for n in range(count)))
    with subprocess.Popen([*COMMAND, "ingest", "app.log"], cwd=tmp_path) as first:
        try:
            (child,) = wait_for(lambda: children(first.pid), "the helper")
        finally:
            first.kill()
    wait_for(lambda: is_gone(child), "the helper to end")
    done = swallowtail(tmp_path, "ingest", "app.log", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "helper_failed" not in done.stderr
    imported = {line.rpartition(" ")[2] for line in done.stderr.splitlines()}
    assert imported & {"pyarrow", "pandas"} == {"pyarrow"}  # pandas would add half a second
    right = "id = line AND line = (fields->>'n')::INT + 1"
    query = f"SELECT count(*) AS events, count(DISTINCT id) FILTER ({right}) AS right FROM events"
    assert listing(tmp_path, "sql", query) == [{"events": count, "right": count}]
