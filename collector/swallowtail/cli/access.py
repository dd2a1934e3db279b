"""Reaches the data: through the running collector if there is one, and through the store if not."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from swallowtail.cli.output import say
from swallowtail.common.api_client import ApiAccess, ApiClient, Call, UnreachableError
from swallowtail.common.clock import system_clock
from swallowtail.common.data_folder import DataDir, FileLock
from swallowtail.common.errors import ConfigError, StoreBusyError
from swallowtail.common.settings_file import likely_data_dir, settings_path
from swallowtail.model import calls
from swallowtail.model.answers.commands import UnregisteredTag
from swallowtail.model.outputs import EventList, ListedEvent

if TYPE_CHECKING:
    from swallowtail.api import Backend
    from swallowtail.config import Config

_PATIENCE = 60.0  # seconds
_PAGE_SIZE = 5000


class LocalAccess(ApiAccess):
    """Makes the API's calls on a store that this process holds."""

    def __init__(self, backend: "Backend") -> None:
        self.backend = backend

    def request(self, name: str, params: dict[str, object], *, changes: bool) -> bytes:
        return self.backend.run(name, params)


@contextmanager
def open_access(
    config_file: Path | None, *, create: bool = False, hint: bool = False
) -> Iterator[ApiAccess]:
    """Yield a way to make calls on the data that a configuration names.

    Where there is no data folder, the calls see an empty store, unless `create` makes a real one.
    With `hint` that is said, since it mostly means that the command was run in the wrong folder.
    """
    settings_file = settings_path(config_file)
    client, loaded_file = _answering_client(likely_data_dir(settings_file))
    if client and loaded_file == str(settings_file):
        yield client
        return

    # Loading the configuration takes most of a listing's time, so it is done only if it must be.
    from swallowtail.config_loader import ConfigFiles

    try:
        config = ConfigFiles.at(config_file).load(credentials=False)
    except ConfigError as error:  # domain: info - it is said, and on-call can still act
        if client is None:
            raise
        say(f"Warning: the running collector keeps its last good configuration.\n{error}")
        yield client
        return
    if not (create or config.data_dir.path.exists()):  # a listing leaves no folder behind
        if hint:
            mention_missing_store(config.data_dir)
        with _local_access(config, in_memory=True) as local:
            yield local
        return
    with claim_store(config.data_dir) as client:
        if client:
            yield client
        else:
            with _local_access(config, in_memory=False) as local:
                yield local


def mention_missing_store(folder: DataDir) -> None:
    say(f"There is no store in {folder.path}. Run this where the collector runs, or give --config.")


@contextmanager
def claim_store(folder: DataDir, *, resident_only: bool = False) -> Iterator[ApiClient | None]:
    """Take the store's lock and yield None, or yield a client of the process that holds it.

    With `resident_only`, a holder that will soon leave, as `ingest` does, is waited for instead.
    """
    folder.create()
    lock = FileLock(folder.store_lock)
    deadline = time.monotonic() + _PATIENCE
    while not lock.acquire():
        client, _loaded_file = _answering_client(folder)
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


def all_events(
    access: ApiAccess, call: Call[EventList[ListedEvent]], limit: int = 0, **params: object
) -> Iterator[ListedEvent]:
    """Yield the events of a call page by page, so that memory stays flat. A limit of 0 is none."""
    after = None
    left = limit or sys.maxsize
    while left:
        page = access.ask(call, limit=min(left, _PAGE_SIZE), after=after, **params)
        yield from page.events
        if page.next is None:
            return
        after = page.next
        left -= len(page.events)


def unregistered_tags(config_file: Path | None, folder: DataDir) -> list[UnregisteredTag]:
    if not folder.path.exists():  # the light install could not even open an empty store
        return []
    with open_access(config_file) as access:
        return access.ask(calls.UNREGISTERED_TAGS)


def _answering_client(folder: DataDir) -> tuple[ApiClient | None, str | None]:
    """Return a client of the process that has published its address, if it answers.

    With it comes the settings file that the process has loaded, if that is as it now stands.
    """
    endpoint = folder.endpoint()
    if endpoint is None:
        return None, None
    try:
        pong = ApiClient(endpoint, timeout=5).ask(calls.PING)
    except UnreachableError:  # domain: info - it is starting or stopping, and the caller waits
        return None, None
    return ApiClient(endpoint, timeout=None), pong.settings_file


@contextmanager
def _local_access(config: "Config", *, in_memory: bool) -> Iterator[LocalAccess]:
    # These load DuckDB, which a command that asks a running collector has no need of.
    from swallowtail.api import Backend
    from swallowtail.config_loader.links import without_links
    from swallowtail.storage.recovery.repair import open_store
    from swallowtail.storage.upgrade.steps import finish_upgrade
    from swallowtail.store.database import Store

    config = without_links(config)  # only a collector serves the dashboard
    store = Store(None) if in_memory else open_store(config, system_clock())
    try:
        finish_upgrade(store, config, system_clock())
        yield LocalAccess(Backend(store, lambda: config, system_clock))
    finally:
        store.close()
