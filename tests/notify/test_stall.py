"""The page for a store that cannot be written stays open as long as the stall, and no longer."""

from contextlib import contextmanager
from datetime import timedelta

import duckdb
import pytest

from swallowtail.store.transaction import Transaction
from tests.support.processes import swallowtail
from tests.support.servers import Inbox, Reply
from tests.support.world import SETTINGS


@pytest.fixture
def pager(world):
    with Inbox() as server:
        server.default = Reply(202)
        world.configure(
            f'{SETTINGS}[receivers.pager]\ntype = "pagerduty"\nrouting_key = "k"\n'
            f'url = "{server.url}"'
        )
        world.log("tick")
        yield server


@contextmanager
def full_disk(world):
    def refuse(*_):
        raise duckdb.IOException("No space left on device")

    world.write(world.line("tick"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Transaction, "add_events", refuse)
        step(world)
        yield


def step(world, **later):
    world.now += timedelta(**later)
    world.collector.step()
    world.collector.alarm.wait(30)


def restart(world):
    world.stop()
    world.open()
    step(world, minutes=1)


def actions(pager):
    assert len({request.json["dedup_key"] for request in pager.requests}) == 1
    return [request.json["event_action"] for request in pager.accepted]


def test_the_next_start_closes_the_page_once(world, pager):
    with full_disk(world):
        pass
    restart(world)
    restart(world)
    assert actions(pager) == ["trigger", "resolve"]


def test_a_restart_on_a_disk_that_is_still_full_keeps_the_same_page(world, pager):
    with full_disk(world):
        restart(world)
    step(world)
    assert actions(pager) == ["trigger", "trigger", "resolve"]


def test_an_ingest_closes_it_unless_it_is_to_tell_nobody(world, pager):
    with full_disk(world):
        world.stop()
    swallowtail(world.folder, "ingest", "--no-notify")
    assert actions(pager) == ["trigger"]
    swallowtail(world.folder, "ingest")
    assert actions(pager) == ["trigger", "resolve"]


def test_the_page_goes_out_when_not_even_an_empty_file_can_be_made(world, pager, monkeypatch):
    def refuse(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr("pathlib.Path.touch", refuse)
    with full_disk(world):
        pass
    step(world)
    assert actions(pager) == ["trigger", "resolve"]


def test_an_all_clear_is_repeated_until_the_pager_has_it(world, pager):
    with full_disk(world):
        pager.reply(503)
    for _ in range(3):
        step(world, seconds=30)
    assert actions(pager) == ["trigger", "resolve"]
    assert world.told() == [["pipeline first"], ["pipeline resolved"]]


def test_a_new_stall_pages_though_the_last_all_clear_failed(world, pager):
    with full_disk(world):
        pager.reply(503)
    step(world, seconds=1)
    with full_disk(world):
        assert actions(pager) == ["trigger", "trigger"]


def test_alertmanager_is_told_again_before_the_alert_lapses(world):
    world.configure(SETTINGS.replace('"webhook"', '"alertmanager"'))
    world.log("tick")
    with full_disk(world):
        for _ in range(6):
            step(world, seconds=30)
    assert len(world.inbox.accepted) == 4
