"""Kinds of JSON record. The general path decides on one of each, whose event is the template.

Records are of one kind if they agree in every key that bears on the verdict, but for the digits in
the error's text.
"""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
from ahocorasick_rs import BytesAhoCorasick

from swallowtail.classify.classifier import Classifier, Origin, Reading
from swallowtail.classify.corruption import contention_patterns
from swallowtail.classify.fingerprint import ONE_DIGIT
from swallowtail.config.sources import Source
from swallowtail.model import arrays
from swallowtail.model.blocks import Block
from swallowtail.model.events import Event
from swallowtail.parsing.mappings import MappingReader
from swallowtail.parsing.needles import regex_needles
from swallowtail.parsing.objects import Column

PASSED, GENERAL = -1, -2  # the codes of kinds that have no template
_ERROR_TEXTS = ("error", "err", "exception.message")
_COUNT = re.compile(r"(?<!\\x)(?<!\\)\{[\d,]+\}")
_CLASS = re.compile(r"(?<!\\)\[[^\]]*\]")
_DIGIT_OR_RANGE_INTO_THEM = re.compile(r"[0-9]|\[.*[!-/]-")
_KIND_SIZE = 500  # bytes, roughly, beside those of its texts
_LARGEST_CATALOGUE = 24 << 20


class Catalogue:
    """It starts afresh when it grows too large."""

    def __init__(self, classifier: Classifier) -> None:
        self._classifier, self._digits = classifier, DigitTest(classifier)
        self._known: dict[tuple[Source, tuple[str, ...]], Kinds] = {}
        self._size = 0

    def kinds(self, source: Source, keys: tuple[str, ...]) -> "Kinds":
        if self._size > _LARGEST_CATALOGUE:
            self.clear()
        if (source, keys) not in self._known:
            reader = self._classifier.parser(source).reader
            self._known[source, keys] = Kinds(
                reader, keys, self._classifier, self._digits, self._grow
            )
            self._grow(_KIND_SIZE)
        return self._known[source, keys]

    def clear(self) -> None:
        self._known, self._size = {}, 0

    def _grow(self, size: int) -> None:
        self._size += size


