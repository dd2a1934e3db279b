"""Checks that Spark reads the archive as DuckDB reads the store: `python -m tests.spark.check`.

The statements are those in docs/archive.md. PySpark is installed on demand, in its own environment.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.storage.support import archived
from tests.support import wait_for
from tests.support.processes import ANY_PORT, Running, listing
from tests.support.world import REGISTRY

PYSPARK = "pyspark==4.3.0"
ROOT = Path(__file__).parents[2]
DOCUMENTED_LOCATION = "/srv/swallowtail-archive"
SETTINGS = ANY_PORT + '[[sources]]\npaths = ["*.log"]\n[archive]\npath = "archive"\nevery = "1s"\n'
TAGS = ["tick", "logo_fetch_failed", "invoice_entry_failed", "stray_failed", "It broke"]
EVENTS_PER_RUN = 20_000
DAYS = 40

# The documented queries in their order, as DuckDB answers them from the store.
IN_DUCKDB = {
    "daily counts per tag": (
        "SELECT time::DATE, tag, sum(weight), coalesce(sum(weight) FILTER (failure), 0) "
        "FROM events GROUP BY ALL"
    ),
    "rising tags": (
        "FROM (SELECT tag, count_if(age < 7) AS now, count_if(age >= 7) AS before FROM "
        "(SELECT tag, current_date - time::DATE AS age FROM events WHERE failure) "
        "WHERE age < 14 AND tag IS NOT NULL GROUP BY tag) WHERE now >= 2 * before"
    ),
    "corruption": (
        "SELECT corruption, date_trunc('month', time)::DATE, count(DISTINCT host), sum(weight) "
        "FROM events WHERE corruption IS NOT NULL GROUP BY ALL"
    ),
}
# Every column, so that a wrong name or type in the definition cannot pass as nulls.
_PLAIN = (
    "id, host, service, tag, domain, failure, level, message, error_type, error, traceback, "
    "corruption, database, fingerprint, fields, version, weight, source, line, cut, owner, origin"
)
WHOLE_IN_SPARK = (
    f"SELECT {_PLAIN}, unix_micros(time), unix_micros(received), store IS NOT NULL "
    "FROM swallowtail_events"
)
WHOLE_IN_DUCKDB = f"SELECT {_PLAIN}, epoch_us(time), epoch_us(received), true FROM events"


def documented_statements(archive):
    page = (ROOT / "docs/archive.md").read_text()
    text = "".join(re.findall(r"(?ms)^```sql\n(.*?)^```", page))
    assert DOCUMENTED_LOCATION in text
    return text.replace(DOCUMENTED_LOCATION, str(archive)).split(";")[:-1]


def line(chance, now):
    age = chance.uniform(0, DAYS)
    time = now - timedelta(days=age)
    record = {"ts": time.isoformat(), "event": chance.choice(TAGS), "level": "error"}
    record |= {"host": f"web-{chance.randrange(3)}", "version": "1.4", "note": "żółć 🦋"}
    if record["event"] == "tick":
        record["level"] = "info"
    elif age < 5 and chance.random() < 0.2:
        record["event"] = "ledger_open_failed"
    elif chance.random() < 0.01:
        record["exception"] = (
            'Traceback (most recent call last):\n  File "a.py", line 1, in save\n'
            "sqlite3.DatabaseError: database disk image is malformed"
        )
        record["db"] = "/srv/forum.db"
    return json.dumps(record) + "\n"


def write_archive(folder):
    """Two runs of a real collector, so that each day has several files."""
    (folder / "swallowtail.toml").write_text(SETTINGS)
    (folder / "tags.toml").write_text(REGISTRY)
    chance, now = random.Random(1), datetime.now(UTC)
    for total in (EVENTS_PER_RUN, 2 * EVENTS_PER_RUN):
        with (folder / "app.log").open("a") as log:
            log.writelines(line(chance, now) for _ in range(EVENTS_PER_RUN))
        with Running(folder, "--no-dashboard"):
            wait_for(lambda n=total: len(archived(folder / "archive")) >= n, "the archive", 300)


def spark_python(environment):
    python, installed = environment / "bin/python", environment / f".{PYSPARK}"
    if not installed.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", PYSPARK], check=True)
        installed.touch()
    return python


def ask_spark(python, folder, statements):
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    local = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
    subprocess.run(
        [python, Path(__file__).with_name("session.py"), "answers.json"],
        input=json.dumps(statements).encode(),
        cwd=folder,
        env=os.environ | local | {"PYSPARK_PYTHON": str(python), "PATH": path},
        check=True,
    )
    return json.loads((folder / "answers.json").read_text())


def agree(name, in_spark, in_duckdb):
    ours, theirs = (sorted(map(json.dumps, rows)) for rows in (in_duckdb, in_spark))
    same = bool(ours) and ours == theirs
    print(f"{name}: {len(theirs):,} rows in Spark, {len(ours):,} in DuckDB, ", end="")
    print("the same" if same else f"DIFFERENT: {sorted({*ours} ^ {*theirs})[:4]}")
    return same


def check(python, folder):
    write_archive(folder)
    statements = [*documented_statements(folder / "archive"), WHOLE_IN_SPARK]
    spark = ask_spark(python, folder, statements)
    print(f"Spark {spark['version']}, {len(list(folder.glob('archive/*/*.parquet')))} files")
    answers = [
        rows
        for statement, rows in zip(statements, spark["answers"], strict=True)
        if statement.strip().startswith("SELECT")
    ]
    queries = IN_DUCKDB | {"whole events": WHOLE_IN_DUCKDB}
    verdicts = []
    for (name, query), rows in zip(queries.items(), answers, strict=True):
        expected = listing(folder, "sql", query, "--limit", 1_000_000)
        verdicts.append(agree(name, rows, [list(row.values()) for row in expected]))
    return all(verdicts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--venv", type=Path, default=ROOT / ".venv/spark", help="for PySpark")
    environment = parser.parse_args().venv.absolute()
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        sys.exit("Spark needs Java 17 or later. Install it, or set JAVA_HOME.")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(0 if check(spark_python(environment), Path(folder)) else 1)


if __name__ == "__main__":
    main()
