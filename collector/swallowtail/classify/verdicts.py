"""The decision on one record: its tag, whether it failed, and so whether it is kept."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from swallowtail.classify.corruption import Found, Signatures
from swallowtail.config import Config
from swallowtail.config.registry import INFO, MAX_TAG_LENGTH, FieldTest
from swallowtail.config.values import compile_regex
from swallowtail.model.events import field_text
from swallowtail.parsing.levels import FAILING
from swallowtail.parsing.needles import literal_needle, regex_needles
from swallowtail.parsing.records import Record, first_word

FAILURE_NOUNS = (
    *("failed", "failure", "fail", "error", "err", "exception", "timeout", "timed_out"),
    *("conflict", "crash", "crashed", "panic", "aborted", "unavailable", "unreachable"),
    *("exhausted", "deadlock", "corrupt", "corrupted", "corruption"),
)
FAILURE_ENDINGS = tuple(joint + noun for joint in "_.:" for noun in FAILURE_NOUNS)
TAG_SHAPE = re.compile(r"[^\W\d_](?:[^\W_]|-)*+(?:[_.:]{1,2}(?:[^\W_]|-)++)++")
_CACHED_LENGTH = 2000


class Verdict(NamedTuple):
    tag: str | None
    failure: bool
    corruption: Found | None
    kept: bool
    reason: str


class Judge:
    def __init__(self, config: Config) -> None:
        self._parsing = config.settings.parsing
        self._registry = registry = config.registry
        self._tags = registry.tags
        self._claims = [
            (compile_regex(entry.match), tag) for tag, entry in self._tags.items() if entry.match
        ]
        self._signatures = Signatures(config.settings.signatures)
        self.damage_patterns = self._signatures.patterns
        self._recent = lru_cache(maxsize=4096)(self._signatures.find)

    def is_tag(self, word: str) -> bool:
        return word in self._tags or word.lower().endswith(FAILURE_ENDINGS)

    def is_registered(self, word: str) -> bool:
        return word in self._tags

    def is_claimed(self, line: str) -> bool:
        return self._claim(line) is not None

    def shows_corruption(self, line: str) -> bool:
        return self._corruption(line) is not None

    def needles(self) -> Iterator[list[str] | None]:
        """What the sieve must look for, beyond what every format shares."""
        yield list(FAILURE_ENDINGS)
        for tag, entry in self._tags.items():
            yield literal_needle(tag)
            if entry.match:
                yield regex_needles(entry.match)
        yield from map(regex_needles, self.damage_patterns)
        for name in self._parsing.error_fields:
            yield literal_needle(name.rpartition(".")[2])

    def judge(self, record: Record) -> Verdict:
        message, error = record.message, record.error
        words = [first_word(name) for name in record.names.values()]
        if not record.nameless:
            words.append(first_word(message))
        corruption = self._corruption(f"{message}\n{error.evidence}" if error else message)
        for word in words:
            if word in self._tags:
                return self._registered(word, record, corruption)
        if self._claims and (claimed := self._claim(message)):
            return self._registered(claimed, record, corruption)
        shaped = [word for word in words if TAG_SHAPE.fullmatch(word)]
        for word in shaped or [""]:
            if reason := _why_failure(word, record, corruption):
                tag = word if 0 < len(word) <= MAX_TAG_LENGTH else None
                return Verdict(tag, True, corruption, True, reason)
        return Verdict(None, False, None, False, "it has no registered tag, and is no failure")

    def _registered(self, tag: str, record: Record, corruption: Found | None) -> Verdict:
        override = self._tags[tag].failure
        if isinstance(override, FieldTest):
            failure = _value(record, override.field) in override.equals
            reason = f'the registry decides by the field "{override.field}"'
        elif override:
            failure, reason = override == "always", f'the registry says failure = "{override}"'
        elif self._registry.tag_domains[tag] == INFO and not corruption:
            failure, reason = False, "its tag is registered as info"
        else:
            why = _why_failure(tag, record, corruption)
            why = why or ("its tag is loud" if tag in self._registry.loud_tags else None)
            failure, reason = why is not None, why or "its tag is registered"
        return Verdict(tag, failure, corruption, True, reason)

    def _claim(self, message: str) -> str | None:
        return next((tag for pattern, tag in self._claims if pattern.search(message)), None)

    def _corruption(self, text: str) -> Found | None:
        return self._recent(text) if len(text) < _CACHED_LENGTH else self._signatures.find(text)


def _why_failure(tag: str, record: Record, corruption: Found | None) -> str | None:
    if corruption:
        return f"it shows {corruption.engine} corruption"
    if record.error:
        return "it has a traceback" if record.error.traceback else "it has an error field"
    if record.level in FAILING or (tag and record.level == "warning"):
        return f"its level is {record.level}"
    return "its tag ends in a failure noun" if tag.lower().endswith(FAILURE_ENDINGS) else None


def _value(record: Record, name: str) -> str | None:
    if name in ("level", "host", "service", "version"):
        value: str | None = getattr(record, name)
        return value
    if record.error and name in ("error", "error_type"):
        return record.error.text if name == "error" else record.error.type
    return field_text(record.fields, name)
