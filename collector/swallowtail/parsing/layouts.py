"""The first line of a text record: its stamp, its level, and where its message begins."""

import re
from typing import Any

from msgspec import Struct, field

from swallowtail.parsing.levels import LEVELS, level_named
from swallowtail.parsing.pairs import KEY, STARTS_WITH_KEY
from swallowtail.parsing.records import Vocabulary, first_word
from swallowtail.parsing.timestamps import MONTHS, STAMP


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
_ASIDE = rf"{_NOT_A_LEVEL}(?:\[[^\]]{{0,80}}\]|\([^)]{{0,80}}\)|\d+\b"
_ASIDE += r"|\{[\w.:/-]{1,80}\}|#\d+\]|Main(?:Thread|Process)\b|Thread-\d+)"
_NAME = r"[\w.@/<>$-]{1,100}+"
_LEVEL = (
    rf"\[ ?(?P<boxed>{_ANY_CASE})(?P<pad> *)\]"
    rf"|(?P<bare>{_ANY_CASE})(?:[+-]\d)?(?=[ \t|:\]/]|$)(?:/[\w-]+)?\]?"
)
_STAMPED = re.compile(rf"(?:[DIWEF], )?\[?({STAMP})\]?")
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
_LEVEL_AFTER_NAME = re.compile(  # with no stamp, or Laravel's channel
    rf"(?: (?P<channel>[a-z]+)\.|\[?(?P<name>[a-z_][\w.]{{0,99}}+)(?<!Error)(?:\] | ++[-:] ))"
    rf"(?P<boxed>(?!))?(?P<bare>{_UPPER})(?=[ :])"
)
_DOTNET = re.compile(r"(trce|dbug|info|warn|fail|crit): ([\w.]+)\[\d+\]")
_STDLIB_DEFAULT = re.compile(r":([\w.-]+):(?!//)")
_LOGGER = re.compile(
    r"\[(?P<boxed>[^\]]{0,300})\]:?\s*|\((?P<round>[\w .:-]{1,80})\):?\s+"
    r"|\d+ --- |\d+#\d+: |in (?P<module>\w+): |(?P<file>[\w./-]+\.\w+:\d+):?\s+"
    r"|\d+ (?=\w+\.[a-z])|\w+ \d+ \d{6,} |\w+\{[^}]{0,200}\}: ?"  # a process, a thread, a span
    r"|(?P<name>[\w.:<>$/-]{1,120}?)"
    r"(?P<mark> +(?:--?|[|:]) +|\t|(?:\[[\w-]+\])?: +|\||\] | +)"
)
_POSTGRESQL_PART = re.compile(r"[^:]{0,120}? (DETAIL|HINT|STATEMENT|CONTEXT|LOCATION|QUERY):  (.*)")
_MYSQL_CODE = re.compile(r"\[(MY-\d+)\] ")
_REDIS = re.compile(r"\d+:[XCSM] (\d\d \w{3} \d{4} [\d:.]+) ([.*#-]) (.*)")
_GLOG = re.compile(r"([IWEF])(0[1-9]|1[0-2])(\d\d \d\d:\d\d:\d\d\.\d+) +\d+ [^\]]+\] (.*)")
_QUOTED_MESSAGE = re.compile(r'^"([^"\\]*)"')
_DOTNET_LEVELS = {"trce": "debug", "dbug": "debug", "fail": "error"}
_BEFORE_STAMP = (" 2", " [")
_ERROR_LOGGERS = ("uvicorn.error", "gunicorn.error", "hypercorn.error", "sanic.error")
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
        return _read_stamped(line, stamped, vocabulary)
    if found := _DOTNET.fullmatch(line):
        return Head(
            "", None, _DOTNET_LEVELS.get(found[1]) or LEVELS[found[1]], {"logger": found[2]}
        )
    if level := _LEVEL_FIRST.match(line):
        return _finish(Head(""), line, level, 0, vocabulary)
    if found := _REDIS.match(line):
        return Head(found[3], found[1], _REDIS_LEVELS[found[2]])
    if found := _GLOG.match(line):
        stamp = f"{MONTHS[int(found[2]) - 1]} {found[3]}"
        return Head(_QUOTED_MESSAGE.sub(r"\1", found[4]), stamp, _GLOG_LEVELS[found[1]])
    if (level := _LEVEL_AFTER_NAME.match(line)) and _can_name_logger(level["name"], vocabulary):
        return _finish(Head("", fields={"logger": level["name"]}), line, level, 0, vocabulary)
    return None


