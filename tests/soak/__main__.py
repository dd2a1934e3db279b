"""`make soak`: the long campaign. It needs Linux."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from tests.soak.campaign import Campaign
from tests.support import wait_for
from tests.support.servers import Inbox


def steady(campaign, seconds):
    """One long life under the same load, to see whether anything grows."""
    wait_for(campaign.collector.is_ready)
    samples = []
    for _ in range(seconds):
        time.sleep(1)
        samples.append(campaign.footprint())
    quarter = max(seconds // 4, 1)
    early, late = (
        [statistics.median(column) for column in zip(*part, strict=True)]
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    print(f"Second and last quarter of {seconds} s without a kill:")
    print(
        f"  memory {early[0]:.0f} MB, {late[0]:.0f} MB; descriptors {early[1]:.0f}, {late[1]:.0f}"
    )
    return late[0] <= early[0] * 1.15 and late[1] <= early[1] + 4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--steady", type=int, default=120, metavar="SECONDS")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Inbox() as inbox,
        Campaign(Path(folder), inbox, options.seed) as campaign,
    ):
        for _ in range(options.kills):
            campaign.round()
        is_flat = steady(campaign, options.steady)
        campaign.verify()
        writer = campaign.writer
        print(f"{options.kills} kills, {writer.rotations} rotations, {dict(campaign.faults)}")
        print(f"All {writer.written:,} events are stored once each, with no gap.")
        print(f"All {len(writer.loud)} loud alerts were delivered, with the right counts.")
    assert is_flat, "memory or descriptors grew"


main()
