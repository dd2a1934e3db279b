"""Archives and expires events in the background."""

from collections.abc import Iterator
from contextlib import contextmanager

from swallowtail.runtime.collector import Collector


@contextmanager
def keeping(collector: Collector) -> Iterator[None]:
    yield
