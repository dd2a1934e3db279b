"""Write to the store: events with their rollups, read positions, and the rules' state."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from swallowtail.model.alert_table import AlertTable
from swallowtail.model.alerts import (
    Alert,
    ArrivalWindow,
    FailureRun,
    OwnerState,
    RetryHistory,
    Silence,
    Specimen,
)
from swallowtail.model.batch import Batch
from swallowtail.model.environments import KnownEnvironment
from swallowtail.model.events import Event
from swallowtail.model.evidence import LogEvidence
from swallowtail.model.issue_table import IssueTable
from swallowtail.model.issues import OVERFLOW
from swallowtail.model.notices import Delivery
from swallowtail.model.outbox import DeliveryTable
from swallowtail.model.peer_actions import HeldAction, PeerName
from swallowtail.model.peer_names import PeerNames
from swallowtail.model.reading import Gap, Ledger, SourceState
from swallowtail.model.state import Mark, State
from swallowtail.model.tracked_table import TrackedTable
from swallowtail.store import shipping, specimens
from swallowtail.store.history import StoredHistory
from swallowtail.store.resolved_alerts import AT_REST, StoredResolvedAlerts
from swallowtail.store.rows import Rows, as_json
from swallowtail.store.sql import AMONG
from swallowtail.store.stored_issues import StoredIssues

if TYPE_CHECKING:
    from swallowtail.model.blocks import EventBlock

# The overflow's fingerprints are countless, and would each make a row of the rollup.
ROLLUP_FINGERPRINT = (
    f"CASE WHEN tag IS NOT NULL THEN NULL WHEN issue = '{OVERFLOW}' THEN 'overflow' "
    "ELSE fingerprint END"
)
_ADD_TO_HOURLY = """
MERGE INTO hourly old USING (
    SELECT date_trunc('hour', time) AS hour, tag, {fingerprint} AS fingerprint,
        host, service, version, feed,
        {sign} sum(weight) AS events, {sign} sum(if(failure, weight, 0)) AS failures,
        min(time) AS first_seen, max(time) AS last_seen,
        max(if(failure, time, NULL)) AS last_failure, environment, issue
    FROM {events} GROUP BY ALL HAVING sum(weight) > 0
) new
ON old.hour = new.hour AND old.host = new.host AND old.service = new.service
    AND old.feed = new.feed AND old.tag IS NOT DISTINCT FROM new.tag
    AND old.fingerprint IS NOT DISTINCT FROM new.fingerprint
    AND old.version IS NOT DISTINCT FROM new.version
    AND old.environment IS NOT DISTINCT FROM new.environment
    AND old.issue IS NOT DISTINCT FROM new.issue
WHEN MATCHED AND old.events + new.events = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET
    events = old.events + new.events, failures = old.failures + new.failures,
    first_seen = least(old.first_seen, new.first_seen),
    last_seen = greatest(old.last_seen, new.last_seen),
    last_failure = greatest(old.last_failure, new.last_failure)
