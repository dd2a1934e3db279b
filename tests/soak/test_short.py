import sys

import pytest

from tests.soak.campaign import FAULTS, Campaign
from tests.soak.rollouts import play

pytestmark = pytest.mark.long


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's file size")
def test_each_fault_once(tmp_path, inbox):
    with Campaign(tmp_path, inbox, seed=3) as campaign:
        for fault in FAULTS:
            campaign.round(fault)
        campaign.verify()
        assert campaign.writer.loud


@pytest.mark.skipif(sys.platform != "linux", reason="it lists another process's open files")
@pytest.mark.parametrize("is_shipped", [False, True])
def test_pods_are_rolled(tmp_path, inbox, is_shipped):
    counts, _ = play(tmp_path, inbox, seed=1, rollouts=2, pods=10, lines=30, is_shipped=is_shipped)
    assert counts["rotations"]
    assert counts["split lines"]
