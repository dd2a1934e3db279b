"""Keeps each action until the peer has it, or until its subject has arrived here."""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta

from swallowtail.model.peer_actions import Action, HeldAction
from swallowtail.model.state import State

POSITION = "peer action"  # the mark that counts the actions which the store has taken in
OFFSET = "peer clock"  # the mark that holds how many seconds the peer's clock is ahead
DROPPED = "dropped actions"  # the mark that counts those that the peer was away too long for


@dataclass
class LogLimits:
    """How much of each sort is kept."""

    owed: int = 50_000
    waiting: int = 200_000
    remembered_for: timedelta = timedelta(days=30)  # what was applied, and what waits for an alert


LIMITS = LogLimits()


def new_id() -> str:
    return secrets.token_hex(8)


def owe(state: State, action: Action, now: datetime) -> None:
    """Keep the action for the peer. Of how one subject stands, only the latest word is kept."""
    position = state.next_number(POSITION)
    table = state.owed_actions
    key = key_of(action)
    table.rows.pop(key, None)  # so that it goes to the end
    table.put(HeldAction(id=key, position=position, since=now, action=action))
    while len(table) > LIMITS.owed:
        table.remove(next(iter(table.rows)))
        state.next_number(DROPPED)


def hold(state: State, action: Action, now: datetime) -> HeldAction:
    """Keep one of the peer's actions until it has been applied."""
    position = state.next_number(POSITION)
    table = state.waiting_actions
    held = table.put(HeldAction(id=key_of(action), position=position, since=now, action=action))
    while len(table) > LIMITS.waiting:
        table.remove(next(iter(table.rows)))
    return held


def key_of(action: Action) -> str:
    if action.is_standing and action.subject and not action.silence:
        return action.subject.id
    return action.id


def peer_clock_ahead(state: State) -> timedelta:
    return timedelta(seconds=int(state.mark(OFFSET) or 0))
