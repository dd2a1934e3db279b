"""Reaches the data: through the running collector if there is one, and the store if not."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from swallowtail.cli.output import say
from swallowtail.client import Access, Client, UnreachableError, given
from swallowtail.clock import system_clock
from swallowtail.config import Config, ConfigFiles
from swallowtail.datadir import DataDir, Lock
from swallowtail.errors import ConfigError, StoreBusyError

if TYPE_CHECKING:
    from swallowtail.service import Service

_PATIENCE = 60.0


@contextmanager
def claim(folder: DataDir, *, resident_only: bool = False) -> Iterator[Client | None]:
    """A client of whoever holds the store, or None with the store's lock held by the caller."""
    folder.create()
    lock, deadline = Lock(folder.store_lock), time.monotonic() + _PATIENCE
    while not lock.acquire():
        client = _answering(folder)
        if client is None:
            if time.monotonic() > deadline:
                raise StoreBusyError(
                    f"Another swallowtail command has held {folder.path} for a minute. "
                    "Wait for it to end, and try again."
                )
            folder.ask_for_endpoint()
        elif client.endpoint.resident or not resident_only:
            yield client
            return
        time.sleep(0.05)
    try:
        folder.withdraw()  # a collector that was killed leaves its address behind
        yield None
    finally:
        lock.release()


def _answering(folder: DataDir) -> Client | None:
    endpoint = folder.endpoint()
    if endpoint is None:
        return None
    try:
        Client(endpoint, timeout=5).get("ping")
    except UnreachableError:  # domain: info - it is starting or stopping, and the caller waits
        return None
    return Client(endpoint, timeout=None)


@contextmanager
def open_access(
    config_file: Path | None, *, create: bool = False, hint: bool = False
) -> Iterator[Access]:
    """With `hint`, it says so if there is no store, which mostly means the wrong folder."""
    files = ConfigFiles.at(config_file)
    try:
        config = files.load(credentials=False)
    except ConfigError as error:  # domain: info - it is said, and on-call can still act
        client = _answering(files.data_dir_despite_mistakes())
        if client is None:
            raise
        say(f"Warning: the running collector keeps its last good configuration.\n{error}")
        yield client
        return
    if not (create or config.data_dir.path.exists()):  # a listing leaves no folder behind
        if hint:
            say(
                f"There is no store in {config.data_dir.path}. "
                "Run this where the collector runs, or give --config."
            )
        with _local(config, None) as local:
            yield local
        return
    with claim(config.data_dir) as client:
        if client:
            yield client
        else:
            with _local(config, config.data_dir.store) as local:
                yield local


class Local:
    """The same calls as the API's, on a store that this process holds."""

    def __init__(self, service: "Service") -> None:
        self.service = service

    def get(self, name: str, /, **params: Any) -> Any:
        return msgspec.json.decode(self.service.run(name, given(params)))

    post = get


@contextmanager
def _local(config: Config, path: Path | None) -> Iterator[Local]:
    from swallowtail.keeping.recovery import open_store
    from swallowtail.scrubbing.upgrade import finish_upgrade
    from swallowtail.service import Service
    from swallowtail.store.database import Store

    store = open_store(config, system_clock()) if path else Store(None)
    try:
        finish_upgrade(store, config)
        yield Local(Service(store, lambda: config, system_clock))
    finally:
        store.close()


def all_events(
    access: Access, limit: int = 0, name: str = "events", **filters: Any
) -> Iterator[Any]:
    """Page by page, so that memory stays flat. A limit of 0 is all of them."""
    after, left = None, limit or float("inf")
    while left:
        page = access.get(name, limit=int(min(left, 5000)), after=after, **filters)
        yield from page["events"]
        after, left = page["next"], left - len(page["events"])
        if after is None:
            return


def unregistered_tags(config_file: Path | None) -> list[tuple[str, int, str | None]]:
    with open_access(config_file) as access:
        return [tuple(row) for row in access.get("unregistered")]
