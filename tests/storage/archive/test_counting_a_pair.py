import shutil
from datetime import timedelta

import pytest

from swallowtail.store.archive import relations
from tests.storage.archive.support import NOON, OTHER, PRIMARY, STANDBY

TRACE = 'Traceback (most recent call last):\n  File "a.py", line 1\nOSError: full'


def logged(message, line, **more):
    return {"message": message, "line": line, "source": "/l/app.log", "feed": "ship:web-1"} | more


def arrived(message, seconds):
    return {"message": message, "unstamped": True, "time": NOON + timedelta(seconds=seconds)}


def fill(archive):
    """Write every kind of copy, and return the messages that are to be counted."""
    piped = {"source": "stdin", "unstamped": True}
    archive.write(
        PRIMARY,
        *(logged("both", 1), logged("primary only", 2), logged("stub", 4), logged("rotated", 5)),
        *(logged("both", 6), logged("piped", 1, **piped), "thrice", "thrice", "otlp to primary"),
        *(arrived("no time", 0), arrived("no time", 1), arrived("hours apart", 0)),
    )
    archive.write(
        STANDBY,
        *(logged("both", 1), logged("standby only", 3), logged("grown", 4, traceback=TRACE)),
        *(logged("rotated", 5, source="/l/app.log.1.gz"), logged("both", 6)),
        logged("piped", 1, **piped, time=NOON + timedelta(seconds=60)),
        *("thrice", "thrice", "thrice", "otlp to standby"),
        *(arrived("no time", 0.3), arrived("no time", 9), arrived("hours apart", 7200)),
    )
    archive.write(OTHER, logged("both", 1), "thrice")
    archive.pair()
    return sorted(
        [
            *("both", "both", "primary only", "standby only", "grown", "rotated"),
            *("piped", "piped", "thrice", "thrice", "thrice", "otlp to primary", "otlp to standby"),
            *("no time", "no time", "hours apart", "hours apart"),
            *("both", "thrice"),  # the unrelated collector's
        ]
    )


def test_a_pairs_events_count_once_with_or_without_rollups(anywhere):
    expected = fill(anywhere)
    before = anywhere.open()
    assert before.messages() == expected
    assert before.total("daily") == len(expected)
    assert anywhere.tidy().rolled_up == 2
    after = anywhere.open()
    assert after.messages() == expected
    assert after.total("daily") == after.total("hourly") == len(expected)
    # Users read the primary's copy, even where the standby's is fuller.
    assert anywhere.as_users_read_it() == sorted(each.replace("grown", "stub") for each in expected)


@pytest.mark.long
def test_stores_are_a_pair_only_from_their_first_contact(archive):
    archive.write(PRIMARY, "same")
    archive.write(STANDBY, "same")
    archive.tidy()
    assert archive.open().total() == 2
    archive.pair()
    assert archive.open().total() == 1
    archive.tidy()
    assert archive.as_users_read_it() == ["same"]
    assert len(archive.files("_rollups/*.daily")) == 1


def test_a_restored_primary_joins_the_same_pair(archive):
    archive.write(PRIMARY, "before")
    archive.write(OTHER, "after")
    archive.write(STANDBY, "before", "after")
    archive.pair(PRIMARY, STANDBY)
    archive.pair(OTHER, STANDBY)
    reader = archive.open()
    assert reader.messages() == ["after", "before"]
    assert len({each.pair for each in reader.answerer.provenance().stores}) == 1


@pytest.mark.long
def test_a_rollup_holds_what_the_events_would_answer(archive):
    fill(archive)
    archive.write(PRIMARY, {"message": "ok", "failure": False, "weight": 7, "issue": None})
    archive.write(PRIMARY, {"message": "echo", "weight": 0, "time": NOON + timedelta(hours=3)})
    archive.tidy()
    queries = [f"SELECT * FROM {name} ORDER BY ALL" for name in ("events", *relations.ROLLUPS)]
    rolled_up = list(map(archive.open().rows, queries))
    shutil.rmtree(archive.folder / "_rollups")
    assert all(rolled_up)
    assert list(map(archive.open().rows, queries)) == rolled_up
