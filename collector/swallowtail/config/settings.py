"""`swallowtail.toml`. Every key is optional."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from pydantic import Field, PositiveInt

from swallowtail.config.audit import Audit
from swallowtail.config.dashboard import Dashboard
from swallowtail.config.keeping import Archive, Retention
from swallowtail.config.network import Forward, Server
from swallowtail.config.receivers import TERMINAL, AnyReceiver, Terminal
from swallowtail.config.rules import CustomRule, Rules
from swallowtail.config.sources import Parsing, Redaction, Signature, Source
from swallowtail.config.values import Duration, Names, SecretUrl, Section, Zone
from swallowtail.errors import suggest


class Rung(Section):
    after: Duration
    """Counted from the first notice."""
    notify: Names


class Owner(Section):
    notify: Names = ()
    """The receivers that hear at once."""
    escalate: tuple[Rung, ...] = ()
    """Who else hears of a critical alert that nobody acknowledges."""

    @property
    def ladder(self) -> list[Rung]:
        return sorted(self.escalate, key=lambda rung: rung.after)

    @property
    def receivers(self) -> list[str]:
        rungs = (name for rung in self.ladder for name in rung.notify)
        return list(dict.fromkeys([*self.notify, *rungs]))


class Notifications(Section):
    digest_at: Annotated[str, Field(pattern=r"^([01]\d|2[0-3]):[0-5]\d$")] = "09:00"
    """When the daily digest of info alerts goes out."""
    timezone: Zone = "UTC"
    """The zone of `digest_at`."""
    storm_limit: PositiveInt = 5
    """After this many messages in `storm_window`, an owner gets one message a window."""
    storm_window: Duration = timedelta(minutes=5)


class Heartbeat(Section):
    url: SecretUrl
    """Pinged only while reading, rules and delivery all make progress."""
    every: Duration = timedelta(minutes=1)


class Settings(Section):
    data_dir: str = ".swallowtail"
    registry: str = "tags.toml"
    server: Server = Server()
    dashboard: Dashboard = Dashboard()
    sources: tuple[Source, ...] = ()
    parsing: Parsing = Parsing()
    redaction: Redaction = Redaction()
    signatures: tuple[Signature, ...] = ()
    """More corruption signatures, beside the built-in ones."""
    rules: Rules = Rules()
    custom_rules: dict[str, CustomRule] = {}
    owners: dict[str, Owner] = {}
    receivers: dict[str, AnyReceiver] = {}
    notifications: Notifications = Notifications()
    heartbeat: Heartbeat | None = None
    audit: Audit = Audit()
    forward: Forward | None = None
    retention: Retention = Retention()
    archive: Archive | None = None

    @property
    def all_receivers(self) -> dict[str, AnyReceiver]:
        return {TERMINAL: Terminal(type="terminal"), **self.receivers}

    def owner(self, name: str) -> Owner:
        """The owner's routes. One with nobody in `notify` borrows the default owner's."""
        owner = self.owners.get(name)
        if owner and owner.notify:
            return owner
        if name != "default":
            default = self.owner("default")
            return Owner(notify=default.notify, escalate=owner.escalate) if owner else default
        # With receivers and no owners at all, the user plainly wants them used.
        everyone = tuple(self.receivers) if not self.owners else ()
        return Owner(notify=everyone or (TERMINAL,), escalate=owner.escalate if owner else ())

    def mistakes(self) -> Iterator[str]:
        known = self.all_receivers
        for name, owner in self.owners.items():
            for receiver in owner.receivers:
                if receiver not in known:
                    yield (
                        f"owners.{name}: there is no [receivers.{receiver}]. "
                        + suggest(receiver, known)
                    )
        for name, rule in self.custom_rules.items():
            if self.rules.named(name):
                yield f"custom_rules.{name}: is a built-in rule. Rename it, or use [rules.{name}]."
            if rule.owner and rule.owner not in {"default", *self.owners}:
                hint = suggest(rule.owner, self.owners)
                yield f"custom_rules.{name}.owner: there is no [owners.{rule.owner}]. {hint}"
        yield from self.dashboard.mistakes()

    def warnings(self) -> Iterator[str]:
        used = {name for owner in ("default", *self.owners) for name in self.owner(owner).receivers}
        for name in self.receivers:
            if name not in used:
                yield f'No owner uses receiver "{name}". Add it to an owner\'s "notify".'
