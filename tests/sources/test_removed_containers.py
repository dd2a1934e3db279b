"""What is read, told and kept when containers are replaced."""

import resource
import shutil
import sys
from datetime import timedelta

import pytest

from swallowtail.sources.files import open_files
from swallowtail.sources.protocol import ReadLimits
from tests.support.kubelet import Node, generated_name
from tests.support.otlp import record, served
from tests.support.world import SETTINGS

pytestmark = pytest.mark.in_memory

CORRUPT = "ERROR:app:sync_failed db=/data/shop.db error='database disk image is malformed'"


@pytest.fixture
def node(world):
    world.configure(SETTINGS.replace("*.log", "pods/prod_*/*/*.log"))
    node = Node(world.logs, lambda: world.now)
    node.start("proxy", namespace="system")
    return node


def replica(node):
    return node.start(generated_name("shop-7d9f8b6c5-", node.rng))


def numbers(world):
    return sorted(event["fields"]["n"] for event in world.events(tag="tick"))


def settle(world):
    world.advance(seconds=12, every=timedelta(seconds=3))


def rows(world, table):
    with world.collector.store.reader() as reader:
        return reader.value(f"SELECT count(*) FROM {table}")


def test_a_replacement_is_no_news_and_no_new_specimen_on_any_node(world):
    second = '[[sources]]\npaths = ["logs/2/pods/*/*/*.log"]\nhost = "web-2"\n'
    world.configure(SETTINGS.replace("*.log", "1/pods/*/*/*.log") + second)
    nodes = [Node(world.logs / str(number), lambda: world.now, number) for number in (1, 2)]
    pods = list(map(replica, nodes))
    world.start()
    for pod in pods:
        pod.write(f"{CORRUPT}\n{world.line('ledger_open_failed', hostname=pod.name)}")
        world.advance(minutes=1)
        if pod is pods[0]:
            world.act("ack", ids=[alert["id"] for alert in world.alerts()], by="ann")
    assert {event["node"] for event in world.events()} == {"web-1", "web-2"}
    assert len(world.api.get("specimens")) == 1
    assert {alert["state"] for alert in world.alerts()} == {"acknowledged"}
    assert world.alert("loud")["count"] == 2


def test_each_replica_of_a_stateful_set_has_a_database_of_its_own(world, node):
    for name in ("db-0", "db-1"):
        node.start(name).write(CORRUPT)
    world.start()
    assert sorted(each["host"] for each in world.api.get("specimens")) == ["prod/db-0", "prod/db-1"]


def test_last_words_are_read_after_the_pod_is_deleted(world, node):
    world.limits = ReadLimits(max_open=2)
    pods = [replica(node) for _ in range(8)]
    for number, pod in enumerate(pods[:6]):  # the others' files are empty until the end
        pod.write(world.line("tick", n=number))
    world.start()
    world.restart()  # a file that has not changed is held as well
    pods[0].rotate()
    world.step()
    for number, pod in enumerate(pods, 6):
        pod.write(world.line("tick", n=number))
        pod.delete()
    settle(world)
    assert numbers(world) == list(range(14))
    assert {event["service"] for event in world.events()} == {"shop"}
    assert world.gaps() == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a deleted file's name")
def test_a_file_that_came_and_went_unseen_is_a_gap(world, node):
    pod = replica(node)
    pod.write(world.line("tick", n=0))
    world.start()
    pod.write(world.line("tick", n=1))
    pod.rotate()
    pod.write(world.line("tick", n=2))
    pod.delete()
    settle(world)
    assert numbers(world) == [0, 1]
    assert ["rotated" in gap["reason"] for gap in world.gaps()] == [True]
    assert "has a gap" in world.alert("pipeline")["summary"]


def test_a_file_that_there_was_no_room_to_hold_is_a_gap(world, node, monkeypatch):
    monkeypatch.setattr(open_files, "_SPARE_DESCRIPTORS", 1 << 40)
    world.limits = ReadLimits(max_open=1)
    pods = [replica(node), replica(node)]
    for pod in pods:
        pod.write(world.line("tick", n=0))
    world.start()
    for pod in pods:
        pod.write(world.line("tick", n=1))
        pod.delete()
    settle(world)
    assert numbers(world) == [0, 0, 1]
    assert ["limit on open files" in gap["reason"] for gap in world.gaps()] == [True]


def test_the_limit_on_open_files_is_raised_for_pods(world, node):
    replica(node)
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (500, before[1]))
    try:
        world.start()
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 500
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.parametrize("is_running", [True, False])
def test_removed_pods_leave_only_their_counts_and_raise_no_alert(world, node, is_running, capsys):
    pods = [replica(node), replica(node)]
    world.start()
    for number in range(8):  # long enough to have a rhythm
        for pod in pods:
            pod.write(world.line("tick", n=number))
        world.advance(minutes=10)
    if not is_running:
        world.stop()
    pods[0].delete()
    settle(world)
    world.advance(hours=3, every=timedelta(minutes=45))  # the other has stopped, and is kept
    pods[1].delete()
    settle(world)
    world.advance(hours=3, every=timedelta(minutes=45))
    (total,) = world.status()["sources"]
    assert total["source"].endswith("/*.log (removed containers)")
    assert (total["lines"], total["events"], total["condition"]) == (16, 16, "finished")
    assert [rows(world, table) for table in ("cursors", "ledgers", "evidence")] == [0, 1, 1]
    assert world.alerts() == []
    assert capsys.readouterr().err.count("removed_while_not_reading") == (not is_running)


def test_a_folder_that_is_away_for_a_while_is_not_read_again(world, node):
    replica(node).write(world.line("tick", n=0))
    world.start()
    shutil.move(node.pods, world.logs / "away")
    node.pods.mkdir()
    world.advance(minutes=30, every=timedelta(minutes=5))
    assert "matches no file" in world.alert("pipeline")["summary"]
    (world.logs / "away").replace(node.pods)
    world.step()
    assert numbers(world) == [0]


def test_senders_whose_addresses_were_replaced_are_forgotten(world):
    world.start()
    with served(world) as server:
        for host in ("atlas", "10.1.0.7", "10.1.0.9"):
            server.send(record("tick"), host=host)
            with server.paused:
                world.advance(minutes=30)
        with server.paused:
            world.advance(days=2)
    lines = {each["source"]: each["lines"] for each in world.status()["sources"]}
    assert "otlp:10.1.0.7" not in lines
    assert lines["otlp:atlas"] == lines["otlp:10.1.0.9"] == 1
    assert lines["otlp:* (removed containers)"] == 1


def test_a_pod_whose_file_gets_a_removed_ones_inode_is_still_held(world, node):
    pod = replica(node)
    pod.write(world.line("tick", n=0))
    world.start()
    pod.delete()
    world.step()
    world.now += timedelta(seconds=3)
    world.collector.step()  # it lets go of the file, whose inode is then free
    successors = [replica(node) for _ in range(5)]
    settle(world)
    for pod in successors:
        pod.write(world.line("tick", n=2))
        pod.delete()
    settle(world)
    assert numbers(world) == [0, 2, 2, 2, 2, 2]
