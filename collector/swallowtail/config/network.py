"""Settings for what the collector accepts from the network, and what it sends on."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    PlainValidator,
    SecretStr,
    WithJsonSchema,
    model_validator,
)

from swallowtail.config.values import (
    ONE_OR_MORE_TEXTS,
    Address,
    Duration,
    Listen,
    SecretUrl,
    Section,
    is_unexpanded,
    listed,
    parse_address,
    when_unset,
)

_DEFAULT_LISTEN = Address("127.0.0.1", 4318)
_SHORTEST_TOKEN = 16


def fits_header(value: str) -> bool:
    """Return whether the text can be sent as an HTTP header's value, as it is."""
    return re.fullmatch(r"[!-~](?:[ -~]*[!-~])?", value) is not None


def _header_value(value: SecretStr) -> SecretStr:
    if not fits_header(value.get_secret_value()):
        raise ValueError("must be one line of plain ASCII, with no space at either end.")
    return value


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
        raise ValueError('is not the name of a header. Write it like "X-Api-Key".')
    return name


def _long_enough(token: SecretStr) -> SecretStr:
    text = token.get_secret_value()
    if len(text) < _SHORTEST_TOKEN and not is_unexpanded(text):
        raise ValueError(
            f"is under {_SHORTEST_TOKEN} characters. Make one with `openssl rand -hex 32`."
        )
    return token


def _address_or_off(value: object) -> object:
    if value == "off":
        return value
    if isinstance(value, str) and is_unexpanded(value):
        return None
    try:
        return parse_address(value)
    except ValueError:
        raise ValueError(
            f'"{value}" is not an address. Write it like "127.0.0.1:4317", or "off".'
        ) from None


HeaderValue = Annotated[SecretStr, AfterValidator(_header_value)]
Token = Annotated[HeaderValue, AfterValidator(_long_enough)]
_Tokens = Annotated[tuple[Token, ...], BeforeValidator(listed), ONE_OR_MORE_TEXTS]
_GrpcListen = Annotated[
    Address | Literal["off"] | None,
    PlainValidator(_address_or_off),
    WithJsonSchema({"type": "string"}),
]


class Server(Section):
    listen: Annotated[Listen, when_unset(_DEFAULT_LISTEN)] = _DEFAULT_LISTEN
    """For OTLP/HTTP, the API, /healthz, /readyz and /metrics. Port 0 takes any free port."""
    grpc_listen: _GrpcListen = None
    """For OTLP over gRPC, or "off". The default is port 4317 on loopback, whatever `listen` is."""
    ingest_tokens: _Tokens = ()
    """They may send events and read /metrics, and cannot read events or act on alerts."""
    require_token: bool = False
    """Ask for a token on loopback too, as is needed behind a reverse proxy."""
    tls_cert: str | None = None
    """A PEM file with the certificate and its chain. It is read again when it changes."""
    tls_key: str | None = None
    """A PEM file with the private key, unless `tls_cert` holds that too."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.tls_key and not self.tls_cert:
            raise ValueError('has "tls_key" and no "tls_cert". Add the certificate\'s file.')
        return self


class Forward(Section):
    url: SecretUrl | None = None
    """An OTLP/HTTP receiver. The default comes from the OTEL_EXPORTER_OTLP_* variables."""
    token: HeaderValue | None = None
    """Sent as `Authorization: Bearer TOKEN`."""
    headers: dict[Annotated[str, AfterValidator(_header_name)], HeaderValue] = {}
    """More headers for each request."""
    ca_file: str | None = None
    """A PEM file of the authorities to trust, instead of the usual ones."""
    timeout: Duration = timedelta(seconds=30)
    """How long the receiver may take to answer."""
