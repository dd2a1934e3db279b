"""Takes the data folder for one process, and decides when to give up on its store."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from swallowtail.datadir import DataDir, Lock
from swallowtail.errors import StoreBusyError
from swallowtail.logs import log
from swallowtail.store import memory

_SAY_SO_AFTER = 1.0
_HOPELESS_REPAIRS = 5
_HOPELESS_WITHIN = 300.0  # seconds


@contextmanager
def hold_for_run(folder: DataDir, stopped: Callable[[], bool]) -> Iterator[None]:
    """Refuses a second collector, and waits for a command that holds the store."""
    memory.use_one_arena()
    folder.create()
    resident, store = Lock(folder.collector_lock), Lock(folder.store_lock)
    if not resident.acquire():
        other = folder.endpoint()
        raise StoreBusyError(
            f"A collector{f' (process {other.pid})' if other else ''} is already running on "
            f'{folder.path}. Stop it first, or give this one another "data_dir".'
        )
    try:
        say_at: float | None = time.monotonic() + _SAY_SO_AFTER
        while not store.acquire():
            folder.ask_for_store()
            if stopped():
                raise StoreBusyError("Stopped while another command held the store.")
            if say_at and time.monotonic() > say_at:
                log.info("waiting_for_store", held_by="another swallowtail command")
                say_at = None
            time.sleep(0.05)
        folder.withdraw()  # a collector that was killed leaves its address behind
        yield
    finally:
        store.release()
        resident.release()


class Repairs:
    """Counts the damage that one run has met."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=_HOPELESS_REPAIRS)

    def is_hopeless(self) -> bool:
        """Note more damage. Say whether it keeps coming back, which no new store would cure."""
        self._times.append(time.monotonic())
        is_recent = self._times[-1] - self._times[0] < _HOPELESS_WITHIN
        return len(self._times) == _HOPELESS_REPAIRS and is_recent
