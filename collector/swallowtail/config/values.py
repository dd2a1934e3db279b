"""The types of value that both files use, each with an error that names the remedy."""

import ipaddress
import re
from datetime import timedelta
from functools import cache
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

import re2
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    SecretStr,
    WithJsonSchema,
)

from swallowtail.common.clock import DURATION_PATTERN, parse_duration
from swallowtail.common.errors import suggest
from swallowtail.model import environments
from swallowtail.model.events import as_text


class Section(BaseModel):
    """A table of a TOML file. It refuses unknown keys, and cannot be changed."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Address(NamedTuple):
    """A host and a port to listen on."""

    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    def url(self, scheme: str = "http") -> str:
        """Return the address to which a client on this machine connects."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"{scheme}://{Address(host, self.port)}"

    def __str__(self) -> str:
        if ":" in self.host:
            return f"[{self.host}]:{self.port}"
        return f"{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:  # domain: info - it is a name
        return host == "localhost"


def parse_address(value: object) -> Address:
    if isinstance(value, Address):
        return value
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})", str(value))
    if not match or int(match[3]) > 65535:
        raise ValueError(f'"{value}" is not an address. Write it like "127.0.0.1:4318".')
    return Address(match[1] or match[2], int(match[3]))


def _duration(value: object) -> timedelta:
    if not isinstance(value, timedelta):
        value = parse_duration(str(value))
    if not value:
        raise ValueError('must be longer than zero. Write it like "15m".')
    return value


@cache
def compile_regex(pattern: str) -> Any:
    """Compile a user's pattern with RE2, whose time is linear whatever the pattern and the line."""
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)


def checked_regex(pattern: str) -> str:
    """Return the pattern, or raise ValueError if it is invalid or matches the empty string."""
    try:
        matches_empty = compile_regex(pattern).search("")
    except re2.error as error:
        cause = error.args[0]
        if isinstance(cause, bytes):
            cause = cause.decode()
        raise ValueError(
            f"is not a valid regular expression ({cause}). Use RE2 syntax, which has no "
            "look-around and no back-references."
        ) from None
    if matches_empty:
        raise ValueError("matches the empty string. Make it require some text.")
    return pattern


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggest(name, available_timezones())
        if not hint.startswith("Did"):  # with no near match, it would list every zone
            hint = 'Use a name such as "Europe/Warsaw" or "UTC".'
        raise ValueError(f'"{name}" is not a time zone. {hint}') from None
    return name


def is_unexpanded(text: str) -> bool:
    """Say whether a `${NAME}` is left, as a command that delivers nothing leaves an unset one."""
    return "${" in text


def when_unset(default: object) -> BeforeValidator:
    """Return a validator that puts a default in place of a `${NAME}` that is left.

    It is for a value that is not text, and so cannot stay as it was written.
    """

    def replace(value: object) -> object:
        if isinstance(value, str) and is_unexpanded(value):
            return default
        return value

    return BeforeValidator(replace)


def _url(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:  # domain: info - it is refused below
        valid = False
    if not is_unexpanded(url) and (not valid or re.search(r"[\s\x00-\x1f]", url)):
        # The value is left out of the message, because a URL is often a credential.
        raise ValueError('is not a web address. Write it like "https://host/path".')
    return url


def _secret_url(url: SecretStr) -> SecretStr:
    _url(url.get_secret_value())
    return url


def listed(value: object) -> object:
    """Return one text as a list of one, so that a setting takes either."""
    return [value] if isinstance(value, str) else value


def _texts(value: object) -> tuple[str, ...]:
    if isinstance(value, list | tuple):
        return tuple(map(as_text, value))
    return (as_text(value),)


_TEXT = {"type": "string"}
ONE_OR_MORE_TEXTS = WithJsonSchema({"anyOf": [_TEXT, {"type": "array", "items": _TEXT}]})
Duration = Annotated[
    timedelta, BeforeValidator(_duration), WithJsonSchema({**_TEXT, "pattern": DURATION_PATTERN})
]
Listen = Annotated[Address, BeforeValidator(parse_address), WithJsonSchema(_TEXT)]
Regex = Annotated[str, AfterValidator(checked_regex)]
Zone = Annotated[str, AfterValidator(_zone)]
Url = Annotated[str, AfterValidator(_url)]
SecretUrl = Annotated[SecretStr, AfterValidator(_secret_url)]
Names = Annotated[tuple[str, ...], BeforeValidator(listed), ONE_OR_MORE_TEXTS]
Values = Annotated[
    tuple[str, ...],
    BeforeValidator(_texts),
    WithJsonSchema({"type": ["string", "number", "boolean", "array"]}),
]


def checked_environment(text: str) -> str:
    """Return an environment's name, or raise `ValueError` with what a name may be."""
    name = environments.as_name(text)
    if name is None:
        raise ValueError(
            f'cannot name an environment. Write it like "staging": {environments.NAME_RULE}.'
        )
    return name


EnvironmentName = Annotated[str, AfterValidator(checked_environment)]
