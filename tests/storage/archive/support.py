"""An archive that a test fills file by file, and asks and tidies within its own process."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import msgspec
import pyarrow

from swallowtail.storage import event_columns
from swallowtail.storage.archive import layout
from swallowtail.storage.archive.answering import Answerer
from swallowtail.storage.archive.cards import Card
from swallowtail.storage.archive.destinations import Location
from swallowtail.storage.archive.requests import Opening, Question, Tidying
from swallowtail.storage.archive.tidying import tidy
from swallowtail.storage.parquet_files import write_parquet
from tests.storage.support import archived

NOON = datetime(2026, 5, 4, 12, tzinfo=UTC)
NEXT_DAY = NOON + timedelta(days=1)
PRIMARY, STANDBY, OTHER = "bb", "aa", "cc"
_USUAL = {
    "time": NOON,
    "host": "web-1",
    "service": "shop",
    "failure": True,
    "weight": 1,
    "fields": "{}",
    "fingerprint": "v2:1",
    "issue": "I1",
    "level": "error",
    "line": 0,
    "source": "otlp",
    "feed": "otlp:web-1",
    "unstamped": False,
}


class Archive:
    def __init__(self, work, folder, location=None):
        self.folder = folder
        self.location = location or Location(str(folder), str(folder))
        self._work = work
        self._last_ids = Counter()

    def write(self, store, *events):
        """Add one file, of events that are messages or dicts. Return its path."""
        rows = []
        for event in events:
            self._last_ids[store] += 1
            given = {"message": event} if isinstance(event, str) else event
            rows.append(_USUAL | {"store": store, "id": self._last_ids[store]} | given)
        day = rows[0]["time"].date()
        name = layout.EventFile(day, store, rows[0]["id"], rows[-1]["id"], store == STANDBY).name
        batch = pyarrow.RecordBatch.from_pylist(rows, event_columns.schema(archived=True))
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_parquet(self.folder / name, iter([batch]))
        return self.folder / name

    def pair(self, store=PRIMARY, peer=STANDBY):
        card = Card(store=store, collector=store, since=NOON, fresh_as_of=NOON, peers=[peer])
        (self.folder / layout.STORES).mkdir(parents=True, exist_ok=True)
        (self.folder / layout.card(store)).write_bytes(msgspec.json.encode(card))

    def tidy(self, store=PRIMARY, *, now=NEXT_DAY, through=10**9):
        scratch = self._scratch()
        return tidy(Tidying(self.location, scratch, scratch, store, through, now))

    def open(self, spark=None):
        return Reader(Answerer(Opening(self.location, self._scratch(), spark)))

    def as_users_read_it(self):
        return sorted(archived(self.folder, "message"))

    def files(self, pattern="*/*.parquet"):
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.glob(pattern))

    def _scratch(self):
        self._last_ids["scratch"] += 1
        folder = self._work / f"scratch-{self._last_ids['scratch']}"
        folder.mkdir()
        return folder


class Reader:
    def __init__(self, answerer):
        self.answerer = answerer

    def rows(self, sql, *values, days=(None, None)):
        table = self.answerer.answer(Question(sql, values, days, {}, None, {}, {}))
        return [tuple(row.values()) for row in table.to_pylist()]

    def messages(self):
        return sorted(message for (message,) in self.rows("SELECT message FROM events"))

    def total(self, relation="daily"):
        return self.rows(f"SELECT sum(events) FROM {relation}")[0][0]

    @property
    def damaged(self):
        return self.answerer.provenance().damaged


def flip_a_byte(path, text):
    """Damage a value in a way that leaves the file readable to whoever checks no checksum."""
    content = path.read_bytes()
    assert text in content
    path.write_bytes(content.replace(text, text[:-1] + b"!", 1))
