"""How far the archive has got. It is a mark in the store, so it survives a crash."""

import secrets
from datetime import date, datetime

import msgspec

from swallowtail.model.state import State

MARK = "archive"


class Plan(msgspec.Struct, frozen=True):
    """Files that are about to be written. After a crash they are written again, by these names."""

    first: int
    last: int
    days: list[date]


class Progress(msgspec.Struct, frozen=True):
    place: str  # the archive that this is about
    # Names this run of event ids in the archive. A new or a restored store reads some events
    # again under other ids, so it takes a new name.
    store: str
    since: datetime  # when it took that name
    through: int = 0  # every event up to this id is archived
    written: datetime | None = None  # when the archive last caught up
    plan: Plan | None = None


def begin(place: str, now: datetime, through: int = 0) -> Progress:
    return Progress(place, secrets.token_hex(6), now, through)


def decode(mark: str | None) -> Progress | None:
    return msgspec.json.decode(mark, type=Progress) if mark else None


def save(state: State, progress: Progress) -> None:
    state.set_mark(MARK, msgspec.json.encode(progress).decode())


def renew(state: State, now: datetime) -> None:
    """For a store that has gone back in time. What it had archived is not looked at again."""
    if old := decode(state.mark(MARK)):
        save(state, begin(old.place, now, old.through))
