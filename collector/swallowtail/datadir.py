"""The data folder: its files, its locks, and how a command finds a running collector."""

import fcntl
import os
import secrets
import stat
import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from swallowtail.errors import StoreError

# The folder may hold other things too, such as the user's own project.
_OUR_FILES = (
    *("store.duckdb*", "store.*-*.duckdb*", "witness.sqlite*", "staging"),
    *("spool.sqlite*", "spool.damaged-*"),
    *("store.lock", "collector.lock", "ship.lock", "wanted", "store-wanted"),
    *("collector.json*", "api-token*", "dashboard-sessions.json*"),
    *("notifications.jsonl*", "review.json"),
)
_OTHERS = 0o077


class Endpoint(msgspec.Struct, frozen=True):
    """How to reach the process that holds the store."""

    url: str
    token: str
    pid: int
    resident: bool = True  # false for a long `ingest`, which answers only until it ends


class Lock:
    """An advisory lock that the kernel releases when its process dies, however it dies."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._fd: int | None = None

    def acquire(self) -> bool:
        try:
            is_new = not self._path.exists()
            fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise _unusable(self._path.parent, error) from error
        if is_new:
            with suppress(OSError):  # domain: info - root may lack the right, and the lock works
                give_to_owner(self._path, self._path.parent)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:  # domain: info - that is the answer
            os.close(fd)
            return False
        self._fd = fd
        return True

    def release(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None


class _PrivateFiles:
    """Narrows the umask while a store is open, since DuckDB makes its files by no other rule."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: set[object] = set()
        self.usual_umask = _OTHERS  # the user's own, for what is meant to be shared

    def hold(self, holder: object) -> None:
        with self._lock:
            if not self._holders:
                self.usual_umask = os.umask(_OTHERS)
            self._holders.add(holder)

    def release(self, holder: object) -> None:
        with self._lock:
            if self._holders == {holder}:
                os.umask(self.usual_umask)
            self._holders.discard(holder)


PRIVATE_FILES = _PrivateFiles()


class DataDir:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = path / "store.duckdb"
        self.notifications = path / "notifications.jsonl"
        self.review = path / "review.json"  # what the last report found
        self.store_lock = path / "store.lock"
        self.collector_lock = path / "collector.lock"
        self._endpoint = path / "collector.json"
        self._wanted = path / "wanted"
        self._store_wanted = path / "store-wanted"
        self._token = path / "api-token"

    def create(self) -> None:
        """Make the folder if need be, and make what Swallowtail has put there private."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise _unusable(self.path, error) from error
        for pattern in _OUR_FILES:
            for path in self.path.glob(pattern):
                with suppress(OSError):  # domain: info - it has just gone, or is another user's
                    _make_private(path)

    def token(self) -> str:
        """The API token. It outlives restarts; deleting its file makes a new one."""
        if not (self._token.exists() and self._token.read_text().strip()):
            write_private(self._token, secrets.token_urlsafe(32).encode())
        return self._token.read_text().strip()

    def publish(self, endpoint: Endpoint) -> None:
        write_private(self._endpoint, msgspec.json.encode(endpoint))

    def withdraw(self) -> None:
        self._endpoint.unlink(missing_ok=True)
        self._wanted.unlink(missing_ok=True)
        self._store_wanted.unlink(missing_ok=True)

    def ask_for_endpoint(self) -> None:
        """An `ingest` starts its server only if another command is waiting for the store."""
        with suppress(OSError):  # domain: info - then the command waits for the ingest to end
            self._wanted.touch(0o600)

    @property
    def is_endpoint_wanted(self) -> bool:
        return self._wanted.exists()

    def ask_for_store(self) -> None:
        """An `ingest` of a pipe may never end, so it gives the store up to a collector."""
        with suppress(OSError):  # domain: info - then the collector waits for the ingest to end
            self._store_wanted.touch(0o600)

    @property
    def is_store_wanted(self) -> bool:
        return self._store_wanted.exists()

    def endpoint(self) -> Endpoint | None:
        try:
            return msgspec.json.decode(self._endpoint.read_bytes(), type=Endpoint)
        except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
            return None  # domain: info - nobody has published one
        except OSError as error:
            raise _unusable(self.path, error) from error


def write_private(path: Path, content: bytes) -> None:
    """Replace a file in one step, readable by its owner alone."""
    draft = path.with_name(path.name + ".new")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(content)
        draft.replace(path)
    except OSError as error:
        raise _unusable(path.parent, error) from error


def _make_private(path: Path) -> None:
    mode = path.lstat().st_mode
    if mode & _OTHERS and not stat.S_ISLNK(mode):
        path.chmod(stat.S_IMODE(mode) & ~_OTHERS)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def give_to_owner(path: Path, data: Path) -> None:
    """What root makes in the data folder must stay usable by the collector's own user."""
    if os.geteuid() == 0:
        owner = data.stat()
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _unusable(folder: Path, error: OSError) -> StoreError:
    return StoreError(
        f"Cannot use the data folder {folder}: {error.strerror}. "
        'Give this user room and access there, or set "data_dir" to another folder.'
    )
