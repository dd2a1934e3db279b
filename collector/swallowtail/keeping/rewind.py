"""Readies a store that has gone back in time, by damage or a restore, for going on.

The witness says what the store held. The difference is announced as gaps, the cursors are set to
read it again, and the counters are moved past every id that has been handed out.
"""

import secrets
from collections import Counter
from datetime import datetime, timedelta

from msgspec.structs import replace

from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import fire, from_condition
from swallowtail.config import Config
from swallowtail.keeping import progress, retention
from swallowtail.keeping.rereading import (
    ALL_LINES,
    ANY_CURSOR,
    LOST,
    Rereading,
    lines_read,
    mark_of,
    measured_losses,
)
from swallowtail.model.reading import Cursor, Gap, Ledger, SourceState
from swallowtail.store import losses, queries, witness
from swallowtail.store.salvage import Harm
from swallowtail.store.transaction import Transaction
from swallowtail.store.witness import Announcement, Tally, Testimony

# Each mark that numbers things, and the table that they are in.
COUNTERS = {
    "event": "events",
    "alert": "alerts",
    "news": "alerts",
    "specimen": "specimens",
    "silence": "silences",
    "entry": "timeline",
    "delivery": "outbox",
}
_UNWITNESSED_REREADING = timedelta(hours=6)


