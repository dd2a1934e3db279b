"""Opens the JSON objects in which Docker, the journal and log collectors wrap a line."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, Literal

import msgspec

from swallowtail.common.literals import LiteralMatcher
from swallowtail.model import containers
from swallowtail.model.containers import Container
from swallowtail.model.reading import Flaw
from swallowtail.parsing.abridge import CUT, MAX_RECORD
from swallowtail.parsing.decoding import decode_line
from swallowtail.parsing.jsonlines import read_object, read_objects, salvage
from swallowtail.parsing.levels import syslog_level
from swallowtail.parsing.prefixes.labels import Label, Unwrapped
from swallowtail.parsing.structured import StructuredReader

_PIPES = ("stdout", "stderr")
_PRIORITIES = frozenset("01234567")
_TIME_KEYS = ("time", "timestamp", "@timestamp", "date")
# Beside one of these, `message` holds the line. They are Fluent Bit's, Fluentd's and Vector's.
_COLLECTOR_KEYS = frozenset({"logtag", "_p", "source_type"})
# Every envelope holds one text of each of these groups.
_PIPE_MARKS = ('"stdout"', '"stderr"', '"__REALTIME_TIMESTAMP"')
_LINE_MARKS = ('"log"', '"__REALTIME_TIMESTAMP"', *(f'"{key}"' for key in _COLLECTOR_KEYS))
_MARK_REGEXES = [re.compile("|".join(marks).encode()) for marks in (_PIPE_MARKS, _LINE_MARKS)]


class DockerLine(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A line exactly as Docker's json-file driver writes it."""

    log: str
    stream: Literal["stdout", "stderr"]
    time: str | None = None
    attrs: Any = None


_DOCKER_KEYS = frozenset(DockerLine.__struct_fields__)


@cache
def docker_label(pipe: str, *, is_partial: bool) -> Label:
    return Label("docker", pipe, is_partial)


def may_hold_json_envelope(data: bytes) -> bool:
    """Return whether any of these lines may be an envelope."""
    return _matcher(_PIPE_MARKS).occurs_in(data) and _matcher(_LINE_MARKS).occurs_in(data)


@cache
def _matcher(marks: tuple[str, ...]) -> LiteralMatcher:
    return LiteralMatcher(marks)


class JsonEnvelopes:
    """Open one source's envelopes."""

    def __init__(
        self, reader: StructuredReader, is_tag: Callable[[str], bool], encoding: str
    ) -> None:
        self._reader = reader
        self._is_tag = is_tag
        self._encoding = encoding

    def open(self, line: bytes) -> Unwrapped | None:
        """Return what is inside a line, or None if the line is no envelope."""
        if not all(regex.search(line) for regex in _MARK_REGEXES):
            return None
        fields, flaw = self._decode(line)
        opened: Unwrapped | None
        if "__REALTIME_TIMESTAMP" in fields:
            opened = _from_journal(fields)
        else:
            opened = self._from_container(fields)
        if opened is None or flaw is None:
            return opened
        if flaw is Flaw.TOO_LONG:
            # The mark makes the parser count the flaw, and call the record cut.
            label = msgspec.structs.replace(opened.label, partial=False)
            return opened._replace(label=label, text=opened.text + CUT.encode())
        return opened._replace(flaw=flaw)

    def _decode(self, line: bytes) -> tuple[dict[str, Any], Flaw | None]:
        """Return the fields of a line of JSON, which may be cut, broken or in another encoding."""
        if len(line) <= MAX_RECORD and CUT.encode() not in line:
            fields = read_object(line)
            if fields is not None:
                return fields, None
        text, flaw = decode_line(line, self._encoding)
        if CUT in text:
            return salvage(text), flaw
        objects, is_broken = read_objects(text)
        if not objects:
            return {}, None
        return objects[-1], Flaw.BROKEN_JSON if is_broken else flaw

    def _from_container(self, fields: dict[str, Any]) -> Unwrapped | None:
        """Open Docker's envelope, or that of a collector which has read a container's output."""
        pipe = fields.get("stream", fields.get("source"))
        key = "log"
        if key not in fields and not _COLLECTOR_KEYS.isdisjoint(fields):
            key = "message"
        inner = fields.pop(key, None)
        if pipe not in _PIPES or not isinstance(inner, str | dict) or self._is_a_record(fields):
            return None
        text = inner.encode() if isinstance(inner, str) else msgspec.json.encode(inner)
        stamp = next((fields[key] for key in _TIME_KEYS if key in fields), None)
        if isinstance(inner, str) and fields.keys() <= _DOCKER_KEYS:
            label = docker_label(pipe, is_partial=not inner.endswith("\n"))
        else:
            label = _collector_label(fields, pipe)
        return Unwrapped(label, stamp, text.removesuffix(b"\n"))

    def _is_a_record(self, others: dict[str, Any]) -> bool:
        """Return whether the keys beside the line say something that a container would not."""
        roles = self._reader.plan(others)
        if roles.levels or roles.errors or roles.message:
            return True
        return any(self._is_tag(str(others[key])) for key in roles.names)


