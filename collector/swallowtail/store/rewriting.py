"""Changes stored text in place, and keeps the rollups true to it."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

import msgspec

from swallowtail.classify.fingerprint import fingerprint
from swallowtail.classify.remasking import TEXTS
from swallowtail.masking import MASK
from swallowtail.model.events import Event
from swallowtail.store import tables
from swallowtail.store.quoting import quoted
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.streams import batches
from swallowtail.store.transaction import Transaction, registered

EVENT_COLUMNS = ("tag", "fields", *TEXTS)
# These say where reading has got to, and in whose words. A change would lose the place.
_POSITION_TABLES = {
    *("activity", "cursors", "evidence", "gaps", "ledgers", "marks", "shippers"),
    *("shipper_positions", "sources"),
}
_TEXT_TYPES = ("VARCHAR", "VARCHAR[]", "JSON")
_ROLLUPS = ("hourly", "damage", "locks")
_MEASURES = {
    "events": "sum",
    "failures": "sum",
    "first_seen": "min",
    "last_seen": "max",
    "last_failure": "max",
    "specimen": "min",
    "placed": "bool_and",
}

Hints = Collection[str] | None
"""Lower-case texts of which a value must hold one to be looked at. None means every value."""


def note_masked(rows: Rows) -> None:
    rows.run("DELETE FROM unmasked")


def event_texts(rows: Rows, column: str, hints: Hints) -> Iterator[tuple[int, str]]:
    sql = f"SELECT id, {quoted(column)} AS text FROM events WHERE {_holding(quoted(column), hints)}"
    for batch in batches(rows, sql):
        yield from zip(batch["id"].to_pylist(), batch["text"].to_pylist(), strict=True)


def rewrite_events(tx: Transaction, ids: list[int], change: Callable[[Event], Event]) -> None:
    from swallowtail.model.blocks import Block  # Arrow is slow to import

    among = f"id BETWEEN {min(ids)} AND {max(ids)} AND id IN ({', '.join(map(str, ids))})"
    events = tx.rows.load(Event, f"FROM events WHERE {among}")
    if not events:
        return  # they have expired meanwhile
    tx.roll_up(f"(FROM events WHERE {among})", damage=True, sign="-")
    names = map(quoted, ("fingerprint", *EVENT_COLUMNS))
    settings = ", ".join(f"{name} = changed.{name}" for name in names)
    with registered(tx.rows, "changed", Block.of(list(map(change, events))).table):
        tx.rows.run(f"UPDATE events SET {settings} FROM changed WHERE events.id = changed.id")
        tx.roll_up("changed", damage=True)


def rewrite_other_tables(rows: Rows, hints: Hints, change: Callable[[str, Any], Any]) -> int:
    """`change` takes a column's name and a decoded value. Returns how many rows changed."""
    total = _rewrite_column(rows, "cursors", "open_events", "JSON", hints, change)
    for table, columns in tables.columns(rows).items():
        if table == "events" or table in _POSITION_TABLES:
            continue
        changed = {
            column: _rewrite_column(rows, table, column, kind, hints, change)
            for column, kind in columns.items()
            if kind in _TEXT_TYPES and column != "feed"
        }
        if table in _ROLLUPS and any(changed.values()):
            _regroup(rows, table, list(columns))
        if changed.get("id"):  # two entities, or two groups of a rule, may have become one
            kept = f"SELECT max(rowid) FROM {quoted(table)} GROUP BY id"
            rows.run(f"DELETE FROM {quoted(table)} WHERE rowid NOT IN ({kept})")
        total += max(changed.values(), default=0)
    return total


def _rewrite_column(
    rows: Rows, table: str, column: str, kind: str, hints: Hints, change: Callable[[str, Any], Any]
) -> int:
    encoded = f"to_json({quoted(column)})::VARCHAR"
    sql = f"SELECT DISTINCT {encoded} AS text FROM {quoted(table)} WHERE {_holding(encoded, hints)}"
    changes = []
    for batch in batches(rows, sql):
        for text in batch["text"].to_pylist():
            value = msgspec.json.decode(text)
            if (changed := change(column, value)) != value:
                changes.append({"before": text, "after": changed})
    if not changes:
        return 0
    shape = as_json([{"before": "VARCHAR", "after": kind}])
    return int(
        rows.value(
            f"UPDATE {quoted(table)} SET {quoted(column)} = changes.after "
            f"FROM (SELECT unnest(from_json_strict(?, '{shape}'), max_depth := 2)) changes "
            f"WHERE {encoded} = changes.before",
            as_json(changes),
        )
    )


def _regroup(rows: Rows, table: str, columns: list[str]) -> None:
    """Rows that differed only in a secret become one, as adding to a rollup requires."""
    if "fingerprint" in columns:  # their events have expired, so they make one group
        group = fingerprint(None, None, MASK, None)
        rows.run(f"UPDATE {table} SET fingerprint = ? WHERE contains(tag, ?)", group, MASK)
    if "tag" in columns:
        rows.run(f"UPDATE {table} SET tag = NULL WHERE contains(tag, ?)", MASK)
    selected = (f"{_MEASURES.get(name, '')}({quoted(name)})" for name in columns)
    rows.run(
        f"CREATE TEMP TABLE regrouped AS SELECT {', '.join(selected)} FROM {table} GROUP BY ALL"
    )
    rows.run(f"DELETE FROM {table}")
    rows.run(f"INSERT INTO {table} FROM regrouped ORDER BY ALL")
    rows.run("DROP TABLE regrouped")


def _holding(column: str, hints: Hints) -> str:
    if hints is None:
        return f"{column} IS NOT NULL"
    pattern = "|".join(map(re.escape, hints)).replace("'", "''")
    return f"regexp_matches({column}, '(?i){pattern}')"
