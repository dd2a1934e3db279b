"""Finds the values that follow a secret's name in text, however the two are joined."""

import re
from collections.abc import Iterable, Iterator
from string import ascii_letters, digits
from typing import NamedTuple

from swallowtail.masking import MASK, Span, headers
from swallowtail.masking.names import LONGEST_NAME, Label, Names, is_secret
from swallowtail.masking.values import (
    OPENING_QUOTE,
    bare_end,
    is_bracketed,
    line_end,
    member_end,
    quoted_end,
    value_end,
)
from swallowtail.masking.words import is_placeholder, is_plain, is_stock

_NAME_CHARACTERS = ascii_letters + digits + "_.-"
_REST_OF_NAME = re.compile(rf"(?:[\w-]|\.(?=\w)){{0,{LONGEST_NAME}}}")
_KIND_OF_KEY = re.compile(r"(?i)\b(?:api|access|secret|private|license|signing) $")
_Q = r"""(?:\\{0,7}['"`]|%22|&quot;)"""
# What may stand between a name and its value.
_JOINT = re.compile(
    rf"""
      {_Q}?[,\s]\s{{0,40}}{_Q}?(?i:value){_Q}?[ ]?(?:=>|[:=])[ ]?  # name: PASSWORD, value: x
    | \n[ ][ ][^\n]{{0,300}}?input_value=  # pydantic's error for a field
    | {_Q}(?:\r?\n|\\r\\n){{2}}(?=\w)  # a part of a multipart form
    | (?P<closed>{_Q}?(?:[\])]|%5[Dd])?)[ \t]{{0,80}}+
      (?: =>\s{{0,40}}(?:string\(\d+\))? | := | ={{1,3}} | %3[Dd]
        | :[ ](?:str|bytes|[Ss]tring|SecretStr)[ ]=  # a declaration with a type
        | (?:!=|<>|LIKE|IN)(?=[ ]\(?')  # SQL
        | (?P<colon>:(?!:|//)|%3[Aa]) )
      [ \t]{{0,80}}+(?:\n[ \t]{{0,80}}+(?=b?['"{{]))?
    | (?P<comma>{_Q},\s{{0,80}}+)
    | (?P<element>>(?=[^<]{{1,500}}+</))
    | (?P<call>\((?=b?{_Q}))
    | (?P<slash>/)
    | (?P<space>(?:[ ](?:is|was))?[ \t]{{1,80}}+)
    """,
    re.VERBOSE,
)
_PEEK = 200  # characters of a value that the decision to mask it rests on
_UP_TO_A_CLOSER = re.compile(rf"[^\])}}>]{{0,{_PEEK}}}")
_BETWEEN_MEMBERS = re.compile(r"""[\s'"\\=\[({<]+""")
_MORE_PROSE = re.compile(r""": |,? [A-Za-z'"(/]""")
_BRACKETED_CAUSE = re.compile(r"[\[(<]\w")
_PAIR = re.compile(r"[\w.-]+=[^=]")
_MEMBER_BEFORE = re.compile(r"""[\[,]\s*['"]$""")
_ONLY_MEMBER_BEFORE = re.compile(r"""[\[({]\s*b?\\*['"]$""")
_ONLY_MEMBER_AFTER = re.compile(r"\s{0,80}[\])}]")
# Under a frame and indented further than it, outside any string.
_IN_CODE = re.compile(
    r"""\n([ |]++)File "[^"\n]*", line \d[^\n]*\n\1  (?:[^\n'"]|'[^'\n]*'|"[^"\n]*")*+\Z"""
)
_GETTER = re.compile(r"(?i)(?:.*\.)?(?:get|read|load|fetch|require)")
_SEGMENT = re.compile(r"[\w.~=-]{16,}")
_REST_OF_CONNECTION_STRING = re.compile(r"[^;\n]{1,200};(?=[\w ]{1,40}=|['\"\s]|$)")
_BLOCK_START = re.compile(r"[|>]?[+-]?\n")


class _Name(NamedTuple):
    text: str
    start: int
    label: Label
    before: str  # the text that leads up to it

    @property
    def is_flag(self) -> bool:
        return self.text.startswith("-") and self.label is not Label.DOUBTFUL

    @property
    def is_in_code(self) -> bool:
        """Whether it is in a source line of a Python traceback."""
        return 'File "' in self.before and _IN_CODE.search(self.before) is not None

    @property
    def indent(self) -> str | None:
        """What its line begins with, if the name is the first word there."""
        _, newline, start = self.before.rpartition("\n")
        return start if newline and not start.strip(" \t") else None


