"""An application's log record, as the mapping that a JSON line would have given."""

from typing import Any

from msgspec import Struct

from swallowtail.logs import MARK
from swallowtail.model.events import as_text
from swallowtail.otlp.logs import Log
from swallowtail.otlp.whole import LINE, PATH, RESOURCE, UID
from swallowtail.parsing.abridge import CUT, MAX_RECORD
from swallowtail.parsing.jsonlines import read_object
from swallowtail.parsing.levels import level_in, level_named

_LEVELS = {number: level_in("severity_number", number) for number in range(1, 25)}
# The keys of a container's envelope, and of objects from which the reader may take another host.
_MISLEADING = frozenset({"stream", "__REALTIME_TIMESTAMP", "record", "resource", "host"})
_MAX_PATH = 4096
_MAX_FIELDS = 1000  # of a record that is too long


class Plain(Struct, gc=False):
    uid: str | None
    mapping: dict[str, Any]
    peer: str  # the host, unless the mapping names one; empty where it is sure to
    source: str
    line: int
    cut: bool
    is_repaired: bool
    fits_a_line: bool  # as a JSON line, it would be read the same


def identity(resource: dict[str, Any]) -> dict[str, str]:
    """The host, the service and the version, as far as the resource names them."""
    named = {key: as_text(resource[key])[:1000] for key in RESOURCE if resource.get(key)}
    if named.get("service.name", "").startswith("unknown_service"):
        del named["service.name"]
    return named


def read(log: Log, shared: dict[str, str], peer: str) -> Plain:
    """`shared` holds for the whole scope, and wins over the record's attributes."""
    mapping = log.attributes
    uid = mapping.pop(UID, None)
    source = mapping.pop(PATH, None) or mapping.pop("log.file.name", None)
    line = mapping.pop(LINE, 0)
    mapping = _with_body(mapping, log.body)
    mapping.update(shared)
    # These are the spellings that the reader tries first.
    if log.time:
        mapping["@timestamp"] = log.time
    if level := _LEVELS.get(log.severity) or level_named(log.severity_text[:40]):
        if "level" in mapping and not level_in("level", mapping["level"]):
            mapping["attributes.level"] = mapping["level"]
        mapping["level"] = level
    if log.event_name:
        mapping["event_name"] = log.event_name
    if len(log.trace_id) == 16 and any(log.trace_id):
        mapping["trace_id"] = log.trace_id.hex()
    if len(log.span_id) == 8 and any(log.span_id):
        mapping["span_id"] = log.span_id.hex()
    cut = log.size > MAX_RECORD
    fits = not cut and bool(mapping) and _MISLEADING.isdisjoint(mapping)
    return Plain(
        uid=None if uid in (None, "") else as_text(uid),
        mapping=_abridged(mapping) if cut else mapping,
        peer="" if fits and "host.name" in shared else shared.get("host.name", peer)[:200],
        source=as_text(source)[:_MAX_PATH] if source else "otlp",
        line=line if type(line) is int and 0 < line < 1 << 62 else 0,
        cut=cut,
        is_repaired=log.is_repaired,
        fits_a_line=fits,
    )


def is_ours(log: Log) -> bool:
    """A line of Swallowtail's own log, which some agent has picked up and sent back."""
    return type(log.body) is str and MARK in log.body[:60]


def _with_body(attributes: dict[str, Any], body: Any) -> dict[str, Any]:
    if type(body) is str and body[:1] == "{" and len(body) <= MAX_RECORD:
        body = read_object(body) or body  # a JSON logger behind a logging bridge
    if type(body) is dict:
        return body | attributes
    if body not in (None, ""):
        if attributes.get("message", body) != body:
            attributes["attributes.message"] = attributes["message"]
        attributes["message"] = body
    return attributes


def _abridged(mapping: dict[str, Any]) -> dict[str, Any]:
    """Short values stay whole, and the long ones share what room is left."""
    items = [(key[:200], value) for key, value in mapping.items()]
    if len(items) > _MAX_FIELDS:  # the body and the resource's names come last
        items = items[: _MAX_FIELDS - 10] + items[-10:]
    kept, room = dict(items), MAX_RECORD
    texts = sorted(((as_text(value), key) for key, value in kept.items()), key=lambda t: len(t[0]))
    for done, (text, key) in enumerate(texts):
        share = room // (len(texts) - done)
        if len(text) > share:
            kept[key] = text[: share * 2 // 3] + CUT + text[-(share // 3) :]
        room -= min(len(text), share)
    return kept
