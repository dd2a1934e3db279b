import os
import stat
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from pyarrow import parquet

from swallowtail.storage.archive import catalog, compaction
from swallowtail.storage.archive.destinations import BucketDestination, FolderDestination
from tests.storage.archive.support import NOON, OTHER, PRIMARY, flip_a_byte

MERGED = "date=2026-05-04/bb-000000000001-000000000003.parquet"


class Crash(BaseException):
    pass


def fill(archive, messages="abc"):
    return [archive.write(PRIMARY, message) for message in messages]


def before_each_change(monkeypatch, archive, act):
    """Call `act` before each file of the archive is written, moved or removed."""
    kind = BucketDestination if archive.location.is_bucket else FolderDestination
    remove = kind.remove

    def watched(method):
        return lambda *arguments: act() or method(*arguments)

    def remove_singly(destination, *names):
        for name in names:
            watched(remove)(destination, name)

    monkeypatch.setattr(kind, "put", watched(kind.put))
    monkeypatch.setattr(kind, "move", watched(kind.move))
    monkeypatch.setattr(kind, "remove", remove_singly)


def crash_at(monkeypatch, archive, step):
    steps = count()

    def crash():
        if next(steps) == step:
            raise Crash

    with monkeypatch.context() as patch:
        before_each_change(patch, archive, crash)
        with pytest.raises(Crash):
            archive.tidy()


@pytest.mark.long
def test_a_finished_day_becomes_one_file_and_late_events_join_it(anywhere):
    fill(anywhere)
    anywhere.write(OTHER, "x")
    anywhere.write(OTHER, "y")
    assert anywhere.tidy().merged == 3
    assert MERGED in anywhere.files()
    assert len(anywhere.files()) == 3  # the other collector merges its own
    anywhere.write(PRIMARY, "late")
    assert anywhere.open().total() == 6  # its rollup is stale
    assert anywhere.tidy().merged == 2
    assert anywhere.as_users_read_it() == ["a", "b", "c", "late", "x", "y"]
    assert len(anywhere.files("_rollups/*.daily")) == 2
    assert anywhere.tidy()[:2] == (0, 0)


@pytest.mark.long
def test_today_and_a_write_that_may_be_repeated_are_left_alone(archive, monkeypatch):
    fill(archive)
    assert archive.tidy(now=NOON).merged == 0
    monkeypatch.setattr(compaction, "_MANY", 2)
    assert archive.tidy(now=NOON, through=2).merged == 2


@pytest.mark.parametrize(
    "step", [2, *(pytest.param(n, marks=pytest.mark.long) for n in (1, 3, 4, 6))]
)
def test_a_crash_at_any_step_neither_loses_nor_repeats(anywhere, monkeypatch, step):
    fill(anywhere)
    crash_at(monkeypatch, anywhere, step)
    anywhere.write(PRIMARY, "d")
    reader = anywhere.open()
    assert reader.messages() == list("abcd")
    assert reader.total() == 4
    seen = anywhere.as_users_read_it()
    assert len(seen) == len(set(seen))
    anywhere.tidy()
    assert anywhere.as_users_read_it() == list("abcd")
    assert len(anywhere.files()) == 1
    assert anywhere.files("_merging/*") == []


@pytest.mark.long
def test_another_collector_finishes_a_merge_only_once_it_is_abandoned(archive, monkeypatch):
    fill(archive)
    crash_at(monkeypatch, archive, 2)
    archive.tidy(OTHER, now=datetime.now(UTC))
    assert len(archive.files("_merging/*")) == 1
    archive.tidy(OTHER, now=datetime.now(UTC) + timedelta(minutes=11))
    assert archive.files() == [MERGED]


@pytest.mark.long
def test_a_query_is_right_whichever_step_overtakes_it(anywhere, monkeypatch):
    fill(anywhere)
    readers = []
    with monkeypatch.context() as patch:
        before_each_change(patch, anywhere, lambda: readers.append(anywhere.open()))
        anywhere.tidy()
    assert len(readers) > 5  # the merge has five steps
    for reader in readers:
        assert reader.messages() == list("abc")
        assert reader.total() == 3
        assert reader.damaged == []


def test_a_listing_that_a_merge_has_torn_is_taken_again(archive):
    first, *_ = fill(archive)
    whole = archive.location.open().listing()
    name = str(first.relative_to(archive.folder))
    listings = iter([whole, {name: whole[name]}, {MERGED: whole[name]}, {MERGED: whole[name]}])

    class Changing:
        def listing(self, folder):
            return next(listings)

    assert list(catalog.steady_listing(Changing())) == [MERGED]


def test_a_damaged_file_is_left_as_it_is_and_may_be_put_back(archive):
    files = fill(archive, ["a", "b", "the third", "d", "e"])
    sound = files[2].read_bytes()
    flip_a_byte(files[2], b"the third")
    damaged = files[2].read_bytes()
    tidied = archive.tidy()
    assert tidied.merged == 4
    assert tidied.damaged == ["date=2026-05-04/bb-000000000003-000000000003.parquet"]
    assert files[2].read_bytes() == damaged
    reader = archive.open()
    assert reader.total() == 4
    assert reader.damaged == tidied.damaged
    files[2].unlink()
    archive.tidy()  # the merged file's range now covers the missing one
    files[2].write_bytes(sound)
    assert archive.tidy().damaged == []
    assert archive.open().total() == 5


@pytest.mark.parametrize(("step", "left"), [(1, "abc"), (2, "bc")])
@pytest.mark.long
def test_nothing_is_removed_for_a_damaged_merge(archive, monkeypatch, step, left):
    fill(archive)
    crash_at(monkeypatch, archive, step)
    (merged,) = archive.files("_merging/*")
    (archive.folder / merged).write_bytes(b"PAR1")
    tidied = archive.tidy()
    assert archive.as_users_read_it() == list(left)
    assert tidied.damaged == ([] if left == "abc" else [merged])
    reader = archive.open()
    assert reader.total() == len(left)
    assert reader.damaged == tidied.damaged


@pytest.mark.long
def test_a_merge_keeps_every_column_and_the_folders_permissions(archive):
    older, newer = fill(archive, "ab")
    parquet.write_table(parquet.ParquetFile(older).read().drop_columns("issue"), older)
    table = parquet.ParquetFile(newer).read()
    parquet.write_table(table.append_column("future", [["kept"]]), newer)
    archive.folder.chmod(0o750)
    archive.location = replace(archive.location, umask=0o022)
    archive.tidy()
    (merged,) = archive.folder.glob("*/*.parquet")
    assert parquet.ParquetFile(merged).read(["message", "issue", "future"]).to_pylist() == [
        {"message": "a", "issue": None, "future": None},
        {"message": "b", "issue": "I1", "future": "kept"},
    ]
    assert stat.S_IMODE(os.stat(merged).st_mode) == 0o640
