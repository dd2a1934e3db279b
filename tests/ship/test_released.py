"""What the first release's `ship` wrote and sent.

It followed `released/app.log` as /tmp/forum/logs/app.log, with `--host atlas`. The spool is that of
a run that no collector answered. Each `*-run.pb.gz` holds the requests of one `--once`, and its
state was wiped between the two.
"""

import gzip
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from tests.ship.site import TRACEBACK, ticks
from tests.support.otlp import post

RELEASED = Path(__file__).parent / "released"
LOG = "/tmp/forum/logs/app.log"
WRITTEN = 1777892403
TAGS = ["tick", "tick", "mail_failed", "ledger_open_failed"]


@pytest.fixture
def logged(host):
    host.write((RELEASED / "app.log").read_text())
    os.utime(host.log, (WRITTEN, WRITTEN))
    return host


def replay(site, host, name):
    sent = ExportLogsServiceRequest.FromString(gzip.decompress((RELEASED / name).read_bytes()))
    for group in sent.resource_logs:
        for record in group.scope_logs[0].log_records:
            for value in [record.body, *(pair.value for pair in record.attributes)]:
                if LOG in value.string_value:
                    value.string_value = value.string_value.replace(LOG, str(host.log))
    answer = post(site.url, sent.SerializeToString())
    assert answer.status == 200
    assert answer.body == b""  # nothing was rejected


def tags(world):
    return [event["tag"] for event in world.events()]


def place_spool(logged):
    logged.state.mkdir(parents=True)
    path = logged.state / "spool.sqlite"
    path.write_bytes(gzip.decompress((RELEASED / "spool.sqlite.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as spool, spool:
        move = "UPDATE state SET id = replace(id, ?1, ?2), value = replace(value, ?1, ?2)"
        spool.execute(move, [LOG, str(logged.log)])


@pytest.mark.long
def test_its_spool_feeds_a_pair_with_each_event_once(site, other_site, logged):
    place_spool(logged)
    logged.write(TRACEBACK + ticks(3))
    logged.once(other_site.url, "--to", site.url)
    for each in (site, other_site):
        assert sorted(tags(each.world)) == sorted([*TAGS, "tick"])
        assert each.world.events(tag="ledger_open_failed")[0]["error_type"] == "OSError"
        assert each.gaps() == []


def test_its_spool_is_sent_whole_and_reading_goes_on_from_its_position(world, site, logged):
    place_spool(logged)
    logged.write(TRACEBACK + ticks(3))
    site.ship(logged)
    assert tags(world) == [*TAGS, "tick"]
    assert world.events(tag="ledger_open_failed")[0]["error_type"] == "OSError"
    assert "hunter2x9" not in str(world.events())
    logged.wipe()
    assert site.ship(logged) == 0
    assert site.gaps() == []


def test_its_requests_are_stored_and_it_is_watched(world, site, logged):
    replay(site, logged, "first-run.pb.gz")
    assert tags(world) == TAGS
    assert "hunter2x9" not in str(world.events())
    assert world.ledger(f"ship:atlas {logged.log}")["lines"] == 4
    site.server.advance(minutes=6)
    assert world.alert("source-silent")["hosts"] == ["atlas"]


def test_it_repeats_nothing_when_it_is_wiped(world, site, logged):
    replay(site, logged, "first-run.pb.gz")
    replay(site, logged, "wiped-run.pb.gz")
    assert tags(world) == TAGS


def test_a_new_container_with_this_version_repeats_nothing_that_it_sent(world, site, logged):
    replay(site, logged, "first-run.pb.gz")
    site.server.advance(days=30)
    logged.write(TRACEBACK + ticks(2))
    site.ship(logged, every=300)
    assert tags(world) == [*TAGS, "tick"]
    assert world.events(tag="ledger_open_failed")[0]["error_type"] == "OSError"
    assert world.alert("loud")["count"] == 1
    assert "share the host name" not in site.problems()
