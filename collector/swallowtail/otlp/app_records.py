"""Turn an application's OTLP record into the mapping that a JSON line would have given."""

from typing import Any

from msgspec import Struct

from swallowtail.common.logs import MARK
from swallowtail.model.events import as_text
from swallowtail.otlp.event_codec import ATTRIBUTE_NAMES, UID
from swallowtail.otlp.logs import OtlpRecord
from swallowtail.otlp.resources import SharedFields
from swallowtail.parsing.abridge import CUT, MAX_RECORD
from swallowtail.parsing.jsonlines import read_object
from swallowtail.parsing.levels import level_in, level_named

NO_FILE = "otlp"  # the `source` of a record that names no file
_LEVELS = {number: level_in("severity_number", number) for number in range(1, 25)}
_PATH = ATTRIBUTE_NAMES["source"]
_LINE = ATTRIBUTE_NAMES["line"]
# The reader unwraps the objects under these keys, and may then no longer see `host.name`.
_MAY_HIDE_HOST = frozenset({"record", "resource", "host"})
_MAX_PATH = 4096
_MAX_FIELDS = 1000  # of a record that is too long


class AppRecord(Struct, gc=False):
    """Hold an application's record, ready for the classifier."""

    uid: str | None
    mapping: dict[str, Any]
    shared: SharedFields  # added to its event, and so with no part in the verdict
    # The host, unless the mapping names one. It is empty where the mapping is sure to, so that
    # many hosts' records can be classified together.
    default_host: str
    source: str
    line: int
    cut: bool
    is_repaired: bool


def read(log: OtlpRecord, identity: dict[str, str], shared: SharedFields, peer: str) -> AppRecord:
    """Convert a record, and use up its attributes.

    `identity` is the resource's, and wins over the record's attributes. `peer` stands in for a host
    that is not named.
    """
    uid = log.attributes.pop(UID, None)
    source = log.attributes.pop(_PATH, None) or log.attributes.pop("log.file.name", None)
    line = log.attributes.pop(_LINE, 0)
    if type(line) is not int or not 0 < line < 1 << 62:
        line = 0
    mapping = _with_body(log.attributes, log.body)
    mapping.update(identity)
    _add_standard_parts(mapping, log)
    cut = log.size > MAX_RECORD
    if cut:
        mapping = _abridged(mapping)
    default_host = ""
    if cut or "host.name" not in identity or not _MAY_HIDE_HOST.isdisjoint(mapping):
        default_host = identity.get("host.name", peer)[:200]
    return AppRecord(
        uid=None if uid in (None, "") else as_text(uid),
        mapping=mapping,
        shared=shared,
        default_host=default_host,
        source=as_text(source)[:_MAX_PATH] if source else NO_FILE,
        line=line,
        cut=cut,
        is_repaired=log.is_repaired,
    )


def is_ours(log: OtlpRecord) -> bool:
    """Return whether it is a line of Swallowtail's own log, which some agent has sent back."""
    return type(log.body) is str and MARK in log.body[:60]


def _with_body(attributes: dict[str, Any], body: Any) -> dict[str, Any]:
    """Return the attributes with a structured body's fields, or with any other as `message`."""
    if type(body) is str and body[:1] == "{" and len(body) <= MAX_RECORD:
        body = read_object(body) or body  # a JSON logger behind a logging bridge
    if type(body) is dict:
        return body | attributes
    if body not in (None, ""):
        if attributes.get("message", body) != body:
            attributes["attributes.message"] = attributes["message"]
        attributes["message"] = body
    return attributes


def _add_standard_parts(mapping: dict[str, Any], log: OtlpRecord) -> None:
    """Add the record's time, level, name and trace, under the keys that the reader tries first."""
    if log.time:
        mapping["@timestamp"] = log.time
    level = _LEVELS.get(log.severity) or level_named(log.severity_text[:40])
    if level:
        if "level" in mapping and not level_in("level", mapping["level"]):
            mapping["attributes.level"] = mapping["level"]  # it means something else
        mapping["level"] = level
    if log.event_name:
        mapping["event_name"] = log.event_name
    if len(log.trace_id) == 16 and any(log.trace_id):
        mapping["trace_id"] = log.trace_id.hex()
    if len(log.span_id) == 8 and any(log.span_id):
        mapping["span_id"] = log.span_id.hex()


def _abridged(mapping: dict[str, Any]) -> dict[str, Any]:
    """Return a mapping that fits a record. Short values stay whole; long ones share the rest."""
    items = [(key[:200], value) for key, value in mapping.items()]
    if len(items) > _MAX_FIELDS:
        # The last few are kept, because they are the body and the resource's names.
        items = items[: _MAX_FIELDS - 10] + items[-10:]
    kept = dict(items)
    texts = {key: as_text(value) for key, value in kept.items()}
    room = MAX_RECORD
    for done, key in enumerate(sorted(texts, key=lambda key: len(texts[key]))):
        text = texts[key]
        share = room // (len(texts) - done)
        if len(text) > share:
            kept[key] = text[: share * 2 // 3] + CUT + text[-(share // 3) :]
        room -= min(len(text), share)
    return kept
