"""`corruption` and `corruption-repeat`."""

from collections import defaultdict
from typing import NamedTuple

from swallowtail.alerting import specimens
from swallowtail.alerting.context import Context
from swallowtail.alerting.families import Families, Family, by_start, later_by
from swallowtail.alerting.lifecycle import Signal, end, fire, from_events
from swallowtail.model.alerts import CORRUPTION_RULES, Specimen
from swallowtail.model.events import Event
from swallowtail.text import plural

_LISTED = 10  # earlier specimens, in a repeat's details


class Findings(NamedTuple):
    homes: dict[int, Specimen]  # the specimen of each event that shows corruption, by event id
    collateral: list[Event]  # the lock errors that are a specimen's symptom


def on_events(context: Context, events: list[Event]) -> Findings:
    """Update the specimens and their alerts with a batch that has just been stored."""
    troubled = [event for event in events if event.corruption or event.contention]
    return _update(context, troubled) if troubled else Findings({}, [])


def review(context: Context) -> None:
    """Place the damage that changed without such an event, as all does in an upgraded store."""
    _update(context, [])


def _update(context: Context, events: list[Event]) -> Findings:
    state, done = context.state, specimens.regroup(context)
    for lost, heir in done.heirs.items():
        _end_alerts(context, lost, heir)
    reports: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        if id := done.specimen_of(event):
            reports[id].append(event)
    arrivals = [event for each in reports.values() for event in each]
    cause = from_events(context, "corruption", "", "", arrivals) if arrivals else None
    for specimen in _concerned(context, done.changed | reports.keys()):
        _fire_for(context, specimen, reports.get(specimen.id, []), cause)
    return Findings(
        homes={event.id: state.specimens.rows[id] for id in reports for event in reports[id]},
        collateral=[event for event in events if done.is_collateral(event)],
    )


def _end_alerts(context: Context, lost: str, heir: str | None) -> None:
    why = f"It turned out to be part of {heir}." if heir else "Its events were withdrawn."
    for rule in CORRUPTION_RULES:
        if alert := context.state.open_alert(rule, lost):
            end(context, alert, why)


def _concerned(context: Context, changed: set[str]) -> list[Specimen]:
    """Return the changed specimens and those whose alerts they alter, with `repeat` up to date."""
    state = context.state
    by_engine: dict[str, list[Specimen]] = defaultdict(list)
    for id in changed:
        specimen = state.specimens.rows[id]
        by_engine[specimen.engine].append(specimen)
    concerned: dict[str, Specimen] = {}
    for engine, members in by_engine.items():
        family = state.derived(Families)[engine]
        for specimen in members:
            _judge_repeat(context, family, specimen)
            # The specimens that follow it list it in their details.
            listing = [each for each in family.after(specimen, _LISTED) if each.repeat]
            concerned |= {each.id: each for each in (specimen, *listing)}
        for specimen in _may_now_repeat(context, family, members):
            _judge_repeat(context, family, specimen)
            if specimen.repeat:
                concerned[specimen.id] = specimen
    return sorted(concerned.values(), key=by_start)


def _may_now_repeat(context: Context, family: Family, changed: list[Specimen]) -> list[Specimen]:
    """A specimen that is read late can make a repeat of one that was read before it."""
    quiet = context.config.settings.rules.corruption.ends_after_quiet
    first_end = later_by(min(each.last_seen for each in changed), quiet)
    hosts = {each.host for each in changed}
    only_host = hosts.pop() if len(hosts) == 1 else None
    return [
        each
        for each in family.after(min(changed, key=by_start))
        if not each.repeat and (each.host != only_host or each.first_seen > first_end)
    ]


def _judge_repeat(context: Context, family: Family, specimen: Specimen) -> None:
    config = context.config
    within = config.rules_for(next(iter(specimen.tags), None)).corruption_repeat.within
    repeats = family.repeats(specimen, within, config.settings.rules.corruption.ends_after_quiet)
    if repeats != specimen.repeat:
        specimen.repeat = repeats
        context.state.specimens.put(specimen)


def _fire_for(
    context: Context, specimen: Specimen, events: list[Event], cause: Signal | None
) -> None:
    """Open or update a specimen's alerts. `cause` stands for all of the batch's corruption."""
    state = context.state
    for rule in CORRUPTION_RULES if specimen.repeat else ("corruption",):
        signal = _signal(context, rule, specimen, events)
        known = state.alert(rule, specimen.id)
        if not events and known and not known.is_open:
            continue  # only an event of its own brings back what a person has resolved
        if not events and not known:
            if cause is None:
                continue
            # It is told in the manner of the events that revealed it.
            signal.catch_up, signal.muted = cause.catch_up, cause.muted
        if rule == "corruption-repeat":
            _add_family(signal, specimen, state.derived(Families)[specimen.engine])
        fire(context, signal)


def _signal(context: Context, rule: str, specimen: Specimen, events: list[Event]) -> Signal:
    where = f"{specimen.host}: {specimen.database}" if specimen.database else specimen.host
    summary = f"{specimen.engine} corruption on {where}"
    first, last = specimen.first_seen, specimen.last_seen
    if events:
        signal = from_events(context, rule, specimen.id, summary, events)
    else:
        signal = Signal(
            rule=rule, subject=specimen.id, summary=summary, first_seen=first, last_seen=last
        )
        if sibling := context.state.alert("corruption", specimen.id):
            signal.sample, signal.traceback = sibling.sample, sibling.traceback
    signal.first_seen, signal.last_seen, signal.total = first, last, specimen.events
    signal.hosts, signal.services, signal.specimen = [specimen.host], specimen.services, specimen.id
    signal.tag = _leading_tag(context, specimen)
    if specimen.collateral:
        signal.details = [f"Collateral: {plural(specimen.collateral, 'lock error')} on this host."]
    return signal


def _leading_tag(context: Context, specimen: Specimen) -> str | None:
    """The tag whose owner hears: a loud one if any, then one with an owner, then the first."""
    registry = context.config.registry
    return min(
        specimen.tags,
        key=lambda tag: (tag not in registry.loud_tags, registry.owner_of(tag) == "default"),
        default=None,
    )


def _add_family(signal: Signal, specimen: Specimen, family: Family) -> None:
    hosts = plural(family.hosts_so_far(specimen), "host")
    number = family.number_of(specimen)
    signal.summary = f"Repeated {signal.summary} (specimen {number}, on {hosts})"
    for each in family.before(specimen, _LISTED):
        counts = plural(each.events, "event")
        if each.collateral:
            counts += f", {plural(each.collateral, 'lock error')}"
        signal.details.append(f"Earlier: {each.host}, {each.first_seen:%Y-%m-%d} ({counts})")
