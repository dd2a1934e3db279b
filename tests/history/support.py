"""A shop's month of logs, collectors that archive them, and ways to ask the archive."""

import json
import random
from contextlib import contextmanager
from datetime import timedelta

from swallowtail.api.history import archive_backend
from swallowtail.cli.access import LocalAccess
from swallowtail.config_loader import ConfigFiles
from swallowtail.runtime.maintenance import Maintenance
from swallowtail.storage.archive import progress
from tests.support.json_api import JsonApi
from tests.support.world import SETTINGS, START, World

TRACE = """Traceback (most recent call last):
  File "/app/shop/cart.py", line 12, in {function}
    return prices[sku]
KeyError: {key}"""
ARCHIVED_AT = START + timedelta(minutes=61)
MALFORMED = "database disk image is malformed"


def crash(function, key=7):
    trace = TRACE.format(function=function, key=key)
    return {"level": "error", "message": "Crashed", "exception": trace}


def line(time, **record):
    return json.dumps({"ts": time.isoformat(), **record}) + "\n"


def month_of_logs(now=START, days=12, seed=1):
    """Return seeded records of every sort, as (time, fields), in order of time."""
    chance = random.Random(seed)
    sorts = [
        (20, {"event": "tick"}),
        (12, {"event": "logo_fetch_failed", "level": "warning", "error": "timed out"}),
        (3, {"event": "logo_fetch_failed", "level": "info", "ok": True}),
        (
            2,
            {
                "event": "ledger_open_failed",
                "level": "error",
                "error": "No Église Ledger, it's gone",
            },
        ),
        (3, {"event": "stray_failed", "level": "error", "occurrences": 5}),
        (9, crash("price")),
        (5, crash("checkout")),
        (4, {"level": "warning", "message": "Could not reach the mirror"}),
    ]
    weights, records = zip(*sorts, strict=True)
    logs = []
    for _ in range(700):
        age = timedelta(days=days) * chance.random()
        is_new = age < timedelta(days=3)
        (record,) = chance.choices(records, weights)
        if is_new and chance.random() < 0.1:
            record = crash("refund")
        place = {
            "host": chance.choice(["web-1", "web-2", "web-3"]),
            "service": chance.choice(["shop", "shop", "billing"]),
            "env": chance.choice(["production", "production", "staging", None]),
            "version": chance.choice(["2.0" if is_new else "1.9"] * 5 + [None]),
        }
        logs.append((now - age, record | {key: value for key, value in place.items() if value}))
    for ago, host in ((9, "web-1"), (2, "web-2")):
        began = now - timedelta(days=ago)
        place = {"level": "error", "message": "Query failed", "host": host, "db": "/srv/a.db"}
        for minute in range(3):
            logs.append((began + timedelta(minutes=minute), place | {"error": MALFORMED}))
        logs.append((began + timedelta(minutes=4), place | {"error": "database is locked"}))
    logs.append((now + timedelta(hours=5), crash("price") | {"host": "fast-clock"}))
    logs.append((now + timedelta(days=900), crash("price") | {"host": "wrong-year"}))
    return sorted(logs, key=lambda each: each[0])


def collector(folder, inbox, archive, settings=""):
    """Return a world whose collector writes to the archive."""
    folder.mkdir()
    world = World(folder, inbox)
    world.configure(f'{SETTINGS}[archive]\npath = "{archive}"\n{settings}')
    return world


def feed(world, logs):
    world.write("".join(line(time, **record) for time, record in logs))
    world.step()


def write_archive(world):
    """Let an hour pass, and have the collector archive all that it holds."""
    world.advance(minutes=61)
    maintenance = Maintenance(world.collector)
    while maintenance.step():
        pass


@contextmanager
def archive_api(folder, now=ARCHIVED_AT):
    """Yield the API as one opening of the archive that a folder's settings name answers it."""
    config = ConfigFiles.at(folder / "swallowtail.toml").load()
    with archive_backend(config, lambda: now) as backend:
        yield JsonApi(LocalAccess(backend))


def write_fleet(folder, inbox, archive):
    """Have a pair and a third collector archive these logs. Each numbers its issues otherwise.

    | Seen by | Host | What |
    | --- | --- | --- |
    | the standby alone | web-2 | `refund` crashes once |
    | the pair | web-1 | `price` crashes 3 times, `checkout` twice; corruption |
    | the third | api-1 | `checkout` crashes 4 times, `price` 5; corruption, a day later |
    """

    def crashes(function, times, host, version="1.9", hours=30):
        record = crash(function) | {"host": host, "version": version}
        return [(START - timedelta(hours=hours, minutes=n), record) for n in range(times)]

    def damage(host, hours):
        record = {"level": "error", "message": "Query failed", "error": MALFORMED, "host": host}
        return [(START - timedelta(hours=hours), record | {"db": "/srv/a.db"})]

    shared = folder / "shared.log"
    both = [*crashes("price", 3, "web-1"), *crashes("checkout", 2, "web-1"), *damage("web-1", 50)]
    shared.write_text("".join(line(time, **record) for time, record in both))
    pair = f'[[sources]]\npaths = ["{shared}"]\n[pair]\npeer = "{inbox.url}"\nrole = '
    own = {
        "primary": [],
        "standby": crashes("refund", 1, "web-2", "2.0", hours=2),
        "third": [
            *crashes("checkout", 4, "api-1"),
            *crashes("price", 5, "api-1", "2.0", hours=3),
            *damage("api-1", 26),
        ],
    }
    worlds = {}
    for name, logs in own.items():
        settings = "" if name == "third" else f'{pair}"{name}"'
        worlds[name] = collector(folder / name, inbox, archive, settings)
        feed(worlds[name], logs)
    _introduce(worlds["primary"].collector, worlds["standby"].collector)
    for world in worlds.values():
        write_archive(world)
        world.stop()


def _introduce(one, other):
    """Tell two collectors each other's names in the archive, as the link between them does."""
    for each in (one, other):
        Maintenance(each).step()  # it takes its name
    for each, peer in ((one, other), (other, one)):
        with each.store.transaction() as tx:
            progress.note_peer(tx.state, progress.store_name(peer.store.state()))
