"""Finds the secrets that SQL and its errors hold apart from their columns' names."""

import re
from collections.abc import Iterator

from swallowtail.masking import MASK, Span
from swallowtail.masking.names import Label, Names
from swallowtail.masking.values import OPENING_QUOTE, closing_bracket, quoted_end, value_end
from swallowtail.masking.words import is_placeholder

HINTS = ("identified ", "values", ")=(", "duplicate entry", "parameters:")
_IDENTIFIED = re.compile(r"(?i)\bidentified (?:with \w{1,40} )?(?:by|as) (?:password )?(?=\S)")
_USER_STATEMENT = re.compile(r"(?i)\b(?:create|alter|grant)\b")
# An INSERT, and PostgreSQL's `Key (a, b)=(1, 2) already exists`.
_COLUMNS = re.compile(r"(?i)\(([^()]{1,4000}+)\)(?:\s{0,40}values\s{0,40}|=)(?=\()")
_NEXT_ROW = re.compile(r"\s{0,40},\s{0,40}(?=\()")
_IN_ROW = re.compile(r"""(?<![\w\\])b?\\{0,7}['"]|[(),]""")
_DUPLICATE = re.compile(r"Duplicate entry ('.{0,200}?') for key '([\w.]{1,200})'")
_PARAMETERS = re.compile(r"\[parameters: (?=[(\[])")
_BOUND = re.compile(
    r"""(?<!\w)(\w{1,80}+)["`\]]?(?: ?[=!<>]{1,2} ?| (?i:in \(|i?like ))"""
    # Stores of format 1 hold statements whose placeholder was masked instead of its value.
    rf"(?:\?|%s|\$\d|:\d|{re.escape(MASK)})"
)
_NAME = re.compile(r"\w+")


def spans(text: str, names: Names) -> Iterator[Span]:
    yield from _identified_by(text)
    yield from _rows(text, names)
    yield from _bound_parameters(text, names)
    for found in _DUPLICATE.finditer(text):  # MySQL names an index, such as `users_token_unique`
        if _is_secret(re.sub(r"_(?:unique|key|idx|index|uniq)$", "", found[2]), names):
            yield found.span(1)


def _is_secret(column: str, names: Names) -> bool:
    return names.label(column.strip(" \t\n`\"'[]\\")) not in (None, Label.DOUBTFUL)


def _identified_by(text: str) -> Iterator[Span]:
    position = 0
    while found := _IDENTIFIED.search(text, position):
        position = found.end()
        # "The row identified by 7" is prose.
        if _USER_STATEMENT.search(text, max(position - 300, 0), position) or found[0].isupper():
            position = value_end(text, position)
            yield found.end(), position


def _rows(text: str, names: Names) -> Iterator[Span]:
    position = 0
    while columns := _COLUMNS.search(text, position):
        position = columns.end()
        secret = [_is_secret(column, names) for column in columns[1].split(",")]
        while any(secret):
            values = _row(text, position)
            yield from _secret_values(text, values, secret)
            position = values[-1][1]
            following = _NEXT_ROW.match(text, position + 1)
            if following is None:
                break
            position = following.end()


def _row(text: str, opening: int) -> list[Span]:
    """Split a parenthesised row into its values. One that was cut off runs to the end."""
    values: list[Span] = []
    start = position = opening + 1
    while found := _IN_ROW.search(text, position):
        position = found.end()
        if quote := OPENING_QUOTE.match(text, found.start()):
            position = quoted_end(text, quote)
        elif found[0] == "(":
            position, _ = closing_bracket(text, position)
        else:
            values.append((start, found.start()))
            if found[0] == ")":
                return values
            start = position + text.startswith(" ", position)
    return [*values, (start, len(text))]


def _secret_values(text: str, values: list[Span], secret: list[bool]) -> Iterator[Span]:
    if len(values) != len(secret):
        # Values without quotes held commas, or the row was cut, so the later places are unknown.
        first = secret.index(True)
        if first < len(values):
            yield values[first][0], values[-1][1]
        return
    for (start, end), is_secret in zip(values, secret, strict=True):
        if is_secret and not is_placeholder(text[start:end]):
            yield start, end


def _bound_parameters(text: str, names: Names) -> Iterator[Span]:
    """SQLAlchemy lists them by position, after the statement."""
    position = 0
    while found := _PARAMETERS.search(text, position):
        statement = text[position : found.start()]
        bound = _BOUND.findall(statement)
        for columns in _COLUMNS.findall(statement):
            bound += _NAME.findall(columns)
        position, _ = closing_bracket(text, found.end() + 1)
        if any(_is_secret(column, names) for column in bound):
            yield found.end(), position