def spans(text: str, hits: Iterable[Span], names: Names) -> Iterator[Span]:
    """`hits` are the places of the names' hints, in order."""
    done = 0
    for start, end in hits:
        if end <= done:
            continue
        start, end = _whole_name(text, start, end)
        done = end
        label = names.label(text[start:end])
        joint = label and _JOINT.match(text, end)
        if label and joint:
            name = _Name(text[start:end], start, label, text[max(start - 2 * _PEEK, 0) : start])
            if span := _value(text, name, joint):
                done = span[1]
                yield span


def _whole_name(text: str, start: int, end: int) -> Span:
    before = text[max(start - LONGEST_NAME, 0) : start]
    start -= len(before) - len(before.rstrip(_NAME_CHARACTERS))
    rest = _REST_OF_NAME.match(text, end)
    end = rest.end() if rest else end
    is_key = end - start == len("key") and not text.startswith(" BLOCK-----", end)
    if is_key and (kind := _KIND_OF_KEY.search(before[-10:])):
        start -= len(kind[0])
    return start, end


def _value(text: str, name: _Name, joint: re.Match[str]) -> Span | None:
    start = joint.end()
    if joint["comma"]:
        return _next_member(text, name, start)
    if joint["space"]:
        return _next_word(text, name, start)
    if joint["slash"]:
        return _next_segment(text, name, start)
    if joint["element"]:
        return (start, text.index("<", start)) if name.before.endswith("<") else None
    if joint["call"] and (name.label is not Label.SECRET or _GETTER.match(name.text)):
        return None  # `get_password("db")` is given a secret's name, unlike `set_password("x")`
    if joint["colon"] and (block := _indented_block(text, name, start)):
        return block
    if OPENING_QUOTE.match(text, start) is None and name.is_in_code:
        return None  # `connect(password=password)` is code, and only a literal there is a value
    is_clause = bool(joint["colon"]) and not (joint["closed"] and text[start - 1] != " ")
    return _assigned(text, name, start, is_clause=is_clause)


def _assigned(text: str, name: _Name, start: int, *, is_clause: bool) -> Span | None:
    """With `is_clause`, the name and its colon may be the middle of a sentence."""
    label, value = name.label, _peek(text, start)
    is_in_prose = is_clause and name.before[-2:-1].isalpha() and name.before.endswith(" ")
    is_quoted = OPENING_QUOTE.match(text, start) is not None
    if label is Label.NOUN and is_in_prose and _BRACKETED_CAUSE.match(text, start):
        label = Label.DOUBTFUL  # "cannot read token: [Errno 2] ..."
    member = OPENING_QUOTE.match(text, name.start - 1, name.start)
    is_setting = name.text.isupper() and _MEMBER_BEFORE.search(name.before[-40:])
    is_argument = name.is_flag or (is_setting and is_secret(label, value))
    if member and is_argument and text[start - 1] == "=":
        return start, member_end(text, member)  # `['--password=a b', 'DB_PASSWORD=a b']`
    if is_quoted:
        return (start, value_end(text, start)) if is_secret(label, value) else None
    if span := headers.credentials(text, start, label):
        return span
    if is_bracketed(text, start):
        if not _holds_a_secret(text, start, label):
            return None
    elif not is_secret(label, value) or (is_clause and _is_prose(text, name, start, value)):
        return None
    if label is not Label.AUTHORIZATION or not headers.is_scheme(value):
        return start, _unquoted_end(text, name, start, is_clause=is_clause)
    return None


def _peek(text: str, start: int) -> str:
    """The beginning of the value, without its quotes."""
    window = text[start : start + _PEEK]
    if quote := OPENING_QUOTE.match(window):
        return window[quote.end() : quoted_end(window, quote)].removesuffix(quote[1] + quote[2])
    return window[: bare_end(window, 0)]


def _holds_a_secret(text: str, start: int, label: Label) -> bool:
    found = _UP_TO_A_CLOSER.match(text, start)
    contents = found[0] if found else ""
    if label is Label.DOUBTFUL:
        return not all(map(is_plain, _BETWEEN_MEMBERS.split(contents)))
    # What follows a mask may be the rest of a value that was masked only in part.
    if text.startswith(MASK, start):
        return True
    return not is_placeholder(text[start : start + len(contents) + 1])


