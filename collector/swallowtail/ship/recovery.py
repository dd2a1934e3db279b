"""Decides where a shipper goes on from, when it or the collector has lost its state."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from swallowtail.model.reading import Cursor, Ledger
from swallowtail.otlp.heartbeats import Loss
from swallowtail.otlp.progress import SpoolPositions, StoredProgress
from swallowtail.ship.losses import LossTracker, PendingResend, shortfall
from swallowtail.ship.read_state import (
    CountedCursor,
    LastAcknowledged,
    ReadState,
    is_file,
    stream_of,
)


class Acknowledged(NamedTuple):
    """What a collector should have: all that the spool no longer keeps for it."""

    streams: Mapping[str, LastAcknowledged]
    forgotten: int  # events of files that are forgotten, and of pipes


class Rewound(NamedTuple):
    """What one collector lacks."""

    settled: ReadState  # the positions up to which everything is stored, or announced as lost
    resends: dict[str, PendingResend]  # what is to be read again, by stream
    losses: list[Loss]  # what is known already to be gone from the logs


class _Joined(NamedTuple):
    state: ReadState
    owners: dict[str, SpoolPositions]  # by cursor


def inherit(mine: ReadState, answers: Sequence[StoredProgress], tracker: LossTracker) -> None:
    """Take over the furthest positions that any collector has of the host's earlier shippers."""
    theirs, owners = _join_furthest(each for stored in answers for each in stored.spools)
    for stored in answers:
        _add_lost_positions(theirs, stored, tracker)
    # So far the files were only noted, and a log that has a history needs no such note.
    for id, cursor in list(mine.cursors.items()):
        if cursor.family in theirs.ledgers:
            del mine.cursors[id]
    mine.cursors |= theirs.cursors
    mine.counts |= theirs.counts
    mine.ledgers |= theirs.ledgers
    mine.sources |= theirs.sources
    tracker.note_inherited(mine, owners)


def stored_state(stored: StoredProgress) -> ReadState:
    """Return the positions up to which a collector has this host's events."""
    return _join_furthest(stored.spools).state


def rewind(
    mine: ReadState,
    stored: StoredProgress,
    acknowledged: Acknowledged,
    folder: Path,
    *,
    doubts_unknown: bool,
) -> Rewound:
    """Set back each cursor whose acknowledged events the collector does not all have.

    `mine` is a copy of the shipper's positions. With `doubts_unknown`, a file that the collector
    has no position in is read again in any case: it may have events from before they were counted.
    """
    theirs = stored_state(stored)
    settled = ReadState(
        ledgers=mine.ledgers, sources=mine.sources, forgotten=acknowledged.forgotten
    )
    losses = _losses_of_forgotten_files(mine, stored, acknowledged, folder)
    resends = {}
    counts = dict(mine.counts)
    for id, cursor in list(mine.cursors.items()):
        stream = stream_of(cursor)
        stored_count = theirs.counts.get(stream, 0)
        last = acknowledged.streams.get(stream) or LastAcknowledged()
        missing = max(last.number - stored_count, 0)

        # This is only for files. A journal's loss shows when all its cursors are read again.
        if cursor.gone_at and is_file(cursor):
            settled.put(CountedCursor(cursor, counts.get(stream, 0)))
            if missing:
                losses.append(
                    shortfall(f"{id}-{stored_count}", cursor.family, missing, stored.last_stored)
                )
            continue

        position = theirs.cursors.get(id)
        resend = _resend_up_to(cursor, missing, last.time, stored.last_stored)
        resend.unread = 0  # if those bytes go, the reading that is ahead reports it
        if missing and last.line:
            resend.lines = last.line  # what follows is still in the spool
        elif position and not missing and _may_have_grown(position, cursor):
            resend.lines = position.line + position.open_lines
        elif not (missing or (position is None and doubts_unknown)):
            if counts.get(stream, 0) == stored_count:
                settled.put(CountedCursor(cursor, stored_count))
            continue

        position = _set_back(cursor, position or cursor.rewound())
        mine.cursors[id] = position
        mine.counts[stream] = stored_count
        ledger = mine.ledgers.get(cursor.family)
        if ledger:
            mine.ledgers[ledger.id] = _recounted(ledger, theirs.ledgers.get(ledger.id))
        resends[stream] = resend
        settled.put(CountedCursor(position, stored_count))
    return Rewound(settled, resends, losses)


