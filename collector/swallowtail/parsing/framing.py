"""Joins the lines of one stream into frames, each holding one record.

A frame never depends on what came before its first line. That is what lets the sieve skip to
a record, and the shipper resume at one.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

from swallowtail.parsing.abridge import CUT, MAX_RECORD
from swallowtail.parsing.envelopes import Envelope
from swallowtail.parsing.layouts import Head, is_logfmt, postgresql_part, read_head
from swallowtail.parsing.levels import TROUBLED
from swallowtail.parsing.records import Vocabulary, first_word
from swallowtail.parsing.tracebacks import (
    CHAIN_LINKS,
    EXCEPTION,
    FRAME,
    GO_START,
    PYTHON_HEADER,
    is_go_frame,
    starts_python_traceback,
)

JSON_START = re.compile(r'[ \t\[,]*\{ *(?:"|$)')
_CONTINUING = tuple(" \t│╭╰├")
_NEVER_FIRST = (*_CONTINUING, PYTHON_HEADER)
_TRACE_WORDS = ("Caused by: ", *CHAIN_LINKS)
_LOWER_CASE_EXCEPTION = re.compile(r"(?:os|re|socket|ssl|struct|zlib)\.(?:error|timeout)\b")
_NAMED_EXCEPTION = re.compile(r"[A-Za-z][\w.]*[a-zA-Z](?:Error|Exception): ")
_JAVA_UTIL_LEVEL = re.compile(r"[A-Z]+: \S")
_JAVA_UTIL_SOURCE = re.compile(r"\w{3} \d\d, \d{4} [\d:]+\s[AP]M ([\w.$]+)(?: [\w$<>]+)?")


class Kind(Enum):
    JSON = auto()
    PRETTY_JSON = auto()  # still waiting for its closing brace
    FIELDS = auto()  # logfmt, or the source's own pattern
    TEXT = auto()
    BARE = auto()


class Frame:
    __slots__ = (
        *("chained", "closed", "cut", "envelope", "fields", "first", "head", "kind", "last"),
        *("lines", "size", "traced"),
    )

    def __init__(self, kind: Kind, line: str, first: int, last: int) -> None:
        self.kind = kind
        self.lines = [line]
        self.first, self.last = first, last  # the numbers of the file's lines that it spans
        self.size = len(line)
        self.head: Head | None = None
        self.fields: dict[str, Any] | None = None
        self.envelope: Envelope | None = None
        self.closed = False  # nothing can continue it
        self.traced = False
        self.chained = False  # Python has announced another traceback
        self.cut = False

    def add(self, line: str, last: int) -> None:
        self.lines.append(line)
        self.last = last
        self.size += len(line) + 1
        if self.size > MAX_RECORD:
            self._drop_middle()

    def _drop_middle(self) -> None:
        start = _within(self.lines, MAX_RECORD // 2)
        end = _within(self.lines[::-1], MAX_RECORD // 4)
        if start + end < len(self.lines):
            self.lines[start:-end] = [CUT]
            self.size, self.cut = sum(map(len, self.lines)), True


def _within(lines: list[str], room: int) -> int:
    """How many lines fit, and at least one."""
    for count, line in enumerate(lines):
        room -= len(line) + 1
        if room < 0:
            return max(count, 1)
    return len(lines)


def _is_quoted_output(line: str, head: Head, vocabulary: Vocabulary) -> bool:
    """An exception's text may go on with what a program printed, such as "Error: no such file"."""
    is_marked = line.startswith(("Error: ", "error: ", "Warning: ", "warning: "))
    return is_marked and not vocabulary.is_tag(first_word(head.message))


