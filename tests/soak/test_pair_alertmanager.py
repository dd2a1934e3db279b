"""A real pair in front of a real cluster of two Alertmanagers."""

import json
import re
import socket
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager

import pytest

from tests.soak.pair_site import PairSite, loud_tag
from tests.support import program, wait_for
from tests.support.processes import fetch

pytestmark = pytest.mark.long

# Grouping by every label, any difference between the two collectors' labels is a second page.
ROUTE = "route: {receiver: hook, group_by: ['...'], group_wait: 0s, group_interval: 4s}\n"


@contextmanager
def alertmanager(folder, inbox, peer=None):
    """Yield its URL and the address at which it gossips."""
    folder.mkdir()
    receivers = f"receivers: [{{name: hook, webhook_configs: [{{url: '{inbox.url}'}}]}}]\n"
    (folder / "config.yml").write_text(ROUTE + receivers)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        gossip = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [
        program("prometheus-alertmanager"),
        f"--config.file={folder}/config.yml",
        f"--storage.path={folder}",
        "--web.listen-address=127.0.0.1:0",
        f"--cluster.listen-address={gossip}",
        f"--cluster.advertise-address={gossip}",
        "--cluster.peer-timeout=8s",
        "--cluster.gossip-interval=50ms",
        *([f"--cluster.peer={peer}"] if peer else []),
    ]
    with (folder / "log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            listening = re.compile(r"Listening on.*address=(127\.0\.0\.1:\d+)")
            found = wait_for(lambda: listening.search((folder / "log").read_text()), "its port")
            yield f"http://{found[1]}", gossip
        finally:
            process.kill()


def ask(url, path):
    return json.loads(fetch(f"{url}/api/v2/{path}")[1])


def is_in_cluster(url):
    cluster = ask(url, "status")["cluster"]
    return cluster["status"] == "ready" and len(cluster["peers"]) == 2


def loud(alerts):
    return [each for each in alerts if each["labels"]["alertname"] == "loud"]


def decisions(url):
    """Return how often a member has asked itself whether a group was notified already."""
    metrics = fetch(f"{url}/metrics")[1].decode()
    return float(re.search(r"^alertmanager_nflog_queries_total (\S+)", metrics, re.MULTILINE)[1])


def test_each_alert_reaches_the_receiver_once_through_the_loss_of_either(tmp_path, inbox):
    def received():
        alerts = loud(alert for request in inbox.accepted for alert in request.json["alerts"])
        return Counter((alert["labels"]["tag"], alert["status"]) for alert in alerts)

    def fail(number):
        site.shippers[0].write(loud_tag(number), number)
        wait_for(lambda: received()[loud_tag(number), "firing"], f"page {number}")

    def recover(number):
        for member in site.members:
            wait_for(lambda member=member: member.has(number + 1), f"the {member.role}'s events")
        wait_for(site.is_in_step, "the pair to be whole")

    with ExitStack() as stack:
        first, gossip = stack.enter_context(alertmanager(tmp_path / "first", inbox))
        second, _ = stack.enter_context(alertmanager(tmp_path / "second", inbox, gossip))
        receiver = f'[receivers.am]\ntype = "alertmanager"\nurl = "{first}"\n'
        receiver += f'replicas = ["{second}"]\n'
        site = stack.enter_context(
            PairSite(tmp_path, lambda _: receiver, loud_tags=5, shippers=1, takeover_after=2)
        )
        wait_for(lambda: is_in_cluster(first) and is_in_cluster(second), "the cluster")
        fail(0)
        for number, member in enumerate(site.members, 1):
            member.kill()  # at once, so the other may not know that the last page has gone
            fail(number)
            member.start()
            member.connect()
            recover(number)

        site.cut_link()
        wait_for(lambda: site.standby.pair()["sending"], "the standby to take over")
        fail(3)
        wait_for(lambda: site.standby.has(4) and site.primary.has(4), "both to have it")
        site.mend_link()
        recover(3)
        fail(4)

        for url in (first, second):
            alerts = ask(url, "alerts")
            assert sorted(each["labels"]["tag"] for each in loud(alerts)) == [
                loud_tag(number) for number in range(5)
            ]
            # The second member waits for the first, and only then decides about each group.
            enough = decisions(url) + len(alerts)
            wait_for(lambda url=url, enough=enough: decisions(url) >= enough, "its decisions")
    assert received() == {(loud_tag(number), "firing"): 1 for number in range(5)}
