"""Classifies applications' records: many at once as JSON lines, which has a fast path, or singly.

In the result, each `line` is the record's place in the list that was given.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import msgspec

from swallowtail.classify.classifier import Classifier, Origin, Reading
from swallowtail.config.sources import Source
from swallowtail.model.reading import Flaw
from swallowtail.otlp.plain import Plain
from swallowtail.parsing.abridge import CUT

BULK = 256  # records; fewer are not worth encoding
_SOURCE = Source(paths=("otlp",), timezone="UTC")
_encode_lines = msgspec.json.Encoder().encode_lines


def classify(classifier: Classifier, records: Sequence[Plain], now: datetime) -> Reading:
    groups: dict[tuple[str, bool], list[int]] = defaultdict(list)
    for place, record in enumerate(records):
        groups[record.peer, record.fits_a_line].append(place)
    whole = Reading()
    for (peer, fits), places in groups.items():
        origin = Origin(_SOURCE, "", "unknown", now, now, first_line=0, host=peer)
        group = [records[place] for place in places]
        part = _in_bulk(classifier, group, origin) if fits and len(group) >= BULK else None
        _merge(whole, part or _singly(classifier, group, origin), places)
    return whole


def _in_bulk(classifier: Classifier, records: list[Plain], origin: Origin) -> Reading | None:
    with suppress(Exception):  # domain: info - one by one, only the record at fault is rejected
        lines = _encode_lines([record.mapping for record in records])
        if lines.isascii() or CUT.encode() not in lines:
            return classifier.read(lines, origin)
    return None


def _singly(classifier: Classifier, records: list[Plain], origin: Origin) -> Reading:
    reading, read = Reading(), classifier.parser(_SOURCE).reader.read
    for line, plain in enumerate(records):
        try:
            record = read(plain.mapping)
        except Exception:  # domain: info - one record must not stop the rest; `status` shows it
            reading.flaws.append((line, Flaw.UNREADABLE))
            continue
        record.line, record.cut = line, plain.cut
        if plain.cut:
            reading.flaws.append((line, Flaw.TOO_LONG))
        classifier.keep([record], origin, reading)
    return reading


def _merge(whole: Reading, part: Reading, places: list[int]) -> None:
    for event in part.events:
        event.line = places[event.line]
    for block in part.blocks:
        block.set_numbers("line", [places[line] for line in block.values("line")])
    whole.events += part.events
    whole.blocks += part.blocks
    whole.flaws += [(places[line], flaw) for line, flaw in part.flaws]