class Framer:
    def __init__(
        self,
        frames: list[Frame],
        vocabulary: Vocabulary,
        own_layout: Callable[[str], dict[str, Any] | None] | None,
    ) -> None:
        self._frames = frames
        self._vocabulary = vocabulary
        self._own_layout = own_layout
        self.current: Frame | None = None

    def add_object(self, fields: dict[str, Any], first: int, last: int) -> Frame:
        frame = self._start(Kind.JSON, "", first, last)
        frame.fields = fields
        # structlog without its exception renderer leaves the traceback to the handler.
        frame.closed = fields.get("exc_info") is not True
        return frame

    def add(self, line: str, first: int, last: int) -> Frame | None:
        """Returns the frame, if the line starts one."""
        current = self.current if self.current and not self.current.closed else None
        if current and self._belongs(current, line):
            current.last = last
            return None
        frame = self._headed(line, first, last, current)
        if frame or not (current or line.strip()):
            return frame
        if current and self._continues(current, line):
            current.add(line, last)
            return None
        frame = self._start(Kind.BARE, line, first, last)
        frame.traced = starts_python_traceback(line) or bool(GO_START.match(line))
        return frame

    def add_indented(self, lines: list[str], first: int) -> None:
        """The same as adding each, but quick for the frames of a traceback."""
        frame, size = self.current, sum(map(len, lines)) + len(lines)
        is_plain = frame and frame.traced and not (frame.closed or self._own_layout)
        if frame and is_plain and frame.size + size <= MAX_RECORD:
            frame.lines += lines
            frame.size, frame.last = frame.size + size, first + len(lines) - 1
        else:
            for number, line in enumerate(lines, first):
                self.add(line, number, number)

    def _start(self, kind: Kind, line: str, first: int, last: int) -> Frame:
        self.current = Frame(kind, line, first, last)
        self._frames.append(self.current)
        return self.current

    def _belongs(self, frame: Frame, line: str) -> bool:
        """Takes a line that looks like a start and is none."""
        if frame.kind is Kind.PRETTY_JSON and (not line or line[0] in ' \t}]"'):
            frame.add(line, frame.last)
            indent = len(frame.lines[0]) - len(frame.lines[0].lstrip())
            if line[indent : indent + 1] == "}" and not line[:indent].strip():
                frame.kind, frame.closed = Kind.JSON, True
            return True
        if frame.head is None:
            return False
        if part := postgresql_part(line):
            frame.head.fields[part[0]] = part[1]
            return True
        if frame.head.level is None and (caller := _JAVA_UTIL_SOURCE.fullmatch(frame.lines[0])):
            # java.util.logging writes the stamp and the caller, and the rest on a second line.
            second = read_head(line, self._vocabulary) if _JAVA_UTIL_LEVEL.match(line) else None
            if second and second.stamp is None and len(frame.lines) == 1:
                second.stamp, second.fields["logger"] = frame.head.stamp, caller[1]
                frame.head, frame.lines[0] = second, f"{frame.lines[0]} {line}"
                return True
        return False

    def _headed(self, line: str, first: int, last: int, current: Frame | None) -> Frame | None:
        if self._own_layout and (fields := self._own_layout(line)) is not None:
            frame = self._start(Kind.FIELDS, line, first, last)
            frame.fields = fields
            return frame
        if "{" in line and JSON_START.match(line):
            in_text = current and (current.traced or current.kind is Kind.TEXT)
            if not in_text or line.startswith('{"'):
                pretty = line.rstrip().endswith("{")
                frame = self._start(Kind.PRETTY_JSON if pretty else Kind.JSON, line, first, last)
                frame.closed = not pretty
                return frame
        if line.startswith(_NEVER_FIRST) or _NAMED_EXCEPTION.match(line):
            return None
        if head := read_head(line, self._vocabulary):
            if current and line.startswith("Error:") and not current.traced:
                return None  # Node's plainest exception, not a level
            in_exception = current and current.traced and current.head and current.head.stamp
            if (
                in_exception
                and head.stamp is None
                and _is_quoted_output(line, head, self._vocabulary)
            ):
                return None
            frame = self._start(Kind.TEXT, line, first, last)
            frame.head = head
            return frame
        return self._start(Kind.FIELDS, line, first, last) if is_logfmt(line) else None

    def _continues(self, frame: Frame, line: str) -> bool:
        if frame.kind is Kind.PRETTY_JSON:
            return False
        if starts_python_traceback(line) and (line[0] != " " or line.startswith("  + ")):
            joins = frame.chained or not frame.traced
            frame.traced, frame.chained = True, False
            return joins
        if not line.strip() or line.startswith(_CONTINUING):
            frame.traced = frame.traced or bool(FRAME.match(line))
            return True
        if GO_START.match(line):
            joins = line.startswith("goroutine") or not (frame.traced or frame.kind is Kind.JSON)
            frame.traced = True
            return joins
        if frame.traced and self._is_traceback_line(frame, line):
            return True
        if not frame.traced and EXCEPTION.match(line) and frame.kind is not Kind.JSON:
            return not self._vocabulary.is_tag(first_word(line))
        return frame.head is not None and not self._stands_alone(frame, line)

    def _is_traceback_line(self, frame: Frame, line: str) -> bool:
        if line.startswith(_TRACE_WORDS):
            frame.chained = line.startswith(CHAIN_LINKS)
            return True
        if self._vocabulary.is_tag(first_word(line)) and not _LOWER_CASE_EXCEPTION.match(line):
            return False
        if line.startswith(("> File", "}", "]", "[SQL", "[parameters", "[signal", "(Background")):
            return True
        before = next((each for each in reversed(frame.lines[-20:]) if each.strip()), "")
        if is_go_frame(line) and (is_go_frame(before) or GO_START.match(before)):
            return True
        # Python names its exception after the frames, and a group after none of them.
        ends_frames = before.startswith((" ", "╰")) and not before.lstrip().startswith(("+-", "}"))
        is_python = not FRAME.match(before) and not before.lstrip().startswith("...")
        return frame.chained or (ends_frames and is_python)

    def _stands_alone(self, frame: Frame, line: str) -> bool:
        """Whether a bare line under a record is another record's `print`."""
        vocabulary = self._vocabulary
        if vocabulary.is_tag(first_word(line)) or vocabulary.is_claimed(line):
            return True
        troubled = frame.traced or (frame.head is not None and frame.head.level in TROUBLED)
        return not troubled and vocabulary.shows_corruption(line)
