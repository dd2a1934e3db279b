"""Finds secrets in text and in decoded JSON. `classify.redaction` applies it to events.

Each finder gives spans of the text as it was logged, so that one cannot hide a clue from another.
Two rules hold for all of them:

- Time is linear. A finder decides from a bounded look ahead, and goes on after what it masks.
- A finder tells one digit from another only in its hints and after a `%`. Elsewhere the bulk path
  treats texts that differ in their digits as alike.
"""

from collections.abc import Iterable

MASK = "[redacted]"
Span = tuple[int, int]


def lowered(text: str) -> str:
    """Every character keeps its place. Only this one has a longer lower case."""
    return text.replace("\u0130", "i").lower()


def cover(text: str, spans: Iterable[Span]) -> str:
    """Return the text with one mask in place of each run of spans."""
    parts: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start >= end:
            continue
        if start > position or not parts:
            parts += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*parts, text[position:]])
