"""An archive as a fleet leaves it. Real `swallowtail run` processes write, compact and roll it up.

| Writer | Hosts | Its files |
| --- | --- | --- |
| A pair | `web-1` to `web-3`, and `edge-1`, which reached only the standby | Compacted |
| A third collector | `api-1` to `api-3` | Compacted |
| The first release | `old-1` | One, without the later columns |
"""

import shutil
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pyarrow import parquet

from swallowtail.config_loader import ConfigFiles
from swallowtail.storage.archive.catalog import Catalog
from swallowtail.storage.archive.destinations import location_of
from swallowtail.storage.archive.layout import CHECKSUMS
from tests.history.support import crash, line, month_of_logs
from tests.support import free_port, wait_for
from tests.support.browser import append
from tests.support.processes import Running
from tests.support.world import REGISTRY

PATIENCE = 900  # seconds; it only turns a hang into a failure
_PAUSE = 0.5  # seconds between two looks at the archive, which would otherwise fill a core
_RELEASED = Path(__file__).parents[1] / "history/released"
RELEASED_RECORDS = 7
RELEASED_PRICE_CRASHES = 4
_ABROAD = {"host": "web-1", "city": "İZMİR", "street": "ΟΔΟΣ 5"}
_SETTINGS = """
[server]
listen = "127.0.0.1:{port}"
grpc_listen = "off"

[[sources]]
paths = ["*.log"]

[archive]
path = "{archive}"
every = "1s"
"""
_PAIR = """
[pair]
role = "{role}"
peer = "http://127.0.0.1:{port}"

[[sources]]
paths = ["{log}"]
"""


class Fleet:
    """What the collectors are fed, from which follows what their archive must hold."""

    def __init__(self, folder, now):
        self.folder = folder
        self.archive = folder / "archive"
        self.now = now
        paired = month_of_logs(now, seed=1)
        alone = [(now - timedelta(days=age), crash("price") | {"host": "edge-1"}) for age in (1, 4)]
        third = [
            (moment, record | {"host": record["host"].replace("web", "api")})
            for moment, record in month_of_logs(now, seed=2)
        ]
        # Four days of a month that is over.
        self.earlier = (now - timedelta(days=60)).replace(day=10)
        paired += [(self.earlier + timedelta(days=n), crash("price") | _ABROAD) for n in range(4)]
        self._logs = {"pair.log": paired, "standby/app.log": alone, "third/app.log": third}
        # Each half of a log ends in a tick. A trace might still grow, and would be held back.
        for name, logs in self._logs.items():
            logs += [
                (now, {"event": "tick", "host": "cron", "log": name, "half": half})
                for half in (0, 1)
            ]
        distinct = [record for _, record in paired + alone + third]
        self.records = len(distinct) + RELEASED_RECORDS
        self.price_crashes = RELEASED_PRICE_CRASHES
        self.price_crashes += sum("in price" in each.get("exception", "") for each in distinct)

    def write(self):
        shutil.copytree(_RELEASED, self.archive)
        ports = {"primary": free_port(), "standby": free_port(), "third": 0}
        peers = {"primary": "standby", "standby": "primary"}
        with ExitStack() as stack:
            collectors = []
            for name, port in ports.items():
                pair = ""
                if name in peers:
                    log = self.folder / "pair.log"
                    pair = _PAIR.format(role=name, port=ports[peers[name]], log=log)
                folder = configure(self.folder / name, self.archive, port, pair)
                collectors.append(Running(folder, "--no-dashboard"))
                stack.callback(collectors[-1].stop)
            wait_for(lambda: all(each.is_ready() for each in collectors), "collectors", PATIENCE)
            self._feed_in_two_parts()
            wait_for(lambda: _catalog(collectors[0].folder).pairs, "the pair", PATIENCE)
            wait_until_tidy(collectors[0].folder)
            wait_for(
                lambda: all("archive_compacted" in each.stderr for each in collectors),
                "each collector to say that it has compacted",
                PATIENCE,
            )

    def _feed_in_two_parts(self):
        """Have each day written twice, so that there is something to compact."""
        total = RELEASED_RECORDS
        for first in (0, 1):
            for name, logs in self._logs.items():
                part = logs[first::2]
                text = "".join(line(moment, **record) for moment, record in part)
                append(self.folder / name, text)
                total += len(part) * (2 if name == "pair.log" else 1)
            wait_until_archived(self.archive, total)

    def drop_some_rollups(self, archive):
        """Delete two recent days' rollups, and their month's, from a copy of the archive."""
        days = [self.now - timedelta(days=age) for age in (1, 2)]
        for period in {f"{day:{form}}" for day in days for form in ("%Y-%m-%d", "%Y-%m")}:
            rollups = list(archive.glob(f"_rollups/*.{period}.*"))
            assert rollups
            for each in rollups:
                each.unlink()


def configure(folder, archive, port=0, settings=""):
    """Return a collector's folder. `settings` begins in the `[archive]` table."""
    folder.mkdir(exist_ok=True)
    text = _SETTINGS.format(port=port, archive=archive) + settings
    (folder / "swallowtail.toml").write_text(text)
    (folder / "tags.toml").write_text(REGISTRY)
    return folder


def wait_until_archived(archive, records):
    """Wait until the archive's files hold so many records, a standby's copies included."""

    def archived():
        time.sleep(_PAUSE)
        files = [*archive.glob("date=*/*-*-*.parquet"), *archive.glob("_standby/*/*.events")]
        try:
            return sum(parquet.read_metadata(each).num_rows for each in files)
        except FileNotFoundError:  # it is being compacted
            return None

    wait_for(lambda: archived() == records, f"{records} archived records", PATIENCE)


def wait_until_tidy(folder):
    """Wait until each day of a collector's archive is rolled up, and compacted if it is over."""

    def is_tidy():
        time.sleep(_PAUSE)
        catalog = _catalog(folder)
        today = datetime.now(UTC).date()
        files = Counter((each.day, each.store) for each in catalog.event_files if each.day != today)
        is_compacted = max(files.values()) == 1 and not any(f.merges for f in catalog.event_files)
        rollups = [each.rollup(CHECKSUMS) for each in (*catalog.days(), *catalog.months())]
        return is_compacted and all(map(catalog.has, rollups))

    wait_for(is_tidy, "compaction and rollups", PATIENCE)


def _catalog(folder):
    config = ConfigFiles.at(folder / "swallowtail.toml").load()
    return Catalog(location_of(config, config.settings.archive).open())
