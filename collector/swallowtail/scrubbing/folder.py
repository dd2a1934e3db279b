"""Removes secrets from the data folder's files for good.

Masking a row leaves its old bytes in DuckDB's log and free blocks, so the store is written anew.
"""

import shutil
from contextlib import closing, nullcontext
from pathlib import Path

import msgspec

from swallowtail.config import Config
from swallowtail.datadir import give_to_owner, sync_folder
from swallowtail.errors import StoreError
from swallowtail.keeping import places
from swallowtail.keeping.files import gathered, replacing
from swallowtail.keeping.staging import require_room, scratch
from swallowtail.notify.receivers.terminal import APPENDING
from swallowtail.scrubbing.stored import StoredMasker
from swallowtail.store import tables
from swallowtail.store.database import Store


class Scrubbed(msgspec.Struct):
    events: int  # that held a secret which was not masked yet
    rewritten: list[str]
    out_of_reach: list[str]  # each a sentence


def scrub(store: Store, config: Config) -> Scrubbed:
    assert store.path is not None
    data, masker = config.data_dir, StoredMasker(config)
    masked = masker.store(store)
    with scratch(data.path) as folder:
        fresh = folder / store.path.name
        with store.replacing(fresh):
            _copy(store, fresh)
    done = Scrubbed(masked.events, [str(store.path)], [])
    for path, lock in ((data.notifications, APPENDING), (data.review, nullcontext())):
        if path.exists():
            with lock:
                _scrub_json(path, masker, is_lines=path == data.notifications)
            done.rewritten.append(str(path))
    for path in sorted(data.path.glob("store.replaced-*.duckdb")):
        if _scrub_replaced(path, masker):
            done.rewritten.append(str(path))
    done.out_of_reach = _out_of_reach(config, done.rewritten)
    return done


def _copy(store: Store, target: Path) -> None:
    require_room(target.parent, store.size())
    with store.reader(deadline=None) as rows, closing(Store(target)) as fresh:
        for table, columns in tables.columns(rows).items():
            with fresh.transaction() as tx:
                tables.prepare(tx.rows, table, columns)
            for part in gathered(tables.read(rows, table)):
                with fresh.transaction() as tx:
                    tables.append(tx.rows, table, part)
    if _logs_of(target):
        raise StoreError(f"The new store could not be written out in {target.parent}. Make room.")


def _logs_of(store: Path) -> list[Path]:
    return list(store.parent.glob(f"{store.name}.wal*"))


def _scrub_replaced(path: Path, masker: StoredMasker) -> bool:
    """Scrub a store that `restore` set aside. It is left as it is if it cannot be read."""
    with scratch(path.parent) as source, scratch(path.parent) as target:
        require_room(source, path.stat().st_size)
        for file in (path, *_logs_of(path)):
            shutil.copyfile(file, source / file.name)
        try:
            with closing(Store(source / path.name)) as old:
                masker.store(old)
                _copy(old, target / path.name)
        except StoreError:  # domain: info - it is then listed as out of reach
            return False
        for log in _logs_of(path):
            log.unlink()
        give_to_owner(target / path.name, path.parent)
        (target / path.name).replace(path)
    sync_folder(path.parent)
    return True


def _scrub_json(path: Path, masker: StoredMasker, *, is_lines: bool) -> None:
    try:
        with path.open("rb") as old, replacing(path, mode=0o600) as new:
            for text in old if is_lines else [old.read()]:
                new.write(_masked_json(text, masker))
        give_to_owner(path, path.parent)
    except OSError as error:
        raise StoreError(
            f"{path} cannot be scrubbed: {error.strerror}. Mend that, and run this again."
        ) from error


def _masked_json(text: bytes, masker: StoredMasker) -> bytes:
    try:
        value = msgspec.json.decode(text)
    except ValueError:  # domain: info - a line that a crash tore is masked as text
        line: str = masker.value("text", text.decode(errors="replace").rstrip("\n"))
        return f"{line}\n".encode()
    masked = masker.value("", value)
    return text if masked == value else msgspec.json.encode(masked) + b"\n"


def _out_of_reach(config: Config, rewritten: list[str]) -> list[str]:
    data, archive = config.data_dir.path, config.settings.archive
    kept = [*data.glob("store.damaged-*"), *data.glob("store.replaced-*")]
    copies = [
        f"{path}, which cannot be read. Delete it when it is no longer needed."
        for path in sorted(kept)
        if str(path) not in rewritten
    ]
    copies += [
        f"{path}, which another command is using, or has just left. Run this again in a minute."
        for path in sorted(data.glob("staging/*"))
    ]
    if archive:
        copies.append(f"The archive at {places.name_of(config, archive)}.")
    return [
        *copies,
        "Backups, archives, exports and reports that were made earlier.",
        "Notifications and forwarded events that were sent already.",
        "The logs themselves, and shippers' spools.",
    ]
