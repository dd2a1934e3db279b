"""The first line of a text record: its stamp, its level, and where its message begins."""

import re
from typing import Any

from msgspec import Struct, field

from swallowtail.parsing.levels import LEVELS, level_named
from swallowtail.parsing.pairs import KEY, STARTS_WITH_KEY
from swallowtail.parsing.records import Vocabulary, first_word
from swallowtail.parsing.timestamps import STAMP


class Head(Struct, gc=False):
    message: str
    stamp: str | None = None
    level: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    trailing_pairs: bool = False  # structlog's console puts fields after a message of any length


_ANY_CASE = "(?i:" + "|".join(sorted(LEVELS, key=len, reverse=True)) + ")"
_UPPER = "(?:" + "|".join(sorted(map(str.upper, LEVELS), key=len, reverse=True)) + ")"
_GAP = r"[ \t|:-]"
_NOT_A_LEVEL = rf"(?!\[? ?{_ANY_CASE} *[\]/])"
_ASIDE = rf"{_NOT_A_LEVEL}(?:\[[^\]]{{0,80}}\]|\([^)]{{0,80}}\)|\d+\b)"
_NAME = r"[\w.@/<>$-]{1,100}+"
_LEVEL = (
    rf"\[ ?(?P<boxed>{_ANY_CASE})(?P<pad> *)\]"
    rf"|(?P<bare>{_ANY_CASE})(?:[+-]\d)?(?=[ \t|:\]/]|$)(?:/[\w-]+)?\]?"
)
_STAMPED = re.compile(rf"\[?({STAMP})\]?")
_LEVEL_NEXT = re.compile(rf"{_GAP}*+(?:{_ASIDE}{_GAP}*+){{0,3}}(?:{_LEVEL})")
# A logger's name may come first, but then only a level that is unmistakably one counts.
_LEVEL_LATER = re.compile(
    rf"{_GAP}*+(?:{_ASIDE}{_GAP}*+){{0,3}}(?P<name>{_NAME})(?:\[\d+\])?"
    rf"(?:(?: [-|] (?:{_NAME} [-|] ){{0,3}}?|\t)"
    rf"|{_GAP}++(?:{_ASIDE}{_GAP}*+){{0,2}}(?=\[|{_UPPER}\b))"
    rf"(?:{_LEVEL})"
)
_LEVEL_FIRST = re.compile(
    rf"\[ ?(?P<boxed>{_ANY_CASE})(?P<pad> *)\]|(?P<bare>{_UPPER}(?=[ \t:|])"
    r"|(?i:error|warn|warning|info|debug|critical|verbose|silly)(?=:))"
)
_STDLIB_DEFAULT = re.compile(r":([\w.-]+):(?!//)")
_LOGGER = re.compile(
    r"\[(?P<boxed>[^\]]{0,80})\]:?\s*|\((?P<round>[\w .:-]{1,80})\):?\s+"
    r"|\d+ --- |\d+#\d+: |in (?P<module>\w+): |(?P<file>[\w./-]+\.\w+:\d+):?\s+"
    r"|(?P<name>[\w.:<>$/-]{1,120}?)(?P<mark> +(?:--?|[|:]) +|\t|: +| +)"
)
_POSTGRESQL_PART = re.compile(r"[^:]{0,120}? (DETAIL|HINT|STATEMENT|CONTEXT|LOCATION|QUERY):  (.*)")
_MYSQL_CODE = re.compile(r"\[(MY-\d+)\] ")
_REDIS = re.compile(r"\d+:[XCSM] (\d\d \w{3} \d{4} [\d:.]+) ([.*#-]) (.*)")
_GLOG = re.compile(r"([IWEF])\d{4} (\d\d:\d\d:\d\d\.\d+) +\d+ [^\]]+\] (.*)")
_REDIS_LEVELS = {".": "debug", "-": "debug", "*": "info", "#": "warning"}
_GLOG_LEVELS = {"I": "info", "W": "warning", "E": "error", "F": "critical"}
_LOGFMT = re.compile(rf"(?:{KEY}=.*? )??(?i:level|lvl|ts|time|timestamp|msg|event|tag)=")


