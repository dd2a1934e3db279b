"""The collector's stderr, and `notifications.jsonl` in the data folder."""

import os
import sys
import threading

import msgspec

from swallowtail.clock import Clock
from swallowtail.config import Config
from swallowtail.config.receivers import Terminal
from swallowtail.logs import MARK
from swallowtail.model.notices import Notice
from swallowtail.notify.message import compose
from swallowtail.notify.receivers.deadline import Attempt
from swallowtail.notify.receivers.sender import DeliveryError, Progress, Sender

APPENDING = threading.Lock()  # held by whoever rewrites the file, so that no line is lost


class TerminalSender(Sender):
    """Either half may fail without stopping the other. A retry repeats only the half that did."""

    def __init__(self, settings: Terminal, config: Config, clock: Clock) -> None:
        self._path = config.data_dir.notifications
        self._timeout = settings.timeout.total_seconds()
        self._progress = Progress()
        self._attempt: Attempt[None] | None = None

    def send(self, notice: Notice) -> None:
        if self._attempt and self._attempt.is_running:
            raise DeliveryError("The terminal is blocked. Check what reads the collector's stderr.")
        done = self._progress.of(notice)
        self._attempt = Attempt("The terminal", lambda _: self._deliver(notice, done))
        self._attempt.result(self._timeout)
        self._progress.forget(notice)

    def _deliver(self, notice: Notice, done: set[str]) -> None:
        try:
            if "file" not in done:
                self._append(msgspec.json.encode(notice) + b"\n")
                done.add("file")
        except OSError as error:
            raise DeliveryError(
                f"Cannot write to {self._path}: {error.strerror}. "
                "Give this user room and access there."
            ) from None
        finally:
            if "screen" not in done and _print(notice):
                done.add("screen")

    def _append(self, line: bytes) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (
            APPENDING,
            open(self._path, "a+b", opener=lambda path, flags: os.open(path, flags, 0o600)) as file,
        ):
            size = file.tell()
            torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"  # by a crash or full disk
            file.write(b"\n" + line if torn else line)
            file.flush()
            os.fsync(file.fileno())


def _print(notice: Notice) -> bool:
    lines = compose(notice).text.split("\n")
    try:
        sys.stderr.write("".join(f"{MARK} {line}".rstrip() + "\n" for line in lines))
        sys.stderr.flush()
    except (OSError, ValueError):  # domain: degrade-silently - stderr is closed; the file has it
        return False
    return True
