"""Settings for the dashboard."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, IPvAnyNetwork, SecretStr

from swallowtail.config.values import (
    ONE_OR_MORE_TEXTS,
    Address,
    Duration,
    Listen,
    Names,
    Section,
    Url,
    is_unexpanded,
    listed,
    when_unset,
)

SHORTEST_PASSWORD = 8
_LOGIN_KEYS = ("password", "oidc", "stay_signed_in")
_DEFAULT_ADDRESS = Address("127.0.0.1", 8501)


class Oidc(Section):
    """Signing in with an OpenID Connect provider."""

    metadata_url: Url
    """The provider's `.well-known/openid-configuration` address."""
    client_id: str
    client_secret: SecretStr
    allow: Names
    """The e-mail addresses that may sign in, such as "*@example.com"."""


class Dashboard(Section):
    """Where the dashboard listens, and who may use it."""

    listen: Annotated[Listen, when_unset(_DEFAULT_ADDRESS)] = _DEFAULT_ADDRESS
    public_url: Url | None = None
    """Where people open the dashboard, with any path. Links in notifications point there."""
    proxies: Annotated[tuple[IPvAnyNetwork, ...], BeforeValidator(listed), ONE_OR_MORE_TEXTS] = ()
    """The networks of the proxies in front, whose `X-Forwarded-For` is believed."""
    password: SecretStr | None = None
    """People sign in with their name and this password."""
    stay_signed_in: Duration = timedelta(days=7)
    """How long a sign-in lasts."""
    oidc: Oidc | None = None
    """People sign in with an OpenID Connect provider."""
    trusted_proxy: bool = False
    """Set when a proxy in front of the dashboard does the login."""
    user_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]+$")] = "X-Forwarded-User"
    """The header in which the trusted proxy names the user."""
    refresh_every: Duration = timedelta(seconds=5)
    """How often an open page asks for new data."""

    @property
    def login(self) -> dict[str, object]:
        """The settings that say who may sign in. A running collector applies a change to them."""
        return {key: getattr(self, key) for key in _LOGIN_KEYS}

    @property
    def public_origin(self) -> str:
        """`public_url` without its path, as a browser names it in `Origin`. Empty if unset."""
        if not self.public_url:
            return ""
        parts = urlsplit(self.public_url.lower())
        usual_port = {"http": ":80", "https": ":443"}.get(parts.scheme, "")
        return f"{parts.scheme}://{parts.netloc.removesuffix(usual_port)}"

    @property
    def prefix(self) -> str:
        """The path of `public_url`, such as "/swallowtail". Empty if it has none."""
        if not self.public_url or is_unexpanded(self.public_url):
            return ""
        return urlsplit(self.public_url).path.rstrip("/")

    def mistakes(self) -> Iterator[str]:
        logins = [self.password is not None, self.oidc is not None, self.trusted_proxy]
        if not self.listen.is_loopback and not any(logins):
            yield (
                f"dashboard.listen: {self.listen} would show your logs to the network. Listen on "
                "127.0.0.1, set a password, add [dashboard.oidc], or set trusted_proxy = true "
                "behind a proxy with a login."
            )
        if sum(logins) > 1:
            yield "dashboard: password, oidc and trusted_proxy are alternatives. Keep one."
        if self.password is not None and _is_too_short(self.password.get_secret_value()):
            yield f"dashboard.password: is too short. Use {SHORTEST_PASSWORD} characters or more."
        if self.oidc and not self.oidc.allow:
            yield 'dashboard.oidc.allow: lets nobody in. Write it like ["*@example.com"].'
        if self.oidc and not self.public_url:
            yield "dashboard.oidc: needs public_url, to which the provider sends people back."
        if not re.fullmatch(r"(/[\w~-][\w.~-]*)*", self.prefix, re.ASCII):
            yield (
                "dashboard.public_url: its path may have only letters, digits and - _ . ~ between "
                'single slashes. Write it like "https://ops.example.com/swallowtail".'
            )
        if self.refresh_every < timedelta(seconds=1):
            yield 'dashboard.refresh_every: is too often. Use "1s" or longer.'


def _is_too_short(password: str) -> bool:
    # A command that needs no credentials leaves "${NAME}" as it is, so its length says nothing.
    return len(password) < SHORTEST_PASSWORD and not is_unexpanded(password)
