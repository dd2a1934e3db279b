"""Workloads and services from the names that Kubernetes and Docker give."""

import random

import pytest

from swallowtail.model import containers
from swallowtail.model.pod_names import is_surely_a_pod, workload_of
from tests.support.kubelet import generated_name, template_hash


@pytest.mark.parametrize(
    ("pod", "service", "host"),
    [
        ("coredns-5d78c9869d-8xq2v", "coredns", "coredns"),
        ("shop-v2-bdcf5dfb-x2x4k", "shop-v2", "shop-v2"),
        ("redis-7-6b54fb5d9-x2x4k", "redis-7", "redis-7"),
        ("kube-proxy-24567", "kube-proxy", "kube-proxy"),
        ("mail-smtpsrv-x2x4k", "mail-smtpsrv", "mail-smtpsrv"),
        ("render-12-x2x4k", "render", "render"),
        ("backup-29453760-x2x4k", "backup", "backup"),
        ("backup-29453760-3-x2x4k", "backup", "backup"),
        ("db-0", "db", "db-0"),
        ("kafka-broker-12", "kafka-broker", "kafka-broker-12"),
        ("kube-apiserver-node-1", "kube-apiserver", "kube-apiserver-node-1"),
        ("etcd-node-1.example.com", "etcd", "etcd-node-1.example.com"),
        ("debug-shell", "debug-shell", "debug-shell"),
        ("x", "x", "x"),
    ],
)
def test_a_pods_name_gives_its_service_and_its_lasting_host(pod, service, host):
    container = containers.in_pod(pod, namespace="prod", node="node-1")
    assert container.service == service
    assert container.host == f"prod/{host}"


@pytest.mark.parametrize("length", range(40, 64))
def test_a_long_name_gives_one_workload_wherever_it_is_cut(length):
    rng = random.Random(length)
    name = ("observability-platform-ingestion-gateway-europe-primary-ingester"[: length - 1]) + "a"
    bases = [f"{name}-{template_hash(rng)}-" for _ in range(40)]
    bases += [f"{name}-{29453760 + 86399 * run}-" for run in range(40) if length <= 52]
    pods = [generated_name(base, rng) for base in [*bases, f"{name}-"]]
    assert {workload_of(pod) for pod in pods} == {(name[:58].rstrip("-"), False)}


@pytest.mark.parametrize(
    "host",
    [
        *("web-1", "db-srv24", "ip-10-0-1-23", "prod-frontend-01", "mail-20240101-1"),
        *("gke-shop-pool-8f4b6c7d-x2k4", "aks-pool1-12345678-vmss000002", "123456789012"),
    ],
)
def test_a_machines_name_is_left_alone(host):
    assert not is_surely_a_pod(host)
    assert containers.place(None, host, "reader") == (host, None, None, None, None)


@pytest.mark.parametrize(
    ("name", "image", "service"),
    [
        ("/shop-web-2", None, "shop-web"),
        ("shop_web_1", None, "shop_web"),
        ("shop-web-run-0a1b2c3d4e5f", None, "shop-web"),
        ("shop_web.3.u8k2p0q9w7e5r3t1y6u4i2o0p", None, "shop_web"),
        ("k8s_web_shop-7d9f8b6c5-x2x4k_prod_0b1c-2d_0", None, "shop"),
        ("eager_turing", "registry.example.com:5000/team/shop:1.2", "shop"),
        ("eager_turing", "sha256:" + "ab12" * 16, "eager_turing"),
        ("orders_db", "postgres:16", "orders_db"),
    ],
)
def test_a_containers_name_gives_its_service(name, image, service):
    assert containers.named(name, image=image).service == service
