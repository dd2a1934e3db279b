"""Groups corruption into episodes. They follow event time, so reading order cannot matter."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from swallowtail.alerting.context import Context, Span
from swallowtail.model.alerts import Damage, Specimen
from swallowtail.model.events import Event


@dataclass
class Episode:
    first_seen: datetime
    last_seen: datetime
    database: str | None = None
    damage: list[Damage] = field(default_factory=list)


def episodes(damage: list[Damage], quiet: timedelta) -> list[Episode]:
    """Of one host and one engine. `damage` is oldest first."""
    found: list[Episode] = []
    live: list[Episode] = []
    for each in damage:
        live = [episode for episode in live if each.first_seen - episode.last_seen <= quiet]
        episode = _home(each, live)
        if episode is None:
            episode = Episode(each.first_seen, each.last_seen)
            found.append(episode)
            live.append(episode)
        episode.database = episode.database or each.database
        episode.last_seen = max(episode.last_seen, each.last_seen)
        episode.damage.append(each)
    return found


def _home(damage: Damage, live: list[Episode]) -> Episode | None:
    if damage.database is None:
        return max(live, key=lambda episode: episode.last_seen, default=None)
    named = [
        each for each in live if each.database and same_database(each.database, damage.database)
    ]
    return next(iter(named or [each for each in live if each.database is None]), None)


def same_database(one: str, other: str) -> bool:
    """One service logs a relative path, and another the absolute one."""
    shorter, longer = sorted((one, other), key=len)
    return shorter == longer or (not shorter.startswith("/") and longer.endswith("/" + shorter))


def spans(damage: list[Damage], margin: timedelta) -> list[Span]:
    """The times within `margin` of any of it, merged."""
    merged: list[Span] = []
    for each in sorted(damage, key=lambda each: each.first_seen):
        start, end = each.first_seen - margin, each.last_seen + margin
        if merged and start <= merged[-1][1]:
            start, before = merged.pop()
            end = max(end, before)
        merged.append((start, end))
    return merged


def regroup(context: Context, host: str, engine: str, touched: Span) -> dict[str, str | None]:
    """Bring the stored specimens up to date. Returns those that vanished, each with its heir."""
    state, rule = context.state, context.config.settings.rules.corruption
    unclaimed = [each for each in state.specimens if (each.host, each.engine) == (host, engine)]
    current = []
    for episode in episodes(context.history.damage(host, engine), rule.ends_after_quiet):
        before = next((each for each in unclaimed if _overlaps(each, episode)), None)
        if before:
            unclaimed.remove(before)
        specimen = Specimen(
            id=before.id if before else f"S{state.next_number('specimen')}",
            engine=engine,
            host=host,
            database=episode.database,
            first_seen=episode.first_seen,
            last_seen=episode.last_seen,
            events=sum(each.events for each in episode.damage),
            collateral=before.collateral if before else 0,
            tags=list(dict.fromkeys(each.tag for each in episode.damage if each.tag)),
            services=sorted({each.service for each in episode.damage}),
        )
        near = spans(episode.damage, rule.collateral_within)
        # Older lock errors may have expired, so only specimens near the batch are recounted.
        if specimen != before or (near[0][0] <= touched[1] and touched[0] <= near[-1][1]):
            specimen.collateral = context.history.contention(host, near)
        if specimen != before:
            state.specimens.put(specimen)
        current.append(specimen)
    for lost in unclaimed:
        state.specimens.remove(lost.id)
    return {
        lost.id: next((each.id for each in current if _overlaps(lost, each)), None)
        for lost in unclaimed
    }


def _overlaps(specimen: Specimen, other: Episode | Specimen) -> bool:
    if (
        specimen.database
        and other.database
        and not same_database(specimen.database, other.database)
    ):
        return False
    return specimen.first_seen <= other.last_seen and other.first_seen <= specimen.last_seen


def specimen_of(event: Event, specimens: list[Specimen]) -> Specimen | None:
    holding = [
        each
        for each in specimens
        if each.first_seen <= event.time <= each.last_seen
        and not (event.database and not same_database(each.database or "", event.database))
    ]
    return holding[-1] if holding else None


def repeats(
    specimen: Specimen, family: list[Specimen], within: timedelta, quiet: timedelta
) -> bool:
    """Whether a recent specimen before it is on another host, or had ended."""
    return any(
        specimen.first_seen - other.last_seen <= within
        and (other.host != specimen.host or specimen.first_seen - other.last_seen > quiet)
        for other in earlier(specimen, family)
    )


def earlier(specimen: Specimen, family: list[Specimen]) -> list[Specimen]:
    return sorted((each for each in family if _order(each) < _order(specimen)), key=_order)


def _order(specimen: Specimen) -> tuple[datetime, str, str]:
    return specimen.first_seen, specimen.host, specimen.database or ""


def collateral_spans(context: Context, since: datetime) -> dict[str, list[Span]]:
    """For each host, the times at which a lock error is a specimen's collateral."""
    margin = context.config.settings.rules.corruption.collateral_within
    recent = {(s.host, s.engine) for s in context.state.specimens if s.last_seen + margin >= since}
    damage: dict[str, list[Damage]] = {}
    for host, engine in recent:
        damage.setdefault(host, []).extend(context.history.damage(host, engine))
    return {
        host: [span for span in spans(each, margin) if span[1] >= since]
        for host, each in damage.items()
    }
