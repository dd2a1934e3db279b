"""The Helm chart. No cluster runs: its pods' commands are run as processes, on their own files."""

import os
import subprocess
import sys
import tomllib
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
import trustme
import yaml

from swallowtail import __version__
from tests.deploy.chart import CHART, Pod, helm, render
from tests.support import free_port, wait_for
from tests.support.processes import listing, swallowtail

COLLECTOR = ("StatefulSet", "swallowtail")
SHIPPER = ("DaemonSet", "swallowtail-shipper")
LOUD = '[tags.ledger_open_failed]\ndomain = "fail-loudly"\n'
ANY_PORTS = {"0.0.0.0:4317": "127.0.0.1:0", "0.0.0.0:8501": "127.0.0.1:0"}
EVERYTHING = {
    "settings": '[receivers.ops]\ntype = "webhook"\nurl = "${OPS_HOOK}"\n',
    "registry": LOUD,
    "secrets": {"OPS_HOOK": "http://127.0.0.1:9/hook"},
    "tls": {"secretName": "certificate"},
    "pair": {"enabled": True},
    "dashboard": {
        "publicUrl": "https://ops.example.com/swallowtail/",
        "settings": 'proxies = ["10.0.0.0/8"]',
        "ingress": {"enabled": True},
    },
    "shipper": {"environment": "production", "exclude": ["/var/log/pods/kube-system_*/*/*"]},
}


@pytest.fixture(scope="module")
def certificates():
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    return {
        "ca.crt": authority.cert_pem.bytes().decode(),
        "tls.crt": issued.cert_chain_pems[0].bytes().decode(),
        "tls.key": issued.private_key_pem.bytes().decode(),
    }


@pytest.fixture(scope="module")
def everything():
    return render(EVERYTHING)


@pytest.mark.long
@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_it_passes_lint_and_its_settings_pass_check(tmp_path, certificates, values):
    linted = helm("lint", "--strict", values=values)
    assert linted.returncode == 0, linted.stdout
    objects = render(values)
    for number in range(objects[COLLECTOR]["spec"]["replicas"]):
        name = f"swallowtail-{number}"
        pod = Pod(tmp_path / name, objects, COLLECTOR, name=name, certificates=certificates)
        settings = pod.path(f"/etc/swallowtail/{name}.toml")
        checked = swallowtail(pod.folder, "check", "--config", settings, env=pod.env)
        assert "The configuration is valid" in checked.stdout
    shipper = Pod(tmp_path / "shipper", objects, SHIPPER, name="s", certificates=certificates)
    assert "valid: 1 source" in swallowtail(shipper.folder, "check").stdout


def test_the_chart_has_the_products_version():
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == __version__
    assert yaml.safe_load((CHART / "values.yaml").read_text())["image"].endswith(__version__)


@pytest.mark.parametrize("workload", [COLLECTOR, SHIPPER])
def test_each_container_is_probed_limited_and_confined(everything, workload):
    (container,) = everything[workload]["spec"]["template"]["spec"]["containers"]
    assert {"livenessProbe", "readinessProbe"} <= container.keys()
    assert "memory" in container["resources"]["limits"]
    assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    assert container["securityContext"]["readOnlyRootFilesystem"]


def test_a_shipper_gets_no_secret_but_its_token(tmp_path, everything, certificates):
    shipper = Pod(tmp_path, everything, SHIPPER, name="s", certificates=certificates)
    assert shipper.env.keys() == {"NODE_NAME", "SWALLOWTAIL_TOKEN"}
    assert [each.name for each in shipper.path("/etc/swallowtail-tls").glob("[!.]*")] == ["ca.crt"]


