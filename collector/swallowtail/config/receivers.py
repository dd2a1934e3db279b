"""Settings for each type of receiver."""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from swallowtail.config.values import (
    Duration,
    Names,
    SecretUrl,
    Section,
    Url,
    is_unexpanded,
)
from swallowtail.model.alerts import Severity

TERMINAL = "terminal"


def _shaped(pattern: str, remedy: str) -> AfterValidator:
    def check(secret: SecretStr) -> SecretStr:
        value = secret.get_secret_value()
        if not is_unexpanded(value) and not re.fullmatch(pattern, value):
            raise ValueError(remedy)
        return secret

    return AfterValidator(check)


class Receiver(Section):
    min_severity: Severity = "info"
    """Alerts below this severity are not sent here."""
    timeout: Duration = timedelta(seconds=10)
    """For one attempt."""


class Terminal(Receiver):
    """The collector's terminal, and `notifications.jsonl` in the data folder."""

    type: Literal["terminal"]


class Webhook(Receiver):
    type: Literal["webhook"]
    url: SecretUrl
    secret: SecretStr | None = None
    """Signs each request with HMAC-SHA256."""
    headers: dict[
        Annotated[str, Field(pattern=r"^[\w-]+$")],
        Annotated[SecretStr, _shaped(r"[!-~]([ -~]*[!-~])?", "must be one line of ASCII text.")],
    ] = {}


class Slack(Receiver):
    type: Literal["slack"]
    url: SecretUrl
    """An incoming webhook."""


class Discord(Receiver):
    type: Literal["discord"]
    url: SecretUrl
    """A channel's webhook."""


class Telegram(Receiver):
    type: Literal["telegram"]
    token: Annotated[SecretStr, _shaped(r"[\w:-]+", 'is not a bot token like "123456:AbC-d".')]
    chat_id: Annotated[str, Field(coerce_numbers_to_str=True, min_length=1)]
    url: Url = "https://api.telegram.org"


class Email(Receiver):
    type: Literal["email"]
    host: Annotated[str, Field(min_length=1)]
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """The default follows `tls`: 587, 465 or 25."""
    tls: Literal["starttls", "implicit", "none"] = "starttls"
    ca_file: str | None = None
    """Certificates to trust instead of the system's."""
    username: str | None = None
    password: SecretStr | None = None
    sender: str = Field(alias="from")
    to: Names

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.to:
            raise ValueError('has nobody in "to". Add an address.')
        for address in (self.sender, *self.to):
            plain = r"[^\s@<>,]+@[^\s@<>,]+"
            shaped = re.fullmatch(rf"{plain}|[^<>\r\n]*<{plain}>", address)
            if not shaped and not is_unexpanded(address):
                raise ValueError(f'has "{address}", which is not an address like "a@example.com".')
        if (self.username is None) != (self.password is None):
            raise ValueError('needs both "username" and "password", or neither.')
        return self


class PagerDuty(Receiver):
    type: Literal["pagerduty"]
    routing_key: Annotated[SecretStr, _shaped(r"\S+", "must be an Events API v2 integration key.")]
    url: Url = "https://events.pagerduty.com/v2/enqueue"
    min_severity: Severity = "warning"


class Alertmanager(Receiver):
    type: Literal["alertmanager"]
    url: SecretUrl
    """Alertmanager's base address."""
    replicas: tuple[SecretUrl, ...] = ()
    """The other members of its cluster."""


class Apprise(Receiver):
    type: Literal["apprise"]
    url: SecretStr
    """One Apprise URL."""

    @model_validator(mode="after")
    def _is_known(self) -> Self:
        url = self.url.get_secret_value()
        if is_unexpanded(url):
            return self
        import apprise  # slow to import, and few configurations need it

        if not apprise.Apprise().add(url):
            raise ValueError('has a "url" that Apprise does not accept. See its list of services.')
        return self


AnyReceiver = Annotated[
    Terminal | Webhook | Slack | Discord | Telegram | Email | PagerDuty | Alertmanager | Apprise,
    Field(discriminator="type"),
]
