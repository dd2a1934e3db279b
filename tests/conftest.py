import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import Inbox
from tests.support.world import World

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def inbox():
    with Inbox() as server:
        yield server


@pytest.fixture
def world(tmp_path, inbox):
    made = World(tmp_path, inbox)
    yield made
    made.stop()