def _may_have_grown(stored: Cursor, cursor: Cursor) -> bool:
    """Return whether the collector's last record of a file may lack its traceback."""
    return is_file(cursor) and bool(stored.open_events) and stored.offset < cursor.offset


def _add_lost_positions(theirs: ReadState, stored: StoredProgress, tracker: LossTracker) -> None:
    """Add the files whose positions the store has lost, each at its start and under its old id."""
    lost = ReadState.from_collector(stored.lost)
    for id, cursor in lost.cursors.items():
        if id not in theirs.cursors:
            theirs.put(CountedCursor(cursor, 0).at_start())
            # The store has announced these events, so a file that has gone is no second gap.
            resend = _resend_up_to(cursor, events=0, last_time=None, since=None)
            tracker.begin_resend(stream_of(cursor), resend)
    for id, ledger in lost.ledgers.items():
        theirs.ledgers.setdefault(id, _recounted(ledger, None))
    theirs.sources = lost.sources | theirs.sources


def _losses_of_forgotten_files(
    mine: ReadState, stored: StoredProgress, acknowledged: Acknowledged, folder: Path
) -> list[Loss]:
    """Return the loss from pipes, and from files of which only the count is remembered."""
    theirs = ReadState.from_collector(stored.own_values)
    events = acknowledged.forgotten - theirs.forgotten
    for stream, count in theirs.counts.items():
        if stream not in mine.counts and stream not in acknowledged.streams:
            events -= count
    # The spool still holds the news that these are forgotten, so they are not yet in that total.
    for stream, last in acknowledged.streams.items():
        if stream not in mine.counts:
            events += max(last.number - theirs.counts.get(stream, 0), 0)
    if events <= 0:
        return []
    id = f"forgotten-{acknowledged.forgotten}"
    return [shortfall(id, str(folder), events, stored.last_stored)]


def _join_furthest(spools: Iterable[SpoolPositions]) -> _Joined:
    """Join several spools' positions. The shipper's own win, and then those that read furthest."""
    joined = ReadState()
    owners = {}
    for spool in sorted(spools, key=lambda each: each.is_own):
        state = ReadState.from_collector(spool.values)
        for id, cursor in state.cursors.items():
            other = joined.cursors.get(id)
            if other is None or spool.is_own or _distance(cursor) > _distance(other):
                joined.cursors[id] = cursor
                joined.counts[stream_of(cursor)] = state.counts[stream_of(cursor)]
                owners[id] = spool
        for id, ledger in state.ledgers.items():
            known = joined.ledgers.get(id)
            if known is None or spool.is_own or ledger.lines > known.lines:
                joined.ledgers[id] = ledger
        joined.sources |= state.sources
    return _Joined(joined, owners)


def _distance(cursor: Cursor) -> tuple[int, int, bool, bool]:
    """Return a key by which later versions of one cursor sort last."""
    is_rotated = cursor.path != cursor.family
    return cursor.line + cursor.open_lines, cursor.offset, bool(cursor.gone_at), is_rotated


def _set_back(cursor: Cursor, earlier: Cursor) -> Cursor:
    """Return an earlier position, in whichever file holds its bytes by now."""
    if cursor.gone_at:
        return cursor
    return replace(
        cursor.rewound(),
        offset=earlier.offset,
        resume=earlier.resume,
        tail_crc=earlier.tail_crc,
        line=earlier.line,
        open_lines=earlier.open_lines,
        open_events=earlier.open_events,
        open_flaws=earlier.open_flaws,
        bookmark=earlier.bookmark,
        watched_until=earlier.watched_until,
        sequence=earlier.sequence,
        unread=max(cursor.offset + cursor.unread - earlier.offset, 0),
    )


def _resend_up_to(
    cursor: Cursor, events: int, last_time: datetime | None, since: datetime | None
) -> PendingResend:
    return PendingResend(
        family=cursor.family,
        events=events,
        offset=cursor.offset,
        lines=cursor.line + cursor.open_lines,
        unread=cursor.unread,
        until=None if is_file(cursor) else last_time,
        since=since,
    )


def _recounted(ledger: Ledger, stored: Ledger | None) -> Ledger:
    """Return the ledger without the lines that will be counted again."""
    stored = stored or Ledger(id=ledger.id, pattern=ledger.pattern)
    return replace(ledger, lines=stored.lines, events=stored.events, flaws=stored.flaws)
