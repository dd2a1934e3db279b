"""A pair in the test's own process. The link is a function call, and both clocks are the test's."""

import json
from datetime import timedelta

import msgspec

from swallowtail.pair.link import PeerError
from swallowtail.pair.member import PairMember, PulseAnswer, PulseQuestion
from tests.alerts.support import HEALED
from tests.support.world import START, InMemoryWorld

LOUD = "ledger_open_failed"
SETTINGS = """
[[sources]]
paths = ["logs/*.log"]
timezone = "UTC"

[pair]
role = "{role}"
peer = "http://127.0.0.1:1"

[receivers.ops]
type = "webhook"
url = "{url}/{name}/ops"
"""


class Member(InMemoryWorld):
    def __init__(self, folder, inbox, store, pair):
        folder.mkdir()
        super().__init__(folder, inbox, store)
        self.name = self.role = folder.name
        self.is_frozen = False  # the whole process
        self.is_stuck = False  # only its loop
        self._pair = pair

    @property
    def is_up(self):
        return self.collector is not None and not self.is_frozen

    def set_up(self, more=""):
        settings = (SETTINGS + more).replace("{role}", self.role).replace("{name}", self.name)
        self.configure(settings, HEALED)

    def open(self):
        super().open()
        config = self.collector.config
        member = PairMember(
            config.settings.pair, config, lambda: self.now, lambda: None, lambda: self._pair.seconds
        )
        self.collector.join(member)

    def timeline(self, rule="loud"):
        alert = self.alert(rule)
        return [each["text"] for each in self.api.get("alert", id=alert["id"])["timeline"]]

    def faults(self):
        return [each["summary"] for each in self.alerts("pipeline") if each["state"] == "firing"]


class TwoWorlds:
    def __init__(self, folder, inbox, stores):
        self.inbox = inbox
        self.now = START
        self.seconds = 0.0
        self.is_cut = False
        self.primary = Member(folder / "primary", inbox, stores[0], self)
        self.standby = Member(folder / "standby", inbox, stores[1], self)
        self.both = (self.primary, self.standby)

    def start(self, more="", *, announces_issues=False):
        for member in self.both:
            member.announces_issues = announces_issues
            member.set_up(more)
            member.write("")
            member.start()
        self.settle()

    def close(self):
        for member in self.both:
            member.stop()

    def settle(self):
        """Let each ask the other and take its steps, with the clock standing still."""
        for member, other in (self.both, self.both[::-1]) * 2:
            if member.is_up:
                member.collector.pair.exchange(lambda question: self._ask(other, question))  # noqa: B023
                if not member.is_stuck:
                    member.step()

    def _ask(self, other, question):
        if self.is_cut or not other.is_up:
            raise PeerError("It is down.")
        asked = msgspec.json.decode(msgspec.json.encode(question), type=PulseQuestion)
        answer = other.collector.pair.answer(asked)
        return msgspec.json.decode(msgspec.json.encode(answer), type=PulseAnswer)

    def wait(self, seconds, every=3):
        for _ in range(0, seconds, every):
            self.seconds += every
            self.skip(seconds=every)

    def skip(self, **span):
        """Move the date, as if both had been in touch all along."""
        self.now += timedelta(**span)
        for member in self.both:
            member.now = self.now
        self.settle()

    def line(self, tag=LOUD, host="web-1", **fields):
        return json.dumps({"ts": self.now.isoformat(), "event": tag, "host": host, **fields}) + "\n"

    def log(self, tag=LOUD, only=None, **fields):
        """Write a line a moment later. A collector that is away reads it when it is back."""
        self.now += timedelta(seconds=1)
        for member in [only] if only else self.both:
            member.write(self.line(tag, **fields))
        self.skip()

    def notices(self, receiver="ops"):
        """Return the sender and each alert of every notice, but those about a collector itself."""
        return [
            (request.path.split("/")[1], alert)
            for request in self.inbox.accepted
            if request.path.endswith(f"/{receiver}")
            for alert in request.json["alerts"]
            if alert["rule"] != "pipeline"
        ]

    def told(self, receiver="ops"):
        return [f"{sender} {alert['reason']}" for sender, alert in self.notices(receiver)]
