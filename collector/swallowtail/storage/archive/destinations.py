"""Holds the archive's files in a folder or a bucket. In both, a file appears whole or not."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from swallowtail.common.atomic_write import atomic_write, move_into_place, sync_folder
from swallowtail.common.data_folder import PRIVATE_FILES
from swallowtail.common.errors import ArchiveError

if TYPE_CHECKING:  # the archive's own processes start sooner without the configuration's code
    from pydantic import SecretStr

    from swallowtail.config import Config
    from swallowtail.config.storage import Archive

_COPY_BUFFER = 1 << 20
_OWN_FOLDERS = ("date=", "_")


class Stamp(NamedTuple):
    """What changes when a file does."""

    size: int
    modified_ns: int


Listing = dict[str, Stamp]


class ArchiveDestination(Protocol):
    """Where the archive's files go.

    Names are relative, like "date=2026-05-04/x.parquet". Every failure is an `OSError`.
    """

    root: str
    filesystem: Any  # Arrow's, or None for this machine's

    def put(self, name: str, source: Path, draft: str | None = None) -> None:
        """Write a file. Where others may write the same name, `draft` is unique to the writer."""

    def listing(self, folder: str = "") -> Listing:
        """Return the files in and under a folder."""

    def open(self, name: str) -> Any: ...

    def move(self, name: str, new_name: str) -> None: ...

    def remove(self, *names: str) -> None:
        """Remove those of these files that exist."""


@dataclass(frozen=True)
class Location:
    """Where an archive is, in a form that can be handed to another process."""

    name: str
    root: str  # a folder, or a bucket and a prefix
    umask: int = 0o077  # the user's own; a collector and its children run under a narrower one
    is_bucket: bool = False
    endpoint: str | None = None
    region: str | None = None
    access_key: str | None = field(default=None, repr=False)
    secret_key: str | None = field(default=None, repr=False)
    session_token: str | None = field(default=None, repr=False)

    def open(self) -> ArchiveDestination:
        if self.is_bucket:
            return BucketDestination(self)
        return FolderDestination(Path(self.root), self.umask)

    def error(self, cause: object) -> ArchiveError:
        """Return an error that shows none of the keys, since a server may quote the request."""
        text = " ".join(str(cause).split())
        for secret in (self.session_token, self.secret_key, self.access_key):
            if secret:
                text = text.replace(secret, "***")
        return ArchiveError(f"{self.name}: {text}")

    @contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Turn a failure to read or write the archive into an `ArchiveError`."""
        from pyarrow import ArrowException

        try:
            yield
        except (OSError, ArrowException) as error:
            raise self.error(error) from None


def name_of(config: "Config", archive: "Archive") -> str:
    """Return the destination's name. It holds no credential, so it may be logged and stored."""
    if archive.bucket_path is None:
        return str(config.path(archive.path))
    if archive.endpoint:
        return f"s3://{archive.bucket_path} at {archive.endpoint}"
    return f"s3://{archive.bucket_path}"


def location_of(config: "Config", archive: "Archive") -> Location:
    name = name_of(config, archive)
    if archive.bucket_path is None:
        return Location(name, str(config.path(archive.path).absolute()), PRIVATE_FILES.usual_umask)
    return Location(
        name,
        archive.bucket_path,
        is_bucket=True,
        endpoint=archive.endpoint,
        region=archive.region,
        access_key=_revealed(archive.access_key),
        secret_key=_revealed(archive.secret_key),
        session_token=_revealed(archive.session_token),
    )


