"""Turns a source's bytes into events: parse, judge, mask, place in time."""

import socket
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from functools import cache, cached_property, lru_cache, partial
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import msgspec

from swallowtail.classify.corruption import Found, is_contention, reduce_database
from swallowtail.classify.fingerprint import fingerprint, fingerprint_of
from swallowtail.classify.identifiers import is_identifier
from swallowtail.classify.redaction import MAX_DEPTH, flatten_beyond_limit
from swallowtail.classify.remasking import Remasker
from swallowtail.classify.verdicts import Judge, Verdict, leading_words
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
        self._remasker = Remasker(config)
        self.redactor = self._remasker.redactor
        # A store of format 1 may hold ids as tags, and they must not use up the room.
        unregistered -= set(filter(is_identifier, unregistered))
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
        line, tag, found = origin.first_line + record.line, verdict.tag, verdict.corruption
        error = record.error or _NO_ERROR
        is_contended = (
            verdict.failure and not found and _is_contention(f"{record.message}\n{error.evidence}")
        )
        # The verdict comes first, so that masking can hide neither a registered tag nor damage.
        # Every text that is kept comes after it.
        if self.redactor.record(record):
            tag, found = self._after_masking(record, verdict)
        message, fields = record.message, record.fields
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
        time = _time(record, origin, line, flaws)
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
            error.text,
            error.traceback,
            found.engine if found else None,
            _database(found, record) if found else None,
            is_contended,
            fingerprint(tag, error.type, message, error.text),
            encoded.decode(),
            record.version and shorten(record.version, MAX_NAME),
            weight if type(weight) is int and 0 < weight <= _MAX_WEIGHT else 1,
            origin.path,
            line,
            record.cut,
            origin.catch_up or (origin.old_before is not None and time < origin.old_before),
            origin.feed,
        )

    def _after_masking(self, record: Record, verdict: Verdict) -> tuple[str | None, Found | None]:
        """The tag and the damage, less what was taken from a secret."""
        tag, found = verdict.tag, verdict.corruption
        if tag and not self.judge.is_registered(tag) and tag not in leading_words(record):
            tag = None
        if found:
            masked = self.judge.corruption_in(record)
            found = Found(found.engine, masked.database if masked else None)
        return tag, found

    def adopt(self, event: Event, *, is_masked: bool) -> tuple[Event, Flaw | None]:
        """Hold an event that a shipper or another collector made to this one's rules.

        `is_masked` says that its sender masks exactly as this one does.
        """
        if not is_masked:
            event = self._remasker.event(event)
        tag, flaw = event.tag, None
        if tag and self.judge.is_registered(tag):
            return event, None
        if claim := self._claim(event):
            tag, event.failure = claim.tag, claim.failure
        elif tag and is_identifier(tag):
            tag = None
        elif tag and not self.admits(tag):
            tag, flaw = None, Flaw.TOO_MANY_TAGS
        if tag != event.tag:
            event.tag = tag
            event.fingerprint = fingerprint_of(event)
        return event, flaw

    def _claim(self, event: Event) -> Verdict | None:
        """Shippers are not told of `match_error`, which older ones would refuse."""
        if not (event.failure and self.judge.claims.error_patterns):
            return None
        record = Record(event.message, {}, msgspec.json.decode(event.fields), event.level)
        record.host, record.service, record.version = event.host, event.service, event.version
        record.error = Error(event.error_type, event.error, event.traceback)
        found = Found(event.corruption, event.database) if event.corruption else None
        return self.judge.claim_failure(record, found)

    def admits(self, tag: str) -> bool:
        if tag in self.config.registry.tags or tag in self.unregistered:
            return True
        if not self.has_room_for_tags:
            return False
        self.unregistered.add(tag)
        return True

    @property
    def has_room_for_tags(self) -> bool:
        return len(self.unregistered) < MAX_UNREGISTERED_TAGS


def _database(found: Found, record: Record) -> str | None:
    name = next(_named_databases(found.engine, record), found.database)
    return name and shorten(name, 1000)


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
