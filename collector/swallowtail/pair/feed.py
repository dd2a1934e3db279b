"""The standings that one collector offers, and the other's copy of them.

Each change has a number, and the peer asks for what follows the last that it has. Nothing here is
saved: a collector that starts offers its alerts anew, and asks for all of its peer's.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from swallowtail.model.pair import SharedName, Standing

_MOST_ENDED = 20_000  # standings of alerts that are over; the peer can still ask for an older one
_PAGE_BYTES = 1 << 20


class FeedPage(msgspec.Struct, frozen=True):
    standings: list[msgspec.Raw] = msgspec.field(default_factory=list)
    through: int = 0
    has_more: bool = False


class _Entry(NamedTuple):
    number: int
    encoded: bytes


class _Ended:
    """Keeps count of the standings that may be forgotten, the oldest first."""

    def __init__(self) -> None:
        self._ids: dict[str, None] = {}

    def note(self, standing: Standing) -> str | None:
        """Take note of a change. Return the id of a standing to forget, if there are too many."""
        self._ids.pop(standing.id, None)
        if not (standing.is_open or standing.owed):
            self._ids[standing.id] = None
        if len(self._ids) <= _MOST_ENDED:
            return None
        oldest = next(iter(self._ids))
        del self._ids[oldest]
        return oldest


class OwnStandings:
    """The latest standing of each of this collector's alerts. Any thread may call it."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}  # in the order of their numbers
        self._ended = _Ended()
        self._last = 0
        self._lock = threading.Lock()

    def offer(self, standings: Iterable[Standing]) -> None:
        """Offer these all at once, so that the peer never sees half of a step."""
        encoded = [(each, msgspec.json.encode(each)) for each in standings]
        with self._lock:
            for standing, text in encoded:
                known = self._entries.get(standing.id)
                if known and known.encoded == text:
                    continue
                self._entries.pop(standing.id, None)
                self._last += 1
                self._entries[standing.id] = _Entry(self._last, text)
                self._entries.pop(self._ended.note(standing) or "", None)

    def page(self, after: int) -> FeedPage:
        """Return the oldest of the changes that follow this number."""
        with self._lock:
            newer = []
            for entry in reversed(self._entries.values()):
                if entry.number <= after:
                    break
                newer.append(entry)
        standings = []
        size = 0
        while newer and size < _PAGE_BYTES:
            after, text = newer.pop()
            standings.append(msgspec.Raw(text))
            size += len(text)
        return FeedPage(standings, through=after, has_more=bool(newer))


class PeerStandings:
    """What the peer has offered, by name. Any thread may call it."""

    def __init__(self) -> None:
        self._by_id: dict[str, Standing] = {}
        self._ids: dict[SharedName, set[str]] = defaultdict(set)
        self._changed: dict[str, Standing] = {}
        self._ended = _Ended()
        self._lock = threading.Lock()

    def named(self, names: Iterable[SharedName]) -> list[Standing]:
        with self._lock:
            return [self._by_id[id] for name in names for id in self._ids.get(name, ())]

    def add(self, standings: Iterable[Standing]) -> None:
        with self._lock:
            for standing in standings:
                self._remove(standing.id)
                self._by_id[standing.id] = self._changed[standing.id] = standing
                for name in standing.names:
                    self._ids[name].add(standing.id)
                self._remove(self._ended.note(standing))

    def take_changed(self) -> list[Standing]:
        with self._lock:
            changed, self._changed = self._changed, {}
        return list(changed.values())

    def forget_open(self) -> None:
        """Forget what a peer that has restarted may no longer stand by. It offers the rest anew."""
        with self._lock:
            for id, standing in list(self._by_id.items()):
                if standing.is_open or standing.owed or standing.is_planned:
                    self._remove(id)

    def _remove(self, id: str | None) -> None:
        standing = self._by_id.pop(id or "", None)
        if standing is None:
            return
        self._changed.pop(standing.id, None)
        for name in set(standing.names):
            self._ids[name].discard(standing.id)
            if not self._ids[name]:
                del self._ids[name]
