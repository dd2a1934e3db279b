"""The real journalctl, on journal files that the test makes."""

import os
import re
import struct
import subprocess
from datetime import timedelta

import pytest

from swallowtail.model.reading import Cursor
from tests.support import program, wait_for
from tests.support.processes import swallowtail
from tests.support.world import START

pytestmark = pytest.mark.long

DIRECTORY = '[[sources]]\ntype = "journal"\ndirectory = "journal"\nunits = ["forum.service"]'
SYSTEM = '[[sources]]\ntype = "journal"\nunits = ["forum.service"]'


class Journals:
    """A folder of journal files, written as a central log host writes them."""

    def __init__(self, folder):
        self.folder = folder
        self._importer = program("systemd-journal-remote")
        self._count = 0
        folder.mkdir()

    def record(self, *messages, host="web-2", boot="a", at=START, file=None, **fields):
        entries = ""
        for message in messages:
            self._count += 1
            entry = {
                "__REALTIME_TIMESTAMP": int(at.timestamp()) * 10**6 + self._count,
                "__MONOTONIC_TIMESTAMP": self._count,
                "_BOOT_ID": boot * 32,
                "_HOSTNAME": host,
                "_SYSTEMD_UNIT": "forum.service",
                "MESSAGE": message,
            }
            entries += "".join(f"{key}={value}\n" for key, value in (entry | fields).items()) + "\n"
        command = [self._importer, "-o", self.folder / (file or f"remote-{host}.journal"), "-"]
        subprocess.run(command, input=entries.encode(), check=True, capture_output=True)

    def rotate(self, name="remote-web-2.journal"):
        """Archive a file, and begin one that carries on its sequence. Return the archive."""
        live = self.folder / name
        archived = self.folder / f"{live.stem}@{self._count}.journal"
        with live.rename(archived).open("r+b") as file:
            header = file.read(208)
            file.seek(16)
            file.write(b"\2")
        subprocess.run(
            [self._importer, "-o", live, "-"], input=b"", check=True, capture_output=True
        )
        with live.open("r+b") as file:
            for start, end in ((72, 88), (160, 168)):  # the sequence's id, and its last number
                file.seek(start)
                file.write(header[start:end])
        assert struct.unpack_from("<Q", live.read_bytes(), 152) == (0,)
        return archived


@pytest.fixture
def journals(world, monkeypatch):
    program("journalctl")
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/lib/systemd:/lib/systemd")
    world.configure(DIRECTORY)
    return Journals(world.folder / "journal")


@pytest.fixture(params=["directory", "system"])
def either(request, world, journals, monkeypatch):
    """For "system", a journalctl whose own journal is that folder, and which acts as 250 does."""
    if request.param == "system":
        script = world.folder / "bin" / "journalctl"
        script.parent.mkdir()
        script.write_text(
            '#!/bin/sh\ncase "$*" in *--merge*--follow*|*--follow*--merge*) exit 1;; esac\n'
            f'exec {program("journalctl")} --directory={journals.folder} "$@"\n'
        )
        script.chmod(0o755)
        monkeypatch.setenv("PATH", f"{script.parent}:{os.environ['PATH']}")
        world.configure(SYSTEM)
    return journals


def stored(world, count):
    wait_for(lambda: world.step() or len(world.events()) >= count)
    return world.events()


def tags(world, count):
    return [event["tag"].removesuffix("_failed") for event in stored(world, count)]


def catch_up(world):
    wait_for(lambda: world.step() or not world.collector.reader.is_catching_up)


def gaps(world):
    return [gap["reason"] for gap in world.gaps()]


def test_it_follows_and_resumes_from_the_saved_cursor(world, either):
    either.record("one_failed", "Traceback (most recent call last):", '  File "a.py", line 1')
    either.record("elsewhere_failed", _SYSTEMD_UNIT="other.service")
    stored(world, 1)
    either.record("KeyError: 1", "two_failed pad=" + "x" * 5000)
    first = stored(world, 2)[0]
    assert first["error_type"] == "KeyError"
    assert first["host"] == "web-2"
    assert first["service"] == "forum"
    world.stop()
    either.record("three_failed")
    stored(world, 3)
    either.record("four_failed")
    assert tags(world, 4) == ["one", "two", "three", "four"]


def test_entries_on_both_sides_of_a_reboot_are_read(world, either):
    either.record("one_failed")
    stored(world, 1)
    world.stop()
    either.record("two_failed", "three_failed")
    either.record("four_failed", boot="b", at=START - timedelta(minutes=5))
    stored(world, 4)
    either.record("five_failed", boot="b")
    assert tags(world, 5) == ["one", "two", "three", "four", "five"]
    assert gaps(world) == []


def test_a_unit_that_has_not_written_since_the_reboot_is_followed(world, either):
    either.record("one_failed")
    either.record("booted", boot="b", _SYSTEMD_UNIT="init.scope")
    stored(world, 1)
    catch_up(world)
    either.record("two_failed", boot="b")
    assert tags(world, 2) == ["one", "two"]


def test_every_host_in_a_directory_is_read_however_late_its_entries_come(world, journals):
    late = START - timedelta(minutes=30)
    journals.record("one_failed", host="web-1", boot="b", at=late)
    journals.record("two_failed")
    stored(world, 2)
    journals.record("three_failed", host="web-1", boot="b", at=late)
    stored(world, 3)
    world.stop()
    journals.record("four_failed", host="web-1", boot="c", at=late)
    stored(world, 4)
    journals.record("five_failed", host="web-3", boot="d", at=late)
    assert sorted(tags(world, 5)) == ["five", "four", "one", "three", "two"]
    assert gaps(world) == []


