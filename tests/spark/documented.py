"""The statements that docs/archive.md shows for Spark, and the same questions for DuckDB."""

import json
import random
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.spark.fleet import PATIENCE, configure, wait_until_archived, wait_until_tidy
from tests.support.browser import append
from tests.support.processes import Running

ROOT = Path(__file__).parents[2]
DOCUMENTED_LOCATION = "/srv/swallowtail-archive"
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
    """Have two runs of one collector write an archive of all that its store holds. Return it."""
    archive = folder / "archive"
    configure(folder, archive)
    chance, now = random.Random(1), datetime.now(UTC)
    for total in (EVENTS_PER_RUN, 2 * EVENTS_PER_RUN):
        append(folder / "app.log", "".join(line(chance, now) for _ in range(EVENTS_PER_RUN)))
        with Running(folder, "--no-dashboard"):
            wait_until_archived(archive, total)
            wait_until_tidy(folder)  # a merge that is cut short hides its events from plain SQL
    return archive


def select_in_spark(address, archive, *more):
    """Run the documented statements and then `more`, and return the rows of each SELECT."""
    statements = ["DROP TABLE IF EXISTS swallowtail_events", *documented_statements(archive), *more]
    done = subprocess.run(
        [sys.executable, "-P", Path(__file__).with_name("session.py"), address],
        input=json.dumps(statements).encode(),
        stdout=subprocess.PIPE,
        check=True,
        timeout=PATIENCE,
    )
    answers = zip(statements, json.loads(done.stdout), strict=True)
    return [rows for statement, rows in answers if statement.strip().startswith("SELECT")]
