"""The incident that Swallowtail exists for, from a damaged file to one message."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from tests.support.processes import swallowtail

JOB = """
import logging
import sqlite3
from pathlib import Path

from swallowtail import swallow

logging.basicConfig(filename="job.log", format="%(asctime)s %(levelname)s %(message)s")


def copy_count(database, table):
    (count,) = sqlite3.connect(database).execute(f"SELECT count(text) FROM {table}").fetchone()
    Path("done", table).write_text(str(count))


with swallow("post_index_failed", sqlite3.DatabaseError, db="forum.db"):
    copy_count("forum.db", "posts")
with swallow("profile_store_failed", sqlite3.DatabaseError, db="profiles.db"):
    copy_count("profiles.db", "profiles")
with swallow("digest_send_failed", sqlite3.DatabaseError, db="forum.db"):
    copy_count("forum.db", "digests")
with swallow("session_sweep_failed", sqlite3.DatabaseError, db="forum.db"):
    copy_count("forum.db", "sessions")
"""
SETTINGS = """
[[sources]]
paths = ["job.log"]

[receivers.ops]
type = "webhook"
url = "{url}"
"""
REGISTRY = """
[tags]
post_index_failed.domain = "degrade-silently"
profile_store_failed.domain = "fail-loudly"
digest_send_failed.domain = "degrade-silently"
session_sweep_failed.domain = "degrade-silently"
"""


def create(path, *tables):
    with closing(sqlite3.connect(path)) as db, db:
        for table in tables:
            db.execute(f"CREATE TABLE {table} (text TEXT)")
            db.executemany(f"INSERT INTO {table} VALUES (?)", [("x" * 200,)] * 500)


def run_job(folder):
    """What each step that finished wrote."""
    for old in (folder / "done").iterdir():
        old.unlink()
    subprocess.run([sys.executable, "job.py"], cwd=folder, check=True)
    return {path.name: path.read_text() for path in (folder / "done").iterdir()}


def test_a_corrupt_file_costs_one_step_of_four_and_causes_one_notification(tmp_path, inbox):
    (tmp_path / "done").mkdir()
    (tmp_path / "job.py").write_text(JOB)
    (tmp_path / "swallowtail.toml").write_text(SETTINGS.format(url=inbox.url))
    (tmp_path / "tags.toml").write_text(REGISTRY)
    create(tmp_path / "forum.db", "posts", "digests", "sessions")
    create(tmp_path / "profiles.db", "profiles")
    others = dict.fromkeys(["posts", "digests", "sessions"], "500")
    assert run_job(tmp_path) == others | {"profiles": "500"}
    swallowtail(tmp_path, "ingest")
    assert inbox.requests == []

    with (tmp_path / "profiles.db").open("r+b") as file:
        file.seek(2 * 4096)
        file.write(b"\xff" * 3 * 4096)
    for _ in range(2):  # a rerun is the same incident
        assert run_job(tmp_path) == others
        assert "kept 1 event" in swallowtail(tmp_path, "ingest").stderr

    (message,) = [request.json for request in inbox.requests]
    assert not message["catch_up"]
    assert {alert["rule"] for alert in message["alerts"]} == {"loud", "corruption"}
    for alert in message["alerts"]:
        assert alert["tag"] == "profile_store_failed"
        assert "database disk image is malformed" in alert["sample"]
    assert any(alert["summary"].endswith("profiles.db") for alert in message["alerts"])
