"""Records how far the archive has got. It is a mark in the store, so it survives a crash."""

import secrets
from datetime import date, datetime

import msgspec

from swallowtail.model.state import State
from swallowtail.storage.archive import layout
from swallowtail.store import event_ranges
from swallowtail.store.rows import Rows

_MARK = "archive"
_PEERS = "archive_peers"  # a mark of its own, because another thread writes it


class ArchivePlan(msgspec.Struct, frozen=True):
    """Files that are about to be written. After a crash they are written again, by these names."""

    first: int
    last: int
    days: list[date]


class ArchiveProgress(msgspec.Struct, frozen=True):
    """Which events one destination holds. The names of the fields are stored."""

    place: str  # the destination's name
    # Names this run of event ids in the archive. A new or a restored store reads some events
    # again under other ids, so it takes a new name.
    store: str
    since: datetime  # when it took that name
    through: int = 0  # every event up to this id is archived
    written: datetime | None = None  # when the archive last caught up
    plan: ArchivePlan | None = None
    is_standby: bool = False  # its files are then kept apart from those that users count
    formerly: list[str] = []  # its earlier names
    announced: "Announcement | None" = None


class Announcement(msgspec.Struct, frozen=True):
    """What the store's card, and the files beside it, were last written from."""

    at: datetime
    through: int
    peers: list[str]
    active_hours: dict[str, int]  # the rows of `activity`, by month


def begin(destination: str, now: datetime) -> ArchiveProgress:
    """Return the progress of a store that is new to the archive."""
    return ArchiveProgress(place=destination, store=secrets.token_hex(6), since=now)


def renamed(old: ArchiveProgress, now: datetime) -> ArchiveProgress:
    """Return the progress of a store that takes a new name. What it had archived stays done."""
    return msgspec.structs.replace(
        begin(old.place, now),
        through=old.through,
        is_standby=old.is_standby,
        formerly=[*old.formerly, old.store],
    )


def store_name(state: State) -> str | None:
    """Return this store's name in the archive, which its peer is to be told."""
    saved = _decode(state.mark(_MARK))
    return saved.store if saved else None


def knows_peer(state: State, name: str) -> bool:
    """Return whether `note_peer` has nothing to record."""
    return not layout.STORE_NAME.fullmatch(name) or name in (state.mark(_PEERS) or "").split()


def note_peer(state: State, name: str) -> None:
    """Record that the store with this name in the archive is the other half of the pair."""
    if not knows_peer(state, name):
        state.set_mark(_PEERS, f"{state.mark(_PEERS) or ''} {name}".strip())


def peers(rows: Rows) -> list[str]:
    return (event_ranges.mark(rows, _PEERS) or "").split()


def load(rows: Rows, destination: str) -> ArchiveProgress | None:
    """Return the saved progress, unless there is none or it is about another destination."""
    saved = _decode(event_ranges.mark(rows, _MARK))
    if saved and saved.place == destination:
        return saved
    return None


def save(state: State, progress: ArchiveProgress) -> None:
    state.set_mark(_MARK, msgspec.json.encode(progress).decode())


def renew(state: State, now: datetime) -> None:
    """Give a store that has gone back in time a new name. What it had archived stays done."""
    old = _decode(state.mark(_MARK))
    if old:
        save(state, renamed(old, now))


def _decode(mark: str | None) -> ArchiveProgress | None:
    if not mark:
        return None
    return msgspec.json.decode(mark, type=ArchiveProgress)
