"""Which service, host and container an event gets, by each way in."""

import json

import pytest

from swallowtail.classify.chunks import ReadContext
from swallowtail.config import Config
from swallowtail.config.sources import Source
from swallowtail.model.containers import in_pod
from tests.support.kubelet import Node, cri_lines
from tests.support.otlp import record, served
from tests.support.reading import NOW, REGISTRY, USUAL, comparable, in_bulk, only
from tests.support.world import SETTINGS

pytestmark = pytest.mark.in_memory

POD = "shop-7d9f8b6c5-x2x4k"
NEXT_POD = "shop-6b54fb5d9-q8w7z"
ID = "3f2a9c1d7e4b" + "0" * 52
FAILURE = "ERROR:app:ledger_open_failed db=a"
NAMES = ("service", "host", "namespace", "pod", "container", "node")
IN_POD = ("shop", "prod/shop", "prod", POD, "web", "web-1")


def names(event):
    if isinstance(event, dict):
        return tuple(event[name] for name in NAMES)
    return tuple(getattr(event, name) for name in NAMES)


def follow(world, *patterns, more=""):
    world.configure(SETTINGS.replace('["logs/*.log"]', json.dumps(patterns) + more))


@pytest.mark.parametrize(
    "patterns",
    [["logs/pods/*/*/*.log"], ["logs/containers/*.log"], ["logs/pods", "logs/containers"]],
)
def test_a_kubelets_files_are_read_once_under_their_workload(world, patterns):
    follow(world, *patterns)
    pod = Node(world.logs, lambda: world.now).start(POD)
    world.start()
    for number, change in enumerate([pod.rotate, pod.rotate, pod.restart, pod.rotate]):
        pod.write(world.line("ledger_open_failed", n=number, hostname=POD))
        change()
        world.step()
    pod.log.with_name("1.log.20260504-110000.tmp").write_text(cri_lines(FAILURE, world.now))
    world.step()
    assert [event["fields"]["n"] for event in world.events()] == [0, 1, 2, 3]
    assert set(map(names, world.events())) == {IN_POD}
    assert world.gaps() == []


def test_an_explicit_service_wins(world):
    follow(world, "logs/pods/*/*/*.log", more='\nservice = "checkout"')
    pod = Node(world.logs, lambda: world.now).start(POD)
    pod.write(FAILURE)
    pod.write(world.line("ledger_open_failed", service="its-own"))
    world.start()
    assert [event["service"] for event in world.events()] == ["checkout", "its-own"]
    assert only(f"[pod/{POD}/web] {FAILURE}\n", service="checkout").service == "checkout"


def test_events_are_filtered_by_container_and_an_alert_names_the_pod(world):
    chat = '[receivers.chat]\ntype = "slack"\nurl = "{url}/chat"\n'
    world.configure(SETTINGS.replace("*.log", "pods/*/*/*.log") + chat)
    node = Node(world.logs, lambda: world.now)
    world.start()
    node.start(POD).write(FAILURE)
    world.step()
    node.start(NEXT_POD, "staging", "proxy").write(FAILURE)
    world.step()
    for filter in ({"pod": NEXT_POD}, {"namespace": "staging"}, {"container": "proxy"}):
        assert [event["host"] for event in world.events(**filter)] == ["staging/shop"]
    assert len(world.events(node="web-1")) == 2
    assert len(world.events(search=POD)) == 1
    assert world.messages()[0]["alerts"][0]["pod"] == POD
    first = world.messages("chat")[0]
    assert f"Pod: {POD}, container web, namespace prod, node web-1" in json.dumps(first)


COMPOSE = {"com.docker.compose.project": "shop", "com.docker.compose.service": "web"}
SWARM = {"com.docker.stack.namespace": "shop", "com.docker.swarm.service.name": "shop_web"}
KUBERNETES = {
    "io.kubernetes.pod.name": POD,
    "io.kubernetes.pod.namespace": "prod",
    "io.kubernetes.container.name": "web",
}


@pytest.mark.parametrize(
    ("notes", "expected"),
    [
        ({"Labels": COMPOSE}, ("web", "web-1", "shop", None, "shop-web-2", "web-1")),
        ({"Labels": SWARM}, ("shop_web", "shop_web", "shop", None, "shop-web-2", "web-1")),
        ({"Labels": KUBERNETES}, IN_POD),
        ({"Labels": None}, ("shop-web", "web-1", None, None, "shop-web-2", "web-1")),
        ("no object", (ID[:12], "web-1", None, None, ID[:12], "web-1")),
    ],
)
def test_dockers_notes_name_its_log(world, notes, expected):
    follow(world, "logs/*/*-json.log")
    (world.logs / ID).mkdir()
    world.write(json.dumps({"Name": "/shop-web-2", "Config": notes}), f"{ID}/config.v2.json")
    line = {"log": world.line("ledger_open_failed", hostname=ID[:12]), "stream": "stdout"}
    world.write(json.dumps(line) + "\n", f"{ID}/{ID}-json.log")
    world.start()
    assert list(map(names, world.events())) == [expected]


