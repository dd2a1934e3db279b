"""Secrets that the release of format 1 missed, and those that a pattern added later names.

`released/data.tar.xz` is that release's data folder, taken while it ran with the settings beside
it, and `shipped.pb` the same events as its shipper sends them. Every secret holds `madeUp`. They
are in events, tags, expired events' rollups, alerts, runs, specimens and owed notices.
"""

import json
import tarfile
from datetime import datetime
from pathlib import Path

import pytest

from swallowtail.store import tables
from tests.support import wait_for
from tests.support.commands import call, listing
from tests.support.otlp import post, served
from tests.support.processes import Running
from tests.support.world import REGISTRY, SETTINGS

pytestmark = pytest.mark.long

RELEASED = Path(__file__).parent / "released"
THEN, EVENTS, EXPIRED = datetime.fromisoformat("2027-06-08T12:03:00Z"), 25, 2
MARK = "madeUp"


@pytest.fixture
def old(world):
    with tarfile.open(RELEASED / "data.tar.xz") as tar:
        tar.extractall(world.folder / ".swallowtail", filter="data")
    world.configure((RELEASED / "swallowtail.toml").read_text())
    world.now = THEN
    return world


def holding(folder, mark=MARK):
    files = (path for path in (folder / ".swallowtail").rglob("*") if path.is_file())
    return sorted(path.name for path in files if mark.encode() in path.read_bytes())


def test_no_table_holds_a_secret_once_the_store_is_opened(old):
    old.open()
    with old.collector.store.reader() as rows:
        for table in tables.columns(rows):
            assert MARK not in repr(rows.tuples(f"FROM {table}")), table
        assert tables.inconsistencies(rows) == []
        assert rows.value("SELECT sum(events) FROM hourly") == EVENTS + EXPIRED
    assert len(old.events()) == EVENTS
    assert "cannot reach postgres://app:[redacted]@db/shop" in [e["error"] for e in old.events()]


def test_owed_notices_are_sent_masked(old):
    old.advance(minutes=20)
    assert "loud first" in [reason for message in old.told() for reason in message]
    assert MARK not in json.dumps(old.messages())


@pytest.mark.parametrize(
    "command", [["events", "--json"], ["tags"], ["export", "-"], ["sql", "FROM events"]]
)
def test_a_command_shows_no_secret_with_no_collector(old, command):
    output = call(old.folder, *command).stdout
    assert "logo_fetch_failed" in output
    assert MARK not in output


def test_a_stored_failure_and_its_next_occurrence_are_one_group(old):
    old.log(None, level="error", message="Login with password=other,9 was refused")
    before, after = old.events(search="Login with")
    assert before["fingerprint"] == after["fingerprint"]


def test_rollups_that_became_one_count_the_next_event_once(old):
    old.log("logo_fetch_failed", host="redis://:other@cache")
    with old.collector.store.reader() as rows:
        assert tables.inconsistencies(rows) == []


def test_scrub_removes_the_bytes_with_no_collector(old):
    assert holding(old.folder) == ["notifications.jsonl", "store.duckdb.wal"]
    notices = (old.folder / ".swallowtail" / "notifications.jsonl").read_text().splitlines()

    output = call(old.folder, "scrub").stdout

    assert holding(old.folder) == []
    assert "Backups, archives" in output
    assert len(listing(old.folder, "events")) == EVENTS
    scrubbed = (old.folder / ".swallowtail" / "notifications.jsonl").read_text().splitlines()
    assert [json.loads(each)["id"] for each in scrubbed] == [json.loads(n)["id"] for n in notices]


def test_scrub_reaches_a_replaced_store_and_names_those_it_cannot_read(old):
    data = old.folder / ".swallowtail"
    for suffix in ("duckdb", "duckdb.wal"):
        (data / f"store.replaced-1.{suffix}").write_bytes((data / f"store.{suffix}").read_bytes())
    unreadable = ["store.damaged-1.duckdb", "store.damaged-2.duckdb.wal", "store.replaced-2.duckdb"]
    for name in unreadable:
        (data / name).write_text(f"not a store, {MARK}")

    (done,) = listing(old.folder, "scrub")

    assert holding(old.folder) == unreadable
    for name, advice in zip(unreadable, done["out_of_reach"], strict=False):
        assert advice.startswith(str(data / name))
        assert "may still hold secrets, so delete it" in advice
    assert (data / "store.replaced-1.duckdb").exists()


@pytest.mark.long
def test_scrub_works_under_a_running_collector_which_carries_on(old):
    with Running(old.folder, "--no-dashboard") as collector:
        count = collector.get("count")
        call(old.folder, "scrub")
        assert holding(old.folder) == []

        old.write(json.dumps({"event": "ledger_open_failed", "host": "web-9"}) + "\n")
        wait_for(lambda: "web-9" in json.dumps(old.messages()), "the page")
        assert collector.get("count") == count + 1
        assert [gap for each in collector.get("status")["sources"] for gap in each["gaps"]] == []
    assert holding(old.folder) == []


def test_scrub_applies_a_pattern_that_was_added_later(world):
    world.write("~ a line in no known layout, for card 2026-1111\n" * 3)
    world.step()
    assert "2026-1111" in world.ledger()["unrecognised"]["sample"]
    trace = 'Traceback (most recent call last):\n  File "/cards/2026-1111.py", line 1, in pay'
    world.write(world.line("ledger_open_failed", error="card 2026-1111 was refused", stack=trace))
    world.write("~ a line in no known layout\n" * 20)
    world.step()
    world.configure(SETTINGS + "[redaction]\npatterns = ['\\d{4}-\\d+']\n")
    assert holding(world.folder, "2026-1111")

    assert world.act("scrub")["events"] == 1

    assert holding(world.folder, "2026-1111") == []
    world.restart()  # the pattern fits dates too, and has spoilt none
    assert world.alert("loud")["sample"] == "card [redacted] was refused"
    assert world.events()[0]["origin"]["path"] == "/cards/[redacted].py"


def test_what_a_released_shipper_sends_is_masked_on_arrival(world):
    world.now = THEN
    with served(world) as server:
        assert post(server.url, (RELEASED / "shipped.pb").read_bytes()).status == 200
        server.advance(minutes=1)
    assert len(world.events()) == EVENTS
    assert MARK not in json.dumps([world.events(), world.alerts(), world.messages()])
    assert holding(world.folder) == []


def test_a_shippers_failure_is_claimed_by_its_exception_on_arrival(world):
    entry = "[tags.shop_down]\ndomain = 'info'\nmatch = '^Login'\nmatch_error = '^$'\n"
    world.configure(registry=REGISTRY + entry)
    with served(world) as server:
        assert post(server.url, (RELEASED / "shipped.pb").read_bytes()).status == 200
    (claimed,) = world.events(tag="shop_down")
    assert not claimed["failure"]
