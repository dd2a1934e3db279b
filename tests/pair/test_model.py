"""Seeded runs in which the two get the same lines, but late, reordered and batched differently."""

import os
import random
from collections import defaultdict

import pytest

from tests.alerts.support import ENTRY, HEALER
from tests.pair.two_worlds import LOUD
from tests.support.servers import Reply
from tests.support.services import PagerDuty

pytestmark = pytest.mark.long

SEEDS = range(int(os.environ.get("PAIR_SEEDS", "2")))
HOSTS = "abcd"
SETTINGS = """
[receivers.boss]
type = "webhook"
url = "{url}/{name}/boss"

[receivers.pager]
type = "pagerduty"
routing_key = "kkkkkkkkkkkkkkkkkkkkkkkkkkkkkkkk"
url = "PAGER"

[owners.billing]
notify = ["ops", "pager"]

[owners.default]
notify = "ops"
escalate = [{ after = "10m", notify = "boss" }]

[custom_rules.many]
match = { tag = "other_*" }
window = "5m"
count = 2

[notifications]
storm_limit = 3
"""


class Run:
    def __init__(self, pair, seed):
        self.pair = pair
        self.random = random.Random(seed)
        self.on_their_way = {member: defaultdict(list) for member in pair.both}  # by host
        self.loud_hosts = set()

    def write(self):
        choose = self.random.choice
        host = choose(HOSTS)
        kind = choose(["loud", "loud", "corrupt", "stuck", "stuck", "healed", "crash", "unknown"])
        invoice = host  # so that its failures and its successes stay in order
        tag, fields = {
            "loud": (LOUD, {}),
            "corrupt": (choose([LOUD, "x"]), {"error": "database disk image is malformed"}),
            "stuck": (ENTRY, {"invoice": invoice, "error": "no"}),
            "healed": (HEALER, {"invoice": invoice}),
            "crash": ("it broke", {"level": "error", "error_type": choose("ABCDE") + "Error"}),
            "unknown": ("other_thing_failed", {"error": "no"}),
        }[kind]
        if tag == LOUD:
            self.loud_hosts.add(host)
        line = self.pair.line(tag, host, **fields)
        for waiting in self.on_their_way.values():
            waiting[host] += [line] * (5 if kind == "stuck" else 1)

    def deliver(self, share=1.0):
        for member, waiting in self.on_their_way.items():
            for host in self.random.sample(sorted(waiting), len(waiting)):
                if self.random.random() < share:
                    member.write("".join(waiting.pop(host)))
                if member.is_up and self.random.random() < 0.5:
                    member.step()

    def burst(self):
        for share in (0.5, 0.5, 1):
            for _ in range(self.random.randrange(3)):
                self.write()
            self.deliver(share)
            self.pair.wait(1, every=1)

    def resolve_all(self):
        for member in self.random.sample(self.pair.both, 2):
            ids = [each["id"] for each in member.alerts() if each["state"] != "resolved"]
            if ids:
                member.act("resolve", ids=ids, by="ann")

    def mend(self):
        self.pair.is_cut = False
        self.pair.inbox.answer = lambda request: Reply()
        for member in self.pair.both:
            member.is_frozen = False
            member.step()

    def break_something(self):
        member = self.random.choice(self.pair.both)
        fault = self.random.choice(["kill", "freeze", "cut", "refuse"])
        if fault == "kill":
            member.stop()
        if fault == "refuse":
            self.pair.inbox.answer = lambda request: Reply(
                503 if member.name in request.path else 200
            )
        member.is_frozen = fault == "freeze"
        self.pair.is_cut = fault == "cut"

    def rest(self):
        for _ in range(2):
            self.pair.wait(15)
            self.pair.skip(minutes=5)


@pytest.fixture
def pager(pair):
    with PagerDuty(lambda: pair.now) as service:
        pair.start(SETTINGS.replace("PAGER", service.url), announces_issues=True)
        yield service


@pytest.mark.parametrize("seed", SEEDS)
def test_while_both_live_the_standby_sends_nothing(pair, pager, seed):
    run = Run(pair, seed)
    for _ in range(8):
        run.burst()
        run.burst()
        pair.wait(12)
        if run.random.random() < 0.2:
            run.resolve_all()
            pair.wait(3)
        pair.skip(minutes=run.random.choice([0, 0, 1, 6, 20, 250]))
    run.rest()

    notices = pair.notices() + pair.notices("boss")
    assert notices
    sent = [(each["id"], each["rule"], each["reason"]) for by, each in notices if by == "standby"]
    assert sent == []
    assert not [each for each in pager.requests if b"The standby" in each.body]


@pytest.mark.parametrize("seed", SEEDS)
def test_through_faults_every_loud_host_is_told_and_every_page_is_closed(pair, pager, seed):
    run = Run(pair, seed)
    for _ in range(5):
        run.burst()
        run.break_something()
        run.burst()
        pair.wait(run.random.choice([0, 3, 12]))
        run.burst()
        run.mend()
        pair.wait(3)
    run.rest()
    told = {host for _, each in pair.notices() if each["rule"] == "loud" for host in each["hosts"]}
    assert told == run.loud_hosts

    run.resolve_all()
    run.rest()
    assert set(pager.pages.values()) == {"resolved"}
