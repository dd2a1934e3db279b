"""Generates a year's archive for `tests.bench.archive`, and has the product roll it up.

There are 200 hosts in 20 services and two environments, with a release of each service a week.
Of the events, 30% are successes and the rest belong to 5,000 issues of very different sizes. There
are 300 tags. One collector has four fifths of the services. A pair has the others, and each of its
two stores lacks one event in a thousand.
"""

import shutil
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, time, timedelta

import duckdb
import msgspec

from swallowtail.storage import event_columns
from swallowtail.storage.archive import layout
from swallowtail.storage.archive.cards import Card
from swallowtail.storage.archive.catalog import Catalog
from swallowtail.storage.archive.destinations import Location
from swallowtail.storage.archive.requests import Tidying
from swallowtail.storage.archive.rollups import RollupWriter
from swallowtail.storage.archive.tidying import tidy
from swallowtail.store.archive.engine import SQL_TYPES

DAYS = 365
TAGS = 300
_ALONE, _PRIMARY, _STANDBY = "c0ffee000001", "a11ce0000002", "b0b000000003"
_SHARES = {
    _ALONE: "n % 20 < 16",
    _PRIMARY: "n % 20 >= 16 AND hash(id, 7) % 1000 != 0",
    _STANDBY: "n % 20 >= 16 AND hash(id, 7) % 1000 != 1",
}
_EVENTS = f"""
CREATE TABLE day AS
SELECT n, id, time, time AS received, 'host-' || (n % 20) || '-' || seat AS host,
    'service-' || n % 20 AS service, if(seat = 0, 'staging', 'production') AS environment,
    if(is_tagged, 'step_' || n % {TAGS} || '_failed', NULL) AS tag, failure,
    if(failure, 'error', 'info') AS level, 'Could not render post ' || id % 100000 AS message,
    if(failure, 'KeyError', NULL) AS error_type, if(failure, 'kind_' || n, NULL) AS error,
    if(failure AND NOT is_tagged, 'Traceback (most recent call last):' || chr(10)
        || '  File "/srv/app/views.py", line 40, in render_' || n || chr(10) || 'KeyError: 1',
        NULL) AS traceback,
    'v2:' || printf('%016x', hash(n)) AS fingerprint, if(failure, 'I' || n, NULL) AS issue,
    '{{"user":' || hash(id, 5) % 50000 || '}}' AS fields, '1.' || ($day + n % 20) // 7 AS version,
    1 AS weight, '/var/log/app.log' AS source, id AS line, false AS cut, 'default' AS owner,
    'ship:' || host AS feed, false AS contention, false AS unstamped
FROM (
    SELECT range AS id, hash(id, 1) % 10 AS seat, hash(id, 2) % 10 >= 3 AS failure,
        $midnight + to_microseconds(((id - $first) / $count * 86400e6)::BIGINT) AS time,
        floor(pow(if(failure, 5001, {TAGS}), hash(id) % 1000000 / 1e6))::BIGINT AS n,
        NOT failure OR n % 2 = 0 AS is_tagged
    FROM range($first, $first + $count)
)
"""


def build(folder, events):
    """Fill `folder/archive`, going on from where an earlier call ended. Return when it ends."""
    plan = folder / f"end-of-{events}-events"
    if not plan.exists():
        if any(folder.iterdir()):
            raise SystemExit(f"{folder} holds something else. Name an empty folder.")
        plan.write_text(datetime.combine(datetime.now(UTC), time(), UTC).isoformat())
    end = datetime.fromisoformat(plan.read_text())
    with ProcessPoolExecutor() as pool:
        days = [pool.submit(_build_day, folder, events, end, day) for day in range(DAYS)]
        for each in days:
            each.result()
    location = Location("input", str(folder / "archive"))
    # This adds the months. The days' rollups have just been written, and need no check.
    tidied = tidy(Tidying(location, folder, folder, _ALONE, events, end, checked_ns=1 << 63))
    assert not tidied.damaged
    return end


def _build_day(folder, events, end, number):
    """Write and tidy one day in an archive of its own, and then move it into the whole."""
    midnight = end - timedelta(days=DAYS - number)
    day = midnight.date()
    done = folder / "done" / str(day)
    if done.exists():
        return
    work = folder / f"work-{day}"
    shutil.rmtree(work, ignore_errors=True)
    archive = work / "archive"
    _write_cards(archive, end)
    first, after = (1 + events * each // DAYS for each in (number, number + 1))
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        values = {"day": number, "first": first, "count": after - first}
        connection.execute(_EVENTS, values | {"midnight": midnight.replace(tzinfo=None)})
        for store, share in _SHARES.items():
            path = archive / layout.EventFile(day, store, first, after - 1, store == _STANDBY).name
            path.parent.mkdir(parents=True, exist_ok=True)
            rows = connection.sql(f"SELECT *, '{store}' AS store FROM day WHERE {share}")
            rows.project(_columns(rows.columns)).write_parquet(str(path), compression="zstd")
    request = Tidying(Location("input", str(archive)), work, work, _ALONE, events, end)
    destination = request.location.open()
    RollupWriter(destination, Catalog(destination), request).update_days()
    for path in [each for each in archive.rglob("*") if each.is_file()]:
        target = folder / path.relative_to(work)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
    shutil.rmtree(work)
    done.parent.mkdir(exist_ok=True)
    done.touch()


def _columns(given):
    columns = []
    for column in event_columns.schema(archived=True):
        value = f'"{column.name}"' if column.name in given else "NULL"
        kind = SQL_TYPES[column.type].replace("TIMESTAMP", "TIMESTAMPTZ")
        columns.append(f'{value}::{kind} AS "{column.name}"')
    return ", ".join(columns)


def _write_cards(archive, end):
    (archive / layout.STORES).mkdir(parents=True, exist_ok=True)
    for store in _SHARES:
        peers = [_STANDBY] if store == _PRIMARY else []
        card = Card(store=store, collector=store, since=end, fresh_as_of=end, peers=peers)
        (archive / layout.card(store)).write_bytes(msgspec.json.encode(card))
