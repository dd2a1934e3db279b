"""What an application's OTLP resource and scope say of all the records under them."""

from dataclasses import dataclass, replace
from typing import Any

from swallowtail.model import environments
from swallowtail.model.containers import Container
from swallowtail.model.events import as_text
from swallowtail.model.spans import REQUEST_KEYS, SPAN_NAME
from swallowtail.otlp.event_codec import RESOURCE_NAMES
from swallowtail.otlp.resource_containers import INSTANCE_KEYS, container_of

SCOPE_NAME = "otel.scope.name"
DROPPED = "otel.resource.dropped_attributes_count"
SPAN_DROPPED = "otel.span.dropped_attributes_count"

_IDENTITY = [RESOURCE_NAMES[name] for name in ("host", "service", "version")]
_FIRST_KEYS = {*environments.KEYS, *REQUEST_KEYS, SPAN_NAME}
_MAX_NAME = 1000
# Each event stores the attributes again, so they are held to about the size of a traceback.
_MAX_ATTRIBUTE = 1000  # characters of a key with its value
_MAX_ATTRIBUTES = 4000  # characters of them all
_PUNCTUATION = 6  # characters that JSON adds to a key and a value


@dataclass(frozen=True, eq=False)
class SharedFields:
    """The fields that each event of one scope gets. They are not masked yet."""

    attributes: dict[str, Any]
    scope: str
    size: int  # roughly, in characters
    container: Container | None = None

    def with_span(self, attributes: dict[str, Any]) -> "SharedFields":
        """Return these after a span's attributes, which have as much room again."""
        own, size = bounded(attributes, SPAN_DROPPED)
        # A span's attributes cannot put its resource in another environment.
        return replace(self, attributes=own | self.attributes, size=self.size + size)

    def all(self) -> dict[str, Any]:
        if not self.scope:
            return dict(self.attributes)
        return {**self.attributes, SCOPE_NAME: self.scope}


class Resource:
    """One resource's attributes, sorted into those that an event has a column for, and the rest."""

    def __init__(self, attributes: dict[str, Any]) -> None:
        self.identity = identity = _identity(attributes)
        # Replicas share a host and a service, and this is one of them alone.
        self.instance = f"{identity.get('host.name')}\0{identity.get('service.name')}\0"
        for key in filter(attributes.get, INSTANCE_KEYS):
            self.instance += f"{as_text(attributes[key])[:_MAX_NAME]}\0"
        self._container = container = container_of(attributes, identity.get("service.name"))
        if container and container.host:
            identity["host.name"] = container.host
        elif container and not container.node:
            identity.pop("host.name", None)  # it is only the container's id
        if container and container.service:
            identity.setdefault("service.name", container.service)
        others = {key: value for key, value in attributes.items() if key not in _IDENTITY}
        self._others, self._size = bounded(others)

    def fields_for(self, scope: str) -> SharedFields:
        """Return the fields for the records of one of its scopes."""
        if len(scope) > _MAX_ATTRIBUTE:
            scope = ""
        return SharedFields(self._others, scope, self._size + len(scope), self._container)


def _identity(attributes: dict[str, Any]) -> dict[str, str]:
    """Return the attributes that give the host, the service and the version."""
    named = {key: as_text(attributes[key])[:_MAX_NAME] for key in _IDENTITY if attributes.get(key)}
    if named.get("service.name", "").startswith("unknown_service"):
        del named["service.name"]  # it is what an SDK says when it has not been told
    return named


def bounded(attributes: dict[str, Any], dropped: str = DROPPED) -> tuple[dict[str, Any], int]:
    """Return the attributes that there is room for, and their size. The longest are left out.

    A value is never cut, since masking could miss what is left of a secret.
    """
    sizes = {key: len(key) + len(as_text(value)) for key, value in attributes.items()}
    # The environment decides who is told, so no number of other attributes may crowd it out.
    by_worth = sorted(sizes, key=lambda key: (key not in _FIRST_KEYS, sizes[key]))
    fitting = set()
    total = 0
    for key in by_worth:
        if sizes[key] <= _MAX_ATTRIBUTE and total + sizes[key] <= _MAX_ATTRIBUTES:
            fitting.add(key)
            total += sizes[key] + _PUNCTUATION
    kept = {key: value for key, value in attributes.items() if key in fitting}
    if len(kept) < len(attributes):
        kept[dropped] = len(attributes) - len(kept)
    return kept, total
