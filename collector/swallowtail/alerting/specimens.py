"""Brings the specimens up to date with the damage and the lock errors that have been stored.

Only the specimens around what has changed are worked out again, so one more line costs the same
however many there are. The result is that of grouping everything afresh.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from msgspec.structs import replace

from swallowtail.alerting.context import Context, Span
from swallowtail.alerting.episodes import (
    Damage,
    DamageKey,
    Episode,
    damage_key,
    episodes,
    minute_of,
)
from swallowtail.alerting.families import Families, earlier_by, later_by
from swallowtail.model.alerts import Specimen
from swallowtail.model.events import Event

Place = tuple[str, str]  # a host and an engine


@dataclass
class Regrouping:
    """What one update did."""

    changed: set[str] = field(default_factory=set)  # the ids of new and changed specimens
    heirs: dict[str, str | None] = field(default_factory=dict)  # of each specimen that vanished
    homes: dict[DamageKey, str | None] = field(default_factory=dict)
    collateral: set[tuple[str, datetime, str | None]] = field(default_factory=set)

    def specimen_of(self, event: Event) -> str | None:
        return self.homes.get(damage_key(event)) if event.corruption else None

    def is_collateral(self, event: Event) -> bool:
        key = (event.host, minute_of(event), event.tag or event.fingerprint)
        return event.contention and key in self.collateral


def regroup(context: Context) -> Regrouping:
    done = Regrouping()
    if unplaced := context.history.damage.unplaced():
        _place_damage(context, unplaced, done)
    _place_locks(context, done)
    return done


def _place_damage(context: Context, unplaced: list[Damage], done: Regrouping) -> None:
    log, rule = context.history.damage, context.config.settings.rules.corruption
    affected = _affected(context, unplaced, rule.ends_after_quiet)
    damage = [*unplaced, *log.placed_in(affected)]
    were_in = [each.specimen for each in damage]
    unclaimed = set(affected)
    for of_place in _by_place(damage).values():
        for episode in episodes(of_place, rule.ends_after_quiet):
            _keep(context, episode, unclaimed, done)

    successors = {was: each.specimen for was, each in zip(were_in, damage, strict=True)}
    for id in sorted(unclaimed):
        context.state.derived(Families).remove(affected[id])
        done.heirs[id] = successors.get(id) if successors.get(id) != id else None

    moved = [each for was, each in zip(were_in, damage, strict=True) if each.specimen != was]
    changes = {each.key: each for each in (*unplaced, *moved)}
    done.homes = {key: each.specimen for key, each in changes.items()}
    by_host: dict[str, list[Damage]] = defaultdict(list)
    for each in changes.values():
        by_host[each.host].append(each)
    margins = {host: _span(each, rule.collateral_within) for host, each in by_host.items()}
    log.place(list(changes.values()), margins)


def _affected(context: Context, unplaced: list[Damage], quiet: timedelta) -> dict[str, Specimen]:
    """Return the specimens that the changed damage could join, leave, split or link."""
    state = context.state
    ids = context.history.damage.beside_unnamed(quiet)
    ids.update(each.specimen for each in unplaced if each.specimen)
    found = {each.id: each for each in map(state.specimens.get, ids) if each}
    involved: list[Damage | Specimen] = [*unplaced, *found.values()]
    places: dict[Place, list[Damage | Specimen]] = defaultdict(list)
    for each in involved:
        places[each.host, each.engine].append(each)
    for (host, engine), members in places.items():
        family, span = state.derived(Families)[engine], _span(members, quiet)
        for database in {each.database for each in members if each.database}:
            found |= {each.id: each for each in family.of_database(host, database, *span)}
    return found


def _keep(context: Context, episode: Episode, unclaimed: set[str], done: Regrouping) -> None:
    """Store an episode, under the id of the earliest specimen that it continues."""
    state, first = context.state, episode.damage[0]
    continued = (each.specimen for each in episode.damage if each.specimen in unclaimed)
    before = state.specimens.get(next(continued, None))
    specimen = Specimen(
        id=before.id if before else f"S{state.next_number('specimen')}",
        engine=first.engine,
        host=first.host,
        database=episode.database,
        first_seen=episode.first_seen,
        last_seen=episode.last_seen,
        events=sum(each.events for each in episode.damage),
        tags=list(dict.fromkeys(each.tag for each in episode.damage if each.tag)),
        services=sorted({each.service for each in episode.damage}),
    )
    if before:
        unclaimed.remove(before.id)
        specimen.collateral, specimen.repeat = before.collateral, before.repeat
    if specimen != before:
        state.derived(Families).put(specimen)
        done.changed.add(specimen.id)
    for each in episode.damage:
        each.specimen = specimen.id


def _place_locks(context: Context, done: Regrouping) -> None:
    margin = context.config.settings.rules.corruption.collateral_within
    regrouped = {id for id in done.homes.values() if id}
    collateral, totals = context.history.damage.place_locks(margin, regrouped)
    done.collateral = {(each.host, each.minute, each.key) for each in collateral}
    for id, total in totals.items():
        specimen = context.state.specimens.get(id)
        if specimen and specimen.collateral != total:
            context.state.derived(Families).put(replace(specimen, collateral=total))
            done.changed.add(id)


def _by_place(damage: list[Damage]) -> dict[Place, list[Damage]]:
    """Sorted, so that new specimens are numbered in the order in which they began."""
    places: dict[Place, list[Damage]] = defaultdict(list)
    for each in sorted(damage, key=lambda each: (each.first_seen, each.host, each.engine)):
        places[each.host, each.engine].append(each)
    return places


def _span(members: Iterable[Damage | Specimen], margin: timedelta) -> Span:
    times = [time for each in members for time in (each.first_seen, each.last_seen)]
    return earlier_by(min(times), margin), later_by(max(times), margin)
