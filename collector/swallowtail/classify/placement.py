"""Give a record its host, its service and its container, on the general and the bulk path."""

from functools import lru_cache

from msgspec.structs import asdict

from swallowtail.classify.chunks import ReadContext
from swallowtail.common.text import shorten
from swallowtail.masking.redaction import Redactor
from swallowtail.model import containers
from swallowtail.model.containers import LONGEST_NAME, Container, Placement

MAX_NAME = 200  # characters of a host, a service, a version or an error's type
_REMEMBERED = 4096


class Placer:
    """Place records. A container's names are masked here, once for all of its records."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._masked = lru_cache(_REMEMBERED)(self._mask)
        self._placed = lru_cache(_REMEMBERED)(self._place)

    def place(
        self, context: ReadContext, own_host: str | None, prefixed: Container | None = None
    ) -> Placement:
        """Return where a record was written. `own_host` is masked, and `prefixed` its prefix's."""
        return self._placed(context.container or prefixed, own_host, context.host)

    def service(self, context: ReadContext, prefixed: Container | None = None) -> str:
        """Return the service of a record that names none."""
        container = context.container or prefixed
        if container is None or context.source.service:
            return context.service
        return shorten(self._masked(container).service or context.service, MAX_NAME)

    def _place(self, container: Container | None, own_host: str | None, machine: str) -> Placement:
        if container:
            container = self._masked(container)
        return containers.place(container, own_host and shorten(own_host, MAX_NAME), machine)

    def _mask(self, container: Container) -> Container:
        names = {key: name for key, name in asdict(container).items() if name}
        mask = self._redactor.text
        return Container(**{key: shorten(mask(name), LONGEST_NAME) for key, name in names.items()})
