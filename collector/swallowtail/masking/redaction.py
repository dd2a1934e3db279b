"""Mask the secrets in a text or in decoded JSON, with every built-in finder and a user's own.

`classify.event_masking` applies this to each event, before anything is stored or sent.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import Any

from swallowtail.common.literals import LiteralMatcher
from swallowtail.config.sources import Redaction
from swallowtail.config.values import compile_regex
from swallowtail.masking import (
    Finder,
    HintedFinder,
    Span,
    commands,
    cover,
    frames,
    known_shapes,
    labelled,
    lowered,
    sql,
    structure,
    urls,
)
from swallowtail.masking.names import SecretNames
from swallowtail.masking.structure import StructureMasker

# Raise it when more is masked, so that a collector masks what older shippers send once more.
VERSION = 4

_SHORT_TEXT = 300  # characters
_LONG_TEXT = 16_000


class Redactor:
    """Mask secrets. A built-in finder is tried only on text that holds one of its hints."""

    def __init__(self, settings: Redaction, *, cut_marker: str) -> None:
        """`cut_marker` is what parsing puts in place of the middle of a text that is too long."""
        self._names = SecretNames(settings.fields)
        self._patterns = [compile_regex(pattern) for pattern in settings.patterns]
        self._structure = StructureMasker(self._names, self.text)
        # Keys, loggers' names and paths come again and again, and so do a few tracebacks.
        self._remembered_short = lru_cache(maxsize=4096)(self._masked)
        self._remembered_long = lru_cache(maxsize=128)(self._masked)
        self._finders: dict[str, list[Finder]] = defaultdict(list)  # by hint
        for hints, finder in _built_in_finders(self._names, cut_marker):
            for hint in hints:
                self._finders[hint].append(finder)
        self.hints = sorted({*self._names.hints, *self._finders, *structure.HINTS})
        self.has_own_patterns = bool(self._patterns)  # they have no hints
        self.sharper_hints = {
            hint: pattern
            for hint, pattern in urls.SHARPER_HINTS.items()
            if hint not in self._names.hints
        }
        self._sharper = {
            hint.encode(): re.compile(pattern.encode())
            for hint, pattern in self.sharper_hints.items()
        }
        self._literal_hints = [hint for hint in self.hints if hint not in self.sharper_hints]
        self._hint_matcher = LiteralMatcher(self._literal_hints)

    def may_hold_secret(self, data: bytes) -> bool:
        """Return False only if neither `text` nor `value` would change what is encoded here."""
        if self.has_own_patterns or self._sharper_hints_in(data):
            return True
        if data.isascii():
            return self._hint_matcher.occurs_in(data.lower())
        return self._hint_matcher.occurs_in(lowered(data.decode()).encode())

    def text(self, text: str) -> str:
        """Return the text with `[redacted]` in place of each secret."""
        if len(text) < _SHORT_TEXT:
            return self._remembered_short(text)
        if len(text) < _LONG_TEXT:
            return self._remembered_long(text)
        return self._masked(text)

    def value(self, value: Any) -> Any:
        """Return a masked copy of decoded JSON."""
        return self._structure.masked(value)

    def spans(self, text: str) -> list[Span]:
        """Return where the text's secrets are. The spans may overlap, and are in no order."""
        spans = [found.span() for pattern in self._patterns for found in pattern.finditer(text)]
        return [*spans, *self._built_in_spans(text)]

    def _masked(self, text: str) -> str:
        spans = self.spans(text)
        if not spans:
            return text
        return cover(text, spans)

    def _built_in_spans(self, text: str) -> Iterator[Span]:
        hints = self._sharper_hints_in(text.encode(errors="replace"))
        name_hits = []
        for index, start, end in self._hint_matcher.find(lowered(text)):
            hint = self._literal_hints[index]
            hints.append(hint)
            if hint in self._names.hints:
                name_hits.append((start, end))
        if name_hits:
            yield from labelled.spans(text, name_hits, self._names)
        for finder in {finder for hint in hints for finder in self._finders.get(hint, ())}:
            yield from finder(text)

    def _sharper_hints_in(self, data: bytes) -> list[str]:
        return [
            hint.decode()
            for hint, pattern in self._sharper.items()
            if data.find(hint) >= 0 and pattern.search(data)
        ]


def _built_in_finders(names: SecretNames, cut_marker: str) -> Iterator[HintedFinder]:
    yield from urls.finders()
    yield from sql.finders(names)
    yield from frames.finders()
    yield commands.HINTS, commands.spans
    yield ["private key"], known_shapes.private_keys
    yield [cut_marker.strip()], partial(known_shapes.words_after_cuts, cut_marker)
    for hints, pattern in known_shapes.KEYS.items():
        yield hints.split(), partial(known_shapes.matches, pattern)
