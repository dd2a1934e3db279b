"""Masks secrets before anything is stored or sent: the finders of `masking`, and a user's own."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import Any

import msgspec
from ahocorasick_rs import AhoCorasick, BytesAhoCorasick

from swallowtail.config.sources import Redaction
from swallowtail.config.values import compile_regex
from swallowtail.masking import (
    Span,
    commands,
    cover,
    labelled,
    lowered,
    shapes,
    sql,
    structure,
    urls,
)
from swallowtail.masking.names import Names
from swallowtail.masking.structure import MAX_DEPTH as MAX_DEPTH
from swallowtail.masking.structure import TOO_DEEP, Structure
from swallowtail.parsing.abridge import CUT
from swallowtail.parsing.records import Record

# Raise it when more is masked, so that a collector masks what older shippers send once more.
VERSION = 2

_Finder = Callable[[str], Iterable[Span]]
_encode = msgspec.json.Encoder().encode
_LONGEST_REMEMBERED = 300  # characters
_WORD_AT_A_CUT = re.compile(r"""[^\s"',]*""")


class Redactor:
    def __init__(self, settings: Redaction) -> None:
        self._names = names = Names(settings.fields)
        self._patterns = [compile_regex(pattern) for pattern in settings.patterns]
        self._structure = Structure(names, self.text)
        self._recent = lru_cache(maxsize=4096)(self._masked)
        # A finder is tried only on text that holds one of its hints.
        self._finders: dict[str, list[_Finder]] = defaultdict(list)
        for hints, finder in _finders(names):
            for hint in hints:
                self._finders[hint].append(finder)
        self.hints = sorted({*names.hints, *self._finders, *structure.HINTS})
        self._find_hints = AhoCorasick(self.hints).find_matches_as_indexes
        encoded = [hint.encode() for hint in self.hints]
        self._find_encoded_hints = BytesAhoCorasick(encoded).find_matches_as_indexes

    def may_hold_secret(self, data: bytes) -> bool:
        """False only if neither `text` nor `value` would change what is encoded here."""
        lower = data.lower() if data.isascii() else lowered(data.decode()).encode()
        return bool(self._patterns or self._find_encoded_hints(lower))

    def text(self, text: str) -> str:
        # Keys, loggers' names and paths come again and again.
        return self._recent(text) if len(text) < _LONGEST_REMEMBERED else self._masked(text)

    def _masked(self, text: str) -> str:
        spans = [found.span() for pattern in self._patterns for found in pattern.finditer(text)]
        if hits := self._find_hints(lowered(text), overlapping=True):
            spans += self._built_in_spans(text, hits)
        return cover(text, spans) if spans else text

    def value(self, value: Any) -> Any:
        """Return a masked copy of decoded JSON."""
        return self._structure.masked(value)

    def record(self, record: Record) -> bool:
        """Mask all that an event is made from, in place. False if it held no hint."""
        about = (record.host, record.service, record.version)
        said = (record.message, record.names, record.fields, record.error, about)
        if not self.may_hold_secret(_encode(said)):
            return False
        record.message = self.text(record.message)
        record.names = {key: self.text(name) for key, name in record.names.items()}
        record.fields = self.value(record.fields)
        record.host, record.service, record.version = map(self._optional, about)
        if error := record.error:
            error.type, error.text = self._optional(error.type), self._optional(error.text)
            error.traceback = self._optional(error.traceback)
            error.evidence = self.text(error.evidence)
        return True

    def _optional(self, text: str | None) -> str | None:
        return text and self.text(text)

    def _built_in_spans(self, text: str, hits: list[tuple[int, int, int]]) -> Iterator[Span]:
        hints, names = self.hints, self._names
        of_names = [(start, end) for index, start, end in hits if hints[index] in names.hints]
        yield from labelled.spans(text, of_names, names)
        found = {hints[index] for index, _, _ in hits}
        for finder in {finder for hint in found for finder in self._finders.get(hint, ())}:
            yield from finder(text)


def _finders(names: Names) -> Iterator[tuple[Iterable[str], _Finder]]:
    yield ["://", ":\\/\\/", ":\\\\/\\\\/", "%3a%2f%2f"], urls.passwords
    yield ["@"], urls.passwords_without_scheme
    yield urls.QUERY_HINTS, urls.query_values
    yield commands.HINTS, commands.spans
    yield sql.HINTS, partial(sql.spans, names=names)
    yield ["private key"], shapes.private_keys
    yield ["): ", "[internal function]"], shapes.php_arguments
    yield [CUT.strip()], _words_at_cuts
    for hints, pattern in shapes.KEYS.items():
        yield hints.split(), partial(shapes.matches, pattern)


def _words_at_cuts(text: str) -> Iterator[Span]:
    """The word after a cut may be the end of a secret whose name was in the part that is gone."""
    for cut in re.finditer(re.escape(CUT), text):
        if word := _WORD_AT_A_CUT.match(text, cut.end()):
            yield word.span()


def flatten_beyond_limit(value: Any, depth: int = 0) -> bool:
    """Replace what is nested too deeply, in place. Returns whether anything was."""
    members = value.items() if isinstance(value, dict) else enumerate(value)
    nested = [(key, member) for key, member in members if isinstance(member, dict | list)]
    if depth + 1 >= MAX_DEPTH:
        for key, _ in nested:
            value[key] = TOO_DEEP
        return bool(nested)
    return any([flatten_beyond_limit(member, depth + 1) for _, member in nested])  # noqa: C419
