import pytest

from tests.support.otlp import served


@pytest.fixture
def server(world):
    with served(world) as running:
        yield running
