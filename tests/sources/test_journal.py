"""The real journalctl, on journal files that the test makes."""

import os
import subprocess

import pytest

from tests.support import program, wait_for


@pytest.fixture
def record(world, monkeypatch):
    program("journalctl")
    monkeypatch.setenv("PATH", os.environ["PATH"] + ":/usr/lib/systemd:/lib/systemd")
    importer = program("systemd-journal-remote")
    (world.folder / "journal").mkdir()
    world.configure(
        '[[sources]]\ntype = "journal"\ndirectory = "journal"\nunits = ["forum.service"]'
    )
    count = 0

    def record(*messages, unit="forum.service"):
        nonlocal count
        entries = ""
        for message in messages:
            count += 1
            entries += (
                f"__REALTIME_TIMESTAMP={1777896000_000000 + count}\n__MONOTONIC_TIMESTAMP={count}\n"
            )
            entries += (
                f"_BOOT_ID={'a' * 32}\n_HOSTNAME=web-2\n_SYSTEMD_UNIT={unit}\nMESSAGE={message}\n\n"
            )
        output = world.folder / "journal" / "remote.journal"
        subprocess.run(
            [importer, "-o", output, "-"], input=entries.encode(), check=True, capture_output=True
        )

    return record


def stored(world, count):
    wait_for(lambda: world.step() or len(world.events()) >= count)
    return world.events()


def test_it_follows_and_resumes_from_the_saved_cursor(world, record):
    record(
        "one_failed", "Traceback (most recent call last):", '  File "a.py", line 1', "KeyError: 1"
    )
    record("elsewhere_failed", unit="other.service")
    record("two_failed pad=" + "x" * 5000)
    first = stored(world, 2)[0]
    assert (first["error_type"], first["host"], first["service"]) == ("KeyError", "web-2", "forum")
    world.stop()
    record("three_failed")
    stored(world, 3)
    record("four_failed")
    assert [event["tag"] for event in stored(world, 4)] == [
        f"{n}_failed" for n in ("one", "two", "three", "four")
    ]


def test_a_missing_journalctl_is_shown(world, monkeypatch):
    monkeypatch.setenv("PATH", "")
    world.configure('[[sources]]\ntype = "journal"')
    world.start()
    assert "journalctl cannot be started" in world.status()["problems"][0]
