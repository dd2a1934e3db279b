import shutil
from pathlib import Path

import pytest

from tests.history.support import write_fleet
from tests.support.servers import Inbox
from tests.support.world import REGISTRY


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """Return the folder of a machine that has only the fleet's archive, and its registry."""
    folder = tmp_path_factory.mktemp("fleet")
    reader = folder / "reader"
    # Written by the first release, of the host old-1, on 2026-04-14.
    shutil.copytree(Path(__file__).parent / "released", reader / "archive")
    with Inbox() as inbox:
        write_fleet(folder, inbox, reader / "archive")
    (reader / "swallowtail.toml").write_text('[archive]\npath = "archive"\n')
    (reader / "tags.toml").write_text(REGISTRY)
    return reader