class Rewind:
    """For one transaction on the store that will be used from now on."""

    def __init__(
        self, tx: Transaction, config: Config, known: Testimony | None, harm: Harm, now: datetime
    ) -> None:
        self.id = secrets.token_hex(4)
        self._tx, self._config, self._harm, self._now = tx, config, harm, now
        self._is_witnessed = known is not None
        self._known = known or Testimony(marks={})

    def carry_out(self, reason: str) -> int | None:
        """Return how many events are missing, or None if nothing recorded how many there were."""
        state = self._tx.state
        self._carry_marks()
        if self._harm.touches("events", "hourly", "damage", "locks"):
            losses.recount(self._tx, self._feeds_with_expired())
        if self._harm.touches("events", "receipts", "shippers", "shipper_positions"):
            losses.invite_resending(self._tx.rows)
        held = witness.tallies(self._tx.rows)
        missing = self._announce_gaps(held, reason)
        self._set_cursors_back(set(missing), held)
        for silence in self._known.silences.values():  # one may have begun or been ended since
            state.silences.put(silence)
        for announcement in self._known.announcements.values():
            self.announce(announcement)
        state.set_mark("rewound", self.id)
        progress.renew(state, self._now)
        if not self._is_witnessed:
            return None
        # Going back can also reopen an older gap, whose events had returned.
        before = _events_in(list(self._known.gaps.values()))
        return max(_events_in(list(state.gaps)) - before, missing.total())

    def announce(self, announcement: Announcement) -> None:
        """Raise the critical alert for a damaged store, unless the store knows of it."""
        tx = self._tx
        if tx.state.alert("pipeline", announcement.id):
            return
        context = Context(self._config, tx.state, tx.history, self._now)
        signal = from_condition(
            context, "pipeline", announcement.id, announcement.summary, announcement.time
        )
        signal.severity = "critical"
        signal.sample = announcement.sample
        signal.details = announcement.details
        fire(context, signal)

    def _carry_marks(self) -> None:
        state, marks = self._tx.state, self._known.marks
        if self._harm.touches("marks"):
            for mark in marks.values():
                if state.mark(mark.id) is None:
                    state.marks.put(mark)
        for name, table in COUNTERS.items():
            numbers = [losses.highest_number(self._tx.rows, table), int(state.mark(name) or 0)]
            if name in marks:
                numbers.append(int(marks[name].value))
            state.set_mark(name, max(numbers))
        if self._is_witnessed:
            self._known.commit.following().save(state)  # so the witness starts afresh from it

    def _feeds_with_expired(self) -> set[str]:
        if self._is_witnessed:
            return {tally.id for tally in self._known.tallies.values() if tally.expired}
        has_retention = bool(retention.expiries(self._config, self._now))
        return set(witness.tallies(self._tx.rows)) if has_retention else set()

    def _announce_gaps(self, held: dict[str, Tally], reason: str) -> Counter[str]:
        """Put a gap for each feed that lacks events. Return how many each lacks."""
        state, known = self._tx.state, self._known
        since = self._whole_until(held)
        if not self._is_witnessed:
            self._put_gap("store", None, since, reason)
            return Counter()
        missing = self._missing(held)
        measured = measured_losses(list(known.gaps.values()))
        # A measured gap that this store never heard of is part of what it lacks, counted above.
        absorbed = [gap for gap in measured if state.gaps.get(gap.id) is None]
        for gap in known.gaps.values():
            if state.gaps.get(gap.id) is None and gap not in absorbed:
                state.gaps.put(gap)
        for feed, count in missing.items():
            earlier = [gap for gap in absorbed if gap.family == feed]
            starts = [since or known.tallies.get(feed, Tally(feed)).first]
            starts += [gap.since for gap in earlier]
            reasons = dict.fromkeys([*(gap.reason for gap in earlier[:1]), reason])
            start = min(filter(None, starts), default=None)
            self._put_gap(feed, count, start, ", and then ".join(reasons))
        return missing

    def _missing(self, held: dict[str, Tally]) -> Counter[str]:
        """Count, by feed, what was once stored, and is neither here nor in one of its gaps."""
        missing: Counter[str] = Counter()
        for tally in self._known.tallies.values():
            here = held.get(tally.id, Tally(tally.id))
            missing[tally.id] = tally.stored - here.stored
            if self._harm.touches("events", "hourly"):  # the rollups of expired events are no guide
                missing[tally.id] -= tally.expired - here.expired
        for gap in measured_losses(list(self._known.gaps.values())):
            missing[gap.family] += gap.events or 0
        for gap in measured_losses(list(self._tx.state.gaps)):
            missing[gap.family] -= gap.events or 0
        return +missing

    def _whole_until(self, held: dict[str, Tally]) -> datetime | None:
        """Return the time before which nothing that arrived is lost."""
        if self._harm.touches("events"):
            return self._harm.whole_until
        return max((tally.last for tally in held.values() if tally.last), default=None)

    def _put_gap(self, feed: str, events: int | None, since: datetime | None, reason: str) -> None:
        gap = Gap(
            id=f"{LOST}{self.id} {feed}",
            family=feed,
            time=self._now,
            bytes=None,
            reason=reason,
            events=events,
            since=since,
        )
        self._tx.state.gaps.put(gap)

    def _set_cursors_back(self, lacking: set[str], held: dict[str, Tally]) -> None:
        stored = {cursor.id: cursor for cursor in queries.cursors(self._tx.rows)}
        restarted = []
        for latest in (stored | self._known.cursors).values():
            here = stored.get(latest.id)
            has_holes = self._harm.touches("events") and (
                latest.pattern in lacking or not self._is_witnessed
            )
            # Reading everything again also brings back the alerts that its failures raised.
            if here is None or has_holes or self._harm.touches("alerts"):
                self._restart(latest, here, held)
                restarted.append(latest.rewound())
            else:
                self._resume(latest, here)
        self._tx.rows.upsert("cursors", restarted)
        self._carry_logs(restarted, stored)
        if not self._is_witnessed and self._harm.touches("cursors"):
            self._read_everything(has_survivors=bool(held))

    def _resume(self, latest: Cursor, here: Cursor) -> None:
        """The store is whole up to its own cursor, so everything after that is missing."""
        state = self._tx.state
        rereading = Rereading.parse(state.mark(mark_of(here.id))) or Rereading(last_line=0)
        rereading.last_line = max(rereading.last_line, self._last_line(latest))
        if rereading.last_line > lines_read(here):
            rereading.until = self._last_arrival(latest)
            rereading.move_to(here)
            rereading.save(state, here.id)

    def _restart(self, latest: Cursor, here: Cursor | None, held: dict[str, Tally]) -> None:
        state = self._tx.state
        earlier = Rereading.parse(state.mark(mark_of(latest.id))) or Rereading(last_line=0)
        rereading = Rereading(last_line=self._last_line(latest), until=self._last_arrival(latest))
        if here and not self._harm.touches("alerts"):
            rereading.judged_through = max(lines_read(here), earlier.judged_through)
        had_expired = self._known.tallies.get(latest.pattern, Tally("")).expired
        if (here or self._harm.touches("cursors")) and (latest.pattern in held or had_expired):
            rereading.survivors_through = int(state.mark("event") or 0)
            unfinished = [*latest.open_events, *(here.open_events if here else ())]
            rereading.unfinished = [*{each.id for each in unfinished}, *earlier.unfinished]
        rereading.move_to(latest.rewound())
        rereading.save(state, latest.id)

    def _last_line(self, latest: Cursor) -> int:
        """Return the furthest that a cursor has ever been. It may be reading again already."""
        mark = self._known.marks.get(mark_of(latest.id))
        earlier = Rereading.parse(mark.value if mark else None)
        return max(lines_read(latest), earlier.last_line if earlier else 0)

    def _last_arrival(self, cursor: Cursor) -> datetime:
        return self._known.tallies.get(cursor.pattern, Tally("")).last or self._now

    def _carry_logs(self, restarted: list[Cursor], stored: dict[str, Cursor]) -> None:
        """Keep the logs from passing for new ones, whose rotated files would not be read."""
        state, known = self._tx.state, self._known
        for source in known.sources.values():
            if not source.remote and state.sources.get(source.id) is None:
                state.sources.put(source)
        for cursor in restarted:
            ledger = state.ledgers.get(cursor.family)
            if ledger is None and (old := known.ledgers.get(cursor.family)):
                blank = Ledger(id=old.id, pattern=old.pattern)
                state.ledgers.put(replace(blank, siblings_after_ns=old.siblings_after_ns))
            elif ledger and (cursor.id in stored or self._harm.touches("cursors")):
                state.ledgers.put(replace(ledger, lines=0, events=0, flaws={}))

    def _read_everything(self, *, has_survivors: bool) -> None:
        """Nothing says which rotated files had been read, so all of them are."""
        state = self._tx.state
        for source in self._config.sources:
            for pattern in source.paths:
                if state.sources.get(pattern) is None:
                    state.sources.put(SourceState(id=pattern, first_seen=self._now))
        if has_survivors:
            Rereading(
                last_line=ALL_LINES,
                until=self._now,
                survivors_through=int(state.mark("event") or 0),
                ends=self._now + _UNWITNESSED_REREADING,
            ).save(state, ANY_CURSOR)


def _events_in(gaps: list[Gap]) -> int:
    return sum(gap.events or 0 for gap in measured_losses(gaps))
