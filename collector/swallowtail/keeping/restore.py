"""Builds a store from a backup and checks it. Only then does it take the old one's place."""

import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
from pyarrow import ArrowException

from swallowtail.config import Config
from swallowtail.datadir import give_to_owner
from swallowtail.errors import StoreError
from swallowtail.keeping.backup import LAYOUT, MANIFEST, REVIEW, Manifest, Table, checksum
from swallowtail.keeping.files import gathered, read_parquet
from swallowtail.keeping.recovery import put_in_place, testimony
from swallowtail.keeping.rewind import Rewind
from swallowtail.keeping.staging import require_room
from swallowtail.store import migrations, tables
from swallowtail.store.database import Store
from swallowtail.store.files import name_for_keeping
from swallowtail.store.salvage import Harm

_MAX_MANIFEST = 16 << 20
_UNREADABLE = (tarfile.TarError, EOFError, zlib.error, msgspec.DecodeError, ArrowException)


class Rebuilt(NamedTuple):
    path: Path
    manifest: Manifest
    inconsistencies: list[str]


class Installed(NamedTuple):
    kept: Path | None  # the store that was replaced
    missing: int | None  # events that it had and the backup lacks, if that is known


class _Versions(msgspec.Struct):
    """What every layout's manifest has."""

    layout: int
    format: int


class _Unsound(Exception):
    pass


def rebuild(backup: Path, folder: Path) -> Rebuilt:
    """A store of today's format in a scratch folder, beside the backup's memory of reports."""
    path = folder / "store.duckdb"
    try:
        manifest = _load(backup, path)
    except (_Unsound, *_UNREADABLE) as error:
        cause = error if isinstance(error, _Unsound) else "it is damaged, or is not a backup"
        raise StoreError(
            f"{backup} cannot be restored: {cause}. Use another backup. Nothing has been changed."
        ) from None
    except OSError as error:
        raise StoreError(
            f"{backup} cannot be restored: {error.strerror or error}. Nothing has been changed."
        ) from None
    with closing(Store(path)) as store, store.reader(deadline=None) as rows:  # this migrates it
        return Rebuilt(path, manifest, tables.inconsistencies(rows))


def install(rebuilt: Path, config: Config, now: datetime) -> Installed:
    """Put a rebuilt store in place, announcing what it lacks. The caller holds the store's lock."""
    data = config.data_dir
    if data.store.exists() and testimony(data) is None:
        with suppress(StoreError):  # domain: info - then the loss is announced without its size
            Store(data.store, witnessed=True).close()
    with closing(Store(rebuilt)) as store, store.transaction() as tx:
        rewind = Rewind(tx, config, testimony(data), Harm(), now)
        missing = rewind.carry_out("a backup was restored")
    kept = name_for_keeping(data.store, "replaced", now)
    put_in_place(rebuilt, data, kept)
    Store(data.store, witnessed=True).close()  # so that the witness speaks of this store
    memory = rebuilt.with_name(REVIEW)
    if memory.exists() and not data.review.exists():  # one that is there knows of later reports
        give_to_owner(memory, data.path)
        memory.rename(data.review)
    return Installed(kept if kept.exists() else None, missing)


def _load(backup: Path, path: Path) -> Manifest:
    with tarfile.open(backup) as tar:
        manifest = _manifest(tar, backup)
        with closing(Store(path, format=manifest.format)) as store:
            with store.reader(deadline=None) as rows:
                missing = tables.columns(rows).keys() - {each.name for each in manifest.tables}
            if missing:
                raise _Unsound(f'it lacks the table "{min(missing)}"')
            for table in manifest.tables:
                _extract(tar, table.file, table.sha256, part := path.with_name("table.parquet"))
                _fill(store, table, part)
        if REVIEW in manifest.files:
            _extract(tar, REVIEW, manifest.files[REVIEW], path.with_name(REVIEW))
    return manifest


def _manifest(tar: tarfile.TarFile, backup: Path) -> Manifest:
    text = _member(tar, MANIFEST).read(_MAX_MANIFEST)
    versions = msgspec.json.decode(text, type=_Versions)
    if versions.format > migrations.FORMAT or versions.layout > LAYOUT:
        raise migrations.too_new(str(backup), versions.format)
    if versions.format < 1:
        raise _Unsound("its manifest names no store format")
    return msgspec.json.decode(text, type=Manifest)


def _member(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    file = tar.extractfile(name) if name in tar.getnames() and tar.getmember(name).isreg() else None
    if file is None:
        raise _Unsound(f"it lacks {name!r}")
    return file


def _extract(tar: tarfile.TarFile, name: str, sha256: str, target: Path) -> None:
    """Under a name of ours: no name inside a backup is ever used as a path."""
    member = _member(tar, name)
    require_room(target.parent, tar.getmember(name).size)
    with target.open("wb") as file:
        shutil.copyfileobj(member, file)
    if checksum(target) != sha256:
        raise _Unsound(f"{name!r} does not match its checksum")


def _fill(store: Store, table: Table, source: Path) -> None:
    def parts() -> Iterator[Any]:
        for part in gathered(read_parquet(source)):
            require_room(source.parent)
            yield part

    store.fill(table.name, table.columns, parts())
    with store.reader(deadline=None) as rows:
        if (count := tables.count(rows, table.name)) != table.rows:
            raise _Unsound(f"{table.file!r} has {count:,} rows instead of {table.rows:,}")
