"""How a call's handler is registered, and how a call is checked and run."""

import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from swallowtail.common.api_client import Answer, Call
from swallowtail.common.clock import Clock, parse_moment
from swallowtail.common.errors import NotFoundError, UsageError
from swallowtail.config import Config
from swallowtail.model.answers.archive import Provenance
from swallowtail.model.outputs import CollectorOut, JobOut
from swallowtail.sharing.names import with_own_ids
from swallowtail.store.database import Store


class Params(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The base of each call's parameters. Text from a query string is converted to their types."""


class LiveCollector(Protocol):
    """What the calls need from the running collector."""

    def describe(self) -> CollectorOut: ...

    def unchanged_settings_file(self) -> Path | None: ...

    def wake(self) -> None: ...

    pass_on_actions: Callable[[], None]  # to the other collector of a pair

    def submit(self, paths: list[str], pipes: list[str], *, notify: bool) -> JobOut: ...

    def job(self, id: str) -> JobOut | None: ...


@dataclass(frozen=True)
class Backend:
    """What every handler works with. `live` is None when a command holds the store itself."""

    store: Store
    current_config: Callable[[], Config]
    clock: Clock
    live: LiveCollector | None = None
    is_archive: bool = False  # the store only stands in for the archive

    @property
    def config(self) -> Config:
        return self.current_config()

    @property
    def provenance(self) -> Provenance:
        """Where the archive's answers so far have come from, and what they had to leave out."""
        with self.store.reader() as rows:
            assert rows.archive is not None
            return rows.archive.provenance

    def run(self, name: str, params: Mapping[str, Any]) -> bytes:
        """Check a call's parameters, run its handler, and return the answer as JSON."""
        handler = CALLS.get(name)
        if handler is None:
            raise NotFoundError(f'There is no call "{name}".')
        if self.config.settings.pair and not self.is_archive:
            params = with_own_ids(self.store, params, acts=handler.changes)
        try:
            checked = msgspec.convert(params, handler.params, strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"{name}: {error}.") from None
        return msgspec.json.encode(handler.function(self, checked))

    def moment(self, text: str | None) -> datetime | None:
        """Return the time that a user wrote as a date, or as an age such as "24h"."""
        if not text:
            return None
        try:
            return parse_moment(text, self.clock())
        except ValueError as error:
            raise UsageError(str(error)) from None


Handler = Callable[[Backend, Any], Answer]


class CallHandler(NamedTuple):
    """The function that answers a call, and the type of its parameters."""

    function: Handler[object]
    params: type[Params]
    changes: bool


CALLS: dict[str, CallHandler] = {}


def call(declared: Call[Answer]) -> Callable[[Handler[Answer]], Handler[Answer]]:
    """Register `function(backend, params)` as the handler of a call."""

    def register(function: Handler[Answer]) -> Handler[Answer]:
        params = typing.get_type_hints(function)["params"]
        CALLS[declared.name] = CallHandler(function, params, declared.changes)
        return function

    return register
