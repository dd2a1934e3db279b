"""A structured record, from JSON, logfmt, a regex or OTLP, read by what its keys are called."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from swallowtail.config.sources import FieldMap, Parsing
from swallowtail.model.events import as_text, lookup
from swallowtail.parsing.decoding import strip_colours
from swallowtail.parsing.exceptions import (
    ERROR_FIELDS,
    ERROR_PREFIXES,
    add_traceback,
    reading_order,
    take_error,
)
from swallowtail.parsing.levels import level_in
from swallowtail.parsing.pairs import split_fields
from swallowtail.parsing.records import Error, Record
from swallowtail.parsing.tracebacks import traceback_start

_SPELLINGS = {
    "time": "@timestamp timestamp time ts asctime datetime date @t created time_unix_nano "
    "timemillis instant.epochsecond",
    "level": "level log.level levelname severity_text severitytext severity loglevel log_level "
    "lvl error_severity @l severity_number severitynumber levelno",
    "message": "message msg body @m @message renderedmessage @mt textpayload log",
    "host": "host.name hostname host host.hostname",
    "service": "service.name service service_name app application",
    "version": "service.version version release app_version",
}
_ROLES = {role: keys.split() for role, keys in _SPELLINGS.items()}
_DOTTED = ("log", "host", "service", "event", "instant")  # nested, or written with dots
_WRAPPERS = frozenset({*_DOTTED, "record", "attributes", "resource", "fields", "jsonPayload"})
_OTEL_NOISE = ("dropped_attributes", "observed_timestamp", "trace_flags")
_MAX_PLANS = 4096


@dataclass(frozen=True, slots=True)
class Plan:
    """Which key plays which part. Logs repeat a few shapes, so this is worked out once for each."""

    wrappers: list[str]
    time: str | None
    levels: list[str]
    message: str | None
    spare_message: str | None  # read if the message is empty
    host: str | None
    service: str | None
    version: str | None
    names: list[str]
    errors: list[str]


_NO_PARTS = Plan([], None, [], None, None, None, None, None, [], [])


class MappingReader:
    def __init__(self, parsing: Parsing, field_map: FieldMap, secret: Collection[str]) -> None:
        self._may_read_msg = not any(name.lower() == "msg" for name in secret)
        self._mapped = field_map.model_dump(exclude_none=True)
        self._names = [*filter(None, [field_map.tag]), *parsing.tag_fields]
        self._errors = [*filter(None, [field_map.error]), *parsing.error_fields]
        wanted = [*self._mapped.values(), *self._names, *self._errors]
        self._nested = [key for key in wanted if "." in key]
        self._wrappers = _WRAPPERS | {key.partition(".")[0] for key in self._nested}
        self._plans: dict[tuple[str, ...], Plan] = {}

    def read(self, fields: dict[str, Any]) -> Record:
        """Takes `fields` over: what has a part to play is moved out, and the rest stays."""
        plan = self.plan(fields)
        for key in plan.wrappers:
            if isinstance(fields[key], dict):
                fields = self._unwrap(fields)
                plan = self.plan(fields)
                break
        record = Record("", {}, fields)
        if plan.time:
            record.stamp = fields.pop(plan.time)
        for key in plan.levels:
            value = fields[key]
            if level := level_in(
                key.lower(), strip_colours(value) if isinstance(value, str) else value
            ):
                record.level = record.level or level
                del fields[key]
        record.host = _take_text(fields, plan.host) if plan.host else None
        record.service = _take_text(fields, plan.service) if plan.service else None
        record.version = _take_text(fields, plan.version) if plan.version else None
        for key in plan.names:
            if isinstance(fields[key], str) and (name := strip_colours(fields.pop(key))):
                record.names[key] = name
        if plan.errors:
            record.error = take_error(fields, plan.errors)
        message = fields.pop(plan.message) if plan.message else None
        if message in (None, "") and plan.spare_message in fields:
            message = fields.pop(plan.spare_message)
        if message in (None, "") and record.names:
            message = record.names.get("event") or next(iter(record.names.values()))
        if message is not None:
            self.set_message(record, strip_colours(as_text(message)))
        return record

    def set_message(self, record: Record, message: str) -> None:
        """A message may carry a traceback and fields of its own."""
        if "\n" in message:
            lines = message.split("\n")
            if (start := traceback_start(lines)) is not None:
                record.error = record.error or Error()
                add_traceback(record.error, "\n".join(lines[start:]))
                record.nameless = record.nameless or start == 0
                message = "\n".join(lines[:start]).rstrip()
        record.message, pairs = split_fields(message)
        if pairs:
            self.add_fields(record, pairs)

    def add_fields(self, record: Record, fields: dict[str, Any]) -> None:
        """Fields that came with a message. Its time, level and text are settled already."""
        plan = self.plan(fields)
        if plan.errors and (error := take_error(fields, plan.errors)):
            if record.error:
                error.type = error.type or record.error.type
                error.text = record.error.text if error.text is None else error.text
                error.traceback = record.error.traceback or error.traceback
                error.evidence += "\n" + record.error.evidence
            record.error = error
        for key in plan.names:
            if isinstance(fields[key], str) and fields[key]:
                record.names.setdefault(key, fields.pop(key))
        record.host = record.host or _take_text(fields, plan.host)
        record.service = record.service or _take_text(fields, plan.service)
        record.version = record.version or _take_text(fields, plan.version)
        if record.stamp is None and plan.time in ("timestamp", "@timestamp"):
            record.stamp = fields.pop(plan.time)
        record.fields = fields | record.fields

    def plan(self, fields: dict[str, Any]) -> Plan:
        keys = tuple(fields)
        plan = self._plans.get(keys)
        if plan is None:
            plan = self._new_plan(keys)
            if len(self._plans) >= _MAX_PLANS:
                self._plans.clear()
            if len(keys) <= 200:
                self._plans[keys] = plan
        return plan

    def has_part(self, key: str) -> bool:
        """Whether some record's plan could name it."""
        return self.plan({key: None}) != _NO_PARTS

    def _new_plan(self, keys: tuple[str, ...]) -> Plan:
        """The order of the keys matters only between two that differ in nothing but case."""
        free = {key.lower(): key for key in reversed(keys)}

        def take(spellings: list[str], limit: int | None = None) -> list[str]:
            found = dict.fromkeys(name.lower() for name in spellings if name.lower() in free)
            return [free.pop(name) for name in list(found)[:limit]]

        mapped = {role: take([key]) for role, key in self._mapped.items()}

        def one(role: str) -> str | None:
            return next(iter(mapped.get(role) or take(_ROLES[role], 1)), None)

        return Plan(
            wrappers=[key for key in keys if key in self._wrappers],
            time=one("time"),
            levels=mapped.get("level") or take(_ROLES["level"]),
            message=one("message"),
            spare_message=free.get("msg") if self._may_read_msg else None,
            host=one("host"),
            service=one("service"),
            version=one("version"),
            names=mapped.get("tag", []) + take(self._names),
            errors=mapped.get("error", [])
            + take(self._errors)
            + take(sorted(filter(_is_error, free), key=reading_order)),
        )

    def _unwrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        if isinstance(fields.get("record"), dict) and "text" in fields:
            return _from_loguru(fields["record"], as_text(fields["text"]))
        if "body" in fields or "Body" in fields:
            fields = _from_otel(fields)
        for key in ("fields", "jsonPayload"):  # Rust's tracing, and Google Cloud
            if isinstance(fields.get(key), dict) and not {"message", "msg"} & fields.keys():
                fields = fields.pop(key) | fields
        for key in self._nested:
            if (value := lookup(fields, key)) is not None:
                fields[key] = value
                _discard(fields, key)
        for key in _DOTTED:
            if isinstance(fields.get(key), dict):
                fields |= {f"{key}.{name}": value for name, value in fields.pop(key).items()}
        return fields


