"""A backup is a tar file: a manifest, and each table as Parquet, all from one instant.
The memory of reports goes with them, if there is one.

It does not depend on DuckDB's file format, so later releases and other programs can read it.
"""

import hashlib
import tarfile
from datetime import datetime
from pathlib import Path
from typing import IO

import msgspec

from swallowtail import __version__
from swallowtail.datadir import DataDir
from swallowtail.keeping.files import write_parquet
from swallowtail.logs import log
from swallowtail.store import tables
from swallowtail.store.database import Store

MANIFEST = "manifest.json"
REVIEW = "review.json"
LAYOUT = 1


class Table(msgspec.Struct):
    name: str
    file: str
    rows: int
    sha256: str
    columns: dict[str, str]


class Manifest(msgspec.Struct):
    layout: int  # of the backup itself
    format: int  # of the store
    version: str
    created: datetime
    tables: list[Table]
    files: dict[str, str] = {}  # the other members, each with its SHA-256

    @property
    def events(self) -> int:
        return sum(table.rows for table in self.tables if table.name == "events")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stage(store: Store, now: datetime, folder: Path) -> None:
    with store.reader(deadline=None) as rows:
        manifest = Manifest(LAYOUT, tables.format_of(rows), __version__, now, [])
        for name, columns in tables.columns(rows).items():
            plain = name if name.isidentifier() else f"table-{len(manifest.tables)}"
            path = folder / f"{plain}.parquet"
            count = write_parquet(path, tables.read(rows, name))
            manifest.tables.append(Table(name, path.name, count, checksum(path), columns))
    if store.path and (memory := _read_if_possible(DataDir(store.path.parent).review)):
        (folder / REVIEW).write_bytes(memory)
        manifest.files[REVIEW] = checksum(folder / REVIEW)
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def _read_if_possible(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.exists() else None
    except OSError as error:  # domain: degrade-silently - the store is still worth backing up
        log.warning("left_out_of_backup", file=path, error=error.strerror)
        return None


def pack(folder: Path, out: IO[bytes]) -> Manifest:
    manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    with tarfile.open(fileobj=out, mode="w|", bufsize=1 << 16) as tar:
        for name in (MANIFEST, *(table.file for table in manifest.tables), *manifest.files):
            member = tarfile.TarInfo(name)
            member.size, member.mode = (folder / name).stat().st_size, 0o600
            member.mtime = int(manifest.created.timestamp())
            with (folder / name).open("rb") as file:
                tar.addfile(member, file)
    return manifest
