import pytest

from tests.support.reading import sieve_any_chunk


@pytest.fixture(autouse=True)
def _sieved(monkeypatch):
    sieve_any_chunk(monkeypatch)
