"""Learn templates: events that the general path built, each of which stands for many records.

Records share a template if they agree in all that decides a verdict: their levels, their tag
fields, the first word of their message, whether they have an error, and what claims them. A
template gives a row its tag, level and weight, and says whether it is a failure.
"""

import sys
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
import pyarrow

from swallowtail.classify.bulk.contents import Contents
from swallowtail.classify.bulk.groups import ObjectGroup
from swallowtail.classify.bulk.screening import UNCLAIMED, Claim
from swallowtail.classify.chunks import ClassifiedChunk, ReadContext
from swallowtail.classify.event_builder import COPIED_KEYS, EventBuilder
from swallowtail.config.sources import Source
from swallowtail.model import arrays
from swallowtail.model.blocks import SCHEMA, EventBlock
from swallowtail.model.events import Event
from swallowtail.model.sites import GUARD_KEY
from swallowtail.parsing.records import first_word
from swallowtail.parsing.structured import StructuredReader

# A record's code is the row of its template, or one of these.
PASSED = -1  # it is no event
GENERAL = -2  # it is left to the general path
_BY_MESSAGE = -3  # its whole message decides, so it is looked up again with that
_UNKNOWN = -4

_ENTRY_SIZE = 500  # bytes of a cache entry, roughly, beside those of its texts
_LARGEST_CACHE = 24 << 20

_Key = tuple[Hashable, ...]


class TemplateCache:
    """Keep a `TemplateSet` for each source and set of keys. It starts afresh when too large."""

    def __init__(self, builder: EventBuilder) -> None:
        self._builder = builder
        self._sets: dict[tuple[Source, tuple[str, ...]], TemplateSet] = {}
        self._size = 0

    def for_keys(
        self, keys: tuple[str, ...], reader: StructuredReader, source: Source
    ) -> "TemplateSet":
        """Return the templates for a source's records with these significant keys."""
        if self._size > _LARGEST_CACHE:
            self.clear()
        if (source, keys) not in self._sets:
            self._sets[source, keys] = TemplateSet(keys, reader, self._builder, self._grow)
            self._grow(_ENTRY_SIZE)
        return self._sets[source, keys]

    def clear(self) -> None:
        self._sets = {}
        self._size = 0

    def _grow(self, size: int) -> None:
        self._size += size


class TemplateSet:
    """Hold the templates for records whose keys play the same parts."""

    def __init__(
        self,
        keys: tuple[str, ...],
        reader: StructuredReader,
        builder: EventBuilder,
        on_growth: Callable[[int], None],
    ) -> None:
        self.reader = reader
        self.placer = builder.placer
        self._builder = builder
        self._on_growth = on_growth
        self.plan = plan = reader.plan(dict.fromkeys(keys))
        copied = [key for key in keys if key in COPIED_KEYS or key == GUARD_KEY]
        deciding = [*plan.levels, *plan.names, *filter(None, [plan.spare_message]), *copied]
        self.deciding_keys = list(dict.fromkeys(deciding))
        self.table = pyarrow.Table.from_batches([], SCHEMA)  # the templates, in one chunk
        # The deciding values that stay among an event's fields, by key and then by code.
        self.kept_fields: dict[str, dict[int, Any]] = {}
        self._codes: dict[_Key, int] = {}
        self._learnt: list[Event] = []  # templates that are not yet in the table

    def codes(
        self,
        group: ObjectGroup,
        contents: Contents,
        claims: list[Claim] | None,
        unfit: list[int],
        context: ReadContext,
    ) -> arrays.Integers:
        """Return each row's code, and learn the templates that are missing.

        The `unfit` rows are left to the general path, and nothing is learnt from them.
        """
        columns = self._key_columns(group, contents, claims)
        codes = arrays.integers(map(self._codes.get, zip(*columns, strict=True), repeat(_UNKNOWN)))
        codes[unfit] = GENERAL

        learn = partial(self._learn, group, contents, context)
        self._fill_in(codes, _UNKNOWN, columns, partial(learn, by_message=False))
        columns.append(contents.messages.values)
        self._fill_in(codes, _BY_MESSAGE, columns, partial(learn, by_message=True))
        if self._learnt:
            joined = EventBlock.join([EventBlock(self.table), EventBlock.of(self._learnt)])
            self.table = joined.table.combine_chunks()
            self._learnt = []
        return codes

    def _key_columns(
        self, group: ObjectGroup, contents: Contents, claims: list[Claim] | None
    ) -> list[Sequence[Hashable]]:
        """Return the columns of all that a row's template depends on."""
        columns: list[Sequence[Hashable]] = [group.columns[key] for key in self.deciding_keys]
        if self.plan.message:
            # An empty message gives way to another key's, which then leaves the fields.
            columns.append(list(map(bool, group.columns[self.plan.message])))
            columns.append(list(map(cache(first_word), contents.messages.values)))
        columns.append(contents.errors.present)
        columns.append(claims or [UNCLAIMED] * len(group))
        return columns

    def _fill_in(
        self,
        codes: arrays.Integers,
        missing: int,
        key_columns: list[Sequence[Hashable]],
        learn: Callable[[int], int],
    ) -> None:
        """Find or learn the code of each row that has the code `missing`."""
        rows: Sequence[int] = np.flatnonzero(codes == missing).tolist()
        keys = list(zip(*(map(column.__getitem__, rows) for column in key_columns), strict=True))
        example_of = dict(zip(keys, rows, strict=True))
        for key, count in Counter(keys).items():
            # A template costs more than an event, so a record that is alone of its sort gets none.
            if count > 1 and key not in self._codes:
                code = learn(example_of[key])
                if code != _UNKNOWN:
                    self._codes[key] = code
                    self._on_growth(_ENTRY_SIZE + 2 * sum(map(sys.getsizeof, key)))
        codes[rows] = list(map(self._codes.get, keys, repeat(GENERAL)))

    def _learn(
        self,
        group: ObjectGroup,
        contents: Contents,
        context: ReadContext,
        row: int,
        *,
        by_message: bool,
    ) -> int:
        """Give one row to the general path, and return the code of all rows like it.

        That is `_UNKNOWN` if something particular to this row makes it a bad example.
        """
        fields = {key: group.columns[key][row] for key in group.types}
        record = self.reader.read(msgspec.json.decode(msgspec.json.encode(fields)))  # a deep copy
        is_read_alike = record.message == contents.messages.values[
            row
        ] and record.error == contents.errors.of_row(row)
        if not is_read_alike:
            return GENERAL
        if record.level == "warning" and not record.error and not by_message:
            return _BY_MESSAGE  # any of its words may make it a failure
        word = first_word(record.message)
        built = ClassifiedChunk()
        self._builder.add([record], context, built)
        if built.flaws:
            return _UNKNOWN
        if not built.events:
            return PASSED
        (event,) = built.events
        if first_word(event.message) != word:
            return _UNKNOWN  # masking may have cost it its tag
        if self._builder.judge.decides_by_field(event.tag):
            return GENERAL
        return self._add(event)

    def _add(self, event: Event) -> int:
        code = len(self.table) + len(self._learnt)
        for key, value in msgspec.json.decode(event.fields).items():
            if key in self.deciding_keys:
                self.kept_fields.setdefault(key, {})[code] = value
        # Every row has its own texts, so the template's would only take room.
        self._learnt.append(
            msgspec.structs.replace(event, message="", error=None, traceback=None, fields="")
        )
        return code
