"""Follows the sources' files. One step is separate from the loop that repeats it."""

import os
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain

from swallowtail.model.reading import Cursor, Ledger, SourceState
from swallowtail.sources import identity
from swallowtail.sources.adoption import Adoption
from swallowtail.sources.content import Handles, MovedError, OpenFile
from swallowtail.sources.discovery import Discovery, Seen, Wanted, discover, family_of, printable
from swallowtail.sources.family import Family
from swallowtail.sources.pairing import Track
from swallowtail.sources.polling import POLL, Pace
from swallowtail.sources.tail import Step

Queue = OrderedDict[Family, None]
_COST_OF_A_FILE = 4096  # bytes; opening one takes as long as reading so many


class Follower:
    def __init__(
        self, cursors: Iterable[Cursor], ledgers: Iterable[Ledger], sources: Iterable[SourceState]
    ) -> None:
        self._handles = Handles()
        self._ledgers = {ledger.id: ledger for ledger in ledgers}
        self._states = {state.id: state for state in sources}
        self._families: dict[str, Family] = {}  # by ledger id
        for cursor in cursors:
            if cursor.bookmark is None:
                self._family(cursor.family).tracks.append(Track(cursor))
        self._wanted = Wanted()
        self._followed: dict[str, Family] = {}  # by path
        self._first_read: set[Family] = set()
        self._settling: set[Family] = set()
        # Families with something to read. Each queue gets a chunk in turn, so that a live line
        # waits neither for a huge file nor for thousands of small ones.
        self._live: Queue = OrderedDict()
        self._small: Queue = OrderedDict()
        self._large: Queue = OrderedDict()
        self._adoption: Adoption | None = None
        self._poll = Pace(POLL * 0.9)  # so that a loop which sleeps for POLL finds it due
        self.is_unsteady = False
        self.discovery = Discovery()

    def ledgers(self) -> dict[str, Ledger]:
        return {id: family.ledger for id, family in self._families.items()}

    def families(self, patterns: Collection[str]) -> list[Family]:
        return list(_found_by(patterns, self._followed.values()))

    def is_done_with(self, patterns: Collection[str]) -> bool:
        """Whether these patterns' files have been read to their ends."""
        busy = chain(self._settling, *self._queues())
        if self.is_unsteady or any(_found_by(patterns, busy)):
            return False
        return not any(each.has_more or each.is_flushing for each in self.families(patterns))

    @property
    def has_more(self) -> bool:
        """Whether the next step has work even if nothing more is written."""
        return bool(self.is_unsteady or self._settling or any(self._queues()))

    @property
    def is_catching_up(self) -> bool:
        return any(family.is_catching_up for queue in self._queues() for family in queue)

    def step(
        self,
        step: Step,
        wanted: Wanted,
        *,
        thorough: bool = True,
        touched: Collection[str] | None = None,
    ) -> None:
        """Look for changes, and read.

        Unless `thorough`, globs are expanded again only if a folder has changed. Given `touched`,
        the paths known to have been written, other files are looked at only when a poll is due.
        """
        is_stale = thorough or self.is_unsteady or wanted != self._wanted
        self.is_unsteady = False
        if is_stale or touched is None or self._poll.is_due:
            self._look_at_all(step, wanted, rediscover=is_stale)
        else:
            self._look_at(touched, step)
        step.classifier.expect(sum(family.unread for family in self._large))
        self._read(step)
        while step.has_room and not self.is_unsteady and any(self._queues()):
            self._read(step)

    def close(self) -> None:
        self._handles.close()

    def _queues(self) -> tuple[Queue, ...]:
        return self._live, self._small, self._large

    def _family(self, path: str) -> Family:
        id = printable(path)
        if id not in self._families:
            self._families[id] = Family(path, self._ledgers.get(id), self._handles)
        self._families[id].path = path
        return self._families[id]

    def _look_at_all(self, step: Step, wanted: Wanted, *, rediscover: bool) -> None:
        if rediscover or not self.discovery.is_current():
            self._discover(step, wanted)
        with self._poll.turn():
            changed = [family for family in self._followed.values() if family.look()]
        unsteady = {family for family in changed if not self._pair(family, step)}
        for family in self._followed.values():
            if family not in unsteady:
                self._enqueue(family, step)

    def _look_at(self, paths: Collection[str], step: Step) -> None:
        doubtful = set(self._settling)
        for path in map(self.discovery.real_path, paths):
            family = self._followed.get(family_of(path))
            if family and family.follow_append(path, step):
                self._enqueue(family, step)
            elif family:
                doubtful.add(family)
        # More than an append may be a rotation, whose new files must be known before pairing.
        if not self.discovery.is_current({os.path.dirname(each.path) for each in doubtful}):
            self._look_at_all(step, self._wanted, rediscover=True)
            return
        for family in doubtful:
            if not family.look() or self._pair(family, step):
                self._enqueue(family, step)

    def _pair(self, family: Family, step: Step) -> bool:
        """Return whether the family's files held still."""
        try:
            family.pair(step, partial(self._adopt, step), first_read=family in self._first_read)
        except MovedError:  # domain: info - the next step looks again
            self.is_unsteady = True
            self._dequeue(family)
            return False
        self._first_read.discard(family)
        self._settling.discard(family)
        if family.is_settling:
            self._settling.add(family)
        return True

    def _enqueue(self, family: Family, step: Step) -> None:
        if not family.is_readable:
            return
        if family.unread >= step.chunk // 4:
            queue = self._large
        elif family.is_catching_up:
            queue = self._small
        else:
            queue = self._live
        if family not in queue:
            self._dequeue(family)
            queue[family] = None

    def _dequeue(self, family: Family) -> None:
        for queue in self._queues():
            queue.pop(family, None)

    def _discover(self, step: Step, wanted: Wanted) -> None:
        # A file stays followed when its name goes, as the old target of a symlink does.
        known = {
            (track.cursor.pattern, family.path)
            for family in self._families.values()
            for track in family.tracks
            if not track.cursor.gone_at
        }
        self.discovery, self._wanted = discover(wanted, sorted(known)), wanted
        self._adoption = None
        before, self._followed = self._followed, {}
        for path, found in self.discovery.families.items():
            family = self._followed[path] = self._family(path)
            if not found.via <= self._states.keys():
                self._first_read.add(family)
            family.assign(found)
        for path in before.keys() - self._followed.keys():
            before[path].leave()
            self._dequeue(before[path])
            self._settling.discard(before[path])
        patterns = {pattern for source in wanted.sources for pattern in source.paths}
        self._note_unfollowed(step, patterns)
        for pattern in patterns | {found.pattern for found in self.discovery.families.values()}:
            self._note_match(step, pattern)

    def _note_unfollowed(self, step: Step, patterns: set[str]) -> None:
        """Say in its ledger why a log that these patterns once found is not among the followed."""
        followed = {family.ledger.id for family in self._followed.values()}
        for id, ledger in (self._ledgers | self.ledgers()).items():
            is_explained = id in followed or ledger.deleted_at or ledger.is_dropped
            if ledger.pattern in patterns and not is_explained:
                self._family(id).explain_absence(step)

    def _note_match(self, step: Step, pattern: str) -> None:
        state = self._states.get(pattern)
        unmatched = pattern not in self.discovery.matched
        if state is None or unmatched != (state.unmatched_since is not None):
            state = self._states.setdefault(pattern, SourceState(id=pattern, first_seen=step.now))
            state.unmatched_since = step.now if unmatched else None
            step.batch.sources[pattern] = state

    def _read(self, step: Step) -> None:
        """Read one chunk's worth from each queue. A family with more goes to the back."""
        for queue in self._queues():
            budget = step.chunk
            for _ in range(len(queue)):
                if budget <= 0:
                    break
                family, _ = queue.popitem(last=False)
                budget -= max(self._read_family(family, step, budget), _COST_OF_A_FILE)
                if family.has_more:
                    queue[family] = None

    def _read_family(self, family: Family, step: Step, budget: int) -> int:
        assert family.found is not None
        is_final = not family.found.via.isdisjoint(self._wanted.final)
        try:
            consumed = family.read(step, budget, final=is_final)
        except MovedError:  # domain: info - the next step looks again
            self.is_unsteady = True
            family.distrust()
            consumed = 0
        step.note_write(self._states[family.found.pattern], family.ledger.last_write)
        return consumed

    def _adopt(self, step: Step, family: Family, seen: Seen, file: OpenFile) -> Track | None:
        assert family.found is not None
        if self._adoption is None:
            self._adoption = Adoption(self._families.values())
        is_stamped = partial(identity.is_stamped, step.classifier.parser(family.found.source))
        return self._adoption.take(family, seen, file, is_stamped)


def _found_by(patterns: Collection[str], families: Iterable[Family]) -> Iterator[Family]:
    return (each for each in families if each.found and not each.found.via.isdisjoint(patterns))
