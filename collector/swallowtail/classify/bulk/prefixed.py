"""Read by column the JSON lines that stand inside prefixes, such as a container's."""

from copy import copy

from msgspec.structs import replace

from swallowtail.classify.bulk.json_chunks import JsonChunkReader
from swallowtail.classify.bulk.reader import BulkReader
from swallowtail.classify.chunks import ClassifiedChunk, ReadContext
from swallowtail.model.blocks import EventBlock
from swallowtail.model.containers import behind_host
from swallowtail.parsing.parser import Parser
from swallowtail.parsing.prefixes.json_envelopes import may_hold_json_envelope
from swallowtail.parsing.prefixes.streams import Stream


class PrefixedBulk:
    """Take from one chunk's streams the records that need nothing of their prefix's stamp."""

    def __init__(
        self,
        bulk: BulkReader,
        json_reader: JsonChunkReader,
        parser: Parser,
        context: ReadContext,
    ) -> None:
        self._bulk = bulk
        self._json_reader = json_reader
        self._parser = parser
        self._context = context
        self._blocks: list[EventBlock] = []

    def thin(self, stream: Stream) -> Stream:
        """Read what can be read of a stream of JSON lines, and return the lines that are left."""
        context = self._context_of(stream)
        if context is None:
            return stream
        text = stream.text()
        decoded = None if may_hold_json_envelope(text) else self._json_reader.read(text)
        if decoded is None:
            return stream
        blocks, unfit = self._bulk.read_objects(decoded.objects, self._parser, context)
        first_line = self._context.first_line
        for block in blocks:
            inner = block.numbers("line").tolist()
            block.set_numbers("line", [first_line + stream.numbers[line] for line in inner])
        left = sorted(decoded.left + unfit)
        thinned = stream.only(left, decoded.lines.text_of(left))
        self._blocks += blocks
        return thinned

    def add_to(self, chunk: ClassifiedChunk) -> None:
        """Add the blocks to the chunk. One that another stream has left open goes as events."""
        first_open_line = self._context.first_line + chunk.lines - chunk.open_lines
        for block in self._blocks:
            if block.numbers("line").max() < first_open_line:
                chunk.blocks.append(block)
            else:
                chunk.events += block.events()
        chunk.events.sort(key=lambda event: event.line)

    def _context_of(self, stream: Stream) -> ReadContext | None:
        """Return what holds for each of the stream's records, or None if their labels differ."""
        said = {(each.level, each.host, each.service, each.container) for each in stream.labels()}
        if len(said) != 1:
            return None
        level, host, service, container = said.pop()
        if level or not self._bulk.are_plain_names(host, service):
            return None
        container = self._context.container or container
        if host and (container or behind_host(host)):
            return None  # it stands for a record's own host, and not for the container's machine
        context = copy(self._context)
        context.container = container
        context.first_line = 0
        context.host = host or context.host
        if service:
            context.service = service
            context.container = container and replace(container, service=None)
        context.is_inside_prefix = True
        return context
