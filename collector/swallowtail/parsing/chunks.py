"""Parses a chunk of whole lines: unwrap, join fragments, join tracebacks, read the format."""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from swallowtail.config.settings import Settings
from swallowtail.config.sources import Source
from swallowtail.config.values import compile_regex
from swallowtail.logs import MARK
from swallowtail.model.reading import Flaw
from swallowtail.parsing.abridge import CUT, MAX_RECORD, Abridger
from swallowtail.parsing.decoding import decode_line, is_clean, strip_colours
from swallowtail.parsing.envelopes import Envelope, unwrap_json, unwrap_text
from swallowtail.parsing.filler import (
    MARGIN_LINES,
    Filler,
    FillerKind,
    around_blank_lines,
    wordless_runs,
)
from swallowtail.parsing.formats import read_frame
from swallowtail.parsing.framing import Frame, Framer, Kind
from swallowtail.parsing.jsonlines import read_object, read_objects, salvage
from swallowtail.parsing.levels import TROUBLED
from swallowtail.parsing.lines import line_numbers
from swallowtail.parsing.mappings import MappingReader
from swallowtail.parsing.records import Record, Vocabulary
from swallowtail.parsing.sieve import Sieve

# In a container, a record that has not been continued for this many lines is finished.
_STREAM_PATIENCE = 200
_UNINDENTED = re.compile(r"\n(?!  [^+\n])")
_FEW_LINES = 1000  # these are read sooner than the sieve is built


@dataclass
class Parsed:
    """Lines count from 0 within the chunk."""

    lines: int
    records: list[Record] = field(default_factory=list)
    flaws: list[tuple[int, Flaw]] = field(default_factory=list)
    open_from: int = 0  # what begins at this line or later may be changed by more lines
    is_wrapped: bool = False  # some lines were in a container's envelope


class Parser:
    def __init__(
        self, settings: Settings, source: Source, vocabulary: Vocabulary, sieve: Sieve | None
    ) -> None:
        self.reader = MappingReader(settings.parsing, source.fields, settings.redaction.fields)
        self.vocabulary = vocabulary
        self.sieve = sieve
        self._pattern = compile_regex(source.pattern) if source.pattern else None

    def parse(self, data: bytes) -> Parsed:
        """A last line without its newline is read as it stands, and left open."""
        unfinished = bool(data) and not data.endswith(b"\n")
        if unfinished:
            data += b"\n"
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
        chunk, start = _Chunk(self, Parsed(0)), 0
        for filler in wordless_runs(data):
            chunk.read(data[start : filler.start])
            chunk.pass_over(data[filler.start : filler.end], filler)
            start = filler.end
        chunk.read(data[start:])
        return chunk.finish(unfinished)

    def framer(self, frames: list[Frame]) -> Framer:
        return Framer(frames, self.vocabulary, self._own_layout if self._pattern else None)

    def _own_layout(self, line: str) -> dict[str, Any] | None:
        found = self._pattern and self._pattern.search(line)
        if not found:
            return None
        return {name: value for name, value in found.groupdict().items() if value is not None}


@dataclass
class _Stream:
    framer: Framer
    last: int = 0
    fragments: Abridger | None = None
    fragments_from: tuple[int, Envelope] | None = None