def _collector_label(fields: dict[str, Any], pipe: str) -> Label:
    about = fields.get("kubernetes")
    if not isinstance(about, dict):
        about = fields
    pod = _name(about.get("pod_name"))
    name = _name(about.get("container_name"))
    namespace = _name(about.get("namespace_name") or about.get("pod_namespace"))
    container = None
    if pod:
        node = _name(about.get("pod_node_name") or about.get("host"))
        container = containers.in_pod(pod, namespace=namespace, name=name, node=node)
    elif name:
        container = containers.named(name, image=_name(about.get("image")))
    stream = f"{namespace} {pod} {name} {pipe}"
    return Label("collector", stream, _is_marked_partial(fields), container=container)


def _is_marked_partial(fields: dict[str, Any]) -> bool:
    if fields.get("partial_message") == "true":
        return fields.get("partial_last") != "true"
    return fields.get("logtag", fields.get("_p")) == "P"


def _name(value: object) -> str | None:
    if not isinstance(value, str):
        return None
    return value.removeprefix("/") or None


def _from_journal(entry: dict[str, Any]) -> Unwrapped:
    text = _journal_bytes(entry.get("MESSAGE", ""))
    if text is None:
        return Unwrapped(Label("journal"), None, b"", Flaw.NULL_MESSAGE)
    unit = _journal_name(entry.get("_SYSTEMD_UNIT")).removesuffix(".service")
    program = _journal_name(entry.get("CONTAINER_NAME") or entry.get("SYSLOG_IDENTIFIER"))
    host = _journal_name(entry.get("_HOSTNAME"))
    service = program or unit
    is_output = entry.get("_TRANSPORT") == "stdout"
    if is_output:
        # A unit's standard output is labelled with its interpreter, and the unit says more.
        service = unit or program
    container = _journal_container(entry, host)
    if container:
        service = ""
    label = Label(
        "journal",
        stream=f"{host} {unit} {program} {entry.get('_PID')}",
        partial=entry.get("_LINE_BREAK") == "line-max" or "CONTAINER_PARTIAL_MESSAGE" in entry,
        level=_journal_level(entry),
        is_level_assumed=is_output and entry.get("PRIORITY") == "6",
        host=None if container else host or None,
        service=service or None,
        container=container,
    )
    return Unwrapped(label, entry["__REALTIME_TIMESTAMP"], text.removesuffix(b"\n"))


def _journal_container(entry: dict[str, Any], host: str) -> Container | None:
    """Return the container whose output the entry is, if it is one's."""
    name = _journal_name(entry.get("CONTAINER_NAME"))
    if not name.strip("/"):
        return None
    # With `--log-opt labels=...`, Docker adds those labels under names that the journal allows.
    labels = {
        key.lower().replace("_", "."): _journal_name(value)
        for key, value in entry.items()
        if key.startswith("COM_DOCKER_")
    }
    image = _journal_name(entry.get("IMAGE_NAME"))
    return containers.labelled(name, labels, image=image or None, node=host or None)


def _journal_level(entry: dict[str, Any]) -> str | None:
    if "CONTAINER_ID" in entry or "CONTAINER_NAME" in entry:
        return None  # Docker and Podman give every line of standard error priority 3
    priority = str(entry.get("PRIORITY"))
    if priority not in _PRIORITIES:
        return None
    return syslog_level(int(priority))


def _journal_name(value: object) -> str:
    return (_journal_bytes(value) or b"").decode(errors="replace")


def _journal_bytes(value: object) -> bytes | None:
    """Return a field's bytes. It is a string, an array of bytes, null, or a list of them."""
    if value is None:
        return None
    if not isinstance(value, list):
        return str(value).encode()
    if all(isinstance(member, int) and 0 <= member < 256 for member in value):
        return bytes(value)
    parts = map(_journal_bytes, value)
    return b"\n".join(part for part in parts if part is not None) or None