def _is_error(key: str) -> bool:
    return key in ERROR_FIELDS or key.startswith(ERROR_PREFIXES)


def _take_text(fields: dict[str, Any], key: str | None) -> str | None:
    if key is None or not isinstance(fields.get(key), str | int | float):
        return None
    return str(fields.pop(key)) or None


def _discard(fields: dict[str, Any], key: str) -> None:
    """Remove the nested original of a value that was lifted out."""
    first, _, rest = key.partition(".")
    if isinstance(inner := fields.get(first), dict):
        inner.pop(rest, None)
        _discard(inner, rest)


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _from_loguru(record: dict[str, Any], text: str) -> dict[str, Any]:
    fields = _mapping(record.get("extra")) | {
        "message": record.get("message"),
        "level": _mapping(record.get("level")).get("name"),
        "@timestamp": _mapping(record.get("time")).get("timestamp"),
        "logger": record.get("name"),
    }
    if exception := _mapping(record.get("exception")):
        lines = strip_colours(text).split("\n")
        start = traceback_start(lines)
        fields["exception"] = exception.get("type") and {
            "type": exception["type"],
            "value": exception.get("value"),
            "stack": None if start is None else "\n".join(lines[start:]),
        }
    return fields


def _from_otel(fields: dict[str, Any]) -> dict[str, Any]:
    attributes = _mapping(fields.pop("attributes", None))
    resource = _mapping(fields.pop("resource", None))
    resource = _mapping(resource.get("attributes")) or resource
    about = {
        key: resource[key]
        for key in ("host.name", "service.name", "service.version")
        if key in resource
    }
    if as_text(about.get("service.name", "")).startswith("unknown_service"):
        del about["service.name"]
    for key in _OTEL_NOISE:
        fields.pop(key, None)
    for key in ("trace_id", "span_id"):
        digits = str(fields.pop(key, None) or "").removeprefix("0x")
        if digits.strip("0"):
            fields[key] = digits
    body = fields.pop("body") if isinstance(fields.get("body"), dict) else {}
    stated = {key: value for key, value in fields.items() if value not in (None, "")}
    return body | attributes | about | stated
