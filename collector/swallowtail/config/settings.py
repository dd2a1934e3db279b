"""`swallowtail.toml`. Every key is optional."""

from collections.abc import Iterator
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field, PositiveInt

from swallowtail.common.data_folder import DEFAULT_DATA_DIR
from swallowtail.common.errors import suggest
from swallowtail.config.audit import Audit
from swallowtail.config.compare import Compare
from swallowtail.config.dashboard import Dashboard
from swallowtail.config.formats import CheckedFormats
from swallowtail.config.network import Forward, Server
from swallowtail.config.owner_claims import OwnerClaim
from swallowtail.config.pair import Pair
from swallowtail.config.receivers import TERMINAL, AnyReceiver, Terminal
from swallowtail.config.registry import DEFAULT_OWNER
from swallowtail.config.repositories import Repository
from swallowtail.config.rules import CustomRule, Rules
from swallowtail.config.sources import Parsing, Redaction, Signature, Source
from swallowtail.config.storage import Archive, Retention
from swallowtail.config.traces import Traces
from swallowtail.config.values import Duration, Names, SecretUrl, Section, Zone


class Rung(Section):
    after: Duration
    """Counted from the first notice."""
    notify: Names


class Route(Section):
    """Who hears of an alert, and when."""

    notify: Names = ()
    """The receivers that hear at once."""
    escalate: tuple[Rung, ...] = ()
    """Who else hears of a critical alert that nobody acknowledges."""

    @property
    def ladder(self) -> list[Rung]:
        """The rungs of `escalate`, the soonest first."""
        return sorted(self.escalate, key=lambda rung: rung.after)

    @property
    def receivers(self) -> list[str]:
        """Every receiver that may hear: those told at once, then those up the ladder."""
        rungs = (name for rung in self.ladder for name in rung.notify)
        return list(dict.fromkeys([*self.notify, *rungs]))


class Owner(Route):
    claims: tuple[OwnerClaim, ...] = ()
    """The issues that are this owner's, unless their tag names an owner."""
    environments: dict[str, Route] = {}
    """Another `notify` or `escalate` for an environment. A name may hold `*`."""

    def changes_in(self, environment: str | None) -> dict[str, object]:
        """Return the keys that are set for an environment: by its name, or else a first pattern."""
        if environment is None:
            return {}
        patterns = [each for each in self.environments if fnmatchcase(environment, each)]
        if not patterns:
            return {}
        route = self.environments.get(environment) or self.environments[patterns[0]]
        changes = {key: getattr(route, key) for key in route.model_fields_set}
        if "notify" in changes:
            changes["notify"] = route.notify or (TERMINAL,)  # an alert is always written somewhere
        return changes

    @property
    def routes(self) -> list[Route]:
        """Its own route, and those of its environments, as they are written."""
        return [self, *self.environments.values()]


class Notifications(Section):
    digest_at: Annotated[str, Field(pattern=r"^([01]\d|2[0-3]):[0-5]\d$")] = "09:00"
    """When the daily digest of info alerts goes out."""
    timezone: Zone = "UTC"
    """The zone of `digest_at`."""
    storm_limit: PositiveInt = 5
    """After this many messages in `storm_window`, an owner gets one message a window."""
    storm_window: Duration = timedelta(minutes=5)
    burst_gap: Duration = timedelta(seconds=30)
    """After a message about new issues, more are gathered until none has come for this long."""


class Heartbeat(Section):
    url: SecretUrl
    """Pinged only while reading, rules and delivery all make progress."""
    every: Duration = timedelta(minutes=1)


class Settings(Section):
    data_dir: str = DEFAULT_DATA_DIR
    registry: str = "tags.toml"
    server: Server = Server()
    dashboard: Dashboard = Dashboard()
    sources: tuple[Source, ...] = ()
    formats: CheckedFormats = ()
    """More formats, which are tried before the built-in ones."""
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
    pair: Pair | None = None
    repositories: tuple[Repository, ...] = ()
    """Where the dashboard links a trace's frames to."""
    traces: Traces | None = None
    audit: Audit = Audit()
    compare: Compare = Compare()
    forward: Forward | None = None
    retention: Retention = Retention()
    archive: Archive | None = None

    @property
    def all_receivers(self) -> dict[str, AnyReceiver]:
        """The configured receivers, and the terminal, which is always there."""
        return {TERMINAL: Terminal(type="terminal"), **self.receivers}

    def trace_link(self, trace_id: str | None) -> str | None:
        """Return the address of a trace, or None if there is no trace or no setting for that."""
        if self.traces and trace_id:
            return self.traces.address(trace_id)
        return None

    def owner(self, name: str, environment: str | None = None) -> Route:
        """Return an owner's route. One with nobody in `notify` borrows the default owner's."""
        owner = self.owners.get(name)
        route = owner and owner.model_copy(update=owner.changes_in(environment))
        if route and route.notify:
            return route
        if name == DEFAULT_OWNER:
            fallback = Route(notify=self._default_receivers())
        else:
            fallback = self.owner(DEFAULT_OWNER, environment)
        if route is None:
            return fallback
        return Route(notify=fallback.notify, escalate=route.escalate)

    def _default_receivers(self) -> tuple[str, ...]:
        """Return who hears for a default owner that names nobody."""
        owners = self.owners.values()
        if any(owner.receivers for owner in owners):
            return (TERMINAL,)
        # The user plainly wants the receivers used. One that an environment names is only for that.
        taken = {name for owner in owners for route in owner.routes for name in route.receivers}
        return tuple(name for name in self.receivers if name not in taken) or (TERMINAL,)

    def mistakes(self) -> Iterator[str]:
        """Yield what is wrong between the tables, which validating each alone cannot find."""
        for name, owner in self.owners.items():
            yield from self._unknown_receivers(f"owners.{name}", owner)
            for environment, route in owner.environments.items():
                yield from self._unknown_receivers(
                    f"owners.{name}.environments.{environment}", route
                )
        for name, rule in self.custom_rules.items():
            if self.rules.has_rule(name):
                yield f"custom_rules.{name}: is a built-in rule. Rename it, or use [rules.{name}]."
            if rule.owner and rule.owner not in {DEFAULT_OWNER, *self.owners}:
                hint = suggest(rule.owner, self.owners)
                yield f"custom_rules.{name}.owner: there is no [owners.{rule.owner}]. {hint}"
        yield from self.dashboard.mistakes()
        if self.pair:
            yield from self.pair.mistakes(self.server)

    def _unknown_receivers(self, table: str, route: Route) -> Iterator[str]:
        known = self.all_receivers
        for receiver in route.receivers:
            if receiver not in known:
                yield f"{table}: there is no [receivers.{receiver}]. {suggest(receiver, known)}"

    def warnings(self) -> Iterator[str]:
        """Yield what is legal, but probably not what the user wants."""
        routes = [route for owner in self.owners.values() for route in owner.routes]
        used = {name for route in (self.owner(DEFAULT_OWNER), *routes) for name in route.receivers}
        for name in self.receivers:
            if name not in used:
                yield f'No owner uses receiver "{name}". Add it to an owner\'s "notify".'
