"""For the two places where parsing takes a value apart, and would part a secret from its name."""

import re
from collections.abc import Iterator
from typing import Any

from swallowtail.masking import Span, cover
from swallowtail.masking.names import Label, Names
from swallowtail.masking.structure import Structure
from swallowtail.masking.values import value_end

_NAMES = Names()
_STRUCTURE = Structure(_NAMES)
_KEY_OF_A_CONTAINER = re.compile(r'"([\w.@-]{1,100}+)"\s{0,8}:\s{0,8}(?=[\[{])')


def without_named_secrets(value: Any) -> Any:
    """Mask what the keys and pairs of decoded JSON call a secret. Other text is left as it is."""
    return _STRUCTURE.masked(value)


def without_secret_containers(text: str) -> str:
    """Mask the objects and lists under secrets' names, in JSON that cannot be decoded."""
    return cover(text, _secret_containers(text))


def _secret_containers(text: str) -> Iterator[Span]:
    position = 0
    while key := _KEY_OF_A_CONTAINER.search(text, position):
        position = key.end()
        if _NAMES.label(key[1]) not in (None, Label.DOUBTFUL):
            position = value_end(text, position)
            yield key.end(), position
