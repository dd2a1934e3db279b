"""Finds the passwords that well-known programs take after a flag that does not name them."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from swallowtail.masking import Span
from swallowtail.masking.values import OPENING_QUOTE, member_end, value_end


class _Flags(NamedTuple):
    spaced: tuple[str, ...] = ()  # the value is the next word
    joined: tuple[str, ...] = ()  # the value follows in the same word
    has_user: bool = False  # the value is `user:password`


_DASH_P = _Flags(("-p",), ("-p",))
_PROGRAMS = {
    # For these, the word after `-p` is the database.
    "mysql": _Flags(joined=("-p",)),
    "mariadb": _Flags(joined=("-p",)),
    "mongo": _DASH_P,
    "sshpass": _DASH_P,
    "login": _Flags(("-p",)),  # of docker, podman, helm, az and oc
    "redis-cli": _Flags(("-a",)),
    "ldap": _Flags(("-w",)),
    "sqlcmd": _Flags(("-P",), ("-P",)),
    "mosquitto_": _Flags(("-P",)),
    "ipmitool": _Flags(("-P",)),
    "curl": _Flags(("-u", "--user", "-U", "--proxy-user"), ("-u", "--user="), has_user=True),
}
HINTS = tuple(_PROGRAMS)
_PROGRAM = re.compile(rf"(?<![\w-])({'|'.join(_PROGRAMS)})[\w.-]{{0,20}}+(?![\w/:=])")
_FLAG = re.compile(r"""-(?<=[\s'"]-)[\w-]""")
_END_OF_COMMAND = re.compile(r"\n(?!\s)| \| | && |; ")
_TO_NEXT_WORD = re.compile(r"""\\{0,7}['"],\s{0,80}+|[ ]{1,8}+""")


def spans(text: str) -> Iterator[Span]:
    """In a command line, or in the repr of a list of arguments."""
    if not _FLAG.search(text):
        return
    programs = list(_PROGRAM.finditer(text))
    done = 0
    for program, following in zip_longest(programs, programs[1:]):
        limit = following.start() if following else len(text)
        end = _END_OF_COMMAND.search(text, program.end(), limit)
        for flag in _FLAG.finditer(text, program.end(), end.start() if end else limit):
            if flag.start() < done:
                continue
            if span := _value(text, flag.start(), _PROGRAMS[program[1]]):
                done = span[1]
                yield span


def _value(text: str, start: int, flags: _Flags) -> Span | None:
    for flag in flags.spaced:
        gap = text.startswith(flag, start) and _TO_NEXT_WORD.match(text, start + len(flag))
        if gap:
            return _password(text, gap.end(), value_end(text, gap.end()), flags)
    for flag in flags.joined:
        after = start + len(flag)
        if text.startswith(flag, start) and not _TO_NEXT_WORD.match(text, after):
            if quote := OPENING_QUOTE.match(text, start - 1):  # one member of a list
                return _password(text, after, member_end(text, quote), flags)
            return _password(text, after, value_end(text, after), flags)
    return None


def _password(text: str, start: int, end: int, flags: _Flags) -> Span:
    if not flags.has_user:
        return start, end
    colon = text.find(":", start, end)
    if colon < 0:
        return end, end
    return colon + 1, end - (text[end - 1] in "'\"")


def secret_arguments(words: Sequence[object]) -> dict[int, int]:
    """For a list of arguments: the index of each that holds a password, and where it begins."""
    found: dict[int, int] = {}
    flags, previous = _Flags(), ""
    for index, word in enumerate(words):
        if not isinstance(word, str):
            continue
        joined = [flag for flag in flags.joined if word.startswith(flag) and word != flag]
        if previous in flags.spaced or joined:
            start = 0 if previous in flags.spaced else len(joined[0])
            if flags.has_user:
                start = word.find(":") + 1 or len(word)
            found[index] = start
        elif program := _PROGRAM.fullmatch(word.rpartition("/")[2]):
            flags = _PROGRAMS[program[1]]
        previous = word
    return found
