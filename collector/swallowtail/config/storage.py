"""Settings for how long events are kept, and where they are archived."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, SecretStr, WithJsonSchema, field_validator, model_validator

from swallowtail.common.clock import DURATION_PATTERN, parse_duration
from swallowtail.common.errors import suggest
from swallowtail.config.registry import Registry
from swallowtail.config.values import Duration, Section, Url, is_unexpanded, when_unset

_S3 = "s3://"
_FOR_S3 = {"endpoint", "region", "access_key", "secret_key", "session_token"}
_SPARK = re.compile(r"sc://([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?(/(;\w+=[^;\s]+)*)?")
_TIMEOUT = timedelta(minutes=1)


def _lifetime(value: object) -> object:
    if value == "forever" or isinstance(value, timedelta):
        return value
    try:
        span = parse_duration(str(value))
    except ValueError:  # domain: info - the message below names both spellings
        span = timedelta()
    if not span:
        raise ValueError(f'"{value}" is not a lifetime. Write it like "90d", or "forever".')
    return span


Lifetime = Annotated[
    timedelta | Literal["forever"],
    BeforeValidator(_lifetime),
    WithJsonSchema({"type": "string", "pattern": f"^forever$|{DURATION_PATTERN}"}),
]


class Retention(Section):
    default: Lifetime = "forever"
    """How long an event is kept when nothing below covers it."""
    domains: dict[str, Lifetime] = {}
    """By the domain that the event's tag has now."""
    unregistered: Lifetime | None = None
    """For events whose tag is not in the registry."""
    untagged: Lifetime | None = None
    """For failures that have no tag."""

    def mistakes(self, registry: Registry) -> Iterator[str]:
        """Yield a message for each key of `domains` that names no domain, or one named already."""
        first_spelling: dict[str, str] = {}
        for spelling in self.domains:
            key = f"retention.domains.{spelling}"
            domain = registry.domain_named(spelling)
            if domain is None and spelling in ("default", "unregistered", "untagged"):
                yield f"{key}: is not a domain. Move it up, to [retention]."
            elif domain is None:
                yield f"{key}: there is no such domain. {suggest(spelling, registry.all_domains)}"
            elif first_spelling.setdefault(domain, spelling) != spelling:
                yield f'{key}: is the same domain as "{first_spelling[domain]}". Keep one.'


class Archive(Section):
    path: str
    """A folder, or "s3://bucket/prefix"."""
    every: Duration = timedelta(hours=1)
    """How long events gather before they are written, unless there are very many."""
    endpoint: Url | None = None
    """The address of S3-compatible storage other than AWS."""
    region: str = "us-east-1"
    """The bucket's region."""
    access_key: SecretStr | None = None
    """Needed with `endpoint`. Without it, AWS's own search for credentials is used."""
    secret_key: SecretStr | None = None
    session_token: SecretStr | None = None
    """For temporary keys."""
    engine: SecretStr | None = None
    """A Spark Connect server that answers from the archive, like "sc://host:15002"."""
    engine_path: str | None = None
    """The archive's address on Spark's nodes, if it is not the same as here."""
    timeout: Annotated[Duration, when_unset(_TIMEOUT)] = _TIMEOUT
    """How long a page or a command waits for its answers from the archive."""

    @property
    def spark_address(self) -> str | None:
        """Return the Spark Connect server's address, which may hold a token."""
        return self.engine.get_secret_value() if self.engine else None

    @property
    def is_expanded(self) -> bool:
        """Return whether every `${NAME}` has its value, as only some commands require."""
        secrets = filter(None, (self.access_key, self.secret_key, self.session_token, self.engine))
        texts = [each.get_secret_value() for each in secrets]
        texts += filter(None, (self.path, self.endpoint, self.region, self.engine_path))
        return not any(map(is_unexpanded, texts))

    @property
    def bucket_path(self) -> str | None:
        """Return the bucket and prefix, or None for a folder."""
        if not self.path.startswith(_S3):
            return None
        return self.path.removeprefix(_S3).rstrip("/")

    # These leave the value out of their messages, because a mistaken one may hold a credential.

    @field_validator("path")
    @classmethod
    def _is_folder_or_bucket(cls, path: str) -> str:
        is_folder = path.strip() and "://" not in path
        is_bucket = re.fullmatch(_S3 + r"[\w.-]+(/[^/?#]+)*/?", path)
        if not (is_folder or is_bucket or is_unexpanded(path)):
            raise ValueError('must be a folder, or be written like "s3://bucket/prefix".')
        return path

    @field_validator("endpoint")
    @classmethod
    def _is_only_a_host(cls, url: str | None) -> str | None:
        if url and not is_unexpanded(url):
            parts = urlsplit(url)
            if "@" in parts.netloc or parts.path.strip("/") or parts.query or parts.fragment:
                raise ValueError(
                    'must be like "https://host:9000". The bucket goes in "path", and the keys '
                    'in "access_key" and "secret_key".'
                )
        return url

    @field_validator("engine")
    @classmethod
    def _is_spark_connect(cls, engine: SecretStr | None) -> SecretStr | None:
        address = "" if engine is None else engine.get_secret_value()
        if address and not (_SPARK.fullmatch(address) or is_unexpanded(address)):
            raise ValueError(
                'must be a Spark Connect server, like "sc://host:15002". Leave it out for DuckDB.'
            )
        return engine

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.engine_path and self.engine is None:
            raise ValueError('"engine_path" is for Spark. Remove it, or add "engine".')
        for_s3 = sorted(self.model_fields_set & _FOR_S3)
        if for_s3 and not (self.bucket_path or is_unexpanded(self.path)):
            raise ValueError(f'"{for_s3[0]}" is for S3. Remove it, or start "path" with "s3://".')
        keys = (self.access_key, self.secret_key)
        needs_keys = self.endpoint or self.session_token or keys != (None, None)
        if needs_keys and not all(keys):
            raise ValueError('needs both "access_key" and "secret_key". Add them.')
        return self
