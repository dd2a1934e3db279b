"""Brings the specimens up to date with the damage and the lock errors that have been stored.

Only the specimens around what has changed are worked out again, so one more line costs the same
however many there are. The result is that of grouping everything afresh.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec.structs import replace

from swallowtail.model.alerts import Specimen
from swallowtail.model.events import Event
from swallowtail.model.shared_ids import random_id
from swallowtail.rules import corruption
from swallowtail.rules.context import Context, Span
from swallowtail.rules.specimens.changes import SpecimenChanges, Vanished
from swallowtail.rules.specimens.episodes import (
    Damage,
    DamageKey,
    Episode,
    damage_key,
    episodes,
    minute_of,
)
from swallowtail.rules.specimens.families import SpecimenFamilies, earlier_by, later_by


def regroup(context: Context, events: list[Event]) -> SpecimenChanges:
    """Place all stored damage and lock errors. `events` are those of them that have just come."""
    regrouping = _Regrouping(context)
    regrouping.place_damage()
    regrouping.place_locks()

    by_specimen = defaultdict(list)
    for event in events:
        specimen_id = regrouping.specimen_of(event)
        if specimen_id:
            by_specimen[specimen_id].append(event)
    placed = [event for group in by_specimen.values() for event in group]
    return SpecimenChanges(
        changed=[context.state.specimens.rows[id] for id in regrouping.changed.union(by_specimen)],
        vanished=regrouping.vanished,
        events=dict(by_specimen),
        collateral=[event for event in events if regrouping.is_collateral(event)],
        catch_up=all(event.catch_up for event in placed),
        muted=all(event.feed in context.muted_feeds for event in placed),
    )


class _Regrouping:
    """One update of the specimens, and a record of what it did."""

    def __init__(self, context: Context) -> None:
        self._state = context.state
        self._log = context.history.damage
        self._settings = corruption.RULE.settings_for(context.config)
        self._placements: dict[DamageKey, str | None] = {}
        self._collateral: set[tuple[str, str | None, datetime, str | None]] = set()
        self.changed: set[str] = set()  # the ids of new and changed specimens
        self.vanished: list[Vanished] = []

    @property
    def _families(self) -> SpecimenFamilies:
        return self._state.derived(SpecimenFamilies)

    def specimen_of(self, event: Event) -> str | None:
        if not event.corruption:
            return None
        return self._placements.get(damage_key(event))

    def is_collateral(self, event: Event) -> bool:
        key = (event.host, event.environment, minute_of(event), event.tag or event.fingerprint)
        return event.contention and key in self._collateral

    def place_damage(self) -> None:
        """Group the unplaced damage anew, together with that of the specimens around it."""
        unplaced = self._log.unplaced()
        if not unplaced:
            return
        affected = self._affected_specimens(unplaced)
        damage = [*unplaced, *self._log.placed_in(affected)]
        former_ids = [each.specimen for each in damage]
        unclaimed = set(affected)
        for group in _by_place(damage):
            for episode in episodes(group, self._settings.ends_after_quiet):
                self._save_episode(episode, unclaimed)

        pairs = zip(former_ids, damage, strict=True)
        moves = [(former, each) for former, each in pairs if each.specimen != former]
        successors = {former: each.specimen for former, each in moves}
        for id in sorted(unclaimed):
            self._families.remove(affected[id])
            self.vanished.append(Vanished(affected[id], successors.get(id)))
        self._record_placements([*unplaced, *(each for _, each in moves)])

    def place_locks(self) -> None:
        """Give the unplaced lock errors to specimens, and update those specimens' totals."""
        regrouped = {id for id in self._placements.values() if id}
        collateral, totals = self._log.place_locks(self._settings.collateral_within, regrouped)
        self._collateral = {
            (each.host, each.environment, each.minute, each.key) for each in collateral
        }
        for id, total in totals.items():
            specimen = self._state.specimens.get(id)
            if specimen and specimen.collateral != total:
                self._families.put(replace(specimen, collateral=total))
                self.changed.add(id)

    def _affected_specimens(self, unplaced: list[Damage]) -> dict[str, Specimen]:
        """Return the specimens that the changed damage could join, leave, split or link."""
        quiet = self._settings.ends_after_quiet
        ids = self._log.beside_unnamed(quiet)
        ids.update(each.specimen for each in unplaced if each.specimen)
        found = {each.id: each for each in map(self._state.specimens.get, ids) if each}

        involved: list[Damage | Specimen] = [*unplaced, *found.values()]
        groups = defaultdict(list)
        for each in involved:
            groups[each.host, each.engine].append(each)
        for (host, engine), members in groups.items():
            family = self._families[engine]
            since, until = _span(members, quiet)
            for database in {each.database for each in members if each.database}:
                overlapping = family.of_database(host, database, since, until)
                found |= {each.id: each for each in overlapping}
        return found

    def _save_episode(self, episode: Episode, unclaimed: set[str]) -> None:
        """Store an episode, under the id of the earliest unclaimed specimen that it continues."""
        continued = (each.specimen for each in episode.damage if each.specimen in unclaimed)
        before = self._state.specimens.get(next(continued, None))
        first = episode.damage[0]
        specimen = Specimen(
            id=before.id if before else f"S{self._state.next_number('specimen')}",
            engine=first.engine,
            host=first.host,
            database=episode.database,
            environment=first.environment,
            first_seen=episode.first_seen,
            last_seen=episode.last_seen,
            events=sum(each.events for each in episode.damage),
            tags=list(dict.fromkeys(each.tag for each in episode.damage if each.tag)),
            services=sorted({each.service for each in episode.damage}),
        )
        if self._state.is_paired and not before:
            is_taken = self._state.specimens.get(specimen.shared_id)  # by one that has split
            specimen.id = random_id("S") if is_taken else specimen.shared_id
        if before:
            unclaimed.remove(before.id)
            specimen.collateral = before.collateral
            specimen.repeat = before.repeat
        if specimen != before:
            self._families.put(specimen)
            self.changed.add(specimen.id)
        for each in episode.damage:
            each.specimen = specimen.id

    def _record_placements(self, damage: list[Damage]) -> None:
        """Store each one's specimen, and have the lock errors near it placed again."""
        distinct = list({each.key: each for each in damage}.values())
        self._placements = {each.key: each.specimen for each in distinct}
        by_host = defaultdict(list)
        for each in distinct:
            by_host[each.host].append(each)
        margin = self._settings.collateral_within
        self._log.place(distinct, {host: _span(group, margin) for host, group in by_host.items()})


def _by_place(damage: list[Damage]) -> list[list[Damage]]:
    """Group the damage by host, engine and environment.

    The oldest comes first, so that new specimens are numbered as they began.
    """
    groups = defaultdict(list)
    for each in sorted(damage, key=lambda each: (each.first_seen, each.host, each.engine)):
        groups[each.host, each.engine, each.environment].append(each)
    return list(groups.values())


def _span(members: Iterable[Damage | Specimen], margin: timedelta) -> Span:
    """Return the time that the members cover, widened by a margin at both ends."""
    times = [time for each in members for time in (each.first_seen, each.last_seen)]
    return earlier_by(min(times), margin), later_by(max(times), margin)
