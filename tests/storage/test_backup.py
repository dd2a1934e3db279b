import hashlib
import io
import json
import os
import shutil
import tarfile
import threading
from contextlib import closing

import duckdb
import pytest

from swallowtail.cli.backup import backup as backup_command
from swallowtail.cli.restore import restore as restore_command
from swallowtail.common.errors import StoreError, SwallowtailError
from swallowtail.storage import backup, restore, staging
from swallowtail.store import migrations
from swallowtail.store.database import Store
from tests.storage.support import archived
from tests.support import wait_for
from tests.support.commands import call
from tests.support.processes import ANY_PORT, Running
from tests.support.servers import Inbox
from tests.support.world import START, World

MEMORY = '{"version": 1}'


def contents(path):
    with duckdb.connect(str(path), read_only=True) as store:
        names = [name for (name,) in store.execute("SHOW TABLES").fetchall()]
        names = set(names) - {"marks", "gaps"}  # in which a restore records itself
        return {
            name: (
                store.execute(f'DESCRIBE "{name}"').fetchall(),
                sorted(map(repr, store.execute(f'FROM "{name}"').fetchall())),
            )
            for name in names
        }


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A folder with a store that has some of everything, and its `backup.tar`."""
    folder = tmp_path_factory.mktemp("original")
    with Inbox() as inbox:
        world = World(folder, inbox)
        world.log("ledger_open_failed", times=3, error="database disk image is malformed")
        world.log("invoice_entry_failed", invoice="żółć\0")
        world.write("2026-05-04 12:00:00,000 ERROR app still_open_failed\n", "text.log")
        world.step()
        with world.collector.store.transaction() as tx:
            tx.rows.tuples("INSERT INTO receipts VALUES (uuid(), '2026-05-04', 1, 0, NULL, NULL)")
            tx.rows.tuples('CREATE TABLE "odd/name" AS SELECT \'{"a": 1}\'::JSON AS j, [[1]] AS l')
        world.stop()
    (folder / ".swallowtail/review.json").write_text(MEMORY)
    backup_command(str(folder / "backup.tar"), config=folder / "swallowtail.toml")
    return folder


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "swallowtail.toml").write_text("")
    return tmp_path / "swallowtail.toml"


def edited(source, target, change):
    with tarfile.open(source) as tar:
        files = {member.name: tar.extractfile(member).read() for member in tar}
    manifest = json.loads(files.pop("manifest.json"))
    change(manifest, {table["name"]: table for table in manifest["tables"]}, files)
    with tarfile.open(target, "w") as tar:
        for name, content in {"manifest.json": json.dumps(manifest).encode(), **files}.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return target


def test_every_table_comes_back_and_the_old_store_is_kept(original, settings):
    data = settings.parent / ".swallowtail"
    data.mkdir()
    (data / "store.duckdb").write_text("damaged")
    restore_command(original / "backup.tar", config=settings)
    assert contents(data / "store.duckdb") == contents(original / ".swallowtail/store.duckdb")
    assert [kept.read_text() for kept in data.glob("store.replaced-*")] == ["damaged"]
    assert not [*data.glob("staging/*"), *original.glob(".swallowtail/staging/*")]


def test_the_memory_of_reports_comes_back_unless_the_folder_has_one(original, settings):
    memory = settings.parent / ".swallowtail/review.json"
    restore_command(original / "backup.tar", check=True, config=settings)
    assert not memory.exists()
    restore_command(original / "backup.tar", config=settings)
    assert memory.read_text() == MEMORY
    memory.write_text("of a later report")
    restore_command(original / "backup.tar", config=settings)
    assert memory.read_text() == "of a later report"


def test_a_backup_of_tables_alone_restores(original, settings):
    def as_first_released(manifest, _tables, files):
        del manifest["files"], files["review.json"]

    old = edited(original / "backup.tar", settings.parent / "old.tar", as_first_released)
    restore_command(old, config=settings)
    data = settings.parent / ".swallowtail"
    assert contents(data / "store.duckdb") == contents(original / ".swallowtail/store.duckdb")
    assert not (data / "review.json").exists()


def test_an_unreadable_memory_of_reports_does_not_stop_a_backup(world, tmp_path, capsys):
    world.log("tick")
    (world.folder / ".swallowtail/review.json").mkdir()
    with staging.scratch(tmp_path) as folder:
        backup.stage(world.collector.store, world.now, folder)
        manifest = backup.pack(folder, io.BytesIO())
    assert manifest.events == 1
    assert manifest.files == {}
    assert "review.json" in capsys.readouterr().err


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_what_root_restores_belongs_to_the_collectors_user(original, settings):
    data = settings.parent / ".swallowtail"
    data.mkdir()
    os.chown(data, 54321, 54321)
    restore_command(original / "backup.tar", config=settings)
    assert [path.name for path in data.iterdir() if path.stat().st_uid != 54321] == []


def test_the_manifest_describes_the_files(original):
    assert (original / "backup.tar").stat().st_mode & 0o777 == 0o600
    with tarfile.open(original / "backup.tar") as tar:
        manifest = json.load(tar.extractfile("manifest.json"))
        (events,) = (table for table in manifest["tables"] if table["name"] == "events")
        digest = hashlib.sha256(tar.extractfile(events["file"]).read()).hexdigest()
    assert manifest["format"] == migrations.FORMAT
    assert events["rows"] == 5
    assert events["sha256"] == digest


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda m, tables, files: files.update({"activity.parquet": b"PAR1"}), "its checksum"),
        (lambda m, tables, files: files.pop("activity.parquet"), "lacks 'activity.parquet'"),
        (lambda m, tables, files: files.update({"review.json": b"{}"}), "its checksum"),
        (lambda m, tables, files: tables["alerts"].update(rows=77), "instead of 77"),
        (lambda m, tables, files: m["tables"].remove(tables["hourly"]), 'table "hourly"'),
        (lambda m, tables, files: m.update(format=999, tables=7), "newer Swallowtail"),
        (lambda m, tables, files: m.pop("tables"), "not a backup"),
    ],
)
def test_a_bad_backup_changes_nothing(original, settings, change, complaint):
    store = settings.parent / ".swallowtail/store.duckdb"
    store.parent.mkdir()
    store.write_text("precious")
    bad = edited(original / "backup.tar", settings.parent / "bad.tar", change)
    with pytest.raises(StoreError, match=complaint):
        restore_command(bad, config=settings)
    assert store.read_text() == "precious"


@pytest.mark.parametrize("length", [0, 700, 9000])
def test_a_truncated_backup_is_refused(original, settings, length):
    cut = settings.parent / "cut.tar"
    cut.write_bytes((original / "backup.tar").read_bytes()[:length])
    with pytest.raises(StoreError, match="cannot be restored"):
        restore_command(cut, config=settings)


def test_rollups_that_disagree_with_the_events_are_refused(original, settings, capsys):
    shutil.copytree(original / ".swallowtail", settings.parent / ".swallowtail")
    with duckdb.connect(str(settings.parent / ".swallowtail/store.duckdb")) as store:
        store.execute("DELETE FROM damage; UPDATE events SET id = 99 WHERE id < 3")
        store.execute("UPDATE hourly SET events = events + 1, failures = 0")
    backup_command(f"{settings.parent}/backups/", config=settings)
    with pytest.raises(StoreError, match="--accept-inconsistent"):
        restore_command(settings.parent / "backups", config=settings)
    said = capsys.readouterr().err
    for finding in ("hourly roll", "damage roll", "nor expired: 3", "repeated", "given out again"):
        assert finding in said


def test_a_later_release_restores_and_migrates(original, tmp_path, monkeypatch):
    today = migrations.FORMAT
    scripts = migrations.scripts(today)
    change = "ALTER TABLE events RENAME COLUMN line TO line_number"
    monkeypatch.setattr(migrations, "FORMAT", today + 1)
    monkeypatch.setattr(migrations, "scripts", lambda format: [*scripts, change][:format])
    rebuilt = restore.rebuild(original / "backup.tar", tmp_path)
    with closing(Store(rebuilt.path)) as store, store.reader() as rows:
        assert rows.value("SELECT max(line_number) FROM events") == 4


def test_the_pager_works_in_the_middle_of_a_backup(world, tmp_path, monkeypatch):
    def checksum(path):
        if path.name == "events.parquet":
            pager = threading.Thread(target=world.log, args=["ledger_open_failed"])
            pager.start()
            wait_for(lambda: not pager.is_alive(), "the batch to be stored")
        return real(path)

    real = backup.checksum
    monkeypatch.setattr(backup, "checksum", checksum)
    world.log("tick")
    with staging.scratch(tmp_path) as folder, (tmp_path / "b.tar").open("wb") as out:
        backup.stage(world.collector.store, world.now, folder)
        backup.pack(folder, out)
    rebuilt = restore.rebuild(tmp_path / "b.tar", tmp_path)
    assert len(world.told()) == 1
    assert rebuilt.manifest.events == 1
    assert rebuilt.inconsistencies == []


def test_a_backup_replaces_no_file_and_needs_a_store(original, settings):
    with pytest.raises(SwallowtailError, match="--force"):
        backup_command(str(original / "backup.tar"), config=original / "swallowtail.toml")
    with pytest.raises(SwallowtailError, match="no store"):
        backup_command(str(settings.parent), config=settings)
    assert list(settings.parent.iterdir()) == [settings]


@pytest.mark.long
def test_a_backup_taken_under_load_restores_to_a_consistent_store(tmp_path):
    def write():
        with (tmp_path / "app.log").open("a") as log:
            while not enough.wait(0.02):
                for _ in range(100):
                    line = {"ts": START.isoformat(), "event": "poll_failed", "n": next(numbers)}
                    log.write(json.dumps(line) + "\n")
                log.flush()

    def stored():
        with duckdb.connect(str(tmp_path / ".swallowtail/store.duckdb"), read_only=True) as store:
            found = store.execute("SELECT (fields ->> 'n')::INTEGER FROM events ORDER BY 1")
            found = [n for (n,) in found.fetchall()]
            assert store.execute("SELECT sum(events) FROM hourly").fetchall() == [(len(found),)]
            return found

    (tmp_path / "swallowtail.toml").write_text(
        ANY_PORT + '[[sources]]\npaths = ["app.log"]\n[archive]\npath = "archive"\nevery = "1s"\n'
    )
    (tmp_path / "app.log").touch()
    enough, numbers = threading.Event(), iter(range(10**9))
    writer = threading.Thread(target=write)
    with Running(tmp_path, "--no-dashboard") as collector:
        writer.start()
        try:
            wait_for(lambda: collector.get("count"))
            call(tmp_path, "backup", "b.tar")
            query = "SELECT count(*) = (SELECT sum(events) FROM hourly), count(*) > 0 FROM events"
            assert call(tmp_path, "sql", query).stdout == "yes\tyes\n"
        finally:
            enough.set()
            writer.join()
        with pytest.raises(StoreError, match="A collector is running"):
            restore_command(tmp_path / "b.tar", config=tmp_path / "swallowtail.toml")
        wait_for(lambda: archived(tmp_path / "archive"), "the archive's first file")
        collector.kill()
    written = list(range(next(numbers)))
    call(tmp_path, "restore", "b.tar")
    at_the_backup = stored()
    assert 0 < len(at_the_backup) < len(written)
    assert at_the_backup == written[: len(at_the_backup)]
    with Running(tmp_path, "--no-dashboard"):  # the read position is of the same instant
        wait_for(lambda: len(archived(tmp_path / "archive")) >= len(written), "the archive")
    assert stored() == written
    assert sorted(archived(tmp_path / "archive", "(fields ->> 'n')::INTEGER")) == written
