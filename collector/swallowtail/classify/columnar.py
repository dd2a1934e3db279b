"""The fast path for JSON lines: decide once for each kind of record, and fill in by column.

It makes no decision of its own. Each kind's template is an event that the general path made from
a real record, and whatever does not fit is handed back to that path. A differential property test
holds the two equal.
"""

from collections.abc import Collection
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING

from swallowtail.classify.classifier import Classifier, Origin, Reading
from swallowtail.config.sources import Source
from swallowtail.logs import log
from swallowtail.parsing import sieve
from swallowtail.parsing.objects import Bulk, BulkReader

if TYPE_CHECKING:
    from swallowtail.classify.kinds import Catalogue

_CONTAINER_KEYS = ({"__REALTIME_TIMESTAMP"}, {"stream", "log"})
_ALSO_MATTERING = {"occurrences"}.union(*_CONTAINER_KEYS)


class ColumnarClassifier(Classifier):
    """Gives `Reading.blocks` as well as events."""

    @cached_property
    def _readers(self) -> dict[Source, BulkReader]:
        return {}

    @cached_property
    def _catalogue(self) -> "Catalogue":
        from swallowtail.classify.kinds import Catalogue

        return Catalogue(self)

    def warm_up(self) -> None:
        """Do now what the first large chunk would wait for."""
        import_module("swallowtail.classify.filling")
        self._usual_sieve.passes("")

    def read(self, data: bytes, origin: Origin) -> Reading:
        try:
            if (bulk := self._bulk(data, origin)) and (reading := self._try_bulk(bulk, origin)):
                return reading
        except Exception as error:  # domain: degrade-silently - the general path reads it
            log.warning("bulk_reading_failed", path=origin.path, error=type(error).__name__)
        return super().read(data, origin)

    def _bulk(self, data: bytes, origin: Origin) -> Bulk | None:
        source = origin.source
        if len(data) < sieve.SMALLEST_CHUNK or source.pattern or origin.rereading:
            return None
        if source not in self._readers:
            self._readers[source] = BulkReader(self.parser(source).sieve)
        return self._readers[source].read(data)

    def _try_bulk(self, bulk: Bulk, origin: Origin) -> Reading | None:
        """Kinds are not met in the order of their lines, which decides who gets the last room."""
        before, had_room = set(self.unregistered), self.has_room_for_tags
        reading = self._read_bulk(bulk, origin)
        if had_room and not self.has_room_for_tags:
            self.unregistered &= before
            self._catalogue.clear()
            return None
        return reading

    def _read_bulk(self, bulk: Bulk, origin: Origin) -> Reading | None:
        from swallowtail.classify.filling import fill, grouped  # Arrow is slow to import

        has_part = self.parser(origin.source).reader.has_part
        keys = [key for key in bulk.objects.keys if key in _ALSO_MATTERING or has_part(key)]
        groups, left = grouped(bulk.objects, keys)
        if any(_is_container(group.types) for group in groups):
            return None
        reading = Reading(bulk.lines)
        for group in groups:
            kinds = self._catalogue.kinds(origin.source, tuple(group.types))
            block, unfit = fill(group, kinds, origin, self.redactor)
            reading.blocks += filter(None, [block])
            left += unfit
        # The last line may be open, which only the general path can say.
        numbers = [*sorted(left), bulk.lines - 1]
        parsed = self.parser(origin.source).parse(bulk.text_of(numbers))
        if parsed.is_wrapped:
            return None
        for record in parsed.records:
            record.line = numbers[record.line]
        reading.flaws += [(origin.first_line + numbers[line], flaw) for line, flaw in parsed.flaws]
        reading.open_lines = parsed.lines - parsed.open_from
        self.keep(parsed.records, origin, reading)
        return reading


def _is_container(keys: Collection[str]) -> bool:
    return any(each.issubset(keys) for each in _CONTAINER_KEYS)
