"""Has each stream of a peeled chunk parsed as a log of its own, and puts the results together."""

import re
from collections.abc import Callable, Sequence
from operator import attrgetter, itemgetter

from swallowtail.parsing.parsed_chunk import ParsedChunk
from swallowtail.parsing.prefixes.labels import UNLABELLED, Label, Stretch, count_lines
from swallowtail.parsing.prefixes.peeling import may_hold_prefix
from swallowtail.parsing.prefixes.streams import (
    NO_LINE,
    Stream,
    one_after_another,
    sort_into_streams,
)
from swallowtail.parsing.records import Record

Parse = Callable[[bytes, Sequence[int]], ParsedChunk]
"""Parses a stream's text, and reads the lines with these numbers whatever the sieve says."""
Thin = Callable[[Stream], Stream]
"""Reads some of a large stream's records in a quicker way, and returns the lines that are left."""

# It plainly gives its date and its zone, or counts from the epoch.
_EXACT_STAMP = re.compile(r"\d{10}|\d{4}-.*(?:Z|[+-]\d\d:?\d\d)\Z")


def parse_streams(
    stretches: list[Stretch],
    parse: Parse,
    keep: Sequence[int],
    thin: Thin | None,
    *,
    is_unfinished: bool,
) -> ParsedChunk:
    """Parse a peeled chunk. `keep` has the lines that an outer prefix calls failures."""
    merger = _Merger(stretches, parse, keep, thin)
    parsed = merger.parsed
    ended, going_on = sort_into_streams(stretches)
    if ended:
        # A syslog has hundreds of short streams, and one call parses them far sooner.
        together = one_after_another(ended)
        for stream in ended if may_hold_prefix(together.text()) else [together]:
            merger.add(stream, is_unfinished=False)
    for stream in going_on:
        has_half_line = stream.is_mid_line or (is_unfinished and stream.last == parsed.lines - 1)
        parsed.open_from = min(parsed.open_from, merger.add(stream, is_unfinished=has_half_line))
    parsed.open_whole_records()
    parsed.records.sort(key=attrgetter("line"))
    parsed.flaws.sort(key=itemgetter(0))
    return parsed


class _Merger:
    """Gather the streams' results in `parsed`, with their lines numbered as in the chunk."""

    def __init__(
        self, stretches: list[Stretch], parse: Parse, keep: Sequence[int], thin: Thin | None
    ) -> None:
        self._parse = parse
        self._keep = set(keep)
        self._thin = thin
        lines = count_lines(stretches)
        flaws = [(each.numbers[0], each.flaw) for each in stretches if each.flaw]
        self.parsed = ParsedChunk(lines=lines, flaws=flaws, open_from=lines)

    def add(self, stream: Stream, *, is_unfinished: bool) -> int:
        """Parse a stream. Return the first of its lines that more lines may change."""
        if self._thin and not is_unfinished:
            stream = self._thin(stream)
        parsed = self.parsed
        numbers = stream.numbers
        text = stream.text()
        inner = self._parse(text[:-1] if is_unfinished else text, self._lines_to_keep(stream))
        for record in inner.records:
            if numbers[record.line] != NO_LINE:
                _apply_prefix(record, *stream.prefix_of(record.line))
                record.line = numbers[record.line]
                parsed.records.append(record)
        parsed.flaws += [(numbers[line], flaw) for line, flaw in inner.flaws]
        parsed.spans += [(numbers[first], numbers[last]) for first, last in inner.spans]
        parsed.spans += stream.joined
        if inner.open_from < inner.lines:
            return numbers[inner.open_from]
        return numbers[-1] if is_unfinished else parsed.lines

    def _lines_to_keep(self, stream: Stream) -> list[int]:
        if not self._keep:
            return stream.failing
        kept = [line for line, number in enumerate(stream.numbers) if number in self._keep]
        return sorted({*kept, *stream.failing})


def _apply_prefix(record: Record, label: Label, stamp: object) -> None:
    """Give a record what its first line's prefix says, where it says nothing itself."""
    if label is UNLABELLED:
        return
    record.prefixes = (label.name, *record.prefixes)
    if record.level is None:
        record.level = label.level
        record.is_level_assumed = label.is_level_assumed
    if record.written and label.name == "syslog":
        # "Dec 25 05:54:12 bad password: x" has its shape, and the program is then a secret's name.
        record.written = f"{label.service}: {record.written}"
    record.host = record.host or label.host
    record.service = record.service or label.service
    record.container = label.container or record.container  # the outermost is the real one
    if stamp is None:
        return
    if record.stamp is None:
        record.stamp = record.outer_stamp  # the innermost stamp counts as the record's own
    elif _EXACT_STAMP.match(str(record.outer_stamp)):
        return
    record.outer_stamp = stamp
