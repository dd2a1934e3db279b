"""`swallowtail ingest`, when another process holds the store and does the reading."""

import os
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import msgspec

from swallowtail.client import Client, UnreachableError
from swallowtail.model.outputs import JobOut
from swallowtail.sources.codecs import UnreadableError
from swallowtail.sources.inlet import Inlet

_ASK_EVERY = 0.05


def hand_over(
    client: Client,
    folder: Path,
    paths: list[str],
    inlets: list[Inlet],
    show: Callable[[JobOut], None],
    *,
    notify: bool,
) -> JobOut:
    """Each pipe of ours reaches the reader through a named one in the data folder."""
    problems: list[str] = []
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        named = [os.path.join(scratch, str(number)) for number in range(len(inlets))]
        for name in named:
            os.mkfifo(name, 0o600)
        try:
            answer = client.post("ingest", paths=paths, pipes=named, notify=notify)
        except UnreachableError:  # domain: info - it has just left, and nothing was sent
            return JobOut(id="", done=True, leaving=True)
        job = msgspec.convert(answer, JobOut)
        if not job.done:
            for inlet, name in zip(inlets, named, strict=True):
                _start_copying(inlet, name, problems)
        while not job.done:
            if job.leaving:
                for inlet in inlets:
                    inlet.pause()
            time.sleep(_ASK_EVERY)
            job = msgspec.convert(client.get("job", id=job.id), JobOut)
            show(job)
    job.problems += problems
    return job


def _start_copying(inlet: Inlet, name: str, problems: list[str]) -> None:
    pieces = inlet.pieces()

    def copy() -> None:
        with Path(name).open("wb", buffering=0) as named:
            try:
                for piece in pieces:
                    unwritten = memoryview(piece)
                    while unwritten:
                        unwritten = unwritten[named.write(unwritten) :]
            except (OSError, UnreadableError) as error:  # domain: info - the command reports it
                problems.append(f"stdin: {getattr(error, 'strerror', None) or error}")

    threading.Thread(target=copy, daemon=True).start()
