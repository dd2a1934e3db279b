import os
import shutil
from datetime import timedelta

import pytest

from swallowtail.common.errors import ArchiveError, QueryError
from swallowtail.storage.archive import answering
from tests.storage.archive.support import NEXT_DAY, NOON, PRIMARY, Archive, flip_a_byte


def test_counts_are_by_weight_and_only_of_the_days_asked_for(tmp_path):
    archive = Archive(tmp_path, tmp_path / "it's [an] archive*")
    later = NOON + timedelta(minutes=61)
    archive.write(
        PRIMARY,
        {"message": "first", "weight": 5},
        {"message": "last", "time": later},
        {"message": "echo", "time": later, "weight": 0},
        {"message": "fine", "failure": False},
    )
    archive.write(PRIMARY, {"message": "tomorrow", "time": NEXT_DAY})
    archive.tidy()
    reader = archive.open()
    days = (None, NOON.date())
    query = "SELECT events, failures, records, last_seen FROM daily ORDER BY failure"
    assert reader.rows(query, days=days) == [(1, 0, 1, NOON), (6, 6, 3, later)]
    assert reader.rows("SELECT message FROM samples", days=days) == [("last",)]
    query = "SELECT hour FROM hourly WHERE hour > ? AND array_contains(?, host) ORDER BY 1"
    assert reader.rows(query, NOON, ["web-1"]) == [(NOON + timedelta(hours=1),), (NEXT_DAY,)]
    assert reader.rows("SELECT * FROM events", days=(None, NOON.date() - timedelta(1))) == []


@pytest.mark.long
def test_a_current_rollup_is_read_in_place_of_the_events(archive):
    file = archive.write(PRIMARY, "a")
    archive.tidy()
    reader = archive.open()
    file.unlink()
    assert reader.total() == 1


@pytest.mark.parametrize("kept", [0, 500])
@pytest.mark.long
def test_a_file_that_fails_the_query_is_named(anywhere, monkeypatch, kept):
    monkeypatch.setattr(answering, "_CHECKED_AHEAD", -1)
    anywhere.write(PRIMARY, "a")
    file = anywhere.write(PRIMARY, {"message": "b", "time": NEXT_DAY})
    anywhere.tidy()
    file.write_bytes(file.read_bytes()[:kept])
    reader = anywhere.open()
    assert reader.total() == 1
    assert reader.damaged == ["date=2026-05-05/bb-000000000002-000000000002.parquet"]


@pytest.mark.long
def test_a_damaged_rollup_changes_no_answer_and_is_made_again(anywhere):
    anywhere.write(PRIMARY, "a", "b")
    anywhere.tidy()
    (rollup,) = anywhere.folder.glob("_rollups/*.daily")
    rollup.write_bytes(b"not Parquet at all")
    reader = anywhere.open()
    assert reader.total() == 2
    assert reader.damaged == []
    assert anywhere.tidy().rolled_up == 1


@pytest.mark.long
def test_damage_that_leaves_a_files_size_and_time_is_found_by_its_checksum(archive):
    file = archive.write(PRIMARY, "the first")
    archive.tidy()
    before = file.stat()
    flip_a_byte(file, b"the first")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    reader = archive.open()
    assert reader.total() == 1  # the rollup is still right
    assert reader.messages() == []
    assert reader.damaged == [f"date=2026-05-04/{file.name}"]


def test_a_damaged_card_is_named(archive):
    archive.write(PRIMARY, "a")
    archive.pair()
    (archive.folder / "_stores/bb.json").write_bytes(b'{"store": "\xff')
    assert archive.open().damaged == ["_stores/bb.json"]


def test_an_archive_that_is_gone_is_an_error_and_not_a_zero(archive):
    archive.write(PRIMARY, "a")
    reader = archive.open()
    shutil.rmtree(archive.folder)
    with pytest.raises(ArchiveError, match="nothing has been archived there"):
        reader.total()
    with pytest.raises(ArchiveError, match="nothing has been archived there"):
        archive.open()


def test_a_faulty_query_is_not_blamed_on_a_file(archive, tmp_path):
    archive.write(PRIMARY, "a")
    (tmp_path / "other.csv").write_text("secret\n")
    reader = archive.open()
    for query, complaint in {
        "SELECT nothing FROM events": "nothing",
        "SELECT regexp_matches(message, '(') FROM events": "missing \\)",
        f"FROM read_csv('{tmp_path}/other.csv')": "no other file",
        f"COPY (SELECT 1) TO '{archive.folder}/x'": "only read",
    }.items():
        with pytest.raises(QueryError, match=complaint):
            reader.rows(query)
    assert reader.damaged == []