class FolderDestination:
    """An archive in a folder on this machine, or on a mounted share."""

    filesystem = None

    def __init__(self, root: Path, umask: int) -> None:
        self._umask = umask
        self.root = str(root)
        self._root = root

    def put(self, name: str, source: Path, draft: str | None = None) -> None:
        path = self._root / name
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        # Whoever opens the archive's folder to others means to share its files, too.
        shared = self._root.stat().st_mode & ~self._umask
        for folder in reversed(Path(name).parents[:-1]):
            with suppress(FileExistsError):  # domain: info - an earlier write has made it
                (self._root / folder).mkdir()
                (self._root / folder).chmod(stat.S_IMODE(shared) | 0o700)
                sync_folder((self._root / folder).parent)
        mode = (shared & 0o066) | 0o600
        # The draft's name is fixed, so that the retry after a crash leaves none behind.
        draft = draft or path.stem
        with source.open("rb") as file, atomic_write(path, mode=mode, draft_name=draft) as out:
            shutil.copyfileobj(file, out, _COPY_BUFFER)

    def listing(self, folder: str = "") -> Listing:
        try:
            entries = list(os.scandir(self._root / folder))
        except FileNotFoundError:  # domain: info - nothing has been written there
            return {}
        files = {}
        for entry in entries:
            name = f"{folder}/{entry.name}".lstrip("/")
            if not name.startswith(_OWN_FOLDERS):
                continue  # such as `lost+found`, which cannot be read
            if entry.is_dir():
                files.update(self.listing(name))
                continue
            with suppress(FileNotFoundError):  # domain: info - it has just been removed
                found = entry.stat()
                files[name] = Stamp(found.st_size, found.st_mtime_ns)
        return files

    def open(self, name: str) -> Any:
        return (self._root / name).open("rb")

    def move(self, name: str, new_name: str) -> None:
        move_into_place(self._root / name, self._root / new_name)
        sync_folder((self._root / name).parent)

    def remove(self, *names: str) -> None:
        folders = set()
        for name in names:
            with suppress(FileNotFoundError):  # domain: info - another collector was quicker
                (self._root / name).unlink()
                folders.add((self._root / name).parent)
        for folder in folders:
            sync_folder(folder)


class BucketDestination:
    """An archive in S3, or in storage that speaks its protocol."""

    def __init__(self, location: Location) -> None:
        if location.access_key:
            # Without this, the AWS library asks the instance's metadata service all the same.
            os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        from pyarrow import fs  # it loads the AWS library, which a folder does not need

        self._selector = fs.FileSelector
        scheme, _, host = (location.endpoint or "https://").rstrip("/").partition("://")
        self.root = location.root
        self.filesystem = fs.S3FileSystem(
            access_key=location.access_key,
            secret_key=location.secret_key,
            session_token=location.session_token,
            region=location.region,
            scheme=scheme.lower(),
            endpoint_override=host or None,
            connect_timeout=5,
            request_timeout=30,
            background_writes=False,
            allow_delayed_open=True,  # a small file is then one request
        )

    def put(self, name: str, source: Path, draft: str | None = None) -> None:
        # Arrow cannot abort an upload, and completes it even after an error. So an upload is of
        # a finished file, and counts only once the bucket holds all of it.
        key = self._key(name)
        try:
            with source.open("rb") as file, self.filesystem.open_output_stream(key, None) as out:
                shutil.copyfileobj(file, out, _COPY_BUFFER)
        except OSError:
            self._keep_if_whole(name, source)
            raise
        if not self._keep_if_whole(name, source):
            raise OSError(f"the bucket did not keep all of {name}")

    def _keep_if_whole(self, name: str, source: Path) -> bool:
        """Return whether the bucket holds all of an upload, and remove it if it holds a part."""
        size = self.filesystem.get_file_info(self._key(name)).size
        if size == source.stat().st_size:
            return True
        if size is not None:
            self.remove(name)  # a part of a file would fail every query of its day
        return False

    def listing(self, folder: str = "") -> Listing:
        selector = self._selector(self._key(folder), allow_not_found=True, recursive=True)
        return {
            each.path.removeprefix(f"{self.root}/"): Stamp(each.size, each.mtime_ns or 0)
            for each in self.filesystem.get_file_info(selector)
            if each.is_file
        }

    def open(self, name: str) -> Any:
        return self.filesystem.open_input_file(self._key(name))

    def move(self, name: str, new_name: str) -> None:
        self.filesystem.move(self._key(name), self._key(new_name))

    def remove(self, *names: str) -> None:
        for name in names:
            with suppress(FileNotFoundError):  # domain: info - another collector was quicker
                self.filesystem.delete_file(self._key(name))

    def _key(self, name: str) -> str:
        return f"{self.root}/{name}".rstrip("/")


def _revealed(secret: "SecretStr | None") -> str | None:
    return secret.get_secret_value() if secret else None
