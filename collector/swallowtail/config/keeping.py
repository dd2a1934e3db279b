"""Settings for how long events are kept, and where they are archived."""

from collections.abc import Iterator

from swallowtail.config.registry import Registry
from swallowtail.config.values import Section


class Retention(Section):
    def mistakes(self, registry: Registry) -> Iterator[str]:
        yield from ()


class Archive(Section):
    pass
