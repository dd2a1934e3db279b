import resource
import signal
import typing

import duckdb
import pytest

from swallowtail.errors import StoreError
from swallowtail.model.batch import Receipt
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor
from swallowtail.model.state import State
from swallowtail.store import migrations
from swallowtail.store.database import Store
from swallowtail.store.transaction import Transaction

LOUD = "ledger_open_failed"


@pytest.mark.parametrize("after", ["add_events", "advance", "commit"])
def test_a_batch_is_kept_whole_or_not_at_all(world, monkeypatch, after):
    world.log("tick")
    real = getattr(Transaction, after)

    def die(self, *arguments):
        if after != "commit":
            real(self, *arguments)
        raise SystemExit

    world.write(world.line(LOUD) * 3)
    with monkeypatch.context() as patch:
        patch.setattr(Transaction, after, die)
        with pytest.raises(SystemExit):
            world.collector.step()
    assert (world.api.get("count"), world.alerts(), world.ledger()["lines"]) == (1, [], 1)
    world.restart()
    assert (world.api.get("count"), world.told()) == (4, [["loud first"]])


def test_an_error_after_a_durable_commit_stores_nothing_twice(world, monkeypatch):
    world.log("tick")
    real = Transaction.commit

    def fail_late(self):
        real(self)
        raise duckdb.IOException("the checkpoint failed")

    world.write(world.line(LOUD))
    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "commit", fail_late)
        world.collector.step()
    world.step()
    assert (world.api.get("count"), world.alert("loud")["count"]) == (2, 1)


def test_a_full_disk_pauses_reading_is_reported_and_ends(world):
    world.log("tick")
    world.write(world.line(LOUD, padding="x" * 5000) * 100)
    # A limit on file size makes the kernel refuse DuckDB's writes, as a full disk does.
    before, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))
    try:
        for _ in range(3):
            world.collector.step()
        alarm = world.inbox.wait()[0].json["alerts"][0]
        paused = world.collector.describe()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)
    assert ("cannot store" in alarm["summary"], alarm["severity"]) == (True, "critical")
    assert (paused.working, "paused" in paused.problems[0]) == (False, True)
    world.step()
    assert world.api.get("count") == 101
    assert sorted(request.json["alerts"][0]["reason"] for request in world.inbox.wait(3)) == [
        "first",
        "first",
        "resolved",
    ]


def test_all_state_survives_a_restart(world):
    world.inbox.reply(500)
    world.start()
    world.act("silence", matchers={"tag": "x"}, reason='it\'s "quoted" \0', by="ada")
    world.log(LOUD, error="file is not a database'); DROP TABLE events; --")
    world.log("invoice_entry_failed", invoice="ü")
    before = {name: table.rows for name, table in world.collector.store.state().tables()}
    world.stop()
    world.open()
    assert {name: table.rows for name, table in world.collector.store.state().tables()} == before
    assert sum(map(bool, before.values())) >= 8


def test_each_table_has_exactly_its_structs_fields():

    hints = typing.get_type_hints(State)
    kinds = {}
    for name, _ in State().tables():
        table = hints[name]
        kinds[name] = (typing.get_args(table) or typing.get_args(table.__orig_bases__[0]))[0]
    kinds |= {"events": Event, "cursors": Cursor, "receipts": Receipt}
    with Store(None).reader() as rows:
        for name, kind in kinds.items():
            columns = [column[0] for column in rows.run(f"FROM {name}").description]
            assert set(columns) == set(kind.__struct_fields__), name


def test_a_newer_store_is_refused_and_untouched(tmp_path):
    path = tmp_path / "store.duckdb"
    Store(path).close()
    with duckdb.connect(path) as connection:
        connection.execute("UPDATE format SET version = 99")
    content = path.read_bytes()
    with pytest.raises(StoreError, match=r"newer Swallowtail \(format 99"):
        Store(path)
    assert path.read_bytes() == content


def test_a_migration_applies_whole_or_not_at_all(tmp_path, monkeypatch):
    path, real, found = tmp_path / "store.duckdb", migrations.script, migrations.FORMAT
    Store(path).close()
    monkeypatch.setattr(migrations, "FORMAT", found + 1)
    for ending, version in (("SELECT error('interrupted');", found), ("", found + 1)):
        step = f"ALTER TABLE gaps ADD COLUMN added INTEGER; {ending}"
        monkeypatch.setattr(
            migrations, "script", lambda n, step=step: step if n > found else real(n)
        )
        try:
            Store(path).close()
        except StoreError:
            assert ending
        with duckdb.connect(path) as connection:
            columns = [column[0] for column in connection.execute("FROM gaps").description]
            assert connection.execute("FROM format").fetchall() == [(version,)]
            assert ("added" in columns) == (not ending)


def test_a_query_has_a_deadline_and_no_other_file():
    store = Store(None)
    with pytest.raises(StoreError, match="took too long"), store.reader(deadline=0.05) as rows:
        rows.tuples("SELECT max(hash(range)) FROM range(1000000000000)")
    with pytest.raises(StoreError, match="disabled"), store.reader() as rows:
        rows.tuples("FROM read_text(?)", __file__)


def test_pages_of_events_with_equal_times_miss_none(world):
    world.log("tick", times=25)
    ids, after = [], None
    for _ in range(3):
        page = world.api.get("events", limit=10, after=after)
        ids, after = ids + [event["id"] for event in page["events"]], page["next"]
    assert (ids, after) == (list(range(25, 0, -1)), None)
