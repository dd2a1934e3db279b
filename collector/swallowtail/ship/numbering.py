"""Gives an event an id that is the same whenever its record is read, so that a repeat is known."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator

from swallowtail.model.batch import Batch
from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor
from swallowtail.otlp.event_codec import Parcel
from swallowtail.ship.losses import LossTracker
from swallowtail.ship.old_ids import OldIds
from swallowtail.ship.options import ShipOptions
from swallowtail.ship.read_state import uid_of

_JOURNAL_ENTRY = re.compile(rb'"__CURSOR" ?: ?"([\w=;]+)"')


class EventNumbering:
    """Number the events of one reading within their streams, and make parcels of them."""

    def __init__(self, options: ShipOptions, counts: dict[str, int], tracker: LossTracker) -> None:
        """`counts` has the events read so far, by stream, and is kept up to date."""
        # Each event's stream and its number there, by id. The caller clears it before a step.
        self.places: dict[int, tuple[str, int]] = {}
        self.old_ids: OldIds | None = None  # for a second reading
        self._options = options
        self._counts = counts
        self._tracker = tracker

    def identify(self, cursor: Cursor, chunk: bytes, events: list[Event]) -> None:
        """Give a chunk's events their ids and their places."""
        if not events:
            return
        is_journal = cursor.family in self._options.journals
        stream = cursor.family if is_journal else cursor.id
        if self._options.pipes:
            stream = cursor.family  # each run has a new cursor, whose count would stay for ever
        counts = self._counts
        lines_read_before = [each.line for each in cursor.open_events]
        ids = event_ids(cursor, chunk, events, is_journal=is_journal)
        if self.old_ids:
            ids = self.old_ids.of(cursor, events, ids)
        for event, id in zip(events, ids, strict=True):
            event.id = id
            if event.line in lines_read_before:  # it may have grown, but has had its number
                lines_read_before.remove(event.line)
                self.places.setdefault(id, (stream, 0))
                continue
            counts[stream] = counts.get(stream, 0) + 1
            self.places[id] = (stream, counts[stream])
            self._tracker.note_read(stream, event)

    def parcels(self, batch: Batch, revision: int, redaction: str | None) -> Iterator[Parcel]:
        """Yield a batch's parcels. Those that replace or withdraw an event get `revision`."""
        host = self._options.host
        revised = set(batch.superseded)
        withdrawn = revised.difference(event.id for event in batch.events)
        for id in withdrawn:
            yield Parcel(uid=uid_of(host, id), revision=revision, event=None, redaction=redaction)
        for event in batch.events:
            yield Parcel(
                uid=uid_of(host, event.id),
                # A record that is read again replaces its first version only if it has grown since.
                revision=revision if event.id in revised else _length(event),
                event=event,
                redaction=redaction,
                place=None if self._options.pipes else self.places.get(event.id),
            )

    def is_new(self, parcel: Parcel) -> bool:
        """Return whether a parcel of this step holds its event's first version."""
        place = parcel.event and self.places.get(parcel.event.id)
        return bool(place and place[1])


def event_ids(cursor: Cursor, chunk: bytes, events: list[Event], *, is_journal: bool) -> list[int]:
    """Return an id for each event. `chunk` holds the lines that follow the cursor."""
    lines = chunk.split(b"\n")
    events_on_line: Counter[int] = Counter()
    ids = []
    for event in events:
        index = min(event.line - cursor.line - 1, len(lines) - 1)  # never past the chunk's end
        text = lines[index].rstrip()
        # A journal's lines are not counted from a fixed start, but each entry has a name.
        entry = is_journal and _JOURNAL_ENTRY.search(text)
        # In a file the text counts too, since a copied spool has the same cursors in other files.
        record = entry[1] if entry else f"{cursor.id} {event.line} ".encode() + text
        events_on_line[event.line] += 1
        digest = hashlib.blake2b(b"%d %b" % (events_on_line[event.line], record), digest_size=8)
        id = int.from_bytes(digest.digest()) >> 1  # 63 bits, to fit a signed column
        ids.append(id or 1)  # 0 means that an event has no id
    return ids


def _length(event: Event) -> int:
    texts = (event.message, event.error, event.traceback, event.fields)
    return 1 + sum(len(text) for text in texts if text)