def is_logfmt(line: str) -> bool:
    return STARTS_WITH_KEY.match(line) is not None and _LOGFMT.match(line) is not None


def postgresql_part(line: str) -> tuple[str, str] | None:
    """PostgreSQL gives each part of a report its own stamped line."""
    stamped = _STAMPED.match(line) if ":  " in line else None
    part = stamped and _POSTGRESQL_PART.match(line, stamped.end())
    return (part[1].lower(), part[2]) if part else None


def read_head(line: str, vocabulary: Vocabulary) -> Head | None:
    """None for a line with neither a stamp nor a level."""
    if stamped := _STAMPED.match(line):
        head, end = Head("", stamped[1]), stamped.end()
        level = _LEVEL_NEXT.match(line, end)
        if not level and (level := _LEVEL_LATER.match(line, end)):
            if vocabulary.is_tag(level["name"]):
                level = None
            else:
                head.fields["logger"] = level["name"]
        return _finish(head, line, level, end, vocabulary)
    if level := _LEVEL_FIRST.match(line):
        return _finish(Head(""), line, level, 0, vocabulary)
    if found := _REDIS.match(line):
        return Head(found[3], found[1], _REDIS_LEVELS[found[2]])
    if found := _GLOG.match(line):
        return Head(found[3], found[2], _GLOG_LEVELS[found[1]])
    return None


def _finish(
    head: Head, line: str, level: re.Match[str] | None, end: int, vocabulary: Vocabulary
) -> Head:
    if level:
        head.level, end = level_named(level["boxed"] or level["bare"]), level.end()
        boxed = level["boxed"]
        head.trailing_pairs = bool(boxed and boxed.islower() and len(boxed + level["pad"]) == 9)
        if (named := _STDLIB_DEFAULT.match(line, end)) and not vocabulary.is_tag(named[1]):
            head.fields["logger"], head.message = named[1], line[named.end() :].strip()
            return head
    rest = line[end:].lstrip(" \t|:-")
    if head.stamp is None and (stamped := _STAMPED.match(rest)):
        head.stamp, rest = stamped[1], rest[stamped.end() :].lstrip(" \t|:-")
    if code := _MYSQL_CODE.match(rest):
        head.fields["code"], rest = code[1], rest[code.end() :]
    elif not head.trailing_pairs:
        rest = _after_loggers(rest, head, vocabulary)
    head.message = rest.rstrip()
    return head


def _after_loggers(rest: str, head: Head, vocabulary: Vocabulary) -> str:
    """Step over threads, loggers and callers, but never over a tag."""
    for _ in range(5):
        found = _LOGGER.match(rest)
        after = rest[found.end() :].lstrip(" -|") if found else ""
        if not found or not after:
            break
        if (name := found["name"]) and not _is_logger(name, found["mark"], after, head, vocabulary):
            break
        if name := name or found["boxed"] or found["round"] or found["module"]:
            head.fields["logger"] = name.strip()
        rest = after
        if found["mark"] and found["mark"].strip() in ("-", "--", ":"):
            break
    return rest


def _is_logger(name: str, mark: str, after: str, head: Head, vocabulary: Vocabulary) -> bool:
    if vocabulary.is_tag(name) or (mark == "\t" and after.startswith("{")):
        return False
    if name in ("root", "__main__") or vocabulary.is_tag(first_word(after)):
        # A plain word and a space before a tag are prose that mentions it.
        return bool(mark.strip(" ")) or "." in name or name in ("root", "__main__")
    if "logger" in head.fields and "." not in name and ":" not in name:
        return False
    if mark.strip() in ("", ":") and mark != "\t":
        dotted = "." in name and name[0].isalpha() and not name.endswith(".")
        is_module = dotted and not name.endswith(("Error", "Exception"))
        return is_module and not STARTS_WITH_KEY.match(after)
    return "_" not in name or "." in name or ":" in name or mark == "\t"
