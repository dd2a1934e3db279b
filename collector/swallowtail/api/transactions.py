"""The transaction in which a person's action changes the state."""

from collections.abc import Iterator
from contextlib import contextmanager

from swallowtail.api.backend import Backend
from swallowtail.common.errors import NotFoundError, UsageError
from swallowtail.model.state import State
from swallowtail.sharing import membership, recording


@contextmanager
def changing_state(backend: Backend) -> Iterator[State]:
    """Yield the state for one action to change, commit it, and wake the collector.

    An action checks what it was given before it changes anything, so a refusal needs no rollback.
    In a pair, the same commit owes the peer whatever has changed.
    """
    refusal = None
    is_owed = False
    with backend.store.transaction() as tx:
        began = backend.clock()
        if backend.live is None and backend.config.settings.pair:
            membership.follow_settings(tx, backend.config, began)
        try:
            yield tx.state
            is_owed = recording.record(tx.state, began, backend.clock())
        except (NotFoundError, UsageError) as error:  # domain: info - raised below
            refusal = error  # raised here, it would make the collector load all its state again
    if refusal:
        raise refusal
    if backend.live:
        backend.live.wake()
    if backend.live and is_owed:
        backend.live.pass_on_actions()
