"""Answers calls from the archive. The handlers are the store's own, given another store."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from swallowtail.api import compare, issues, listings, pages, review  # noqa: F401 - for `CALLS`
from swallowtail.api.backend import CALLS, Backend, Handler, call
from swallowtail.api.events import FilterParams, event_filter
from swallowtail.common.clock import Clock
from swallowtail.common.errors import ArchiveError, NotFoundError, StoreBusyError
from swallowtail.config import Config
from swallowtail.model.answers.history import (
    HISTORY_CALLS,
    ONLY_ARCHIVED,
    Archived,
    describe_damage,
    from_archive,
)
from swallowtail.store import queries

# Nobody waits for a place, so a hung engine can tie up only so many of the server's threads.
_PLACES = threading.BoundedSemaphore(3)


@contextmanager
def archive_backend(config: Config, clock: Clock) -> Iterator[Backend]:
    """Yield what a handler needs in order to answer from the archive as it stands now."""
    # This loads Arrow, which most commands do without.
    from swallowtail.storage.history.archive_store import open_archive_store

    with open_archive_store(config, clock) as store:
        backend = Backend(store, lambda: config, clock, is_archive=True)
        try:
            yield backend
        except NotFoundError as error:
            damage = describe_damage(backend.provenance)
            if damage is None:
                raise
            # What was asked for may be in the damaged file.
            raise ArchiveError(f"{error} {damage}") from None


def _answer(handler: Handler[object], backend: Backend, params: Any) -> Archived[object]:
    if not _PLACES.acquire(blocking=False):
        raise StoreBusyError("The archive is busy with other questions. Try again shortly.")
    try:
        with archive_backend(backend.config, backend.clock) as archived:
            answer = handler(archived, params)
            return Archived(answer, archived.provenance)
    finally:
        _PLACES.release()


for _call in HISTORY_CALLS:
    _own = CALLS[_call.name]
    CALLS[from_archive(_call).name] = _own._replace(function=partial(_answer, _own.function))


@call(ONLY_ARCHIVED)
def only_archived(backend: Backend, params: FilterParams) -> int:
    """Return how many of a range's events retention has deleted, if an archive still has them."""
    if backend.config.settings.archive is None:
        return 0
    filter = event_filter(backend, params)
    with backend.store.reader() as rows:
        return queries.expired(rows, filter)
