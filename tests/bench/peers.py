"""The peers, each set up to do the least that counts the same events."""

import json
import re
import sys
from dataclasses import dataclass
from typing import Any

from tests.bench.workloads import TAGS

_ANY_TAG = "|".join(TAGS)


@dataclass
class Peer:
    name: str
    command: list
    count: Any  # of events, from its standard output


def _last_number(output):
    return int(re.findall(r"\d+", output)[-1])


def ripgrep(log, folder):
    return Peer("ripgrep", ["rg", "--no-config", "--count", _ANY_TAG, log], int)


def duckdb(log, folder):
    script = (
        "import duckdb, sys; db = duckdb.connect('bare.duckdb');"
        "db.execute('CREATE TABLE e AS FROM read_json(?) WHERE list_contains(?, event)',"
        " [sys.argv[1], sys.argv[2:]]); print(db.execute('SELECT count(*) FROM e').fetchall())"
    )
    return Peer("DuckDB", [sys.executable, "-c", script, log, *TAGS], _last_number)


def lnav(log, folder):
    formats = folder / "lnav" / "formats" / "bench"
    formats.mkdir(parents=True, exist_ok=True)
    layout = {
        "json": True,
        "file-pattern": r"\.jsonl$",
        "timestamp-field": "ts",
        "body-field": "event",
        "line-format": [{"field": "ts"}, " ", {"field": "event"}],
        "value": {"event": {"kind": "string"}},
    }
    schema = "https://lnav.org/schemas/format-v1.schema.json"
    (formats / "bench.json").write_text(json.dumps({"$schema": schema, "bench_log": layout}))
    query = f";SELECT count(*) FROM bench_log WHERE log_body IN {tuple(TAGS)}"
    return Peer("lnav", ["lnav", "-n", "-I", folder / "lnav", "-c", query, log], _last_number)


def mtail(log, folder):
    program = folder / "count.mtail"
    program.write_text("counter swallows by tag\n/(?P<tag>\\w+_failed)/ {\n  swallows[$tag]++\n}\n")
    command = ["mtail", "--one_shot", "--progs", program, "--logs", log, "--logtostderr"]
    command += ["--address", "127.0.0.1", "--port", "0"]
    return Peer("mtail", command, lambda out: sum(map(int, re.findall(r'"Value": (\d+)', out))))


def sec(log, folder):
    rules = folder / "count.sec"
    rules.write_text(
        "type=SingleWithThreshold\nptype=RegExp\npattern=(\\w+_failed)\n"
        "context=->(sub { ++$::n })\n"
        "desc=$1\naction=none\nwindow=60\nthresh=3\n\n"
        "type=Single\nptype=SubStr\npattern=SEC_SHUTDOWN\ndesc=end\n"
        "action=lcall %n -> (sub { $::n }); write - %n\n"
    )
    command = ["sec", f"--conf={rules}", f"--input={log}", "--notail", "--intevents"]
    return Peer("SEC", [*command, "--nochildterm", "--debug=1"], _last_number)
