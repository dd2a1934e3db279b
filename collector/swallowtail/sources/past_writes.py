"""Estimates when a log wrote before it was first read, from a sample of its lines' stamps."""

import re
from datetime import datetime

from swallowtail.classify.classifier import Origin
from swallowtail.parsing.timestamps import STAMP, read_time

_STAMP = re.compile(rf"(?<![\w.])(?:{STAMP})")
_LINE_HEAD = 300  # bytes of a line in which its stamp is looked for
_SAMPLES = 64
_LATER_SAMPLES = 2  # in a large log, the chunks themselves are many


def past_writes(chunk: bytes, origin: Origin) -> list[datetime]:
    """Return the times of evenly spaced lines of the chunk, with its first and last."""
    samples = _SAMPLES if origin.first_line == 1 else _LATER_SAMPLES
    last = len(chunk) - 1
    places = (last * index // (samples - 1) for index in range(samples))
    starts = {chunk.rfind(b"\n", 0, place) + 1 for place in places}
    times = (_time_of(chunk[start : start + _LINE_HEAD], origin) for start in starts)
    return [time for time in times if time and time <= origin.written]


def _time_of(head: bytes, origin: Origin) -> datetime | None:
    stamp = _STAMP.search(head.partition(b"\n")[0].decode(errors="replace"))
    if stamp is None:
        return None
    time = read_time(stamp[0], origin.zone, origin.source.date_order, origin.written)
    return time if isinstance(time, datetime) else None
