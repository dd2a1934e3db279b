"""The same bytes again: when they are a new failure, and when they are an old file."""

import gzip
import os
import shutil
from datetime import timedelta

import pytest

from tests.support.world import SETTINGS

pytestmark = pytest.mark.long

LOUD = b"ledger_open_failed disk full\n"
FRAMES = b'  File "/srv/app/jobs.py", line 7, in run\n    step()\n' * 30
TRACEBACK = b"Traceback (most recent call last):\n" + FRAMES + b"KeyError: 'sku'\n"
STAMPED = b"2026-05-04 11:59:00,123 ERROR app: ledger_open_failed\n" + TRACEBACK


def names(world):
    return [os.path.basename(event["source"]) for event in world.events()]


def write_later(path, data, after_ns):
    """Write until the file's time has moved on, since that clock ticks in milliseconds."""
    path.write_bytes(data)
    while path.stat().st_mtime_ns < after_ns + 20_000_000:
        path.write_bytes(data)


def overwrite(path, data):
    write_later(path, data, path.stat().st_mtime_ns)


@pytest.mark.parametrize("when", ["at once", "later", "while stopped"])
@pytest.mark.parametrize(
    ("old", "new", "more"),
    [
        ("billing.log", "payroll.log", b""),
        ("billing.log", "payroll.log", b"done\n"),
        ("job-2026-05-01.log", "job-2026-05-02.log", b""),
        ("monday/job.log", "tuesday/job.log", b""),
    ],
)
def test_a_file_that_is_no_rotation_of_a_deleted_one_is_new(world, old, new, more, when):
    world.configure(SETTINGS.replace("*.log", "**/*.log"))
    old, new = world.logs / old, world.logs / new
    for path in (old, new):
        path.parent.mkdir(exist_ok=True)
    old.write_bytes(TRACEBACK)
    world.start()
    if when == "while stopped":
        world.stop()
    written = old.stat().st_mtime_ns
    old.unlink()
    if when == "later":
        world.advance(minutes=3, every=timedelta(minutes=1))
    write_later(new, TRACEBACK + more, written)
    world.advance(minutes=1)
    world.restart()
    assert [event["source"] for event in world.events()] == [str(old), str(new)]


def rename_and_append(old, new):
    old.rename(new)
    with new.open("ab") as file:
        file.write(b"INFO:app:done\n")


def move_across_disks(old, new):
    shutil.copy2(old, new)
    old.unlink()


def pack_into_another_folder(old, new):
    (new.parent / "old").mkdir()
    packed = gzip.compress(old.read_bytes())
    write_later(new.parent / "old" / f"{old.name}.1.gz", packed, old.stat().st_mtime_ns)
    old.unlink()


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
@pytest.mark.parametrize("move", [rename_and_append, move_across_disks, pack_into_another_folder])
def test_a_file_that_only_moved_is_not_read_again(world, move, running):
    world.configure(SETTINGS.replace("*.log", "**/*"))
    world.write(TRACEBACK, "billing.log")
    world.start()
    if not running:
        world.stop()
    move(world.logs / "billing.log", world.logs / "kept.log")
    world.step()
    assert len(world.events()) == 1


def test_lines_with_their_own_times_are_the_same_events_under_any_name(world):
    world.write(STAMPED, "billing.log")
    world.start()
    written = (world.logs / "billing.log").stat().st_mtime_ns
    (world.logs / "billing.log").unlink()
    write_later(world.logs / "saved.log", STAMPED, written)
    world.step()
    assert names(world) == ["billing.log"]


def replace(path, data):
    written = path.stat().st_mtime_ns
    path.unlink()
    write_later(path, data, written)


@pytest.mark.parametrize(
    ("name", "data", "rewrite", "running"),
    [
        ("job.log", LOUD, overwrite, True),
        ("job.log", LOUD, overwrite, False),
        ("job.log", LOUD, replace, True),
        ("job.log", LOUD, replace, False),
        ("job.log", TRACEBACK, overwrite, True),
        ("job.log", b"03:00:00 ERROR " + LOUD, overwrite, True),
        ("job.log", b"3:00AM ERROR " + LOUD, overwrite, True),
        ("job-2026-05-04.log", LOUD, overwrite, True),
    ],
    ids=[
        "echo",
        "stopped",
        "replaced",
        "replaced and stopped",
        "long",
        "no date",
        "AM",
        "dated name",
    ],
)
def test_each_rewrite_of_unstamped_lines_is_an_event(world, name, data, rewrite, running):
    world.write(data, name)
    world.start()
    for _ in range(2):
        if not running:
            world.stop()
        rewrite(world.logs / name, data)
        world.advance(seconds=4)
    world.restart()
    assert names(world) == [name] * 3
    assert world.gaps() == []


def test_a_long_unstamped_file_that_was_seen_empty_is_new(world):
    world.write(TRACEBACK, "job.log")
    world.start()
    overwrite(world.logs / "job.log", b"")
    world.step()
    overwrite(world.logs / "job.log", TRACEBACK)
    world.step()
    assert names(world) == ["job.log"] * 2


def test_a_rewrite_of_stamped_lines_adds_nothing(world):
    world.write(STAMPED, "job.log")
    world.start()
    overwrite(world.logs / "job.log", STAMPED)
    world.step()
    assert names(world) == ["job.log"]


@pytest.mark.parametrize("copies", [1, 400], ids=["short", "long, and read by another"])
def test_a_touch_is_no_rewrite(world, copies):
    log = world.logs / "job.log"
    log.write_bytes(LOUD * copies)
    world.start()
    written = log.stat().st_mtime_ns
    while log.stat().st_mtime_ns < written + 20_000_000:
        log.touch()
    if copies > 1:
        log.read_bytes()
    world.step()
    assert len(world.events()) == copies


def test_a_rewrite_after_copy_and_truncate_is_one_more_event(world):
    log = world.logs / "job.log"
    log.write_bytes(LOUD)
    world.start()
    shutil.copy(log, f"{log}.1")
    overwrite(log, LOUD)
    world.step()
    world.restart()
    assert names(world) == ["job.log"] * 2