def test_a_rotation_loses_and_repeats_nothing(world, either):
    either.record("one_failed")
    stored(world, 1)
    either.record("two_failed")
    either.rotate()
    either.record("three_failed")
    assert tags(world, 3) == ["one", "two", "three"]
    assert gaps(world) == []


@pytest.mark.parametrize("unread", [0, 2])
def test_a_vacuum_is_a_gap_if_it_took_unread_entries(world, either, unread):
    either.record("one_failed", file="system.journal")
    stored(world, 1)
    world.stop()
    either.record(*["lost_failed"] * unread, file="system.journal")
    either.rotate("system.journal").unlink()
    later = START + timedelta(days=1)
    either.record("two_failed", "three_failed", file="system.journal", at=later)
    assert tags(world, 3) == ["one", "two", "three"]
    assert len(gaps(world)) == bool(unread)


def test_the_vacuum_of_a_quiet_units_last_entry_is_no_gap(world, either):
    either.record("one_failed", file="system.journal")
    stored(world, 1)
    catch_up(world)
    world.advance(days=1)
    others = {"file": "system.journal", "at": world.now, "_SYSTEMD_UNIT": "other.service"}
    either.record("busy", "busy", **others)
    archived = either.rotate("system.journal")
    either.record("busy", **others)
    world.advance(days=1)
    world.restart()
    catch_up(world)
    world.stop()
    archived.unlink()
    either.record("two_failed", file="system.journal", at=world.now)
    assert tags(world, 2) == ["one", "two"]
    assert gaps(world) == []


def test_a_missing_file_between_others_is_a_gap_with_its_size(world, journals):
    journals.record("one_failed")
    stored(world, 1)
    world.stop()
    journals.rotate()
    journals.record("lost_failed", "lost_failed")
    journals.rotate().unlink()
    journals.record("two_failed")
    assert tags(world, 2) == ["one", "two"]
    assert gaps(world) == ["journal entries were removed before they were read, 2 at most"]


def test_a_hosts_journal_that_is_replaced_while_nothing_runs_is_a_gap(world, journals):
    journals.record("one_failed")
    stored(world, 1)
    world.stop()
    journals.record("lost_failed")
    (journals.folder / "remote-web-2.journal").unlink()
    journals.record("two_failed")
    assert tags(world, 2) == ["one", "two"]
    assert len(gaps(world)) == 1


def test_one_cursor_for_a_whole_directory_is_carried_on(world, journals):
    """Format 1 stores hold such a cursor."""
    journals.record("old_failed", host="web-1", boot="b")
    journals.record("old_failed")
    command = ["journalctl", f"--directory={journals.folder}", "--lines=1", "--show-cursor"]
    bookmark = re.search(r"cursor: (\S+)", subprocess.check_output(command, text=True))[1]
    journals.record("one_failed", host="web-1", boot="b")
    journals.record("two_failed")
    world.open()
    name = world.collector.config.sources[0].patterns[0]
    saved = Cursor(id=name, family=name, pattern=name, path=name, bookmark=bookmark)
    with world.collector.store.transaction() as tx:
        tx.rows.insert("cursors", [saved])
    world.restart()
    catch_up(world)
    world.restart()
    catch_up(world)
    assert sorted(tags(world, 2)) == ["one", "two"]


def test_a_busy_journal_is_live_once_its_backlog_is_read(world, either):
    either.record("old_failed", at=START - timedelta(days=5))
    stored(world, 1)
    catch_up(world)
    assert world.ledger("forum.service")["last_write"].startswith("2026-04-29")
    either.record("new_failed")
    stored(world, 2)
    with world.collector.store.reader() as rows:
        assert rows.tuples("SELECT catch_up FROM events ORDER BY id") == [(True,), (False,)]


def test_a_containers_priority_is_no_level(world, journals):
    journals.record("Listening on port 80", PRIORITY=3, CONTAINER_NAME="web", CONTAINER_ID="ab")
    journals.record("The disk is full", PRIORITY=3)
    assert [event["message"] for event in stored(world, 1)] == ["The disk is full"]


def test_a_file_that_is_cut_short_is_shown_and_costs_no_other(world, journals):
    journals.record("lost_failed", host="web-1", boot="b")
    os.truncate(journals.folder / "remote-web-1.journal", 4096)
    journals.record("one_failed")
    assert tags(world, 1) == ["one"]
    assert "remote-web-1.journal" in world.ledger("forum.service")["error"]


def test_ingest_reads_every_host_once(world, journals):
    journals.record("one_failed", host="web-1", boot="b")
    journals.record("two_failed")
    assert "kept 2 events" in swallowtail(world.folder, "ingest").stderr
    journals.record("three_failed", host="web-1", boot="b", at=START - timedelta(minutes=5))
    assert "kept 1 event" in swallowtail(world.folder, "ingest").stderr


def test_a_missing_directory_is_shown(world):
    world.configure(DIRECTORY)
    world.start()
    assert "No such file" in world.ledger("forum.service")["error"]


def test_a_missing_journalctl_is_shown(world, monkeypatch):
    monkeypatch.setenv("PATH", "")
    world.configure('[[sources]]\ntype = "journal"')
    world.start()
    wait_for(lambda: world.step() or world.status()["problems"])
    assert "journalctl cannot be started" in world.status()["problems"][0]
