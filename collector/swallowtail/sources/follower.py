"""Follows the sources' files. One step is separate from the loop that repeats it."""

import os
from collections.abc import Collection, Iterable

from swallowtail.model.reading import Cursor, Ledger, SourceState
from swallowtail.sources import identity
from swallowtail.sources.content import Handles, MovedError, OpenFile
from swallowtail.sources.discovery import Discovery, Seen, Wanted, discover, look, printable
from swallowtail.sources.family import Family
from swallowtail.sources.pairing import DISTINCTIVE, Track
from swallowtail.sources.tail import Step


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
        self._followed: list[Family] = []
        self._busy: list[Family] = []  # the rest cost one `stat` a file at each step
        self._first_read: set[Family] = set()
        self._turn = 0
        self.is_unsteady = False
        self.discovery = Discovery()

    def ledgers(self) -> dict[str, Ledger]:
        return {id: family.ledger for id, family in self._families.items()}

    def families(self, patterns: Collection[str] | None = None) -> list[Family]:
        return [
            family
            for family in self._followed
            if patterns is None or (family.found and not family.found.via.isdisjoint(patterns))
        ]

    @property
    def has_more(self) -> bool:
        """Whether the next step has work even if nothing more is written."""
        return self.is_unsteady or any(each.has_more or each.is_settling for each in self._busy)

    @property
    def is_catching_up(self) -> bool:
        return any(each.is_catching_up for each in self._busy)

    def step(self, step: Step, wanted: Wanted, *, thorough: bool = True) -> None:
        """Unless `thorough`, globs are expanded again only if a folder has changed."""
        changed = self.is_unsteady or wanted != self._wanted
        if thorough or changed or not self.discovery.is_current():
            self._discover(step, wanted)
        self.is_unsteady = False
        before, self._busy, ready = set(self._busy), [], []
        for family in self._followed:
            has_changed = family.look()
            if not has_changed and family not in before:
                continue
            try:
                if has_changed:
                    family.pair(step, self._adopt, first_read=family in self._first_read)
                    self._first_read.discard(family)
                if family.has_more or family.unread:
                    ready.append(family)
            except MovedError:  # domain: info - the next step looks again
                self.is_unsteady = True
            if family.has_more or family.unread or family.restless:
                self._busy.append(family)
        step.classifier.expect(sum(family.unread for family in ready if family.has_more))
        self._read(step, ready, wanted.final)
        while (
            step.has_room and not self.is_unsteady and (ready := [f for f in ready if f.has_more])
        ):
            self._read(step, ready, wanted.final)

    def close(self) -> None:
        self._handles.close()

    def _family(self, path: str) -> Family:
        id = printable(path)
        if id not in self._families:
            self._families[id] = Family(path, self._ledgers.get(id), self._handles)
        self._families[id].path = path
        return self._families[id]

    def _discover(self, step: Step, wanted: Wanted) -> None:
        # A file stays followed when its name goes, as the old target of a symlink does.
        known = {
            (track.cursor.pattern, family.path)
            for family in self._families.values()
            for track in family.tracks
            if not track.cursor.gone_at
        }
        self.discovery, self._wanted = discover(wanted, sorted(known)), wanted
        before, self._followed = self._followed, []
        for path, found in self.discovery.families.items():
            family = self._family(path)
            if not found.via <= self._states.keys():
                self._first_read.add(family)
            found.paths.update(t.seen.path for t in family.tracks if t.seen and t.seen.path)
            family.restless = (
                family.restless or not family.found or family.found.source != found.source
            )
            family.found = found
            self._followed.append(family)
        for family in set(before) - set(self._followed):
            family.leave()
        patterns = {pattern for source in wanted.sources for pattern in source.paths}
        for pattern in patterns | {found.pattern for found in self.discovery.families.values()}:
            self._note_match(step, pattern)

    def _note_match(self, step: Step, pattern: str) -> None:
        state = self._states.get(pattern)
        unmatched = pattern not in self.discovery.matched
        if state is None or unmatched != (state.unmatched_since is not None):
            state = self._states.setdefault(pattern, SourceState(id=pattern, first_seen=step.now))
            state.unmatched_since = step.now if unmatched else None
            step.batch.sources[pattern] = state

    def _read(self, step: Step, ready: list[Family], final: Collection[str]) -> None:
        """Files with little to read go first; the others take turns with what is left."""
        small = sorted(
            (each for each in ready if each.unread < step.chunk // 4), key=lambda f: f.unread
        )
        large = [each for each in ready if each.unread >= step.chunk // 4]
        self._turn += 1
        turn = self._turn % len(large) if large else 0
        for queue in (small, large[turn:] + large[:turn]):
            budget = step.chunk
            for family in queue:
                assert family.found is not None
                if budget <= 0:
                    break
                try:
                    budget -= family.read(
                        step, budget, final=not family.found.via.isdisjoint(final)
                    )
                except MovedError:  # domain: info - the next step looks again
                    self.is_unsteady = True
                    family.distrust()
                step.note_write(self._states[family.found.pattern], family.ledger.last_write)

    def _adopt(self, family: Family, seen: Seen, file: OpenFile) -> Track | None:
        """A cursor whose file has been moved here from another family."""
        name, head = os.path.basename(seen.path), file.head
        for other in self._families.values():
            for track in other.tracks if other is not family else ():
                cursor = track.cursor
                likely = cursor.inode == seen.key[1] or cursor.offset >= DISTINCTIVE
                if not (likely or (cursor.offset and cursor.path.endswith(os.sep + name))):
                    continue
                if (
                    identity.begins_alike(cursor, head)
                    and _has_left(track, seen)
                    and identity.holds(file, cursor)
                ):
                    other.give_up(track)
                    return track
        return None


def _has_left(track: Track, new_home: Seen) -> bool:
    cursor = track.cursor
    if track.seen and track.seen.key != new_home.key and track.seen.path:
        return False
    if cursor.gone_at:
        return cursor.offset >= DISTINCTIVE or cursor.mtime_ns == new_home.mtime_ns
    try:
        old_home = look(cursor.path, False)
    except OSError:  # domain: info - it may well be there still
        return False
    return old_home is None or old_home.key[1] != cursor.inode or old_home.key == new_home.key
