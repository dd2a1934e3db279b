"""Times a year's trend on an archive of 100 million events, on DuckDB and then on Spark.

    python -m tests.bench.archive [--events 100000000] [--keep FOLDER] [--spark] [--only-build]

The question is the call behind the Trends page, from opening the archive to the finished answer, so
it includes starting the engine's process. `archive_input.py` describes the events. Building them
takes about 20 minutes of CPU, and 5 GB; with `--keep`, it is done once and can be resumed.
It exits with 1 if a median on DuckDB misses the target.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from swallowtail.api.history import archive_backend
from swallowtail.cli.access import LocalAccess
from swallowtail.config_loader import ConfigFiles
from swallowtail.runtime.loop import reduce_garbage_collection
from tests.bench import archive_input
from tests.bench.measure import report
from tests.spark import cluster
from tests.support.json_api import JsonApi

TARGET = 2.0  # seconds
_TAG = "step_2_failed"
# Midnight in another zone splits a day of the rollups, so its bars need the counts by hour.
QUESTIONS = {
    "Trends": ("view-heat", {}),
    "Trends, in New York's days": ("view-heat", {"zone": "America/New_York"}),
    "One tag's trend": ("view-subject", {"tag": _TAG}),
}


def ask(folder, engine, now, call, **params):
    """Return an answer, and the seconds that it took."""
    settings = folder / "swallowtail.toml"
    settings.write_text(f'[archive]\npath = "archive"\ntimeout = "10m"\n{engine}')
    config = ConfigFiles.at(settings).load()
    began = time.perf_counter()
    with archive_backend(config, lambda: now) as backend:
        answer = JsonApi(LocalAccess(backend)).get(call, **params)
        assert not backend.provenance.damaged
    return answer, time.perf_counter() - began


def measure(folder, engine, now, names, runs):
    """Yield each question's name, answer and times. A first run warms the caches."""
    for name in names:
        call, params = QUESTIONS[name]
        results = [ask(folder, engine, now, call, since="365d", **params) for _ in range(runs + 1)]
        yield name, results[0][0], [seconds for _, seconds in results]


def describe(times):
    return f"{statistics.median(times[1:]):.2f} s (first run {times[0]:.2f} s)"


def run(folder, options):
    end = archive_input.build(folder, options.events)
    if options.only_build:
        return True
    (folder / "tags.toml").write_text(
        "".join(
            f'[tags.step_{number}_failed]\ndomain = "degrade-silently"\n'
            for number in range(archive_input.TAGS)
        )
    )
    now = end + timedelta(hours=9, minutes=41)  # so that the range begins within an hour
    count, _ = ask(folder, "", now, "count")
    assert count == options.events, count  # a pair's, counted once
    print(f"{count:,} events\n| Work | Measured | Target | |\n| --- | --- | --- | --- |")
    answers = {}
    are_met = True
    for name, answers[name], times in measure(folder, "", now, QUESTIONS, options.runs):
        is_met = statistics.median(times[1:]) < TARGET
        report(f"{name}, a year, on DuckDB", describe(times), f"under {TARGET:g} s", is_met)
        are_met = are_met and is_met
    if options.spark:
        os.environ.update(cluster.install(options.venv.absolute()))
        with (
            tempfile.TemporaryDirectory() as work,
            cluster.running_cluster(options.venv.absolute(), Path(work), "2g") as spark,
        ):
            engine = f'engine = "{spark.address}"'
            for name, answer, times in measure(folder, engine, now, ["Trends"], 1):
                is_same = answer == answers[name]
                report(f"{name}, a year, on Spark", describe(times), "the same answer", is_same)
    return are_met


def main():
    reduce_garbage_collection()  # as the collector that answers a page does
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000_000)
    parser.add_argument("--keep", type=Path, help="a folder for the input, which is used again")
    parser.add_argument("--only-build", action="store_true")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--spark", action="store_true", help="also on a cluster of two workers")
    parser.add_argument("--venv", type=Path, default=cluster.ENVIRONMENT, help="for PySpark")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        sys.exit(0 if run(folder, options) else 1)


if __name__ == "__main__":
    main()
