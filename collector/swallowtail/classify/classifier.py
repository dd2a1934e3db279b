"""Turns a source's bytes into events: parse, judge, place in time, redact."""

import socket
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cache, cached_property, lru_cache, partial
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import msgspec

from swallowtail.classify.corruption import is_contention, reduce_database
from swallowtail.classify.fingerprint import fingerprint
from swallowtail.classify.redaction import MAX_DEPTH, Redactor, flatten_beyond_limit
from swallowtail.classify.verdicts import Judge, Verdict
from swallowtail.config import Config
from swallowtail.config.sources import Source
from swallowtail.model.events import Event
from swallowtail.model.reading import Flaw
from swallowtail.parsing.chunks import Parser
from swallowtail.parsing.needles import literal_needle
from swallowtail.parsing.records import Error, Record, first_word
from swallowtail.parsing.sieve import Sieve
from swallowtail.parsing.timestamps import read_time
from swallowtail.text import shorten

if TYPE_CHECKING:  # Arrow is slow to import
    from swallowtail.model.blocks import Block

MAX_UNREGISTERED_TAGS = 10_000
_MAX_WEIGHT = 10**9
MAX_NAME = 200
_DATABASE_FIELDS = ("db", "database", "db_path")
_NO_ERROR = Error()

_encode = msgspec.json.Encoder().encode
_recent_contention = lru_cache(maxsize=4096)(is_contention)


@dataclass(slots=True)
class Origin:
    """Where some records come from, and what holds for those that do not say otherwise."""

    source: Source
    path: str
    service: str
    received: datetime
    written: datetime  # the latest that a record can have been written
    first_line: int = 1
    catch_up: bool = False
    feed: str = ""
    old_before: datetime | None = None  # an event from before this is backlog, and so catch-up
    rereading: bool = False  # the first record has been stored before
    host: str = ""
    zone: tzinfo = field(init=False)

    def __post_init__(self) -> None:
        self.service = self.source.service or self.service
        self.host = self.source.host or self.host or _machine_name()
        self.zone = _zone(self.source.timezone)


@dataclass
class Reading:
    """Lines are numbered as in the file. Events have no ids yet."""

    lines: int = 0
    events: list[Event] = field(default_factory=list)
    blocks: list["Block"] = field(default_factory=list)  # more events, all from closed lines
    flaws: list[tuple[int, Flaw]] = field(default_factory=list)
    open_lines: int = 0  # how many lines at the end more lines may change
    is_wrapped: bool = False  # some lines were in a container's envelope

    def followed_by(self, rest: "Reading") -> "Reading":
        """`rest` begins with a new record."""
        events, blocks = self.events + rest.events, self.blocks + rest.blocks
        flaws = self.flaws + rest.flaws
        return Reading(self.lines + rest.lines, events, blocks, flaws, rest.open_lines)

    @property
    def size(self) -> int:
        return len(self.events) + sum(map(len, self.blocks))


