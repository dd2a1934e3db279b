"""One shipper and two collectors. Neither holds back the other, and both get the same events."""

import os
import secrets
import socket
import threading
from contextlib import ExitStack, closing

import pytest

from swallowtail.otlp.client import OtlpClient, logs_url
from tests.ship.by_hand import ByHand
from tests.ship.site import TRACEBACK, line, ticks
from tests.support import wait_for
from tests.support.commands import call
from tests.support.world import REGISTRY

long = pytest.mark.long


@pytest.fixture
def shipper(host, site, other_site):
    with ByHand(host, site, other_site) as made:
        made.settle()
        yield made


def contents(site):
    """Return all of the events but what the collector itself gives them."""
    own = {"id", "received", "issue"}
    events = [{key: each[key] for key in each.keys() - own} for each in site.world.events()]
    return sorted(events, key=lambda each: (each["source"], each["line"], str(each["fields"])))


def receipts(site):
    with site.world.collector.store.reader() as rows:
        return set(rows.tuples("SELECT id FROM receipts"))


def lost_events(site):
    return sum(gap.events for gap in site.gaps())


def test_what_a_full_spool_dropped_is_read_again_as_it_first_was(shipper, host, site, other_site):
    host.write(ticks(1, 2) + "ERROR:app:ledger_open_failed\n")
    shipper.settle()
    host.write(TRACEBACK)
    shipper.settle(site)
    for number in (3, 4):
        host.write(ticks(number))
        os.utime(host.log, (1777890000 + number,) * 2)
        shipper.settle(site)
        host.rotate()
    shipper.overflow(other_site)
    assert shipper.spool.size == 0
    sent_before = shipper.senders[site].sent
    host.write(ticks(5))
    shipper.settle()
    assert other_site.numbers() == [1, 2, 3, 4, 5]
    assert other_site.world.events(tag="ledger_open_failed")[0]["error_type"] == "OSError"
    assert contents(other_site) == contents(site)
    assert receipts(other_site) == receipts(site)
    assert other_site.gaps() == []
    assert shipper.senders[site].sent == sent_before + 1


@long
def test_a_traceback_alone_that_was_dropped_is_read_again(shipper, host, site, other_site):
    host.write("ERROR:app:ledger_open_failed\n")
    shipper.settle()
    host.write(TRACEBACK)
    shipper.settle(site)
    shipper.overflow(other_site)
    shipper.settle()
    assert [each["error_type"] for each in other_site.world.events()] == ["OSError"]


@long
def test_what_cannot_be_read_again_is_a_gap_on_the_laggard_alone(shipper, host, site, other_site):
    host.write(ticks(1))
    shipper.settle()
    host.write(ticks(2, 3))
    host.rotate()
    host.write(ticks(4))
    shipper.settle(site)
    host.delete_oldest()
    shipper.overflow(other_site)
    shipper.restart()
    shipper.settle()
    assert other_site.numbers() == [1, 4]
    assert lost_events(other_site) == 2
    assert "while this collector was away" in other_site.gaps()[0].reason
    assert site.gaps() == []


@long
def test_a_journal_is_read_again_for_the_laggard(host, site, other_site, journal):
    journal.record(line(n=1))
    with ByHand(host, site, other_site, source=journal.source) as shipper:
        shipper.settle()
        journal.record(line(n=2), line(n=3), file="second")
        wait_for(lambda: shipper.settle(site) or len(site.numbers()) == 3, "the later entries")
        shipper.overflow(other_site)
        shipper.settle()
    assert other_site.numbers() == [1, 2, 3]
    assert other_site.gaps() == []


@long
def test_one_that_was_restored_catches_up_and_the_other_gets_nothing_twice(
    shipper, host, site, other_site
):
    other_site.back_up()
    host.write(ticks(1, 2, 3, 4))
    shipper.settle()
    other_site.restore()
    shipper.settle()
    assert contents(other_site) == contents(site)
    assert other_site.gaps() == []
    assert shipper.senders[site].sent == 4


@long
def test_live_events_pass_a_hole_and_their_positions_do_not_hide_it(
    shipper, host, site, other_site
):
    host.write(ticks(*range(20)))
    shipper.settle(site)
    shipper.overflow(other_site)
    host.write(ticks(20))
    shipper.read()
    wait_for(lambda: shipper.send(other_site) or 20 in other_site.numbers(), "the live event")
    assert other_site.numbers() == [20]
    shipper.restart()  # all that it knows of the hole now comes from the collector's positions
    shipper.settle()
    assert other_site.numbers() == list(range(21))


@long
def test_one_that_is_added_gets_what_the_logs_hold_as_catch_up(host, site, other_site):
    with ByHand(host, site) as shipper:
        shipper.settle()
        host.write(ticks(1))
        host.rotate()
        host.write(ticks(2))
        shipper.settle()
        host.delete_oldest()
        shipper.restart(other_site, site)
        shipper.settle()
        host.write(ticks(3))
        shipper.settle()
        assert shipper.senders[site].sent == 1
    assert other_site.numbers() == [2, 3]
    with other_site.world.collector.store.reader() as rows:
        assert rows.tuples("SELECT catch_up FROM events ORDER BY id") == [(True,), (False,)]
    assert other_site.gaps() == []


