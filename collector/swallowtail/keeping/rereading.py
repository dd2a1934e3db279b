"""Squares what is read again after a loss: nothing is stored twice, and the gap shrinks.

Each cursor that was set back has a mark, which says how far it had got. The mark goes when the
cursor is there again.
"""

from collections import Counter
from datetime import UTC, datetime, timedelta

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from swallowtail.config import Config
from swallowtail.keeping import retention
from swallowtail.model.batch import Batch
from swallowtail.model.reading import Cursor, Gap
from swallowtail.model.state import State
from swallowtail.store import losses
from swallowtail.store.losses import Stretch
from swallowtail.store.transaction import Transaction

LOST = "lost "  # begins the id of each gap that the witness has measured
ANY_CURSOR = "*"  # stands for cursors of which even the witness knows nothing
ALL_LINES = 1 << 62
_CLOCK_TICK = timedelta(milliseconds=1)


class Rereading(Struct, kw_only=True):
    """What one cursor has to read again."""

    last_line: int
    until: datetime | None = None  # when a journal was last read
    judged_through: int = 0  # the rules remember the lines up to this one
    survivors_through: int = 0  # events up to this id may be of these lines; 0 if none can be
    unfinished: list[int] = field(default_factory=list)  # events of its last, open record
    line: int = 0  # where the cursor was after the last batch
    position: str = ""
    ends: datetime | None = None  # for one whose last line is unknown

    @classmethod
    def parse(cls, mark: str | None) -> "Rereading | None":
        return msgspec.json.decode(mark, type=cls) if mark else None

    def save(self, state: State, cursor_id: str) -> None:
        state.set_mark(mark_of(cursor_id), msgspec.json.encode(self).decode())

    def move_to(self, cursor: Cursor) -> None:
        self.line, self.position = cursor.line, _position(cursor)


def mark_of(cursor_id: str) -> str:
    return f"rereading {cursor_id}"


def lines_read(cursor: Cursor) -> int:
    return cursor.line + cursor.open_lines


def measured_losses(gaps: list[Gap]) -> list[Gap]:
    return [gap for gap in gaps if gap.id.startswith(LOST) and gap.events]


def square(tx: Transaction, batch: Batch, config: Config, now: datetime) -> Batch:
    """Deal with a batch that has just been stored. Return the part that is news to the rules."""
    for id in batch.forgotten_cursors:
        tx.state.marks.remove(mark_of(id))
    stretches, unfinished, replaced = _advance(tx.state, batch, now)
    if not (stretches or batch.resent):
        return batch
    ids = [event.id for event in batch.events]
    for block in batch.blocks:
        ids += block.numbers("id").tolist()
    again = losses.read_again(tx.rows, ids, stretches) if ids and stretches else []
    not_lost: set[int] = set()
    if again and any(stretch.survivors_through for stretch in stretches):
        not_lost = losses.not_lost(tx.rows, retention.expiries(config, now), unfinished)

    # A new version of an event was counted when its first version came back.
    not_counted = not_lost.union(batch.superseded)
    recovered = Counter(losses.weights_by_feed(tx.rows, batch.resent - not_counted))
    for event in again:
        if event.was_stored and event.id not in not_counted:
            recovered[event.feed] += event.weight
    recovered.subtract(losses.weights_by_feed(tx.rows, replaced))
    tx.withdraw_events(not_lost.union(replaced))
    _shrink_gaps(tx.state, recovered)
    # Only a survivor proves that the rules have seen a journal's entry.
    unproven = {event.id for event in again if event.in_journal} - not_lost
    return _without(batch, {event.id for event in again if event.judged} - unproven)


def _advance(
    state: State, batch: Batch, now: datetime
) -> tuple[list[Stretch], list[int], list[int]]:
    """Return what was read again, its unfinished events, and those that are now replaced."""
    stretches, unfinished, replaced = [], [], []
    for cursor in batch.cursors.values():
        rereading = _rereading_of(state, cursor, now)
        # A cursor whose file has gone keeps its path, which another file may have by now.
        if rereading is None or rereading.position == _position(cursor):
            continue
        stretches.append(_stretch(cursor, rereading))
        unfinished += rereading.unfinished
        if lines_read(cursor) >= rereading.last_line:
            replaced += rereading.unfinished
            state.marks.remove(mark_of(cursor.id))
        else:
            rereading.move_to(cursor)
            rereading.save(state, cursor.id)
    return stretches, unfinished, replaced


def _rereading_of(state: State, cursor: Cursor, now: datetime) -> Rereading | None:
    for id in (cursor.id, ANY_CURSOR):
        rereading = Rereading.parse(state.mark(mark_of(id)))
        if rereading and rereading.ends and now > rereading.ends:
            state.marks.remove(mark_of(id))
        elif rereading:
            return rereading
    return None


def _position(cursor: Cursor) -> str:
    return cursor.bookmark or str(cursor.offset)


def _stretch(cursor: Cursor, rereading: Rereading) -> Stretch:
    is_journal = cursor.bookmark is not None
    written = datetime.fromtimestamp(max(cursor.mtime_ns, 0) / 1e9, UTC) - _CLOCK_TICK
    return Stretch(
        path=cursor.path,
        after_line=rereading.line,
        last_line=min(rereading.last_line, lines_read(cursor)),
        until=rereading.until if is_journal else None,
        written=None if is_journal else written,
        judged_through=rereading.judged_through,
        survivors_through=rereading.survivors_through,
    )


def _shrink_gaps(state: State, recovered: Counter[str]) -> None:
    for gap in sorted(measured_losses(list(state.gaps)), key=lambda gap: gap.time, reverse=True):
        assert gap.events is not None
        back = min(recovered[gap.family], gap.events)
        recovered[gap.family] -= back
        if back == gap.events:
            state.gaps.remove(gap.id)
        elif back:
            state.gaps.put(replace(gap, events=gap.events - back))


def _without(batch: Batch, ids: set[int]) -> Batch:
    if not ids:
        return batch
    events = [*batch.events, *(event for block in batch.blocks for event in block.events())]
    news = sorted((event for event in events if event.id not in ids), key=lambda event: event.id)
    return replace(batch, events=news, blocks=[])
