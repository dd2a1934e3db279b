"""A second process that classifies what it is sent. It keeps nothing, and ends with its parent."""

import dataclasses
import gc
import pickle
import selectors
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Any

from swallowtail.classify.classifier import Origin, Reading
from swallowtail.classify.columnar import ColumnarClassifier
from swallowtail.config import Config

PATIENCE = 10.0  # seconds, for work that takes a tenth of one


class _Line:
    """Carries objects between two processes, one question and one answer at a time."""

    def __init__(self, end: socket.socket) -> None:
        self._socket, self._incoming = end, end.makefile("rb")

    def send(self, value: object) -> None:
        pickle.dump(value, self, pickle.HIGHEST_PROTOCOL)  # `dumps` would copy each chunk

    def write(self, data: bytes, /) -> None:
        self._socket.sendall(data)

    def receive(self) -> Any:
        return pickle.load(self._incoming)

    @property
    def has_news(self) -> bool:
        with selectors.PollSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            return bool(selector.select(0))

    def close(self) -> None:
        self._incoming.close()
        self._socket.close()


class Helper:
    """After any error it must be closed."""

    def __init__(self, config: Config) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = [sys.executable, "-P", "-m", __name__]
            self.process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, process_group=0
            )
            ours.settimeout(PATIENCE)
            self._line = _Line(ours.dup())
        self._unsent: Config | None = config
        self._is_ready = False

    def is_ready(self) -> bool:
        """It takes about a second to start, and nobody waits for that."""
        if self._unsent:
            self._line.send(self._unsent)
            self._unsent = None
        if not self._is_ready and self._line.has_news:
            self._is_ready = self._line.receive()
        return self._is_ready

    @property
    def has_answered(self) -> bool:
        return self._line.has_news

    def ask(self, data: bytes, origin: Origin) -> None:
        given = (each.name for each in dataclasses.fields(origin) if each.init)
        self._line.send((data, {name: getattr(origin, name) for name in given}))

    def answer(self) -> tuple[Reading, set[str]]:
        """With the unregistered tags that it had not met before."""
        answer: tuple[Reading, set[str]] = self._line.receive()
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._line.close()


def _serve(line: _Line) -> None:
    unregistered: set[str] = set()
    classifier = ColumnarClassifier(line.receive(), unregistered)
    classifier.warm_up()
    gc.freeze()
    line.send(True)
    while True:
        data, origin = line.receive()
        before = set(unregistered)
        line.send((classifier.read(data, Origin(**origin)), unregistered - before))


if __name__ == "__main__":
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to all; the parent decides
    with suppress(EOFError, pickle.UnpicklingError, ConnectionError):  # domain: info - no parent
        _serve(_Line(socket.socket(fileno=sys.stdin.fileno())))
