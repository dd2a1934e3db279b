"""Where a value ends: a quoted one, a bracketed one or a bare one. When in doubt, later."""

import re

from swallowtail.masking import MASK

# Text that was quoted again, as JSON inside JSON is, has backslashes before its quotes.
OPENING_QUOTE = re.compile(r"""(?:[bBrRuUfENx]|rb|br)?(\\{0,7})('{3}|"{3}|['"`])""")
_CLOSING_QUOTES = {
    # A quote with more of a word after it is an apostrophe, or SQL's doubled quote.
    quote: re.compile(rf"(?<!\\)(\\*+){quote}(?:{quote}{quote})*+(?![\w{quote}])|{quote}{quote}|\n")
    for quote in "'\"`"
}
_STRING_BREAK = re.compile(r"(?: \+)?\n {1,200}+")
_LONGEST_SPILL = 2000  # characters that a quoted value may run on for, past its first line
_OPENING_BRACKET = re.compile(
    r"[\[({]|<(?!\s)|[\w.:$&*\\]{1,80}+[(\[{]|(?:[A-Z][\w.]{0,80}+|array) (?=\{|\(\n)[{(]"
)
_NODE_CONTENTS = re.compile(r" \{")  # after `Map(1)` or `[Object: null prototype]`
_IN_BRACKETS = re.compile(
    r"""(?P<open>[\[({])|(?P<close>[\])}])|(?P<quote>(?<![\w\\])b?\\{0,7}['"])"""
    r"|(?P<outdent>\n(?![ \t\])}(]))"
)
_END_OF_ANGLE = re.compile(r"(?<![=-])>|\n")
_END_OF_BARE = re.compile(
    r"""\s
    | [,;&](?:amp;)?[\w.%\[\]-]{1,60}+=(?!=|[\s'"]*$|['"]?[\s,)\]}])  # the next pair
    | ,\\{0,7}['"][\w.@-]{1,60}+\\{0,7}['"][:=]  # the next key
    | \\{0,7}['"],\\{0,7}['"] | [\])}],[\[({]  # the next member of a list
    | \\{1,4}r\\{1,4}n | \\{1,4}n(?=[\w-]{1,60}+[=:]|\s)  # the next line, escaped
    | </\w{1,60}>
    """,
    re.VERBOSE,
)
_PUNCTUATION = ",;:.)]}>'\"`\\"
# A mask that took only the opening bracket, which stores of format 1 and their shippers hold.
_MASKED_OPENING = re.compile(
    re.escape(MASK)
    + r"""(?=\\?['"]\w|(?P<spaced>\s+\\?['"]?[\w.-]+\\?['"]?(?::|\s?=>) ?\\?['"]))"""
)


def value_end(text: str, start: int) -> int:
    """Return the end of the whole value that begins at `start`."""
    if quote := OPENING_QUOTE.match(text, start):
        return _strings_end(text, quote)
    end = start
    if masked := _MASKED_OPENING.match(text, start):
        end = _end_of_remains(text, masked)
    elif bracket := _OPENING_BRACKET.match(text, start):
        end = _bracketed_end(text, bracket)
    return bare_end(text, end)


def is_bracketed(text: str, start: int) -> bool:
    """Whether a container or a constructor's call begins here."""
    return _OPENING_BRACKET.match(text, start) is not None


def bare_end(text: str, start: int, limit: int | None = None) -> int:
    """A comma or a quote inside a run of characters is part of it; one at its end is not."""
    limit = len(text) if limit is None else min(limit, len(text))
    stop = _END_OF_BARE.search(text, start, limit)
    run = text[start : stop.start() if stop else limit]
    return start + len(run.rstrip(_PUNCTUATION))


def line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


def quoted_end(text: str, opening: re.Match[str]) -> int:
    """A value whose closing quote was cut off runs to the end of its line."""
    escapes, quote = len(opening[1]), opening[2]
    if len(quote) == 3:
        end = text.find(quote, opening.end())
        return len(text) if end < 0 else end + 3
    for found in _CLOSING_QUOTES[quote].finditer(text, opening.end()):
        if found[0] == "\n":
            return _end_on_a_later_line(text, found.start(), quote)
        # Each level of quoting doubles the backslashes of the value itself.
        if found[1] is not None and len(found[1]) % (2 * escapes + 2) == escapes:
            return found.end()
    return len(text)


def member_end(text: str, opening: re.Match[str]) -> int:
    """The end of what a quoted string holds, such as one member of a list of arguments."""
    end = quoted_end(text, opening)
    return opening.end() + len(text[opening.end() : end].removesuffix(opening[2]).rstrip("\\"))


def _strings_end(text: str, opening: re.Match[str]) -> int:
    """pprint and Node break a long string into several, one to a line."""
    end = quoted_end(text, opening)
    while (gap := _STRING_BREAK.match(text, end)) and (
        quote := OPENING_QUOTE.match(text, gap.end())
    ):
        end = quoted_end(text, quote)
    return end


def _end_on_a_later_line(text: str, newline: int, quote: str) -> int:
    """The value holds line breaks if the next quote closes something, and was cut if not."""
    place = text.find(quote, newline, newline + _LONGEST_SPILL)
    if place < 0 or text[place - 1] in " =:([{," or text[place + 1 : place + 2].isalnum():
        return newline
    return place + 1


def _bracketed_end(text: str, opening: re.Match[str]) -> int:
    if opening[0] == "<":
        close = _END_OF_ANGLE.search(text, opening.end())
        return close.start() + (close[0] == ">") if close else len(text)
    end, _ = closing_bracket(text, opening.end())
    is_type = opening[0].endswith("(") or text.startswith("[Object", opening.start())
    if is_type and (contents := _NODE_CONTENTS.match(text, end)):
        end, _ = closing_bracket(text, contents.end())
    return end


def closing_bracket(text: str, position: int) -> tuple[int, bool]:
    """Return the end of a bracket that is open at `position`, and whether it was closed.

    One that was cut off ends before the next line that is not indented.
    """
    depth = 1
    while found := _IN_BRACKETS.search(text, position):
        position = found.end()
        if found["outdent"]:
            return found.start(), False
        if found["quote"] and (quote := OPENING_QUOTE.match(text, found.start())):
            position = quoted_end(text, quote)
        elif found["open"]:
            depth += 1
        elif (depth := depth - 1) == 0:
            return position, True
    return len(text), False


def _end_of_remains(text: str, masked: re.Match[str]) -> int:
    if not masked["spaced"]:
        return closing_bracket(text, masked.end())[0]
    # It may as well be a whole mask before the next pair, and then no bracket is left to close.
    length, is_closed = closing_bracket(text[masked.end() : masked.end() + _LONGEST_SPILL], 0)
    return masked.end() + (length if is_closed else 0)
