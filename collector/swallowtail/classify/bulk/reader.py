"""Choose the records that can be read by column, and leave the others to the general path."""

from collections.abc import Sequence
from typing import Any

from swallowtail.classify.bulk.columns import fill_block
from swallowtail.classify.bulk.groups import ObjectGroup, group_objects
from swallowtail.classify.bulk.json_chunks import JsonChunk
from swallowtail.classify.bulk.json_columns import (
    JsonObjects,
    numbers_past_sieve,
    objects_from_mappings,
)
from swallowtail.classify.bulk.screening import SecretScreen, TextScreen
from swallowtail.classify.bulk.templates import TemplateCache
from swallowtail.classify.chunks import ClassifiedChunk, ReadContext
from swallowtail.classify.event_builder import COPIED_KEYS, EventBuilder
from swallowtail.classify.placement import MAX_NAME
from swallowtail.model.blocks import EventBlock
from swallowtail.model.sites import GUARD_KEY, PROBE_KEY
from swallowtail.parsing.parser import Parser
from swallowtail.parsing.probe_records import SWALLOWED_BY

# Keys that have no part in parsing, and yet decide something of an event.
_READ_KEYS = {*COPIED_KEYS, GUARD_KEY, PROBE_KEY, SWALLOWED_BY}


class BulkReader:
    """Read JSON lines or decoded mappings into blocks of events."""

    def __init__(self, builder: EventBuilder, smallest_group: int) -> None:
        self._builder = builder
        self._smallest_group = smallest_group
        self._templates = TemplateCache(builder)
        self._screen = TextScreen(builder.judge)
        self._secrets = SecretScreen(builder.masker.redactor)

    def read_lines(
        self, chunk: JsonChunk, parser: Parser, context: ReadContext
    ) -> ClassifiedChunk | None:
        """Classify a chunk of JSON lines, or return None if it must be read line by line."""
        quota = self._builder.quota
        tags_before = set(quota.unregistered)
        had_room = quota.has_room
        classified = self._read_lines(chunk, parser, context)
        if had_room and not quota.has_room:
            # The last of the room goes to the earliest lines, and templates are not learnt in the
            # order of their lines. So take back what was admitted, and read the chunk in order.
            quota.unregistered &= tags_before
            self._templates.clear()
            return None
        return classified

    def read_mappings(
        self, mappings: Sequence[dict[str, Any]], parser: Parser, context: ReadContext
    ) -> tuple[list[EventBlock], Sequence[int]]:
        """Return blocks, and the indexes of the mappings that are left to the general path.

        No mapping is changed.
        """
        numbers = numbers_past_sieve(mappings, parser.sieve)
        objects = objects_from_mappings(mappings, numbers)
        if objects is None:
            return [], numbers
        return self.read_objects(objects, parser, context)

    def read_objects(
        self, objects: JsonObjects, parser: Parser, context: ReadContext
    ) -> tuple[list[EventBlock], list[int]]:
        """Return blocks, and the rising numbers of the objects that are left."""
        groups, ungrouped = self._group(objects, parser)
        blocks, unfit = self._fill(groups, parser, context)
        return blocks, sorted(ungrouped + unfit)

    def are_plain_names(self, *names: str | None) -> bool:
        """Return whether these hosts or services need neither masking nor shortening."""
        mask = self._builder.masker.redactor.text
        return all(len(name) <= MAX_NAME and mask(name) == name for name in names if name)

    def _read_lines(
        self, chunk: JsonChunk, parser: Parser, context: ReadContext
    ) -> ClassifiedChunk | None:
        blocks, unfit = self.read_objects(chunk.objects, parser, context)
        left = sorted(chunk.left + unfit)
        parsed = parser.parse(chunk.lines.text_of(left))
        for record in parsed.records:
            record.line = left[record.line]
        classified = ClassifiedChunk(
            lines=len(chunk.lines),
            blocks=blocks,
            flaws=[(context.first_line + left[line], flaw) for line, flaw in parsed.flaws],
            open_lines=parsed.lines - parsed.open_from,
        )
        self._builder.add(parsed.records, context, classified)
        return classified

    def _group(self, objects: JsonObjects, parser: Parser) -> tuple[list[ObjectGroup], list[int]]:
        significant = [
            key for key in objects.keys if key in _READ_KEYS or parser.reader.has_part(key)
        ]
        return group_objects(objects, significant, self._smallest_group)

    def _fill(
        self, groups: list[ObjectGroup], parser: Parser, context: ReadContext
    ) -> tuple[list[EventBlock], list[int]]:
        """Return the groups' blocks, and the numbers of the records that fit no template."""
        blocks = []
        left = []
        for group in groups:
            templates = self._templates.for_keys(tuple(group.types), parser.reader, context.source)
            block, unfit = fill_block(group, templates, self._screen, self._secrets, context)
            if block is not None:
                blocks.append(block)
            left += unfit
        return blocks, left
