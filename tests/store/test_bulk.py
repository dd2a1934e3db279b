"""The columnar path, through the store and the rules."""

import random

from tests.support.processes import listing, swallowtail
from tests.support.reading import sieve_any_chunk
from tests.support.world import REGISTRY, SETTINGS, World

RULE = '[custom_rules.logos]\nmatch = { tag = "logo_*" }\ncount = 20\ngroup_by = ["host"]'


def story(world):
    rng = random.Random(2)
    tags = [
        "ledger_open_failed",
        "invoice_entry_failed",
        "logo_fetch_failed",
        "new_failed",
        "tick",
        "x",
    ]
    errors = ["took 12 ms", "took 345 ms", "database is locked"] * 20 + ["file is not a database"]
    for _ in range(600):
        fields = {"error": rng.choice(errors)} if rng.random() < 0.8 else {}
        yield world.line(
            rng.choice(tags), invoice=rng.randrange(30), host=f"web-{rng.randrange(9)}", **fields
        )


def outcome(folder, inbox):
    folder.mkdir()
    world = World(folder, inbox)
    world.configure(SETTINGS + RULE, REGISTRY)
    world.write("".join(story(world)))
    world.start()
    events = [event | {"source": ""} for event in world.events()]
    named_at_random = dict.fromkeys(("ref", "page", "labels"))
    alerts = [alert | named_at_random for alert in world.alerts()]
    found = events, alerts, world.api.get("tags"), world.api.get("specimens")
    world.stop()
    return found


def test_events_rollups_and_alerts_are_the_same_by_either_path(tmp_path, inbox, monkeypatch):
    general = outcome(tmp_path / "general", inbox)
    sieve_any_chunk(monkeypatch)
    assert outcome(tmp_path / "columnar", inbox) == general
    assert {alert["rule"] for alert in general[1]} >= {
        "loud",
        "not-healing",
        "unregistered",
        "corruption",
    }


def test_an_ingest_of_several_batches_stores_each_line_once(tmp_path):
    lines = (f'{{"event": "job_failed", "n": {n}}}\n' for n in range(300_000))
    (tmp_path / "app.log").write_text("".join(lines))
    assert "kept 300,000 events" in swallowtail(tmp_path, "ingest", "app.log").stderr
    assert "kept 0 events" in swallowtail(tmp_path, "ingest", "app.log").stderr
    query = "SELECT count(*) AS n FROM events WHERE id = line AND (fields->>'n') = (line - 1)::TEXT"
    assert listing(tmp_path, "sql", query) == [{"n": 300_000}]