def test_a_pair_name_each_other_and_shippers_name_both(everything):
    files = everything["ConfigMap", "swallowtail"]["data"]
    first, second = (tomllib.loads(files[f"swallowtail-{n}.toml"])["pair"] for n in (0, 1))
    urls = ["https://swallowtail-0.ops.svc:4318", "https://swallowtail-1.ops.svc:4318"]
    assert [first["role"], second["role"]] == ["primary", "standby"]
    assert [second["peer"], first["peer"]] == urls
    (shipper,) = everything[SHIPPER]["spec"]["template"]["spec"]["containers"]
    assert shipper["args"][:2] == [f"--to={url}" for url in urls]
    assert {("Service", "swallowtail-0"), ("Service", "swallowtail-1")} <= everything.keys()


def test_the_ingress_leads_only_to_the_dashboard_under_its_path(everything):
    (rule,) = everything["Ingress", "swallowtail"]["spec"]["rules"]
    (path,) = rule["http"]["paths"]
    assert rule["host"] == "ops.example.com"
    assert path["path"] == "/swallowtail"
    assert path["backend"]["service"]["port"] == {"name": "dashboard"}


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"pair": {"enable": True}}, "enable"),
        ({"settings": {"receivers": {}}}, "settings"),
        ({"existingSecret": "mine", "secrets": {"OPS_HOOK": "x"}}, "your own Secret"),
        ({"dashboard": {"ingress": {"enabled": True}, "publicUrl": "http://x"}}, "with TLS"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, cause):
    done = helm("template", values=values)
    assert done.returncode == 1
    assert cause in done.stderr


@contextmanager
def started(pod):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    process = subprocess.Popen(pod.command, cwd=pod.folder, env=pod.env | {"PATH": path})
    try:
        yield
    finally:
        process.terminate()
        assert process.wait(60) == 0


def alerts_of(pod, rule):
    """The alerts of a rule, as `kubectl exec POD -- swallowtail alerts` lists them."""
    if not pod.path("/var/lib/swallowtail/data/collector.json").exists():
        return []
    return [alert for alert in listing(pod.folder, "alerts") if alert["rule"] == rule]


@pytest.mark.long
def test_its_pods_carry_a_failure_to_both_collectors_and_take_an_edit(tmp_path, certificates):
    values = EVERYTHING | {"settings": "", "registry": ""}
    objects = render(values)
    ports = [free_port(), free_port()]
    names = {f"swallowtail-{n}.ops.svc:4318": f"127.0.0.1:{port}" for n, port in enumerate(ports)}
    collectors = [
        Pod(
            tmp_path / f"collector-{number}",
            objects,
            COLLECTOR,
            name=f"swallowtail-{number}",
            certificates=certificates,
            replace=names | ANY_PORTS | {"0.0.0.0:4318": f"127.0.0.1:{port}"},
        )
        for number, port in enumerate(ports)
    ]
    shipper = Pod(
        tmp_path / "shipper", objects, SHIPPER, name="s", certificates=certificates, replace=names
    )
    log = shipper.path("/var/log/pods/shop_checkout-7d9f8b6c5d-x2x4q_0a1b2c3d/checkout/0.log")
    log.parent.mkdir(parents=True)

    def fail(text):
        with log.open("a") as file:
            file.write(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}Z stderr F {text}\n")

    with ExitStack() as stack:
        for pod in (*collectors, shipper):
            stack.enter_context(started(pod))
        fail("ERROR:app:could not price the cart")
        for collector in collectors:
            wait_for(lambda pod=collector: alerts_of(pod, "new-issue"), "the new issue")
            (event,) = listing(collector.folder, "events")
            assert event["service"] == "checkout"
            assert event["environment"] == "production"
        for probe in ("readinessProbe", "livenessProbe"):
            command = shipper.container[probe]["exec"]["command"]
            assert subprocess.run(list(map(shipper.moved, command))).returncode == 0

        edited = render(values | {"registry": LOUD})
        assert edited[COLLECTOR] == objects[COLLECTOR]  # so no pod is restarted
        for collector in collectors:
            collector.mount(edited)
        fail("ERROR:app:ledger_open_failed error=full")
        for collector in collectors:
            wait_for(lambda pod=collector: alerts_of(pod, "loud"), "the page")
