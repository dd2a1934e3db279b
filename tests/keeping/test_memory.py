from swallowtail.store import database

HELD = "SELECT sum(memory_usage_bytes) FROM duckdb_memory()"


def held(world):
    with world.collector.store.reader() as rows:
        return rows.value(HELD)


def test_what_duckdb_has_gathered_is_freed_and_nothing_else_changes(world, keep, monkeypatch):
    monkeypatch.setattr(database, "REOPEN_AFTER", 1)
    world.log("ledger_open_failed", times=3000, padding="x" * 1000)
    before = held(world)
    keep()
    assert held(world) < before - 2_000_000
    world.log("ledger_open_failed")
    assert world.api.get("count") == 3001
    assert world.alert("loud")["count"] == 3001


def test_a_query_under_way_is_not_cut_off(world, monkeypatch):
    monkeypatch.setattr(database, "REOPEN_AFTER", 1)
    world.log("tick")
    with world.collector.store.reader() as rows:
        world.collector.store.shed_memory()
        assert rows.value("SELECT count(*) FROM events") == 1