def _is_prose(text: str, name: _Name, start: int, word: str) -> bool:
    if is_stock(word):
        return True
    is_variable = name.label in (Label.SECRET, Label.AUTHORIZATION) or name.indent
    if is_variable and not word.endswith(("Error", "Exception")):
        return False
    goes_on = _MORE_PROSE.match(text, start + len(word))
    if goes_on and goes_on[0] == ": " and word.replace(".", "").isalpha():
        return True  # the next link in a chain of causes
    is_status = len(word) <= 3 and word.isdigit()
    return is_status or (goes_on is not None and is_plain(word))


def _unquoted_end(text: str, name: _Name, start: int, *, is_clause: bool) -> int:
    """A bare value may hold spaces where something else marks its end."""
    end = value_end(text, start)
    if name.label is Label.COOKIE:
        return headers.cookies_end(text, end)
    if is_bracketed(text, start):
        return end
    if name.before.endswith(";") and (rest_of := _REST_OF_CONNECTION_STRING.match(text, start)):
        return max(end, rest_of.end() - 1)
    if name.indent is not None and name.label is not Label.DOUBTFUL:  # YAML, a header, an env file
        is_command = not is_clause and text[start - 1] != " "  # `PGPASSWORD=x psql`
        return end if is_command else line_end(text, start)
    return end


def _indented_block(text: str, name: _Name, start: int) -> Span | None:
    """YAML's value on the lines below its name."""
    opening = _BLOCK_START.match(text, start)
    if name.indent is None or name.label is Label.DOUBTFUL or not opening:
        return None
    end = opening.end() - 1
    while text.startswith(f"\n{name.indent} ", end):
        end = line_end(text, end + 1)
    return (start, end) if end >= opening.end() else None


def _next_member(text: str, name: _Name, start: int) -> Span | None:
    """`("Authorization", "Basic x")` and `["--password", "x"]`, but no list of columns."""
    quote, value = OPENING_QUOTE.match(text, start), _peek(text, start)
    if quote is None or not is_secret(name.label, value):
        return None
    length = len(quote[0]) + len(value) + len(quote[1] + quote[2])
    is_alone = bool(
        _ONLY_MEMBER_BEFORE.search(name.before[-40:])
        and _ONLY_MEMBER_AFTER.match(text, start + length)
    )
    if follows_as_value(name.text, name.label, value, is_pair=is_alone):
        return start, value_end(text, start)
    return None


def follows_as_value(name: str, label: Label, value: str, *, is_pair: bool) -> bool:
    """Whether the member of a list that follows a secret's name is its value."""
    if name.startswith("-"):
        return not value.startswith("--")
    if label in (Label.AUTHORIZATION, Label.COOKIE):
        return True
    return is_pair or not is_plain(value[:_PEEK])


def _next_word(text: str, name: _Name, start: int) -> Span | None:
    """`--password x`, SQL's `PASSWORD 'x'`, and "the token x was refused"."""
    value, is_quoted = _peek(text, start), OPENING_QUOTE.match(text, start) is not None
    if name.label is Label.DOUBTFUL or is_placeholder(value) or name.is_in_code:
        return None
    if name.is_flag:
        is_value = is_quoted or not (value.startswith("--") or is_stock(value))
    elif is_quoted and name.label is Label.SECRET:
        is_value = True
    elif not is_quoted and _PAIR.match(value):
        is_value = name.label is Label.COOKIE  # `<Cookie sid=x for example.com/>`
    elif not is_quoted and (is_bracketed(text, start) or "://" in value):
        is_value = False
    elif name.text.lower() == "bearer":
        is_value = not (value.isalpha() and is_plain(value))
    else:  # names of secrets stand here too, as in `secret "tls-x7k2p" not found`
        is_value = len(value) >= 7 and not all(is_plain(each, slack=6) for each in value.split())
    return (start, value_end(text, start)) if is_value else None


def _next_segment(text: str, name: _Name, start: int) -> Span | None:
    """A path such as `/reset-password/x`."""
    segment = _SEGMENT.match(text, start, start + _PEEK)
    if name.label is Label.DOUBTFUL or not segment or is_plain(segment[0], slack=11):
        return None
    if re.search(r"\.[a-z]{1,4}$", segment[0]):
        return None  # a file in a folder called `auth`
    whole = _SEGMENT.match(text, start)
    return whole.span() if whole else None
