"""Keeps an edit of the registry from hiding a failure.

A file that is saved in pieces lacks some tags for a moment. So a loud or never-lose-data tag that
leaves the registry lingers: its records are still kept. And a tag that is promoted to either
role is given to its rule with its events of the last minutes.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal

import msgspec
from msgspec import Struct

from swallowtail.alerting.context import Context
from swallowtail.config import Config
from swallowtail.config.registry import INFO, NEVER_LOSE_DATA, Registry, Tag
from swallowtail.model.state import State

GRACE = timedelta(minutes=15)
_MARK = "roles"

Role = Literal["loud", "not-healing", "healer"]
# In rising order of what is lost without it: a lingering tag that has several takes the last.
_DOMAINS: dict[Role, str] = {"healer": INFO, "loud": "fail-loudly", "not-healing": NEVER_LOSE_DATA}


class _Held(Struct):
    """A role that a tag has, or had within the grace period."""

    role: Role
    tag: str
    entry: str  # its table in the registry, as JSON
    lost_at: datetime | None = None
    handled_through: int = 0  # the id of the last event that arrived before then


@dataclass(frozen=True)
class Promotion:
    """A tag's new role, and which of its stored events the role's rule has yet to see."""

    role: Role
    tag: str
    after_id: int
    since: datetime


@dataclass
class Lingering:
    """Gives a configuration in which the tags that have just left the registry are still there."""

    _inputs: tuple[Config | None, str | None] = (None, None)
    _tags: dict[str, Tag] = field(default_factory=dict)
    _result: Config | None = None

    def config(self, config: Config, state: State) -> Config:
        """Return the same object for as long as the answer is the same."""
        known, mark = self._inputs
        if self._result is None or known is not config or mark != state.mark(_MARK):
            tags = _absent(config.registry, _load(state) or [])
            if self._result is None or known is not config or tags != self._tags:
                self._result = _with_tags(config, tags)
            self._inputs, self._tags = (config, state.mark(_MARK)), tags
        return self._result


def update(context: Context, handled_through: int) -> list[Promotion]:
    """Record the roles that the configuration gives. Return the ones that are new."""
    before, current = _load(context.state), _roles(context.config)
    known = {(each.role, each.tag): each for each in before or ()}
    promotions = [
        _promotion(each, known.get(key), context.now)
        for key, each in current.items()
        if key not in known or known[key].lost_at
    ]
    lost = [each for key, each in known.items() if key not in current]
    for each in lost:
        if each.lost_at is None:
            each.lost_at, each.handled_through = context.now, handled_through
    _save(context.state, [*current.values(), *lost])
    # With no record of earlier roles, the stored events were judged under these.
    return [] if before is None else promotions


def expire(context: Context) -> None:
    """Forget the roles that were lost longer ago than the grace period."""
    if held := _load(context.state):
        kept = [each for each in held if not each.lost_at or context.now - each.lost_at < GRACE]
        _save(context.state, kept)


def _promotion(new: _Held, lost: _Held | None, now: datetime) -> Promotion:
    if lost is None or lost.lost_at is None:
        return Promotion(new.role, new.tag, after_id=0, since=now - GRACE)
    # The collector may have been down since, for any length of time.
    return Promotion(new.role, new.tag, lost.handled_through, min(lost.lost_at, now) - GRACE)


def _roles(config: Config) -> dict[tuple[Role, str], _Held]:
    registry = config.registry
    roles: list[tuple[Role, str]] = []
    for tag, domain in registry.tag_domains.items():
        rules = config.rules_for(tag)
        if tag in registry.loud_tags and rules.loud.enabled:
            roles.append(("loud", tag))
        if domain == NEVER_LOSE_DATA and rules.not_healing.enabled:
            roles.append(("not-healing", tag))
            if healer := registry.tags[tag].healed_by:
                roles.append(("healer", healer))
    return {(role, tag): _Held(role, tag, _as_json(registry.tags[tag])) for role, tag in roles}


def _as_json(entry: Tag) -> str:
    given = entry.model_dump(by_alias=True, exclude_unset=True, exclude={"ceiling", "stopgap"})
    return json.dumps(given, default=lambda duration: f"{duration.total_seconds():.0f}s")


def _absent(registry: Registry, held: Collection[_Held]) -> dict[str, Tag]:
    # The tag's own domain may have left with it, so it gets the built-in one for its role.
    return {
        each.tag: Tag.model_validate(json.loads(each.entry) | {"domain": domain})
        for role, domain in _DOMAINS.items()
        for each in held
        if each.role == role and each.tag not in registry.tags
    }


def _with_tags(config: Config, tags: dict[str, Tag]) -> Config:
    if not tags:
        return config
    registry = Registry(tags=config.registry.tags | tags, domains=config.registry.domains)
    return replace(config, registry=registry)


def _load(state: State) -> list[_Held] | None:
    mark = state.mark(_MARK)
    return None if mark is None else msgspec.json.decode(mark, type=list[_Held])


def _save(state: State, held: list[_Held]) -> None:
    text = msgspec.json.encode(held).decode()
    if text != state.mark(_MARK):
        state.set_mark(_MARK, text)
