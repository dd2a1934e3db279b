"""Hand applications' OTLP records to the classifier."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from swallowtail.classify.chunks import ClassifiedChunk, ReadContext
from swallowtail.classify.classifier import Classifier
from swallowtail.config.sources import Source
from swallowtail.otlp.app_records import AppRecord
from swallowtail.sources.otlp.shared_fields import add_shared_fields

_SOURCE = Source(paths=("otlp",), timezone="UTC")


def classify(
    classifier: Classifier,
    records: Sequence[AppRecord],
    now: datetime,
    one_by_one: Collection[int] = (),
) -> ClassifiedChunk:
    """Return the records' events and flaws. Each `line` is a record's place in `records`.

    The records at the places in `one_by_one` come back as events, and never in a block.
    """
    groups: dict[tuple[str, bool, bool], list[int]] = defaultdict(list)
    for place, record in enumerate(records):
        groups[record.default_host, record.cut, place in one_by_one].append(place)
    whole = ClassifiedChunk()
    for (host, are_cut, are_single), places in groups.items():
        context = ReadContext(
            source=_SOURCE,
            path="otlp",
            service="unknown",
            host=host,
            received=now,
            written=now,
            first_line=0,
        )
        mappings = [records[place].mapping for place in places]
        part = classifier.read_mappings(mappings, context, are_cut=are_cut)
        if are_single and part.blocks:
            part.events += [event for block in part.blocks for event in block.events()]
            part.events.sort(key=lambda event: event.line)
            part.blocks = []
        _merge(whole, part, places)
    add_shared_fields(whole, records, classifier.masker.redactor)
    return whole


def _merge(whole: ClassifiedChunk, part: ClassifiedChunk, places: list[int]) -> None:
    """Add one group's result to the whole, with its lines turned into places."""
    for event in part.events:
        event.line = places[event.line]
    for block in part.blocks:
        block.set_numbers("line", [places[line] for line in block.values("line")])
    whole.events += part.events
    whole.blocks += part.blocks
    whole.flaws += [(places[line], flaw) for line, flaw in part.flaws]