class Kinds:
    """What has been learnt about the records whose keys play the same parts."""

    def __init__(
        self,
        reader: MappingReader,
        keys: tuple[str, ...],
        classifier: Classifier,
        digits: "DigitTest",
        on_growth: Callable[[int], None],
    ) -> None:
        self.plan = plan = reader.plan(dict.fromkeys(keys))
        said = filter(None, [plan.message, plan.spare_message])
        self.deciding = list(dict.fromkeys([*plan.levels, *plan.names, *plan.errors, *said]))
        # A template is made from those keys alone, and without the rest one might change its part.
        alone = replace(reader.plan(dict.fromkeys(self.deciding)), wrappers=plan.wrappers)
        expected = replace(plan, time=None, host=None, service=None, version=None)
        self.can_learn = bool(self.deciding) and alone == expected
        self.varying = next((key for key in plan.errors if key.lower() in _ERROR_TEXTS), None)
        self.own_errors: list[int] = []  # codes whose error is not the record's own text
        self.kept: dict[str, dict[int, Any]] = {}  # deciding values that stay among the fields
        self.templates: Block | None = None
        self._classifier, self._digits, self._on_growth = classifier, digits, on_growth
        self._codes: dict[tuple[Any, ...], int] = {}
        self._new: list[Event] = []

    def codes(
        self, columns: dict[str, Column], packed: dict[str, bytes], origin: Origin
    ) -> arrays.Integers:
        """For each record, the row of its template."""
        masked = [
            _same_digits(columns[key], packed.get(key)) if key == self.varying else columns[key]
            for key in self.deciding
        ]
        with suppress(KeyError):  # domain: info - there is a kind to learn
            return arrays.integers(map(self._codes.__getitem__, zip(*masked, strict=True)))
        kinds = list(zip(*masked, strict=True))
        for index, kind in enumerate(kinds):
            if kind not in self._codes:
                fields = {key: columns[key][index] for key in self.deciding}
                self._codes[kind] = self._learn(fields, origin)
                self._on_growth(_KIND_SIZE + 2 * sum(map(sys.getsizeof, kind)))
        if self._new:
            joined = Block.join(filter(None, [self.templates, Block.of(self._new)]))
            self.templates, self._new = Block(joined.table.combine_chunks()), []
        return arrays.integers(map(self._codes.__getitem__, kinds))

    def _learn(self, fields: dict[str, Any], origin: Origin) -> int:
        text = fields.get(self.varying or "")
        has_digits = isinstance(text, str) and any(digit in text for digit in "0123456789")
        if (has_digits and self._digits_may_matter(text, fields)) or self._has_pairs(fields):
            return GENERAL
        classifier, reading = self._classifier, Reading()
        classifier.keep([classifier.parser(origin.source).reader.read(fields)], origin, reading)
        if reading.flaws or not reading.events:
            return GENERAL if reading.flaws else PASSED
        (event,) = reading.events
        entry = classifier.config.registry.entry(event.tag)
        by_field = entry is not None and entry.failure not in (None, "always", "never")
        if event.corruption or by_field or (has_digits and event.error != text):
            return GENERAL
        code = len(self.templates or ()) + len(self._new)
        self._new.append(event)
        if event.error != text or text is None:
            self.own_errors.append(code)
        for key, value in msgspec.json.decode(event.fields).items():
            self.kept.setdefault(key, {})[code] = value
        return code

    def _digits_may_matter(self, text: Any, fields: dict[str, Any]) -> bool:
        # A second error text is kept or dropped by whether it equals the first, or a traceback's.
        errors = _same_digits([fields[key] for key in self.plan.errors])
        place = self.plan.errors.index(self.varying or "")
        earlier = (each for each in errors[:place] if isinstance(each, bytes))
        if errors.count(errors[place]) > 1 or any(errors[place] in each for each in earlier):
            return True
        said = (fields[key] for key in self.deciding if key not in self.plan.errors)
        return self._digits.may_matter(text, [each for each in said if isinstance(each, str)])

    def _has_pairs(self, fields: dict[str, Any]) -> bool:
        """Fields in the message may name the host, the database or the weight."""
        said = (value for key, value in fields.items() if key not in self.plan.errors)
        return any(isinstance(value, str) and "=" in value for value in said)


class DigitTest:
    """Tells whether an error's text might be judged or masked otherwise, had it other digits."""

    def __init__(self, classifier: Classifier) -> None:
        redaction = classifier.config.settings.redaction
        patterns = [*classifier.judge.damage_patterns, *contention_patterns(), *redaction.patterns]
        patterns += classifier.judge.claims.error_patterns
        groups = [regex_needles(each) for each in patterns if _names_digits(each)]
        needles = {each.encode().translate(ONE_DIGIT) for group in groups for each in group or ()}
        # Masking tells digits apart only in its hints and in escapes such as `%3D`.
        hints = (hint.encode().translate(ONE_DIGIT) for hint in classifier.redactor.hints)
        needles |= {b"%0", *(hint for hint in hints if b"0" in hint)}
        self._search: Callable[[bytes], Any] | None = None
        if None not in groups:
            self._search = BytesAhoCorasick(list(needles)).find_matches_as_indexes

    def may_matter(self, text: str, messages: list[str]) -> bool:
        """A signature may begin in the message and end in the error."""
        if len(text) > 2000 or "\n" in text or text.strip().isdigit() or self._search is None:
            return True
        together = "\n".join(f"{message}\n{text}" for message in messages or [""])
        return bool(self._search(together.encode().lower().translate(ONE_DIGIT)))


def _names_digits(pattern: str) -> bool:
    """Whether the regex might tell one digit from another. A count and `[0-9]` cannot."""
    rest = _CLASS.sub(lambda found: found[0].replace("0-9", ""), _COUNT.sub("", pattern))
    return _DIGIT_OR_RANGE_INTO_THEM.search(rest) is not None


def _same_digits(column: Column, packed: bytes | None = None) -> Column:
    if packed:
        return packed[:-1].translate(ONE_DIGIT).split(b"\0")
    return [
        each.encode().translate(ONE_DIGIT) if isinstance(each, str) else each for each in column
    ]
