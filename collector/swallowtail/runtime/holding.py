"""Takes the data folder for one process, and gets past a damaged store."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import fire, from_condition
from swallowtail.alerting.rules.health import DAMAGED_STORE
from swallowtail.config import Config
from swallowtail.datadir import DataDir, Lock
from swallowtail.errors import StoreBusyError, StoreDamagedError
from swallowtail.logs import log
from swallowtail.store.database import Store, set_aside

_SAY_SO_AFTER = 1.0


@contextmanager
def hold_for_run(folder: DataDir, stopped: Callable[[], bool]) -> Iterator[None]:
    """Refuses a second collector, and waits for a command that holds the store."""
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


def replace_damaged(config: Config, error: StoreDamagedError, now: datetime) -> Store:
    """Keep the damaged file, and go on with a new store whose first alert says so."""
    kept = set_aside(config.data_dir.store, "damaged", now)
    store = Store(config.data_dir.store)
    with store.transaction() as tx:
        context = Context(config, tx.state, tx.history, now)
        summary = "Swallowtail's own store was damaged, and a new one has been started"
        signal = from_condition(context, "pipeline", DAMAGED_STORE, summary, now)
        signal.severity, signal.sample = "critical", error.cause
        signal.details = [
            f"The damaged file is kept as {kept}.",
            "The logs that still exist are being read again. `swallowtail restore` brings back "
            "a backup.",
        ]
        fire(context, signal)
    return store
