"""Works out, from one listing of the archive, which files hold each event exactly once."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import groupby

import msgspec

from swallowtail.model.answers.archive import ArchivedStore
from swallowtail.storage.archive import layout
from swallowtail.storage.archive.cards import Card, pairs_of, read_card
from swallowtail.storage.archive.destinations import ArchiveDestination, Listing
from swallowtail.storage.archive.layout import EventFile
from swallowtail.storage.archive.requests import Days

_LISTINGS = 20


@dataclass(frozen=True)
class DayFiles:
    """The files of one day from one collector, or from one pair. They are rolled up together."""

    day: date
    files: list[EventFile]
    signature: str  # of their names, sizes and times, so that no rollup outlives a change

    @cached_property
    def names(self) -> list[str]:
        return [file.name for file in self.files]

    @property
    def standbys(self) -> set[str]:
        return {file.store for file in self.files if file.is_standby}

    @property
    def may_repeat(self) -> bool:
        return len({file.store for file in self.files}) > 1

    def rollup(self, kind: str) -> str:
        return layout.rollup(self.day.isoformat(), self.signature, kind)


@dataclass(frozen=True)
class MonthFiles:
    """The files of one month, from every collector."""

    month: str
    days: list[DayFiles]  # in order

    def rollup(self, kind: str) -> str:
        signature = _digest([each.signature for each in self.days])
        return layout.rollup(self.month, signature, kind)

    def lies_within(self, days: Days) -> bool:
        first, last = days
        return (first or date.min) <= self.days[0].day and self.days[-1].day <= (last or date.max)


class Catalog:
    """The archive at one moment."""

    def __init__(self, destination: ArchiveDestination) -> None:
        self.listing = steady_listing(destination)
        self.damaged: set[str] = set()  # whoever finds damage adds to it
        self._cards: dict[str, Card] = {}
        for name in filter(layout.CARD.fullmatch, self.listing):
            card = read_card(destination, name)
            if card is None:
                self.damaged.add(name)
            else:
                self._cards[card.store] = card
        self.pairs = pairs_of(self._cards.values())
        self.event_files = event_files(self.listing)
        self._days: list[DayFiles] | None = None
        self._days_lack: set[str] = set()  # the damage that was known when those were grouped

    def has(self, name: str) -> bool:
        return name in self.listing and name not in self.damaged

    def days(self, ranges: Sequence[Days] = ((None, None),)) -> list[DayFiles]:
        """Return the sound files of the days in these ranges."""
        if self._days is None or self._days_lack != self.damaged:
            self._days = self._group_by_day()
            self._days_lack = set(self.damaged)
        bounds = [(first or date.min, last or date.max) for first, last in ranges]
        return [
            each for each in self._days if any(first <= each.day <= last for first, last in bounds)
        ]

    def months(self) -> list[MonthFiles]:
        by_month = groupby(self.days(), lambda each: each.day.isoformat()[:7])
        return [MonthFiles(month, list(days)) for month, days in by_month]

    def vouchers(self, names: Iterable[str]) -> dict[str, str]:
        """Return the file that has the checksum of each of these, for those that have one."""
        of_events = {name: each for each in self.days() for name in each.names}
        found = {}
        for name in names:
            if name in of_events:
                found[name] = of_events[name].rollup(layout.CHECKSUMS)
            else:
                found[name] = f"{name.rpartition('.')[0]}.{layout.CHECKSUMS}"
        return {name: voucher for name, voucher in found.items() if self.has(voucher)}

    def _group_by_day(self) -> list[DayFiles]:
        grouped = defaultdict(list)
        for file in current(self.event_files, self.damaged):
            grouped[file.day, self.pairs.get(file.store, file.store)].append(file)
        return [
            DayFiles(day, files, self._signature(file.name for file in files))
            for (day, _), files in grouped.items()
        ]

    def activity(self, first: date | None, last: date | None) -> list[str]:
        """Return the files that say when sources wrote, for the months of these days."""
        earliest = (first or date.min).isoformat()[:7]
        latest = (last or date.max).isoformat()[:7]
        matches = filter(None, map(layout.ACTIVITY.fullmatch, self.listing))
        names = [match[0] for match in matches if earliest <= match["month"] <= latest]
        return list(filter(self.has, names))

    @cached_property
    def stores(self) -> list[ArchivedStore]:
        """Return each store that has written here. One with no card is as fresh as its files."""
        written: dict[str, int] = defaultdict(int)
        for file in self.event_files:
            written[file.store] = max(written[file.store], self.listing[file.name].modified_ns)
        stores = []
        for name in sorted({*written, *self._cards}):
            card = self._cards.get(name)
            last_write = datetime.fromtimestamp(written[name] // 10**9, UTC)
            stores.append(
                ArchivedStore(
                    store=name,
                    collector=card.collector if card else None,
                    pair=self.pairs.get(name),
                    fresh_as_of=card.fresh_as_of if card else last_write,
                    is_replaced=self._is_replaced(name),
                    regressions=card.regressions if card else [],
                )
            )
        return stores

    @cached_property
    def version(self) -> str:
        names = [file.name for file in self.event_files] + self.activity(None, None)
        return _digest([self._signature(sorted(names)), sorted(self.pairs.items())])

    def _is_replaced(self, store: str) -> bool:
        own = self._cards.get(store)
        if own is None:
            return any(store in card.formerly for card in self._cards.values())
        return any(card.replaces(own) for card in self._cards.values())

    def _signature(self, names: Iterable[str]) -> str:
        return _digest([(name, *self.listing[name]) for name in names])


def steady_listing(destination: ArchiveDestination, folders: Sequence[str] = ("",)) -> Listing:
    """Return a listing during which no file of events was taken away.

    A listing takes time, so it could miss both the files that are merged and their replacement.
    """

    def listed() -> Listing:
        return {
            name: stamp for each in folders for name, stamp in destination.listing(each).items()
        }

    earlier = listed()
    for _ in range(_LISTINGS):
        later = listed()
        if not event_files(earlier.keys() - later.keys()):
            return later
        earlier = later
    raise OSError("its files keep changing while they are listed. Try again.")


def event_files(names: Iterable[str]) -> list[EventFile]:
    return sorted(filter(None, map(layout.event_file, names)))


def current(files: list[EventFile], damaged: Collection[str] = ()) -> list[EventFile]:
    """Return the sound files that hold each event once, at whatever step a merge is."""
    chosen = {file for file in files if not file.merges}
    for merged in files:
        if not merged.merges or merged.name in damaged or merged.in_place in chosen:
            continue
        replaced = set(filter(merged.covers, chosen))
        if len(replaced) < merged.merges:  # some are gone, and only the merged file has them
            chosen -= replaced
            chosen.add(merged)
    return sorted(file for file in chosen if file.name not in damaged)


def _digest(value: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(value), digest_size=10).hexdigest()
