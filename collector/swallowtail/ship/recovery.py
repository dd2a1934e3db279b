"""Where a shipper goes on from, when it or the collector has lost its state."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from swallowtail.model.reading import Cursor, Ledger
from swallowtail.otlp.heartbeats import Loss
from swallowtail.otlp.progress import Kept, Standing
from swallowtail.ship.losses import Debt, Losses, shortfall
from swallowtail.ship.places import Place, Places, Reach, counter_of


def inherit(mine: Places, standing: Standing) -> dict[str, Kept]:
    """Take over the positions of the host's earlier shippers. Returns whose each cursor was."""
    theirs, owners = _furthest(standing.spools)
    # Until now the files were only noted, and a log that has a history needs no such note.
    for id, cursor in list(mine.cursors.items()):
        if cursor.family in theirs.ledgers:
            del mine.cursors[id]
    mine.cursors |= theirs.cursors
    mine.counts |= theirs.counts
    mine.ledgers |= theirs.ledgers
    mine.sources |= theirs.sources
    return owners


def rewind(
    mine: Places, standing: Standing, reaches: Mapping[str, Reach], losses: Losses
) -> tuple[Places, list[Loss]]:
    """Set back each cursor whose acknowledged events the collector does not all have.

    Returns the positions up to which everything is stored or announced, and what is lost already.
    """
    theirs, _ = _furthest(standing.spools)
    stored = Places(ledgers=mine.ledgers, sources=mine.sources, forgotten=mine.forgotten)
    lost = _of_forgotten_files(mine, standing, str(losses.plan.folder))
    older_debts = dict(losses.debts)
    for id, cursor in list(mine.cursors.items()):
        counter = counter_of(cursor)
        count, reach = theirs.counts.get(counter, 0), reaches.get(counter) or Reach(0, None)
        owed = reach.number - count
        # What a journal has lost shows only when all its cursors have been read again.
        if cursor.gone_at and counter == id:
            stored.put(Place(cursor, mine.counts.get(counter, 0)))
            if owed > 0:
                lost.append(shortfall(f"{id}-{count}", cursor.family, owed, standing.last_stored))
            continue
        then = theirs.cursors.get(id)
        # A cursor that is unknown there may have events from before they were counted.
        if owed > 0 or then is None:
            then = mine.cursors[id] = _set_back(cursor, then or cursor.rewound())
            mine.counts[counter] = count
            if ledger := mine.ledgers.get(cursor.family):
                mine.ledgers[ledger.id] = _recounted(ledger, theirs.ledgers.get(ledger.id))
            losses.owe(counter, _debt(cursor, owed, reach, standing, older_debts.get(counter)))
        stored.put(Place(then, count))
    return stored, lost


def _of_forgotten_files(mine: Places, standing: Standing, folder: str) -> list[Loss]:
    """Return the loss from files that went so long ago that only their total is remembered."""
    own = Places.from_shared(standing.own_values)
    forgotten_since = [count for id, count in own.counts.items() if id not in mine.counts]
    events = mine.forgotten - own.forgotten - sum(forgotten_since)
    if events <= 0:
        return []
    return [shortfall(f"forgotten-{mine.forgotten}", folder, events, standing.last_stored)]


def _furthest(spools: Iterable[Kept]) -> tuple[Places, dict[str, Kept]]:
    """Join several spools' positions. One's own count most, and then those that read furthest."""
    joined, owners = Places(), {}
    for kept in sorted(spools, key=lambda each: each.is_own):
        places = Places.from_shared(kept.values)
        for id, cursor in places.cursors.items():
            other = joined.cursors.get(id)
            if other is None or kept.is_own or _distance(cursor) > _distance(other):
                joined.cursors[id], owners[id] = cursor, kept
                joined.counts[counter_of(cursor)] = places.counts[counter_of(cursor)]
        for id, ledger in places.ledgers.items():
            known = joined.ledgers.get(id)
            if known is None or kept.is_own or ledger.lines > known.lines:
                joined.ledgers[id] = ledger
        joined.sources |= places.sources
    return joined, owners


def _distance(cursor: Cursor) -> tuple[int, int, bool, bool]:
    is_rotated = cursor.path != cursor.family
    return cursor.line + cursor.open_lines, cursor.offset, bool(cursor.gone_at), is_rotated


def _set_back(cursor: Cursor, then: Cursor) -> Cursor:
    """Return an earlier position, in whichever file holds its bytes by now."""
    if cursor.gone_at:
        return cursor
    return replace(
        cursor.rewound(),
        offset=then.offset,
        resume=then.resume,
        tail_crc=then.tail_crc,
        line=then.line,
        open_lines=then.open_lines,
        open_events=then.open_events,
        open_flaws=then.open_flaws,
        bookmark=then.bookmark,
        watched_until=then.watched_until,
        sequence=then.sequence,
        unread=max(cursor.offset + cursor.unread - then.offset, 0),
    )


def _debt(cursor: Cursor, owed: int, reach: Reach, standing: Standing, older: Debt | None) -> Debt:
    debt = Debt(
        family=cursor.family,
        events=max(owed, 0),
        offset=cursor.offset,
        lines=cursor.line + cursor.open_lines,
        unread=cursor.unread,
        until=None if cursor.bookmark is None else reach.time,
        since=standing.last_stored,
    )
    if older:  # it was set back before, and has not yet come as far as it had been
        debt.offset, debt.lines, debt.unread = older.offset, older.lines, older.unread
        debt.since = older.since and debt.since and min(older.since, debt.since)
    return debt


def _recounted(ledger: Ledger, stored: Ledger | None) -> Ledger:
    """Return the ledger without the lines that will be counted again."""
    stored = stored or Ledger(id=ledger.id, pattern=ledger.pattern)
    return replace(ledger, lines=stored.lines, events=stored.events, flaws=stored.flaws)
