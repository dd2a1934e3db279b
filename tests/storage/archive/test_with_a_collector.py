"""The archive's own processes, as a collector starts them."""

import json
import tarfile
import threading
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from swallowtail.common.errors import ArchiveError, ConfigError
from swallowtail.config_loader import ConfigFiles
from swallowtail.runtime.maintenance import Maintenance
from swallowtail.runtime.tidier import Tidier
from swallowtail.storage.archive.reader import open_archive
from swallowtail.store.database import Store
from swallowtail.store.files import set_aside
from tests.history.support import collector, write_archive
from tests.pair.two_worlds import TwoWorlds
from tests.storage.archive.support import PRIMARY, Archive
from tests.storage.support import archived
from tests.storage.test_archive import ARCHIVE, NUMBER, log
from tests.store.test_released import RELEASED
from tests.support import wait_for

# Stands in for Spark's client, as far as the first call to a server that never answers.
HANGING_CLIENT = """
import os, signal, pathlib
pathlib.Path(__file__).with_name("pid").write_text(str(os.getpid()))
while True:
    signal.pause()
"""


def tidy(world):
    Tidier(world.collector, threading.Event()).step()
    world.step()


def configured(folder, settings=""):
    (folder / "swallowtail.toml").write_text(f'[archive]\npath = "archive"\n{settings}')
    return ConfigFiles.at(folder / "swallowtail.toml").load()


def with_client(folder, monkeypatch, source):
    (folder / "pyspark").mkdir()
    (folder / "pyspark/__init__.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(folder))


@pytest.mark.long
def test_a_new_store_adds_only_what_the_compacted_files_lack(world, maintain):
    world.configure(ARCHIVE)
    folder = world.folder / "archive"
    for first in (0, 2, 4):
        log(world, range(first, first + 2))
        maintain()
    world.advance(days=1)
    tidy(world)
    assert len(list(folder.glob("*/*.parquet"))) == 2
    store = world.collector.store.path
    world.stop()
    set_aside(store, store.with_name("old.duckdb"))
    log(world, range(6, 8))
    maintain()
    assert sorted(archived(folder, NUMBER)) == list(range(8))
    with open_archive(world.collector.config) as archive:
        assert archive.ask("SELECT sum(events) AS n FROM daily").to_pylist() == [{"n": 8}]
        assert sorted(each.is_replaced for each in archive.provenance.stores) == [False, True]


@pytest.mark.long
def test_two_collectors_that_run_side_by_side_keep_their_identical_events(tmp_path, inbox):
    worlds = [collector(tmp_path / name, inbox, tmp_path / "archive") for name in "ab"]
    for world in worlds:
        world.step()
        Maintenance(world.collector).step()  # it begins
    for world in worlds:
        world.log("tick", ts="2026-05-01T00:00:00Z")
        write_archive(world)
        world.stop()
    assert archived(tmp_path / "archive", "message") == ["tick", "tick"]


@pytest.mark.long
def test_damage_is_an_alert_until_the_file_is_mended(world, maintain):
    world.configure(ARCHIVE)
    log(world, [0])
    maintain()
    (file,) = world.folder.glob("archive/*/*.parquet")
    sound = file.read_bytes()
    file.write_bytes(sound[:-9])
    tidier = Tidier(world.collector, threading.Event())
    tidier.step()
    world.advance(minutes=1)
    assert file.name in world.alert("pipeline")["summary"]
    file.write_bytes(sound)
    tidier.step()
    world.advance(minutes=1)
    assert world.alert("pipeline")["state"] == "resolved"


@pytest.mark.long
def test_a_quiet_store_is_fresh_and_one_that_holds_events_back_is_not(world, maintain):
    world.configure(ARCHIVE)
    log(world, [0])
    maintain()
    world.advance(minutes=61)
    maintain()
    archive = Archive(world.folder, world.folder / "archive")
    (store,) = archive.open().answerer.provenance().stores
    assert store.fresh_as_of == world.now
    world.advance(minutes=55)
    world.write("2026-05-04 12:00:00,000 ERROR app ledger_open_failed\n")  # it may still grow
    world.step()
    world.advance(minutes=6)
    maintain()
    (store,) = archive.open().answerer.provenance().stores
    assert store.fresh_as_of == world.now - timedelta(minutes=6)


@pytest.mark.long
def test_a_released_archive_is_read_as_it_is_and_rolled_up(world, maintain):
    with tarfile.open(RELEASED / "1.folder.tar.xz") as tar:
        tar.extractall(world.folder, filter="data")
    listed = json.loads((world.folder / "listed.json").read_text())
    messages = [each["message"] for each in listed["store"]["events"]]
    archive = Archive(world.folder, world.folder / "archive")
    reader = archive.open()
    assert reader.messages() == sorted(messages[:5])
    assert reader.total() == 5
    world.now = datetime.fromisoformat(listed["now"]) + timedelta(days=1)
    world.configure(ARCHIVE)
    world.open()
    maintain()
    tidy(world)
    assert len(archive.files("_rollups/*.daily")) == 2
    reader = archive.open()
    assert reader.messages() == sorted(messages)
    assert reader.total() == len(messages)


@pytest.mark.long
def test_a_pair_is_learnt_over_its_link_and_nobody_counts_it_twice(tmp_path, inbox):
    archive = Archive(tmp_path, tmp_path / "archive")
    with (
        closing(Store(None)) as first,
        closing(Store(None)) as second,
        closing(TwoWorlds(tmp_path, inbox, (first, second))) as pair,
    ):

        def write(*members):
            pair.skip(minutes=61)
            for member in members:
                Maintenance(member.collector).step()

        pair.start(f'[archive]\npath = "{archive.folder}"\n')
        write(*pair.both)
        for member in pair.both:
            (member.logs / "app.log").unlink()
            (member.logs / "app.log").symlink_to(tmp_path / "app.log")
        pair.log("tick", only=pair.primary)
        write(pair.standby)
        tidy(pair.standby)
        assert archive.as_users_read_it() == ["tick"]
        write(pair.primary)
        assert archive.as_users_read_it() == ["tick"]
        assert archive.open().total() == 1


@pytest.mark.long
def test_an_engine_that_hangs_is_an_error_and_its_process_ends(archive, tmp_path, monkeypatch):
    archive.write(PRIMARY, "a")
    with_client(tmp_path, monkeypatch, HANGING_CLIENT)
    config = configured(tmp_path, 'engine = "sc://127.0.0.1:1"\ntimeout = "3s"')
    with pytest.raises(ArchiveError, match=r"Spark gave no answer .* 3 s"), open_archive(config):
        pass
    pid = tmp_path / "pyspark/pid"
    if pid.exists():  # on a slow machine it does not get that far
        wait_for(lambda: not Path("/proc", pid.read_text() or "none").exists())


@pytest.mark.long
def test_a_missing_client_is_named_and_the_token_is_not(archive, tmp_path, monkeypatch):
    archive.write(PRIMARY, "a")
    with_client(tmp_path, monkeypatch, "raise ImportError")
    config = configured(tmp_path, 'engine = "sc://127.0.0.1:1/;token=hunter2"')
    with pytest.raises(ArchiveError, match=r"\.\[spark\]") as raised, open_archive(config):
        pass
    assert "hunter2" not in f"{raised.value} {config}"


@pytest.mark.parametrize("engine", ["spark://host:7077", "host:15002", "sc://", "sc://a:1/path"])
def test_an_engine_that_is_not_spark_connect_is_refused(tmp_path, engine):
    with pytest.raises(ConfigError, match="sc://host:15002"):
        configured(tmp_path, f'engine = "{engine}"')
