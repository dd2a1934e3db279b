"""Declare the event. Every other shape of it is derived from this declaration.

To add a field, add it with a default to the end of `_PublicFields`, or of `Event` if users are not
to see it, and add a column of that name to the store. The Arrow schema, the OTLP attributes, the
export, the archive, the JSON and the list of masked texts all follow from `EVENT_FIELDS`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter
from types import NoneType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec
from msgspec import NODEFAULT, Meta, Struct

from swallowtail.model.stacks import RaisedError

NAME_LIMITS = Meta(max_length=1000)
_decode_lines = msgspec.json.Decoder().decode_lines


@dataclass(frozen=True, kw_only=True)
class Traits:
    """Hold what is particular to one field of the event. A field with none gets these defaults."""

    attribute: str | None = None
    """Its name among an OTLP record's attributes, if that is not `swallowtail.NAME`."""
    resource: str | None = None
    """Its name in the OTLP resource, if it travels there and not as an attribute."""
    limits: Meta | None = None
    """What a value from outside, in an OTLP request or under `record_keys`, must keep to."""
    default: Any = NODEFAULT
    """Its value where nothing gives one, if that is not None or its type's empty value."""
    record_keys: tuple[str, ...] = ()
    """The keys of a record's fields that it is copied from. The first valid value wins."""
    masked: bool = True
    """False for a text that does not come from a log's content, and so holds no secret."""
    selectable: bool = False
    """Whether users can name it wherever they can name one of the record's own fields."""


def _resource(name: str) -> Traits:
    return Traits(resource=name, limits=NAME_LIMITS, selectable=True)


def _of_container(name: str) -> Traits:
    return Traits(resource=name, limits=NAME_LIMITS)


class Origin(Struct, frozen=True, gc=False):
    """Where an error was raised: the innermost frame of the application's own code.

    A trace with no such frame gives its innermost of all. What the trace does not print is None.
    """

    path: str | None
    line: int | None
    function: str | None

    @property
    def place(self) -> str | None:
        """Return it as `path:line`, as far as those are known."""
        if self.path and self.line:
            return f"{self.path}:{self.line}"
        return self.path

    def describe(self) -> str:
        """Return it as `path:line in function`, as far as those are known."""
        return " in ".join(filter(None, [self.place, self.function]))


class _PublicFields(Struct, gc=False):
    """The fields that users see: in JSON, in an export and in the archive."""

    id: int
    time: datetime
    received: datetime
    host: Annotated[str, _resource("host.name")]
    service: Annotated[str, _resource("service.name")]
    tag: Annotated[str | None, Traits(selectable=True)]
    failure: bool
    level: Annotated[str | None, Traits(masked=False, selectable=True)]
    message: str
    error_type: Annotated[
        str | None, Traits(attribute="exception.type", limits=NAME_LIMITS, selectable=True)
    ]
    error: Annotated[str | None, Traits(attribute="exception.message", selectable=True)]
    traceback: Annotated[str | None, Traits(attribute="exception.stacktrace")]
    corruption: Annotated[str | None, Traits(limits=NAME_LIMITS, masked=False)]
    database: Annotated[str | None, Traits(limits=NAME_LIMITS)]
    fingerprint: Annotated[str, Traits(limits=NAME_LIMITS, masked=False)]
    fields: Any  # each subclass gives its type
    version: Annotated[str | None, _resource("service.version")]
    # How many occurrences a throttled record stands for. An echo stands for none.
    weight: Annotated[
        int, Traits(record_keys=("occurrences",), limits=Meta(ge=0, le=10**9), default=1)
    ]
    source: Annotated[str, Traits(attribute="log.file.path", masked=False)]
    line: Annotated[int, Traits(attribute="log.file.record_number", limits=Meta(ge=0, lt=1 << 62))]
    cut: bool
    origin: Any = None  # each subclass gives its type
    environment: Annotated[str | None, _resource("deployment.environment.name")] = None
    site: Any = None  # each subclass gives its type
    # A failure's issue. The collector that stores the event gives it, whatever a sender says.
    issue: Annotated[str | None, Traits(limits=NAME_LIMITS, masked=False)] = None
    # These four are for a container's record. The `host` of a pod's is then its workload.
    namespace: Annotated[str | None, _of_container("k8s.namespace.name")] = None
    pod: Annotated[str | None, _of_container("k8s.pod.name")] = None
    container: Annotated[str | None, _of_container("container.name")] = None
    node: Annotated[str | None, _of_container("k8s.node.name")] = None


