"""`corruption` and `corruption-repeat`."""

from collections import defaultdict

from swallowtail.alerting import specimens
from swallowtail.alerting.context import Context
from swallowtail.alerting.lifecycle import Signal, end, fire, from_events
from swallowtail.model.alerts import Alert, Specimen
from swallowtail.model.events import Event
from swallowtail.text import plural

RULES = ("corruption", "corruption-repeat")
_LISTED = 10


def on_events(context: Context, events: list[Event]) -> dict[int, Specimen]:
    """`events` show corruption or contention. Returns the specimen of each of the former."""
    state = context.state
    by_host: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        by_host[event.host].append(event)
    homes: dict[int, Specimen] = {}
    for host, on_host in by_host.items():
        homes |= _regroup(context, host, on_host)
    reports: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        if event.id in homes:
            reports[homes[event.id].id].append(event)
    if reports or state.specimens.changed:
        _fire_for_families(context, reports)
    return homes


def _regroup(context: Context, host: str, events: list[Event]) -> dict[int, Specimen]:
    margin = context.config.settings.rules.corruption.collateral_within
    first, last = min(event.time for event in events), max(event.time for event in events)
    engines = {event.corruption for event in events if event.corruption} | {
        each.engine
        for each in context.state.specimens
        if each.host == host
        and each.first_seen - margin <= last
        and first <= each.last_seen + margin
    }
    homes = {}
    for engine in sorted(engines):
        for lost, heir in specimens.regroup(context, host, engine, (first, last)).items():
            why = f"It turned out to be part of {heir}." if heir else "Its events were withdrawn."
            for alert in _alerts_of(context, lost):
                end(context, alert, why)
        own = [s for s in context.state.specimens if (s.host, s.engine) == (host, engine)]
        for event in events:
            if event.corruption == engine and (home := specimens.specimen_of(event, own)):
                homes[event.id] = home
    return homes


def _alerts_of(context: Context, specimen: str) -> list[Alert]:
    alerts = (context.state.alert(rule, specimen) for rule in RULES)
    return [alert for alert in alerts if alert and alert.is_open]


def _fire_for_families(context: Context, reports: dict[str, list[Event]]) -> None:
    """A specimen read late can make a repeat of one that was read before it."""
    state = context.state
    changed = state.specimens.changed.keys() | reports.keys()
    engines = {each.engine for each in state.specimens if each.id in changed}
    arrivals = [event for events in reports.values() for event in events]
    for engine in sorted(engines):
        family = [each for each in state.specimens if each.engine == engine]
        for specimen in sorted(family, key=lambda each: each.first_seen):
            _fire_for(context, specimen, family, reports.get(specimen.id, []), arrivals)


def _fire_for(
    context: Context,
    specimen: Specimen,
    family: list[Specimen],
    events: list[Event],
    arrivals: list[Event],
) -> None:
    state, config = context.state, context.config
    within = config.rules_for(next(iter(specimen.tags), None)).corruption_repeat.within
    quiet = config.settings.rules.corruption.ends_after_quiet
    incident = next((a.incident for r in RULES if (a := state.alert(r, specimen.id))), specimen.id)
    for rule in RULES if specimens.repeats(specimen, family, within, quiet) else RULES[:1]:
        known = state.alert(rule, specimen.id)
        if not events and (not known.is_open if known else not arrivals):
            continue
        signal = _signal(context, rule, specimen, events)
        if not events and not known:  # it is told in the manner of what revealed it
            cause = from_events(context, rule, "", "", arrivals)
            signal.catch_up, signal.muted = cause.catch_up, cause.muted
        if rule == "corruption-repeat":
            _add_family(signal, specimen, specimens.earlier(specimen, family))
        if alert := fire(context, signal):
            alert.incident = incident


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


def _add_family(signal: Signal, specimen: Specimen, earlier: list[Specimen]) -> None:
    hosts = len({each.host for each in (*earlier, specimen)})
    signal.summary = (
        f"Repeated {signal.summary} (specimen {len(earlier) + 1}, on {plural(hosts, 'host')})"
    )
    for each in earlier[-_LISTED:]:
        counts = plural(each.events, "event")
        counts += f", {plural(each.collateral, 'lock error')}" if each.collateral else ""
        signal.details.append(f"Earlier: {each.host}, {each.first_seen:%Y-%m-%d} ({counts})")
