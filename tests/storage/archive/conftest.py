import pytest

from swallowtail.storage.archive.destinations import Location
from tests.storage.archive.support import Archive
from tests.storage.support import S3


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path, tmp_path / "archive")


@pytest.fixture(params=["folder", pytest.param("bucket", marks=pytest.mark.long)])
def anywhere(request, tmp_path, archive):
    """An archive in a folder, and then one in a bucket."""
    if request.param == "folder":
        yield archive
        return
    with S3(tmp_path) as server:
        keys = {"access_key": "key", "secret_key": "secret", "region": "eu-north-1"}
        location = Location("bucket", "logs/archive", is_bucket=True, endpoint=server.url, **keys)
        yield Archive(tmp_path, archive.folder, location)
