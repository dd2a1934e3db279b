"""Opens the data folder's store, and gets past damage: keep what can be read, announce the rest."""

from contextlib import closing
from datetime import datetime
from pathlib import Path

from swallowtail.alerting.rules.health import DAMAGED_STORE
from swallowtail.config import Config
from swallowtail.datadir import DataDir, give_to_owner, sync_folder
from swallowtail.errors import StoreDamagedError, StoreError
from swallowtail.keeping.files import gathered
from swallowtail.keeping.rewind import Rewind
from swallowtail.keeping.staging import RESERVE, free_room, scratch
from swallowtail.logs import log
from swallowtail.store import files
from swallowtail.store.database import Store
from swallowtail.store.salvage import Harm, Wreck
from swallowtail.store.witness import Announcement, Testimony, Witness
from swallowtail.text import plural


def open_store(config: Config, now: datetime) -> Store:
    """Open the store, mending it first if it is damaged. The caller holds the store's lock."""
    path = config.data_dir.store
    try:
        return Store(path, witnessed=True)
    except StoreDamagedError as error:  # domain: fail-loudly - the mended store alerts on it
        log.critical("store_damaged", error=error.cause)
        _recover(config, error.cause, now)
    store = Store(path, witnessed=True)
    store.was_mended = True
    return store


def testimony(data: DataDir) -> Testimony | None:
    with closing(Witness(data.store)) as witness:
        return witness.testimony()


def put_in_place(fresh: Path, data: DataDir, kept: Path) -> None:
    """Make a closed store the data folder's own, and keep the old one under another name."""
    if files.logs_of(fresh)[0].exists():
        raise StoreError(f"The new store could not be written out in {data.path}. Make room there.")
    give_to_owner(fresh, data.path)
    files.set_aside(data.store, kept)
    fresh.rename(data.store)
    sync_folder(data.path)


def _recover(config: Config, cause: str, now: datetime) -> None:
    data = config.data_dir
    kept = files.name_for_keeping(data.store, "damaged", now)
    with scratch(data.path) as folder:
        with closing(Wreck(data.store, kept)) as wreck:
            mended = data.store if wreck.is_whole() else _salvage(wreck, data, folder)
        with closing(Store(mended)) as store, store.transaction() as tx:
            rewind = Rewind(tx, config, testimony(data), wreck.harm, now)
            missing = rewind.carry_out("the store was damaged")
            details = [_size(missing), *_lost_tables(wreck.harm)]
            if mended != data.store and data.store.exists():
                details.append(f"The damaged file is kept as {kept}.")
            summary = "Swallowtail's own store was damaged"
            subject = f"{DAMAGED_STORE} {rewind.id}"
            rewind.announce(Announcement(subject, summary, details, cause, now))
        if mended != data.store:
            put_in_place(mended, data, kept)


def _salvage(wreck: Wreck, data: DataDir, folder: Path) -> Path:
    """Copy every row that can be read to a new store, and return its path."""
    path = folder / data.store.name
    if not wreck.harm.is_total and free_room(folder) < data.store.stat().st_size + RESERVE:
        # Alerting must go on, and the damaged file is kept.
        log.critical("no_room_for_salvage", folder=data.path)
        wreck.harm.is_total = True
    if wreck.harm.is_total:
        return path
    with closing(Store(path, format=wreck.format())) as store:
        for table, columns in wreck.columns().items():
            if table != "format":
                store.fill(table, columns, gathered(wreck.read(table)))
    return path


def _size(missing: int | None) -> str:
    if missing == 0:
        return "No event was lost. Check the latest acknowledgements."
    lost = "an unknown number of events" if missing is None else plural(missing, "event")
    return (
        f"It lost {lost}. What logs and shippers still hold is being read again, and "
        "`swallowtail status` shows the rest as gaps."
    )


def _lost_tables(harm: Harm) -> list[str]:
    remedy = "`swallowtail restore` brings back a backup."
    if harm.is_total:
        return [f"Nothing of it could be kept, so its alerts are lost too. {remedy}"]
    if harm.tables:
        return [f"Rows were lost from these tables: {', '.join(sorted(harm.tables))}. {remedy}"]
    return []
