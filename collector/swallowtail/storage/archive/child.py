"""Runs the archive's heavy work in a process of its own, where it cannot hold up the collector.

The parent sends requests over a socket, and the child answers each. The child ends when the parent
closes the socket or dies.
"""

import os
import queue
import resource
import signal
import socket
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from swallowtail.common.errors import ArchiveError, SwallowtailError

_MAX_MEMORY = 4 << 30  # bytes; above DuckDB's own limit, which gives the better message
_TIME_TO_LEAVE = 2.0  # seconds


class Child:
    """The parent's end. `module` is run as a program, and calls `serve`."""

    def __init__(self, module: str) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", module],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,  # Spark's client logs its failures with their traces
                    # Ctrl-C is for the parent. A new session would undo the effect of `nice`.
                    process_group=0,
                )
            except OSError as error:
                raise ArchiveError(f"The archive's process cannot be started: {error}") from None
            self._connection = Connection(ours.detach())

    def send(self, request: object) -> None:
        with suppress(OSError):  # domain: info - it has ended, which `receive` reports
            self._connection.send(request)

    def has_answered(self, seconds: float) -> bool:
        """Wait for so long at most, and return whether `receive` can be called."""
        return self._connection.poll(max(seconds, 0))

    def receive(self) -> Any:
        """Return the answer to the last request, or raise its error."""
        try:
            answer = self._connection.recv()
        except (EOFError, OSError):
            raise ArchiveError(
                "The archive's process was ended, probably for lack of memory."
            ) from None
        if isinstance(answer, SwallowtailError):
            raise answer
        return answer

    def close(self) -> None:
        self._connection.close()
        try:
            self._process.wait(_TIME_TO_LEAVE)
        except subprocess.TimeoutExpired:  # domain: info - its work is safe to cut short
            self._process.kill()
            # It may be stuck on a share that is gone, so the caller does not wait for it.
            threading.Thread(target=self._process.wait, daemon=True).start()


def serve(answer: Callable[[Any], object], leave: Callable[[], None], *, nice: int) -> NoReturn:
    """Answer the parent's requests. `leave` is called at the end, even in the middle of one."""
    os.nice(nice)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # domain: info - the limit is lower already
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
    # When the machine runs out of memory, Linux is to end this process and not the collector.
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123 # domain: info - it is not Linux
        score.write("1000")
    connection = Connection(sys.stdin.fileno())
    requests: queue.SimpleQueue[object] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, OSError):  # domain: info - the parent is done, or dead
            while True:
                requests.put(connection.recv())
        signal.setitimer(signal.ITIMER_REAL, _TIME_TO_LEAVE)  # in case `leave` hangs
        with suppress(SwallowtailError):  # domain: info - nobody is left to tell
            leave()
        os._exit(0)

    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        connection.send(_outcome(answer, requests.get()))


def _outcome(answer: Callable[[Any], object], request: object) -> object:
    try:
        return answer(request)
    except SwallowtailError as error:  # domain: info - the parent raises it
        return error
    except MemoryError:  # domain: info - the parent raises it
        return ArchiveError("The archive's process ran out of memory.")
    except Exception as error:  # domain: degrade-silently - the parent raises it
        place = traceback.extract_tb(error.__traceback__)[-1]
        return ArchiveError(
            f"A bug in the archive's process: {type(error).__name__} at "
            f"{place.filename}:{place.lineno}."
        )


def do_without_pandas() -> None:
    """Keep DuckDB and Arrow from importing pandas, which takes longer than most queries."""
    # With None in `sys.modules`, Arrow's compiled code would take that for the module.
    sys.meta_path.insert(0, _NoPandas())


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)
