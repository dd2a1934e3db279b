"""The decision on one record: its tag, whether it failed, and so whether it is kept."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from swallowtail.classify.claims import Claims
from swallowtail.classify.corruption import ODD_SPACES, Found, Signatures
from swallowtail.classify.identifiers import is_identifier
from swallowtail.config import Config
from swallowtail.config.registry import INFO, MAX_TAG_LENGTH, FieldTest
from swallowtail.model.events import field_text
from swallowtail.parsing.levels import FAILING
from swallowtail.parsing.needles import literal_needle, regex_needles
from swallowtail.parsing.records import Error, Record, first_word

FAILURE_NOUNS = (
    *("failed", "failure", "fail", "error", "err", "exception", "timeout", "timed_out"),
    *("conflict", "crash", "crashed", "panic", "aborted", "unavailable", "unreachable"),
    *("exhausted", "deadlock", "corrupt", "corrupted", "corruption"),
)
FAILURE_ENDINGS = tuple(joint + noun for joint in "_.:" for noun in FAILURE_NOUNS)
TAG_SHAPE = re.compile(r"[^\W\d_](?:[^\W_]|-)*+(?:[_.:]{1,2}(?:[^\W_]|-)++)++")
_CACHED_LENGTH = 2000
_NO_ERROR = Error()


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
        self.claims = Claims(registry)
        self._signatures = Signatures(config.settings.signatures)
        self.damage_patterns = self._signatures.patterns
        self._recent = lru_cache(maxsize=4096)(self._signatures.find)

    def is_tag(self, word: str) -> bool:
        return word in self._tags or word.lower().endswith(FAILURE_ENDINGS)

    def is_registered(self, word: str) -> bool:
        return word in self._tags

    def is_claimed(self, line: str) -> bool:
        return self.claims.of_message(line) is not None

    def shows_corruption(self, line: str) -> bool:
        return self._corruption(line) is not None

    def needles(self) -> Iterator[list[str] | None]:
        """What the sieve must look for, beyond what every format shares."""
        yield list(FAILURE_ENDINGS)
        yield ODD_SPACES
        yield from map(literal_needle, self._tags)
        yield from map(regex_needles, self.claims.message_patterns)
        yield from map(regex_needles, self.damage_patterns)
        for name in self._parsing.error_fields:
            yield literal_needle(name.rpartition(".")[2])

    def judge(self, record: Record) -> Verdict:
        words, corruption = leading_words(record), self.corruption_in(record)
        for word in words:
            if word in self._tags:
                return self._registered(word, record, corruption)
        if claimed := self.claims.of_message(record.message):
            return self._registered(claimed, record, corruption)
        shaped = [word for word in words if TAG_SHAPE.fullmatch(word)]
        # An id comes last, and is no tag. It can still show a failure: `order_1234_failed`.
        for word in sorted(shaped, key=is_identifier) or [""]:
            if reason := _why_failure(word, record, corruption):
                is_tag = 0 < len(word) <= MAX_TAG_LENGTH and not is_identifier(word)
                unclaimed = Verdict(word if is_tag else None, True, corruption, True, reason)
                return self.claim_failure(record, corruption) or unclaimed
        return Verdict(None, False, None, False, "it has no registered tag, and is no failure")

    def claim_failure(self, record: Record, corruption: Found | None) -> Verdict | None:
        """The verdict on a failure with no registered tag, if a `match_error` claims it."""
        error = record.error or _NO_ERROR
        tag = self.claims.of_failure(record.message, error.type, error.text)
        if tag is None:
            return None
        verdict = self._registered(tag, record, corruption)
        if self._tags[tag].failure or self._registry.tag_domains[tag] == INFO:
            return verdict
        # It may have been a failure only by the word that it began with.
        return verdict._replace(failure=True)

    def corruption_in(self, record: Record) -> Found | None:
        message, error = record.message, record.error
        return self._corruption(f"{message}\n{error.evidence}" if error else message)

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

    def _corruption(self, text: str) -> Found | None:
        return self._recent(text) if len(text) < _CACHED_LENGTH else self._signatures.find(text)


def leading_words(record: Record) -> list[str]:
    """The words that may be the record's tag, in the order in which they are tried."""
    words = [first_word(name) for name in record.names.values()]
    if not record.nameless:
        words.append(first_word(record.message))
    return words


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
