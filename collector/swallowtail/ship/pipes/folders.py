"""Gives each of a host's pipes a state folder and a name, so that several need no flags.

The folders of one service are numbered, and a shipper takes the first that is free. What is left
unsent in the others it sends as well, since no shipper may ever take those again.
"""

import itertools
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from swallowtail.common.data_folder import DataDir, FileLock
from swallowtail.common.errors import SwallowtailError
from swallowtail.common.logs import log
from swallowtail.otlp.client import OtlpClient
from swallowtail.ship.loop import ShipperLoop
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.pipes.feeding import KEPT_FILES
from swallowtail.ship.state_folder import peek, try_to_lock
from swallowtail.sources.stdin.source import STDIN

Connect = Callable[[], AbstractContextManager[list[OtlpClient]]]

_LONGEST_PART = 60  # characters of a service's name, and twice that of a host's
_RETRY = 30.0  # seconds between two attempts to send what is left over
_LEFTOVER_PATIENCE = 5.0  # seconds, once the shipper's own input has ended


def pipe_shipper_name(host: str, service: str | None) -> str:
    """Return a name that is not the host's own, which the shipper of its files has."""
    return f"{host[: 2 * _LONGEST_PART]}:{_label(service)}"


class PipeFolders:
    """The state folders of one service's pipes."""

    def __init__(
        self, options: ShipOptions, clients: Sequence[OtlpClient], data: Path, service: str | None
    ) -> None:
        DataDir(data).create()
        self._options = options
        self._addresses = {client.address for client in clients}
        self._parent = Path(os.path.abspath(data / "ship-pipes"))
        self._label = _label(service)
        self._taken = 0

    def take(self) -> tuple[ShipOptions, FileLock]:
        """Lock the first free folder, and return the options that go with it."""
        for number in itertools.count(1):
            folder = self._folder(number)
            lock = try_to_lock(folder) if self._is_for_us(folder) else None
            if lock:
                self._taken = number
                return self._options_in(number), lock
        raise AssertionError

    @contextmanager
    def sending_leftovers(self, connect: Connect) -> Iterator[None]:
        """Send, on a thread, what earlier runs have left in the folders that nobody has taken."""
        has_ended = threading.Event()
        thread = threading.Thread(target=self._keep_sending, args=[connect, has_ended], daemon=True)
        thread.start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join(_LEFTOVER_PATIENCE)

    def _keep_sending(self, connect: Connect, has_ended: threading.Event) -> None:
        while True:
            for number in self._numbers():
                if number != self._taken and _has_unsent(self._folder(number)):
                    self._send_from(number, connect)
            if has_ended.wait(_RETRY):
                return

    def _send_from(self, number: int, connect: Connect) -> None:
        folder = self._folder(number)
        try:
            lock = try_to_lock(folder) if self._is_for_us(folder) else None
            if lock:
                options = replace(self._options_in(number), pipes=(os.devnull,), expect_every=None)
                with connect() as clients:
                    sent, _ = ShipperLoop(options, clients).run(lock)
                if sent:
                    log.info("leftovers_sent", state=folder, sent=sent)
        except SwallowtailError as error:  # domain: never-lose-data - they stay for the next run
            log.warning("leftovers_failed", state=folder, error=error)

    def _options_in(self, number: int) -> ShipOptions:
        host = self._options.host
        others = [self._folder(each) for each in self._numbers() if each != number]
        return replace(
            self._options,
            host=host if number == 1 else f"{host}-{number}",
            folder=self._folder(number),
            siblings=tuple(filter(self._is_for_us, others)),
        )

    def _folder(self, number: int) -> Path:
        return self._parent / f"{self._label}.{number}"

    def _numbers(self) -> list[int]:
        suffixes = (each.name.removeprefix(f"{self._label}.") for each in self._parent.glob("*.*"))
        return sorted(int(each) for each in suffixes if each.isascii() and each.isdigit())

    def _is_for_us(self, folder: Path) -> bool:
        """Return False for a folder of other collectors, whose events must not come to these."""
        known = {address for (address,) in peek(folder, "SELECT address FROM collectors")} - {""}
        return not known or not known.isdisjoint(self._addresses)


def _label(service: str | None) -> str:
    return re.sub(r"[^\w@-]", "_", service or STDIN, flags=re.ASCII)[:_LONGEST_PART]


def _has_unsent(folder: Path) -> bool:
    return any(folder.glob(KEPT_FILES)) or bool(peek(folder, "SELECT 1 FROM segments LIMIT 1"))
