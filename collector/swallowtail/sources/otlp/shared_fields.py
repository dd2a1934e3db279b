"""Adds what an OTLP resource and scope say to the events of their records.

This comes after classifying. A resource's attributes then make no record a failure, and are masked
once for all of its records.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import msgspec

from swallowtail.classify.chunks import ClassifiedChunk
from swallowtail.masking.redaction import Redactor
from swallowtail.masking.structure import flatten_beyond_limit
from swallowtail.model.containers import CONTAINER_FIELDS, Container
from swallowtail.model.environments import environment_in
from swallowtail.otlp.app_records import AppRecord
from swallowtail.otlp.event_codec import RESOURCE_NAMES
from swallowtail.otlp.resources import SharedFields

_ENVIRONMENT_KEYS = (RESOURCE_NAMES["environment"], "deployment.environment")
_encode = msgspec.json.Encoder().encode
_decode_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class _Masked(NamedTuple):
    """One scope's shared fields, ready for its events."""

    environment: str | None
    fields: dict[str, Any]
    container: dict[str, str]  # those of the event's fields for one that are known

    def added_to(self, own: str) -> str:
        """Return an event's fields with these. Where both have a key, the event's value stays."""
        if not self.fields:
            return own
        members = _decode_members(own)
        return _encode(members | self.fields | members).decode()  # its own come first, too


def add_shared_fields(
    chunk: ClassifiedChunk, records: Sequence[AppRecord], redactor: Redactor
) -> None:
    """Complete the events, whose `line` is a record's place in `records`."""
    masked = cache(partial(_mask, redactor))
    for event in chunk.events:
        shared = masked(records[event.line].shared)
        event.fields = shared.added_to(event.fields)
        event.environment = shared.environment or event.environment
        for name, value in shared.container.items():
            setattr(event, name, value)
    for block in chunk.blocks:
        of_rows = [masked(records[line].shared) for line in block.values("line")]
        block.set_texts("fields", list(map(_Masked.added_to, of_rows, block.values("fields"))))
        pairs = zip(of_rows, block.values("environment"), strict=True)
        block.set_texts("environment", [shared.environment or own for shared, own in pairs])
        for name in CONTAINER_FIELDS:
            given = [shared.container.get(name) for shared in of_rows]
            if any(given):
                values = zip(given, block.values(name), strict=True)
                block.set_texts(name, [value or own for value, own in values])


def _mask(redactor: Redactor, shared: SharedFields) -> _Masked:
    fields = shared.all()
    flatten_beyond_limit(fields)
    fields = redactor.value(fields)
    environment = environment_in(fields)
    for key in _ENVIRONMENT_KEYS:
        if environment and fields.get(key) == environment:
            del fields[key]  # it has a column, as the host and the service do
    return _Masked(environment, fields, _container_fields(redactor, shared.container))


def _container_fields(redactor: Redactor, container: Container | None) -> dict[str, str]:
    if container is None:
        return {}
    values = (container.namespace, container.pod, container.name, container.node)
    named = zip(CONTAINER_FIELDS, values, strict=True)
    return {name: redactor.text(value) for name, value in named if value}