class Classifier:
    def __init__(self, config: Config, unregistered: set[str], *, sieve: bool = True) -> None:
        """`unregistered` holds the unregistered tags stored so far, and is added to."""
        self.config = config
        self.judge = Judge(config)
        self.redactor = Redactor(config.settings.redaction)
        self.unregistered = unregistered
        self._use_sieve = sieve
        self._parsers: dict[Source, Parser] = {}

    def read(self, data: bytes, origin: Origin) -> Reading:
        parsed = self.parser(origin.source).parse(data)
        reading = Reading(parsed.lines, open_lines=parsed.lines - parsed.open_from)
        reading.flaws = [(origin.first_line + line, flaw) for line, flaw in parsed.flaws]
        reading.is_wrapped = parsed.is_wrapped
        self.keep(parsed.records, origin, reading)
        return reading

    def expect(self, unread: int) -> None:
        """So many bytes are waiting to be read."""

    def readers(self, source: Source) -> int:
        """How many chunks it would best be given at once."""
        return 1

    def keep(self, records: list[Record], origin: Origin, reading: Reading) -> None:
        judge = self.judge.judge
        for record in records:
            try:
                verdict = judge(record)
                if verdict.kept:
                    reading.events.append(self._event(record, verdict, origin, reading.flaws))
            except Exception:  # domain: info - one line must not stop the rest; `status` shows it
                reading.flaws.append((origin.first_line + record.line, Flaw.UNREADABLE))

    def parser(self, source: Source) -> Parser:
        if source not in self._parsers:
            settings = self.config.settings
            self._parsers[source] = Parser(settings, source, self.judge, self._sieve_for(source))
        return self._parsers[source]

    def _sieve_for(self, source: Source) -> Sieve | None:
        """None where a setting can make any line an event."""
        if not self._use_sieve or source.pattern or source.fields.level:
            return None
        if source.fields.error:
            return Sieve(partial(self._needles, source.fields.error))
        return self._usual_sieve

    @cached_property
    def _usual_sieve(self) -> Sieve:
        return Sieve(self._needles)

    def _needles(self, error_field: str = "error") -> list[str] | None:
        groups = [literal_needle(error_field.rpartition(".")[2]), *self.judge.needles()]
        return None if None in groups else [needle for each in groups for needle in each or ()]

    def _event(
        self, record: Record, verdict: Verdict, origin: Origin, flaws: list[tuple[int, Flaw]]
    ) -> Event:
        line, tag, fields = origin.first_line + record.line, verdict.tag, record.fields
        error, message = record.error or _NO_ERROR, record.message
        if tag and not self.admits(tag):
            tag = None
            flaws.append((line, Flaw.TOO_MANY_TAGS))
        for key, name in record.names.items():
            if name != tag and first_word(name) != first_word(message):
                fields[key] = name
        weight = fields.get("occurrences", 1)
        encoded = _encode(fields)
        if encoded.count(b"{") + encoded.count(b"[") > MAX_DEPTH and flatten_beyond_limit(fields):
            record.cut, encoded = True, _encode(fields)
            flaws.append((line, Flaw.TOO_DEEP))
        text, traceback = error.text, error.traceback
        if self.redactor.may_hold_secret(f"{message}\n{text}\n{traceback}".encode() + encoded):
            redact = self.redactor.text
            message, encoded = redact(message), _encode(self.redactor.value(fields))
            text, traceback = text and redact(text), traceback and redact(traceback)
        found, time = verdict.corruption, _time(record, origin, line, flaws)
        return Event(
            0,
            time,
            origin.received,
            shorten(record.host, MAX_NAME) if record.host else origin.host,
            shorten(record.service, MAX_NAME) if record.service else origin.service,
            tag,
            verdict.failure,
            record.level,
            message,
            error.type and shorten(error.type, MAX_NAME),
            text,
            traceback,
            found.engine if found else None,
            self._database(found.engine, found.database, record) if found else None,
            verdict.failure and not found and _is_contention(f"{message}\n{error.evidence}"),
            fingerprint(tag, error.type, f"{message[:500]}\n{text}" if text else message),
            encoded.decode(),
            record.version and shorten(record.version, MAX_NAME),
            weight if type(weight) is int and 0 < weight <= _MAX_WEIGHT else 1,
            origin.path,
            line,
            record.cut,
            origin.catch_up or (origin.old_before is not None and time < origin.old_before),
            origin.feed,
        )

    def admits(self, tag: str) -> bool:
        if tag in self.config.registry.tags or tag in self.unregistered:
            return True
        if len(self.unregistered) >= MAX_UNREGISTERED_TAGS:
            return False
        self.unregistered.add(tag)
        return True

    def _database(self, engine: str, captured: str | None, record: Record) -> str | None:
        name = next(_named_databases(engine, record), captured)
        return name and shorten(self.redactor.text(name), 1000)


def _named_databases(engine: str, record: Record) -> Iterator[str]:
    for key in _DATABASE_FIELDS:
        value = record.fields.get(key)
        if isinstance(value, str) and (name := reduce_database(engine, value[:4000])):
            yield name


def _is_contention(text: str) -> bool:
    return _recent_contention(text) if len(text) < 2000 else is_contention(text)


def _time(record: Record, origin: Origin, line: int, flaws: list[tuple[int, Flaw]]) -> datetime:
    """A container's stamp is exact, so it wins over a record's own that names no zone."""
    zone, order = origin.zone, origin.source.date_order
    near = origin.written
    if record.outer_stamp is not None:
        outer = read_time(record.outer_stamp, zone, order, near)
        near = outer if isinstance(outer, datetime) else near
        if isinstance(outer, datetime) and not _names_zone(record.stamp):
            return outer
    if record.stamp is None:
        return near
    time = read_time(record.stamp, zone, order, near)
    if isinstance(time, Flaw):
        flaws.append((line, time))
        return near
    return time


def _names_zone(stamp: object) -> bool:
    if isinstance(stamp, str):
        return stamp.endswith(("Z", "UTC")) or (len(stamp) > 19 and stamp[-6] in "+-")
    return stamp is not None


@cache
def _machine_name() -> str:
    return socket.gethostname()


@cache
def _zone(name: str | None) -> tzinfo:
    if name is None:
        import tzlocal

        try:
            local = tzlocal.get_localzone()
        except (LookupError, ValueError, OSError):  # domain: info - TZ holds a rule, not a name
            return datetime.now().astimezone().tzinfo or UTC
        name = str(local)
        return UTC if name in ("UTC", "Etc/UTC") else local
    return UTC if name == "UTC" else ZoneInfo(name)
