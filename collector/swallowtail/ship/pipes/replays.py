"""Passes over the records that an earlier run has read, as `docker logs -f` repeats them.

Equal text alone proves nothing: a nightly job fails in the same words each night. A record is a
replay only if a stamp ties it to one moment, its own or that of a line shortly above it, and if the
run that read it has ended. Two pipes that run at once are two programs. In doubt, it is sent again.
"""

import fcntl
import hashlib
import os
import re
import secrets
from array import array
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor
from swallowtail.ship.spool import Spool, Statement
from swallowtail.ship.state_folder import peek
from swallowtail.sources.stdin.source import STDIN

_READING_LOCK = "reading.lock"
_REMEMBERED = 400_000  # fingerprints in one spool
_COUNTED = 20_000  # equal records have one stamp, so they are never far apart
_SEARCHED = 1000  # lines above a record, for a stamp
_SECONDS = re.compile(rb"\d:\d\d:\d\d")
# A date in the middle of a line may be the same in every run, as that of a build is.
_STAMPED_LINE = re.compile(
    rb"(?:\S+ +\| )?(?:\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d"
    rb'|\{.*?"(?:ts|time|timestamp|@timestamp|asctime)": ?"?\d{4})'
)


@dataclass
class _Window:
    """A chunk's lines, and what stood above them."""

    lines: list[bytes] = field(default_factory=list)
    first: int = 1  # the number of the first of them
    previous: bytes | None = None
    stamped: tuple[int, bytes] | None = None  # the last stamped line, and its number

    def line_above(self, number: int) -> bytes | None:
        index = min(number - self.first, len(self.lines))
        return self.lines[index - 1] if index > 0 else self.previous

    def stamped_above(self, number: int) -> tuple[int, bytes] | None:
        index = min(number - self.first, len(self.lines))
        for above in range(index - 1, max(index - _SEARCHED, 0) - 1, -1):
            if _STAMPED_LINE.match(self.lines[above]):
                return self.first + above, self.lines[above]
        if self.stamped and number - self.stamped[0] <= _SEARCHED:
            return self.stamped
        return None

    def followed_by(self, chunk: bytes, first: int) -> "_Window":
        return _Window(chunk.split(b"\n"), first, self.line_above(first), self.stamped_above(first))


class ReplayFilter:
    """Know the records of the runs that have ended, and remember those of this one."""

    def __init__(self, spool: Spool, folder: Path, siblings: Sequence[Path]) -> None:
        """`siblings` are other state folders, in which the same pipe may have been read before."""
        self.dropped = 0
        known = [each for (each,) in spool.query("SELECT fingerprint FROM seen")]
        self._spool = spool
        self._run = secrets.token_hex(4)
        spool.save({"name": {"run": self._run}})
        # It is taken after the run is named, so whoever finds it held finds the right name.
        self._lock: int | None = os.open(folder / _READING_LOCK, os.O_RDWR | os.O_CREAT, 0o600)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        for sibling in siblings:
            known += _of_ended_runs(sibling)
        self._known = array("q", sorted(known))
        self._windows: dict[str, _Window] = {}  # by cursor
        self._occurrences: OrderedDict[bytes, int] = OrderedDict()
        self._replayed: set[int] = set()  # ids of events
        self._still_open: dict[str, set[int]] = {}  # those that may be read again, by cursor
        self._new: list[int] = []
        self._uncounted = 0  # replays that the ledger still takes for events

    def look_at(self, cursor: Cursor, chunk: bytes, events: list[Event]) -> None:
        """Judge the events of a chunk, which begins at the cursor. They have their ids."""
        window = self._windows.get(cursor.id, _Window()).followed_by(chunk, cursor.line + 1)
        self._windows[cursor.id] = window
        judged_lines = {each.line for each in cursor.open_events}
        replayed = self._replayed.intersection(each.id for each in cursor.open_events)
        for event in events:
            fingerprints = [] if event.line in judged_lines else self._fingerprints(event, window)
            if fingerprints and self._is_known(fingerprints[-1]):
                replayed.add(event.id)
                self.dropped += 1
                self._uncounted += 1
            else:
                self._new += fingerprints
        self._replayed |= replayed
        self._still_open[cursor.id] = replayed

    def drop_from(self, batch: Batch) -> list[Statement]:
        """Take the replays out of a batch, and return the statements that remember the rest."""
        batch.events = [event for event in batch.events if event.id not in self._replayed]
        batch.superseded = [id for id in batch.superseded if id not in self._replayed]
        self._replayed = set().union(*self._still_open.values())
        if STDIN in batch.ledgers:
            batch.ledgers[STDIN].events -= self._uncounted
            self._uncounted = 0
        rows = [[fingerprint, self._run] for fingerprint in self._new]
        self._new = []
        oldest = "DELETE FROM seen WHERE rowid <= (SELECT max(rowid) FROM seen) - ?"
        return [("INSERT INTO seen VALUES (?, ?)", rows), (oldest, [[_REMEMBERED]] if rows else [])]

    def end_input(self) -> None:
        """Let all that was saved so far count as an earlier run's, which is whose input it was."""
        own = (each for (each,) in self._spool.query("SELECT fingerprint FROM seen"))
        self._known = array("q", sorted({*self._known, *own}))
        self._occurrences.clear()

    def close(self) -> None:
        """Let other runs know that this one reads no more. It may be called twice."""
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _fingerprints(self, event: Event, window: _Window) -> list[int]:
        """Return what to remember a record by, the most telling last. Without a stamp, nothing."""
        text = window.lines[min(event.line - window.first, len(window.lines) - 1)].rstrip()
        time = event.time
        if event.unstamped or not (time.microsecond or time.second or _SECONDS.search(text)):
            stamped = window.stamped_above(event.line)
            if stamped is None:
                return []
            return [self._numbered(b"%b\n%d %b" % (stamped[1], event.line - stamped[0], text))]
        record = b"%b %b" % (time.isoformat().encode(), text)
        above = window.line_above(event.line)
        if time.microsecond or above is None:
            return [self._numbered(record)]
        # Two programs may well fail alike within one second, but hardly after the same line.
        return [self._numbered(record), self._numbered(above + b"\n" + record)]

    def _numbered(self, record: bytes) -> int:
        """Return a record's fingerprint, which differs for each of several equal records."""
        digest = hashlib.blake2b(record, digest_size=16).digest()
        occurrence = self._occurrences[digest] = self._occurrences.pop(digest, 0) + 1
        if len(self._occurrences) > _COUNTED:
            self._occurrences.popitem(last=False)
        numbered = hashlib.blake2b(b"%d %b" % (occurrence, digest), digest_size=8)
        return int.from_bytes(numbered.digest(), signed=True)

    def _is_known(self, fingerprint: int) -> bool:
        index = bisect_left(self._known, fingerprint)
        return index < len(self._known) and self._known[index] == fingerprint


def _of_ended_runs(folder: Path) -> list[int]:
    sql = "SELECT fingerprint FROM seen"
    if _is_reading(folder):
        sql += " WHERE json_quote(run) != (SELECT CAST(value AS TEXT) FROM state"
        sql += " WHERE kind = 'name' AND id = 'run')"
    return [each for (each,) in peek(folder, sql)]


def _is_reading(folder: Path) -> bool:
    with (
        suppress(FileNotFoundError),  # domain: info - no run has begun there
        (folder / _READING_LOCK).open("rb") as lock,
    ):
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:  # domain: info - that is the answer
            return True
    return False
