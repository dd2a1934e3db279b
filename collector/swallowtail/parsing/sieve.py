"""Finds the parts of a chunk that may hold an event or a flaw, without parsing the rest.

It may let too much through, never too little. Every reason to keep a record or to count a flaw
has a needle here, and a property test holds the two together.
"""

import re
import string
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import Any

import re2

from swallowtail.parsing.abridge import CUT, MAX_RECORD
from swallowtail.parsing.decoding import CONTROL_BYTES
from swallowtail.parsing.envelopes import JSON_ENVELOPE_KEYS, TEXT_ENVELOPE
from swallowtail.parsing.exceptions import ERROR_FIELDS
from swallowtail.parsing.filler import Filler, quiet_run
from swallowtail.parsing.jsonlines import count_json_lines
from swallowtail.parsing.levels import LEVELS, PINO, TROUBLED

Span = tuple[int, int]

# Lines that start a record whatever precedes them. PostgreSQL's later parts look like one.
_SURE_START = re.compile(
    rb'\{"|(?:\[?\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d|\d\d:\d\d:\d\d)(?![^\n]{0,161}:  (?<=[A-Z]:  ))'
    rb"|(?:DEBUG|INFO|WARN|WARNING|ERROR|CRITICAL)(?:[ \t|]|:(?! \S))|(?:debug|info|warn):"
    rb"|\[(?i:debug|info|warning|error) *\]|(?:time|ts|level|timestamp|event)="
    rb"|\d+:[XCSM] \d\d [A-Z][a-z]{2} \d{4} [\d:.]+ [.*#-] "
)
_BEFORE_SURE_START = re.compile(rb"\n(?:%s)" % _SURE_START.pattern)
_BEFORE_PLAIN_START = re.compile(rb"(?=\n[\t -~]{1,4000}+\r?\n)%s" % _BEFORE_SURE_START.pattern)
_JSON_OPENING = r"[ \t\[,]*\{"
_ENVELOPE = -1
_SMALL = 4096
_NEAR = 1 << 15
_SAMPLE = 1 << 12
_LINES_BACK = 200  # to look for the start of a record; beyond that, all lines are parsed
SMALLEST_CHUNK = 1 << 17  # parsing less than this whole is quicker than building the scanner


def _built_in() -> Iterator[str]:
    words = {*ERROR_FIELDS, *(word for word, level in LEVELS.items() if level in TROUBLED)}
    words -= {"err", "exc"}
    yield from (word for word in words if not any(o in word for o in words if o != word))
    # Inside other words, as in "referrer" and "exceeded", these two mean nothing.
    for after in set(string.printable) - set(string.ascii_letters):
        yield from ("err" + after, "exc" + after)
    for between in ('":', '": ', '":"', '": "', "=", '="', "='"):
        yield from (f"level{between}{n}" for n, level in PINO.items() if level in TROUBLED)
    yield from ('level" ', 'level"\t', 'level":  ', 'level":\t', 'level": \t', 'level"\n')
    yield from ('level":\n', 'level": \n', "levelno", "severity_number", "severitynumber")
    yield "fail: "  # .NET's word for an error
    yield from ("  at ", "\tat ", "\\tat ", "goroutine ")  # tracebacks without a heading
    yield from (" # ", *(f"\n{level}{month}" for level in "wef" for month in "01"))  # Redis, glog
    for digit in "1234567":  # any character of a needle may be written as an escape
        yield from (f"\\u00{digit}", f"\\x{digit}")
    yield from (CUT, "\ufeff", *CONTROL_BYTES[1:].decode())  # NUL is looked for apart


@cache
def _after_newline(pattern: str) -> Any:
    """RE2 skips to a newline several times as fast as it finds `^`."""
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    return re2.compile(f"(?m)\n(?:{pattern})".encode(), options)


def _lines_beginning(pattern: str, data: bytes) -> Iterator[int]:
    return (found.start() for found in _after_newline(pattern).finditer(b"\n" + data))


def _some_line_begins(pattern: str, data: bytes) -> bool:
    return next(_lines_beginning(pattern, data), None) is not None


