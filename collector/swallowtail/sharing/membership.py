"""Makes a store one of a pair, or a lone one again, as the settings say."""

import secrets
from datetime import datetime

from swallowtail.alerts import pair_refs
from swallowtail.config import Config
from swallowtail.model.peer_actions import PAIRED, PEER_DASHBOARD
from swallowtail.model.state import State
from swallowtail.store.database import Store
from swallowtail.store.transaction import Transaction

PEER_STORE = "peer store"  # the mark that holds its name, and how many actions it has taken in
_EVENT_RANGE = "event range"  # the mark that holds the store's name as of its last leap
_LONGEST_LEAP = 1 << 45  # hundreds of these stay under 2**53, which every reader of JSON can hold


def begin(store: Store, config: Config, now: datetime) -> None:
    """Prepare the store for a collector that is about to read."""
    with store.transaction() as tx:
        state = tx.state
        follow_settings(tx, config, now)
        name = pair_refs.store_name(state)
        if state.is_paired and state.mark(_EVENT_RANGE) != name:
            # Events are numbered as they arrive, so each store counts from a place of its own.
            leap = secrets.randbelow(_LONGEST_LEAP)
            state.set_mark("event", int(state.mark("event") or 0) + leap)
            state.set_mark(_EVENT_RANGE, name)


def follow_settings(tx: Transaction, config: Config, now: datetime) -> None:
    """Join or leave the pair, if `[pair]` has been added or removed."""
    state = tx.state
    if config.settings.pair and not state.is_paired:
        rename(state, now)
    elif state.is_paired and not config.settings.pair:
        for mark in (PAIRED, PEER_STORE, PEER_DASHBOARD):
            state.marks.remove(mark)
        for table in (state.owed_actions, state.waiting_actions, state.peer_names):
            for id in list(table.rows):
                table.remove(id)
        for alert in state.open_alerts():
            alert.in_pair = None
            state.alerts.put(alert)


def rename(state: State, now: datetime) -> None:
    """Give the store a new name, and its open alerts the refs that go with that."""
    state.set_mark(PAIRED, secrets.token_hex(8))
    for alert in state.open_alerts():
        pair_refs.renew_key(state, alert, now)
        state.alerts.put(alert)
