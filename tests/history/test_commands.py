"""`--archive`, on a machine with no collector and no store, and beside a store that has expired."""

import re
import shutil

import pytest

from swallowtail.common.errors import UsageError
from swallowtail.store.archive.relations import MONTHLY, ROLLUPS
from tests.history.support import collector, crash, feed, write_archive
from tests.support.commands import call, listing

pytestmark = pytest.mark.long


@pytest.fixture
def damaged(fleet, tmp_path):
    """Return a copy of the reader's folder, and the name of the file that is cut short in it."""
    folder = shutil.copytree(fleet, tmp_path / "reader")
    shutil.rmtree(folder / ".swallowtail", ignore_errors=True)
    (file,) = folder.glob("archive/date=2026-04-14/*.parquet")
    file.write_bytes(file.read_bytes()[:-100])
    return folder, file.name


def test_listings_need_no_store_and_say_their_source(fleet, tmp_path):
    folder = shutil.copytree(fleet, tmp_path / "reader")
    done = call(folder, "events", "--archive", "--count", "--failures")
    assert done.stdout == "23\n"
    assert done.stderr.startswith("From the archive, on DuckDB: ")
    assert done.stderr.count(" up to 2026-") == 3  # the pair, the third, and the old store
    (price,) = listing(folder, "issues", "--archive", "--search", "price")
    assert "old-1 (4)" in call(folder, "issues", "--archive", price["id"]).stdout
    assert len(listing(folder, "specimens", "--archive")) == 3
    assert [each["tag"] for each in listing(folder, "tags", "--archive") if each["count"]] == [
        "tick"
    ]
    assert "by their state" in call(folder, "issues", "--archive", "--unseen", status=2).stderr
    assert not (folder / ".swallowtail").exists()


def test_a_report_claims_nothing_about_alerts_and_has_a_memory_of_its_own(fleet, tmp_path):
    arguments = ["report", "--since", "2026-04-01", "--memory", tmp_path / "memory.json"]
    text = call(fleet, *arguments, "--archive").stdout
    assert "From the archive, on `DuckDB`" in text
    assert "`old-1`" in text
    assert "The archive lacks the end of this period from " in text
    assert "No alert is open" not in text
    assert "No control was checked." in text
    assert "There is no earlier report" in call(fleet, *arguments).stdout


def test_the_gate_judges_the_fleet(fleet):
    # The release still runs, and these collectors have archived nothing for long.
    stale = call(fleet, "compare", "--archive", "1.9", "2.0", status=1).stdout
    assert stale.startswith("**Unknown.** The archive lacks the events of ")
    names = re.findall(r"`([^`]+)` up to", stale)
    allowed = [f"--allow-stale={name}" for name in names]
    assert call(fleet, "compare", "--archive", *allowed, "1.9", "2.0").stdout.startswith("**Pass.")
    failed = call(fleet, "compare", "--archive", "--fail-on-new-issue", "1.9", "2.0", status=1)
    assert "KeyError (in refund)" in failed.stdout


def test_a_damaged_file_is_named_and_fails_every_command(damaged):
    folder, name = damaged
    counted = call(folder, "events", "--archive", "--count", "--failures", status=1)
    assert counted.stdout == "17\n"
    assert name in counted.stderr
    assert name in call(folder, "issues", "--archive", "H000000000000", status=1).stderr
    gate = call(folder, "compare", "--archive", "1.9", "2.0", status=1)
    assert gate.stdout.startswith("**Unknown.** This is incomplete.")
    assert name in gate.stdout
    assert name in call(folder, "report", "--archive", status=1).stdout
    assert not (folder / ".swallowtail").exists()  # the report was not remembered
    assert name in call(folder, "sql", "--archive", "SELECT count(*) FROM events", status=1).stderr


def test_an_archive_that_is_not_there_is_no_zero(tmp_path):
    assert "There is no archive" in call(tmp_path, "events", "--archive", status=2).stderr
    (tmp_path / "swallowtail.toml").write_text('[archive]\npath = "unmounted"\n')
    assert call(tmp_path, "events", "--archive", "--count", status=1).stdout == ""


def test_sql_joins_on_the_archives_ids(fleet):
    query = (
        "SELECT title, sum(failures) AS failures, min(daily.first_seen) AS first "
        "FROM daily JOIN issues ON issue = id GROUP BY ALL ORDER BY 2 DESC LIMIT 1"
    )
    assert listing(fleet, "sql", "--archive", query) == [
        {"title": "KeyError (in price)", "failures": 12, "first": "2026-04-14T12:00:00Z"}
    ]
    query = "SELECT DISTINCT left(issue, 1) AS issue, domain, owner FROM events ORDER BY ALL"
    assert listing(fleet, "sql", "--archive", query) == [
        {"issue": "H", "domain": None, "owner": "default"},
        {"issue": None, "domain": "info", "owner": "default"},
    ]


def test_sql_lists_its_tables_and_none_shows_a_stores_own_id(fleet):
    names = [row["name"] for row in listing(fleet, "sql", "--archive", "show tables;")]
    assert {"events", "daily", "issues", "specimens"} <= set(names)
    assert not [name for name in names if name.startswith("_")]
    rollups = ROLLUPS | MONTHLY
    with_issue = [name for name, rollup in rollups.items() if "issue" in rollup.schema.names]
    query = " UNION ".join(f"SELECT left(issue, 1) AS first FROM {name}" for name in with_issue)
    assert {row["first"] for row in listing(fleet, "sql", "--archive", query)} == {"H", None}


@pytest.mark.parametrize(
    "query",
    [
        "FROM read_text('{archive}/../swallowtail.toml')",
        "FROM glob('{archive}/*')",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{archive}/written.csv'",
        "SET lock_configuration = false",
    ],
)
def test_sql_opens_no_file(fleet, query):
    archive = fleet / "archive"
    assert call(fleet, "sql", "--archive", query.format(archive=archive), status=2).stdout == ""
    assert not (archive / "written.csv").exists()


def test_what_today_s_rules_mask_is_masked_in_old_files_too(fleet, tmp_path):
    folder = shutil.copytree(fleet, tmp_path / "reader")
    with (folder / "swallowtail.toml").open("a") as settings:
        settings.write('[redaction]\npatterns = ["no rate"]\n')
    shown = call(folder, "events", "--archive", "--host", "old-1", "--json").stdout
    shown += call(folder, "issues", "--archive").stdout
    assert shown.count("in legacy") == 2
    assert "no rate" not in shown


def test_a_store_that_has_expired_leads_to_the_archive(tmp_path, inbox):
    world = collector(tmp_path / "a", inbox, "archive", '[retention]\ndefault = "1h"\n')
    feed(world, [(world.now, crash("price"))] * 2)
    write_archive(world)
    answer = world.api.get("archive-issues")
    assert answer["source"]["damaged"] == []
    (archived,) = answer["answer"]["issues"]
    with pytest.raises(UsageError, match="an issue of the archive"):
        world.api.post("resolve-issues", ids=[archived["id"]], by="ida")
    world.stop()

    hint = "Retention has deleted 2 events of this range. --archive has all."
    assert hint in call(world.folder, "events").stderr
    assert hint in call(world.folder, "sql", "FROM events").stderr
    assert hint not in call(world.folder, "events", "--since", "2026-05-05").stderr
    (fingerprint,) = archived["fingerprints"]
    assert f"issues --archive {fingerprint}" in call(world.folder, "issues", "I1").stderr
    assert len(listing(world.folder, "events", "--archive", "--issue", fingerprint)) == 2
    assert "There is no" in call(world.folder, "resolve", archived["id"], status=1).stderr
