"""Masks the texts that are read from the archive.

An upgrade and `scrub` mask a store, but no file of the archive is ever rewritten. So one may hold a
secret that today's rules would mask.
"""

from typing import Any

import pyarrow

from swallowtail.classify.event_masking import EventMasker

_TEXTS = ("message", "error_type", "error", "traceback", "fields", "database", "site")


def masked(answer: Any, masker: EventMasker) -> Any:
    """Return an Arrow table with the texts of its events masked."""
    for place, name in enumerate(answer.column_names):
        if name not in _TEXTS:
            continue
        texts = answer[name].to_pylist()
        changed = {text: masker.field(name, text) for text in set(texts) if text}
        if any(text != safe for text, safe in changed.items()):
            column = pyarrow.array([changed.get(text, text) for text in texts], pyarrow.string())
            answer = answer.set_column(place, name, column)
    return answer
