from contextlib import closing

import pytest

from swallowtail.store.database import Store
from tests.sharing.acting_pair import ActingPair


@pytest.fixture(scope="package")
def stores():
    with closing(Store(None)) as first, closing(Store(None)) as second:
        yield first, second


@pytest.fixture
def unstarted(tmp_path, inbox, stores):
    with closing(ActingPair(tmp_path, inbox, stores)) as made:
        yield made


@pytest.fixture
def pair(unstarted):
    unstarted.start(announces_issues=True)
    return unstarted
