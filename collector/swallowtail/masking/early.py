"""For the places where parsing takes a value apart, and would part a secret from its name."""

import re
from collections.abc import Iterator
from typing import Any

from ahocorasick_rs import AhoCorasick

from swallowtail.masking import Span, cover, labelled, lowered
from swallowtail.masking.names import HINTS, Label, Names
from swallowtail.masking.structure import Structure
from swallowtail.masking.values import value_end

_NAMES = Names()
_STRUCTURE = Structure(_NAMES)
_find_hints = AhoCorasick(HINTS).find_matches_as_indexes
_KEY_OF_A_CONTAINER = re.compile(r'"([\w.@-]{1,100}+)"\s{0,8}:\s{0,8}(?=[\[{])')


def without_named_secrets(value: Any) -> Any:
    """Mask what the keys and pairs of decoded JSON call a secret. Other text is left as it is."""
    return _STRUCTURE.masked(value)


def without_secret_containers(text: str) -> str:
    """Mask the objects and lists under secrets' names, in JSON that cannot be decoded."""
    return cover(text, _secret_containers(text))


def with_secrets_unspaced(text: str) -> str:
    """Return `key=value` text, as long as it was, with no space in a secret to split it at."""
    hits = [(start, end) for _, start, end in _find_hints(lowered(text), overlapping=True)]
    parts, position = [], 0
    for start, end in labelled.spans(text, hits, _NAMES):
        value = text[start:end]
        if end < len(text) or value.endswith(tuple(")]}'\"")):
            value = value.replace(" ", "_")
        else:  # it was never closed, and must not swallow the pairs that hold a tag or a level
            value = value.replace(", ", ",_").replace("; ", ";_")
        before = text[position:start]
        parts += [before[:-1] + "_" if before.endswith(": ") else before, value]
        position = end
    return "".join([*parts, text[position:]])


def _secret_containers(text: str) -> Iterator[Span]:
    position = 0
    while key := _KEY_OF_A_CONTAINER.search(text, position):
        position = key.end()
        if _NAMES.label(key[1]) not in (None, Label.DOUBTFUL):
            position = value_end(text, position)
            yield key.end(), position