class Sieve:
    """One thread at a time."""

    def __init__(self, needles: Callable[[], Iterable[str] | None]) -> None:
        """`needles` gives None if any line may be an event. It is called only for a large chunk."""
        self._needles = needles

    @cached_property
    def _database(self) -> Any:
        import hyperscan

        if (wanted := self._needles()) is None:
            return None
        needles = [*JSON_ENVELOPE_KEYS, *sorted({*_built_in(), *wanted})]
        database = hyperscan.Database()
        database.compile(
            [needle.encode() for needle in needles], flags=hyperscan.HS_FLAG_CASELESS, literal=True
        )
        return database

    def _matches(self, data: bytes) -> list[int]:
        """The offset of each one's last byte, or `_ENVELOPE`."""
        found: list[int] = []
        envelopes = len(JSON_ENVELOPE_KEYS)

        def note(needle: int, _start: int, end: int, _flags: int, _context: None) -> None:
            found.append(_ENVELOPE if needle < envelopes else end - 1)

        self._database.scan(data, note)
        return found

    def passes(self, text: str) -> bool:
        return self._database is None or bool(self._matches(f"\n{text}\n".encode()))

    def hits(self, data: bytes) -> list[int] | None:
        """An offset in each line that must be read, in order. None when that is most of them."""
        if len(data) < SMALLEST_CHUNK or self._database is None:
            return None
        sample = data[:_SAMPLE]
        if len(self._matches(sample)) > max(sample.count(b"\n"), len(sample) // 100):
            return None
        hits = sorted(self._matches(data))
        # A container's lines continue each other across any distance, so none can be skipped.
        return None if hits and hits[0] == _ENVELOPE else hits

    def spans(self, data: bytes) -> tuple[list[Span], list[Filler]]:
        """Return the runs of whole records that must be parsed, and the filler within them.

        `data` ends with a newline.
        """
        hits = self.hits(data)
        if (
            hits is None
            or not is_utf8(data)
            or b"\0" in data
            or _some_line_begins(TEXT_ENVELOPE, data)
        ):
            return [(0, len(data))], []
        hits += [*long_lines(data), *_doubtful_json(data, 0, len(data))]
        # The first line has no newline before it to match, and the last record may be unfinished.
        return _records_around(data, [0, *sorted(hits), len(data) - 1])


def next_sure_start(data: bytes, offset: int) -> int | None:
    """A whole line that starts a record, and that no decoding will change, if one is near."""
    found = _BEFORE_PLAIN_START.search(data, offset, offset + _NEAR)
    return found.start() + 1 if found else None


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:  # domain: info - that is the answer
        return False


def long_lines(data: bytes) -> Iterator[int]:
    step = MAX_RECORD // 2
    return (at for at in range(0, len(data), step) if data.find(b"\n", at, at + step) < 0)


def _doubtful_json(data: bytes, start: int, end: int) -> Iterator[int]:
    """Lines that begin like JSON, in stretches that are not all JSON. Found by halving."""
    piece = data[start:end]
    if (
        b"{" not in piece
        or not _some_line_begins(_JSON_OPENING, piece)
        or count_json_lines(piece) == piece.count(b"\n")
    ):
        return
    middle = data.find(b"\n", (start + end) // 2, end) + 1
    if end - start > _SMALL and start < middle < end:
        yield from _doubtful_json(data, start, middle)
        yield from _doubtful_json(data, middle, end)
    else:
        yield from (start + offset for offset in _lines_beginning(_JSON_OPENING, piece))


def _records_around(data: bytes, hits: list[int]) -> tuple[list[Span], list[Filler]]:
    spans: list[Span] = []
    filler: list[Filler] = []
    covered = 0
    for index, hit in enumerate(hits):
        if hit < covered:
            continue
        start = _record_start(data, hit, covered)
        if hit - start > _NEAR:
            filler += quiet_run(data, start, hit)
        near = _line_end(data, hit + _NEAR)
        if following := _BEFORE_SURE_START.search(data, hit, near):
            end = following.start() + 1
        else:
            # No record surely ends nearby, so the span runs on into that of the next far hit.
            far = bisect_left(hits, near, index)
            end = data.rfind(b"\n", 0, hits[far]) + 1 if far < len(hits) else len(data)
            filler += quiet_run(data, hits[far - 1], end)
        if spans and start == covered:
            start = spans.pop()[0]
        spans.append((start, end))
        covered = end
    return spans, filler


def _line_end(data: bytes, offset: int) -> int:
    return data.find(b"\n", offset) + 1 or len(data)


def _record_start(data: bytes, hit: int, earliest: int) -> int:
    start = data.rfind(b"\n", 0, hit) + 1
    for _ in range(_LINES_BACK):
        if start <= earliest or _SURE_START.match(data, start):
            return start
        start = data.rfind(b"\n", 0, start - 1) + 1
    return earliest