class _Chunk:
    def __init__(self, parser: Parser, parsed: Parsed) -> None:
        self._parser = parser
        self._parsed = parsed
        self._frames: list[Frame] = []
        self._plain = parser.framer(self._frames)
        self._streams: dict[str, _Stream] = {}
        self._spans: list[tuple[int, int]] = []  # of lines that were joined from fragments

    def read(self, data: bytes) -> None:
        """Read the chunk's next lines, or those of them that the sieve lets through."""
        sieve, first = self._parser.sieve, self._parsed.lines
        spans, fillers = sieve.spans(data) if sieve else ([(0, len(data))], [])
        *numbers, lines = line_numbers(data, [*(start for start, _ in spans), len(data)])
        waiting = deque(fillers)
        for (start, end), number in zip(spans, numbers, strict=True):
            self._parsed.lines = first + number
            while waiting and waiting[0].start < end:
                filler = waiting.popleft()
                before = data[start : filler.start]
                self._read_lines(before, self._parsed.lines)
                self._parsed.lines += before.count(b"\n")
                self.pass_over(data[filler.start : filler.end], filler)
                start = filler.end
            self._read_lines(data[start:end], self._parsed.lines)
        self._parsed.lines = first + lines

    def pass_over(self, data: bytes, filler: Filler) -> None:
        """Count the chunk's next lines, which are filler."""
        number, frame = self._parsed.lines, self._plain.current
        self._parsed.lines += data.count(b"\n")
        if filler.kind is FillerKind.BLANK:
            return
        if filler.kind is FillerKind.WORDLESS:
            self._parsed.flaws.append((number, Flaw.WORDLESS))
        # A record that has taken in the whole margin is likely to go on through the filler.
        if frame is None or frame.closed or frame.first > number - MARGIN_LINES:
            self._plain.current = None
        elif filler.is_tiny:
            frame.add(CUT, self._parsed.lines - 1)
            frame.cut = True
        else:
            self._read_lines(data, number)

    def _read_lines(self, data: bytes, number: int) -> None:
        for piece, blanks in around_blank_lines(data):
            self._read_each_line(piece, number)
            number += piece.count(b"\n") + blanks

    def _read_each_line(self, data: bytes, number: int) -> None:
        if not data.startswith(b'{"') and is_clean(data):
            self._read_clean(data.decode(), number)
            return
        longest = 0 if CUT.encode() in data else MAX_RECORD
        for line in data.split(b"\n")[:-1]:
            fields = read_object(line) if line[:2] == b'{"' and len(line) <= longest else None
            if fields is None:
                self._read_text(line, number)
            elif envelope := unwrap_json(fields):
                self._read_wrapped(envelope, number)
            else:
                self._plain.add_object(fields, number, number)
            number += 1

    def _read_clean(self, text: str, number: int) -> None:
        for paragraph in _UNINDENTED.split(text)[:-1]:
            first, *indented = paragraph.split("\n")
            self._read_line(first, number)
            number += 1
            if indented:
                self._plain.add_indented(indented, number)
                number += len(indented)

    def _read_text(self, raw: bytes, number: int) -> None:
        text, flaw = decode_line(raw)
        if flaw:
            self._parsed.flaws.append((number, flaw))
        for line in text.split("\r"):
            self._read_line(line, number)

    def _read_line(self, line: str, number: int) -> None:
        if envelope := _unwrap(line, self._parser.vocabulary):
            self._read_wrapped(envelope, number)
        else:
            _frame(self._plain, line, number, number)

    def _read_wrapped(self, envelope: Envelope, number: int) -> None:
        if envelope.text is None:
            self._parsed.flaws.append((number, Flaw.NULL_MESSAGE))
            return
        self._plain.current = None
        stream = self._streams.get(envelope.stream)
        if stream is None or number - stream.last > _STREAM_PATIENCE:
            if stream:
                self._join_fragments(stream)
            stream = self._streams[envelope.stream] = _Stream(self._parser.framer(self._frames))
        stream.last = number
        if not envelope.partial and stream.fragments is None:
            self._frame_wrapped(stream, envelope, envelope.text, number)
            return
        if stream.fragments is None:
            stream.fragments, stream.fragments_from = Abridger(), (number, envelope)
        stream.fragments.feed(envelope.text.encode())
        if not envelope.partial:
            self._join_fragments(stream)

    def _join_fragments(self, stream: _Stream) -> None:
        if stream.fragments and stream.fragments_from:
            (first, envelope), text = stream.fragments_from, stream.fragments.line().decode()
            stream.fragments = stream.fragments_from = None
            self._spans.append((first, stream.last))
            if CUT in text:
                self._parsed.flaws.append((first, Flaw.TOO_LONG))
            self._frame_wrapped(stream, envelope, text, first)

    def _frame_wrapped(self, stream: _Stream, envelope: Envelope, text: str, first: int) -> None:
        for line in strip_colours(text).split("\n"):
            if frame := _frame(stream.framer, line.removesuffix("\r"), first, stream.last):
                frame.envelope = envelope

    def finish(self, unfinished: bool) -> Parsed:
        parsed = self._parsed
        parsed.open_from = self._open_from(unfinished)
        if self._streams:
            parsed.is_wrapped = True
            self._frames.sort(key=lambda frame: frame.first)
        for frame in self._frames:
            if frame.envelope is None or self._is_worth_reading(frame, frame.envelope):
                self._read_frame(frame)
        return parsed

    def _open_from(self, unfinished: bool) -> int:
        lines = self._parsed.lines
        framers, cut = [self._plain], lines - unfinished
        for stream in self._streams.values():
            if lines - stream.last <= _STREAM_PATIENCE:
                framers.append(stream.framer)
                if stream.fragments_from:
                    # The finished line may yet continue the record before it.
                    before = stream.framer.current
                    cut = min(cut, before.first if before else stream.fragments_from[0])
            self._join_fragments(stream)
        for frame in filter(None, (framer.current for framer in framers)):
            if not frame.closed:
                cut = min(cut, frame.first)
        if unfinished:  # so may this line, though for now it seems to start one
            waiting = (each for each in reversed(self._frames[-50:]) if each.first < lines - 1)
            if (before := next(waiting, None)) and not before.closed:
                cut = min(cut, before.first)
        # Reading again from there must not begin in the middle of another record.
        spans = self._spans + [
            (each.first, each.last) for each in self._frames if each.last > each.first
        ]
        for first, last in sorted(spans, reverse=True):
            if first < cut <= last:
                cut = first
        return cut

    def _is_worth_reading(self, frame: Frame, envelope: Envelope) -> bool:
        sieve = self._parser.sieve
        if sieve is None or self._parsed.lines < _FEW_LINES or envelope.level in TROUBLED:
            return True
        is_json = frame.kind in (Kind.JSON, Kind.PRETTY_JSON)
        return is_json or sieve.passes("\n".join(frame.lines))

    def _read_frame(self, frame: Frame) -> None:
        if MARK in frame.lines[0][:60]:
            return
        try:
            records, flaw = read_frame(frame, self._parser.reader)
        except Exception:  # domain: info - one line must not stop the rest; `status` shows it
            records, flaw = [], Flaw.UNREADABLE
        if flaw:
            self._parsed.flaws.append((frame.first, flaw))
        for record in records:
            record.line = frame.first
            record.cut = frame.cut or CUT in frame.lines[0]
            if envelope := frame.envelope:
                record.outer_stamp = envelope.stamp
                record.level = record.level or envelope.level
                record.host = record.host or envelope.host
                record.service = record.service or envelope.service
        self._parsed.records += records


def _unwrap(line: str, vocabulary: Vocabulary) -> Envelope | None:
    if not line.startswith("{"):
        return unwrap_text(line, vocabulary.is_tag)
    if '"stream"' not in line and "__REALTIME_TIMESTAMP" not in line:
        return None
    objects = [salvage(line)] if CUT in line else read_objects(line)[0]
    return unwrap_json(objects[-1]) if objects else None


def _frame(framer: Framer, line: str, first: int, last: int) -> Frame | None:
    if line.startswith('{"') and CUT not in line and (fields := read_object(line)) is not None:
        return framer.add_object(fields, first, last)
    return framer.add(line, first, last)
