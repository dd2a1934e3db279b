"""Seeded runs of writes, rotation, lost answers, wipes, overflows and restores, in any order.

`MODEL_SEEDS` in the environment makes the campaign longer.
"""

import os
import random
import shutil
from collections import Counter, defaultdict

import pytest

from tests.ship.by_hand import ByHand
from tests.ship.site import line, ticks

pytestmark = pytest.mark.long
SEEDS = range(int(os.environ.get("MODEL_SEEDS", "2")))


class Run:
    def __init__(self, shipper, seed, *, deletes):
        self.shipper, self.host = shipper, shipper.host
        self.random = random.Random(seed)
        self.written = 0
        self.deleted = set()
        self.remembered = defaultdict(set)  # events that each store has lost since the last wipe
        self.backups = defaultdict(list)
        self.faults = [shipper.restart, self.wipe, self.back_up, self.restore, self.lose_an_answer]
        self.faults += [self.delete_oldest] * deletes
        self.faults += [self.overflow] * 3 * (len(shipper.sites) - 1)

    def any_site(self):
        return self.random.choice(self.shipper.sites)

    def wipe(self):
        self.shipper.wipe()
        self.remembered.clear()

    def write(self):
        numbers = range(self.written, self.written + self.random.randint(1, 7))
        self.host.write("".join(line(n=number) + line("noise") for number in numbers))
        self.written = numbers.stop

    def rotate(self):
        self.write()
        self.host.rotate()

    def delete_oldest(self):
        if text := self.host.delete_oldest():
            self.deleted.update(int(each.split()[-1][:-1]) for each in text.split("\n")[:-1:2])

    def send(self):
        self.shipper.send(self.any_site())

    def lose_an_answer(self):
        self.shipper.lose_an_answer(self.any_site())

    def overflow(self):
        laggard, other = self.random.sample(self.shipper.sites, 2)
        self.write()
        self.shipper.settle(other)
        self.shipper.overflow(laggard, self.random.randint(1, 6))

    def back_up(self):
        site = self.any_site()
        with site.down():
            copy = site.world.folder / f"copy-{len(self.backups[site])}"
            self.backups[site].append(shutil.copytree(site.data, copy))

    def restore(self):
        site = self.any_site()
        self.remembered[site].update(site.numbers())
        with site.down():
            shutil.rmtree(site.data)
            if backup := self.random.choice([*self.backups[site], None]):
                shutil.copytree(backup, site.data)

    def play(self, turns):
        usual = [self.write, self.rotate, self.shipper.read, self.shipper.read]
        usual += [self.send, self.send] * len(self.shipper.sites)
        for _ in range(turns):
            self.random.choice(self.faults if self.random.random() < 0.25 else usual)()
        self.shipper.settle()

    def verify(self, site):
        stored = Counter(site.numbers())
        assert [number for number, count in stored.items() if count > 1] == []
        missing = set(range(self.written)) - stored.keys()
        assert missing <= self.deleted
        if not self.deleted:
            assert site.gaps() == []
        sizes = [gap.events for gap in site.gaps()]
        assert None in sizes or sum(sizes) >= len(missing & self.remembered[site])


@pytest.mark.parametrize("seed", SEEDS)
def test_every_event_is_stored_once_or_lies_in_a_gap(site, host, seed):
    with ByHand(host, site) as shipper:
        run = Run(shipper, seed, deletes=seed % 2)
        run.play(60)
    run.verify(site)


@pytest.mark.parametrize("seed", SEEDS[1:])
def test_and_so_on_both_of_a_pair(site, other_site, host, seed):
    with ByHand(host, site, other_site) as shipper:
        run = Run(shipper, seed, deletes=seed % 2)
        run.play(70)
    run.verify(site)
    run.verify(other_site)


def test_a_gap_closes_though_its_events_were_stored_unanswered_and_without_positions(site, host):
    site.back_up()
    with ByHand(host, site) as shipper:
        shipper.settle()
        host.write(ticks(*range(8)))
        shipper.read()
        shipper.send(site)
        shipper.lose_an_answer(site)
        assert site.numbers() == list(range(6))
        site.restore()
        shipper.settle()
    assert site.numbers() == list(range(8))
    assert site.gaps() == []


def test_a_restore_just_after_a_new_shipper_has_taken_over_is_noticed(site, host):
    site.back_up()
    with ByHand(host, site) as shipper:
        host.write(ticks(1, 2, 3))
        shipper.settle()
        shipper.wipe()
        shipper.send(site)
        shipper.read()  # it has the positions, and has had no events acknowledged
        site.restore()
        shipper.settle()
    assert site.numbers() == [1, 2, 3]
    assert site.gaps() == []


def test_a_request_whose_answer_was_lost_weeks_ago_is_not_stored_again(site, host):
    with ByHand(host, site, request_events=1000) as shipper:
        shipper.settle()
        host.write(ticks(1, 2, 3))
        shipper.read()
        shipper.lose_an_answer(site)
        assert site.numbers() == [1, 2, 3]
        site.server.advance(days=30)
        shipper.settle()
    assert site.numbers() == [1, 2, 3]
