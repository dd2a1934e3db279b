"""Recognises a database engine's own words for damage, and names the damaged database."""

import posixpath
import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import unquote

import re2

from swallowtail.config.sources import Signature
from swallowtail.config.values import compile_regex

# A message that has passed through a web page, a chat or a formatter may hold these for a space.
_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u202f"
ODD_SPACES = [*_SPACES, *(f"\\u{ord(each):04x}" for each in _SPACES), "\\xa0"]
_ODD_SPACE = re.compile("|".join(map(re.escape, ODD_SPACES)))


class Found(NamedTuple):
    engine: str
    database: str | None


class _Damage(NamedTuple):
    engine: str
    pattern: str
    names: Sequence[str] = ()
    """Where the engine's messages name a database, for a pattern that captures none itself."""


class Signatures:
    """The users' signatures, then the built-in ones. Nothing is compiled until it is needed."""

    def __init__(self, extra: Sequence[Signature] = ()) -> None:
        self._extra = [_Damage(each.engine, each.pattern) for each in extra]
        self.patterns: list[str] = [each.pattern for each in (*self._extra, *_built_in())]

    def find(self, text: str) -> Found | None:
        """The engine of the first signature that matches, and the database if any names one."""
        written, data = _encode(text), _without_harmless(_with_plain_spaces(text))
        # Users' patterns stay out of the set, whose memory budget one large pattern could use up.
        matched = [
            (each, spelling)
            for spelling in dict.fromkeys((written, data))
            for each in self._extra
            if compile_regex(each.pattern).search(spelling)
        ]
        if indexes := _damage_set().Match(data):
            matched += [(_built_in()[index], data) for index in sorted(indexes)]
        if not matched:
            return None
        engine = matched[0][0].engine
        names = (_database(each, found_in) for each, found_in in matched if each.engine == engine)
        return Found(engine, next(filter(None, names), None))


def is_contention(text: str) -> bool:
    """Whether the text holds an engine's lock or busy error."""
    return bool(_contention_set().Match(_with_plain_spaces(text)))


def _with_plain_spaces(text: str) -> bytes:
    if not text.isascii() or "\\" in text:
        text = _ODD_SPACE.sub(" ", text)
    return _encode(text)


def _without_harmless(data: bytes) -> bytes:
    for pattern in _harmless():
        data = pattern.sub(b"", data)
    return data


@cache
def _harmless() -> list[re.Pattern[bytes]]:
    patterns = (each for entry in _catalogue().values() for each in entry.get("harmless", ()))
    return [re.compile(each.encode()) for each in patterns]


def _encode(text: str) -> bytes:
    # RE2 reads UTF-8, which has no form for a lone surrogate.
    return text.encode(errors="replace")


@cache
def _catalogue() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(files(__package__).joinpath("signatures.toml").read_text("utf-8"))


@cache
def _built_in() -> list[_Damage]:
    return [
        _Damage(engine, pattern, entry.get("names", ()))
        for engine, entry in _catalogue().items()
        for pattern in entry["damage"]
    ]


@cache
def _damage_set() -> Any:
    return _compile_set([each.pattern for each in _built_in()])


def contention_patterns() -> list[str]:
    return [each for entry in _catalogue().values() for each in entry["contention"]]


@cache
def _contention_set() -> Any:
    return _compile_set(contention_patterns())


def _compile_set(patterns: list[str]) -> Any:
    """One pass over the text, however many patterns there are."""
    together = re2.Set.SearchSet()
    for pattern in patterns:
        together.Add(pattern)
    together.Compile()
    return together


def _database(damage: _Damage, data: bytes) -> str | None:
    match = compile_regex(damage.pattern).search(data)
    name = _captured(match)
    if not name and damage.names:
        # Other lines belong to other exceptions of the chain, and may name other files.
        start = data.rfind(b"\n", 0, match.start()) + 1
        line = data[start:].partition(b"\n")[0]
        captures = (_captured(compile_regex(each).search(line)) for each in damage.names)
        name = next(filter(None, captures), "")
    return reduce_database(damage.engine, name) or None


def _captured(match: Any) -> str:
    group = match.re.groupindex.get("db") if match else None
    return (match[group] or b"").decode(errors="replace") if group else ""


# What follows the database in the path of one of its parts. A database may be called anything, so
# only the endings that the engine itself makes up are removed.
_LOG_STRUCTURED = (
    r"(?:^|/)(?:(?:archive/|lost/)?\d{6,}\.(?:ldb|sst|log|blob|dbtmp)"
    r"|(?:MANIFEST|OPTIONS)-\d+|CURRENT|IDENTITY|LOCK|LOG(?:\.old(?:\.\d+)?)?)$"
)
_PARTS = {
    "sqlite": r"-(?:wal|shm|journal|mj[0-9A-F]{8,9})$",
    "duckdb": r"\.wal(?:\.checkpoint|\.recovery)?$|\.tmp/duckdb_temp_[^/]*$",
    "mysql": r"(?:^|/)(?:[^/]+\.(?:ibd|MY[ID]|MA[ID]|frm|CS[VM]|ARZ)|ibdata\d+|ib_logfile\d+)$",
    "leveldb": _LOG_STRUCTURED,
    "rocksdb": _LOG_STRUCTURED,
    "lmdb": r"(?:^|/)(?:data|lock)\.mdb$|(?<=\.mdb)-lock$|(?<=\.lmdb)-lock$",
    "redis": r"\.\d+\.(?:base|incr)\.(?:aof|rdb)$|(?<=\.aof)\.manifest$",
}
_POSTGRESQL_FOLDER = r"(?:^|/)(base/\d+|global|pg_tblspc/\d+/[^/]+/\d+)(?:/[^/]+)?$"
_FILE_URL = r"(?i)(?:sqlite3?|duckdb)(?:\+\w+)?:(?:///?)?|jdbc:(?:sqlite|duckdb):"
# Connection strings. Each keeps the database, or else the server, and never the password.
_CONNECTIONS = (
    r"(?i)(?:jdbc:)?[a-z][\w+]*://(?:[^?]*@)?(?P<server>[^/?]*)/?(?P<db>[^?]*)",
    r".*@(?:tcp|unix)\((?P<server>[^()]*)\)/(?P<db>[^?]*)",
    r"(?i)(?:.*[\s;])?(?:dbname|database)='?(?P<db>[^\s;']*)(?P<server>)",
)


def reduce_database(engine: str, name: str) -> str:
    """The database's file or folder, so that all its pages, segments and spellings agree.

    The answer is empty when the name is a part with no folder, such as `000005.ldb`.
    """
    path = _path(name.strip().strip("\"'`"))
    if engine == "postgresql":
        folder = re.search(_POSTGRESQL_FOLDER, path)
        return folder[1] if folder else path
    return re.sub(_PARTS[engine], "", path) if engine in _PARTS else path


def _path(name: str) -> str:
    if scheme := re.match(_FILE_URL, name):
        name = name[scheme.end() :]
    if name.startswith("file:"):
        name = unquote(re.sub(r"^file:(?://[^/]*)?|[?#].*", "", name))
    elif found := next(filter(None, (re.match(each, name) for each in _CONNECTIONS)), None):
        name = found["db"] or found["server"]
    else:
        name = re.sub(r"\?\w+=.*", "", name)
    return posixpath.normpath(name.replace("\\", "/")) if name else ""
