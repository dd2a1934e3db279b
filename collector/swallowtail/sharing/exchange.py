"""One collector's side of the conversation in which the two pass on people's actions.

Question and answer have the same shape, so actions flow both ways even if only one collector can
call the other. An action is sent until the peer says that it has stored it, and is then dropped.
"""

import secrets
from collections import deque
from collections.abc import Callable
from datetime import datetime, timedelta

import msgspec

from swallowtail.alerts import pair_refs
from swallowtail.alerts.alert_views import dashboard_url
from swallowtail.common.clock import Clock
from swallowtail.config import Config
from swallowtail.model.pair_keys import STORE_DIGITS
from swallowtail.model.peer_actions import KINDS, PEER_DASHBOARD, Action, Exchange
from swallowtail.model.state import State
from swallowtail.rules.context import Context
from swallowtail.sharing import log, membership, standing
from swallowtail.sharing.inbox import Inbox
from swallowtail.sharing.membership import PEER_STORE
from swallowtail.store import peer_actions
from swallowtail.store.database import Store
from swallowtail.store.transaction import Transaction

_MOST_ACTIONS = 500  # in one message
_MOST_BYTES = 4 << 20
_CLOCK_SAMPLES = 8
_SAME_CLOCK = 5  # seconds; a smaller difference may be only the time that a message took
_SWEEP_EVERY = timedelta(hours=1)


class ActionExchange:
    """Says what is owed to the peer, and takes in what the peer says. Any thread may call it."""

    def __init__(self, store: Store, config: Callable[[], Config], clock: Clock) -> None:
        self._store = store
        self._config = config
        self._clock = clock
        self._process = secrets.token_hex(8)
        # The store's lock guards these.
        self._peer_process: str | None = None
        self._leads: deque[float] = deque(maxlen=_CLOCK_SAMPLES)  # of the peer's clock
        self._swept_at: datetime | None = None

    def answer(self, question: Exchange) -> Exchange:
        return self.say(received=self.hear(question))

    def converse(self, ask: Callable[[Exchange], Exchange]) -> None:
        """Ask until neither side has more for the other."""
        received: list[str] = []
        while True:
            answer = ask(self.say(received))
            received = self.hear(answer)
            if not (received or answer.received or self._has_more_to_tell()):
                return

    def _has_more_to_tell(self) -> bool:
        with self._store.transaction() as tx:
            return _has_room_for_page(tx.state)

    def say(self, received: list[str]) -> Exchange:
        """Return the next message. `received` is what `hear` made of the peer's last."""
        with self._store.transaction() as tx:
            state = tx.state
            if _has_room_for_page(state):
                standing.go_on(state, tx.reading, self._clock())
            return Exchange(
                store=pair_refs.store_name(state),
                process=self._process,
                position=int(state.mark(log.POSITION) or 0),
                now=self._clock(),
                dashboard=dashboard_url(self._config()),
                actions=_next_owed(state),
                received=received,
            )

    def hear(self, message: Exchange) -> list[str]:
        """Take in a message, and return the ids of its actions that are now stored here."""
        if message.process == self._process:
            return []  # "pair.peer" names this very collector, and nothing has been passed on
        arrived = self._clock()
        # One of a kind that only a later release knows stays owed, and shows in the peer's status.
        actions = [action for action in message.actions if action.kind in KINDS]
        with self._store.transaction() as tx:
            now = self._clock()
            _confirm(tx.state, message.received)
            self._follow_clock(tx.state, message, arrived)
            self._follow_store(tx, message, now)
            self._receive(tx, actions, now)
            self._sweep(tx.state, now)
        return [action.id for action in actions]

    def _follow_clock(self, state: State, message: Exchange, arrived: datetime) -> None:
        if message.process != self._peer_process:
            self._leads.clear()
        self._leads.append((message.now - arrived).total_seconds())
        lead = round(max(self._leads))  # a message that was held up shows less of a lead
        if abs(lead) < _SAME_CLOCK:
            lead = 0
        known = log.peer_clock_ahead(state).total_seconds()
        if abs(lead - known) >= _SAME_CLOCK:
            state.set_mark(log.OFFSET, lead)

    def _follow_store(self, tx: Transaction, message: Exchange, now: datetime) -> None:
        """Begin to tell the peer how everything stands, if its store lacks what it once had."""
        state = tx.state
        if message.store[:STORE_DIGITS] == pair_refs.store_name(state)[:STORE_DIGITS]:
            membership.rename(state, now)  # one folder is a copy of the other
        store, _, position = (state.mark(PEER_STORE) or " 0").partition(" ")
        # Within one process, a lower position is only a message that was overtaken.
        has_restarted = message.process != self._peer_process
        has_lost = message.store != store or (has_restarted and message.position < int(position))
        if has_lost or state.mark(log.DROPPED):
            standing.begin(state, tx.reading, now)
            state.marks.remove(log.DROPPED)
        if has_lost or message.position > int(position):
            state.set_mark(PEER_STORE, f"{message.store} {message.position}")
        if message.dashboard != (state.mark(PEER_DASHBOARD) or ""):
            state.set_mark(PEER_DASHBOARD, message.dashboard)
        self._peer_process = message.process

    def _receive(self, tx: Transaction, actions: list[Action], now: datetime) -> None:
        # To hear twice how something stands does no harm, so that need not be remembered.
        ids = {action.id for action in actions if not action.is_standing}
        repeated = peer_actions.received(tx.reading, ids) if ids else set()
        if ids - repeated:
            peer_actions.remember(tx.rows, ids - repeated, now, log.LIMITS.remembered_for)
        new = [action for action in actions if action.id not in repeated]
        if not new:
            return
        ahead = log.peer_clock_ahead(tx.state)
        for action in new:
            _set_to_own_clock(action, ahead)
        Inbox(Context(self._config(), tx.state, tx.history, now), tx.reading).receive(new)

    def _sweep(self, state: State, now: datetime) -> None:
        """Drop the actions whose alerts have not come. An issue may take any time to fail again."""
        if self._swept_at and abs(now - self._swept_at) < _SWEEP_EVERY:
            return
        self._swept_at = now
        for held in state.waiting_actions:
            if not held.action.issue and now - held.since > log.LIMITS.remembered_for:
                state.waiting_actions.remove(held.id)


def _has_room_for_page(state: State) -> bool:
    return standing.is_under_way(state) and len(state.owed_actions) < _MOST_ACTIONS


def _next_owed(state: State) -> list[Action]:
    actions: list[Action] = []
    size = 0
    for held in state.owed_actions.rows.values():
        size += len(msgspec.json.encode(held.action))
        if actions and (size > _MOST_BYTES or len(actions) == _MOST_ACTIONS):
            break
        actions.append(held.action)
    return actions


def _confirm(state: State, received: list[str]) -> None:
    ids = set(received)
    for held in state.owed_actions if ids else ():
        if held.action.id in ids:
            state.owed_actions.remove(held.id)


def _set_to_own_clock(action: Action, ahead: timedelta) -> None:
    """Move the times that a collector's clock is compared with. Those for logs' stamps stay."""
    action.at -= ahead
    response = action.response
    if response:
        response.at -= ahead
    if response and response.shown.is_by_clock:
        response.shown.through -= ahead
        response.held_until = response.held_until and response.held_until - ahead
    if action.silence:
        action.silence.starts -= ahead
        action.silence.ends -= ahead
    mute = action.issue and action.issue.mute
    if mute and mute.until:
        mute.until -= ahead
