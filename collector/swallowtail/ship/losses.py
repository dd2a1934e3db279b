"""Works out what a shipper must announce as lost."""

import os
from collections.abc import Iterator, Mapping
from datetime import datetime

from msgspec import Struct

from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor
from swallowtail.otlp.heartbeats import Loss
from swallowtail.otlp.progress import SpoolPositions
from swallowtail.ship.read_state import ReadState, is_file
from swallowtail.ship.spool import Changes
from swallowtail.sources.files.birth_time import born_ns
from swallowtail.sources.reader import SourceReader

_LOST_BY_STORE = "the collector's store lost them, and the shipper's log no longer has them"
MISSED_WHILE_AWAY = (
    "they left the shipper's spool while this collector was away, and cannot be read again; "
    "another collector was sent them"
)
_REMOVED = "the file was removed or overwritten"
_WIPED = "the shipper's state was lost, and the file went before it could be read again"


class PendingResend(Struct, kw_only=True):
    """The events of one stream that the collector has lost, and that are being read again."""

    family: str
    events: int  # still to be found
    offset: int  # in a file, they all lie before this
    lines: int  # and within so many lines
    unread: int  # bytes after `offset` that had been seen and not yet read
    until: datetime | None  # in a journal, none is later than this
    since: datetime | None  # they had arrived after this

    def covers(self, event: Event) -> bool:
        if self.until:
            return event.time <= self.until
        return event.line <= self.lines


class LossTracker:
    """Follow what is being read again or was taken over, until it is found or known to be lost."""

    def __init__(self, resends: dict[str, PendingResend]) -> None:
        self.resends = resends  # by stream
        self._changed_streams: set[str] = set()
        # These three hold only until the inherited files have been looked for.
        self._predecessors: dict[str, SpoolPositions] = {}  # by log
        self._still_written: set[str] = set()  # cursors after which more may have come
        self._in_new_folder: set[str] = set()  # logs whose old folder went with its container

    def note_inherited(self, state: ReadState, owners: Mapping[str, SpoolPositions]) -> None:
        """Note whose each cursor was, since this shipper may be on another machine."""
        present = [state.cursors[id] for id in owners if not state.cursors[id].gone_at]
        by_age = sorted(present, key=lambda cursor: (cursor.path == cursor.family, cursor.mtime_ns))
        newest_by_log = {cursor.family: cursor for cursor in by_age}
        for log, newest in newest_by_log.items():
            predecessor = owners[newest.id]
            self._predecessors[log] = predecessor
            if not predecessor.has_stopped:
                self._still_written.add(newest.id)
            elif _folder_born_ns(log) > newest.mtime_ns:
                self._in_new_folder.add(log)

    def begin_resend(self, stream: str, resend: PendingResend) -> None:
        self.resends[stream] = resend
        self._changed_streams.add(stream)

    def note_read(self, stream: str, event: Event) -> None:
        """Note an event that was read, which may be one that the collector has lost."""
        resend = self.resends.get(stream)
        if resend and resend.covers(event):
            resend.events = max(resend.events - 1, 0)
            self._changed_streams.add(stream)

    def after_step(self, batch: Batch, state: ReadState, reader: SourceReader) -> list[Loss]:
        """Return the losses that a step has shown, and those that it has made good."""
        losses = {id: Loss(id, "", None, "", closed=True) for id in batch.closed_gaps}
        for gap in batch.gaps:
            # Most unread bytes of a file that is read again were read once, and count as events.
            if gap.id in self.resends:
                continue
            # A container that was stopped with everything sent is expected to take its logs along.
            if gap.bytes is None and gap.family in self._in_new_folder:
                continue
            losses[gap.id] = Loss(gap.id, gap.family, gap.bytes, gap.reason, events=gap.events)
        for id in self._still_written.intersection(batch.cursors):
            if batch.cursors[id].gone_at:  # the lost spool may have held its last lines
                losses.setdefault(id, Loss(id, batch.cursors[id].family, None, _WIPED))
        for loss in losses.values():
            if loss.path in self._predecessors:
                loss.presumes_dead = self._predecessors[loss.path].spool
        if not reader.has_more:
            self._predecessors.clear()
            self._still_written.clear()
            self._in_new_folder.clear()
        return [*losses.values(), *self.end_resends(state, reader)]

    def take_changes(self) -> Changes:
        """Return the resends that have changed, as changes to the spool."""
        resends: dict[str, object] = {
            stream: self.resends.get(stream) for stream in self._changed_streams
        }
        self._changed_streams.clear()
        return {"debt": resends}

    def end_resends(self, state: ReadState, reader: SourceReader) -> Iterator[Loss]:
        """End each resend that is complete, or never can be. Yield what the latter has lost."""
        is_at_rest = not (reader.has_more or reader.is_catching_up)
        for stream, resend in list(self.resends.items()):
            cursor = state.cursors.get(stream)
            file = cursor if cursor and is_file(cursor) else None
            if _is_complete(resend, file):
                self._end_resend(stream)
                continue
            is_gone = file is not None and file.gone_at is not None
            ledger = state.ledgers.get(resend.family)
            may_become_readable = ledger is not None and ledger.error is not None
            if is_gone or (is_at_rest and not may_become_readable):
                self._end_resend(stream)
                found = state.counts.get(stream, 0)
                state.counts[stream] = found + resend.events
                if resend.events:
                    yield shortfall(f"{stream}-{found}", resend.family, resend.events, resend.since)
                if is_gone and resend.unread:
                    yield Loss(stream, resend.family, resend.unread, _REMOVED)

    def _end_resend(self, stream: str) -> None:
        del self.resends[stream]
        self._changed_streams.add(stream)


def shortfall(id: str, path: str, events: int, since: datetime | None) -> Loss:
    """Return the loss of events that were acknowledged, and cannot be sent again."""
    return Loss(
        id=f"{id}-{events}",
        path=path,
        bytes=None,
        reason=_LOST_BY_STORE,
        events=events,
        since=since,
        is_shortfall=True,
    )


def _is_complete(resend: PendingResend, file: Cursor | None) -> bool:
    if file is None:
        return not resend.events
    # Fewer events in the same bytes mean only that the registry has changed.
    return file.offset >= resend.offset or file.line >= resend.lines


def _folder_born_ns(path: str) -> int:
    """Return when a file's folder was made, or 0 if that cannot be known."""
    try:
        folder = os.open(os.path.dirname(path), os.O_RDONLY)
    except OSError:  # domain: info - a log that has gone is then a gap
        return 0
    try:
        return born_ns(folder)
    finally:
        os.close(folder)
