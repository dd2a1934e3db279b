from contextlib import closing

import pytest

from swallowtail.store.database import Store
from tests.pair.two_worlds import TwoWorlds


@pytest.fixture(scope="package")
def stores():
    with closing(Store(None)) as first, closing(Store(None)) as second:
        yield first, second


@pytest.fixture
def pair(tmp_path, inbox, stores):
    with closing(TwoWorlds(tmp_path, inbox, stores)) as made:
        yield made
