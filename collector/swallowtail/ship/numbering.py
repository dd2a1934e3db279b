"""Gives an event an id that is the same whenever its record is read, so that a repeat is known."""

import hashlib
import re
from collections import Counter

from swallowtail.model.events import Event
from swallowtail.model.reading import Cursor

_JOURNAL_ENTRY = re.compile(rb'"__CURSOR" ?: ?"([\w=;]+)"')


def event_ids(cursor: Cursor, chunk: bytes, events: list[Event], *, is_journal: bool) -> list[int]:
    """Return an id for each event. `chunk` holds the lines that follow the cursor."""
    lines = chunk.split(b"\n")
    on_line: Counter[int] = Counter()
    ids = []
    for event in events:
        text = lines[min(event.line - cursor.line - 1, len(lines) - 1)].rstrip()
        # With the text, since a copied spool has the same cursors in other files.
        record = f"{cursor.id} {event.line} ".encode() + text
        # The journal's lines are not counted from a fixed start, but have names.
        if is_journal and (entry := _JOURNAL_ENTRY.search(text)):
            record = entry[1]
        on_line[event.line] += 1
        digest = hashlib.blake2b(b"%d %b" % (on_line[event.line], record), digest_size=8)
        ids.append(int.from_bytes(digest.digest()) >> 1 or 1)
    return ids
