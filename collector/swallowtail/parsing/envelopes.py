"""The containers that wrap an application's lines: Docker, CRI, the journal and syslog."""

import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from swallowtail.parsing.decoding import decode_line
from swallowtail.parsing.levels import LEVELS, syslog_level

# Each is also written so that RE2 can look for it in a whole chunk at once.
_ISO = r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d)"
_CRI = rf"({_ISO}) (stdout|stderr) ([PF])(?: |$)"
_SYSLOG = (
    rf"(?:<(\d{{1,3}})>)?([A-Z][a-z][a-z] [ \d]?\d \d\d:\d\d:\d\d(?:\.\d+)?|{_ISO})"
    r" ([A-Za-z0-9][\w.-]*) ([\w./@()-]+)(\[\d+\])?:(?: |$)"
)
_RFC_5424 = r"<(\d{1,3})>1 (\S+) (\S+) (\S+) (\S+) \S+ (?:-|(?:\[(?:[^\]\\]|\\.)*\])+)(?: |$)"
_COMPOSE = r"([a-z][\w.-]{0,60})[-_]\d{1,3} {1,40}\| "  # `docker compose logs`
TEXT_ENVELOPE = f"{_CRI}|{_SYSLOG}|{_RFC_5424}|{_COMPOSE}"
JSON_ENVELOPE_KEYS = ('"stream"', "__realtime_timestamp")

_cri, _syslog, _rfc_5424 = (re.compile(each, re.ASCII) for each in (_CRI, _SYSLOG, _RFC_5424))
_compose = re.compile(_COMPOSE, re.ASCII)
_SYSLOG_ESCAPES = {"#012": "\n", "#011": "\t", "#033": "\x1b", "#015": ""}


class Envelope(Struct, gc=False):
    stream: str  # lines continue only lines of the same stream
    text: str | None  # None when the journal left the message out
    stamp: object
    partial: bool = False
    level: str | None = None
    host: str | None = None
    service: str | None = None


def unwrap_text(line: str, is_tag: Callable[[str], bool]) -> Envelope | None:
    if " | " in line[:80] and (found := _compose.match(line)):
        return Envelope(found[0], line[found.end() :], None, service=found[1])
    if line[10:11] != "T" and line[3:4] != " " and line[:1] != "<":
        return None
    if found := _cri.match(line):
        return Envelope(found[2], line[found.end() :], found[1], partial=found[3] == "P")
    found = _syslog.match(line) or _rfc_5424.match(line)
    # "STAMP ERROR app: text" has the shape of a syslog line.
    if not found or found[3].lower() in LEVELS or found[4].lower() in LEVELS:
        return None
    priority, stamp, host, program, process = found.groups()
    if not (priority or process) and stamp[0].isdigit() and (is_tag(host) or is_tag(program)):
        return None  # and so has "STAMP tag reason: text"
    text = line[found.end() :].removeprefix("\ufeff")
    if (len(text) - len(text.lstrip(" "))) % 2:  # rsyslog pads a message with one space
        text = text[1:]
    if "#0" in text:
        for escape, character in _SYSLOG_ESCAPES.items():
            text = text.replace(escape, character)
    return Envelope(
        f"{host} {program} {process}",
        text,
        None if stamp == "-" else stamp,
        level=syslog_level(int(priority)) if priority else None,
        host=None if host == "-" else host,
        service=None if program == "-" else program,
    )


def unwrap_json(fields: dict[str, Any]) -> Envelope | None:
    if "stream" in fields and isinstance(text := fields.get("log"), str):
        whole = text.endswith("\n")
        text = text.removesuffix("\n").removesuffix("\r")
        return Envelope(str(fields["stream"]), text, fields.get("time"), partial=not whole)
    if "__REALTIME_TIMESTAMP" in fields:
        return _from_journal(fields)
    return None


def _from_journal(entry: dict[str, Any]) -> Envelope:
    unit = (_journal_text(entry.get("_SYSTEMD_UNIT")) or "").removesuffix(".service")
    program = _journal_text(entry.get("CONTAINER_NAME") or entry.get("SYSLOG_IDENTIFIER"))
    host, priority = _journal_text(entry.get("_HOSTNAME")), str(entry.get("PRIORITY"))
    # A unit's standard output is labelled with its interpreter, and the unit says more.
    from_output = entry.get("_TRANSPORT") == "stdout"
    # Docker and Podman give every line of standard error priority 3, whatever it says.
    is_level = (
        priority in tuple("01234567") and not {"CONTAINER_ID", "CONTAINER_NAME"} & entry.keys()
    )
    return Envelope(
        f"{host} {unit} {program} {entry.get('_PID')}",
        _journal_text(entry.get("MESSAGE", "")),
        entry["__REALTIME_TIMESTAMP"],
        partial=entry.get("_LINE_BREAK") == "line-max" or "CONTAINER_PARTIAL_MESSAGE" in entry,
        level=syslog_level(int(priority)) if is_level else None,
        host=host,
        service=(unit if from_output else None) or program or unit or None,
    )


def _journal_text(value: object) -> str | None:
    """A string, an array of bytes, null, or an array of those."""
    if not isinstance(value, list):
        return None if value is None else str(value)
    if all(isinstance(member, int) and 0 <= member < 256 for member in value):
        return decode_line(bytes(value))[0]
    parts = [_journal_text(member) for member in value]
    return "\n".join(part for part in parts if part is not None) or None
