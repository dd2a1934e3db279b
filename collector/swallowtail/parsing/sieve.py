"""Finds the parts of a chunk that may hold an event or a flaw, without parsing the rest.

It may let too much through, never too little. Every reason to keep a record or to count a flaw
has a needle here, and a property test holds the two together.
"""

import re
import string
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import re2
from ahocorasick_rs import BytesAhoCorasick, Implementation

from swallowtail.parsing.abridge import CUT, MAX_RECORD
from swallowtail.parsing.decoding import CONTROL_BYTES
from swallowtail.parsing.envelopes import JSON_ENVELOPE_KEYS, TEXT_ENVELOPE
from swallowtail.parsing.exceptions import ERROR_FIELDS
from swallowtail.parsing.jsonlines import is_json_lines
from swallowtail.parsing.levels import LEVELS, PINO, TROUBLED

Span = tuple[int, int]

# Lines that start a record whatever precedes them. PostgreSQL's later parts look like one.
_SURE_START = re.compile(
    rb'\{"|\[?\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d(?![^\n]{0,160}[A-Z]:  )'
    rb"|(?:DEBUG|INFO|WARNING|ERROR|CRITICAL):[\w.]+:|(?:time|ts|level|timestamp|event)="
)
_SMALL = 4096
_MANY_NEEDLES = 2000


def _built_in() -> Iterator[str]:
    words = {*ERROR_FIELDS, *(word for word, level in LEVELS.items() if level in TROUBLED)}
    yield from words - {"err", "exc"}
    # Inside other words, as in "referrer" and "exceeded", these two mean nothing.
    for after in set(string.printable) - set(string.ascii_letters):
        yield from ("err" + after, "exc" + after)
    for between in ('":', '": ', '":"', '": "', "=", '="', "='"):
        yield from (f"level{between}{n}" for n, level in PINO.items() if level in TROUBLED)
    yield from ('level" ', 'level"\t', 'level":  ', 'level":\t', 'level": \t', 'level"\n')
    yield from ('level":\n', 'level": \n', "levelno", "severity_number", "severitynumber")
    yield from ("  at ", "\tat ", "\\tat ", "goroutine ")  # tracebacks without a heading
    yield from (" # ", *(f"\n{level}{month}" for level in "wef" for month in "01"))  # Redis, glog
    for digit in "1234567":  # any character of a needle may be written as an escape
        yield from (f"\\u00{digit}", f"\\x{digit}")
    yield from (CUT, "\ufeff", *CONTROL_BYTES.decode())


@cache
def _searcher(pattern: str) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.never_capture = True
    return re2.compile(pattern.encode(), options)


class Sieve:
    def __init__(self, needles: Iterable[str]) -> None:
        wanted = sorted({*_built_in(), *needles})
        patterns = [needle.encode() for needle in (*JSON_ENVELOPE_KEYS, *wanted)]
        table = Implementation.DFA if len(patterns) < _MANY_NEEDLES else None
        self._search = BytesAhoCorasick(patterns, implementation=table).find_matches_as_indexes

    def passes(self, text: str) -> bool:
        return bool(self._search(f"\n{text}\n".encode().lower()))

    def spans(self, data: bytes) -> list[Span]:
        """Runs of whole records that must be parsed. `data` ends with a newline."""
        everything = [(0, len(data))]
        if len(data) < _SMALL:
            return everything
        lowered = data.lower()
        matches = self._search(lowered)
        if len(matches) > len(data) // 200 or not _is_utf8(data):
            return everything
        all_json = is_json_lines(data)
        # A container's lines continue each other across any distance, so none can be skipped.
        if any(key.encode() in lowered for key in JSON_ENVELOPE_KEYS) or (
            not all_json and _searcher(TEXT_ENVELOPE).search(data)
        ):
            return everything
        hits = [end - 1 if lowered[end - 1] != 10 else start for _, start, end in matches]
        hits += _long_lines(data)
        if not all_json:
            hits += _doubtful_json(data, 0, len(data))
        # The first line has no newline before it to match, and the last record may be unfinished.
        return _records_around(data, [0, *sorted(hits), len(data) - 1])


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:  # domain: info - that is the answer
        return False


def _long_lines(data: bytes) -> Iterator[int]:
    step = MAX_RECORD // 2
    return (at for at in range(0, len(data), step) if data.find(b"\n", at, at + step) < 0)


def _doubtful_json(data: bytes, start: int, end: int) -> Iterator[int]:
    """Lines that begin like JSON, in stretches that are not all JSON. Found by halving."""
    piece = data[start:end]
    opening = _searcher(r"(?m)^[ \t\[,]*\{")
    if b"{" not in piece or not opening.search(piece) or is_json_lines(piece):
        return
    middle = data.find(b"\n", (start + end) // 2, end) + 1
    if end - start > _SMALL and start < middle < end:
        yield from _doubtful_json(data, start, middle)
        yield from _doubtful_json(data, middle, end)
    else:
        yield from (start + found.start() for found in opening.finditer(piece))


def _records_around(data: bytes, hits: list[int]) -> list[Span]:
    spans: list[Span] = []
    starts, size, covered = _SURE_START.match, len(data), 0
    for hit in hits:
        if hit < covered:
            continue
        start = data.rfind(b"\n", 0, hit) + 1
        while start > covered and not starts(data, start):
            start = data.rfind(b"\n", 0, start - 1) + 1
        end = data.find(b"\n", hit) + 1
        while end < size and not starts(data, end):
            end = data.find(b"\n", end) + 1
        if spans and start == covered:
            start = spans.pop()[0]
        spans.append((start, end))
        covered = end
    return spans
