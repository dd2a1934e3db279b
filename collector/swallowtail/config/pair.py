"""`[pair]`: this collector is one of two that are fed the same events."""

import hashlib
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from swallowtail.config.network import Server, Token
from swallowtail.config.values import Duration, Section, Url, is_loopback, is_unexpanded
from swallowtail.model.pair import Role

_SHORTEST_TAKEOVER = timedelta(seconds=1)
_EXCHANGES_BEFORE_TAKEOVER = 8


def _plain_address(url: str) -> str:
    parts = urlsplit(url)
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise ValueError('must be an address alone, like "https://host:4318". Use "secret".')
    return url.rstrip("/")


def _long_enough(span: timedelta) -> timedelta:
    if span < _SHORTEST_TAKEOVER:
        raise ValueError('must be at least "1s".')
    return span


class Pair(Section):
    role: Role
    """The primary sends. The standby sends what the primary does not."""
    peer: Annotated[Url, AfterValidator(_plain_address)]
    """The other collector's `server.listen`, as a URL."""
    secret: Token | None = None
    """The same on both. It is required unless both are on loopback."""
    ca_file: str | None = None
    """A PEM file of the authorities to trust for the peer, instead of the usual ones."""
    name: Annotated[str, Field(pattern=r"^[\w.-]{1,60}$")] | None = None
    """What pagers know the pair as. The same on both. The default is made from the secret."""
    takeover_after: Annotated[Duration, AfterValidator(_long_enough)] = timedelta(seconds=8)
    """How long the standby waits for the primary."""

    @property
    def id(self) -> str:
        """Return a name that both collectors of this pair have, and those of no other."""
        if self.name:
            return self.name
        secret = self.secret.get_secret_value() if self.secret else ""
        return hashlib.sha256(f"swallowtail pair {secret}".encode()).hexdigest()[:12]

    @property
    def interval(self) -> timedelta:
        """Return how often each collector asks the other."""
        return self.takeover_after / _EXCHANGES_BEFORE_TAKEOVER

    @property
    def is_peer_on_loopback(self) -> bool:
        return is_loopback(urlsplit(self.peer).hostname or "")

    def mistakes(self, server: Server) -> Iterator[str]:
        """Yield what is wrong with these settings beside those of the listener."""
        is_local = self.is_peer_on_loopback or is_unexpanded(self.peer)
        is_exposed = server.require_token or not server.listen.is_loopback
        if self.secret is None and (is_exposed or not is_local):
            yield (
                "pair.secret: is required off loopback. Make one with `openssl rand -hex 32`, "
                "and give it to both collectors."
            )
        if self.secret in server.ingest_tokens:
            yield "pair.secret: is also an ingest token, so a sender could act as the peer."
