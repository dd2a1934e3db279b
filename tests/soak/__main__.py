"""`make soak`: the long campaigns. It needs Linux."""

import argparse
import shutil
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.soak import pair
from tests.soak.campaign import Campaign
from tests.soak.losses import LossCampaign
from tests.soak.rollouts import play
from tests.support import wait_for
from tests.support.servers import Inbox

_PARTS = 12


@contextmanager
def running(kind, seed):
    folder = Path(tempfile.mkdtemp())
    print(f"Working in {folder}, which is kept if this fails.", flush=True)
    with Inbox() as inbox, kind(folder, inbox, seed) as campaign:
        yield campaign
    shutil.rmtree(folder)


def crashes(kills, seed):
    """Faults that must cost nothing."""
    with running(Campaign, seed) as campaign:
        for _ in range(kills):
            campaign.round()
        campaign.verify()
        writer = campaign.writer
        print(f"{kills} kills, {writer.rotations} rotations, {dict(campaign.faults)}")
        print(f"All {writer.written:,} events are stored once each, with no gap.")
        print(f"All {len(writer.loud)} loud alerts were delivered, with the right counts.")


def losses(kills, seed):
    """Faults that destroy what was stored."""
    with running(LossCampaign, seed) as campaign:
        for _ in range(kills):
            campaign.round()
        campaign.verify()
        in_files = campaign.writer.written + campaign.host.writer.written
        print(f"{kills} kills, {dict(campaign.faults)}")
        print(f"All {in_files:,} events in the files of two hosts are stored once each.")
        print(
            f"Of {len(campaign.sender.acknowledged):,} acknowledged over OTLP, {campaign.lost:,} "
            f"lie in gaps, which announce {campaign.announced:,}. The rest are stored once each."
        )
        print(f"All {len(campaign.told())} loud alerts were delivered.")


def rollouts(pods, seed):
    """Three rollouts of so many pods, read by `run` and then through `ship`."""
    for way, is_shipped in (("run", False), ("ship", True)):
        folder = Path(tempfile.mkdtemp())
        print(f"Working in {folder}, which is kept if this fails.", flush=True)
        with Inbox() as inbox:
            counts, states = play(folder, inbox, seed, pods=pods, lines=200, is_shipped=is_shipped)
        shutil.rmtree(folder)
        print(f"With {way}: {dict(counts)}")
        print("Each event is stored once under its service, with no gap and no further alert.")
        for number, state in enumerate(states, 1):
            print(f"After rollout {number}: {state}")


def takeovers(faults, seed):
    """Faults that a pair must page through."""
    folder = Path(tempfile.mkdtemp())
    print(f"Working in {folder}, which is kept if this fails.", flush=True)
    pair.run(folder, faults, seed)
    shutil.rmtree(folder)


def steady(seconds, seed):
    """One long life under the same load, to see whether anything grows."""
    with running(Campaign, seed) as campaign:
        wait_for(campaign.collector.is_ready)
        parts = []
        for part in range(_PARTS):
            parts.append(_footprint(campaign, max(seconds // _PARTS, 1)))
            print(f"Part {part + 1} of {_PARTS}: {parts[-1][0]:.0f} MB, {parts[-1][1]:.0f} files")
        campaign.verify()
        print(f"All {campaign.writer.written:,} events of {seconds} s are stored once each.")
    memory, descriptors = zip(*parts, strict=True)
    third = _PARTS // 3
    middle, last = slice(third, 2 * third), slice(2 * third, None)
    assert max(memory[last]) <= max(memory[middle]) * 1.05, "memory grew"
    assert max(descriptors[last]) <= max(descriptors[middle]) + 4, "descriptors grew"


def _footprint(campaign, seconds):
    """Return the median memory and number of descriptors over so many seconds."""
    samples = []
    for _ in range(seconds):
        time.sleep(1)
        samples.append(campaign.footprint())
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200, help="among faults that cost nothing")
    parser.add_argument("--losses", type=int, default=60, help="kills among those that destroy")
    parser.add_argument("--pods", type=int, default=200, help="that are rolled three times")
    parser.add_argument("--pair", type=int, default=100, help="kills, freezes and cuts of a pair")
    parser.add_argument("--steady", type=int, default=3600, metavar="SECONDS")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    sizes = (options.kills, options.losses, options.pods, options.pair, options.steady)
    for run, size in zip((crashes, losses, rollouts, takeovers, steady), sizes, strict=True):
        if size:
            run(size, options.seed)


main()
