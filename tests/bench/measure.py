"""Whole processes, timed from outside."""

import os
import shutil
import subprocess
import tempfile
import time
from typing import NamedTuple

from tests.support.processes import COMMAND


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    output: str


def timed(command, folder):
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
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        assert process.returncode == 0, command
        output.seek(0)
        return Run(seconds, usage.ru_maxrss / 1024, output.read())


def ingest(log, folder):
    """Into a new store, with every rule on. Its output is the count of stored events."""
    shutil.rmtree(folder / ".swallowtail", ignore_errors=True)
    run = timed([*COMMAND, "ingest", log], folder)
    return run._replace(output=timed([*COMMAND, "events", "--count"], folder).output)


def report(work, measured, target, met):
    print(f"| {work} | {measured} | {target} | {'met' if met else '**missed**'} |", flush=True)
