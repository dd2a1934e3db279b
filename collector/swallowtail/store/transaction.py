"""Writing: events with their rollups, read positions, and the rules' state."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from swallowtail.model.alert_table import AlertTable
from swallowtail.model.alerts import Alert, OwnerState, Run, Silence, Specimen, TagState, Window
from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.evidence import Evidence
from swallowtail.model.notices import Delivery
from swallowtail.model.outbox import Owed
from swallowtail.model.reading import Gap, Ledger, SourceState
from swallowtail.model.state import Mark, State
from swallowtail.model.table import Table
from swallowtail.store import shipping, specimens
from swallowtail.store.history import StoredHistory
from swallowtail.store.resolved import AT_REST, StoredResolvedAlerts
from swallowtail.store.rows import Rows

if TYPE_CHECKING:
    from swallowtail.model.blocks import Block

_ADD_TO_HOURLY = """
MERGE INTO hourly old USING (
    SELECT date_trunc('hour', time) AS hour, tag, if(tag IS NULL, fingerprint, NULL) AS fingerprint,
        host, service, version, feed,
        {sign} sum(weight) AS events, {sign} sum(if(failure, weight, 0)) AS failures,
        min(time) AS first_seen, max(time) AS last_seen,
        max(if(failure, time, NULL)) AS last_failure
    FROM {events} GROUP BY ALL
) new
ON old.hour = new.hour AND old.host = new.host AND old.service = new.service
    AND old.feed = new.feed AND old.tag IS NOT DISTINCT FROM new.tag
    AND old.fingerprint IS NOT DISTINCT FROM new.fingerprint
    AND old.version IS NOT DISTINCT FROM new.version
WHEN MATCHED AND old.events + new.events = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET
    events = old.events + new.events, failures = old.failures + new.failures,
    first_seen = least(old.first_seen, new.first_seen),
    last_seen = greatest(old.last_seen, new.last_seen),
    last_failure = greatest(old.last_failure, new.last_failure)
WHEN NOT MATCHED THEN INSERT
"""


def load_state(rows: Rows) -> State:
    def table(kind: type[Any], name: str, where: str = "true") -> Table[Any]:
        # Numbered ids sort by length first.
        return Table(rows.load(kind, f"FROM {name} WHERE {where} ORDER BY length(id), id"))

    return State(
        alerts=AlertTable(table(Alert, "alerts", f"NOT ({AT_REST})"), StoredResolvedAlerts(rows)),
        specimens=table(Specimen, "specimens"),
        runs=table(Run, "runs"),
        retries=table(TagState, "retries"),
        windows=table(Window, "windows"),
        owners=table(OwnerState, "owners"),
        silences=table(Silence, "silences"),
        outbox=Owed(table(Delivery, "outbox", "state = 'owed'")),
        ledgers=table(Ledger, "ledgers"),
        evidence=table(Evidence, "evidence"),
        sources=table(SourceState, "sources"),
        gaps=table(Gap, "gaps"),
        marks=table(Mark, "marks"),
    )


class Transaction:
    """It begins at its first write, so that a tick in which nothing happens costs nothing."""

    def __init__(self, rows: Rows, state: State) -> None:
        self.state = state
        self.history = StoredHistory(rows, lambda: self.rows)
        self._rows = rows
        self._begun = False

    @property
    def rows(self) -> Rows:
        if not self._begun:
            self._rows.run("BEGIN")
            self._begun = True
        return self._rows

    def add_events(self, events: list[Event], blocks: Sequence["Block"] = ()) -> None:
        if not events and not blocks:
            return
        from swallowtail.model.blocks import Block  # Arrow is slow to import; listings do without

        incoming = Block.join([Block.of(events), *blocks] if events else blocks)
        with registered(self.rows, "incoming", incoming.table):
            self.rows.run("INSERT INTO events FROM incoming")
            is_corrupt = any(event.corruption for event in events)
            is_locked = bool(incoming.numbers("contention").any())
            self.roll_up("incoming", damage=is_corrupt or is_locked)
        last = int(incoming.numbers("id").max())
        self.state.set_mark("event", max(int(self.state.mark("event") or 0), last))

    def withdraw_events(self, ids: Collection[int]) -> None:
        if ids:
            among = f"id >= {min(ids)} AND id IN ({', '.join(map(str, ids))})"
            self.roll_up(f"(FROM events WHERE {among})", damage=True, sign="-")
            self.rows.run(f"DELETE FROM events WHERE {among}")

    def roll_up(self, events: str, *, damage: bool, sign: str = "+") -> None:
        self.rows.run(_ADD_TO_HOURLY.format(events=events, sign=sign))
        if damage:
            specimens.roll_up(self.rows, events, sign)

    def advance(self, batch: Batch) -> None:
        """Record how far the batch has read."""
        state = self.state
        if batch.cursors:
            self.rows.upsert("cursors", list(batch.cursors.values()))
        if batch.receipts:
            self.rows.insert("receipts", batch.receipts)
        if batch.shippers:
            shipping.save(self.rows, batch.shippers)
        if batch.forgotten_cursors:
            self.rows.delete("cursors", batch.forgotten_cursors)
        if batch.alive:
            self.rows.insert(
                "activity", [{"feed": feed, "hour": hour} for feed, hour in batch.alive]
            )
        for ledger in batch.ledgers.values():
            state.ledgers.put(ledger)
        for source in batch.sources.values():
            state.sources.put(source)
        for id in batch.closed_gaps:
            state.gaps.remove(id)
        for gap in batch.gaps:
            state.gaps.put(gap)

    def commit(self) -> None:
        self.state.alerts.shelve(self.state.alerts.changed.values())
        for name, table in self.state.tables():
            if table.changed:
                self.rows.upsert(name, list(table.changed.values()))
            if table.removed:
                self.rows.delete(name, table.removed)
            table.changed.clear()
            table.removed.clear()
        if self.state.entries:
            self.rows.insert("timeline", self.state.entries)
            self.state.entries.clear()
        if self._begun:
            self._rows.run("COMMIT")


@contextmanager
def registered(rows: Rows, name: str, table: Any) -> Iterator[None]:
    rows.connection.register(name, table)
    yield  # after an error the next registration replaces it
    rows.connection.unregister(name)
