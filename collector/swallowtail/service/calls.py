"""How a call is declared, checked and run."""

import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from swallowtail.clock import Clock, parse_moment
from swallowtail.config import Config
from swallowtail.errors import NotFoundError, UsageError
from swallowtail.model.outputs import CollectorOut, JobOut
from swallowtail.store.database import Store

F = TypeVar("F", bound=Callable[..., Any])


class Params(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """The base of each call's parameters. Text from a query string is converted to their types."""


class Call(NamedTuple):
    function: Callable[..., Any]
    params: type[Params]
    changes: bool  # such a call is a POST


class Live(Protocol):
    """The running collector."""

    def describe(self) -> CollectorOut: ...

    def wake(self) -> None: ...

    def submit(self, paths: list[str], pipes: list[str], *, notify: bool) -> JobOut: ...

    def job(self, id: str) -> JobOut | None: ...


CALLS: dict[str, Call] = {}


def call(name: str, *, changes: bool = False) -> Callable[[F], F]:
    """Declare `function(service, params)` as the call `name`."""

    def declare(function: F) -> F:
        CALLS[name] = Call(function, typing.get_type_hints(function)["params"], changes)
        return function

    return declare


@dataclass(frozen=True)
class Service:
    store: Store
    current_config: Callable[[], Config]
    clock: Clock
    live: Live | None = None

    @property
    def config(self) -> Config:
        return self.current_config()

    def run(self, name: str, params: Mapping[str, Any]) -> bytes:
        """The answer as JSON."""
        if name not in CALLS:
            raise NotFoundError(f'There is no call "{name}".')
        try:
            checked = msgspec.convert(params, CALLS[name].params, strict=False)
        except msgspec.ValidationError as error:
            raise UsageError(f"{name}: {error}.") from None
        return msgspec.json.encode(CALLS[name].function(self, checked))

    def moment(self, text: str | None) -> datetime | None:
        """A time as users write it: "24h" ago, or a date."""
        try:
            return parse_moment(text, self.clock()) if text else None
        except ValueError as error:
            raise UsageError(str(error)) from None
