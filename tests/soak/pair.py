"""Kills, freezes and cuts against a real pair with three shippers, judged by what was written.

Each loud event has a tag of its own, so it is owed exactly one page. A round is one fault, the
recovery from it, and then a calm in which one more loud event must be paged once.
"""

import random
import statistics
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from tests.soak.pair_site import PairSite, loud_tag
from tests.support import wait_for
from tests.support.commands import listing
from tests.support.servers import Inbox

FAULTS = ("kill primary", "freeze primary", "cut", "kill standby", "freeze standby")
LIMIT = 15  # seconds from a loud event's writing to its page
_USUAL_TAKEOVER = 8
_TAGS_A_ROUND = 30
_RACE = 3  # seconds within which two pages of one event were sent unknown to each other


class Page(NamedTuple):
    time: float
    sender: str
    says_taken_over: bool


@dataclass
class Round:
    fault: str
    began: float = 0
    is_long: bool = True
    probe: int = 0  # the loud event that was written just after it began
    around: range = range(0)  # those written from the calm before it until the recovery
    pages_at_end: dict = field(default_factory=dict)


class Pager(Inbox):
    """Notes when each loud alert is announced, and by whom."""

    def __init__(self):
        super().__init__()
        self.pages = defaultdict(list)  # by tag

    def answer(self, request):
        for alert in request.json["alerts"]:
            if alert["rule"] == "loud":
                says = any("taken over" in detail for detail in alert["details"])
                self.pages[alert["tag"]].append(Page(time.monotonic(), request.path[1:], says))
        return self.default


