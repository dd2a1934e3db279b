"""Fires for a specimen that soon follows another of its family, which has ended or is elsewhere."""

from collections import defaultdict
from datetime import timedelta

from swallowtail.common.text import plural
from swallowtail.config.rules import CriticalRule
from swallowtail.config.values import Duration
from swallowtail.model.alerts import Specimen
from swallowtail.rules import corruption
from swallowtail.rules.context import Context
from swallowtail.rules.declaration import Rule
from swallowtail.rules.signals import Outputs, Signal
from swallowtail.rules.specimens.changes import SpecimenChanges, end_vanished, from_specimen
from swallowtail.rules.specimens.families import (
    SpecimenFamilies,
    SpecimenFamily,
    by_start,
    later_by,
)

_LISTED = 10  # earlier specimens, in an alert's details


class CorruptionRepeat(CriticalRule):
    within: Duration = timedelta(days=30)


def _on_specimens(context: Context, changes: SpecimenChanges) -> Outputs:
    yield from end_vanished(context, RULE.name, changes)
    state = context.state
    for specimen in _affected_repeats(context, changes.changed):
        signal = from_specimen(context, RULE.name, specimen, changes)
        if signal is None:
            continue
        if specimen.id not in changes.events:
            # With no new event to show, it shows what the specimen's other alert does.
            sibling = state.alert(corruption.RULE.name, specimen.id, specimen.environment)
            if sibling:
                signal.sample = sibling.sample
                signal.traceback = sibling.traceback
        _describe_family(signal, specimen, state.derived(SpecimenFamilies)[specimen.engine])
        yield signal


def _affected_repeats(context: Context, changed: list[Specimen]) -> list[Specimen]:
    """Bring each `repeat` up to date, and return the repeats whose alerts the changes alter."""
    by_engine = defaultdict(list)
    for specimen in changed:
        by_engine[specimen.engine].append(specimen)

    affected: dict[str, Specimen] = {}
    for engine, members in by_engine.items():
        family = context.state.derived(SpecimenFamilies)[engine]
        for specimen in members:
            update_repeat(context, family, specimen)
            # The specimens that follow it list it in their details.
            affected |= {each.id: each for each in (specimen, *family.after(specimen, _LISTED))}
        for specimen in _may_have_become_repeats(context, family, members):
            update_repeat(context, family, specimen)
            affected[specimen.id] = specimen
    return sorted((each for each in affected.values() if each.repeat), key=by_start)


def _may_have_become_repeats(
    context: Context, family: SpecimenFamily, changed: list[Specimen]
) -> list[Specimen]:
    """Return the later specimens that one which was read late could have made into repeats."""
    quiet = corruption.RULE.settings_for(context.config).ends_after_quiet
    first_end = later_by(min(each.last_seen for each in changed), quiet)
    hosts = {each.host for each in changed}
    return [
        each
        for each in family.after(min(changed, key=by_start))
        if not each.repeat and (hosts != {each.host} or each.first_seen > first_end)
    ]


def update_repeat(context: Context, family: SpecimenFamily, specimen: Specimen) -> None:
    """Mark whether a specimen follows another of its family."""
    first_tag = next(iter(specimen.tags), None)
    repeats = family.repeats(
        specimen,
        within=RULE.settings_for(context.config, first_tag).within,
        quiet=corruption.RULE.settings_for(context.config).ends_after_quiet,
    )
    if repeats != specimen.repeat:
        specimen.repeat = repeats
        context.state.specimens.put(specimen)


def _describe_family(signal: Signal, specimen: Specimen, family: SpecimenFamily) -> None:
    hosts = plural(family.hosts_so_far(specimen), "host")
    number = family.number_of(specimen)
    signal.summary = f"Repeated {signal.summary} (specimen {number}, on {hosts})"
    for each in family.before(specimen, _LISTED):
        counts = plural(each.events, "event")
        if each.collateral:
            counts += f", {plural(each.collateral, 'lock error')}"
        place = f"{each.host} in {each.environment}" if each.environment else each.host
        signal.details.append(f"Earlier: {place}, {each.first_seen:%Y-%m-%d} ({counts})")


RULE: Rule[CorruptionRepeat] = Rule(
    name="corruption-repeat",
    settings=CorruptionRepeat,
    on_specimens=_on_specimens,
    at_risk="Corruption keeps coming back, so its cause has not been fixed.",
)
