"""Sentences that hold other people's text, and that stay text in Markdown and in HTML.

A sentence is a plain string in which `code` has fenced what came from a log or a file. Both
renderers escape every part of it, so forgetting a fence costs only the typeface.
"""

import html
import re
from collections.abc import Iterable
from datetime import datetime

from swallowtail.text import markdown_code, markdown_text, one_line, shorten

_FENCED = re.compile("\x02([^\x02\x03]*)\x03")
# Words with nothing in them that Markdown acts on. Leaving them be keeps the raw file readable.
_HARMLESS = re.compile(
    r"(?!www\.)\(?\+?(?:[^\W_]|(?<=[^\W_])_(?=[^\W_])|\d:\d|[.,;'\"%/-])*[):;,.]*"
)


def code(text: object, limit: int = 160) -> str:
    return f"\x02{one_line(shorten(str(text), limit))}\x03"


def listed(items: Iterable[str], limit: int = 4) -> str:
    """As in "a, b and 3 more"."""
    shown = list(items)
    if len(shown) > limit + 1:
        shown[limit:] = [f"{len(shown) - limit:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def codes(items: Iterable[object], limit: int = 4) -> str:
    return listed(map(code, items), limit)


def sentence(text: str) -> str:
    text = one_line(" ".join(text.split()))
    return text if text.endswith((".", "!", "?")) else f"{text}."


def day(moment: datetime) -> str:
    return moment.date().isoformat()


def as_markdown(text: str, *, in_table: bool = False) -> str:
    parts = _FENCED.split(text)
    parts[::2] = [" ".join(map(_markdown_word, part.split(" "))) for part in parts[::2]]
    parts[1::2] = map(markdown_code, parts[1::2])
    if not in_table:  # where a pipe needs no backslash, and would show it
        parts[1::2] = [span.replace("\\|", "|") for span in parts[1::2]]
    return "".join(parts)


def _markdown_word(word: str) -> str:
    return word if _HARMLESS.fullmatch(word) else markdown_text(word).replace("www.", "www\\.")


def as_html(text: str) -> str:
    parts = [html.escape(one_line(part)) for part in _FENCED.split(text)]
    parts[1::2] = [f"<code>{part}</code>" for part in parts[1::2]]
    return "".join(parts)


def markdown_table(columns: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """A column whose name ends with ":" holds figures, and is set to the right."""
    names = list(columns)
    lines = [
        [name.rstrip(":") for name in names],
        ["---:" if name.endswith(":") else "---" for name in names],
        *([as_markdown(cell, in_table=True) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