def _read_stamped(line: str, stamped: re.Match[str], vocabulary: Vocabulary) -> Head:
    end = stamped.end()
    if line[end : end + 2] in _BEFORE_STAMP and (second := _STAMPED.match(line, end + 1)):
        end = second.end() if ":" in second[1] else end  # `kubectl logs` adds a stamp of its own
    head, level = Head("", stamped[1]), _LEVEL_NEXT.match(line, end)
    if level and _is_prose(line, level, vocabulary):
        level = None
    elif not level and (
        level := _LEVEL_LATER.match(line, end) or _LEVEL_AFTER_NAME.match(line, end)
    ):
        head.fields["logger"] = level["name"] or level["channel"]
        if not _can_name_logger(head.fields["logger"], vocabulary):
            head.fields, level = {}, None
    return _finish(head, line, level, end, vocabulary)


def _is_prose(line: str, level: re.Match[str], vocabulary: Vocabulary) -> bool:
    """As in "Alert sent to user"."""
    after = line[level.end() : level.end() + 300]
    runs_on = (level["bare"] or "").istitle() and after[:1] == " " and after[1:2].isalpha()
    return runs_on and not vocabulary.is_tag(first_word(after))


def _can_name_logger(name: str | None, vocabulary: Vocabulary) -> bool:
    """Where a logger's name belongs, "uvicorn.error" is one, though it ends like a failure."""
    if name is None:
        return False
    return not (vocabulary.is_registered(name) if "." in name else vocabulary.is_tag(name))


def _finish(
    head: Head, line: str, level: re.Match[str] | None, end: int, vocabulary: Vocabulary
) -> Head:
    if level:
        head.level, end = level_named(level["boxed"] or level["bare"]), level.end()
        boxed = level["boxed"]
        head.trailing_pairs = bool(boxed and boxed.islower() and len(boxed + level["pad"]) == 9)
        named = _STDLIB_DEFAULT.match(line, end)
        is_tag = named and vocabulary.is_tag(named[1]) and line[named.end() :].startswith(" ")
        if named and not is_tag and _can_name_logger(named[1], vocabulary):
            head.fields["logger"], head.message = named[1], line[named.end() :].strip()
            return head
    rest = line[end:].lstrip(" \t|:-")
    if head.stamp is None and (stamped := _STAMPED.match(rest)):
        head.stamp, rest = stamped[1], rest[stamped.end() :].lstrip(" \t|:-")
    if code := _MYSQL_CODE.match(rest):
        head.fields["code"], rest = code[1], rest[code.end() :]
    elif not head.trailing_pairs:
        rest = _after_loggers(rest, line[end : end + 3], head, vocabulary)
    head.message = rest.rstrip().removesuffix(" []")  # Monolog's empty extras
    return head


def _after_loggers(rest: str, separator: str, head: Head, vocabulary: Vocabulary) -> str:
    """Step over threads, loggers and callers, but never over a tag."""
    for _ in range(6):
        found = _LOGGER.match(rest)
        after = rest[found.end() :].lstrip(" -|") if found else ""
        if not found or not after:
            break
        name, mark = found["name"], found["mark"]
        # In "ERROR - my_app - text" the separators make a column of it.
        is_column = name and mark == separator in (" - ", " | ") and not vocabulary.is_tag(name)
        if name and not (is_column or _is_logger(name, mark, after, head, vocabulary)):
            break
        name = name or found["boxed"] or found["round"] or found["module"]
        if name and not name.isdigit() and "=" not in name:
            head.fields["logger"] = name.strip()
        rest = after
        if mark and mark.strip() in ("-", "--", ":"):
            break
    return rest


def _is_logger(name: str, mark: str, after: str, head: Head, vocabulary: Vocabulary) -> bool:
    if not _can_name_logger(name, vocabulary) or (mark == "\t" and after.startswith("{")):
        return False
    if name in ("root", "__main__") or vocabulary.is_tag(first_word(after)):
        # A plain word and a space before a tag are prose that mentions it.
        is_line_number = name.isdigit() and "logger" in head.fields
        return (
            bool(mark.strip(" ")) or "." in name or is_line_number or name in ("root", "__main__")
        )
    if vocabulary.is_tag(name):
        return name in _ERROR_LOGGERS
    if "logger" in head.fields and "." not in name and ":" not in name:
        return False
    if mark.strip() in ("", ":") and mark != "\t":
        dotted = ("." in name or "::" in name) and name[0].isalpha() and not name.endswith(".")
        is_module = dotted and not name.endswith(("Error", "Exception"))
        return is_module and not STARTS_WITH_KEY.match(after)
    return "_" not in name or "." in name or ":" in name or mark == "\t"