WHEN NOT MATCHED THEN INSERT
"""


def load_state(rows: Rows) -> State:
    """Return the state that is kept in memory. Issues and what is finished stay in the store."""

    def table(struct: type[Any], name: str, where: str = "true") -> TrackedTable[Any]:
        # Sorting by length first puts `A9` before `A10`.
        sql = f"FROM {name} WHERE {where} ORDER BY length(id), id"
        return TrackedTable(rows.load(struct, sql))

    def actions(name: str) -> TrackedTable[HeldAction]:
        return TrackedTable(rows.load(HeldAction, f"FROM {name} ORDER BY position"))

    state = State(
        alerts=AlertTable(table(Alert, "alerts", f"NOT ({AT_REST})"), StoredResolvedAlerts(rows)),
        issues=IssueTable(StoredIssues(rows)),
        specimens=table(Specimen, "specimens"),
        runs=table(FailureRun, "runs"),
        retries=table(RetryHistory, "retries"),
        windows=table(ArrivalWindow, "windows"),
        owners=table(OwnerState, "owners"),
        silences=table(Silence, "silences"),
        outbox=DeliveryTable(table(Delivery, "outbox", "state = 'owed'")),
        ledgers=table(Ledger, "ledgers"),
        evidence=table(LogEvidence, "evidence"),
        sources=table(SourceState, "sources"),
        gaps=table(Gap, "gaps"),
        environments=table(KnownEnvironment, "environments"),
        marks=table(Mark, "marks"),
    )
    if state.is_paired:
        state.owed_actions = actions("owed_actions")
        state.waiting_actions = actions("waiting_actions")
        state.peer_names = PeerNames(table(PeerName, "peer_names"))
    return state


class Transaction:
    """Write events, positions and changes to the state, all together or not at all.

    It begins at its first write, so that a tick in which nothing happens costs nothing.
    """

    def __init__(self, rows: Rows, state: State) -> None:
        self.state = state
        self.history = StoredHistory(rows, lambda: self.rows)
        self.reading = rows  # for a query that need not begin the transaction
        self._begun = False

    @property
    def rows(self) -> Rows:
        """Return the connection to write with, inside the transaction."""
        if not self._begun:
            self.reading.run("BEGIN")
            self._begun = True
        return self.reading

    def add_events(self, events: list[Event], blocks: Sequence["EventBlock"] = ()) -> None:
        """Store events that have their ids, and add them to the rollups."""
        if not events and not blocks:
            return
        # Arrow is slow to import, and commands that store no event do without it.
        from swallowtail.model.blocks import EventBlock

        if events:
            blocks = [EventBlock.of(events), *blocks]
        incoming = EventBlock.join(blocks)
        with registered(self.rows, "incoming", incoming.table):
            self.rows.run("INSERT INTO events BY NAME FROM incoming")
            # The bulk path leaves corruption to the general path, so no block holds any.
            is_corrupt = any(event.corruption for event in events)
            is_locked = bool(incoming.numbers("contention").any())
            self.roll_up("incoming", damage=is_corrupt or is_locked)
        highest_before = int(self.state.mark("event") or 0)
        self.state.set_mark("event", max(highest_before, int(incoming.numbers("id").max())))

    def withdraw_events(self, ids: Collection[int]) -> None:
        """Delete events, and take them out of the rollups and of their issues' counts."""
        if not ids:
            return
        withdrawn = f"FROM events WHERE {among_ids(ids)}"
        weights = dict(
            self.rows.tuples(f"SELECT issue, sum(weight) {withdrawn} AND failure GROUP BY issue")
        )
        for issue in self.state.issues.preload(filter(None, weights)):
            issue.count -= weights[issue.id]
            self.state.issues.put(issue)
        self.roll_up(f"({withdrawn})", damage=True, sign="-")
        self.rows.run(f"DELETE {withdrawn}")

    def stored_events(self, ids: Collection[int]) -> list[Event]:
        """Return those of these events that are stored."""
        if not ids:
            return []
        return self.rows.load(Event, f"FROM events WHERE {among_ids(ids)}")

    def roll_up(self, events: str, *, damage: bool, sign: str = "+") -> None:
        """Add events to the rollups or, with the sign "-", take them out.

        `events` is a table or a subquery. Without `damage`, the rollups of corruption and of lock
        errors are passed over, which is right only if no event shows either.
        """
        self.rows.run(
            _ADD_TO_HOURLY.format(events=events, sign=sign, fingerprint=ROLLUP_FINGERPRINT)
        )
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
            activity = [{"feed": feed, "hour": hour} for feed, hour in batch.alive]
            self.rows.insert("activity", activity)
        for id in batch.forgotten_ledgers:
            state.ledgers.remove(id)
            state.evidence.remove(id)
        for ledger in batch.ledgers.values():
            state.ledgers.put(ledger)
        for source in batch.sources.values():
            state.sources.put(source)
        for id in batch.closed_gaps:
            state.gaps.remove(id)
        for gap in batch.gaps:
            state.gaps.put(gap)

    def commit(self) -> None:
        """Save the changes to the state, and commit if anything was written."""
        self.state.alerts.shelve(self.state.alerts.changed.values())
        self.save_issues()
        for name, table in self.state.tables():
            self._save(name, table)
        if self.state.entries:
            self.rows.insert("timeline", self.state.entries)
            self.state.entries.clear()
        if self._begun:
            self.reading.run("COMMIT")

    def save_issues(self) -> None:
        """Write the changed issues and their timelines, so that later SQL sees them."""
        issues = self.state.issues
        if issues.entries:
            self.rows.insert("issue_timeline", issues.entries)
            issues.entries.clear()
        if issues.removed:
            self.rows.run(
                f"DELETE FROM issue_timeline WHERE issue {AMONG}", as_json(issues.removed)
            )
        counters = issues.take_counters()
        if counters:
            self.rows.update("issues", counters)
        self._save("issues", issues)

    def _save(self, name: str, table: TrackedTable[Any]) -> None:
        if table.changed:
            self.rows.upsert(name, list(table.changed.values()))
        if table.removed:
            self.rows.delete(name, table.removed)
        table.changed.clear()
        table.removed.clear()


def among_ids(ids: Collection[int]) -> str:
    """Return the condition that an event has one of the ids. Its range lets DuckDB skip rows."""
    return f"id BETWEEN {min(ids)} AND {max(ids)} AND id IN ({', '.join(map(str, ids))})"


@contextmanager
def registered(rows: Rows, name: str, table: Any) -> Iterator[None]:
    """Let SQL read an Arrow table under a name."""
    rows.connection.register(name, table)
    yield  # after an error the next registration replaces it
    rows.connection.unregister(name)