class PairCampaign:
    """Its pauses choose the random moments. Only `verify_times` depends on the machine's speed."""

    def __init__(self, folder, seed, rounds, takeover_after=None, pause=0.3):
        """`pause` is the time between two bursts of events, of which every fifth has a loud one."""
        self.random = random.Random(seed)
        self.pager = Pager()
        self.rounds = []
        self.written = []  # the host, the tag and the number of every event
        self.loud_at = []  # when each loud event was written
        self._takeover_after = takeover_after or _USUAL_TAKEOVER
        self._tags = _TAGS_A_ROUND * (rounds + 1)
        self._rounds_left = rounds
        self._pause = pause
        self._writing = threading.Lock()
        self._stopping = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, args=[seed], daemon=True)
        self._calm_through = 0
        self.site = PairSite(
            folder,
            lambda role: f'[receivers.ops]\ntype = "webhook"\nurl = "{self.pager.url}/{role}"\n',
            loud_tags=self._tags,
            takeover_after=takeover_after,
        )

    def __enter__(self):
        self.pager.__enter__()
        self.site.__enter__()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.site.__exit__()
        self.pager.__exit__()

    def play(self, fault, *, is_long=True):
        """A long fault lasts until the pair has acted on it. A short one ends at any moment."""
        if not self.rounds:
            self._writer.start()
            self._recover()
            self._calm_through = self._settle()
        this = Round(fault, is_long=is_long)
        self.rounds.append(this)
        self._write_loud()  # the fault may come at any point of its way to the pager
        time.sleep(self.random.choice([0, 0.05, 0.1, 0.3, 1]) * self.random.random())
        this.began = time.monotonic()
        end_fault = self._begin(fault, is_long=is_long)
        this.probe = self._write_loud()
        if is_long:
            self._wait_until_acted_on(this)
        else:
            time.sleep(self.random.uniform(0, self._takeover_after * 1.2) * self.random.random())
        end_fault()
        this.around = range(self._calm_through, self._recover())
        self._calm_through = self._settle()
        this.pages_at_end = {number: len(self.pages(number)) for number in this.around}
        self._rounds_left -= 1

    def pages(self, number):
        return self.pager.pages[loud_tag(number)]

    def stop_writing(self):
        self._stopping.set()
        self._writer.join()
        self._settle()

    def verify(self):
        """Check all that holds on a machine of any speed, once nothing more is written."""
        for member in self.site.members:
            self._wait(partial(member.has, len(self.written)), f"every event on the {member.role}")
            assert [each for each in member.status()["sources"] if each["gaps"]] == []
        first, second = map(self._stored, self.site.members)
        assert Counter(each[:3] for each in first) == Counter(self.written)
        assert first == second
        assert [number for number in range(len(self.loud_at)) if not self.pages(number)] == []

        unexplained = [each for each in self.doubled_in_calm() if not self._met_a_stall(each)]
        assert unexplained == [], self._describe(unexplained)
        assert len(self.doubled_in_calm()) < len(self._calm_events())
        assert {self.pages(each.probe)[0].sender for each in self._takeovers()} == {"standby"}

    def verify_times(self):
        """Check what holds only if the machine keeps up."""
        assert self.doubled_in_calm() == [], self._describe(self.doubled_in_calm())
        assert self.repeated() == [], self._describe(self.repeated())
        assert all(self.pages(each.probe)[0].says_taken_over for each in self._takeovers())
        late = [number for number, delay in enumerate(self.delays()) if delay > LIMIT]
        assert late == [], self._describe(late)

    def delays(self):
        return [self.pages(number)[0].time - at for number, at in enumerate(self.loud_at)]

    def doubled_in_calm(self):
        return [number for number in self._calm_events() if len(self.pages(number)) > 1]

    def repeated(self):
        """Return the loud events that were paged again by a collector that could have known."""
        found = []
        for each in self.rounds:
            for number in each.around:
                pages = self.pages(number)
                is_during = self.loud_at[number] > each.began and each.fault != "cut"
                is_on_return = is_during and pages[-1].time - pages[0].time > _RACE
                if is_on_return or len(pages) > min(each.pages_at_end[number], 2):
                    found.append(number)
        return found

    def report(self):
        yield f"{len(self.rounds)} faults: {dict(Counter(each.fault for each in self.rounds))}"
        yield f"{len(self.written):,} events were written, of which {len(self.loud_at):,} are loud."
        yield f"The slowest page took {max(self.delays()):.1f} s, and the limit is {LIMIT} s."
        for fault in FAULTS[:2]:
            rounds = [each for each in self._takeovers() if each.fault == fault]
            times = [self.pages(each.probe)[0].time - each.began for each in rounds]
            if times:
                yield (
                    f"From '{fault}' to the standby's page, in {len(times)} takeovers: "
                    f"median {statistics.median(times):.1f} s, longest {max(times):.1f} s."
                )
        doubled = Counter(
            each.fault for each in self.rounds for n in each.around if len(self.pages(n)) > 1
        )
        yield f"Paged twice round a fault: {dict(doubled)}"
        calm = len(self._calm_events())
        yield f"Paged twice between faults: {len(self.doubled_in_calm())} of {calm:,}."

    def _met_a_stall(self, number):
        """Return whether an overloaded machine made a freeze of its own, round a loud event."""
        pages = self.pages(number)
        was_slow = pages[-1].time - self.loud_at[number] > self._takeover_after
        return was_slow or any(page.says_taken_over for page in pages)

    def _begin(self, fault, *, is_long):
        """Begin a fault, and return the function that ends it."""
        if fault == "cut":
            manner = self.random.choice(["refused", "silent", "one way"])
            if manner == "silent":
                for member in self.site.members:
                    member.from_peer.swallows = True
            elif manner == "one way" and not is_long:
                self.site.cut_link(self.random.choice(self.site.members))
            else:
                self.site.cut_link()
            return self.site.mend_link
        action, role = fault.split()
        member = getattr(self.site, role)
        if action == "freeze":
            member.freeze()
            return member.thaw
        member.kill()
        return lambda: (member.start(), member.connect())

    def _wait_until_acted_on(self, this):
        senders = 2 if this.fault == "cut" else 1
        wait_for(lambda: len(self.pages(this.probe)) >= senders, f"a page after '{this.fault}'")
        if this.fault.endswith("standby"):
            self._wait(lambda: not self.site.primary.pair()["peer_ok"], "the primary to notice")

    def _recover(self):
        """Wait until the pair is whole, and return how many loud events were written by then."""
        self._wait(self.site.is_in_step, "the two to see each other")
        self._settle()
        return len(self.loud_at)

    def _settle(self):
        """Wait until every loud event so far is paged and known to both. Return their number."""
        self._write_loud()
        with self._writing:
            count = len(self.loud_at)
            # A shipper sends in order, so its latest loud event stands for those before it.
            latest = {host: tag for host, tag, _ in self.written if tag != "tick"}
        wait_for(lambda: all(map(self.pages, range(count))), "every page")
        for member in self.site.members:
            for tag in latest.values():
                self._wait(partial(member.has, 1, tag), f"{tag} on the {member.role}")
        self._wait(self.site.is_in_step, "the standby to hear of the pages")
        return count

    def _wait(self, milestone, what):
        """As `wait_for`, but seldom, since asking for the status costs the collectors time."""
        wait_for(lambda: milestone() or time.sleep(0.2), what)

    def _takeovers(self):
        return [each for each in self.rounds if each.is_long and each.fault.endswith("primary")]

    def _calm_events(self):
        around = {number for each in self.rounds for number in each.around}
        first = self.rounds[0].around.start - 1  # those before it came round the pair's start
        return [number for number in range(first, len(self.loud_at)) if number not in around]

    def _keep_writing(self, seed):
        chance = random.Random(-seed)
        while not self._stopping.wait(self._pause):
            shipper = chance.choice(self.site.shippers)
            for _ in range(chance.randint(1, 20)):
                self._write("tick", shipper)
            has_tags_to_spare = self._tags - len(self.loud_at) > 10 * (self._rounds_left + 1)
            if chance.random() < 0.2 and has_tags_to_spare:
                self._write_loud(shipper)

    def _write_loud(self, shipper=None):
        with self._writing:
            number = len(self.loud_at)
            self.loud_at.append(time.monotonic())
            self._append(loud_tag(number), shipper or self.random.choice(self.site.shippers))
        return number

    def _write(self, tag, shipper):
        with self._writing:
            self._append(tag, shipper)

    def _append(self, tag, shipper):
        number = len(self.written)
        shipper.write(tag, number, is_stamped=number % 3 > 0)
        self.written.append((shipper.name, tag, number))

    def _stored(self, member):
        sql = "SELECT host, tag, fields ->> 'n' AS n, time, source, line FROM events"
        rows = listing(member.folder, "sql", sql, "--limit", 1_000_000, "--timeout", "2m")
        return sorted(
            (row["host"], row["tag"], int(row["n"]), row["time"], row["source"], row["line"])
            for row in rows
        )

    def _describe(self, numbers):
        lines = []
        for number in numbers:
            at = self.loud_at[number]
            before = [each for each in self.rounds if each.around.start <= number] or self.rounds
            pages = [f"{page.sender} +{page.time - at:.1f} s" for page in self.pages(number)]
            lines.append(
                f"{loud_tag(number)}, {at - before[-1].began:+.1f} s from '{before[-1].fault}' "
                f"(round {len(before)}): {', '.join(pages)}"
            )
        return "\n".join(lines)


def run(folder, faults, seed):
    """The whole campaign, with the default `takeover_after`."""
    with PairCampaign(folder, seed, faults) as campaign:
        plan = [FAULTS[number % len(FAULTS)] for number in range(faults)]
        campaign.random.shuffle(plan)
        for number, fault in enumerate(plan, 1):
            share_of_long = 0.7 if fault.endswith("primary") else 0.4
            campaign.play(fault, is_long=campaign.random.random() < share_of_long)
            if number % 10 == 0:
                print(f"{number} of {faults} faults", flush=True)
        campaign.stop_writing()
        print(*campaign.report(), sep="\n", flush=True)
        campaign.verify()
        print("Both stores hold every event once, with the same time, and every loud one paged.")
        campaign.verify_times()