@long
def test_the_order_and_a_new_address_change_nothing(shipper, host, site, other_site):
    host.write(ticks(1))
    shipper.settle()
    host.write(ticks(2))
    shipper.settle(site)
    host.log.unlink()  # so that only the spool has it
    other_site.url = other_site.url.replace("127.0.0.1", "localhost")
    shipper.restart(other_site, site)
    shipper.settle()
    assert other_site.numbers() == [1, 2]
    assert [each.sent for each in shipper.senders.values()] == [1, 0]
    assert other_site.gaps() == []


@long
def test_one_that_is_removed_frees_the_spool_and_can_come_back(shipper, host, site, other_site):
    host.write(ticks(1))
    shipper.settle()
    host.write(ticks(2))
    shipper.settle(site)
    assert shipper.spool.size > 0
    shipper.restart(site)
    assert shipper.spool.size == 0
    shipper.restart(site, other_site)
    shipper.settle()
    assert other_site.numbers() == [1, 2]
    assert shipper.senders[other_site].sent == 1


@long
@pytest.mark.parametrize("answering", ["both", "the one ahead", "the one behind"])
def test_a_wiped_folder_goes_on_from_two_sets_of_positions(
    shipper, host, site, other_site, answering
):
    host.write(ticks(1))
    shipper.settle()
    host.write(ticks(2))
    host.rotate()
    host.write(ticks(3))  # in a file that the other has never heard of
    shipper.settle(site)
    site.server.advance(days=30)  # it no longer knows a repeat by its uid
    shipper.wipe()
    host.write(ticks(4))
    shipper.settle(*{"the one ahead": [site], "the one behind": [other_site]}.get(answering, []))
    shipper.settle()
    for each in (site, other_site):
        assert each.numbers() == [1, 2, 3, 4]
        assert each.gaps() == []


@long
def test_a_tag_or_a_secret_of_either_counts_for_both(shipper, host, site, other_site):
    with other_site.server.paused:
        other_site.world.configure(
            '[redaction]\nfields = "iban"', REGISTRY + '[tags.hello]\ndomain = "info"'
        )
    shipper.settle()
    host.write(line("hello", iban="PL61"))
    shipper.settle()
    for each in (site, other_site):
        (event,) = each.world.events()
        assert event["tag"] == "hello"
        assert "PL61" not in str(event)


@long
def test_where_they_contradict_the_later_edit_counts(shipper, other_site):
    with other_site.server.paused:
        other_site.world.configure(registry=REGISTRY.replace("degrade-silently", "fail-loudly"))
    shipper.settle()
    shipper.restart()
    assert shipper.briefings.config.registry.is_loud("logo_fetch_failed")


@long
def test_a_frozen_one_and_a_full_spool_do_not_stall_the_other(host, site, other_site):
    host.once(site.url, "--to", other_site.url)
    host.start(site.url, "--to", other_site.url, "--spool-size", "4KB", "--expect-every", "4s")
    with other_site.server.paused:
        for number in range(6):
            host.write(line(n=number, id=secrets.token_hex(3000)))
            wait_for(lambda: number in site.numbers(), "the live one to get it")  # noqa: B023
        assert "spool_passed_collector" in host.stderr
    wait_for(lambda: len(other_site.numbers()) >= 6, "the other to catch up")
    assert contents(other_site) == contents(site)
    assert other_site.gaps() == []
    assert (host.state / "alive").exists()
    host.process.terminate()
    assert host.process.wait(30) == 0
    assert not (host.state / "alive").exists()


@long
def test_a_disk_that_is_nearly_full_keeps_nothing_for_a_laggard(host, site, other_site, wire):
    with ExitStack() as stack:
        clients = [
            stack.enter_context(closing(OtlpClient(logs_url(each.url), {})))
            for each in (site, wire)
        ]
        shipping = site.shipping(host, *clients, once=False, disk_reserve=1 << 62)
        thread = threading.Thread(target=shipping.run)
        thread.start()
        stack.callback(thread.join)
        stack.callback(shipping.stop)
        host.write(ticks(1))
        wait_for(site.numbers, "the live one to get it")
        wait_for(lambda: host.spooled("SELECT count(*) FROM segments") == 0, "an empty spool")
        wire.target = other_site.server.port
        assert wait_for(other_site.numbers, "the other to catch up") == [1]


@long
def test_once_and_retire_serve_the_live_one_and_name_the_other(host, site, inbox):
    inbox.reply(401, times=1000)
    host.write(ticks(1))
    said = host.once(inbox.url, "--to", site.url, "--expect-every", "1m", status=1)
    assert "Sent 1 event" in said
    assert f"not everything has reached 127.0.0.1:{inbox.port}" in said
    assert site.numbers() == [1]

    retire = ["ship", "--retire", "--host", "atlas", "--to", inbox.url, "--to", site.url]
    assert "answered 401" in call(host.folder, *retire, status=1).stderr
    site.server.advance(minutes=5)
    assert site.world.alerts("source-silent") == []


@long
def test_a_collector_that_was_never_reached_is_reported_to_the_other(host, site):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        host.start(site.url, "--to", url, "--expect-every", "2s")
        wait_for(lambda: "has never taken a request" in site.problems(), "the report")


def test_one_collector_twice_is_refused(tmp_path, wire):
    arguments = ["ship", "a.log", "--to", wire.url, "--to", f"{wire.url}/v1/logs"]
    assert "same collector twice" in call(tmp_path, *arguments, status=2).stderr