class Event(_PublicFields):
    """A kept record, as stored. Its domain is not stored: the registry is asked each time."""

    fields: str  # a JSON object
    # An `Origin` in JSON. It is derived from the masked traceback, so it needs no masking itself.
    origin: Annotated[str | None, Traits(masked=False)] = None
    site: str | None = None  # an `Origin` in JSON: the handler that swallowed the error
    contention: bool = False  # a lock or busy error, and so possible collateral
    catch_up: bool = False
    # The configured path or the remote host that it came through.
    feed: Annotated[str, Traits(masked=False)] = ""
    unstamped: bool = False  # it has no time of its own, so another reading gives another time
    # The id of the record that counts for this one, of the same crash. The collector gives it.
    echo_of: int | None = None

    def field(self, name: str) -> str | None:
        """Return the value of one field, as text."""
        return fields_of([self], name)[0]


class EventOut(_PublicFields, kw_only=True):
    """An event, in `events --json` and the API."""

    domain: str | None
    fields: dict[str, Any]
    origin: Origin | None = None
    site: Origin | None = None
    stack: list[RaisedError] | None = None  # the outermost error first, and then its causes
    trace_id: str | None = None
    trace_url: str | None = None  # null without `[traces]`
    swallowed: bool = False  # its span ended well in spite of it


@dataclass(frozen=True, kw_only=True)
class EventField:
    """Describe one field of the event, for the code that derives a shape from it."""

    name: str
    type: type
    is_optional: bool
    is_public: bool
    default: Any
    traits: Traits

    @property
    def checked_type(self) -> Any:
        """Return the type, with its limits, by which msgspec checks a value from outside."""
        checked: Any = self.type
        if self.traits.limits:
            checked = Annotated[checked, self.traits.limits]
        return checked | None if self.is_optional else checked


def _describe(name: str, annotation: Any, default: Any) -> EventField:
    traits = Traits()
    if get_origin(annotation) is Annotated:
        annotation, traits = get_args(annotation)
    is_optional = NoneType in get_args(annotation)
    if is_optional:
        annotation = get_args(annotation)[0]
    if default is NODEFAULT:
        default = traits.default
    if default is NODEFAULT:
        default = None if is_optional or annotation is datetime else annotation()
    return EventField(
        name=name,
        type=annotation,
        is_optional=is_optional,
        is_public=name in _PublicFields.__struct_fields__,
        default=default,
        traits=traits,
    )


def _describe_all() -> dict[str, EventField]:
    annotations = get_type_hints(Event, include_extras=True)
    return {
        each.name: _describe(each.name, annotations[each.name], each.default)
        for each in msgspec.structs.fields(Event)
    }


EVENT_FIELDS = _describe_all()
MASKED_FIELDS = tuple(
    name for name, field in EVENT_FIELDS.items() if field.type is str and field.traits.masked
)
_SELECTABLE = {name for name, field in EVENT_FIELDS.items() if field.traits.selectable}


def event_out(event: Event, domain: str | None, stack: list[RaisedError] | None) -> EventOut:
    """Return the event as users see it, ready to be encoded. What is JSON stays unparsed."""
    values = {name: getattr(event, name) for name in _PublicFields.__struct_fields__}
    values["fields"] = msgspec.Raw(event.fields)
    values["origin"] = event.origin and msgspec.Raw(event.origin)
    values["site"] = event.site and msgspec.Raw(event.site)
    return EventOut(domain=domain, stack=stack, **values)


def describe_failure(error_type: str | None, error: str | None, message: str) -> str:
    """Return a failure in one line: its error, or its message if that says the same and more."""
    parts = [part for part in (error_type, error) if part]
    # A message of one word is a tag, and "fetch_timeout" does not say that the error was "timeout".
    if " " in message and all(part in message for part in parts):
        return message
    return ": ".join(parts) or message


def fields_of(events: Sequence[Event], name: str) -> list[str | None]:
    """Return each event's value of one field, as text."""
    if name in _SELECTABLE:
        return list(map(attrgetter(name), events))
    decoded = _decode_lines("\n".join([event.fields for event in events]))
    return [field_text(fields, name) for fields in decoded]


def field_text(fields: dict[str, Any], name: str) -> str | None:
    """Return a field as text, so that 7 in JSON equals 7 in a text line."""
    value = lookup(fields, name)
    return None if value is None else as_text(value)


def lookup(fields: dict[str, Any], name: str) -> Any:
    """Return the value under `name`, or None. A dot in it may also step into a nested object."""
    if name in fields:
        return fields[name]
    first, dot, rest = name.partition(".")
    inner = fields.get(first)
    if dot and isinstance(inner, dict):
        return lookup(inner, rest)
    return None


def as_text(value: object) -> str:
    """Return a text as it is, and any other value as JSON."""
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    return msgspec.json.encode(value).decode()
