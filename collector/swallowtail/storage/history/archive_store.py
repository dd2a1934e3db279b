"""The archive in the guise of a store, so that the handlers of calls can answer from it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from swallowtail.common.clock import Clock
from swallowtail.config import Config
from swallowtail.storage.archive.reader import ArchiveReader, open_archive
from swallowtail.storage.history.reductions import Reductions
from swallowtail.store.database import DEADLINE, Store
from swallowtail.store.rows import Rows


class ArchiveStore(Store):
    """A store in memory, for one thread, whose readers fetch what they need from the archive.

    It has no alerts and none of people's actions, since the archive has only events.
    """

    def __init__(self, archive: ArchiveReader, config: Config, clock: Clock) -> None:
        super().__init__(None)
        try:
            with self._explaining_errors():
                self.reductions = Reductions(self, self._writer, archive, config, clock)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def reader(self, deadline: float | None = DEADLINE) -> Iterator[Rows]:
        with self._explaining_errors():
            yield Rows(self._writer.connection, self.reductions)


@contextmanager
def open_archive_store(config: Config, clock: Clock) -> Iterator[ArchiveStore]:
    """Yield the archive as it stands now."""
    with (
        open_archive(config) as archive,
        closing(ArchiveStore(archive, config, clock)) as store,
    ):
        yield store
