import pytest

from swallowtail.runtime.keeping import Keeper


@pytest.fixture
def keep(world):
    """Runs the background work of the world's current collector until it rests."""
    keepers = {}

    def until_rest():
        keeper = keepers.setdefault(world.collector, Keeper(world.collector))
        for _ in range(1000):
            if not keeper.step():
                return world.step()
        raise AssertionError("the keeper never came to rest")

    return until_rest
