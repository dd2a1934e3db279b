"""Spreads the parsing of many files over the cores.

Workers are fresh interpreters, never forks, so this is safe in a process that has threads.
"""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgspec

from swallowtail.audit.facts import Dialect, Facts
from swallowtail.audit.python import read_files
from swallowtail.errors import SwallowtailError

_BYTES_PER_WORKER = 250_000  # less than this is parsed sooner than a worker starts
_MAX_WORKERS = 8
# -P keeps the working directory, which may hold the scanned code, off the import path.
_COMMAND = ["-P", "-c", f"from {__name__} import serve; serve()"]


def read_all(sizes: dict[str, int], dialect: Dialect, workers: int | None) -> dict[str, Facts]:
    """The facts of each path in `sizes`. With no workers, the calling thread does the work."""
    paths = sorted(sizes, key=sizes.__getitem__, reverse=True)
    if workers is None:
        workers = min(_cores(), sum(sizes.values()) // _BYTES_PER_WORKER)
    if not workers or not paths:
        return dict(zip(paths, read_files(paths, dialect), strict=True))
    shares = [paths[start::workers] for start in range(min(workers, len(paths)))]
    with ThreadPoolExecutor(len(shares), "audit") as pool:
        answers = list(pool.map(partial(_ask_worker, dialect), shares))
    return {
        path: facts
        for share, answer in zip(shares, answers, strict=True)
        for path, facts in zip(share, answer, strict=True)
    }


def serve() -> None:
    """A worker's whole life: one request on stdin, one answer on stdout."""
    gc.disable()  # syntax trees have no cycles, and collecting takes a third of the time
    request = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=tuple[Dialect, list[bytes]])
    facts = read_files([os.fsdecode(path) for path in request[1]], request[0])
    sys.stdout.buffer.write(msgspec.msgpack.encode(facts))


def _ask_worker(dialect: Dialect, paths: list[str]) -> list[Facts]:
    request = msgspec.msgpack.encode((dialect, [os.fsencode(path) for path in paths]))
    done = subprocess.run([sys.executable, *_COMMAND], input=request, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SwallowtailError(
            f"A process that parses source ended with status {done.returncode}. {said}\n"
            "If it ran out of memory, add large generated files to [audit] exclude."
        )
    return msgspec.msgpack.decode(done.stdout, type=list[Facts])


def _cores() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    return min(len(usable) if usable else os.cpu_count() or 1, _MAX_WORKERS)
