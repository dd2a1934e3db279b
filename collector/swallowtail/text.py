"""Keeps users' text as text: on a terminal, in a spreadsheet and in Markdown."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MARKDOWN = re.compile(r"[\\`*_{}\[\]()<>#+!|~&$:@]")


def one_line(text: str) -> str:
    """Control characters become visible escapes, so they cannot move a cursor or split a row."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def lost_amount(events: int | None, bytes: int | None) -> str:
    """Return the size of a loss, as in "3 events and 120 bytes", or "" if none is known."""
    sizes = ((events, "event"), (bytes, "byte"))
    return " and ".join(plural(count, unit) for count, unit in sizes if count)


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running the cell as a formula."""
    risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if risky else text


def markdown_text(text: str) -> str:
    """Safe in a paragraph, a heading or a table cell."""
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def markdown_code(text: str) -> str:
    """A code span that the text cannot close, safe in a table cell. It stays greppable."""
    text = one_line(text).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " if "`" in text or not text else ""
    return f"{fence}{pad}{text}{pad}{fence}"
