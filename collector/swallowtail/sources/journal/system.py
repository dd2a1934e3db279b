"""This machine's own journal.

`journalctl --follow` shows only the current boot. `--merge` lifts that, but versions 250 and 251
refuse it, and it takes in other hosts' files. So a first run without `--follow` reads all boots
up to the present, and a second follows from there. A reboot ends this process too.
"""

from collections.abc import Iterator
from datetime import timedelta

from swallowtail.model.reading import Cursor
from swallowtail.sources.journal.journalctl import Journalctl, Place, last_bookmark
from swallowtail.sources.journal.reader import JournalSource, Reader
from swallowtail.sources.tail import Step

_NOTE_WATCH_EVERY = timedelta(minutes=10)
_VACUUMED = "the journal was vacuumed past the last entry that was read"


class SystemJournal:
    def __init__(self, source: JournalSource, cursors: dict[str, Cursor]) -> None:
        """`cursors` are the source's saved ones, and are kept up to date."""
        self.source = source
        name = source.ledger.id
        cursor = cursors.setdefault(name, source.new_cursor(name))
        is_new = not (cursor.bookmark or cursor.watched_until)
        self._reader = Reader(source, cursor, first_read=is_new)
        self._is_following = False  # whether the run under way, or the next, has --follow
        self._vacuumed_to: Place | None = None  # set by the reader's thread

    @property
    def has_more(self) -> bool:
        return self._reader.has_more

    @property
    def is_catching_up(self) -> bool:
        return self._reader.is_catching_up

    def step(self, step: Step) -> None:
        reader = self._reader
        has_ended = reader.step(step)
        if oldest := self._vacuumed_to:
            self._vacuumed_to = None
            id = f"{reader.cursor.id} {oldest.sequence} {oldest.number}"
            self.source.note_gap(step, id, _VACUUMED)
        if has_ended and self._is_following:
            self._is_following = False
            reader.rest(step.now)  # --follow should never end, and may end again at once
        elif has_ended:
            self._is_following = not reader.problem
        if self._is_following and not reader.has_more:
            self._note_watch(step)
        if reader.may_start(step.now) and (self.source.follow or reader.is_catching_up):
            self._start()
        if not reader.is_catching_up:
            self.source.note_problem(step, reader.problem)

    def close(self) -> None:
        self._reader.close()

    def _start(self) -> None:
        bookmark = self._reader.cursor.bookmark or ""
        if self._is_following:
            run = Journalctl([*self.source.options, "--follow"], bookmark)
            self._reader.start(run, run.entries())
        else:
            run = Journalctl(self.source.options, bookmark)
            self._reader.start(run, self._check_for_vacuum_and_read(run))

    def _note_watch(self, step: Step) -> None:
        """A quiet unit's last entry is vacuumed in the end, and that is no loss."""
        cursor = self._reader.cursor
        if not cursor.watched_until or abs(step.now - cursor.watched_until) >= _NOTE_WATCH_EVERY:
            cursor.watched_until = step.now
            step.batch.cursors[cursor.id] = cursor

    def _check_for_vacuum_and_read(self, run: Journalctl) -> Iterator[bytes]:
        watched_until = self._reader.cursor.watched_until
        if (run.bookmark or watched_until) and (oldest := _oldest_entry()):
            last = Place.of(run.bookmark)
            if oldest.sequence == last.sequence and oldest.number <= last.number + 1:
                is_whole = True
            else:
                is_whole = oldest.time <= max(last.time, watched_until or last.time)
            self._vacuumed_to = None if is_whole else oldest
        yield from run.entries()


def _oldest_entry() -> Place | None:
    """Of the system's files alone, since an idle user's file outlives every vacuum."""
    run = Journalctl(["--system"])
    first = b""
    for lines in run.entries():
        first = first or lines.partition(b"\n")[0]
        run.stop()
    bookmark = last_bookmark(first)
    return Place.of(bookmark) if bookmark else None