def journal(**fields):
    entry = {"__REALTIME_TIMESTAMP": "1777896000000000", "_HOSTNAME": "atlas", "MESSAGE": FAILURE}
    return json.dumps(entry | {"_SYSTEMD_UNIT": "docker.service"} | fields)


def fluent_bit(**about):
    return json.dumps({"log": FAILURE, "stream": "stdout", "kubernetes": about})


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"[pod/{POD}/web] {FAILURE}", ("shop", "shop", None, POD, "web", "web-1")),
        (f"prod {POD} web {FAILURE}", IN_POD),
        (f"web-2  | {FAILURE}", ("web", "web-1", None, None, "web-2", "web-1")),
        (
            f"shop_web.1.abc@atlas  | {FAILURE}",
            ("shop_web", "shop_web", None, None, "shop_web.1.abc", "atlas"),
        ),
        (
            fluent_bit(pod_name=POD, namespace_name="prod", container_name="web", host="web-1"),
            IN_POD,
        ),
        (
            journal(CONTAINER_NAME="shop-web-2", _TRANSPORT="stdout"),
            ("shop-web", "atlas", None, None, "shop-web-2", "atlas"),
        ),
        (
            journal(CONTAINER_NAME="a", COM_DOCKER_COMPOSE_SERVICE="web"),
            ("web", "atlas", None, None, "a", "atlas"),
        ),
        (
            json.dumps({"event": "ledger_open_failed", "hostname": POD}),
            ("app", "shop", None, POD, None, "web-1"),
        ),
        (
            json.dumps({"event": "ledger_open_failed", "hostname": ID[:12]}),
            ("app", "web-1", None, None, ID[:12], "web-1"),
        ),
    ],
)
def test_a_line_can_name_its_container(line, expected):
    assert names(only(line + "\n", host="web-1")) == expected


@pytest.mark.parametrize("container", [None, in_pod(POD, namespace="prod", name="web")])
@pytest.mark.parametrize(
    "prefix",
    ["", "2026-12-25T11:00:00.000000000Z stdout F ", f"[pod/{NEXT_POD}/web] ", "web-2  | "],
)
def test_the_bulk_path_gives_the_same(container, prefix):
    said = [{}, *({"hostname": host} for host in (POD, ID[:12], "db-1", "web-1"))] * 6
    record = {"ts": "2026-12-25T11:00:00Z", "event": "ledger_open_failed"}
    data = "".join(f"{prefix}{json.dumps(record | each)}\n" for each in said).encode()
    source = Source(paths=("0.log",), host="web-1")
    context = ReadContext(source, "0.log", "0", NOW, NOW, container=container)
    by_column = in_bulk(Config(registry=REGISTRY)).read(data, context)
    assert by_column.blocks
    assert comparable(by_column) == comparable(USUAL[False].read(data, context))


K8S = {"k8s.namespace.name": "prod", "k8s.pod.name": POD, "k8s.container.name": "web"}


def test_a_resource_names_its_container(world):
    cases = [
        ("web-1", "unknown_service:java", K8S, IN_POD),
        (POD, "shop", K8S | {"k8s.node.name": "web-1"}, IN_POD),
        (POD, "cart", {}, ("cart", "shop", None, POD, None, None)),
        ("db-0", "db", {"k8s.namespace.name": "a"}, ("db", "a/db-0", "a", "db-0", None, None)),
        (ID[:12], "cart", {"container.id": ID}, ("cart", "cart", None, None, ID[:12], None)),
        ("atlas", "", {"container.name": "web-2"}, ("web", "atlas", None, None, "web-2", "atlas")),
    ]
    world.start()
    with served(world) as server:
        for host, service, resource, expected in cases:
            server.send(record("tick"), host=host, service=service, resource=resource)
            assert names(world.events()[-1]) == expected
        server.send(*[record("logo_fetch_failed")] * 300, host="web-1", resource=K8S)
    assert set(map(names, world.events(tag="logo_fetch_failed"))) == {IN_POD}


def test_replicas_share_a_source_but_not_their_records_numbers(world):
    world.start()
    with served(world) as server:
        for pod in (POD, NEXT_POD, POD):
            first = record("tick", {"log.record.uid": "1"})
            server.send(first, host="web-1", resource=K8S | {"k8s.pod.name": pod})
    assert [event["pod"] for event in world.events()] == [POD, NEXT_POD]
    senders = [
        each["source"] for each in world.status()["sources"] if "otlp" in each["pattern"][:4]
    ]
    assert senders == ["otlp:prod/shop"]
