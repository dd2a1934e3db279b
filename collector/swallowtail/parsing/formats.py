"""Reads a frame into records, by its kind."""

import re
from typing import Any

from swallowtail.model.reading import Flaw
from swallowtail.parsing.abridge import CUT
from swallowtail.parsing.exceptions import add_traceback
from swallowtail.parsing.framing import Frame, Kind
from swallowtail.parsing.jsonlines import read_object, read_objects, salvage
from swallowtail.parsing.layouts import Head, is_logfmt
from swallowtail.parsing.levels import FAILING
from swallowtail.parsing.mappings import MappingReader
from swallowtail.parsing.pairs import read_pairs, split_trailing_fields
from swallowtail.parsing.records import Error, Record
from swallowtail.parsing.tracebacks import EXCEPTION, FRAME, traceback_start

_TRAILING_OBJECT = re.compile(r'(?:^|\s)(\{ ?")')
_STRUCTLOG_LOGGER = re.compile(r" +\[([\w.]+)\]$")


def read_frame(frame: Frame, reader: MappingReader) -> tuple[list[Record], Flaw | None]:
    if frame.kind in (Kind.JSON, Kind.PRETTY_JSON) and frame.fields is None:
        text = "\n".join(frame.lines)
        if CUT in text:
            return [reader.read(salvage(text))], None
        objects, broken = read_objects(text)
        return [reader.read(each) for each in objects], Flaw.BROKEN_JSON if broken else None
    if frame.kind is Kind.BARE:
        return [_read_text(Head(frame.lines[0].strip()), frame.lines, reader)], None
    if frame.head:
        return [_read_text(frame.head, frame.lines, reader)], None
    fields = frame.fields
    record = reader.read(read_pairs(frame.lines[0]) if fields is None else fields)
    if len(frame.lines) > 1:
        _add_following(record, frame.lines[1:])
    return [record], None


def _read_text(head: Head, lines: list[str], reader: MappingReader) -> Record:
    message = head.message
    record = Record("", {}, {}, head.level, head.stamp)
    following = lines[1:]
    if not message and following and traceback_start(following) != 0:  # as .NET's console does
        head.message, following = (message := following[0].strip()), following[1:]
    if _begins_with_traceback(head, lines):
        record.nameless, following = True, lines
    elif "statement" in head.fields:
        following = []  # the rest of the statement, which is not the server's word
        record.message = message
    elif message.startswith('{"') and (fields := read_object(message)) is not None:
        record = _under(head, reader.read(fields))
    elif is_logfmt(message):
        record = _under(head, reader.read(read_pairs(message)))
    else:
        message, fields = _trailing_fields(head)
        reader.set_message(record, message)
        if fields:
            reader.add_fields(record, fields)
    if head.fields:
        record.fields = head.fields | record.fields
    if following:
        _add_following(record, following)
    return record


def _begins_with_traceback(head: Head, lines: list[str]) -> bool:
    if head.stamp or len(lines) == 1:
        return False
    return traceback_start(lines) == 0


def _under(head: Head, record: Record) -> Record:
    """A structured record behind a text prefix."""
    record.level = record.level or head.level
    record.outer_stamp = head.stamp
    return record


def _trailing_fields(head: Head) -> tuple[str, dict[str, Any]]:
    """winston and zap end a line with an object; structlog's console ends it with pairs."""
    message = head.message
    if head.trailing_pairs:
        message, fields = split_trailing_fields(message)
        if logger := _STRUCTLOG_LOGGER.search(message[-200:]):
            message, fields["logger"] = message[: -len(logger[0])], logger[1]
        return message, fields
    start = _TRAILING_OBJECT.search(message) if message.endswith("}") else None
    if start and not message[: start.start()].endswith("="):
        found = read_object(message[start.start(1) :])
        if found is not None:
            return message[: start.start()].rstrip(), found
    return message, {}


def _add_following(record: Record, lines: list[str]) -> None:
    """The lines under a record's first: more of its message, then its traceback."""
    start = traceback_start(lines)
    if start is None and record.level in FAILING and any(".go:" in line for line in lines[:2]):
        start = 0  # zap's stack has no heading
    prose = "\n".join(lines[:start]).rstrip()
    if prose and prose != "NoneType: None":
        record.message = f"{record.message}\n{prose}"
    if start is None:
        return
    error = record.error = record.error or Error()
    add_traceback(error, "\n".join(lines[start:]))
    if error.type is None and FRAME.match(lines[start]):
        # Node prints the exception on the record's own line.
        named = next(filter(None, map(EXCEPTION.match, _suffixes(record.message))), None)
        if named:
            error.type, error.text = named[1], error.text or named[2] or ""


def _suffixes(message: str) -> list[str]:
    line = message[:500].partition("\n")[0]
    return [line[space.end() :] for space in re.finditer(" ", line)]
