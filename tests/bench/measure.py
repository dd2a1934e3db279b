"""Whole processes, timed from outside."""

import os
import re
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.support.processes import COMMAND


class Run(NamedTuple):
    seconds: float
    peak_mb: float  # of the process and its children, added up
    output: str


def timed(command, folder, *, children=False):
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"HOME": str(folder)},
        )
        peaks, ended = {}, threading.Event()
        if children:
            threading.Thread(target=_watch_children, args=[process.pid, peaks, ended]).start()
        _, status, usage = os.wait4(process.pid, 0)
        ended.set()
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, command
        output.seek(0)
        return Run(seconds, usage.ru_maxrss / 1024 + sum(peaks.values()), output.read())


def peak_mb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def _watch_children(pid, peaks, ended):
    """Each one's peak, which `wait4` would not add to its parent's."""
    while not ended.wait(0.25):
        with suppress(OSError, TypeError):  # it has just ended
            for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                peaks[child] = peak_mb(child)


def ingest(log, folder):
    """Into a new store, with every rule on. Its output is the count of stored events."""
    shutil.rmtree(folder / ".swallowtail", ignore_errors=True)
    run = timed([*COMMAND, "ingest", log], folder, children=True)
    return run._replace(output=timed([*COMMAND, "events", "--count"], folder).output)


def report(work, measured, target, met):
    print(f"| {work} | {measured} | {target} | {'met' if met else '**missed**'} |", flush=True)
